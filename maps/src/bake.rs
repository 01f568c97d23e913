//! Bakes a navmesh from a level's geometry, with Recast: the level is turned into small boxes, and
//! the tops of those on which a walker fits are turned back into polygons.

use std::error::Error;

use rerecast::{
    Aabb3d, AreaType, BuildContoursFlags, CompactHeightfield, ConvexVolume, DetailNavmesh,
    HeightfieldBuilder,
};
use tickshard_space::map::{Blueprint, DoorId, Extent, Face, Obstacles, Spot, UNIT};

use crate::obj::Geometry;
use crate::solids::{Solids, corners, slope};
use crate::{Options, mend, polygons};

/// A level is at most this many cells long and wide together.
const MOST_CELLS: f64 = 16e6;
/// It is at most this many along each axis.
const LONGEST_SIDE: f64 = 60_000.0;
/// Its faces cover at most this many cells together.
const MOST_COVERED: f64 = 400e6;
/// Recast tells this many kinds of floor apart, beside the usual one.
const MOST_DOORS: usize = 254;

// These are in cells, and are Recast's own defaults.
const SMALLEST_ISLAND: u16 = 8 * 8;
const MERGED_REGION: u16 = 20 * 20;
const WALL_ERROR: f32 = 1.3;
const LONGEST_WALL: u16 = 40;
const HEIGHT_SAMPLES: f32 = 6.0;

pub fn bake(Geometry { faces, doors }: Geometry, options: &Options) -> Result<Blueprint, String> {
    if doors.0.len() > MOST_DOORS {
        return Err(format!("a level has at most {MOST_DOORS} doors"));
    }
    let grid = Grid::new(&faces, options)?;
    let solids = Solids::new(&faces);
    let floors = grid.floors(&faces, &solids);
    let mut floors = floors.map_err(|error| format!("the level cannot be baked: {error}"))?;
    // Recast knows only surfaces, and so finds a floor inside each large block.
    floors.retain(|floor| !solids.enclose(floor, options.height / 2.0));
    let floors = mend::floors(floors, (options.step * 100.0).round() as i32);
    Ok(Blueprint {
        floors,
        obstacles: Obstacles::Solids(faces),
        doors: doors.0,
        ..Blueprint::default()
    })
}

/// The boxes that a level is cut into.
struct Grid<'a> {
    options: &'a Options,
    bounds: Aabb3d,
    cell: f64,
    cell_height: f64,
}

impl<'a> Grid<'a> {
    /// Cells are a third of the radius wide, and in a large level up to the whole radius.
    fn new(faces: &[Face], options: &'a Options) -> Result<Self, String> {
        let size = |extent: Extent| (extent.high - extent.low).units();
        let extent = Extent::around(faces.iter().flat_map(|face| face.corners));
        let heights = || faces.iter().flat_map(|face| face.heights).map(|y| f64::from(y) / 100.0);
        let (low, high) = (heights().fold(f64::MAX, f64::min), heights().fold(f64::MIN, f64::max));
        let ([length, width], cell_height) = (size(extent), options.height / 20.0);

        let finest = (options.radius() / 3.0).max(cell_height);
        let cell =
            finest.max((length * width / MOST_CELLS).sqrt()).max(length.max(width) / LONGEST_SIDE);
        if cell > 3.0 * finest || (high - low) / cell_height > LONGEST_SIDE {
            return Err(format!(
                "a level of {length:.0} by {width:.0} units, and {:.0} high, is too large to bake for so \
                 small a walker; give its `radius` and `height` in the level's own units",
                high - low
            ));
        }
        let covered =
            faces.iter().map(|face| face.double_area().abs() as f64 / 2.0 / (cell * UNIT).powi(2));
        if covered.sum::<f64>() > MOST_COVERED {
            return Err("the level has too many large faces above each other to be baked".into());
        }
        let corner =
            |spot: Spot, y: f64| [spot.units()[0], y, spot.units()[1]].map(|at| at as f32).into();
        let bounds = Aabb3d {
            min: corner(extent.low, low),
            max: corner(extent.high, high + options.height),
        };
        Ok(Self { options, bounds, cell, cell_height })
    }

    fn floors(&self, faces: &[Face], solids: &Solids<'_>) -> Result<Vec<Face>, Box<dyn Error>> {
        let mut field = self.standing_room(faces, solids)?;
        field.build_distance_field();
        field.build_regions(0, SMALLEST_ISLAND, MERGED_REGION)?;
        let contours =
            field.build_contours(WALL_ERROR, LONGEST_WALL, BuildContoursFlags::default());
        let polygons = contours.into_polygon_mesh(6)?;
        let (samples, error) = (HEIGHT_SAMPLES * self.cell as f32, self.cell_height as f32);
        let detail = DetailNavmesh::new(&polygons, &field, samples, error)?;

        let mut floors = Vec::new();
        for (part, &area) in detail.meshes.iter().zip(&polygons.areas) {
            let door = (area != AreaType::DEFAULT_WALKABLE).then(|| usize::from(area.0) - 1);
            let vertices = &detail.vertices[part.base_vertex_index as usize..];
            let triangles = detail.triangles[part.base_triangle_index as usize..].iter();
            floors.extend(triangles.take(part.triangle_count as usize).map(|triangle| {
                let corners =
                    triangle.map(|corner| vertices[usize::from(corner)].to_array().map(f64::from));
                Face {
                    corners: corners.map(|[x, _, z]| Spot::at([x, z])),
                    // Recast puts its floors one cell higher than the tops of the boxes.
                    heights: corners
                        .map(|[_, y, _]| ((y - self.cell_height) * 100.0).round() as i32),
                    door: door.and_then(DoorId::new),
                }
            }));
        }
        Ok(floors)
    }

    /// The cells on which the middle of a walker can stand. A door is no obstacle, and marks those
    /// that are near it.
    fn standing_room(
        &self,
        faces: &[Face],
        solids: &Solids<'_>,
    ) -> Result<CompactHeightfield, Box<dyn Error>> {
        let Self { options, bounds, cell, cell_height } = *self;
        let cells = |length: f64, cell: f64| (length / cell - 1e-6).ceil() as u16;
        let (height, step) =
            (cells(options.height, cell_height), (options.step / cell_height + 1e-6) as u16);
        let (cell_size, cell_height) = (cell as f32, cell_height as f32);
        let mut field = HeightfieldBuilder { aabb: bounds, cell_size, cell_height }.build()?;
        for face in faces.iter().filter(|face| face.door.is_none()) {
            let is_floor = slope(face) <= options.slope + 0.01 && !solids.is_ceiling(face);
            let area = if is_floor { AreaType::DEFAULT_WALKABLE } else { AreaType::NOT_WALKABLE };
            field.rasterize_triangle(
                corners(face).map(|corner| corner.to_array().into()),
                area,
                step,
            )?;
        }
        field.filter_low_hanging_walkable_obstacles(step);
        field.filter_ledge_spans(height, step);
        field.filter_walkable_low_height_spans(height);
        let mut field = field.into_compact(height, step)?;
        field.erode_walkable_area(cells(options.radius(), cell));

        let mut of_doors = Vec::from_iter(faces.iter().filter(|face| face.door.is_some()));
        of_doors.sort_by_key(|face| face.door);
        for door in of_doors.chunk_by(|a, b| a.door == b.door) {
            field.mark_convex_poly_area(&self.doorway(door));
        }
        Ok(field)
    }

    fn doorway(&self, door: &[&Face]) -> ConvexVolume {
        let corners = Vec::from_iter(door.iter().flat_map(|face| face.corners));
        let outline = polygons::grown(&corners, self.options.radius().max(2.0 * self.cell) * UNIT);
        let heights = || door.iter().flat_map(|face| face.heights).map(|y| y as f32 / 100.0);
        let margin = (self.options.step + self.cell_height) as f32;
        ConvexVolume {
            vertices: outline.iter().map(|spot| spot.units().map(|at| at as f32).into()).collect(),
            min_y: heights().fold(f32::MAX, f32::min) - margin,
            max_y: heights().fold(f32::MIN, f32::max) + margin,
            area: AreaType(door[0].door.map_or(0, |id| id.index() as u8 + 1)),
        }
    }
}
