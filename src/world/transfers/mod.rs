//! The world's part in a transfer: holding places, having the source let go, and handing players on.
//!
//! A transfer is planned, its places are held, and each mover's [`Transfer`] then says how far it
//! is. It ends with `handle_departure`, or with `handle_veto` if the source's rules keep the player.

mod plan;
mod polls;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tickshard_proto::wire::{self, Reason, Refusal, transfer::Destination};
use tickshard_proto::{InstanceId, PlayerId, SceneId};

use super::admission::Requirement;
use super::command::{Authority, Choice, CommandError, HeldPlaces};
use super::context::Context;
use super::directory::{Directory, Place, Reservation, Transfer};
use super::journal::Write;
use super::targets::Arrival;
use crate::config::{EventKind, SceneKind};
use crate::messages::Standpoint;
use crate::messages::{Handoff, Identity, PlayerOrder, PollId, ToShard};
use plan::{Plan, Planner};
use polls::{Decision, Polls};

/// A player is closed if a main scene's rules fail around it twice in this time. Otherwise rules
/// that fail at once would pass their players from line to line for ever.
const RULES_FAILURES_APART: Duration = Duration::from_secs(10);

/// How many players have been handed from one instance to another.
#[derive(Clone, Copy, Debug, Default)]
pub struct HandoffCounts {
    pub same_shard: u64,
    pub other_shard: u64,
}

impl HandoffCounts {
    pub fn total(self) -> u64 {
        self.same_shard + self.other_shard
    }
}

#[derive(Default)]
pub struct Transfers {
    polls: Polls,
    counts: HandoffCounts,
}

impl Transfers {
    pub fn counts(&self) -> HandoffCounts {
        self.counts
    }

    /// Takes a client's request. Its shard always gets an answer: an order to depart, jump or
    /// cast, or a refusal.
    pub fn handle_request(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        leader: Identity,
        (transfer, from): (wire::Transfer, &Standpoint),
        has_cast: bool,
    ) {
        let (with_team, authority) = (transfer.team, Authority::Client);
        let planner = Planner { directory, shards: &cx.shards, leader, with_team, authority };
        let needs_cast = !has_cast && !matches!(transfer.destination, Some(Destination::Back(_)));
        let answer = match planner.requested(transfer.destination, from) {
            Ok(plan) if needs_cast && !plan.vacancy.settings.cast_time.is_zero() => {
                PlayerOrder::Cast(transfer, plan.vacancy.settings.cast_time)
            }
            Ok(plan) => match self.reserve(cx, directory, plan) {
                Ok(_) => return,
                Err(refusal) => PlayerOrder::RefuseTransfer(refusal),
            },
            Err(error) => PlayerOrder::RefuseTransfer(error.into()),
        };
        directory.sessions.send(&mut cx.shards, leader, answer);
    }

    /// Takes an order of the backend's or of a scene's rules. With no choice of scene, the player
    /// goes back to its last main scene.
    pub fn order(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        leader: Identity,
        (to, with_team): (Option<Choice>, bool),
        authority: Authority,
    ) -> Result<HeldPlaces, CommandError> {
        directory.sessions.check_reachable(&cx.shards, leader)?;
        let planner = Planner { directory, shards: &cx.shards, leader, with_team, authority };
        let plan = to.map_or_else(|| planner.back(), |choice| planner.chosen(&choice))?;
        Ok(self.reserve(cx, directory, plan)?)
    }

    /// Takes the rules' answer about one of the players who go together.
    pub fn handle_poll_answer(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        (id, asked_about): (PollId, Identity),
        veto: Option<Refusal>,
    ) {
        for (member, decision) in self.polls.answer(id, asked_about, veto) {
            // A member may have exited or been forced elsewhere since the poll was opened.
            let transfer = directory.sessions.get(member).map(|session| session.transfer);
            match (transfer, decision) {
                (Some(Transfer::Polling(held, poll)), Decision::Go) if poll == id => {
                    let next = Transfer::Switching(held);
                    leave(cx, directory, member, next, None);
                }
                (Some(Transfer::Polling(_, poll)), Decision::Stay(veto)) if poll == id => {
                    self.handle_veto(cx, directory, member);
                    if let Some(order) = veto.map(PlayerOrder::RefuseTransfer) {
                        directory.sessions.send(&mut cx.shards, member, order);
                    }
                }
                _ => {}
            }
        }
    }

    /// The source's rules keep a player, so its held place is freed. If the player may not stay
    /// either, it is sent home.
    pub fn handle_veto(&mut self, cx: &mut Context, directory: &mut Directory, identity: Identity) {
        if let Transfer::Forced(_) | Transfer::Draining = directory.sessions[identity].transfer {
            // The veto is of an earlier transfer, which this one has overridden.
            let depart = PlayerOrder::Depart(None);
            return directory.sessions.send_step(&mut cx.shards, identity, depart);
        }
        directory.cancel_transfer(cx, identity);
        if !may_stay(directory, identity) {
            self.send_home(cx, directory, identity, "the player cannot stay in its scene");
        }
        directory.sessions.release_orders(&mut cx.shards, identity);
    }

    /// The source has let a player go. The player is handed to its new shard, and its old place is
    /// freed.
    pub fn handle_departure(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        mut handoff: Box<Handoff>,
    ) {
        let identity = handoff.identity;
        let last_main = directory.last_main(cx, identity, handoff.pose);
        let session = &mut directory.sessions[identity];
        let held = std::mem::take(&mut session.transfer).reservation();
        let Reservation { place, landing } = held.expect("a player departs only when told to");
        let (from, to) = (session.place.instance, &directory.instances[place.instance]);
        match session.shard == to.shard {
            true => self.counts.same_shard += 1,
            false => self.counts.other_shard += 1,
        }

        (session.place, session.shard, session.last_main) = (place, to.shard, last_main);
        if to.settings.kind == SceneKind::Main {
            session.rights.waived = (!place.grant.meets_conditions).then_some(to.instance.scene);
        }
        if to.settings.kind != SceneKind::Phase {
            handoff.client.map = to.instance.scene;
        }
        handoff.pose = landing.pose(handoff.pose, &to.settings.ground);
        cx.shards.send(to.shard, ToShard::Admit(place.instance, handoff));
        cx.store(Write::Event(EventKind::PlayerEntered, identity, to.instance));
        if from != place.instance {
            directory.instances.free(cx.now, from, identity.player);
        }
        directory.sessions.release_orders(&mut cx.shards, identity);
    }

    /// Closes an instance, and sends home everyone who is in it or bound for it.
    pub fn close_instance(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        id: InstanceId,
    ) -> Result<(), CommandError> {
        if !directory.instances.get(id).is_ok_and(|open| open.settings.kind != SceneKind::Lobby) {
            return Err(CommandError::Missing("instance".into(), id.0));
        }
        directory.instances.close(cx.now, id);
        for identity in place_holders(directory, id) {
            if directory.sessions[identity].destination().instance == id {
                self.send_home(cx, directory, identity, "the scene was closed");
            }
        }
        Ok(())
    }

    /// Closes an instance whose rules have failed, perhaps in a call about the player `cause`.
    pub fn handle_rules_failure(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        id: InstanceId,
        cause: Option<PlayerId>,
    ) {
        if directory.instances.get(id).is_ok_and(|open| open.settings.kind == SceneKind::Main) {
            let mut suspects = place_holders(directory, id);
            suspects.retain(|suspect| cause.is_none_or(|cause| cause == suspect.player));
            for suspect in suspects {
                let before = directory.sessions[suspect].last_rules_failure.replace(cx.now);
                if before.is_some_and(|before| cx.now - before < RULES_FAILURES_APART) {
                    let why = Refusal::new(Reason::RulesFailed, "the scene's rules keep failing");
                    directory.sessions.send(&mut cx.shards, suspect, PlayerOrder::Evict(why));
                }
            }
        }
        // The instance may have ended already.
        self.close_instance(cx, directory, id).ok();
    }

    /// Sends home the players who have lost a right that they needed.
    pub fn review_rights(&mut self, cx: &mut Context, directory: &mut Directory) {
        while let Some(identity) = directory.poll_review() {
            if !may_stay(directory, identity) {
                let why = "the player has lost its right to be in the scene";
                self.send_home(cx, directory, identity, why);
            }
        }
    }

    /// Has every player's shard let it go, for a drain. Only the shard knows where a player stands.
    pub fn evacuate(&mut self, cx: &mut Context, directory: &mut Directory) {
        let mut everyone = Vec::from_iter(directory.sessions.iter().map(|(identity, _)| identity));
        everyone.sort_unstable();
        for identity in everyone {
            if let Transfer::None | Transfer::Polling(..) = directory.cancel_transfer(cx, identity)
            {
                directory.sessions.send_step(&mut cx.shards, identity, PlayerOrder::Depart(None));
            }
            directory.sessions[identity].transfer = Transfer::Draining;
        }
    }

    /// Forces a player to its last main scene, or else to the first. If neither can take the
    /// player, its stream is closed.
    fn send_home(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        leader: Identity,
        why: &str,
    ) {
        if let Transfer::Draining = directory.sessions[leader].transfer {
            return;
        }
        let authority = Authority::Forced;
        let planner =
            Planner { directory, shards: &cx.shards, leader, with_team: false, authority };
        if planner.eviction().is_none_or(|plan| self.reserve(cx, directory, plan).is_err()) {
            let refusal =
                Refusal::new(Reason::Full, format!("{why}, and no main scene can take it"));
            directory.sessions.send(&mut cx.shards, leader, PlayerOrder::Evict(refusal));
        }
    }

    /// Holds the places of a plan, and starts each mover's transfer.
    fn reserve(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        Plan { vacancy, arrival, movers, may_go_alone, authority }: Plan,
    ) -> Result<HeldPlaces, Refusal> {
        let members = Vec::from_iter(movers.iter().map(|&(member, _)| member));
        let players = Vec::from_iter(members.iter().map(|member| member.player));
        let (leader, scene, settings) = (members[0], vacancy.scene, vacancy.settings.clone());
        let is_forced = authority == Authority::Forced;
        let to =
            directory.instances.hold(&mut cx.shards, leader.zone, vacancy, &players, is_forced)?;
        if directory.instances.own_phase(to) {
            directory.sessions[leader].phases.push(to);
        }

        let may_veto = |member: &Identity| {
            let from = directory.instance_of(*member);
            let gave_the_order = authority == Authority::Rules
                && from.instance == directory.instance_of(leader).instance;
            from.settings.rules.is_some() && !is_forced && !gave_the_order
        };
        let vetoable = Vec::from_iter(members.iter().copied().filter(may_veto));
        let poll = (members.len() > 1 && !vetoable.is_empty()).then(|| {
            let poll = self.polls.open(members, vetoable.len(), may_go_alone);
            for &member in &vetoable {
                directory.sessions.send(
                    &mut cx.shards,
                    member,
                    PlayerOrder::AskForVeto(poll, scene),
                );
            }
            poll
        });

        // Everyone lands where the leader does. If the leader keeps its position, so do those who
        // are on the same map, and the others go to the spawn.
        let landing = arrival.landing(&settings, &mut cx.entropy);
        for (mover, grant) in movers {
            let landing = match landing.position {
                None if directory.map_of(mover) != directory.map_of(leader) => {
                    Arrival::at_spawn(landing.facing).landing(&settings, &mut cx.entropy)
                }
                _ => landing,
            };
            let held = Reservation { place: Place { instance: to, grant }, landing };
            match poll {
                _ if is_forced => force(cx, directory, mover, held),
                Some(poll) => directory.sessions[mover].transfer = Transfer::Polling(held, poll),
                None => {
                    let ask_about = vetoable.contains(&mover).then_some(scene);
                    leave(cx, directory, mover, Transfer::Switching(held), ask_about);
                }
            }
        }
        Ok(HeldPlaces { instance: directory.instances[to].instance, players })
    }
}

/// Tells a player's shard to let it go, and puts its transfer in the state `next`. A player who is
/// in its destination already jumps instead, which ends the transfer. The rules are first asked
/// about the scene `ask_about`, if there is one.
fn leave(
    cx: &mut Context,
    Directory { sessions, .. }: &mut Directory,
    mover: Identity,
    next: Transfer,
    ask_about: Option<SceneId>,
) {
    let here = sessions[mover].place.instance;
    let (transfer, order) = match next.reservation() {
        Some(held) if held.place.instance == here => {
            (Transfer::None, PlayerOrder::Jump(held.landing, ask_about))
        }
        _ => (next, PlayerOrder::Depart(ask_about)),
    };
    sessions[mover].transfer = transfer;
    sessions.send_step(&mut cx.shards, mover, order);
    sessions.release_orders(&mut cx.shards, mover);
}

/// Starts a forced transfer, in place of any that is under way.
fn force(cx: &mut Context, directory: &mut Directory, mover: Identity, held: Reservation) {
    let before = directory.sessions[mover].transfer;
    if directory.sessions[mover].destination().instance != held.place.instance {
        directory.cancel_transfer(cx, mover);
    }
    directory.sessions[mover].transfer = Transfer::Forced(held);
    match before {
        Transfer::None | Transfer::Polling(..) => {
            leave(cx, directory, mover, Transfer::Forced(held), None)
        }
        // The source has been told to let the player go already.
        Transfer::Switching(_) | Transfer::Forced(_) => {}
        Transfer::Draining => {
            directory.cancel_transfer(cx, mover);
            directory.sessions[mover].transfer = Transfer::Draining;
        }
    }
}

/// Whether a player may be in its instance or, during a transfer, in its destination.
fn may_stay(directory: &Directory, identity: Identity) -> bool {
    let (session, tables) = (&directory.sessions[identity], &directory.instances.tables);
    let (applicant, place) =
        (directory.applicant(identity, &session.rights), session.destination());
    let open = &directory.instances[place.instance];
    // A phase is a copy of a main scene's map, so it takes the right to be in that scene too.
    let is_in_phase =
        place.instance == session.place.instance && open.settings.kind == SceneKind::Phase;
    let map = directory.map_of(identity);
    let is_main = tables.scene(identity.zone, map).is_some_and(|map| map.kind == SceneKind::Main);
    !open.is_closing()
        && applicant.admit(&open.label, &open.settings, Requirement::AsBefore(place.grant)).is_ok()
        && (!is_in_phase || !is_main || applicant.may_return(tables, map))
}

fn place_holders(directory: &Directory, id: InstanceId) -> Vec<Identity> {
    let open = &directory.instances[id];
    open.places.iter().map(|&player| Identity { zone: open.instance.zone, player }).collect()
}
