//! Where everyone in a scene stands, for the console's map.

use tickshard_proto::PlayerId;
use tickshard_proto::moves::Point;
use tickshard_rules::engine::Npcs;
use tickshard_space::map::Doors;

use super::members::{Member, MemberId, Members};
use super::views::Views;

/// An overview lists so many players at most, which bounds what it costs the shard.
const MAX_PLAYERS: usize = 10_000;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct SceneOverview {
    pub players: Vec<(PlayerId, Point)>,
    /// The number of all players, including those that `players` has no room for.
    pub player_count: usize,
    pub npcs: Vec<Point>,
    /// The indexes of the map's doors that are shut. A host of an earlier release does not say.
    #[serde(default)]
    pub shut_doors: Vec<u32>,
    /// The player that was asked about and then all whom it sees, each with its name. This is empty
    /// if that player is not here.
    pub view: Vec<(PlayerId, String)>,
}

impl SceneOverview {
    pub(super) fn new(
        members: &Members,
        views: &Views,
        (npcs, doors): (&Npcs, &Doors),
        viewer: Option<PlayerId>,
    ) -> Self {
        let placed = |member: &Member| (member.character.player, member.motion().pose().position);
        let named = |id: MemberId| {
            let character = &members[id].character;
            (character.player, character.profile.shown().name.clone())
        };
        let viewer = viewer.and_then(|viewer| members.find(viewer));
        let view = viewer.into_iter().flat_map(|id| std::iter::once(id).chain(views.seen_by(id)));
        Self {
            players: members.iter().take(MAX_PLAYERS).map(placed).collect(),
            player_count: members.count(),
            npcs: npcs.points().collect(),
            shut_doors: doors.shut().collect(),
            view: view.map(named).collect(),
        }
    }
}
