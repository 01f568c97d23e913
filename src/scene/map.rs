//! A scene at a glance, for the console.

use tickshard_proto::PlayerId;
use tickshard_proto::moves::Point;

use super::{MemberId, Scene};

/// A map has so many players at most, which bounds what it costs the shard.
const MOST_PLAYERS: usize = 10_000;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Map {
    pub players: Vec<(PlayerId, Point)>,
    /// With those that `players` has no room for.
    pub player_count: usize,
    pub npcs: Vec<Point>,
    /// The player that was asked about and then all whom it sees, each with its name. Empty if it is not here.
    pub view: Vec<(PlayerId, String)>,
}

impl Scene {
    pub fn map(&self, viewer: Option<PlayerId>) -> Map {
        let players = self.members.iter().take(MOST_PLAYERS);
        let named = |id: MemberId| {
            (self.members[id].character.player, self.profile(id).shown().name.clone())
        };
        let view = viewer.and_then(|viewer| self.find(viewer)).into_iter().flat_map(|id| {
            std::iter::once(id).chain(self.views.view(id).sights.iter().map(|sight| sight.other))
        });
        Map {
            players: players.map(|it| (it.character.player, it.figure.motion.position)).collect(),
            player_count: self.members.iter().count(),
            npcs: self.npcs.iter().map(|npc| npc.spot.position).collect(),
            view: view.map(named).collect(),
        }
    }
}
