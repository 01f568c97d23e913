//! A shard's scenes. This part opens and closes them, runs their ticks, writes each member's view
//! to its stream, and passes on what their rules order. It knows nothing of sessions or transfers.

use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use slotmap::SlotMap;
use tickshard_proto::moves::units;
use tickshard_proto::wire::{self, Refusal, placed};
use tickshard_proto::{InstanceId, Time};
use tickshard_rules::engine::{RulesFault, SceneFactory, SceneSetup, Stopwatch};
use tickshard_script::{Launch, Script};

use super::handle::{PlayerHandle, SceneKey};
use super::outbox::Outbox;
use super::streams::Streams;
use crate::base::stats::Fault;
use crate::base::timing::{SLOT_HZ, Timers, next_step};
use crate::config::{Interest, RulesChoice, SceneSettings};
use crate::messages::{About, Answer, Instance, RulesId, ToWorld};
use crate::net::stream::StreamId;
use crate::room::RulesCall;
use crate::rules::Rules;
use crate::rules::scene::Order;
use crate::scene::{Character, MemberId, Pose, RunningScene, Scene, SendBuffers};

struct SceneEntry {
    instance: Instance,
    running: RunningScene,
    /// By member, the stream that its view is written to, if any.
    subscribers: Vec<Option<StreamId>>,
    /// An empty scene has no timer, and so costs nothing.
    has_timer: bool,
}

/// Indexing gives the scene itself, for whatever does not call its rules.
pub struct Scenes {
    entries: SlotMap<SceneKey, SceneEntry>,
    keys: AHashMap<InstanceId, SceneKey>,
    timers: Timers<SceneKey>,
    /// How many scenes have ever been opened.
    opened: u64,
    /// How many players are in all the scenes together.
    population: usize,
    stopwatch: Stopwatch,
    // These two are kept between turns only for their capacity.
    due_members: Vec<MemberId>,
    scratch: SendBuffers,
}

impl Scenes {
    /// `stopwatch` times the calls into rules.
    pub fn new(stopwatch: Stopwatch) -> Self {
        let (entries, keys, timers, due_members, scratch) = Default::default();
        Self { entries, keys, timers, opened: 0, population: 0, stopwatch, due_members, scratch }
    }

    /// The number of scenes, and of the players in them.
    pub fn counts(&self) -> (usize, usize) {
        (self.entries.len(), self.population)
    }

    pub fn find(&self, instance: InstanceId) -> Option<SceneKey> {
        self.keys.get(&instance).copied()
    }

    pub fn instance(&self, key: SceneKey) -> Instance {
        self.entries[key].instance
    }

    /// `seed` is called only for a scene that has rules.
    pub fn open(
        &mut self,
        now: Time,
        instance: Instance,
        settings: &Arc<SceneSettings>,
        rules: &Rules,
        seed: impl FnOnce() -> u64,
        outbox: &mut Outbox,
    ) {
        // Scenes take the slots of a send period in turn, which spreads their work.
        self.opened += 1;
        let start = next_step(now, SLOT_HZ, (SLOT_HZ / settings.send_hz).into(), self.opened);
        let running = RunningScene::new(settings.clone(), start);
        let entry = SceneEntry { instance, running, subscribers: Vec::new(), has_timer: false };
        let key = self.entries.insert(entry);
        self.keys.insert(instance.id, key);
        if let Some(RulesChoice { name, script }) = &settings.rules {
            let (Instance { id, zone, scene, line }, stopwatch) =
                (instance, self.stopwatch.clone());
            let setup = SceneSetup { zone, scene, instance: id, line, seed: seed() };
            let factory = match script {
                Some(script) => &Launch::new(script, setup.seed).scene(),
                None => SceneFactory::find(rules, name).expect("the config names known rules"),
            };
            self.call(now, key, outbox, |scene| scene.start_rules(now, factory, setup, stopwatch));
        }
    }

    pub fn close(&mut self, instance: InstanceId) {
        let key = self.keys.remove(&instance).expect("the world closes a scene once");
        assert!(self[key].is_empty(), "the world closes only an empty scene");
        self.entries.remove(key);
    }

    /// Makes a call that may run a scene's rules, and then passes on all that they have put out.
    pub fn call<T>(
        &mut self,
        now: Time,
        key: SceneKey,
        outbox: &mut Outbox,
        call: impl FnOnce(&mut RunningScene) -> T,
    ) -> T {
        let SceneEntry { instance, running, .. } = &mut self.entries[key];
        let (id, result) = (&instance.id, call(running));
        // These never wait, since the scene may close. The rules can have only so many open.
        let outgoing = running.poll_outgoing();
        if !outgoing.is_empty() {
            outbox.send(ToWorld::ForBackend(RulesId::Scene(*instance), outgoing));
        }
        // Orders that do not fit wait in the scene for a later call.
        while outbox.has_room_for_rules()
            && let Some(order) = running.poll_order()
        {
            outbox.send(ToWorld::RulesOrder(*id, Box::new(order)));
        }
        outbox.log_for_rules(now, RulesId::Scene(*instance), running.poll_log());
        match running.poll_fault() {
            None => {}
            Some(RulesFault::Overran(took)) => {
                let detail = format_args!("instance {id}: a call took {took:.1?}");
                outbox.fault(now, Fault::RulesOverran, About::default(), detail);
            }
            Some(RulesFault::Failed { failure, cause }) => {
                let detail = format_args!("instance {id}: {failure}");
                outbox.fault(now, Fault::RulesPanicked, About::default(), detail);
                outbox.send(ToWorld::RulesFailed(*id, cause));
            }
        }
        result
    }

    /// Logs that the world has refused an order of a scene's rules, and tells them.
    pub fn order_refused(
        &mut self,
        now: Time,
        instance: InstanceId,
        order: &Order,
        refusal: &Refusal,
        outbox: &mut Outbox,
    ) {
        let detail = format_args!("instance {instance}: {}", refusal.detail);
        outbox.fault(now, Fault::OrderRefused(refusal.reason()), About::default(), detail);
        if let Some(key) = self.find(instance) {
            self.call(now, key, outbox, |scene| scene.order_refused(now, order, &refusal.detail));
        }
    }

    /// Tells a scene's rules of each input, unless the scene has closed.
    pub fn deliver(
        &mut self,
        now: Time,
        instance: InstanceId,
        inputs: &[wire::BackendInput],
        outbox: &mut Outbox,
    ) {
        let Some(key) = self.find(instance) else { return };
        self.call(now, key, outbox, |scene| {
            inputs.iter().for_each(|input| _ = scene.deliver(now, input))
        });
    }

    /// Has a scene go on with another version of its script `after` so long.
    pub fn reload_script(
        &mut self,
        now: Time,
        instance: InstanceId,
        script: Arc<Script>,
        after: Duration,
    ) {
        if let Some(key) = self.find(instance) {
            self.entries[key].running.reload_script(now, script, after);
        }
    }

    /// Takes a call of the backend's to a scene's rules.
    pub fn call_rules(
        &mut self,
        now: Time,
        instance: InstanceId,
        call: RulesCall,
        outbox: &mut Outbox,
    ) -> Answer {
        let key = self.find(instance).expect("the world calls only open scenes");
        let reply = self.call(now, key, outbox, |scene| scene.deliver(now, &call.into()));
        Answer::Reply(reply.unwrap_or_else(|| Err("they have failed".into())))
    }

    // Members

    /// The new member is sent nothing until it has a [subscriber](Self::subscribe).
    pub fn enter(
        &mut self,
        now: Time,
        key: SceneKey,
        (character, pose): (Character, Pose),
        is_dropped: bool,
        outbox: &mut Outbox,
    ) -> MemberId {
        let member =
            self.call(now, key, outbox, |scene| scene.enter(now, character, pose, is_dropped));
        let entry = &mut self.entries[key];
        entry.subscribers.resize(entry.subscribers.len().max(member.index() + 1), None);
        if !std::mem::replace(&mut entry.has_timer, true) {
            self.timers.set(entry.running.scene().due(), key);
        }
        self.population += 1;
        member
    }

    pub fn exit(
        &mut self,
        now: Time,
        player: PlayerHandle,
        outbox: &mut Outbox,
    ) -> (Character, Pose) {
        self.subscribe(player, None);
        self.population -= 1;
        self.call(now, player.scene, outbox, |scene| scene.exit(now, player.member))
    }

    /// Sets the stream that a player's view and messages are written to.
    pub fn subscribe(&mut self, player: PlayerHandle, stream: Option<StreamId>) {
        self.entries[player.scene].subscribers[player.member.index()] = stream;
    }

    /// Fills in what a client is told of its scene, and of where its player stands.
    pub fn describe(&self, player: PlayerHandle, placed: wire::Placed) -> wire::Placed {
        let (instance, scene) = (self.instance(player.scene), &self[player.scene]);
        let interest = match scene.settings().interest {
            Interest::Whole => None,
            Interest::Grid { cell_size, reach, view_cap } => {
                let (cell_size, reach, view_cap) =
                    (units(cell_size), reach as u32, view_cap as u32);
                Some(placed::Interest::Grid(wire::Grid { cell_size, reach, view_cap }))
            }
            Interest::Quadtree { radius, view_cap } => {
                let (radius, view_cap) = (units(radius), view_cap as u32);
                Some(placed::Interest::Radius(wire::Radius { radius, view_cap }))
            }
        };
        let pose = scene.pose(player.member);
        wire::Placed {
            zone: instance.zone.0,
            player: player.identity.player.0,
            scene: instance.scene.0,
            line: instance.line,
            instance: instance.id.0,
            position: Some(pose.position.into()),
            facing: pose.facing.degrees(),
            interest,
            map_hash: scene
                .settings()
                .ground
                .loaded()
                .map(|map| map.hash.clone())
                .unwrap_or_default(),
            ..placed
        }
    }

    // Ticks and sends

    pub fn due(&self) -> Option<Time> {
        self.timers.next_due()
    }

    /// Runs the tick of the next scene that is due, and returns that scene. The caller must follow
    /// with [`send_due`](Self::send_due), which sets the scene's next timer.
    pub fn tick_next(&mut self, now: Time, outbox: &mut Outbox) -> Option<SceneKey> {
        loop {
            let (_, key) = self.timers.take_due(now)?;
            let Some(entry) = self.entries.get_mut(key) else { continue };
            entry.has_timer = !entry.running.scene().is_empty();
            if entry.has_timer {
                if let Some(due) = self.call(now, key, outbox, |scene| scene.tick(now)) {
                    outbox.record_tick(now - due);
                }
                return Some(key);
            }
        }
    }

    /// Writes to every member of a scene whose send is due.
    pub fn send_due(&mut self, now: Time, key: SceneKey, streams: &mut Streams) {
        let mut members = std::mem::take(&mut self.due_members);
        self[key].take_due_members(now, &mut members);
        self.timers.set(self[key].due(), key);
        members.drain(..).for_each(|member| self.send(key, member, streams));
        self.due_members = members;
    }

    /// Writes what is new for one member to its subscriber.
    pub fn send(&mut self, key: SceneKey, member: MemberId, streams: &mut Streams) {
        let SceneEntry { running, subscribers, .. } = &mut self.entries[key];
        let Some(id) = subscribers[member.index()] else { return };
        streams.write(id, |stream| {
            let is_behind = stream.blocked_since().is_some();
            running.scene_mut().write(member, is_behind, &mut self.scratch, stream.output_mut());
        });
    }

    /// Appends a player's waiting messages to `output`, without its view.
    pub fn write_messages(&mut self, player: PlayerHandle, output: &mut Vec<u8>) {
        let scene = self.entries[player.scene].running.scene_mut();
        scene.write_messages(player.member, &mut self.scratch, output);
    }
}

impl Index<SceneKey> for Scenes {
    type Output = Scene;

    fn index(&self, key: SceneKey) -> &Scene {
        self.entries[key].running.scene()
    }
}

impl IndexMut<SceneKey> for Scenes {
    fn index_mut(&mut self, key: SceneKey) -> &mut Scene {
        self.entries[key].running.scene_mut()
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::{PlayerId, SceneId, ZoneId};

    use super::*;
    use crate::messages::Identity;
    use crate::scene::PlayerProfile;
    use crate::shard::fixtures::{config, second, streams};

    #[test]
    fn a_scene_has_a_timer_only_while_somebody_is_in_it() {
        let ((mut streams, mut outbox), config, now) = (streams(), config(), Time::ZERO);
        let identity = Identity { zone: ZoneId(1), player: PlayerId(1) };
        let instance =
            Instance { id: InstanceId(1), zone: identity.zone, scene: SceneId(1), line: 1 };
        let settings = config.tables.scene(instance.zone, instance.scene).unwrap();
        let mut scenes = Scenes::new(Arc::new(Duration::default));
        scenes.open(now, instance, settings, &Rules::default(), || unreachable!(), &mut outbox);
        assert_eq!(scenes.due(), None);

        let scene = scenes.find(instance.id).unwrap();
        let profile = PlayerProfile::new(Default::default(), Default::default()).unwrap();
        let character = Character::new(identity.player, profile, None);
        let member = scenes.enter(now, scene, (character, Pose::default()), false, &mut outbox);
        assert_eq!(scenes.tick_next(second(1), &mut outbox), Some(scene));
        scenes.send_due(second(1), scene, &mut streams);
        assert!(scenes.due().is_some());

        scenes.exit(second(1), PlayerHandle { identity, scene, member }, &mut outbox);
        assert_eq!((scenes.tick_next(second(2), &mut outbox), scenes.due()), (None, None));
        scenes.close(instance.id);
        assert_eq!(scenes.counts(), (0, 0));
    }
}
