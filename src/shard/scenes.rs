//! A shard's scenes: letting players in, passing on what they say, and sending what they see.

use tickshard_proto::wire::{Reason, client_message, server_message};
use tickshard_proto::{PlayerId, Time};

use super::streams::Stage;
use super::{Shard, StreamId};
use crate::channel::{Identity, Parcel, ToWorld};
use crate::config::SceneSettings;
use crate::scene::{Instance, MemberId, Profile, Scene};
use crate::stats::Fault;
use crate::timing::{BEAT_HZ, next_step};

slotmap::new_key_type! {
    pub struct SceneKey;
}

pub struct Hosted {
    scene: Scene,
    /// By member.
    streams: Vec<StreamId>,
}

/// Where a stream's player stands.
#[derive(Clone, Copy)]
pub struct Standing {
    pub identity: Identity,
    scene: SceneKey,
    member: MemberId,
}

impl Shard {
    /// Scenes take the beats of a send period in turn.
    pub(super) fn open_scene(&mut self, now: Time, instance: Instance, settings: SceneSettings) {
        self.scenes_opened += 1;
        let start =
            next_step(now, BEAT_HZ, (BEAT_HZ / settings.send_hz).into(), self.scenes_opened);
        let scene = Scene::new(instance, settings, start);
        let key = self.scenes.insert(Hosted { scene, streams: Vec::new() });
        self.instances.insert(instance, key);
        self.scene_timers.set(start, key);
    }

    pub(super) fn close_scene(&mut self, instance: Instance) {
        let key = self.instances.remove(&instance).expect("the world closes what it opened");
        self.scenes.remove(key);
    }

    pub(super) fn admit(
        &mut self,
        now: Time,
        parcel: Parcel,
        instance: Instance,
        player: PlayerId,
        profile: Profile,
    ) {
        let scene = self.instances[&instance];
        let (member, placed) = self.scenes[scene].scene.enter(now, player, profile);
        let identity = Identity { zone: instance.zone, player };
        let id = self.adopt(parcel, Stage::loading(now, Standing { identity, scene, member }));
        let streams = &mut self.scenes[scene].streams;
        streams.resize(streams.len().max(member.index() + 1), id);
        streams[member.index()] = id;
        self.players.insert(identity, id);
        self.send(id, server_message::Body::Placed(placed));
        self.resume(now, id);
    }

    /// Takes a player out of its scene, and frees its place.
    pub(super) fn exit(&mut self, Standing { identity, scene, member }: Standing) {
        self.scenes[scene].scene.exit(member);
        self.players.remove(&identity);
        self.outbox.send(ToWorld::Exited(identity));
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
        let outcome = match body {
            Body::Ready(_) if matches!(slot.stage, Stage::Playing(_)) => return,
            Body::Ready(_) => {
                slot.stage = Stage::Playing(at);
                slot.stream.forgive(now);
                scene.ready(at.member);
                return self.watch(now, id);
            }
            // A report from before the client knew the scene is not about this scene.
            Body::Report(_) if matches!(slot.stage, Stage::Loading { .. }) => return,
            Body::Report(report) => {
                if let Err(reason) = scene.report(now, at.member, report) {
                    self.outbox.fault(now, Fault::Refused(reason), slot.who(), "a report");
                }
                return;
            }
            Body::Profile(profile) => scene.set_profile(now, at.member, profile),
            Body::Post(post) => scene.post(now, at.member, post),
            Body::Pong(pong) => return slot.stream.pong(now, pong),
            Body::Logout(_) => return self.close(now, id, Reason::LoggedOut, "logged out"),
            Body::Login(_) => return self.close(now, id, Reason::Malformed, "already logged in"),
        };
        if let Err(refusal) = outcome {
            self.refuse(now, id, refusal);
        }
    }

    pub(super) fn run_scenes(&mut self, now: Time) {
        while let Some((_, key)) = self.scene_timers.take_due(now) {
            let Some(Hosted { scene, streams }) = self.scenes.get_mut(key) else { continue };
            if let Some(due) = scene.tick(now) {
                self.outbox.stats.tick_lateness.record(now - due);
            }
            scene.take_due_members(now, &mut self.due_members);
            for member in self.due_members.drain(..) {
                let id = streams[member.index()];
                let slot = &mut self.streams[id];
                let behind = slot.stream.behind_since().is_some();
                scene.write(member, behind, &mut self.scratch, slot.stream.output_mut());
                slot.queue_write(id, &mut self.writes);
            }
            self.scene_timers.set(scene.due(), key);
        }
    }
}
