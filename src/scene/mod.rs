//! A scene: players report where they are, and each is told about those whom it sees.
//!
//! A [`Scene`] is a state machine with no sockets or clock, and knows nothing of streams. A shard
//! holds it in a [`RunningScene`], which also calls the studio's rules.

mod cached_move;
mod character;
mod delivery;
mod known_map;
mod known_npcs;
mod members;
mod messages;
mod overview;
mod profile;
mod report;
mod resend;
mod running;
mod schedule;
mod state;
mod views;
mod walls;
mod writer;

pub use character::{Character, TargetPose};
pub use members::MemberId;
pub use overview::SceneOverview;
pub use profile::PlayerProfile;
pub use resend::{Author, DeliveryReport, PostId, Undelivered};
pub use running::RunningScene;
pub use state::Scene;
pub use tickshard_space::Pose;
pub use writer::SendBuffers;
