//! The players on a shard, with or without a stream: arriving, dropping, resuming, exiting, and the
//! world's orders for them.

use std::time::Duration;

use tickshard_proto::moves::units;
use tickshard_proto::wire::{self, Reason, Refusal, placed, server_message::Body};
use tickshard_proto::{InstanceId, Time};

use super::scenes::Standing;
use super::streams::StreamState;
use super::{STATS_HZ, Shard, StreamId};
use crate::config::Interest;
use crate::messages::{DetachedStream, Handoff, Identity, PlayerOrder, Session, ToWorld, gone};
use crate::scene::{Author, DeliveryReport, Pose, Undelivered};

/// How long a player whose stream dropped stays in its scene.
const GRACE: Duration = Duration::from_secs(15);

/// Each player's position is stored this often.
const SAVE_EVERY_S: u64 = 30;

pub struct Resident {
    pub at: Standing,
    pub session: Session,
    /// The world has a request of its client's that it has not answered.
    pub asking: bool,
    /// As the world was last told it.
    saved: Option<Pose>,
}

impl Shard {
    pub(super) fn admit(&mut self, now: Time, instance: InstanceId, handoff: Handoff) {
        let Handoff { identity, character, session, pose, detached } = handoff;
        let key = *self.instances.get(&instance).expect("a scene with a held place is open");
        let hosted = &mut self.scenes[key];
        let at =
            Standing { identity, scene: key, member: hosted.scene.enter(now, character, pose) };
        hosted.streams.resize(hosted.streams.len().max(at.member.index() + 1), None);
        if !std::mem::replace(&mut hosted.awake, true) {
            self.scene_timers.set(hosted.scene.due(), key);
        }
        if let Some((until, _)) = session.dropped {
            hosted.scene.detach(now, at.member);
            self.resident_timers.set(until, identity);
        }
        let twin =
            self.residents.insert(identity, Resident { at, session, asking: false, saved: None });
        assert!(twin.is_none(), "a player is in one scene");
        self.consult_about(now, at, |rules, scene, player| rules.entered(scene, player));
        if let Some(detached) = detached {
            let id = self.attach_stream(now, at, detached, wire::Placed::default());
            self.take_up(now, id);
        }
    }

    pub(super) fn order(&mut self, now: Time, identity: Identity, order: PlayerOrder) {
        let Some(resident) = self.residents.get_mut(&identity) else {
            return match order {
                PlayerOrder::Resume(detached, _) => self.turn_away(now, *detached, gone()),
                PlayerOrder::Locate(locator) => self.outbox.answer(locator, None),
                PlayerOrder::Consult(party, _) => {
                    self.outbox.send(ToWorld::Consulted(party, identity, None))
                }
                PlayerOrder::Tell { kind, data } => {
                    let message = Undelivered { author: Author::Backend, kind, data };
                    self.report_fate(
                        identity.zone,
                        DeliveryReport::Undelivered(identity.player, message),
                    )
                }
                _ => {}
            };
        };
        let at = resident.at;
        let scene = &mut self.scenes[at.scene].scene;
        match order {
            PlayerOrder::Depart(to) => match self.may_go(now, at, to) {
                true => self.depart(now, at),
                false => self.outbox.send(ToWorld::Vetoed(identity)),
            },
            PlayerOrder::Jump(landing, to) => {
                if self.may_go(now, at, to) {
                    self.jump(now, at, landing);
                }
            }
            PlayerOrder::Consult(party, to) => {
                let veto = self.veto_of(now, at, to);
                self.outbox.send(ToWorld::Consulted(party, identity, veto));
            }
            PlayerOrder::Cast(transfer, time) => self.cast(now, at, transfer, time),
            PlayerOrder::RefuseTransfer(refusal) => {
                resident.asking = false;
                self.refuse_transfer(now, at, refusal);
            }
            PlayerOrder::Evict(refusal) => match self.stream_of(at) {
                Some(id) => self.close(now, id, refusal.reason(), &refusal.detail),
                None => self.exit(now, at, false),
            },
            PlayerOrder::Resume(detached, resume) => self.resume(now, at, *detached, &resume),
            PlayerOrder::Tell { kind, data } => scene.tell(
                at.member,
                Author::Backend,
                wire::Message { kind, data, ..Default::default() },
            ),
            PlayerOrder::SettlePost { id, is_delivered } => {
                scene.settle_post(at.member, id, is_delivered)
            }
            PlayerOrder::Sign(signed) => {
                scene.change_profile(at.member, |profile| profile.sign(*signed))
            }
            PlayerOrder::Team(team) => scene.set_team(at.member, team),
            PlayerOrder::Seats(seats) => {
                scene
                    .change_profile(at.member, |profile| profile.mark_in_battle(!seats.is_empty()));
                let known = std::mem::replace(&mut resident.session.seats, seats.clone());
                for seat in seats.into_iter().filter(|seat| !known.contains(seat)) {
                    self.send_to(at, Body::Seat(seat));
                }
            }
            PlayerOrder::Locate(locator) => {
                let pose = scene.pose(at.member);
                let found =
                    (self.scenes[at.scene].instance, pose, resident.session.dropped.is_some());
                self.outbox.answer(locator, Some(found));
            }
        }
    }

    /// A player's stream is being closed. If the network may be to blame, the player is waited for.
    pub(super) fn lose_stream(&mut self, now: Time, at: Standing, reason: Reason) {
        if !matches!(reason, Reason::Disconnected | Reason::TimedOut | Reason::SlowReader) {
            return self.exit(now, at, reason == Reason::LoggedOut);
        }
        self.detach(now, at);
        self.resident(at).session.dropped = Some((now + GRACE, reason));
        self.resident_timers.set(now + GRACE, at.identity);
    }

    /// A player's stream was closed while the runtime was letting go of it. It travels on without.
    pub(super) fn strand(&mut self, now: Time, mut handoff: Box<Handoff>, reason: Reason) {
        handoff.session.dropped = Some((now + GRACE, reason));
        self.outbox.send(ToWorld::Departed(handoff));
    }

    /// Tells the world where a share of the players stand, so that each has its turn in every period.
    pub(super) fn send_positions(&mut self, round: u64) {
        if !round.is_multiple_of(STATS_HZ.into()) || self.outbox.is_congested() {
            return;
        }
        let share = (round / u64::from(STATS_HZ) % SAVE_EVERY_S) as usize;
        let due = self
            .residents
            .values_mut()
            .filter(|it| it.at.member.index() % SAVE_EVERY_S as usize == share);
        let moved = due.filter_map(|Resident { at, saved, .. }| {
            let pose = self.scenes[at.scene].scene.pose(at.member);
            (saved.replace(pose) != Some(pose)).then_some((at.identity, pose))
        });
        let positions: Vec<_> = moved.collect();
        if !positions.is_empty() {
            self.outbox.send(ToWorld::Positions(positions));
        }
    }

    pub(super) fn run_resident_timers(&mut self, now: Time) {
        while let Some((_, identity)) = self.resident_timers.take_due(now) {
            let Some(Resident { at, session, .. }) = self.residents.get(&identity) else {
                continue;
            };
            if session.dropped.is_some_and(|(until, _)| now >= until) {
                self.exit(now, *at, false);
            } else {
                self.finish_cast(now, *at);
            }
        }
    }

    fn resume(&mut self, now: Time, at: Standing, detached: DetachedStream, resume: &wire::Resume) {
        // A client's attempts can overtake each other. A new process knows no visit, and always may.
        let (attempt, session) = ((resume.visit, resume.attempt), &mut self.resident(at).session);
        if resume.visit != 0 && attempt <= session.resumed {
            return self.turn_away(
                now,
                detached,
                Refusal::new(Reason::Replaced, "a later attempt has resumed"),
            );
        }
        session.resumed = attempt;
        let dropped_for = session.dropped.take().map_or(Reason::Disconnected, |(_, reason)| reason);
        if let Some(old) = self.stream_of(at) {
            // It has no player any more, so its closing takes none away.
            self.streams[old].stage = StreamState::greeting(now);
            self.close(now, old, Reason::Replaced, "this player resumed on another stream");
            self.detach(now, at);
        }
        let last_post = self.scenes[at.scene].scene.attach(at.member, resume.last_message);
        let placed =
            wire::Placed { dropped_for: Some(dropped_for.into()), last_post, ..Default::default() };
        let id = self.attach_stream(now, at, detached, placed);
        for seat in self.resident(at).session.seats.clone() {
            self.send(id, Body::Seat(seat));
        }
        self.take_up(now, id);
    }

    fn attach_stream(
        &mut self,
        now: Time,
        at: Standing,
        detached: DetachedStream,
        placed: wire::Placed,
    ) -> StreamId {
        let id = self.adopt(detached, StreamState::loading(now, at));
        self.scenes[at.scene].streams[at.member.index()] = Some(id);
        if !self.resident(at).session.is_passing {
            self.send_placed(at, placed);
        }
        id
    }

    /// Starts a new visit, and tells the client where its player stands.
    pub(super) fn send_placed(&mut self, at: Standing, placed: wire::Placed) {
        let session = &mut self.resident(at).session;
        (session.visit, session.is_passing) = (session.visit.wrapping_add(1).max(1), false);
        let (visit, map, resume_token) =
            (session.visit, session.map.0, session.resume_token.clone());
        let hosted = &self.scenes[at.scene];
        let (instance, pose) = (hosted.instance, hosted.scene.pose(at.member));
        let interest = match hosted.scene.settings().interest {
            Interest::Whole => None,
            Interest::Grid { cell_size, reach, view_cap } => {
                Some(placed::Interest::Grid(wire::Grid {
                    cell_size: units(cell_size),
                    reach: reach as u32,
                    view_cap: view_cap as u32,
                }))
            }
            Interest::Quadtree { radius, view_cap } => {
                Some(placed::Interest::Radius(wire::Radius {
                    radius: units(radius),
                    view_cap: view_cap as u32,
                }))
            }
        };
        let placed = wire::Placed {
            zone: instance.zone.0,
            player: at.identity.player.0,
            scene: instance.scene.0,
            line: instance.line,
            instance: instance.id.0,
            position: Some(pose.position.into()),
            facing: pose.facing.degrees(),
            interest,
            visit,
            map,
            resume_token,
            ..placed
        };
        self.send_to(at, Body::Placed(placed));
    }

    fn detach(&mut self, now: Time, at: Standing) {
        self.casts.remove(&at.identity);
        let hosted = &mut self.scenes[at.scene];
        hosted.streams[at.member.index()] = None;
        hosted.scene.detach(now, at.member);
    }

    pub(super) fn exit(&mut self, now: Time, at: Standing, logged_out: bool) {
        // The messages and receipts that wait for its next send go before its stream's last word.
        self.report_fates(at.scene);
        if let Some(id) = self.stream_of(at) {
            let output = self.streams[id].stream.output_mut();
            self.scenes[at.scene].scene.write_mail(at.member, &mut self.scratch, output);
        }
        let Handoff { identity, pose, character, .. } = self.take_out(now, at);
        character.log_out().into_iter().for_each(|fate| self.report_fate(identity.zone, fate));
        self.outbox.send(ToWorld::Exited { identity, pose, logged_out });
    }

    /// Takes a player out of its scene and off this shard, all but its stream.
    pub(super) fn take_out(
        &mut self,
        now: Time,
        Standing { identity, scene, member }: Standing,
    ) -> Handoff {
        self.casts.remove(&identity);
        let Resident { session, .. } =
            self.residents.remove(&identity).expect("one who stands here resides here");
        let session = Session { is_passing: false, ..session };
        self.scenes[scene].streams[member.index()] = None;
        let (character, pose) = self.scenes[scene].scene.exit(member);
        self.consult(now, scene, |rules, scene| rules.exited(scene, identity.player));
        // A scene that is now empty has no further turn.
        self.report_fates(scene);
        Handoff { identity, character, session, pose, detached: None }
    }

    pub(super) fn resident(&mut self, at: Standing) -> &mut Resident {
        self.residents.get_mut(&at.identity).expect("one who stands here resides here")
    }

    pub(super) fn stream_of(&self, at: Standing) -> Option<StreamId> {
        self.scenes[at.scene].streams[at.member.index()]
    }

    /// Does nothing for a dropped player.
    pub(super) fn send_to(&mut self, at: Standing, body: Body) {
        // Whatever a player who was passing through is told, it means that it stays.
        if std::mem::take(&mut self.resident(at).session.is_passing) {
            self.send_placed(at, wire::Placed::default());
        }
        if let Some(id) = self.stream_of(at) {
            self.send(id, body);
        }
    }
}
