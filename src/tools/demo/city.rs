//! The demo city: townsfolk stroll about the square, and whoever stands on the arena gate gets a
//! match.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard::rules::scene::{Attribute, Order, Profile, Scene, SceneRules};
use tickshard::rules::{NpcId, PlayerId, Position};

/// Where the gate is, unless the scene's map has an object of that name.
pub const GATE: Position = [0.0, 0.0, -30.0];
const GATE_RADIUS: f32 = 3.0;
/// The gate is checked this often. A player who is on the same spot at two checks is standing, and
/// not just passing over.
const GATE_PERIOD: Duration = Duration::from_millis(400);
/// Once someone stands on the gate, others have this many checks to join the match.
const GATHERING_CHECKS: u32 = 8;
const MATCH_PLAYERS: usize = 6;
/// The kind of the text messages that the city sends.
pub const NOTICE: u32 = 1;

const TOWNSFOLK: [&str; 6] = ["Baker", "Courier", "Fisher", "Minstrel", "Smith", "Watchman"];
const MOST_TOWNSFOLK: u32 = 9000;
/// A stroll reaches so many units from the stroller's home.
const STROLL: f32 = 40.0;
const WIDEST_TOWN: u32 = 100_000;
const STROLL_SPEED: f32 = 2.5;

/// The token of the timer that checks the gate. Any other token is the id of an NPC whose rest is
/// over.
const GATE_TIMER: u64 = 0;

/// A player who was on the gate at the last check.
#[derive(Clone, Copy)]
struct OnGate {
    player: PlayerId,
    position: Position,
    /// The player has had a match from this position, and has to move to get another.
    had_match: bool,
}

pub struct City {
    gate: Position,
    /// Where each of the townsfolk strolls about.
    homes: BTreeMap<NpcId, Position>,
    /// The players on the gate, in the order of their ids.
    on_gate: Vec<OnGate>,
    /// For how many checks someone has been waiting.
    waited: u32,
}

impl City {
    /// The setting `townsfolk` is their number. Their homes are at the origin, or are spread so
    /// far each way as the setting `town` says.
    pub fn new(scene: &mut Scene<'_>) -> Self {
        let setting = |key: &str, most: u32| {
            scene.settings()[key].as_u64().map(|value| value.min(most.into()) as u32)
        };
        let townsfolk =
            setting("townsfolk", MOST_TOWNSFOLK).map_or(TOWNSFOLK.len(), |n| n as usize);
        let town = setting("town", WIDEST_TOWN).filter(|&town| town > 0);
        let gate = scene.map().object("gate").map_or(GATE, |gate| gate.position);
        scene.spawn_npc(
            Profile::named("Arena gate").with("gate", Attribute::Flag(true)),
            gate,
            0.0,
        );
        scene.set_timer(GATE_PERIOD, GATE_TIMER);
        let mut homes = BTreeMap::new();
        for name in TOWNSFOLK.into_iter().cycle().take(townsfolk) {
            let home = town.map_or([0.0; 3], |town| random_home(scene, town));
            let place = scene.random_place_near(home, STROLL);
            let npc = scene.spawn_npc(Profile::named(name), place, 0.0);
            homes.insert(npc, home);
            rest(scene, npc);
        }
        Self { gate, homes, on_gate: Vec::new(), waited: 0 }
    }

    fn check_gate(&mut self, scene: &mut Scene<'_>) {
        let (before, mut fighters) = (std::mem::take(&mut self.on_gate), Vec::new());
        let opens = self.waited == GATHERING_CHECKS;
        for player in scene.players_near(self.gate, GATE_RADIUS) {
            let Some(position) = scene.position(player) else { continue };
            let earlier = before.binary_search_by_key(&player, |earlier| earlier.player).ok();
            let standing = earlier.map(|at| before[at]).filter(|then| then.position == position);
            let waits = standing.is_some_and(|then| !then.had_match)
                && scene.profile(player).is_some_and(|shown| !shown.in_battle && !shown.dropped);
            fighters.extend(waits.then_some(player));
            let had_match = waits && opens || standing.is_some_and(|then| then.had_match);
            self.on_gate.push(OnGate { player, position, had_match });
        }
        self.waited = if opens || fighters.is_empty() { 0 } else { self.waited + 1 };
        if self.waited == 1 {
            let notice = b"A match starts in three seconds, for all who stand on the gate.";
            for player in scene.players_near(self.gate, 4.0 * GATE_RADIUS) {
                if scene.profile(player).is_some_and(|shown| !shown.in_battle) {
                    scene.tell(player, NOTICE, notice);
                }
            }
        }
        if !opens {
            return;
        }
        for &player in &fighters {
            scene.tell(player, NOTICE, b"The gate opens. Capture their flag!");
        }
        for players in fighters.chunks(MATCH_PLAYERS) {
            let seats = players.iter().copied().zip([0, 1].into_iter().cycle());
            scene.order(Order::open_room("arena", seats));
        }
    }
}

impl SceneRules for City {
    fn timer(&mut self, scene: &mut Scene<'_>, token: u64) {
        if token == GATE_TIMER {
            self.check_gate(scene);
            scene.set_timer(GATE_PERIOD, GATE_TIMER);
        } else {
            let npc = NpcId(token as u32);
            let goal = scene.random_place_near(self.homes[&npc], STROLL);
            scene.send_npc(npc, goal, STROLL_SPEED);
        }
    }

    fn arrived(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
        rest(scene, npc);
    }

    fn unreachable(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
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

fn random_home(scene: &mut Scene<'_>, within: u32) -> Position {
    let [x, z] = [(); 2].map(|()| scene.random(2 * within) as f32 - within as f32);
    [x, 0.0, z]
}
