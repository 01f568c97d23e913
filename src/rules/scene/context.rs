//! A scene as its rules have it.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::limits::{COORDINATE, MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES};
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::{Time, wire};

use super::{Attribute, Order, Profile, SceneRules};
use crate::base::timing::Timers;
use crate::rules::{NpcId, PlayerId, Position, SceneId, ZoneId};
use crate::scene::{Author, MOST_NPCS, Pose};

/// Of timers, and of orders that have yet to be passed on.
const MOST_PENDING: usize = 100_000;

/// What a scene's rules have beside the scene.
pub struct SceneContext {
    zone: ZoneId,
    scene: SceneId,
    opened: Time,
    chance: fastrand::Rng,
    timers: Timers<u64>,
    /// For whoever called the rules to pass on.
    pub orders: Vec<Order>,
    /// The player that the present call is about.
    pub subject: Option<PlayerId>,
}

impl SceneContext {
    pub fn new(now: Time, zone: ZoneId, scene: SceneId, seed: u64) -> Self {
        Self {
            zone,
            scene,
            opened: now,
            chance: fastrand::Rng::with_seed(seed),
            timers: Timers::default(),
            orders: Vec::new(),
            subject: None,
        }
    }
}

/// One copy of a scene, for the length of a call. A call that names someone who is not there does nothing.
pub struct Scene<'a> {
    pub(crate) now: Time,
    pub(crate) scene: &'a mut crate::scene::Scene,
    pub(crate) context: &'a mut SceneContext,
}

impl Scene<'_> {
    /// Its zone, and its row of the scene table.
    pub fn id(&self) -> (ZoneId, SceneId) {
        (self.context.zone, self.context.scene)
    }

    /// Since this copy opened.
    pub fn time(&self) -> Duration {
        self.now - self.context.opened
    }

    /// A number below `bound`.
    pub fn random(&mut self, bound: u32) -> u32 {
        self.context.chance.u32(..bound.max(1))
    }

    /// Has [`timer`](SceneRules::timer) called once with `token`, at the first tick after so long.
    pub fn set_timer(&mut self, after: Duration, token: u64) {
        assert!(
            self.context.timers.count() < MOST_PENDING,
            "a scene has {MOST_PENDING} timers at most"
        );
        self.context.timers.set(self.now + after.max(Duration::from_nanos(1)), token);
    }

    /// Asks for something that takes more than this scene. It is done within a few milliseconds, or
    /// else [`refused`](SceneRules::refused). The orders of a call that panics are dropped.
    pub fn order(&mut self, order: Order) {
        assert!(
            self.context.orders.len() < MOST_PENDING,
            "a scene has {MOST_PENDING} orders waiting at most"
        );
        self.context.orders.push(order);
    }

    /// The players within `radius` over the ground, in the order of their ids.
    pub fn players_near(&self, centre: impl Into<Position>, radius: f32) -> Vec<PlayerId> {
        let centre = Point::round(centre.into().into());
        centre.map_or(Vec::new(), |centre| {
            self.scene.players_near(centre, hundredths(radius.max(0.0)))
        })
    }

    /// Where a player last reported itself.
    pub fn position(&self, player: PlayerId) -> Option<Position> {
        Some(self.scene.pose(self.scene.find(player)?).position.into())
    }

    /// A player as others see it. The client may have chosen any of it that is not [signed](Self::signed).
    pub fn profile(&self, player: PlayerId) -> Option<Profile> {
        Some(self.scene.profile(self.scene.find(player)?).shown().clone().into())
    }

    /// An attribute that the ticket, the backend or rules gave a player.
    pub fn signed(&self, player: PlayerId, key: &str) -> Option<Attribute> {
        let is_signed = self.scene.profile(self.scene.find(player)?).is_signed(key);
        self.profile(player).filter(|_| is_signed)?.attributes.remove(key)
    }

    /// Sends a player a message of up to 4 KiB, or panics. It follows the player through a resume. If the
    /// player never confirms it, the backend gets the event `message.undelivered`.
    pub fn tell(&mut self, player: PlayerId, kind: u32, data: &[u8]) {
        if let Some(member) = self.scene.find(player) {
            self.scene.tell(member, Author::Rules, message(kind, data));
        }
    }

    /// Sends a message to everyone here who has loaded the scene.
    pub fn announce(&mut self, kind: u32, data: &[u8]) {
        self.scene.announce(message(kind, data));
    }

    /// Adds an NPC at the nearest point of the scene. It panics at the 10,001st, or a profile over 1 KiB.
    pub fn spawn_npc(
        &mut self,
        profile: Profile,
        position: impl Into<Position>,
        facing: f32,
    ) -> NpcId {
        assert!(self.scene.npcs.count() < MOST_NPCS, "a scene has {MOST_NPCS} NPCs at most");
        let [x, y, z] = position.into().map(|at| hundredths(at.clamp(-COORDINATE, COORDINATE)));
        let position = self.scene.bounds().clamp(Point { x, y, z });
        self.scene.npcs.spawn(
            checked(profile),
            Pose { position, facing: Facing::round(facing).unwrap_or_default() },
        )
    }

    /// Has an NPC walk up to 32 points at so many units a second, or with none stop. False, and it goes
    /// on as it was, if a number is not finite, a point is outside the scene, or the speed is under 0.01.
    pub fn walk_npc(&mut self, npc: NpcId, path: &[Position], speed: f32) -> bool {
        let inside =
            |&at: &Position| Point::round(at.into()).filter(|&it| self.scene.bounds().contain(it));
        let sound =
            path.len() <= PATH_POINTS && (path.is_empty() || (0.01..=COORDINATE).contains(&speed));
        let path: Option<Vec<Point>> = path.iter().map(inside).collect();
        path.filter(|_| sound)
            .is_some_and(|path| self.scene.npcs.walk(self.now, npc, path, hundredths(speed) as u32))
    }

    /// Changes how an NPC looks.
    pub fn set_npc_profile(&mut self, npc: NpcId, profile: Profile) {
        self.scene.npcs.set_profile(npc, checked(profile));
    }

    /// Where an NPC was at the last tick.
    pub fn npc_position(&self, npc: NpcId) -> Option<Position> {
        Some(self.scene.npcs.get(npc)?.spot.position.into())
    }

    /// Removes an NPC.
    pub fn remove_npc(&mut self, npc: NpcId) {
        self.scene.npcs.remove(npc);
    }

    /// Moves the NPCs on, and tells `rules` of arrivals and of the timers that are due.
    pub(crate) fn tick(&mut self, rules: &mut dyn SceneRules) {
        let mut arrived = Vec::new();
        self.scene.npcs.advance(self.now, &mut arrived);
        arrived.into_iter().for_each(|npc| rules.arrived(self, npc));
        while let Some((_, token)) = self.context.timers.take_due(self.now) {
            rules.timer(self, token);
        }
    }
}

fn message(kind: u32, data: &[u8]) -> wire::Message {
    assert!(data.len() <= MESSAGE_BYTES, "a message has at most {MESSAGE_BYTES} bytes");
    wire::Message { kind, data: Bytes::copy_from_slice(data), ..Default::default() }
}

fn checked(profile: Profile) -> wire::Profile {
    let profile = wire::Profile::from(profile);
    assert!(profile.encoded_len() <= PROFILE_BYTES, "a profile has at most {PROFILE_BYTES} bytes");
    profile
}
