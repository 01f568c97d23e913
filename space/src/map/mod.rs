//! Maps: where one can walk, what stops a shot, and the shortest way from here to there.
//!
//! A [`Map`] never changes, so all scenes and rooms on all shards share it. The crate
//! `tickshard-maps` makes one from a file.

mod bvh;
mod doors;
mod face;
mod layout;
mod locate;
mod mesh;
mod object;
mod outlines;
mod packed;
mod path;
mod plane;
mod rough;
mod scatter;
mod search;
mod sight;
#[cfg(test)]
mod tests;
mod trace;
mod way;

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use glam::Vec3;
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};
use tickshard_proto::walls::Walls;

pub use bvh::{Bvh, Extent};
pub use doors::{DoorId, Doors, MAX_DOORS};
pub use face::{Edge, Face, twins};
pub use mesh::{Mesh, Place};
pub use object::Object;
pub use path::length;
pub use plane::{Spot, UNIT};
pub use search::Search;
pub use sight::first_face;
pub use way::{Foothold, Leeway, TOLERANCE, Way};

use layout::Layout;
use scatter::Mainland;
use sight::Sight;

/// The most triangles that a map's floors, or its solid geometry, can have.
pub const MAX_TRIANGLES: usize = 500_000;

/// What a map is made from.
#[derive(Default)]
pub struct Blueprint {
    /// Where the middle of a walker can be.
    pub floors: Vec<Face>,
    /// Floors that meet are joined if they are at most so many hundredths apart in height.
    pub step: i32,
    /// What stops a shot.
    pub obstacles: Obstacles,
    /// The doors' names, by their indexes.
    pub doors: Vec<String>,
    /// What the designer has marked.
    pub objects: Vec<Object>,
}

/// What stops a shot.
#[derive(Default)]
pub enum Obstacles {
    /// The edges of the floors that are walked on.
    #[default]
    Edges,
    /// The edges of these floors, which reach up to the walls themselves.
    Floors(Vec<Face>),
    /// These faces, from either side.
    Solids(Vec<Face>),
}

/// Why a blueprint makes no map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    /// No face has any area on the ground.
    NoFloor,
    /// There are this many triangles, which is over [`MAX_TRIANGLES`].
    TooLarge(usize),
    /// A corner is beyond the reach of coordinates.
    TooWide,
}

impl fmt::Display for Unfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFloor => write!(out, "the map has no floor to walk on"),
            Self::TooLarge(count) => {
                write!(out, "the map has {count} triangles, and the limit is {MAX_TRIANGLES}")
            }
            Self::TooWide => write!(out, "the map reaches beyond {COORDINATE} units"),
        }
    }
}

impl std::error::Error for Unfit {}

/// A map. A clone shares it.
#[derive(Clone)]
pub struct Map(Arc<Parts>);

struct Parts {
    mesh: Mesh,
    step: i32,
    layout: Layout,
    mainland: Mainland,
    sight: Sight,
    doors: Vec<String>,
    objects: Vec<Object>,
}

impl Map {
    /// Builds a map. For a large one that takes a second or so, so do it off the shards.
    pub fn new(
        Blueprint { floors, step, obstacles, doors, objects }: Blueprint,
    ) -> Result<Self, Unfit> {
        let mesh = |mut floors: Vec<Face>| {
            check(&floors)?;
            floors.retain(|floor| floor.double_area() > 0);
            if floors.is_empty() { Err(Unfit::NoFloor) } else { Ok(Mesh::new(&floors, step)) }
        };
        let sight = match obstacles {
            Obstacles::Edges => Sight::Mesh,
            Obstacles::Floors(floors) => Sight::Floors(mesh(floors)?),
            Obstacles::Solids(solids) => check(&solids).map(|()| Sight::of_solids(solids))?,
        };
        let mesh = mesh(floors)?;
        let layout = Layout::new(&mesh);
        let mainland = Mainland::new(&mesh, &layout);
        Ok(Self(Arc::new(Parts { mesh, step, layout, mainland, sight, doors, objects })))
    }

    /// A flat map for a test, drawn as text. Each character is a square of one unit, with x to the
    /// right and z downward from the origin. `.` is floor, a letter is the door of that name, and
    /// anything else is wall. It panics if there is no floor.
    pub fn sketch(rows: &[&str]) -> Self {
        let mut blueprint = Blueprint::default();
        for (z, row) in (0..).zip(rows) {
            for (x, square) in
                (0..).zip(row.chars()).filter(|(_, at)| *at == '.' || at.is_alphabetic())
            {
                let (doors, name) = (&mut blueprint.doors, square.to_string());
                doors.extend((square != '.' && !doors.contains(&name)).then(|| name.clone()));
                let door = doors.iter().position(|door| *door == name).and_then(DoorId::new);
                let corners =
                    [[x, z], [x + 1, z + 1]].map(|corner| Spot::at(corner.map(f64::from)));
                blueprint.floors.extend(rectangle(corners, door));
            }
        }
        Self::new(blueprint).expect("a sketch has a floor")
    }

    /// A floor at the height 0 that reaches as far as coordinates do.
    pub fn blank() -> &'static Self {
        static BLANK: LazyLock<Map> = LazyLock::new(|| {
            let corners = [-COORDINATE, COORDINATE].map(|reach| Spot::at([reach.into(); 2]));
            let floors = rectangle(corners, None).into();
            Map::new(Blueprint { floors, ..Blueprint::default() }).expect("it is within the limits")
        });
        &BLANK
    }

    /// Where the middle of a walker can be.
    #[inline]
    pub fn mesh(&self) -> &Mesh {
        &self.0.mesh
    }

    /// The doors' names, by their indexes.
    pub fn doors(&self) -> &[String] {
        &self.0.doors
    }

    /// Finds a door by its name, in any letter case.
    pub fn door(&self, name: &str) -> Option<DoorId> {
        DoorId::new(self.doors().iter().position(|door| door.eq_ignore_ascii_case(name))?)
    }

    /// What the designer has marked, in the order of the file.
    pub fn objects(&self) -> &[Object] {
        &self.0.objects
    }

    /// For each triangle, the number of its island, which is all the floors that it is connected to.
    pub fn islands(&self) -> Vec<u32> {
        self.0.layout.islands()
    }

    /// The place on whole hundredths that is [nearest](Mesh::nearest) to a point.
    pub fn place(&self, point: Point) -> Place {
        self.mesh().settle(self.mesh().nearest(point.into(), point.y), Doors::OPEN)
    }

    /// Whether any path leads from one place to another.
    pub fn connects(&self, from: Place, to: Place, doors: &Doors) -> bool {
        self.0.layout.connects(from.triangle, to.triangle, doors)
    }

    /// The place of the main island that is nearest to the middle of the map.
    pub fn middle(&self) -> Place {
        self.0.mainland.middle
    }

    /// Any place on the main island, each as likely as another.
    pub fn random_place(&self, below: &mut dyn FnMut(u32) -> u32) -> Place {
        scatter::random_place(self, below)
    }

    /// A place within `radius` millionths of `centre`, to which a short way leads from there.
    pub fn random_place_near(
        &self,
        doors: &Doors,
        around: (Place, f64),
        below: &mut dyn FnMut(u32) -> u32,
    ) -> Place {
        scatter::random_place_near(self, doors, around, below)
    }

    /// The share of a segment that lies before the first wall, floor or shut door, if it meets one.
    pub fn first_wall(&self, doors: &Doors, from: Vec3, to: Vec3) -> Option<f32> {
        sight::first_wall(self, doors, from, to)
    }

    /// Finds the shortest way from a place to a position. It has to be within the `leeway`, and a
    /// search for it has to fit the `budget` of steps.
    #[inline]
    pub fn way(
        &self,
        doors: &Doors,
        ends: (Place, Point),
        leeway: &Leeway,
        budget: &mut u32,
    ) -> Option<Way> {
        way::way(self, doors, ends, leeway, budget)
    }

    /// The walls, and the thresholds of the doors.
    pub fn walls(&self) -> Walls {
        outlines::walls(self)
    }

    /// All that a game's outcome can depend on. The same map always gives the same bytes.
    pub fn pack(&self) -> Vec<u8> {
        packed::pack(self)
    }

    /// Returns `None` unless the bytes are a map.
    pub fn unpack(bytes: &[u8]) -> Option<Self> {
        packed::unpack(bytes)
    }

    /// Finds a shortest path at once, however long that takes. A shard uses a [`Search`].
    pub fn path(&self, doors: &Doors, ends: [Place; 2]) -> Option<Vec<Place>> {
        match Search::new(self, doors, ends, f64::INFINITY).run(self, doors, &mut { u32::MAX }) {
            Poll::Ready(path) => path,
            Poll::Pending => unreachable!("a search ends before so many steps"),
        }
    }
}

fn check(faces: &[Face]) -> Result<(), Unfit> {
    let (reach, height) = (Spot::at([COORDINATE.into(); 2]).x, hundredths(COORDINATE));
    let is_within = |face: &Face| {
        face.corners.iter().flat_map(|at| [at.x, at.z]).all(|at| (-reach..=reach).contains(&at))
            && face.heights.iter().all(|y| (-height..=height).contains(y))
    };
    match faces.len() {
        count if count > MAX_TRIANGLES => Err(Unfit::TooLarge(count)),
        _ => faces.iter().all(is_within).then_some(()).ok_or(Unfit::TooWide),
    }
}

fn rectangle([low, high]: [Spot; 2], door: Option<DoorId>) -> [Face; 2] {
    [[low, Spot { z: low.z, ..high }, high], [low, high, Spot { x: low.x, ..high }]]
        .map(|corners| Face { corners, heights: [0; 3], door })
}
