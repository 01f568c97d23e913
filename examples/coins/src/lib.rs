//! Players race for a coin, which turns up somewhere new each time. The first to three wins.

use tickshard::rules::arena::{
    Arena, ArenaRules, Audience, Command, Field, Movement, Relevance, Spawn,
};
use tickshard::rules::{EntityId, Position};

/// The kind of a player's entity.
pub const RUNNER: u32 = 1;
/// The kind of the coin.
pub const COIN: u32 = 2;
/// The field that counts a runner's coins.
pub const COINS: Field = Field::public(0);
/// The kind of the event that names the seat which got a coin.
pub const TAKEN: u32 = 1;
/// From how far a runner can take the coin.
pub const REACH: f32 = 1.0;

/// Where a command takes a runner. The client predicts with this too.
///
/// A command is three bytes: the way along x and along z, each 0, 1 or 2, and whether to grab.
pub fn step([x, y, z]: Position, command: &[u8]) -> Position {
    let &[way_x @ 0..=2, way_z @ 0..=2, _] = command else { return [x, y, z] };
    [x + (f32::from(way_x) - 1.0) * 0.25, y, z + (f32::from(way_z) - 1.0) * 0.25]
}

/// The state of one match.
pub struct Coins {
    runners: Vec<EntityId>,
    coin: EntityId,
}

impl Coins {
    /// Spawns a runner for each seat, and the first coin.
    pub fn new(arena: &mut Arena) -> Self {
        arena.set_bounds([-10.0, 0.0, -10.0], [10.0, 0.0, 10.0]);
        let runners = arena.seats().map(|seat| {
            let runner = arena.spawn(Spawn::new(RUNNER, [0.0; 3]).owner(seat));
            arena.control(seat, runner, Movement::Rules);
            runner
        });
        Self { runners: runners.collect(), coin: toss(arena) }
    }
}

impl ArenaRules for Coins {
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        let runner = self.runners[command.seat.index()];
        if let Some(from) = arena.entity(runner).map(|runner| runner.position()) {
            arena.move_to(runner, step(from, command.data));
        }
        if command.data.get(2) == Some(&1) {
            arena.claim(command.act(runner), self.coin, REACH);
        }
    }

    fn claimed(&mut self, arena: &mut Arena, coin: EntityId, winner: EntityId) {
        let Some(seat) = arena.entity(winner).and_then(|runner| runner.owner()) else { return };
        let coins = arena.get(winner, COINS) + 1;
        arena.set(winner, COINS, coins);
        arena.tell(Audience::All, TAKEN, &[seat.0 as u8]);
        arena.despawn(coin);
        self.coin = toss(arena);
        if coins == 3 {
            arena.finish(format!("player {} wins", arena.player(seat).player).as_bytes());
        }
    }
}

/// Spawns a coin at a random place.
fn toss(arena: &mut Arena) -> EntityId {
    let [x, z] = [(); 2].map(|()| arena.random(17) as f32 - 8.0);
    arena.spawn(Spawn::new(COIN, [x, 0.0, z]).relevance(Relevance::Always))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickshard::rules::SeatId;
    use tickshard::rules::arena::Trial;

    use super::*;

    #[test]
    fn the_one_who_grabbed_first_gets_the_coin_though_its_command_came_later() {
        let mut trial = Trial::new(&[0, 1], Coins::new);
        trial.arena.teleport(trial.rules.coin, [0.5, 0.0, 0.0]);
        trial.advance(Duration::from_secs(1));
        trial.command(SeatId(0), &[1, 1, 1]);
        trial.tick();
        trial.late_command(SeatId(1), &[1, 1, 1], Duration::from_millis(80));
        trial.advance(Duration::from_secs(1));
        assert_eq!(trial.events(SeatId(0)), [(TAKEN, vec![1])]);
    }
}
