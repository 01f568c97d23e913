//! Decides what a unit does next. It plays monsters and absent players, and in this example the
//! player too.
//!
//! Only a unit's host runs this code, and its only effect is to send inputs. So, unlike the game,
//! it need not give the same result on every client.

use crate::game::{Game, REACH, Unit};

pub enum Action {
    Steer([u8; 2]),
    Strike,
}

pub fn decide(game: &Game, unit: &Unit) -> Option<Action> {
    let (enemy, distance) = game.nearest_enemy(unit)?;
    if distance <= REACH && game.frame >= unit.rests_until {
        return Some(Action::Strike);
    }
    let heading =
        [0, 1].map(|axis| ((game.units[enemy].at[axis] - unit.at[axis]) / (REACH / 2)).signum());
    (heading != unit.heading).then(|| Action::Steer(heading.map(|sign| (sign + 1) as u8)))
}
