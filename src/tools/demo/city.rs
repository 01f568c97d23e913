//! The demo city: townsfolk stroll about the square, and whoever stands on the arena gate gets a match.

use std::time::Duration;

use tickshard::rules::scene::{Attribute, Order, Profile, Scene, SceneRules};
use tickshard::rules::{NpcId, PlayerId, Position};

pub const GATE: Position = [0.0, 0.0, -30.0];
const GATE_RADIUS: f32 = 3.0;
/// The gate is looked at this often. One who is on the same spot twice stands, and is not passing over.
const GATE_PERIOD: Duration = Duration::from_millis(400);
/// Once someone stands there, others have this many looks to join them.
const GATHERING_LOOKS: u32 = 8;
const MATCH_PLAYERS: usize = 6;
/// The kind of the text messages that the city sends.
pub const NOTICE: u32 = 1;

const TOWNSFOLK: [&str; 6] = ["Baker", "Courier", "Fisher", "Minstrel", "Smith", "Watchman"];
const SQUARE: u32 = 40;
const STROLL_SPEED: f32 = 2.5;

/// The timer that watches the gate. Any other is an NPC's, which has rested enough.
const GATE_TIMER: u64 = 0;

pub struct City {
    /// Who was on the gate at the last look, where, and whether it has had a match from that spot.
    on_gate: Vec<(PlayerId, Position, bool)>,
    /// For how many looks someone has been waiting.
    waited: u32,
}

impl City {
    pub fn new(scene: &mut Scene<'_>) -> Self {
        let gate = Profile::named("Arena gate").with("gate", Attribute::Flag(true));
        scene.spawn_npc(gate, GATE, 0.0);
        scene.set_timer(GATE_PERIOD, GATE_TIMER);
        for name in TOWNSFOLK {
            let home = spot(scene);
            let npc = scene.spawn_npc(Profile::named(name), home, 0.0);
            rest(scene, npc);
        }
        Self { on_gate: Vec::new(), waited: 0 }
    }

    fn watch_gate(&mut self, scene: &mut Scene<'_>) {
        let (before, mut fighters) = (std::mem::take(&mut self.on_gate), Vec::new());
        let opens = self.waited == GATHERING_LOOKS;
        for player in scene.players_near(GATE, GATE_RADIUS) {
            let Some(position) = scene.position(player) else { continue };
            let earlier = before.binary_search_by_key(&player, |it| it.0).ok().map(|at| before[at]);
            let stands = earlier.is_some_and(|(_, then, served)| then == position && !served);
            let waits =
                stands && scene.profile(player).is_some_and(|it| !it.in_battle && !it.dropped);
            fighters.extend(waits.then_some(player));
            self.on_gate.push((
                player,
                position,
                waits && opens || earlier.is_some_and(|it| it.2 && it.1 == position),
            ));
        }
        self.waited = if opens || fighters.is_empty() { 0 } else { self.waited + 1 };
        if self.waited == 1 {
            for player in scene.players_near(GATE, 4.0 * GATE_RADIUS) {
                if scene.profile(player).is_some_and(|it| !it.in_battle) {
                    scene.tell(
                        player,
                        NOTICE,
                        b"A match starts in three seconds, for all who stand on the gate.",
                    );
                }
            }
        }
        if !opens {
            return;
        }
        fighters
            .iter()
            .for_each(|&it| scene.tell(it, NOTICE, b"The gate opens. Capture their flag!"));
        for players in fighters.chunks(MATCH_PLAYERS) {
            let seats = players.iter().copied().zip([0, 1].into_iter().cycle());
            scene.order(Order::open_room("arena", seats));
        }
    }
}

impl SceneRules for City {
    fn timer(&mut self, scene: &mut Scene<'_>, token: u64) {
        if token == GATE_TIMER {
            self.watch_gate(scene);
            scene.set_timer(GATE_PERIOD, GATE_TIMER);
        } else {
            let path = [spot(scene), spot(scene)];
            scene.walk_npc(NpcId(token as u32), &path, STROLL_SPEED);
        }
    }

    fn arrived(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
        rest(scene, npc);
    }

    fn refused(&mut self, scene: &mut Scene<'_>, order: &Order, _: &str) {
        if let Order::OpenRoom { seats, .. } = order {
            seats
                .iter()
                .for_each(|&(player, _)| scene.tell(player, NOTICE, b"The arena is closed."));
        }
    }
}

fn rest(scene: &mut Scene<'_>, npc: NpcId) {
    let pause = Duration::from_millis(scene.random(4000).into());
    scene.set_timer(pause, npc.0.into());
}

fn spot(scene: &mut Scene<'_>) -> Position {
    let [x, z] = [(); 2].map(|()| scene.random(2 * SQUARE) as f32 - SQUARE as f32);
    [x, 0.0, z]
}
