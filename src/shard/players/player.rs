//! One player on a shard: its session, its stream if it has one, and the steps of its transfer.

use std::time::Duration;

use tickshard_proto::wire::{self, Reason, Refusal, server_message::Body};
use tickshard_proto::{SceneId, TeamId, Time};
use tickshard_rules::engine::SceneHost;

use super::io::PlayerIo;
use super::transfer::TransferState;
use crate::base::stats::Fault;
use crate::messages::{ClientState, DetachedStream, Handoff, Standpoint, ToWorld, congested};
use crate::net::stream::StreamId;
use crate::scene::{Pose, TargetPose};
use crate::shard::handle::PlayerHandle;
use crate::shard::streams::{DetachReason, StreamState};

/// How long a player whose stream has dropped is kept for its client to resume.
const GRACE: Duration = Duration::from_secs(15);

pub struct Player {
    /// It names no member any more once the player [is leaving](Self::is_leaving).
    handle: PlayerHandle,
    /// `None` while the player is dropped.
    stream: Option<StreamId>,
    client: ClientState,
    transfer: TransferState,
    /// The pose that the world was last given to store.
    saved_pose: Option<Pose>,
}

impl Player {
    pub fn new(handle: PlayerHandle, client: ClientState, is_passing: bool) -> Self {
        let transfer = if is_passing { TransferState::Passing } else { TransferState::None };
        Self { handle, stream: None, client, transfer, saved_pose: None }
    }

    pub fn handle(&self) -> PlayerHandle {
        self.handle
    }

    pub fn stream(&self) -> Option<StreamId> {
        self.stream
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.transfer, TransferState::Leaving(_))
    }

    /// Until when a dropped player is kept.
    pub fn grace_ends(&self) -> Option<Time> {
        self.client.dropped.map(|(until, _)| until)
    }

    pub fn postpone(&mut self, stall: Duration) {
        self.client.dropped.iter_mut().for_each(|(until, _)| *until += stall);
    }

    /// Notes a pose as given to the world, and returns whether it differs from the last.
    pub fn save(&mut self, pose: Pose) -> bool {
        self.saved_pose.replace(pose) != Some(pose)
    }

    // The stream

    /// Gives the player a stream, and places its client unless the player is only passing through.
    pub fn attach(
        &mut self,
        io: &mut PlayerIo,
        detached: DetachedStream,
        placed: wire::Placed,
    ) -> StreamId {
        let id = io.streams.adopt(detached, StreamState::awaiting_ready(io.now, self.handle));
        self.stream = Some(id);
        if !matches!(self.transfer, TransferState::Passing) {
            self.place(io, placed);
        }
        id
    }

    /// Starts a new visit: the client is told where its player stands, and has to answer with
    /// ready.
    fn place(&mut self, io: &mut PlayerIo, placed: wire::Placed) {
        let ClientState { visit, map, resume_token, team, .. } = &mut self.client;
        *visit = visit.wrapping_add(1).max(1);
        let placed = wire::Placed {
            visit: *visit,
            map: map.0,
            resume_token: resume_token.clone(),
            team: team.clone(),
            ..placed
        };
        io.scenes.subscribe(self.handle, self.stream);
        if let Some(id) = self.stream {
            io.streams.send(id, Body::Placed(io.scenes.describe(self.handle, placed)));
        }
    }

    /// Whether a client's ready is for the latest placement.
    pub fn is_current_visit(&self, visit: u32) -> bool {
        !matches!(self.transfer, TransferState::Passing) && visit == self.client.visit
    }

    /// Sends the client a message, unless the player is dropped.
    pub fn send(&mut self, io: &mut PlayerIo, body: Body) {
        // A player that was passing through is told something only if it has to stay here.
        if self.transfer.end_passing() {
            self.place(io, wire::Placed::default());
        }
        if let Some(id) = self.stream {
            io.streams.send(id, body);
        }
    }

    /// Keeps the player without its stream, and returns until when.
    pub fn drop_stream(&mut self, io: &mut PlayerIo, reason: Reason) -> Time {
        if !self.is_leaving() {
            self.detach(io);
        }
        self.client.dropped.insert((io.now + GRACE, reason)).0
    }

    fn detach(&mut self, io: &mut PlayerIo) {
        self.transfer.cancel_cast();
        self.stream = None;
        io.scenes.subscribe(self.handle, None);
        io.scenes[self.handle.scene].detach(io.now, self.handle.member);
    }

    /// Whether a resume has been overtaken by a later attempt of the same client. A new process
    /// knows no visit, and may always resume.
    pub fn is_stale(&self, resume: &wire::Resume) -> bool {
        resume.visit != 0 && (resume.visit, resume.attempt) <= self.client.resumed
    }

    /// Gives the player a new stream, and closes its old one if it still has that.
    pub fn resume(
        &mut self,
        io: &mut PlayerIo,
        detached: DetachedStream,
        resume: &wire::Resume,
    ) -> StreamId {
        self.client.resumed = (resume.visit, resume.attempt);
        let reason = self.client.dropped.take().map_or(Reason::Disconnected, |(_, reason)| reason);
        if let Some(old) = self.stream {
            let replaced = Refusal::new(Reason::Replaced, "this player resumed on another stream");
            io.streams.set_state(old, StreamState::logging_in(io.now));
            io.streams.close(io.now, old, replaced, io.outbox);
            self.detach(io);
        }
        let last_post =
            io.scenes[self.handle.scene].attach(self.handle.member, resume.last_message);
        let placed =
            wire::Placed { dropped_for: Some(reason.into()), last_post, ..Default::default() };
        let id = self.attach(io, detached, placed);
        for seat in &self.client.seats {
            io.streams.send(id, Body::Seat(seat.clone()));
        }
        if let Some((told_at, mut entry)) = self.client.entry.as_deref().cloned() {
            let since = (io.now - told_at).as_millis() as u32;
            entry.accept_within_ms = entry.accept_within_ms.saturating_sub(since);
            io.streams.send(id, Body::Entry(entry));
        }
        id
    }

    /// Replaces the player's seats in rooms, and tells its client of the new ones.
    pub fn set_seats(&mut self, io: &mut PlayerIo, seats: Vec<wire::SeatNotice>) {
        let PlayerHandle { scene, member, .. } = self.handle;
        io.scenes[scene]
            .change_profile(member, |profile| profile.mark_in_battle(!seats.is_empty()));
        let known = std::mem::replace(&mut self.client.seats, seats.clone());
        for seat in seats.into_iter().filter(|seat| !known.contains(seat)) {
            self.send(io, Body::Seat(seat));
        }
    }

    /// Tells the client of its entry, now and after each resume.
    pub fn set_entry(&mut self, io: &mut PlayerIo, entry: wire::Entry) {
        self.client.entry = Some(Box::new((io.now, entry.clone())));
        self.send(io, Body::Entry(entry));
    }

    /// Tells the scene and the client of the player's team. Each placement tells the client again,
    /// so one that is dropped or has yet to be placed misses nothing.
    pub fn set_team(&mut self, io: &mut PlayerIo, team: Option<wire::Team>) {
        let PlayerHandle { scene, member, .. } = self.handle;
        io.scenes[scene].set_team(member, team.as_ref().map(|team| TeamId(team.id)));
        if let Some(id) = self.stream.filter(|_| !matches!(self.transfer, TransferState::Passing)) {
            io.streams.send(id, Body::Team(team.clone().unwrap_or_default()));
        }
        self.client.team = team;
    }

    // A transfer, in the order of its steps

    /// Passes a client's request to the world, which makes every check but these two.
    pub fn request_transfer(&mut self, io: &mut PlayerIo, request: wire::Transfer) {
        if !self.is_playing(io) || !matches!(self.transfer, TransferState::None) {
            self.send_refusal(io, Refusal::new(Reason::Busy, "a transfer is under way"));
        } else if io.outbox.is_congested() {
            self.send_refusal(io, congested());
        } else {
            self.reserve(io, request, false);
        }
    }

    fn reserve(&mut self, io: &mut PlayerIo, transfer: wire::Transfer, has_cast: bool) {
        let PlayerHandle { identity, scene, member } = self.handle;
        self.transfer = TransferState::Reserving;
        let scene = &io.scenes[scene];
        let (position, doors) =
            (scene.grounded_pose(member).position, scene.terrain().doors().clone());
        let from = Box::new(Standpoint { position, doors });
        io.outbox.send(ToWorld::Request { identity, transfer, from, has_cast });
    }

    /// The world or the scene's rules have refused the transfer.
    pub fn refuse_transfer(&mut self, io: &mut PlayerIo, refusal: Refusal) {
        self.transfer.end_reserving();
        self.send_refusal(io, refusal);
    }

    fn send_refusal(&mut self, io: &mut PlayerIo, refusal: Refusal) {
        let (fault, about) =
            (Fault::TransferRefused(refusal.reason()), (None, Some(self.handle.identity)));
        io.outbox.fault(io.now, fault, about, &refusal.detail);
        self.send(io, Body::TransferRefused(refusal));
    }

    /// Returns when the cast ends. A dropped player does not cast.
    pub fn start_cast(
        &mut self,
        io: &mut PlayerIo,
        request: wire::Transfer,
        time: Duration,
    ) -> Option<Time> {
        self.transfer.end_reserving();
        self.stream?;
        self.send(io, Body::Casting(wire::Casting { duration_ms: time.as_millis() as u32 }));
        self.transfer = TransferState::Casting { until: io.now + time, request };
        Some(io.now + time)
    }

    pub fn cancel_cast(&mut self, io: &mut PlayerIo) {
        if self.transfer.cancel_cast() {
            self.send_refusal(
                io,
                Refusal::new(Reason::Cancelled, "the player moved during the cast"),
            );
        }
    }

    /// Makes the request again if the cast is over, since anything may have changed meanwhile.
    pub fn finish_cast(&mut self, io: &mut PlayerIo) {
        if let Some(request) = self.transfer.completed_cast(io.now) {
            self.reserve(io, request, true);
        }
    }

    /// Asks the scene's rules whether the player may go to another scene, and returns their veto.
    pub fn veto(&self, io: &mut PlayerIo, to: SceneId) -> Option<Refusal> {
        let (now, PlayerHandle { scene, member, .. }) = (io.now, self.handle);
        io.scenes.call(now, scene, io.outbox, |scene| scene.check_transfer(now, member, to)).err()
    }

    /// Ends a transfer that stays within the scene.
    pub fn jump(&mut self, io: &mut PlayerIo, landing: TargetPose) {
        self.cancel_cast(io);
        self.transfer.end_reserving();
        io.scenes[self.handle.scene].jump(io.now, self.handle.member, landing);
        let Some(id) = self.stream else { return };
        if self.is_playing(io) {
            io.streams.set_state(id, StreamState::awaiting_ready(io.now, self.handle));
        }
        // To a client that has not yet been placed, this is its arrival and not a jump.
        let jump = !self.transfer.end_passing();
        self.place(io, wire::Placed { jump, ..Default::default() });
    }

    /// Takes the player out of its scene, and has its socket released. What the scene still has to
    /// tell the client travels in the stream.
    pub fn leave(&mut self, io: &mut PlayerIo) {
        io.scenes.send(self.handle.scene, self.handle.member, io.streams);
        self.transfer =
            TransferState::Leaving(Box::new(io.scenes.exit(io.now, self.handle, io.outbox)));
        if let Some(id) = self.stream {
            io.streams.detach(id, DetachReason::Transfer(self.handle.identity));
        }
    }

    /// Packs up a player that [is leaving](Self::is_leaving).
    pub fn into_handoff(self, detached: Option<DetachedStream>) -> Handoff {
        let TransferState::Leaving(taken) = self.transfer else {
            unreachable!("only a player that has left its scene is handed off")
        };
        let (character, pose) = *taken;
        let (identity, client) = (self.handle.identity, self.client);
        Handoff { identity, character, client, pose, detached, is_passing: false }
    }

    fn is_playing(&self, io: &PlayerIo) -> bool {
        self.stream.is_some_and(|id| matches!(io.streams.state(id), StreamState::Playing(_)))
    }
}
