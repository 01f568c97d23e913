//! The walls of a map, in a scene or in an arena.

use tickshard_client as client;

use crate::arena::Arena;
use crate::call::{Result, Status, act, give, required};
use crate::lent::Loan;
use crate::scene::Scene;
use crate::values::{Bool, Position, Text, optional};

/// One straight wall. Turn the way from its start to its end by a right angle, from x toward z, and it
/// points to the floor.
#[repr(C)]
pub struct Wall {
    /// At the height of the floor.
    start: Position,
    /// At the height of the floor.
    end: Position,
    has_door: Bool,
    /// It is one side of the door that has this index, and counts only while that is shut.
    door: u32,
}

/// A door of a map.
#[repr(C)]
pub struct Door {
    /// As the map has it.
    name: Text,
    /// Nobody walks or shoots through it.
    is_shut: Bool,
}

/// The walls of the map that a player is on.
#[repr(C)]
pub struct MapWalls {
    /// The lines that the middle of a player cannot cross.
    lines: *const Wall,
    lines_count: usize,
    /// The walls themselves, which stop shots. They are the lines, unless players keep a radius from them.
    faces: *const Wall,
    faces_count: usize,
    /// By their indexes.
    doors: *const Door,
    doors_count: usize,
}

impl MapWalls {
    pub(crate) fn lend(loan: &Loan, walls: &client::Walls) -> Self {
        let wall = |wall: &client::Wall| {
            let (has_door, door) = optional(wall.door.map(|door| door as u32));
            Wall { start: wall.from.into(), end: wall.to.into(), has_door, door }
        };
        let door = |(index, name): (usize, &String)| Door {
            name: loan.text(name),
            is_shut: walls.is_shut(index).into(),
        };
        let (lines, lines_count) = loan.array(walls.lines().iter().map(wall));
        let (faces, faces_count) = loan.array(walls.faces().iter().map(wall));
        let (doors, doors_count) = loan.array(walls.doors().iter().enumerate().map(door));
        Self { lines, lines_count, faces, faces_count, doors, doors_count }
    }
}

/// Has the library get the walls of this scene's map, and of each map that the player comes to later.
/// The event `WALLS_CHANGED` brings them.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_want_walls(scene: Option<&mut Scene>) -> Status {
    act(scene, |scene| {
        scene.connection.want_walls();
        Ok(())
    })
}

/// Gives where a move ends if it slides along the walls. Without walls, that is its `end`. The height of
/// `start` says which floor it is on.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_slide(
    scene: Option<&mut Scene>,
    start: Option<&Position>,
    end: Option<&Position>,
    out: Option<&mut Position>,
) -> Status {
    give(scene, out, |scene| slide(scene.connection.walls(), start, end).map(Some))
}

/// Gives the share of a shot that lies before the first wall, or returns `TKS_NOTHING` if it meets none.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_first_wall(
    scene: Option<&mut Scene>,
    start: Option<&Position>,
    end: Option<&Position>,
    out: Option<&mut f32>,
) -> Status {
    give(scene, out, |scene| first_wall(scene.connection.walls(), start, end))
}

/// Has the library get the walls of the room's map, once the room has started. The event `WALLS_CHANGED`
/// brings them.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_want_walls(room: Option<&mut Arena>) -> Status {
    act(room, |room| {
        room.connection.want_walls();
        Ok(())
    })
}

/// Like `tks_scene_slide`. This is how the rules' own moves slide, so use it to predict them.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_slide(
    room: Option<&mut Arena>,
    start: Option<&Position>,
    end: Option<&Position>,
    out: Option<&mut Position>,
) -> Status {
    give(room, out, |room| slide(room.connection.walls(), start, end).map(Some))
}

/// Like `tks_scene_first_wall`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_first_wall(
    room: Option<&mut Arena>,
    start: Option<&Position>,
    end: Option<&Position>,
    out: Option<&mut f32>,
) -> Status {
    give(room, out, |room| first_wall(room.connection.walls(), start, end))
}

fn slide(
    walls: Option<&client::Walls>,
    start: Option<&Position>,
    end: Option<&Position>,
) -> Result<Position> {
    let (&start, &end) = (required("start", start)?, required("end", end)?);
    Ok(walls.map_or(end, |walls| walls.slide(start.into(), end.into()).into()))
}

fn first_wall(
    walls: Option<&client::Walls>,
    start: Option<&Position>,
    end: Option<&Position>,
) -> Result<Option<f32>> {
    let (&start, &end) = (required("start", start)?, required("end", end)?);
    Ok(walls.and_then(|walls| walls.first_wall(start.into(), end.into())))
}
