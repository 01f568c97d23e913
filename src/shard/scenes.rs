//! A shard's scenes: passing on what their players say, and sending what they see.

use std::sync::Arc;

use tickshard_proto::wire::{Reason, client_message};
use tickshard_proto::{InstanceId, Time};

use super::rules::RunningRules;
use super::streams::StreamState;
use super::{Shard, StreamId};
use crate::base::stats::Fault;
use crate::base::timing::{BEAT_HZ, next_step};
use crate::config::SceneSettings;
use crate::messages::{Identity, Instance};
use crate::scene::{MemberId, Scene};

slotmap::new_key_type! {
    pub struct SceneKey;
}

pub struct Hosted {
    pub instance: Instance,
    pub scene: Scene,
    /// By member; `None` for one that is dropped.
    pub streams: Vec<Option<StreamId>>,
    /// It has a timer. An empty scene has none, and so costs nothing.
    pub awake: bool,
    pub running: Option<Box<RunningRules>>,
}

/// Where a player stands.
#[derive(Clone, Copy)]
pub struct Standing {
    pub identity: Identity,
    pub scene: SceneKey,
    pub member: MemberId,
}

impl Shard {
    /// Scenes take the beats of a send period in turn.
    pub(super) fn open_scene(
        &mut self,
        now: Time,
        instance: Instance,
        settings: Arc<SceneSettings>,
    ) {
        self.scenes_opened += 1;
        let start =
            next_step(now, BEAT_HZ, (BEAT_HZ / settings.send_hz).into(), self.scenes_opened);
        let scene = Scene::new(settings.clone(), start);
        let key = self.scenes.insert(Hosted {
            instance,
            scene,
            streams: Vec::new(),
            awake: false,
            running: None,
        });
        self.instances.insert(instance.id, key);
        if let Some(name) = &settings.rules {
            self.start_rules(now, key, name);
        }
    }

    pub(super) fn close_scene(&mut self, instance: InstanceId) {
        let key = self.instances.remove(&instance).expect("the world closes a scene once");
        self.end_rules(key);
        assert!(
            self.scenes.remove(key).is_some_and(|it| it.scene.is_empty()),
            "the world closes only an empty scene"
        );
    }

    /// Passes on a message from a player in a scene.
    pub(super) fn play(
        &mut self,
        now: Time,
        id: StreamId,
        at: Standing,
        body: client_message::Body,
    ) {
        use client_message::Body;
        let (scene, slot) = (&mut self.scenes[at.scene].scene, &mut self.streams[id]);
        let playing = matches!(slot.stage, StreamState::Playing(_));
        let outcome = match body {
            Body::Ready(ready) => {
                let session = &self.residents[&at.identity].session;
                if !playing && !session.is_passing && ready.visit == session.visit {
                    slot.stage = StreamState::Playing(at);
                    slot.stream.forgive(now);
                    scene.ready(at.member);
                    self.write(at.scene, at.member);
                    self.watch(now, id);
                }
                return;
            }
            // A report from before the client knew where it was put is about somewhere else.
            Body::Report(_) if !playing => return,
            Body::Report(report) => {
                match scene.report(now, at.member, report) {
                    Ok(true) => self.cancel_cast(now, at.identity),
                    Ok(false) => {}
                    Err(reason) => {
                        self.outbox.fault(now, Fault::Refused(reason), slot.who(), "a report")
                    }
                }
                return;
            }
            Body::Transfer(transfer) => return self.request(now, at, transfer, playing),
            Body::Profile(profile) => scene.set_profile(now, at.member, profile),
            Body::Post(post) => return self.take_post(now, id, at, post),
            Body::Received(last_message) => return scene.acknowledge(at.member, last_message),
            Body::Pong(pong) => {
                scene.acknowledge(at.member, pong.last_message);
                let round_trips = &mut self.outbox.stats.histograms.stream_round_trip;
                return slot
                    .stream
                    .pong(now, pong)
                    .into_iter()
                    .for_each(|it| round_trips.record(it));
            }
            Body::Logout(_) => return self.close(now, id, Reason::LoggedOut, "logged out"),
            Body::Login(_) | Body::AskChallenge(_) | Body::Proof(_) | Body::Packet(_) => {
                return self.close(now, id, Reason::Malformed, "already logged in");
            }
        };
        if let Err(refusal) = outcome {
            self.refuse(now, id, refusal);
        }
    }

    pub(super) fn run_scenes(&mut self, now: Time) {
        let mut due_members = std::mem::take(&mut self.due_members);
        while let Some((_, key)) = self.scene_timers.take_due(now) {
            let Some(Hosted { scene, awake, .. }) = self.scenes.get_mut(key) else { continue };
            if scene.is_empty() {
                *awake = false;
                continue;
            }
            if let Some(due) = scene.tick(now) {
                self.outbox.stats.histograms.tick_lateness.record(now - due);
                self.ticked = true;
                self.consult(now, key, |rules, scene| scene.tick(rules));
            }
            self.report_fates(key);
            let scene = &mut self.scenes[key].scene;
            scene.take_due_members(now, &mut due_members);
            self.scene_timers.set(scene.due(), key);
            due_members.drain(..).for_each(|member| self.write(key, member));
        }
        self.due_members = due_members;
    }

    /// Gives a player what is new for it.
    pub(super) fn write(&mut self, key: SceneKey, member: MemberId) {
        let Hosted { scene, streams, .. } = &mut self.scenes[key];
        let Some(id) = streams[member.index()] else { return };
        let slot = &mut self.streams[id];
        if let StreamState::Loading { at, .. } = slot.stage
            && self.residents[&at.identity].session.is_passing
        {
            return;
        }
        let behind = slot.stream.behind_since().is_some();
        scene.write(member, behind, &mut self.scratch, slot.stream.output_mut());
        slot.queue_write(id, &mut self.writes);
    }
}
