//! The plan of a flat map: its walls and doors as they are drawn, and then the floors between them.

use tickshard_space::map::{Blueprint, DoorId, Extent, Face, MAX_TRIANGLES, Obstacles, Spot, UNIT};

use crate::polygons::{self, Ring, Shape};
use crate::{DoorNames, mend};

/// The walls and the doors can have this many corners together.
const MOST_CORNERS: usize = 2_000_000;
/// What is left of those once walls that touch have been merged. A radius can double it, and each
/// corner then makes a triangle.
const MOST_OUTLINE_CORNERS: usize = MAX_TRIANGLES / 2;
/// A wall that is drawn as a line reaches this far to each side.
const LINE_RADIUS: f64 = 0.05 * UNIT;

#[derive(Default)]
pub struct Plan {
    walls: Vec<Ring>,
    doors: Vec<(DoorId, Vec<Ring>)>,
    door_names: DoorNames,
    corners: usize,
}

impl Plan {
    /// Adds a wall, or with a name a door. It is the area inside the `spots`, or else the line
    /// through them.
    pub fn add(&mut self, spots: Ring, is_area: bool, door: Option<&str>) -> Result<(), String> {
        let rings = match is_area {
            true => polygons::untangle(spots),
            false => spots.windows(2).map(|ends| polygons::grown(ends, LINE_RADIUS)).collect(),
        };
        self.corners += rings.iter().map(Vec::len).sum::<usize>();
        if self.corners > MOST_CORNERS {
            return Err(format!("the map's walls have over {MOST_CORNERS} corners"));
        }
        match door {
            Some(name) => self.doors.push((self.door_names.id(name)?, rings)),
            None => self.walls.extend(rings),
        }
        Ok(())
    }

    /// The floors are all of the `ground` that is no wall.
    pub fn finish(self, Extent { low, high }: Extent, radius: f64) -> Result<Blueprint, String> {
        let ground = vec![low, Spot { x: high.x, ..low }, high, Spot { z: high.z, ..low }];
        let open = polygons::difference(&[ground], &self.walls).concat();
        let corners = open.iter().map(Vec::len).sum::<usize>();
        if corners > MOST_OUTLINE_CORNERS {
            return Err(format!(
                "the outlines of the map's floor have {corners} corners, and the limit is {MOST_OUTLINE_CORNERS}"
            ));
        }
        let whole = floors(&open, &self.doors);
        if radius == 0.0 {
            return Ok(Blueprint {
                floors: whole,
                doors: self.door_names.0,
                ..Blueprint::default()
            });
        }
        let strips =
            |rings: &[Ring]| Vec::from_iter(rings.iter().flat_map(|ring| strips(ring, radius)));
        let doors =
            self.doors.iter().map(|(id, rings)| (*id, [strips(rings), rings.clone()].concat()));
        Ok(Blueprint {
            floors: floors(
                &polygons::difference(&open, &strips(&open)).concat(),
                &Vec::from_iter(doors),
            ),
            obstacles: Obstacles::Floors(whole),
            doors: self.door_names.0,
            ..Blueprint::default()
        })
    }
}

/// What is within `radius` of a ring's edges, or else inside a ring that is a convex hole.
fn strips(ring: &Ring, radius: f64) -> Vec<Ring> {
    let edges = || polygons::edges(ring);
    match edges().zip(ring.iter().cycle().skip(2)).all(|(edge, next)| next.side_of(edge) <= 0) {
        true => vec![polygons::grown(ring, radius)],
        false => edges().map(|edge| polygons::grown(&edge, radius)).collect(),
    }
}

/// Fills what is `open` with triangles. Where two doors overlap, the floor is the earlier one's.
fn floors(open: &[Ring], doors: &[(DoorId, Vec<Ring>)]) -> Vec<Face> {
    let mut faces = Vec::new();
    let mut fill = |shapes: Vec<Shape>, door: Option<DoorId>| {
        let triangles = shapes.iter().flat_map(polygons::triangles);
        faces.extend(triangles.map(|corners| Face { corners, heights: [0; 3], door }));
    };
    let extent = |rings: &[Ring]| Extent::around(rings.iter().flatten().copied());
    let all_doors = Vec::from_iter(doors.iter().flat_map(|(_, rings)| rings).cloned());
    let extents = Vec::from_iter(doors.iter().map(|(_, rings)| extent(rings)));
    fill(polygons::difference(open, &all_doors), None);
    for mut doorway in polygons::intersection(open, &all_doors) {
        let own = extent(&doorway);
        for ((door, rings), _) in doors.iter().zip(&extents).filter(|(_, other)| own.meets(other)) {
            fill(polygons::intersection(&doorway, rings), Some(*door));
            doorway = polygons::difference(&doorway, rings).concat();
        }
    }
    mend::floors(faces, 0)
}
