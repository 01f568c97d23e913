//! Rules for arenas: the game runs on the server, and clients send commands and are sent state.
//!
//! ```
//! use tickshard_rules::arena::{
//!     Arena, ArenaRules, Audience, Command, Field, Movement, Shape, Spawn, Targets, Trial,
//! };
//! use tickshard_rules::{EntityId, SeatId};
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
//!         let Some(from) = arena.entity(hero).map(|hero| hero.position()) else { return };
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
//! [`Arena::time`] and random numbers from [`Arena::random`], and do not iterate over a hash map.

mod bullets;
mod claims;
mod clock;
mod command;
mod control;
mod entities;
mod entity;
pub(crate) mod fields;
mod footing;
mod hits;
pub(crate) mod outcome;
mod paths;
pub(crate) mod random;
mod rewind;
mod seats;
mod shape;
mod state;
pub(crate) mod tick;
pub(crate) mod trial;
pub(crate) mod views;

pub use command::{Act, Command};
pub use control::Movement;
pub use entity::{Entity, Relevance, Spawn};
pub use fields::{AnyField, Field, FieldValue, Holder, StateError};
pub use hits::{Hit, Targets};
pub use paths::UnknownMap;
pub use seats::Player;
pub use shape::Shape;
pub use state::{Arena, Audience};
pub use tick::Refusal;
pub use tickshard_proto::state::Rotation;
pub use tickshard_proto::wire::{EndReason, Presence};
pub use trial::Trial;
pub use views::SpatialIndex;

use std::any::Any;

use serde_json::Value;

use crate::backend::exchange::NO_CALLS;
use crate::backend::{BackendError, Event, Question};
use crate::{EntityId, Position, SeatId};

/// A game that runs in an arena. One value serves one room, and is made when the room starts.
///
/// Each tick brings, in this order: newcomers and the backend's calls; new settings and the
/// outcomes of events and questions; changes of presence; commands; [`tick`](Self::tick); paths and
/// arrivals; impacts; decided claims; in the last tick [`ending`](Self::ending); and changes of view.
/// Then the clients are sent the state. A panic aborts the room.
#[allow(unused_variables)]
pub trait ArenaRules: Any + Send {
    /// A client has sent a command. A client makes one for each tick, though after a delay several
    /// may come in the same tick. The bytes are whatever the client chose to send, so check them.
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>);

    /// The game takes its own step, after this tick's commands.
    fn tick(&mut self, arena: &mut Arena) {}

    /// A seat dropped, went offline, left or came back. Its entities stay until the rules remove
    /// them.
    fn presence(&mut self, arena: &mut Arena, seat: SeatId, presence: Presence) {}

    /// The backend asks for a seat in the running room, or for the one that the newcomer
    /// `replaces`. An error refuses the newcomer, and the backend gets its text.
    ///
    /// By default only replacements are admitted, so that rules never meet a seat that they have
    /// not made room for in [`joined`](Self::joined).
    fn admit(
        &self,
        arena: &Arena,
        newcomer: &Player,
        replaces: Option<SeatId>,
    ) -> Result<(), String> {
        replaces
            .map(drop)
            .ok_or_else(|| "they take only replacements, since they have no `admit`".into())
    }

    /// A newcomer has got a seat. Its presence is *joining* until its client is ready.
    ///
    /// If it has `replaced` a player, it owns and controls all that this player did, and the rules
    /// hear of no leave. Otherwise it owns nothing, even if the seat has been used before.
    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {}

    /// The room is about to be aborted for `reason`, and this is its last tick. Rules that
    /// [`finish`](Arena::finish) now give it a verdict instead.
    fn ending(&mut self, arena: &mut Arena, reason: EndReason) {}

    /// An entity has come to the place that it was [sent](Arena::send) to, or up to the one that it
    /// [chased](Arena::chase).
    fn arrived(&mut self, arena: &mut Arena, entity: EntityId) {}

    /// No way leads to where an entity was sent, or to the one that it chased, or that one is gone.
    fn unreachable(&mut self, arena: &mut Arena, entity: EntityId) {}

    /// A [search](Arena::find_path) is over. A path is the points to walk to, with the goal last.
    fn path_found(&mut self, arena: &mut Arena, token: u64, path: Option<&[Position]>) {}

    /// A [launched](Arena::launch) bullet hit something. The bullet is removed after this call.
    fn impact(&mut self, arena: &mut Arena, bullet: EntityId, shooter: EntityId, hit: Hit) {}

    /// A contest of [claims](Arena::claim) is decided.
    fn claimed(&mut self, arena: &mut Arena, object: EntityId, winner: EntityId) {}

    /// An entity came into a seat's view, whether or not the seat has a client.
    fn entered_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {}

    /// An entity left a seat's view, or was removed from it.
    fn exited_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {}

    /// An event that the rules [emitted](Arena::emit) is stored, and will reach the backend even
    /// if the server dies now. This is the time to tell the player.
    fn stored(&mut self, arena: &mut Arena, event: &Event) {}

    /// An event was not stored, most often because an earlier one has its key.
    fn not_stored(&mut self, arena: &mut Arena, event: &Event, why: BackendError) {}

    /// A question that the rules [asked](Arena::ask) has its answer, or has failed.
    fn answered(
        &mut self,
        arena: &mut Arena,
        question: &Question,
        answer: Result<Value, BackendError>,
    ) {
    }

    /// The backend calls the rules, and gets their reply or the text of their refusal.
    fn called(&mut self, arena: &mut Arena, kind: &str, data: &Value) -> Result<Value, String> {
        Err(NO_CALLS.into())
    }

    /// A reload has changed the [settings](Arena::settings).
    fn settings_changed(&mut self, arena: &mut Arena) {}

    /// Returns all that these rules keep and may have changed since they were made. With this and
    /// [`restore`](Self::restore), a room that is rebuilt runs its last few seconds again, and not all
    /// of its time. It is called every few seconds.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Takes what [`save`](Self::save) has returned, into rules that were made for the same room.
    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        Err("these rules have no `restore`".into())
    }
}
