//! What a scene's rules need of the scene that they run in.
//!
//! The server's scene and the trial both supply this. It only looks players up and hands them
//! messages. The limits, the NPCs, the timers and the orders are in this crate, and so are the same
//! in a trial as on a server.

use tickshard_proto::moves::Point;
use tickshard_proto::wire;
use tickshard_space::Bounds;
use tickshard_space::map::Place;

use super::npcs::Npcs;
use crate::PlayerId;
use crate::map::Terrain;

/// A scene that rules can run in.
pub trait SceneHost: Send + Sync + 'static {
    /// The ground on which players and NPCs can stand.
    fn bounds(&self) -> Bounds;

    /// The scene's map. The host keeps it, because it checks reports against it.
    fn terrain(&self) -> &Terrain;

    /// The same, for the rules to shut and open its doors.
    fn terrain_mut(&mut self) -> &mut Terrain;

    /// The scene's NPCs. The host keeps them, because it sends them to its clients.
    fn npcs(&self) -> &Npcs;

    /// The same, for the rules to change.
    fn npcs_mut(&mut self) -> &mut Npcs;

    /// Where a player last reported itself, if it is here.
    fn position(&self, player: PlayerId) -> Option<Point>;

    /// The place under a player, if it is here and there is a map.
    fn place(&self, player: PlayerId) -> Option<Place>;

    /// Gives a player a top speed of its own in hundredths a second, or takes that away.
    fn set_top_speed(&mut self, player: PlayerId, speed: Option<f64>);

    /// A player as others see it, if it is here.
    fn profile(&self, player: PlayerId) -> Option<&wire::Profile>;

    /// One of a player's attributes that its client cannot have chosen. It may be a private one.
    fn signed(&self, player: PlayerId, key: &str) -> Option<&wire::Attribute>;

    /// A player's account, if it is here.
    fn account(&self, player: PlayerId) -> Option<String>;

    /// The player here who has an account.
    fn player_of(&self, account: &str) -> Option<PlayerId>;

    /// The players within `radius` hundredths over the ground, in any order.
    fn players_near(&self, centre: Point, radius: i32) -> Vec<PlayerId>;

    /// Sends a message of the rules to a player, if it is here.
    fn send_to_player(&mut self, player: PlayerId, message: wire::Message);

    /// Sends a message of the rules to every player that has loaded the scene.
    fn send_to_all(&mut self, message: wire::Message);
}
