//! The world's part in a transfer: choosing who goes, holding their places, and passing them on.

use tickshard_proto::wire::{self, Reason, Refusal, transfer::Destination};
use tickshard_proto::{InstanceId, PlayerId, SceneId, Time};

use super::access::check_conditions;
use super::instances::{Found, Label};
use super::players::Transit;
use super::targets::{Arrival, Authority, Choice, Target};
use super::{World, Write};
use crate::config::{EventKind, SceneKind, SceneSettings};
use crate::messages::{Handoff, Identity, Instance, PlayerOrder, ToShard};
use crate::scene::Pose;

/// A transfer whose places are held.
pub struct Reserved {
    pub instance: Instance,
    pub players: Vec<PlayerId>,
}

/// A transfer that has passed every check.
struct Plan {
    target: Target,
    found: Found,
    /// The one who asked comes first.
    movers: Vec<PlayerId>,
    /// The first is a driver who goes even if its passenger cannot.
    may_go_alone: bool,
    authority: Authority,
}

impl World {
    /// A client's request. Its answer is always an order: to depart, jump or cast, or a refusal.
    pub(super) fn request(
        &mut self,
        now: Time,
        identity: Identity,
        transfer: wire::Transfer,
        pose: Pose,
        has_cast: bool,
    ) {
        let outcome = self.plan_request(identity, transfer, pose).and_then(|plan| {
            let cast_time = self.settings_of(&plan.found).cast_time;
            let goes_home = matches!(transfer.destination, Some(Destination::Back(_)));
            if has_cast || goes_home || cast_time.is_zero() {
                return self.reserve(now, identity, plan).map(drop);
            }
            self.order(identity, PlayerOrder::Cast(transfer, cast_time));
            Ok(())
        });
        if let Err(refusal) = outcome {
            self.order(identity, PlayerOrder::RefuseTransfer(refusal));
        }
    }

    /// The backend's order. With no `choice`, the player goes back to its last main scene.
    pub fn transfer(
        &mut self,
        now: Time,
        identity: Identity,
        choice: Option<Choice>,
        team: bool,
        authority: Authority,
    ) -> Result<Reserved, Refusal> {
        self.reachable(identity)?;
        let plan = match choice {
            None => self.plan_home(identity, team, authority)?,
            Some(choice) => {
                let target =
                    self.chosen(identity, &Choice { for_team: team, ..choice }, authority)?;
                self.plan(identity, target, team, authority, false)?
            }
        };
        self.reserve(now, identity, plan)
    }

    /// Closes an instance, and sends home all who are in it or bound for it. False if there is none.
    pub fn close_instance(&mut self, now: Time, id: InstanceId) -> bool {
        let Some(entry) = self.instances.get(id) else { return false };
        let (zone, players) = (entry.instance.zone, entry.places.clone());
        self.instances.close(now, id);
        for identity in players.into_iter().map(|player| Identity { zone, player }) {
            if self.players[&identity].bound_for() == id {
                self.send_home(now, identity, "the scene was closed");
            }
        }
        true
    }

    /// Forces a player to its last main scene, or else to the first. If neither takes it, it is closed.
    pub(super) fn send_home(&mut self, now: Time, identity: Identity, why: &str) {
        let (zone, movers) = (identity.zone, vec![identity.player]);
        let home = self.homes(identity).into_iter().find_map(|target| {
            let found =
                self.instances.find(zone, target.scene, &target.wanted, &movers, &self.shards);
            Some((target, found.ok()?))
        });
        let plan = home.map(|(target, found)| Plan {
            target,
            found,
            movers,
            may_go_alone: false,
            authority: Authority::Forced,
        });
        if plan.is_none_or(|plan| self.reserve(now, identity, plan).is_err()) {
            let refusal =
                Refusal::new(Reason::Full, format!("{why}, and no main scene can take it"));
            self.order(identity, PlayerOrder::Evict(refusal));
        }
    }

    /// The source has let a player go. Its old place is freed, and it is handed to its new one.
    pub(super) fn departed(&mut self, now: Time, mut handoff: Box<Handoff>) {
        let identity = handoff.identity;
        self.note_last_main(identity, handoff.pose);
        let player = self.players.get_mut(&identity).expect("only an admitted player departs");
        let Transit { to, grounds, landing, waiting, .. } =
            player.transit.take().expect("a player departs when told to");
        let from = std::mem::replace(&mut player.instance, to);

        let entry = self.instances.held(to);
        player.grounds = grounds;
        if entry.settings.kind == SceneKind::Main {
            player.rights.waived = (!grounds.meets_conditions).then_some(entry.instance.scene);
        }
        handoff.pose = landing.pose(handoff.pose, &entry.settings.bounds);
        if entry.settings.kind != SceneKind::Phase {
            handoff.session.map = entry.instance.scene;
        }
        self.transfers[usize::from(entry.shard != self.instances.held(from).shard)] += 1;
        self.shards[entry.shard].orders.push_back(ToShard::Admit(to, handoff));
        self.store(Write::Event(EventKind::PlayerEntered, identity, entry.instance));
        if from != to {
            self.instances.free(now, from, identity.player);
        }
        waiting.into_iter().for_each(|order| self.order(identity, order));
    }

    /// Rules have vetoed a player's transfer, and its held place is freed. If it can no longer stay either,
    /// it goes home. False if a forced transfer or a drain has taken the place of the one that was vetoed.
    pub(super) fn vetoed(&mut self, now: Time, identity: Identity) -> bool {
        let player = self.players.get_mut(&identity).expect("only an admitted player is kept");
        let source = self.instances.held(player.instance);
        let kept = player.transit.take_if(|transit| !transit.forced && self.drain.is_none());
        let Some(Transit { to, waiting, .. }) = kept else {
            let depart = ToShard::Player(identity, PlayerOrder::Depart(None));
            self.shards[source.shard].orders.push_back(depart);
            return false;
        };
        if to != player.instance {
            self.instances.free(now, to, identity.player);
        }
        if !self.may_stay(identity) {
            self.send_home(now, identity, "the player cannot stay in its scene");
        }
        waiting.into_iter().for_each(|order| self.order(identity, order));
        true
    }

    fn plan_request(
        &self,
        identity: Identity,
        transfer: wire::Transfer,
        pose: Pose,
    ) -> Result<Plan, Refusal> {
        let refuse = |detail: &str| Err(Refusal::new(Reason::NotAllowed, detail));
        let team = self.teams.of(identity).map(|(_, team)| team);
        if transfer.team && team.is_none_or(|team| team.leader != identity.player) {
            return refuse("only a team's leader can move it");
        }
        let driver =
            team.and_then(|team| team.mounts.iter().find(|it| it.passenger == identity.player));
        if !transfer.team && driver.is_some_and(|mount| self.are_together(identity, mount.driver)) {
            return refuse("a passenger goes where its driver does");
        }
        let target = match transfer.destination {
            None => return Err(Refusal::new(Reason::NotFound, "the request names no destination")),
            Some(Destination::Back(_)) => {
                return self.plan_home(identity, transfer.team, Authority::Client);
            }
            Some(Destination::Portal(id)) => self.portal_target(identity, id, pose)?,
            Some(Destination::Scene(wire::SceneChoice { scene, line, guild })) => {
                let here = self.instances.held(self.players[&identity].instance).instance.scene;
                let scene = if scene == 0 { here } else { SceneId(scene) };
                self.chosen(
                    identity,
                    &Choice { scene, line, guild, ..Choice::default() },
                    Authority::Client,
                )?
            }
        };
        self.plan(identity, target, transfer.team, Authority::Client, false)
    }

    fn chosen(
        &self,
        identity: Identity,
        choice: &Choice,
        authority: Authority,
    ) -> Result<Target, Refusal> {
        let player = &self.players[&identity];
        self.target(
            identity,
            &player.rights,
            Some(self.instances.held(player.instance)),
            choice,
            authority,
        )
    }

    fn plan_home(
        &self,
        identity: Identity,
        team: bool,
        authority: Authority,
    ) -> Result<Plan, Refusal> {
        if self.instances.held(self.players[&identity].instance).settings.kind == SceneKind::Main {
            return Err(Refusal::new(Reason::NotAllowed, "the player is in a main scene already"));
        }
        let plans = self
            .homes(identity)
            .into_iter()
            .map(|home| self.plan(identity, home, team, authority, true));
        let is_full = |plan: &Result<Plan, Refusal>| {
            plan.as_ref().is_err_and(|it| it.reason() == Reason::Full)
        };
        plans.reduce(|first, next| if is_full(&first) { next } else { first }).unwrap_or_else(
            || {
                let detail =
                    "the player meets the conditions of neither its last main scene nor the first";
                Err(Refusal::new(Reason::Condition, detail))
            },
        )
    }

    /// Places on one copy for all who must go together, or for none.
    fn plan(
        &self,
        identity: Identity,
        target: Target,
        team: bool,
        authority: Authority,
        goes_home: bool,
    ) -> Result<Plan, Refusal> {
        let zone = identity.zone;
        let check = |movers: &[PlayerId]| {
            let found =
                self.instances.find(zone, target.scene, &target.wanted, movers, &self.shards)?;
            for &player in movers {
                self.check_mover(
                    Identity { zone, player },
                    identity,
                    &found,
                    authority,
                    goes_home,
                )?;
            }
            Ok(found)
        };

        let (mut movers, mut may_go_alone) = (vec![identity.player], false);
        if let Some((_, own)) = self.teams.of(identity) {
            if team {
                let mates = own
                    .identities()
                    .filter(|mate| *mate != identity && self.players.contains_key(mate));
                movers.extend(mates.map(|mate| mate.player));
            } else if let Some(mount) = own.mounts.iter().find(|it| it.driver == identity.player) {
                movers.extend(Some(mount.passenger).filter(|&it| self.are_together(identity, it)));
                may_go_alone = mount.driver_goes_alone;
            }
        }
        let found = match check(&movers) {
            Err(_) if may_go_alone => {
                movers.truncate(1);
                check(&movers)
            }
            found => found,
        }?;
        Ok(Plan { target, found, movers, may_go_alone, authority })
    }

    /// Whether one player may go where `leader` is going. Nobody's rights are lent to another.
    fn check_mover(
        &self,
        mover: Identity,
        leader: Identity,
        found: &Found,
        authority: Authority,
        goes_home: bool,
    ) -> Result<(), Refusal> {
        let refuse = |reason, what: &str| {
            Err(Refusal::new(reason, format!("player {} {what}", mover.player)))
        };
        let (player, to) = (&self.players[&mover], self.settings_of(found));
        let from = self.instances.held(player.instance);
        let (scene, label) = match found {
            Found::Open(id) => {
                (self.instances.held(*id).instance.scene, &self.instances.held(*id).label)
            }
            Found::ToOpen(scene, label, _) => (*scene, label),
        };
        let on_main_map = matches!(from.settings.kind, SceneKind::Main | SceneKind::Phase);
        if to.kind == SceneKind::Phase
            && !(on_main_map && self.map_of(mover) == self.map_of(leader))
        {
            return refuse(
                Reason::NotAllowed,
                "is not in the main scene that the phase is entered from",
            );
        }
        if authority == Authority::Forced {
            return Ok(());
        }
        if player.transit.is_some() {
            return refuse(Reason::Busy, "is in a transfer");
        }
        let is_there = from.instance.scene == scene && from.label == *label;
        let may_walk_in = match *label {
            Label::Line(_) => true,
            Label::Guild(guild) => player.rights.may_visit(guild),
            _ => false,
        };
        if authority == Authority::Client && !is_there && !may_walk_in {
            return refuse(Reason::NotAllowed, "may not enter there");
        }
        // The leader's home is one that it may enter.
        let returns = goes_home && (mover == leader || player.rights.waived == Some(scene));
        if returns || from.instance.scene == scene {
            Ok(())
        } else {
            check_conditions(to, mover, &player.rights)
        }
    }

    fn reserve(
        &mut self,
        now: Time,
        leader: Identity,
        Plan { target, found, movers, may_go_alone, authority }: Plan,
    ) -> Result<Reserved, Refusal> {
        let to = self.instances.hold(
            leader.zone,
            found,
            &movers,
            authority == Authority::Forced,
            &mut self.shards,
        )?;
        if self.instances.own(to) {
            self.players.get_mut(&leader).expect("it was checked").phases.push(to);
        }
        let forced = authority == Authority::Forced;
        let orderer = (authority == Authority::Rules).then(|| self.players[&leader].instance);
        let members: Vec<_> = movers.iter().map(|&player| Identity { player, ..leader }).collect();
        let may_be_vetoed = |mover: &Identity| {
            let from = self.players[mover].instance;
            !forced && orderer != Some(from) && self.instances.held(from).settings.rules.is_some()
        };
        let asked: Vec<_> = members.iter().copied().filter(may_be_vetoed).collect();
        let party = (members.len() > 1 && !asked.is_empty())
            .then(|| self.gather(&members, &asked, target.scene, may_go_alone));

        // All land where the one who asked does. If it stays on its map, so do those who share that.
        let landing = self.landing(target.arrival, to);
        for mover in members {
            let landing = match landing.position {
                None if self.map_of(mover) != self.map_of(leader) => {
                    self.landing(Arrival::at_spawn(landing.facing), to)
                }
                _ => landing,
            };
            let grounds = self.grounds(mover, &self.players[&mover].rights, to);
            let asked_about = asked.contains(&mover).then_some(target.scene);
            let player = self.players.get_mut(&mover).expect("it was checked");
            match &mut player.transit {
                Some(transit) => {
                    (transit.landing, transit.grounds, transit.forced) = (landing, grounds, true);
                    let given_up = std::mem::replace(&mut transit.to, to);
                    if given_up != to && given_up != player.instance {
                        self.instances.free(now, given_up, mover.player);
                    }
                }
                None if player.instance == to && party.is_none() => {
                    self.order(mover, PlayerOrder::Jump(landing, asked_about))
                }
                None => {
                    if party.is_none() {
                        self.order(mover, PlayerOrder::Depart(asked_about));
                    }
                    let player = self.players.get_mut(&mover).expect("it was checked");
                    player.transit =
                        Some(Transit { to, grounds, landing, forced, party, waiting: Vec::new() });
                }
            }
        }
        Ok(Reserved { instance: self.instances.held(to).instance, players: movers })
    }

    pub(super) fn settings_of<'a>(&'a self, found: &'a Found) -> &'a SceneSettings {
        match found {
            Found::Open(id) => &self.instances.held(*id).settings,
            Found::ToOpen(.., settings) => settings,
        }
    }

    fn are_together(&self, identity: Identity, other: PlayerId) -> bool {
        let other = self.players.get(&Identity { player: other, ..identity });
        other.is_some_and(|other| other.instance == self.players[&identity].instance)
    }
}
