//! The scene that rules are given in each call, and what is kept for them between calls.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use serde_json::Value;
use tickshard_proto::limits::{MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES};
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::{Time, wire};
use tickshard_space::Pose;

use super::host::SceneHost;
use super::{Attribute, Order, Profile, SceneRules, Target, paths};
use crate::backend::exchange::{CallReply, Callback, Exchange, call_reply};
use crate::backend::{BackendError, QuestionId};
use crate::logbook::Logbook;
use crate::map::Terrain;
use crate::map::navigator::{Goal, Navigator, at_least, is_speed};
use crate::{InstanceId, NpcId, PlayerId, Position, SceneId, ZoneId};

/// The limit on a scene's timers, and on its orders that have yet to be passed on.
const MAX_PENDING: usize = 100_000;

/// Which copy of which scene some rules are made for.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct SceneSetup {
    pub zone: ZoneId,
    pub scene: SceneId,
    pub instance: InstanceId,
    /// This is 0 unless the scene is a main one.
    pub line: u32,
    /// The rules' random numbers follow from this.
    pub seed: u64,
}

/// What is kept for a scene's rules between their calls.
pub(crate) struct SceneContext {
    setup: SceneSetup,
    pub exchange: Exchange,
    pub logbook: Logbook,
    opened: Time,
    pub(super) random: fastrand::Rng,
    pub(super) navigator: Navigator<NpcId, Target>,
    /// The time and the token of each timer, with the earliest on top.
    timers: BinaryHeap<Reverse<(Time, u64)>>,
    /// The orders that have yet to be passed on, oldest first.
    pub orders: VecDeque<Order>,
}

impl SceneContext {
    pub fn new(now: Time, setup: SceneSetup, settings: Value) -> Self {
        Self {
            setup,
            exchange: Exchange::new(settings),
            logbook: Logbook::default(),
            opened: now,
            random: fastrand::Rng::with_seed(setup.seed),
            navigator: Navigator::default(),
            timers: BinaryHeap::new(),
            orders: VecDeque::new(),
        }
    }

    fn take_due_timer(&mut self, now: Time) -> Option<u64> {
        self.timers.peek().filter(|Reverse((due, _))| *due <= now)?;
        self.timers.pop().map(|Reverse((_, token))| token)
    }
}

/// One copy of a scene, which the rules have for the length of a call. A method that names a player
/// or an NPC who is not there does nothing.
pub struct Scene<'a> {
    pub(crate) now: Time,
    pub(crate) host: &'a mut dyn SceneHost,
    pub(crate) context: &'a mut SceneContext,
}

impl Scene<'_> {
    /// The scene's zone, and its row of the scene table.
    pub fn id(&self) -> (ZoneId, SceneId) {
        (self.context.setup.zone, self.context.setup.scene)
    }

    /// This copy's id, as the backend has it. No other copy that emits has the same, on another host
    /// or after a restart. So this id and a counter make a good key for an event.
    pub fn instance(&self) -> InstanceId {
        self.context.setup.instance
    }

    /// This copy's line, if the scene is a main one.
    pub fn line(&self) -> Option<u32> {
        Some(self.context.setup.line).filter(|&line| line != 0)
    }

    /// The config's `[settings]`, with this scene's own laid over them. This is always an object.
    pub fn settings(&self) -> &Value {
        &self.context.exchange.settings
    }

    /// Has an event stored, which the backend then gets as `game.event`. Of all events with the same
    /// `key`, from any scene or room, only the first is stored.
    ///
    /// Unless this returns an error, the rules later hear [`stored`](SceneRules::stored) or
    /// [`not_stored`](SceneRules::not_stored). The event is stored even if they have ended by then.
    pub fn emit(&mut self, kind: &str, key: &str, data: &Value) -> Result<(), BackendError> {
        self.context.exchange.emit(kind, key, data)
    }

    /// Posts a question to the backend, once. Unless this returns an error, the rules hear
    /// [`answered`](SceneRules::answered) exactly once, within the config's time-out.
    pub fn ask(&mut self, kind: &str, data: &Value) -> Result<QuestionId, BackendError> {
        self.context.exchange.ask(kind, data)
    }

    /// Writes a line to the server's log. Lines beyond ten a second are counted and left out.
    pub fn log(&mut self, line: &str) {
        self.context.logbook.write(self.time(), line);
    }

    /// The time since this copy opened.
    pub fn time(&self) -> Duration {
        self.now - self.context.opened
    }

    /// A random number below `bound`.
    pub fn random(&mut self, bound: u32) -> u32 {
        self.context.random.u32(..bound.max(1))
    }

    /// Has [`timer`](SceneRules::timer) called once with `token`, at the first tick after so long.
    pub fn set_timer(&mut self, after: Duration, token: u64) {
        let timers = &mut self.context.timers;
        assert!(timers.len() < MAX_PENDING, "a scene has {MAX_PENDING} timers at most");
        // A timer that was due at once could set itself again for ever within one tick.
        timers.push(Reverse((self.now + after.max(Duration::from_nanos(1)), token)));
    }

    /// Asks for something that takes more than this scene. Within a few milliseconds it is done or
    /// [`refused`](SceneRules::refused). The orders of a call that panics are dropped.
    pub fn order(&mut self, order: Order) {
        let orders = &mut self.context.orders;
        assert!(orders.len() < MAX_PENDING, "a scene has {MAX_PENDING} orders waiting at most");
        orders.push_back(order);
    }

    /// The players within `radius` over the ground, in the order of their ids.
    pub fn players_near(&self, centre: impl Into<Position>, radius: f32) -> Vec<PlayerId> {
        let Some(centre) = Point::round(centre.into().into()) else { return Vec::new() };
        let mut players = self.host.players_near(centre, hundredths(radius.max(0.0)));
        players.sort_unstable();
        players
    }

    /// Where a player last reported itself.
    pub fn position(&self, player: PlayerId) -> Option<Position> {
        self.host.position(player).map(Position::from)
    }

    /// Gives a player a top speed of its own, in units a second, until it leaves this copy. That
    /// counts in place of the scene's and of the backend's. `None` takes it away.
    pub fn set_top_speed(&mut self, player: PlayerId, speed: Option<f32>) {
        let speed = speed.map(|speed| hundredths(at_least(0.01, speed)).into());
        self.host.set_top_speed(player, speed);
    }

    /// A player as others see it. Its client may have chosen any part that is not
    /// [signed](Self::signed).
    pub fn profile(&self, player: PlayerId) -> Option<Profile> {
        self.host.profile(player).cloned().map(Profile::from)
    }

    /// An attribute that the ticket, the backend or rules gave a player, whether or not it is private.
    pub fn signed(&self, player: PlayerId, key: &str) -> Option<Attribute> {
        let attributes = [(key.into(), self.host.signed(player, key)?.clone())].into();
        Profile::from(wire::Profile { attributes, ..Default::default() }).attributes.remove(key)
    }

    /// The id by which the backend knows a player: its ticket's `sub`. Keep it from other players.
    pub fn account(&self, player: PlayerId) -> Option<String> {
        self.host.account(player)
    }

    /// The player here who has this [account](Self::account).
    pub fn player_of(&self, account: &str) -> Option<PlayerId> {
        self.host.player_of(account)
    }

    /// Sends a player a message of up to 4 KiB, and panics at a larger one. The message follows the
    /// player through a resume. If its client never confirms it, the backend gets the event
    /// `message.undelivered`.
    pub fn tell(&mut self, player: PlayerId, kind: u32, data: &[u8]) {
        if self.host.position(player).is_some() {
            self.host.send_to_player(player, checked_message(kind, data));
        }
    }

    /// Sends a message to everyone here who has loaded the scene.
    pub fn announce(&mut self, kind: u32, data: &[u8]) {
        self.host.send_to_all(checked_message(kind, data));
    }

    /// Adds an NPC at the nearest place of the scene and its map. It panics at the 10,001st NPC,
    /// and at a profile over 1 KiB.
    pub fn spawn_npc(
        &mut self,
        profile: Profile,
        position: impl Into<Position>,
        facing: f32,
    ) -> NpcId {
        let position = self.host.bounds().nearest(position.into());
        let position =
            self.map().landing(position).map_or(position, |place| self.map().point(place));
        let pose = Pose { position, facing: Facing::round(facing).unwrap_or_default() };
        self.host.npcs_mut().spawn(checked_profile(profile), pose)
    }

    /// Has an NPC walk up to 32 points at `speed` units a second, whatever walls are in the
    /// way. An empty path stops it.
    ///
    /// Returns false, and the NPC goes on as it was, if a number is not finite, a point is outside
    /// the scene, or the speed is under 0.01.
    pub fn walk_npc(&mut self, npc: NpcId, path: &[Position], speed: f32) -> bool {
        if path.len() > PATH_POINTS || !path.is_empty() && !is_speed(speed) {
            return false;
        }
        let (bounds, speed) = (self.host.bounds(), hundredths(speed) as u32);
        let path: Option<_> = path.iter().map(|&at| bounds.point_inside(at.into())).collect();
        let Some(path) = path else { return false };
        self.context.navigator.dismiss(npc);
        self.host.npcs_mut().walk(self.now, npc, None, path, speed)
    }

    /// The scene's map, with the doors of this copy.
    pub fn map(&self) -> &Terrain {
        self.host.terrain()
    }

    /// Any place on the map's main island, each as likely as another.
    pub fn random_place(&mut self) -> Position {
        let point = self.host.terrain().random_place(&mut |bound| self.context.random.u32(..bound));
        self.host.bounds().clamp(point).into()
    }

    /// A place within `radius` of `centre`, to which a short way leads from there.
    pub fn random_place_near(&mut self, centre: impl Into<Position>, radius: f32) -> Position {
        let below = &mut |bound| self.context.random.u32(..bound);
        let point = self.host.terrain().random_place_near((centre.into(), radius), below);
        self.host.bounds().clamp(point).into()
    }

    /// Has [`path_found`](SceneRules::path_found) called once with `token` and the shortest path,
    /// most often in the next tick. It panics if 10,000 paths are waited for.
    pub fn find_path(&mut self, from: impl Into<Position>, to: impl Into<Position>, token: u64) {
        self.context.navigator.ask(self.host.terrain(), [from.into(), to.into()], token);
    }

    /// Shuts a door of the map, so that nobody walks or sees through it. Returns false if there is
    /// no such door.
    pub fn shut_door(&mut self, name: &str) -> bool {
        self.host.terrain_mut().set_door(name, true)
    }

    /// Opens a door of the map. Returns false if there is no such door.
    pub fn open_door(&mut self, name: &str) -> bool {
        self.host.terrain_mut().set_door(name, false)
    }

    /// Has an NPC walk the shortest way to a place, at `speed` units a second. The rules then hear
    /// [`arrived`](SceneRules::arrived) or [`unreachable`](SceneRules::unreachable), unless they
    /// have given the NPC something else to do.
    ///
    /// Returns false if there is no such NPC, or the speed is under 0.01.
    pub fn send_npc(&mut self, npc: NpcId, to: impl Into<Position>, speed: f32) -> bool {
        let to = Some(to.into()).filter(|&to| self.host.bounds().point_inside(to.into()).is_some());
        paths::lead(self, npc, Goal::Place(to.and_then(|to| self.map().goal(to))), speed)
    }

    /// Like [`send_npc`](Self::send_npc), but the NPC follows a player or another NPC. It has
    /// arrived once it is `within` so many units, with no wall between.
    pub fn chase(
        &mut self,
        npc: NpcId,
        target: impl Into<Target>,
        speed: f32,
        within: f32,
    ) -> bool {
        paths::lead(self, npc, Goal::Target(target.into(), at_least(0.0, within)), speed)
    }

    /// Changes how an NPC looks.
    pub fn set_npc_profile(&mut self, npc: NpcId, profile: Profile) {
        self.host.npcs_mut().set_profile(npc, checked_profile(profile));
    }

    /// Where an NPC was at the last tick.
    pub fn npc_position(&self, npc: NpcId) -> Option<Position> {
        let npcs = self.host.npcs();
        Some(npcs.get(npc)?.point_at(npcs.time()).into())
    }

    /// Removes an NPC.
    pub fn remove_npc(&mut self, npc: NpcId) {
        self.context.navigator.dismiss(npc);
        self.host.npcs_mut().remove(npc);
    }

    /// Tells `rules` of an input from the backend. Only a call has a reply.
    pub(crate) fn deliver(
        &mut self,
        rules: &mut dyn SceneRules,
        input: &wire::BackendInput,
    ) -> Option<CallReply> {
        match self.context.exchange.receive(input)? {
            Callback::Stored(event) => rules.stored(self, &event),
            Callback::NotStored(event, why) => rules.not_stored(self, &event, why),
            Callback::Answered(question, answer) => rules.answered(self, &question, answer),
            Callback::Called(kind, data) => {
                return Some(call_reply(rules.called(self, &kind, &data)));
            }
            Callback::SettingsChanged => rules.settings_changed(self),
        }
        None
    }

    /// Moves the NPCs on, and tells `rules` of arrivals, of the timers that are due, and of paths.
    pub(crate) fn tick(&mut self, rules: &mut dyn SceneRules) {
        let mut arrived = self.host.npcs_mut().advance(self.now);
        arrived.retain(|&npc| !self.context.navigator.leads(npc));
        rules.tick(self);
        for npc in arrived {
            rules.arrived(self, npc);
        }
        while let Some(token) = self.context.take_due_timer(self.now) {
            rules.timer(self, token);
        }
        paths::navigate(self, rules);
    }
}

fn checked_message(kind: u32, data: &[u8]) -> wire::Message {
    assert!(data.len() <= MESSAGE_BYTES, "a message has at most {MESSAGE_BYTES} bytes");
    wire::Message { kind, data: Bytes::copy_from_slice(data), ..Default::default() }
}

pub(super) fn checked_profile(profile: Profile) -> wire::Profile {
    let profile = wire::Profile::from(profile);
    assert!(profile.encoded_len() <= PROFILE_BYTES, "a profile has at most {PROFILE_BYTES} bytes");
    profile
}
