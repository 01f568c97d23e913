//! Testing a scene's rules with no server.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::moves::Point;

use super::{Message, Order, Passage, Profile, Scene, SceneContext, SceneRules};
use crate::Config;
use crate::base::timing::TICK_HZ;
use crate::rules::{NpcId, PlayerId, Position, ZoneId};
use crate::scene::{self, Character, Landing, MemberId, Pose};

/// A scene like the demo's city, 2,000 units each way, which a test steps by hand. It panics at a player
/// who is not in it.
pub struct Trial<R> {
    /// The rules under test.
    pub rules: R,
    now: Time,
    scene: scene::Scene,
    context: SceneContext,
}

impl<R: SceneRules> Trial<R> {
    /// With nobody in it.
    pub fn new(make: impl FnOnce(&mut Scene<'_>) -> R) -> Self {
        let (tables, zone, now) = (Config::default().tables, ZoneId(1), Time::ZERO);
        let settings = tables.scene(zone, tables.first()).expect("the first scene exists");
        let (mut scene, mut context) = (
            scene::Scene::new(settings.clone(), now),
            SceneContext::new(now, zone, tables.first(), 1),
        );
        Self {
            rules: make(&mut Scene { now, scene: &mut scene, context: &mut context }),
            now,
            scene,
            context,
        }
    }

    /// The scene, as the rules have it.
    pub fn scene(&mut self) -> Scene<'_> {
        Scene { now: self.now, scene: &mut self.scene, context: &mut self.context }
    }

    /// Calls the rules, for what the other methods do not.
    pub fn call<T>(&mut self, call: impl FnOnce(&mut R, &mut Scene<'_>) -> T) -> T {
        call(
            &mut self.rules,
            &mut Scene { now: self.now, scene: &mut self.scene, context: &mut self.context },
        )
    }

    /// Puts a player in.
    pub fn enter(&mut self, player: PlayerId, position: Position) {
        self.enter_as(player, position, Profile::default());
    }

    /// Puts a player in whose ticket signs this profile.
    pub fn enter_as(&mut self, player: PlayerId, position: Position, signed: Profile) {
        let profile =
            scene::Profile::new(Default::default(), signed.into()).expect("the profile fits");
        let member =
            self.scene.enter(self.now, Character::new(player, profile, None), pose(position));
        self.scene.ready(member);
        self.call(|rules, scene| rules.entered(scene, player));
    }

    /// Moves a player.
    pub fn walk(&mut self, player: PlayerId, position: Position) {
        self.scene.jump(self.now, self.member(player), Landing::at(pose(position)));
    }

    /// Takes a player out.
    pub fn exit(&mut self, player: PlayerId) {
        self.scene.exit(self.member(player));
        self.call(|rules, scene| rules.exited(scene, player));
    }

    /// What the rules make of a message.
    pub fn say(&mut self, sender: PlayerId, kind: u32, data: &[u8]) -> Passage {
        let message = Message { sender, to: None, to_npc: None, to_scene: false, kind, data };
        self.call(|rules, scene| rules.message(scene, &message))
    }

    /// What the rules make of a message to an NPC.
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
        let mail = self.scene.take_mail(self.member(player));
        mail.map(|message| (message.kind, message.data.into())).collect()
    }

    /// Takes the orders that the rules have given. None is carried out.
    pub fn orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.context.orders)
    }

    fn member(&self, player: PlayerId) -> MemberId {
        self.scene.find(player).expect("the player has entered")
    }
}

fn pose(position: Position) -> Pose {
    Pose {
        position: Point::round(position.into()).expect("the position is finite"),
        ..Pose::default()
    }
}
