//! Scene rules that use their whole interface at random: NPCs, paths, doors, vetoes, orders, the
//! backend, and now and then a panic.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value as Json;

use super::game_backend::{Remark, SharedLedger, Talker, scene_name};
use super::yard;
use crate::rules::backend::{BackendError, Event, Question};
use crate::rules::scene::{Attribute, Order, Profile, Scene, SceneRules};
use crate::rules::{NpcId, PlayerId, SceneId};

/// The flags by which the scenario steers the rules of every scene.
#[derive(Default)]
pub struct RulesFlags {
    pub is_chaos: AtomicBool,
    /// The next rules that see this flag clear it and panic.
    pub panic: AtomicBool,
}

pub struct RandomRules {
    flags: Arc<RulesFlags>,
    talker: Talker,
    npcs: Vec<NpcId>,
    /// The NPCs that have been sent somewhere or after someone, and have yet to be heard of.
    errands: BTreeSet<NpcId>,
    /// The players in the scene according to `entered` and `exited`, sorted.
    players: Vec<PlayerId>,
}

impl RandomRules {
    pub fn new(scene: &mut Scene<'_>, (flags, ledger): (Arc<RulesFlags>, SharedLedger)) -> Self {
        scene.set_timer(Duration::ZERO, 0);
        let name = scene_name(scene.instance());
        let talker = Talker::new(name, scene.random(u32::MAX), scene.settings(), ledger);
        Self { flags, talker, npcs: Vec::new(), errands: BTreeSet::new(), players: Vec::new() }
    }

    fn note_errand(&mut self, npc: NpcId, has_begun: bool) {
        self.errands.extend(has_begun.then_some(npc));
    }
}

impl SceneRules for RandomRules {
    fn entered(&mut self, _: &mut Scene<'_>, player: PlayerId) {
        let place = self.players.binary_search(&player).expect_err("a player enters once");
        self.players.insert(place, player);
    }

    fn exited(&mut self, _: &mut Scene<'_>, player: PlayerId) {
        self.players
            .remove(self.players.binary_search(&player).expect("only one who entered exits"));
    }

    fn transfer(&mut self, scene: &mut Scene<'_>, _: PlayerId, _: SceneId) -> Result<(), String> {
        if scene.random(8) == 0 { Err("not now".into()) } else { Ok(()) }
    }

    fn timer(&mut self, scene: &mut Scene<'_>, _: u64) {
        assert!(!self.flags.panic.swap(false, Ordering::Relaxed), "as planned");
        assert_eq!(scene.players_near([0.0; 3], 1000.0), self.players);
        scene.set_timer(Duration::from_millis(200), 0);
        if !self.flags.is_chaos.load(Ordering::Relaxed) {
            return;
        }
        let sent = match self.talker.next_remark() {
            Remark { key: Some(key), data } => scene.emit("drop", &key, &data),
            Remark { key: None, data } => scene.ask("echo", &data).map(drop),
        };
        sent.expect("little is waiting");
        let spot = [scene.random(180) as f32 - 90.0, 0.0, scene.random(180) as f32 - 90.0];
        let npc = self.npcs.get(scene.random(self.npcs.len() as u32) as usize).copied();
        let player = self.players.get(scene.random(self.players.len() as u32) as usize).copied();
        match (scene.random(10), npc, player) {
            (0..3, ..) => self.npcs.push(scene.spawn_npc(Profile::named("extra"), spot, 0.0)),
            (3, Some(npc), _) => {
                scene.remove_npc(npc);
                self.errands.remove(&npc);
            }
            (4, ..) if scene.map().is_shut(yard::GATE) => _ = scene.open_door(yard::GATE),
            (4, ..) => _ = scene.shut_door(yard::GATE),
            (5, Some(npc), Some(player)) => {
                self.note_errand(npc, scene.chase(npc, player, 60.0, 2.0))
            }
            (5..8, Some(npc), _) => self.note_errand(npc, scene.send_npc(npc, spot, 60.0)),
            (8, _, Some(player)) => {
                scene.order(Order::set_attribute(player, "mark", Some(Attribute::Flag(true))))
            }
            (9, _, Some(player)) => {
                let to = SceneId(1 + scene.random(5));
                scene.order(Order::transfer(player, to));
            }
            _ => {}
        }
    }

    fn arrived(&mut self, _: &mut Scene<'_>, npc: NpcId) {
        assert!(self.errands.remove(&npc), "an errand ends once");
    }

    fn unreachable(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
        self.arrived(scene, npc);
    }

    fn stored(&mut self, _: &mut Scene<'_>, event: &Event) {
        self.talker.stored(event);
    }

    fn not_stored(&mut self, _: &mut Scene<'_>, event: &Event, why: BackendError) {
        self.talker.not_stored(event, why);
    }

    fn answered(
        &mut self,
        _: &mut Scene<'_>,
        question: &Question,
        answer: Result<Json, BackendError>,
    ) {
        self.talker.answered(question, answer);
    }

    fn called(&mut self, _: &mut Scene<'_>, _: &str, data: &Json) -> Result<Json, String> {
        self.talker.called(data)
    }

    fn settings_changed(&mut self, scene: &mut Scene<'_>) {
        self.talker.settings_changed(scene.settings());
    }
}
