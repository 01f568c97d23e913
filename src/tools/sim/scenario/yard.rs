//! The map of the scenario's city, and what has to hold on it. The checks know its walls only as
//! boxes, and so share no code with the server's mesh.

use std::sync::LazyLock;

use serde_json::Value;
use tickshard_client::scene::{Motion, Position};
use tickshard_proto::SceneId;
use tickshard_space::Vec3;
use tickshard_space::segment::hit_box;

use crate::Config;

const WORLD: &str = include_str!("world.toml");
const YARD: &str = include_str!("yard.tmj");
pub const CITY: SceneId = SceneId(1);
pub const GATE: &str = "gate";
/// More than the server's tolerance.
const MARGIN: f32 = 0.1;
/// A fence crosses the whole yard at this z, with the gate at x = 0.
const FENCE: f32 = -50.0;

/// The low and the high corner of the gate, and then of each wall.
static BOXES: LazyLock<Vec<[Vec3; 2]>> = LazyLock::new(|| {
    let map: Value = serde_json::from_str(YARD).expect("the yard is JSON");
    let layers = map["layers"].as_array().into_iter().flatten();
    let objects = layers.flat_map(|layer| layer["objects"].as_array().into_iter().flatten());
    let corners = objects.skip(1).map(|object| {
        let [x, z, width, depth] =
            ["x", "y", "width", "height"].map(|key| object[key].as_f64().unwrap_or(0.0) as f32);
        [Vec3::new(x, -1.0, z), Vec3::new(x + width, 1.0, z + depth)]
    });
    corners.collect()
});

/// The scenario's world, with this `version` of its settings and of its scripts.
pub fn config(version: u32) -> Config {
    let folder = tempfile::tempdir().expect("there is a place for temporary files");
    let settings =
        if version > 0 { format!("[settings]\nversion = {version}") } else { String::new() };
    let own = [("world.toml", [WORLD, &settings].concat()), ("yard.tmj", YARD.into())];
    for (name, text) in own.into_iter().chain(super::scripts::files(version)) {
        std::fs::write(folder.path().join(name), text).expect("it can be written");
    }
    let world = folder.path().join("world.toml");
    Config::load(world).expect("the scenario's world is sound")
}

/// Whether the server may refuse a step: it comes near a wall or the gate.
pub fn may_be_refused(from: Position, to: Position) -> bool {
    meets(&BOXES, [from, to], MARGIN)
}

/// Whether the server has to refuse it: it ends in a wall, or crosses the fence far from the gate.
pub fn must_be_refused(from: Position, to: Position) -> bool {
    let is_across = (from[2] - FENCE) * (to[2] - FENCE) < 0.0;
    meets(&BOXES[1..], [to; 2], -MARGIN)
        || is_across && from[0].abs().min(to[0].abs()) > 30.0 && from[0] * to[0] > 0.0
}

/// Whether a player or an NPC is shown outside every wall, and so is its path.
pub fn is_outside_walls(motion: &Motion) -> bool {
    let points = [&[motion.position; 2], &motion.path[..]].concat();
    points.windows(2).all(|leg| !meets(&BOXES[1..], [leg[0], leg[1]], -MARGIN))
}

fn meets(boxes: &[[Vec3; 2]], [from, to]: [Position; 2], margin: f32) -> bool {
    boxes
        .iter()
        .any(|&[low, high]| hit_box(from.into(), to.into(), low - margin, high + margin).is_some())
}
