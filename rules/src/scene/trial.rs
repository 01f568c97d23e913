//! Testing a scene's rules with no server.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_proto::moves::Point;
use tickshard_proto::{Time, wire};
use tickshard_space::map::Place;
use tickshard_space::{Bounds, Range, is_within};

use super::context::{SceneContext, SceneSetup, checked_profile};
use super::host::SceneHost;
use super::npcs::Npcs;
use super::{Message, Order, Passage, Profile, Scene, SceneRules};
use crate::backend::TrialBackend;
use crate::backend::exchange::{CallReply, Exchange};
use crate::backend::trial::Tried;
use crate::map::{Map, Terrain};
use crate::{InstanceId, NpcId, PlayerId, Position, SceneId, TICK_HZ, ZoneId};

const BOUNDS: Bounds = Bounds {
    min: Point { x: -200_000, y: 0, z: -200_000 },
    max: Point { x: 200_000, y: 0, z: 200_000 },
};

/// A scene that a test steps by hand. It is line 1 of scene 1 in zone 1, and reaches 2,000 units
/// each way. Moving, removing or reading the messages of a player who is not in it panics.
pub struct Trial<R> {
    /// The rules under test.
    pub rules: R,
    now: Time,
    host: TrialHost,
    context: SceneContext,
    stored_keys: BTreeSet<String>,
}

impl<R: SceneRules> Trial<R> {
    /// Makes the rules, in a scene with nobody in it.
    pub fn new(make: impl FnOnce(&mut Scene<'_>) -> R) -> Self {
        Self::with_settings(&json!({}), make)
    }

    /// The same, with these [settings](Scene::settings).
    pub fn with_settings(settings: &Value, make: impl FnOnce(&mut Scene<'_>) -> R) -> Self {
        Self::start(TrialHost::new(), settings, make)
    }

    /// Makes the rules, in a scene that has this map.
    pub fn on_map(map: &Map, make: impl FnOnce(&mut Scene<'_>) -> R) -> Self {
        Self::on_map_with_settings(map, &json!({}), make)
    }

    /// The same, with these [settings](Scene::settings).
    pub fn on_map_with_settings(
        map: &Map,
        settings: &Value,
        make: impl FnOnce(&mut Scene<'_>) -> R,
    ) -> Self {
        Self::start(
            TrialHost { terrain: Terrain::new(Some(map.clone())), ..TrialHost::new() },
            settings,
            make,
        )
    }

    fn start(
        mut host: TrialHost,
        settings: &Value,
        make: impl FnOnce(&mut Scene<'_>) -> R,
    ) -> Self {
        let now = Time::ZERO;
        let (zone, scene, instance) = (ZoneId(1), SceneId(1), InstanceId(1));
        let setup = SceneSetup { zone, scene, instance, line: 1, seed: 1 };
        let mut context = SceneContext::new(now, setup, settings.clone());
        let rules = make(&mut Scene { now, host: &mut host, context: &mut context });
        Self { rules, now, host, context, stored_keys: BTreeSet::new() }
    }

    /// Lets the test play the store and the backend.
    pub fn backend(&mut self) -> TrialBackend<'_> {
        TrialBackend(self)
    }

    /// The scene, as the rules have it.
    pub fn scene(&mut self) -> Scene<'_> {
        Scene { now: self.now, host: &mut self.host, context: &mut self.context }
    }

    /// Calls the rules directly, for a case that no other method covers.
    pub fn call<T>(&mut self, call: impl FnOnce(&mut R, &mut Scene<'_>) -> T) -> T {
        let mut scene = Scene { now: self.now, host: &mut self.host, context: &mut self.context };
        call(&mut self.rules, &mut scene)
    }

    /// Puts a player in.
    pub fn enter(&mut self, player: PlayerId, position: Position) {
        self.enter_as(player, position, Profile::default());
    }

    /// Puts a player in whose ticket signs this profile.
    pub fn enter_as(&mut self, player: PlayerId, position: Position, signed: Profile) {
        self.enter_with_account(player, &player.to_string(), position, signed);
    }

    /// The same, for a player whose [account](Scene::account) is not its id in decimal.
    pub fn enter_with_account(
        &mut self,
        player: PlayerId,
        account: &str,
        position: Position,
        signed: Profile,
    ) {
        let (position, profile) = (point(position), checked_profile(signed));
        let entry = TrialPlayer {
            account: account.into(),
            position,
            profile,
            top_speed: None,
            messages: Vec::new(),
        };
        assert!(self.host.players.insert(player, entry).is_none(), "a player enters once");
        self.call(|rules, scene| rules.entered(scene, player));
    }

    /// Moves a player to the nearest point within the scene's bounds, whatever walls are in the way.
    pub fn walk(&mut self, player: PlayerId, position: Position) {
        self.player(player).position = BOUNDS.clamp(point(position));
    }

    /// The top speed that the rules have given a player.
    pub fn top_speed(&mut self, player: PlayerId) -> Option<f32> {
        self.player(player).top_speed.map(|speed| speed as f32 / 100.0)
    }

    /// Takes a player out.
    pub fn exit(&mut self, player: PlayerId) {
        self.host.players.remove(&player).expect("the player has entered");
        self.call(|rules, scene| rules.exited(scene, player));
    }

    /// Shows the rules a message to the sender's view, and returns what they make of it.
    pub fn say(&mut self, sender: PlayerId, kind: u32, data: &[u8]) -> Passage {
        let message = Message { sender, to: None, to_npc: None, to_scene: false, kind, data };
        self.call(|rules, scene| rules.message(scene, &message))
    }

    /// Shows the rules a message to an NPC, and returns what they make of it.
    pub fn say_to_npc(&mut self, sender: PlayerId, npc: NpcId, kind: u32, data: &[u8]) -> Passage {
        let message = Message { sender, to: None, to_npc: Some(npc), to_scene: false, kind, data };
        self.call(|rules, scene| rules.message(scene, &message))
    }

    /// Runs ticks for this long.
    pub fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.now += Duration::from_secs(1) / TICK_HZ;
            self.call(|rules, scene| scene.tick(rules));
        }
    }

    /// Takes the kind and data of each message that the rules have sent a player.
    pub fn messages(&mut self, player: PlayerId) -> Vec<(u32, Vec<u8>)> {
        let messages = self.player(player).messages.drain(..);
        messages.map(|message| (message.kind, message.data.into())).collect()
    }

    /// Takes the orders that the rules have given. A trial carries none of them out.
    pub fn orders(&mut self) -> Vec<Order> {
        self.context.orders.drain(..).collect()
    }

    /// Takes the lines that the rules have logged.
    pub fn log(&mut self) -> Vec<String> {
        self.context.logbook.take()
    }

    fn player(&mut self, player: PlayerId) -> &mut TrialPlayer {
        self.host.players.get_mut(&player).expect("the player has entered")
    }
}

impl<R: SceneRules> Tried for Trial<R> {
    fn exchange(&mut self) -> &mut Exchange {
        &mut self.context.exchange
    }

    fn stored_keys(&mut self) -> &mut BTreeSet<String> {
        &mut self.stored_keys
    }

    fn deliver(&mut self, input: &wire::BackendInput) -> Option<CallReply> {
        self.call(|rules, scene| scene.deliver(rules, input))
    }
}

fn point(position: Position) -> Point {
    Point::round(position.into()).expect("the position is finite")
}

struct TrialPlayer {
    account: String,
    position: Point,
    profile: wire::Profile,
    top_speed: Option<f64>,
    messages: Vec<wire::Message>,
}

/// A scene whose players have no clients. Each has loaded the scene, and all its profile is signed.
pub(crate) struct TrialHost {
    players: BTreeMap<PlayerId, TrialPlayer>,
    npcs: Npcs,
    terrain: Terrain,
}

impl TrialHost {
    pub fn new() -> Self {
        Self {
            players: BTreeMap::new(),
            npcs: Npcs::new(Range::WHOLE),
            terrain: Terrain::default(),
        }
    }
}

impl SceneHost for TrialHost {
    fn bounds(&self) -> Bounds {
        BOUNDS
    }

    fn terrain(&self) -> &Terrain {
        &self.terrain
    }

    fn terrain_mut(&mut self) -> &mut Terrain {
        &mut self.terrain
    }

    fn npcs(&self) -> &Npcs {
        &self.npcs
    }

    fn npcs_mut(&mut self) -> &mut Npcs {
        &mut self.npcs
    }

    fn position(&self, player: PlayerId) -> Option<Point> {
        Some(self.players.get(&player)?.position)
    }

    fn place(&self, player: PlayerId) -> Option<Place> {
        self.terrain.landing(self.position(player)?)
    }

    fn set_top_speed(&mut self, player: PlayerId, speed: Option<f64>) {
        self.players.entry(player).and_modify(|entry| entry.top_speed = speed);
    }

    fn profile(&self, player: PlayerId) -> Option<&wire::Profile> {
        Some(&self.players.get(&player)?.profile)
    }

    fn signed(&self, player: PlayerId, key: &str) -> Option<&wire::Attribute> {
        self.profile(player)?.attributes.get(key)
    }

    fn account(&self, player: PlayerId) -> Option<String> {
        Some(self.players.get(&player)?.account.clone())
    }

    fn player_of(&self, account: &str) -> Option<PlayerId> {
        self.players.iter().find(|(_, entry)| entry.account == account).map(|(&player, _)| player)
    }

    fn players_near(&self, centre: Point, radius: i32) -> Vec<PlayerId> {
        let near =
            self.players.iter().filter(|(_, entry)| is_within(entry.position, centre, radius));
        near.map(|(&player, _)| player).collect()
    }

    fn send_to_player(&mut self, player: PlayerId, message: wire::Message) {
        self.players.entry(player).and_modify(|entry| entry.messages.push(message));
    }

    fn send_to_all(&mut self, message: wire::Message) {
        self.players.values_mut().for_each(|entry| entry.messages.push(message.clone()));
    }
}
