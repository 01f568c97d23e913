//! What the tests of maps share: a plot of 80 by 80 around the origin.

use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard::Config;

/// A thin fence from z = -30 to 30 at x = 5, with the door `gate` from z = 10 to 12, and a house
/// from (-20, -20) to (-10, -10) that has no way in.
pub fn plot(fence_x: f32) -> Value {
    let wall = |[x, y, width, height]: [f32; 4]| json!({ "type": "wall", "x": x, "y": y, "width": width, "height": height });
    let fence = [[fence_x, -30.0, 0.2, 40.0], [fence_x, 12.0, 0.2, 18.0]];
    let house = [
        [-20.0, -20.0, 10.0, 0.5],
        [-20.0, -10.5, 10.0, 0.5],
        [-20.0, -20.0, 0.5, 10.0],
        [-10.5, -20.0, 0.5, 10.0],
    ];
    let mut objects = Vec::from_iter(fence.into_iter().chain(house).map(wall));
    objects.push(json!({ "name": "plot", "x": -40, "y": -40, "width": 80, "height": 80 }));
    objects.push(
        json!({ "name": "gate", "type": "door", "x": fence_x, "y": 10, "width": 0.2, "height": 2 }),
    );
    let layers = [json!({ "type": "objectgroup", "objects": objects })];
    json!({ "orientation": "orthogonal", "infinite": true, "tilewidth": 1, "tileheight": 1, "layers": layers })
}

/// A folder with `plot.tmj`, in which the fence is at `fence_x`.
pub fn folder(fence_x: f32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plot.tmj"), plot(fence_x).to_string()).unwrap();
    folder
}

pub fn load(folder: &TempDir, config: &str) -> Result<Config, tickshard::Error> {
    std::fs::write(folder.path().join("game.toml"), config).unwrap();
    Config::load(folder.path().join("game.toml"))
}
