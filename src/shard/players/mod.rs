//! The players in a shard's scenes, from admission to exit or departure. This part carries out what
//! their clients say and what the world orders, and waits for those whose streams have dropped.

mod io;
mod player;
#[cfg(test)]
mod tests;
mod transfer;

use std::time::Duration;

use ahash::AHashMap;
use prost::Message;
use tickshard_proto::limits::REQUEST_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal, client_message::Body, receipt};
use tickshard_proto::{InstanceId, Time, ZoneId};

pub use io::PlayerIo;

use super::handle::{PlayerHandle, SceneKey};
use super::streams::{DetachReason, StreamState};
use crate::base::stats::Fault;
use crate::base::timing::Timers;
use crate::config::SceneKind;
use crate::messages::{
    Answer, DetachedStream, Handoff, Identity, PlayerOrder, ToWorld, congested, gone,
};
use crate::net::stream::StreamId;
use crate::scene::{Author, DeliveryReport, Undelivered};
use player::Player;

/// Each player's position is stored once in this many seconds.
const SAVE_EVERY_S: u64 = 30;

/// What the router has to do with a stream after an order for a player.
pub enum StreamAction {
    /// The stream has been adopted, and may have brought bytes along.
    Start(StreamId),
    Close(StreamId, Refusal),
    /// The stream wanted to resume, and may not.
    Refuse(Box<DetachedStream>, Refusal),
}

#[derive(Default)]
pub struct Players {
    players: AHashMap<Identity, Player>,
    /// When the grace of each dropped player ends.
    grace_timers: Timers<Identity>,
    /// When each cast ends.
    cast_timers: Timers<Identity>,
}

impl Players {
    /// The players that are in a scene, in no order.
    pub fn handles(&self) -> impl Iterator<Item = PlayerHandle> {
        self.players.values().filter(|player| !player.is_leaving()).map(Player::handle)
    }

    fn find(&mut self, identity: Identity) -> Option<&mut Player> {
        self.players.get_mut(&identity).filter(|player| !player.is_leaving())
    }

    /// Unlike [`find`](Self::find), this also returns a player that is leaving.
    fn get(&mut self, identity: Identity) -> &mut Player {
        self.players.get_mut(&identity).expect("a stream names only a player that is here")
    }

    /// Puts a player into a scene. Returns its stream, unless it has arrived dropped.
    pub fn admit(
        &mut self,
        io: &mut PlayerIo,
        instance: InstanceId,
        handoff: Handoff,
    ) -> Option<StreamId> {
        let Handoff { identity, character, client, pose, detached, is_passing } = handoff;
        let scene = io.scenes.find(instance).expect("a scene with a held place is open");
        let is_dropped = client.dropped.is_some();
        let member = io.scenes.enter(io.now, scene, (character, pose), is_dropped, io.outbox);
        let mut player = Player::new(PlayerHandle { identity, scene, member }, client, is_passing);
        if let Some(until) = player.grace_ends() {
            self.grace_timers.set(until, identity);
        }
        let stream = detached.map(|detached| player.attach(io, detached, wire::Placed::default()));
        assert!(self.players.insert(identity, player).is_none(), "a player is in one scene");
        stream
    }

    /// Carries out a message from a player's client, or returns why its stream has to be closed.
    pub fn handle_message(
        &mut self,
        io: &mut PlayerIo,
        id: StreamId,
        player: PlayerHandle,
        body: Body,
    ) -> Result<(), Refusal> {
        let (now, PlayerHandle { identity, member, .. }) = (io.now, player);
        let scene = &mut io.scenes[player.scene];
        let is_playing = matches!(io.streams.state(id), StreamState::Playing(_));
        match body {
            // The client sent this before it knew where it was put, so it is about another place.
            Body::Report(_) if !is_playing => {}
            Body::Report(_) if scene.settings().kind == SceneKind::Lobby => {}
            Body::Report(report) => match io
                .scenes
                .call(now, player.scene, io.outbox, |scene| scene.report(now, member, report))
            {
                // The player is looked up only while somebody on this shard may be casting.
                Ok(true) if self.cast_timers.count() > 0 => self.get(identity).cancel_cast(io),
                Ok(_) => {}
                Err(reason) => {
                    io.outbox.fault(now, Fault::Refused(reason), io.streams.about(id), "a report")
                }
            },
            Body::Ready(ready)
                if !is_playing && self.get(identity).is_current_visit(ready.visit) =>
            {
                scene.ready(member);
                io.streams.set_state(id, StreamState::Playing(player));
                io.streams.stream_mut(id).expect_reads(now);
                io.scenes.send(player.scene, member, io.streams);
                io.streams.check(now, id)?;
            }
            Body::Ready(_) => {}
            Body::AskWalls(_) => scene.ask_walls(member),
            Body::Transfer(request) => self.get(identity).request_transfer(io, request),
            Body::Profile(profile) => {
                if let Err(refusal) = scene.set_profile(now, member, profile) {
                    io.streams.refuse(now, id, refusal, io.outbox);
                }
            }
            Body::Post(post) => handle_post(io, id, player, post),
            Body::Lobby(request) => forward_request(io, id, identity, request),
            Body::Received(last_message) => scene.acknowledge(member, last_message),
            Body::Pong(pong) => {
                scene.acknowledge(member, pong.last_message);
                if let Some(round_trip) = io.streams.stream_mut(id).pong(now, pong) {
                    io.outbox.stats.histograms.stream_round_trip.record(round_trip);
                }
            }
            Body::Logout(_) => return Err(Refusal::new(Reason::LoggedOut, "logged out")),
            Body::Login(_) | Body::AskChallenge(_) | Body::Proof(_) | Body::Packet(_) => {
                return Err(Refusal::new(Reason::Malformed, "already logged in"));
            }
        }
        Ok(())
    }

    /// Carries out an order of the world.
    pub fn handle_order(
        &mut self,
        io: &mut PlayerIo,
        identity: Identity,
        order: PlayerOrder,
    ) -> Option<StreamAction> {
        let Some(player) = self.find(identity) else {
            return answer_for_absent(io, identity, order);
        };
        let handle = player.handle();
        let (scene, member) = (&mut io.scenes[handle.scene], handle.member);
        match order {
            PlayerOrder::RefuseTransfer(refusal) => player.refuse_transfer(io, refusal),
            PlayerOrder::Cast(request, time) => {
                let until = player.start_cast(io, request, time)?;
                self.cast_timers.set(until, identity);
            }
            PlayerOrder::AskForVeto(party, to) => {
                let veto = player.veto(io, to);
                io.outbox.send(ToWorld::VetoAnswer(party, identity, veto));
            }
            PlayerOrder::Jump(landing, to) => match to.and_then(|to| player.veto(io, to)) {
                Some(veto) => player.refuse_transfer(io, veto),
                None => player.jump(io, landing),
            },
            PlayerOrder::Depart(to) => match to.and_then(|to| player.veto(io, to)) {
                Some(veto) => {
                    player.refuse_transfer(io, veto);
                    io.outbox.send(ToWorld::Vetoed(identity));
                }
                None => self.depart(io, handle),
            },
            PlayerOrder::Evict(refusal) => match player.stream() {
                Some(id) => return Some(StreamAction::Close(id, refusal)),
                None => self.exit(io, handle, false),
            },
            PlayerOrder::Resume(detached, resume) if player.is_stale(&resume) => {
                let refusal = Refusal::new(Reason::Replaced, "a later attempt has resumed");
                return Some(StreamAction::Refuse(detached, refusal));
            }
            PlayerOrder::Resume(detached, resume) => {
                return Some(StreamAction::Start(player.resume(io, *detached, &resume)));
            }
            PlayerOrder::Tell { kind, data } => {
                let message = wire::Message { kind, data, ..Default::default() };
                scene.tell(member, Author::Backend, message);
            }
            PlayerOrder::SettlePost { id, is_delivered } => {
                scene.settle_post(member, id, is_delivered)
            }
            PlayerOrder::Sign { shown, private } => {
                scene.change_profile(member, |profile| profile.sign(*shown, *private))
            }
            PlayerOrder::TopSpeed(speed) => scene.set_login_top_speed(member, speed.map(f64::from)),
            PlayerOrder::Team(team) => player.set_team(io, team),
            PlayerOrder::Seats(seats) => player.set_seats(io, seats),
            PlayerOrder::Entry(entry) => player.set_entry(io, *entry),
            PlayerOrder::Lobby(body) => player.send(io, *body),
            PlayerOrder::Locate(call) => {
                let (pose, is_dropped) = (scene.pose(member), player.grace_ends().is_some());
                io.outbox.answer(call, Answer::Location { identity, pose, is_dropped });
            }
        }
        None
    }

    // Leaving the shard

    /// Takes a player out of its scene for a transfer. It goes on once its socket is free.
    fn depart(&mut self, io: &mut PlayerIo, handle: PlayerHandle) {
        self.get(handle.identity).cancel_cast(io);
        self.forward_reports(io, handle.scene);
        self.get(handle.identity).leave(io);
        // The scene may now be empty, and then has no further tick in which to do this.
        self.forward_reports(io, handle.scene);
        if self.get(handle.identity).stream().is_none() {
            self.hand_off(io, handle.identity, None);
        }
    }

    /// Sends a player that has departed to the world, with its stream unless that has dropped.
    pub fn hand_off(
        &mut self,
        io: &mut PlayerIo,
        identity: Identity,
        stream: Option<DetachedStream>,
    ) {
        let player = self.players.remove(&identity).expect("a player is handed off once");
        io.outbox.send(ToWorld::Departed(Box::new(player.into_handoff(stream))));
    }

    /// The router calls this before it closes any stream. If the stream has a player and the
    /// network may be to blame, the player is kept for a resume. Otherwise the player exits.
    pub fn handle_close(&mut self, io: &mut PlayerIo, id: StreamId, reason: Reason) {
        match (io.streams.state(id), reason) {
            // A grace would let a client that never gets ready keep its place by resuming.
            (&StreamState::AwaitingReady { player, .. }, Reason::TimedOut) => {
                self.exit(io, player, false)
            }
            (&StreamState::Detaching(DetachReason::Transfer(identity)), _) => {
                self.get(identity).drop_stream(io, reason);
                self.hand_off(io, identity, None);
            }
            (state, _) => {
                let Some(player) = state.player() else { return };
                if matches!(reason, Reason::Disconnected | Reason::TimedOut | Reason::SlowReader) {
                    let until = self.get(player.identity).drop_stream(io, reason);
                    self.grace_timers.set(until, player.identity);
                } else {
                    self.exit(io, player, reason == Reason::LoggedOut);
                }
            }
        }
    }

    /// Ends a player's login.
    fn exit(&mut self, io: &mut PlayerIo, handle: PlayerHandle, logged_out: bool) {
        let identity = handle.identity;
        // The client gets its waiting messages and receipts before it is told of the close.
        self.forward_reports(io, handle.scene);
        if let Some(id) = self.players.remove(&identity).and_then(|player| player.stream()) {
            io.scenes.write_messages(handle, io.streams.stream_mut(id).output_mut());
        }
        let (character, pose) = io.scenes.exit(io.now, handle, io.outbox);
        self.forward_reports(io, handle.scene);
        for report in character.log_out() {
            self.forward_report(io, identity.zone, report);
        }
        io.outbox.send(ToWorld::Exited { identity, pose, logged_out });
    }

    // Delivery reports

    /// Tells the senders of messages what a scene has learnt of their delivery.
    pub fn forward_reports(&mut self, io: &mut PlayerIo, scene: SceneKey) {
        // A receipt can push an older message out of a full mailbox, and so cause another report.
        while let reports = io.scenes[scene].take_delivery_reports()
            && !reports.is_empty()
        {
            let zone = io.scenes.instance(scene).zone;
            reports.into_iter().for_each(|report| self.forward_report(io, zone, report));
        }
    }

    /// Only the world can reach the backend, or a sender that is not in one of this shard's scenes.
    fn forward_report(&mut self, io: &mut PlayerIo, zone: ZoneId, report: DeliveryReport) {
        if let DeliveryReport::Post { id, is_delivered } = report
            && let Some(sender) = self.find(Identity { zone, player: id.sender })
        {
            let PlayerHandle { scene, member, .. } = sender.handle();
            return io.scenes[scene].settle_post(member, id, is_delivered);
        }
        io.outbox.send(ToWorld::DeliveryReport(zone, report));
    }

    // Timers

    pub fn due(&self) -> Option<Time> {
        self.grace_timers.next_due().into_iter().chain(self.cast_timers.next_due()).min()
    }

    pub fn handle_timeout(&mut self, io: &mut PlayerIo) {
        let now = io.now;
        while let Some((_, identity)) = self.grace_timers.take_due(now) {
            let is_over =
                |player: &&mut Player| player.grace_ends().is_some_and(|until| now >= until);
            if let Some(handle) = self.find(identity).filter(is_over).map(|player| player.handle())
            {
                self.exit(io, handle, false);
            }
        }
        while let Some((_, identity)) = self.cast_timers.take_due(now) {
            self.find(identity).into_iter().for_each(|player| player.finish_cast(io));
        }
    }

    /// Lengthens every grace by the time for which the shard has stood still.
    pub fn postpone(&mut self, stall: Duration) {
        for (&identity, player) in &mut self.players {
            player.postpone(stall);
            player
                .grace_ends()
                .into_iter()
                .for_each(|until| self.grace_timers.set(until, identity));
        }
    }

    /// Gives the world the positions of those whose turn it is in this second, if they have moved.
    pub fn save_positions(&mut self, io: &mut PlayerIo, second: u64) {
        let moved = self.players.values_mut().filter_map(|player| {
            let PlayerHandle { identity, scene, member } = player.handle();
            let is_due = member.index() as u64 % SAVE_EVERY_S == second % SAVE_EVERY_S;
            let pose =
                (is_due && !player.is_leaving()).then(|| io.scenes[scene].grounded_pose(member))?;
            player.save(pose).then_some((identity, pose))
        });
        let positions: Vec<_> = moved.collect();
        if !positions.is_empty() {
            io.outbox.send(ToWorld::Positions(positions));
        }
    }
}

/// The world answers a request about a match or a team, unless it cannot be sent there.
fn forward_request(io: &mut PlayerIo, id: StreamId, from: Identity, request: wire::LobbyRequest) {
    let refusal = if request.encoded_len() > REQUEST_BYTES {
        Refusal::new(Reason::TooLarge, format!("a request has at most {REQUEST_BYTES} bytes"))
    } else if io.outbox.is_congested() {
        congested()
    } else {
        return io.outbox.send(ToWorld::Lobby(from, request.into()));
    };
    let answer =
        wire::LobbyAnswer { request: request.number, refused: Some(refusal), ..Default::default() };
    io.streams.send(id, wire::server_message::Body::Answer(answer));
}

/// A numbered post is refused by a receipt, because a receipt outlasts a broken stream.
fn handle_post(io: &mut PlayerIo, id: StreamId, sender: PlayerHandle, post: wire::Post) {
    let (now, number, PlayerHandle { scene, member, .. }) = (io.now, post.number, sender);
    match io.scenes.call(now, scene, io.outbox, |scene| scene.post(now, member, post)) {
        Ok(()) => {}
        Err(refusal) if number == 0 => io.streams.refuse(now, id, refusal, io.outbox),
        Err(refusal) => {
            let fault = Fault::Refused(refusal.reason());
            io.outbox.fault(now, fault, io.streams.about(id), &refusal.detail);
            io.scenes[scene].send_receipt(member, number, Some(receipt::Failure::Refused(refusal)));
        }
    }
}

/// An order can arrive after its player has exited. Those that somebody waits on are still
/// answered.
fn answer_for_absent(
    io: &mut PlayerIo,
    identity: Identity,
    order: PlayerOrder,
) -> Option<StreamAction> {
    match order {
        PlayerOrder::Resume(detached, _) => return Some(StreamAction::Refuse(detached, gone())),
        PlayerOrder::Locate(call) => io.outbox.answer(call, Answer::Gone),
        PlayerOrder::AskForVeto(party, _) => {
            io.outbox.send(ToWorld::VetoAnswer(party, identity, None))
        }
        PlayerOrder::Tell { kind, data } => {
            let message = Undelivered { author: Author::Backend, kind, data };
            let report = DeliveryReport::Undelivered(identity.player, message);
            io.outbox.send(ToWorld::DeliveryReport(identity.zone, report));
        }
        _ => {}
    }
    None
}
