//! The source shard's part in a transfer: the request, the cast, and letting the player go.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{self, Reason, Refusal, server_message::Body};

use super::Shard;
use super::scenes::Standing;
use super::streams::{Errand, StreamState};
use crate::base::stats::Fault;
use crate::messages::{Identity, ToWorld, congested};
use crate::scene::Landing;

impl Shard {
    /// Passes a client's request to the world, which makes every check but these.
    pub(super) fn request(
        &mut self,
        now: Time,
        at: Standing,
        transfer: wire::Transfer,
        playing: bool,
    ) {
        if !playing || self.resident(at).asking || self.casts.contains_key(&at.identity) {
            self.refuse_transfer(now, at, Refusal::new(Reason::Busy, "a transfer is under way"));
        } else if self.outbox.is_congested() {
            self.refuse_transfer(now, at, congested());
        } else {
            self.ask(at, transfer, false);
        }
    }

    pub(super) fn refuse_transfer(&mut self, now: Time, at: Standing, refusal: Refusal) {
        let fault = Fault::TransferRefused(refusal.reason());
        self.outbox.fault(now, fault, (None, Some(at.identity)), &refusal.detail);
        self.send_to(at, Body::TransferRefused(refusal));
    }

    pub(super) fn cast(
        &mut self,
        now: Time,
        at: Standing,
        transfer: wire::Transfer,
        time: Duration,
    ) {
        self.resident(at).asking = false;
        if self.stream_of(at).is_some() {
            self.casts.insert(at.identity, (now + time, transfer));
            self.resident_timers.set(now + time, at.identity);
            self.send_to(at, Body::Casting(wire::Casting { duration_ms: time.as_millis() as u32 }));
        }
    }

    pub(super) fn cancel_cast(&mut self, now: Time, identity: Identity) {
        if !self.casts.is_empty() && self.casts.remove(&identity).is_some() {
            let refusal = Refusal::new(Reason::Cancelled, "the player moved during the cast");
            self.refuse_transfer(now, self.residents[&identity].at, refusal);
        }
    }

    /// Asks again if the player's cast is over, since anything may have changed meanwhile.
    pub(super) fn finish_cast(&mut self, now: Time, at: Standing) {
        if let Some(&(_, transfer)) =
            self.casts.get(&at.identity).filter(|(until, _)| now >= *until)
        {
            self.casts.remove(&at.identity);
            self.ask(at, transfer, true);
        }
    }

    pub(super) fn jump(&mut self, now: Time, at: Standing, landing: Landing) {
        self.cancel_cast(now, at.identity);
        self.resident(at).asking = false;
        self.scenes[at.scene].scene.jump(now, at.member, landing);
        if let Some(id) = self.stream_of(at) {
            if matches!(self.streams[id].stage, StreamState::Playing(_)) {
                self.streams[id].stage = StreamState::loading(now, at);
            }
            let jump = !self.resident(at).session.is_passing;
            self.send_placed(at, wire::Placed { jump, ..Default::default() });
        }
    }

    /// Takes a player out of its scene. It goes to the world as soon as its socket is free.
    pub(super) fn depart(&mut self, now: Time, at: Standing) {
        self.cancel_cast(now, at.identity);
        // Its last messages from this scene travel in its stream.
        self.report_fates(at.scene);
        self.write(at.scene, at.member);
        let stream = self.stream_of(at);
        let handoff = Box::new(self.take_out(now, at));
        match stream {
            None => self.outbox.send(ToWorld::Departed(handoff)),
            Some(id) => {
                self.streams[id].stage = StreamState::Moving(Errand::Transfer(handoff));
                self.releases.push(id);
            }
        }
    }

    fn ask(&mut self, at: Standing, transfer: wire::Transfer, has_cast: bool) {
        self.resident(at).asking = true;
        let pose = self.scenes[at.scene].scene.pose(at.member);
        self.outbox.send(ToWorld::Request { identity: at.identity, transfer, pose, has_cast });
    }
}
