//! Leading a scene's NPCs over its map.

use tickshard_proto::moves::{hundredths, units};
use tickshard_space::map::Place;

use super::host::SceneHost;
use super::{Scene, SceneRules};
use crate::map::navigator::{Goal, News, is_speed};
use crate::{NpcId, PlayerId};

/// Whom an NPC [chases](Scene::chase).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Target {
    Player(PlayerId),
    Npc(NpcId),
}

impl From<PlayerId> for Target {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

impl From<NpcId> for Target {
    fn from(npc: NpcId) -> Self {
        Self::Npc(npc)
    }
}

pub(super) fn lead(scene: &mut Scene<'_>, npc: NpcId, goal: Goal<Target>, speed: f32) -> bool {
    let Some(from) = locate(scene.host, npc.into()).filter(|_| is_speed(speed)) else {
        return false;
    };
    if !scene.context.navigator.leads(npc) {
        scene.host.npcs_mut().walk(scene.now, npc, None, Vec::new(), 0);
    }
    // Clients know a speed only to a hundredth.
    let (speed, time) = (units(hundredths(speed)), scene.time());
    scene.context.navigator.send(scene.host.terrain(), time, (npc, from), goal, speed);
    true
}

/// Searches for this tick's share of paths, and tells the NPCs and the `rules` what has come of it.
pub(super) fn navigate(scene: &mut Scene<'_>, rules: &mut dyn SceneRules) {
    let (time, host) = (scene.time(), &*scene.host);
    let news = scene.context.navigator.tick(host.terrain(), time, &|target| locate(host, target));
    // Every NPC is put right before the rules hear anything, since they may send it on.
    for item in &news {
        let (npc, from) = match *item {
            News::Course(npc, from) => (npc, from),
            News::Ended { walker, place, .. } => (walker, scene.map().point(place)),
            News::Path(..) => continue,
        };
        let (places, speed) = scene.context.navigator.course(npc).unwrap_or_default();
        let path = places.iter().map(|&place| scene.map().point(place)).collect();
        scene.host.npcs_mut().walk(scene.now, npc, Some(from), path, hundredths(speed) as u32);
    }
    for item in news {
        match item {
            News::Course(..) => {}
            News::Ended { walker, has_arrived: true, .. } => rules.arrived(scene, walker),
            News::Ended { walker, .. } => rules.unreachable(scene, walker),
            News::Path(token, path) => rules.path_found(scene, token, path.as_deref()),
        }
    }
}

fn locate(host: &dyn SceneHost, target: Target) -> Option<Place> {
    let point = match target {
        Target::Player(player) => match host.place(player) {
            Some(place) => return Some(place),
            None => host.position(player)?,
        },
        Target::Npc(npc) => host.npcs().get(npc)?.point_at(host.npcs().time()),
    };
    Some(host.terrain().map().place(point))
}
