//! Rules for arenas: the game runs on the server, and clients send commands and are sent state.
//!
//! ```
//! use tickshard::rules::arena::{Arena, ArenaRules, Audience, Command, Field, Movement, Shape, Spawn, Targets, Trial};
//! use tickshard::rules::{EntityId, SeatId};
//!
//! const HEALTH: Field = Field::owner(0);
//!
//! /// Players stand in a row. A command is a shot to the right, and three hits win.
//! struct Duel {
//!     heroes: Vec<EntityId>,
//! }
//!
//! impl Duel {
//!     fn new(arena: &mut Arena) -> Self {
//!         let heroes = arena.seats().map(|seat| {
//!             let spawn = Spawn::new(1, [10.0 * f32::from(seat.0), 0.0, 0.0]);
//!             let hero = arena.spawn(spawn.owner(seat).shape(Shape::Sphere(0.5)));
//!             arena.set(hero, HEALTH, 3);
//!             arena.control(seat, hero, Movement::Rules);
//!             hero
//!         });
//!         Self { heroes: heroes.collect() }
//!     }
//! }
//!
//! impl ArenaRules for Duel {
//!     fn command(&mut self, arena: &mut Arena, command: &Command) {
//!         let hero = self.heroes[command.seat.index()];
//!         let Some(from) = arena.entity(hero).map(|it| it.position()) else { return };
//!         let hit = arena.shoot(command.act(hero), from, [100.0, 0.0, 0.0], Targets::Enemies);
//!         let Some(victim) = hit.and_then(|hit| hit.entity) else { return };
//!         let health = arena.get(victim, HEALTH) - 1;
//!         arena.set(victim, HEALTH, health);
//!         arena.tell(Audience::All, 1, b"a hit");
//!         if health == 0 {
//!             arena.finish(format!("seat {} won", command.seat).as_bytes());
//!         }
//!     }
//! }
//!
//! let mut trial = Trial::new(&[0, 1], Duel::new);
//! for _ in 0..3 {
//!     trial.command(SeatId(0), b"");
//!     trial.tick();
//! }
//! assert_eq!(trial.result(), Some(&b"seat 0 won"[..]));
//! ```
//!
//! A replay runs the rules again, so they must depend on nothing but their calls: take time from
//! [`Arena::time`] and chance from [`Arena::random`], and do not iterate over a hash map.

mod bullets;
mod claims;
mod entity;
mod geometry;
mod movement;
mod play;
mod rewind;
mod sight;
mod state;
mod trial;

use std::time::Duration;

pub use entity::{Entity, Field, Relevance, Shape, Spawn};
pub use movement::Movement;
pub(crate) use play::Match;
pub use rewind::{Hit, Targets};
pub use sight::SpatialIndex;
pub use state::{Arena, Audience, Player};
pub use tickshard_proto::wire::Presence;
pub use trial::Trial;

use super::{EntityId, SeatId};

/// A game that runs in an arena. One value serves one room, and is made when that starts.
///
/// Each tick brings, in this order: changes of presence, commands, [`tick`](Self::tick), impacts,
/// decided claims, and changes of sight. Then the clients are sent the state. A panic aborts the room.
#[allow(unused_variables)]
pub trait ArenaRules: Send + 'static {
    /// A client's command. A seat has one for each tick, though several may come in one after a delay.
    /// Its bytes are whatever the client chose to send.
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>);

    /// One step of the game's own.
    fn tick(&mut self, arena: &mut Arena) {}

    /// A seat dropped, went offline, left or came back. Its entities stay unless the rules remove them.
    fn presence(&mut self, arena: &mut Arena, seat: SeatId, presence: Presence) {}

    /// A [launched](Arena::launch) bullet hit something. It is removed after this.
    fn impact(&mut self, arena: &mut Arena, bullet: EntityId, shooter: EntityId, hit: Hit) {}

    /// A contest of [claims](Arena::claim) is decided.
    fn claimed(&mut self, arena: &mut Arena, object: EntityId, winner: EntityId) {}

    /// An entity came into a seat's view, whether or not the seat has a client.
    fn entered_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {}

    /// An entity left a seat's view, or was removed from it.
    fn exited_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {}
}

/// What a player did in one tick of its client.
#[non_exhaustive]
pub struct Command<'a> {
    /// Who sent it.
    pub seat: SeatId,
    /// Of the seat's commands, from 0. Its client knows it by this.
    pub number: u64,
    /// Up to 512 bytes, as the game defines them.
    pub data: &'a [u8],
    /// The [time](Arena::time) at which its client showed the others, as far as that is possible.
    pub seen: Duration,
    /// The time at which it was made, as far as that is possible.
    pub made: Duration,
    act: Act,
}

impl Command<'_> {
    /// This command, as something that `entity` does.
    pub fn act(&self, entity: EntityId) -> Act {
        Act { by: entity, ..self.act }
    }
}

/// Who shoots or claims, and when: from a [command](Command::act), or [now](Arena::act).
#[derive(Clone, Copy)]
pub struct Act {
    by: EntityId,
    /// In 256ths of a tick, as are `made` and `known`.
    seen: u32,
    made: u32,
    /// What the client showed, even if that is further back than a rewind may go.
    known: u32,
    /// What the client saw it hit.
    target: Option<EntityId>,
    command: Option<(SeatId, u64)>,
}
