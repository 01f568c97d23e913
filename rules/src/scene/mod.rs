//! Rules for scenes: NPCs, and a say in what players do.
//!
//! ```
//! use std::time::Duration;
//! use tickshard_rules::scene::{Message, Passage, Profile, Scene, SceneRules, Trial};
//! use tickshard_rules::{NpcId, PlayerId};
//!
//! /// A guard walks up to each newcomer, and lets nobody shout.
//! struct Gate {
//!     guard: NpcId,
//! }
//!
//! impl Gate {
//!     fn new(scene: &mut Scene) -> Self {
//!         Self { guard: scene.spawn_npc(Profile::named("Guard"), [0.0, 0.0, 0.0], 0.0) }
//!     }
//! }
//!
//! impl SceneRules for Gate {
//!     fn entered(&mut self, scene: &mut Scene, player: PlayerId) {
//!         scene.tell(player, 1, b"Halt!");
//!         let path = Vec::from_iter(scene.position(player));
//!         scene.walk_npc(self.guard, &path, 2.0);
//!     }
//!
//!     fn message(&mut self, _: &mut Scene, message: &Message) -> Passage {
//!         match message.data.last() {
//!             Some(b'!') => Passage::Veto("no shouting".into()),
//!             _ => Passage::Deliver,
//!         }
//!     }
//! }
//!
//! let mut trial = Trial::new(Gate::new);
//! trial.enter(PlayerId(7), [6.0, 0.0, 0.0]);
//! assert_eq!(trial.messages(PlayerId(7)), [(1, b"Halt!".to_vec())]);
//! assert_eq!(trial.say(PlayerId(7), 1, b"Hello!"), Passage::Veto("no shouting".into()));
//! trial.advance(Duration::from_secs(4));
//! let guard = trial.rules.guard;
//! assert_eq!(trial.scene().npc_position(guard), Some([6.0, 0.0, 0.0]));
//! ```

pub(crate) mod context;
pub(crate) mod host;
pub(crate) mod motion;
pub(crate) mod npcs;
mod order;
mod paths;
mod report;
pub(crate) mod trial;

use std::any::Any;

use serde_json::Value;
use tickshard_proto::wire::{self, post::Audience};

pub use context::Scene;
pub use order::Order;
pub use paths::Target;
pub use report::Report;
pub use tickshard_proto::profile::{Attribute, Profile};
pub use trial::Trial;

use crate::backend::exchange::NO_CALLS;
use crate::backend::{BackendError, Event, Question};
use crate::{NpcId, PlayerId, Position, SceneId};

/// The logic of a scene. One value serves one copy, such as a line, from its opening to its
/// closing.
///
/// A panic closes that copy, and its players go to their last main scene. An empty copy has no
/// ticks, so the timers and arrivals that fall due meanwhile happen when the next player enters.
#[allow(unused_variables)]
pub trait SceneRules: Any + Send {
    /// A player has been put in, though its client may still be loading.
    fn entered(&mut self, scene: &mut Scene<'_>, player: PlayerId) {}

    /// A player has left for another scene, or logged out. Its position and profile are gone.
    fn exited(&mut self, scene: &mut Scene<'_>, player: PlayerId) {}

    /// A client has reported its position. If this returns true the report stands, whatever the
    /// server's own checks have found. Otherwise the client is corrected, and nobody sees the move.
    fn judge(&mut self, scene: &mut Scene<'_>, report: &Report) -> bool {
        report.is_sound()
    }

    /// A player has sent a message, within its limits of size and rate.
    fn message(&mut self, scene: &mut Scene<'_>, message: &Message<'_>) -> Passage {
        Passage::Deliver
    }

    /// A player is about to be moved to `to`, which may be this scene. An error keeps the player
    /// here, and its client is told why. The rules are not asked about a forced transfer, or about
    /// one that they ordered.
    fn transfer(
        &mut self,
        scene: &mut Scene<'_>,
        player: PlayerId,
        to: SceneId,
    ) -> Result<(), String> {
        Ok(())
    }

    /// A tick begins, 30 times a second. Its arrivals, timers and paths follow.
    fn tick(&mut self, scene: &mut Scene<'_>) {}

    /// A [timer](Scene::set_timer) is due.
    fn timer(&mut self, scene: &mut Scene<'_>, token: u64) {}

    /// An NPC has come to the end of its path, to the place that it was sent to, or up to the one
    /// that it chased. It stands still now.
    fn arrived(&mut self, scene: &mut Scene<'_>, npc: NpcId) {}

    /// No way leads to where an NPC was [sent](Scene::send_npc), or to the one that it
    /// [chased](Scene::chase), or that one is gone. It stands still now.
    fn unreachable(&mut self, scene: &mut Scene<'_>, npc: NpcId) {}

    /// A [search](Scene::find_path) is over. A path is the points to walk to, with the goal last.
    fn path_found(&mut self, scene: &mut Scene<'_>, token: u64, path: Option<&[Position]>) {}

    /// An [order](Scene::order) was not carried out. The server logs that too.
    fn refused(&mut self, scene: &mut Scene<'_>, order: &Order, why: &str) {}

    /// An event that the rules [emitted](Scene::emit) is stored, and will reach the backend even
    /// if the server dies now. This is the time to tell the player.
    fn stored(&mut self, scene: &mut Scene<'_>, event: &Event) {}

    /// An event was not stored, most often because an earlier one has its key.
    fn not_stored(&mut self, scene: &mut Scene<'_>, event: &Event, why: BackendError) {}

    /// A question that the rules [asked](Scene::ask) has its answer, or has failed.
    fn answered(
        &mut self,
        scene: &mut Scene<'_>,
        question: &Question,
        answer: Result<Value, BackendError>,
    ) {
    }

    /// The backend calls the rules, and gets their reply or the text of their refusal.
    fn called(&mut self, scene: &mut Scene<'_>, kind: &str, data: &Value) -> Result<Value, String> {
        Err(NO_CALLS.into())
    }

    /// A reload has changed the [settings](Scene::settings).
    fn settings_changed(&mut self, scene: &mut Scene<'_>) {}
}

/// A game-defined message from a player.
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Message<'a> {
    pub sender: PlayerId,
    /// The player that the message is addressed to, if it is for one player.
    pub to: Option<PlayerId>,
    /// The NPC that the message is addressed to. Only the rules get such a message, even if they
    /// deliver it.
    pub to_npc: Option<NpcId>,
    /// The message is for the whole scene, and not only for the sender's view.
    pub to_scene: bool,
    pub kind: u32,
    pub data: &'a [u8],
}

impl<'a> Message<'a> {
    pub(crate) fn of_post(sender: PlayerId, post: &'a wire::Post) -> Self {
        let (to, to_npc, to_scene) = match post.audience {
            Some(Audience::Player(player)) => (Some(PlayerId(player)), None, false),
            Some(Audience::Npc(npc)) => (None, Some(NpcId(npc)), false),
            Some(Audience::Scene(to_scene)) => (None, None, to_scene),
            None => (None, None, false),
        };
        Self { sender, to, to_npc, to_scene, kind: post.kind, data: &post.data }
    }
}

/// What the rules decide about a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Passage {
    /// The message goes to its audience.
    Deliver,
    /// The message was for the rules, and goes no further.
    Keep,
    /// The message is refused, and its sender is told why.
    Veto(String),
}
