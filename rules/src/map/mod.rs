//! The map that a scene or an arena is played on: what rules can read of it, and how NPCs and
//! entities find their way over it.
//!
//! ```
//! use std::time::Duration;
//! use tickshard_rules::NpcId;
//! use tickshard_rules::map::Map;
//! use tickshard_rules::scene::{Profile, Scene, SceneRules, Trial};
//!
//! /// A courier walks to the other room, and shuts the door once it is there.
//! struct Errand;
//!
//! impl SceneRules for Errand {
//!     fn arrived(&mut self, scene: &mut Scene, _: NpcId) {
//!         scene.shut_door("d");
//!     }
//! }
//!
//! let map = Map::sketch(&[
//!     "..#..",
//!     "..d..",
//! ]);
//! let mut trial = Trial::on_map(&map, |scene| {
//!     let courier = scene.spawn_npc(Profile::named("Courier"), [0.5, 0.0, 0.5], 0.0);
//!     scene.send_npc(courier, [4.5, 0.0, 0.5], 2.0);
//!     Errand
//! });
//! trial.advance(Duration::from_secs(3));
//! assert!(trial.scene().map().is_shut("d"));
//! ```

mod journey;
pub(crate) mod navigator;
mod terrain;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use terrain::Terrain;
pub use tickshard_space::map::{Map, Object};

/// The maps that an arena's rules can choose from, by their names in lower case.
#[doc(hidden)]
pub type Atlas = Arc<BTreeMap<String, Map>>;
