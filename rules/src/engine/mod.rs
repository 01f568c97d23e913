//! What the server runs rules with. A game needs nothing from here, and any release may change it.
//!
//! An [`ArenaRunner`], a [`RefereeRunner`] or a [`SceneRunner`] holds the rules of one room or one
//! copy of a scene. All call them through the same boundary, where a call has a [`Budget`] and can
//! end in a [`Failure`].

mod arena;
mod boundary;
mod checkpoint;
mod referee;
mod scene;

pub use arena::ArenaRunner;
pub use boundary::{Budget, Failure, Stopwatch, keep_panics_off_stderr, panic_text};
pub use checkpoint::{Loader, Saver};
pub use referee::RefereeRunner;
pub use scene::{RulesFault, SceneRunner};

pub use crate::arena::fields::{AnyValue, Type as FieldType, Values, check_declarations};
pub use crate::arena::outcome::Outcome;
pub use crate::arena::random::Random;
pub use crate::arena::trial::{DEFAULT_ATTACKER_FIRST, DEFAULT_CLAIM_WINDOW, DEFAULT_REWIND};
pub use crate::arena::views::{SeatView, VisibleEntity};
pub use crate::backend::exchange::{CallReply, Outgoing, REFUSAL_CHARS};
pub use crate::json::{read_data, write_data};
pub use crate::map::Atlas;
pub use crate::registry::{ArenaFactory, Factory, RefereeFactory, SceneFactory};
pub use crate::scene::context::SceneSetup;
pub use crate::scene::host::SceneHost;
pub use crate::scene::motion::{TrackedMotion, Versions, at_rest};
pub use crate::scene::npcs::{Npc, Npcs};
