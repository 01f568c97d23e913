//! What the unit tests of the world's parts share.

use tickshard_proto::{PlayerId, SceneId, ZoneId};

use super::context::Context;
use crate::base::entropy::Entropy;
use crate::config::Config;
use crate::messages::Identity;

pub const CITY: SceneId = SceneId(1);
pub const FIELD: SceneId = SceneId(2);
pub const PEAK: SceneId = SceneId(3);

pub fn config() -> Config {
    let scenes = "scenes = [
        { id = 1, name = 'city', kind = 'main', rules = 'city' },
        { id = 2, name = 'field', kind = 'main', capacity = 2, max_lines = 2 },
        { id = 3, name = 'peak', kind = 'main', requires = 'level >= 10' },
    ]
    [rooms.duel]";
    Config::from_toml(scenes).unwrap()
}

/// With one shard.
pub fn context() -> Context {
    Context::new(&config(), 1, Entropy::new([0; 32]))
}

pub fn player(id: u64) -> Identity {
    Identity { zone: ZoneId(1), player: PlayerId(id) }
}
