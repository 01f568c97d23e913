//! The world: the directory of instances, rooms and players, which decides where each of them goes.
//!
//! [`World`] only routes. It takes messages from the shards, commands, the store's answers and a
//! cluster's events, and passes each to the parts that it concerns. It is a state machine with no
//! sockets, threads or clock, and is never on the path of a move, an input or a frame.

mod admission;
mod bars;
mod calls;
mod certificate;
pub mod command;
mod context;
pub mod directory;
mod dispatch;
mod drain;
#[cfg(test)]
mod fixture;
mod journal;
mod lobby;
mod logins;
pub mod matchmaking;
mod membership;
mod queries;
mod questions;
mod rooms;
mod rules_orders;
mod shards;
mod status;
mod targets;
pub mod ticket;
mod transfers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, RoomId, TeamId, Time, ZoneId};
use tickshard_rules::backend::BackendError;

pub use drain::DrainProgress;
pub use journal::{
    Batch, FromStore, GameEvent, Health, HostId, Lookup, LookupAnswer, MatchChanges, MatchRead,
    MatchRows, Outcome, Receipt, SavedPosition, SeatEvent, SeatWrite, StoreStats, Write, ZoneHost,
};
pub use logins::{Bequest, HeldPass};
pub use membership::{ClusterEvent, Peer, RoomToPlace};
pub use questions::{QuestionCounts, QuestionKey, QuestionToSend};
pub use rooms::{Arrival, StrayToLocate, launch_of};
pub use status::Status;
pub use ticket::FetchedKeys;

use crate::base::account::Account;
use crate::base::entropy::Entropy;
use crate::base::stats::Stats;
use crate::config::{Config, Reloaded, RoomTypes, Tls};
use crate::messages::{CallId, Identity, RulesAddress, Stray, ToShard, ToWorld};
use crate::room::{RoomOrder, SeatChange};
use bars::Bars;
use certificate::Certificate;
use command::{Caller, Command, CommandError, Reply, RulesOrigin, Team};
use context::Context;
use directory::{Directory, Transfer};
use dispatch::{Parts, dispatch};
use drain::Drain;
use journal::{Mode, Waiter};
use lobby::{Lobby, LobbyContext};
use logins::{LoginContext, Logins, WaitingStream};
use matchmaking::Matchmaking;
use membership::Membership;
use questions::Questions;
use rooms::{Rooms, Strays};
use transfers::Transfers;

/// A seat token names up to so many hosts beside its own.
const OTHER_HOSTS: usize = 2;

/// What a world needs to know of its server, beside the config.
pub struct Setup {
    pub shards: usize,
    /// Where players reach this host.
    pub address: String,
    pub entropy: Entropy,
    /// How many files the streams and the rooms may have open together.
    pub most_files: u64,
    /// What a cluster's hosts sign passes with, if they have no ticket secret.
    pub cluster_secret: Option<String>,
}

pub struct World {
    cx: Context,
    directory: Directory,
    logins: Logins,
    transfers: Transfers,
    rooms: Rooms,
    strays: Strays,
    lobby: Lobby,
    matchmaking: Matchmaking,
    questions: Questions,
    bars: Bars,
    membership: Membership,
    drain: Option<Drain>,
    /// How long rooms play on, and where players go, in a drain that does not say.
    drain_defaults: (Duration, Option<String>),
    certificate: Certificate,
    last_reload: Option<Reloaded>,
}

impl World {
    pub fn new(config: &Config, setup: Setup) -> Self {
        let mut matchmaking = Matchmaking::new(&config.matchmaking, &config.rooms);
        if config.database.is_none() {
            matchmaking.take_over();
        }
        Self {
            lobby: Lobby::new(config.matchmaking.teams),
            matchmaking,
            cx: Context::new(config, setup.shards, setup.entropy),
            directory: Directory::new(config.tables.clone()),
            logins: Logins::new(config, setup.cluster_secret.as_deref()),
            transfers: Transfers::default(),
            rooms: Rooms::new(config, setup.address, setup.most_files),
            strays: Strays::default(),
            questions: Questions::new(&config.webhook),
            bars: Bars::default(),
            membership: Membership::default(),
            drain: None,
            drain_defaults: (config.drain_within, config.drain_to.clone()),
            certificate: Certificate(config.tls.clone()),
            last_reload: None,
        }
    }

    /// Sets the time of the calls that follow, and the wall clock.
    pub fn set_time(&mut self, now: Time, since_1970: Duration) {
        (self.cx.now, self.cx.since_1970) = (now, since_1970);
    }

    /// Takes what the store has kept from an earlier run.
    pub fn restore(&mut self, bars: Vec<(Identity, Duration)>, teams: Vec<(TeamId, Team)>) {
        bars.into_iter().for_each(|(player, left)| self.bars.set(player, self.cx.now + left));
        for (id, team) in teams {
            self.lobby.restore_team(self.cx.now, &team);
            self.directory.load_team(&mut self.cx, id, team);
        }
    }

    /// These rooms are being rebuilt, and each will have its [`Arrival`].
    pub fn expect_rooms(&mut self, rooms: impl IntoIterator<Item = RoomId>) {
        self.rooms.expect(rooms);
    }

    pub fn handle_arrival(&mut self, arrival: Arrival) {
        let Self { cx, directory, rooms, .. } = self;
        for player in rooms.handle_arrival(cx, &mut directory.sessions, arrival) {
            self.bars.apply_to_seats(cx, rooms.seats(), player);
            self.logins.lookups.refresh(self.membership.is_cluster().then_some(player));
        }
        self.settle();
    }

    /// Sends the players in scenes back to this address, where the next process will take them.
    pub fn begin_hand_over(&mut self, secret: &str) {
        let now = self.cx.now;
        self.logins.sign_for_successor(secret);
        self.matchmaking.step_down(&mut self.cx);
        (0..self.cx.shards.count())
            .for_each(|shard| self.cx.shards.send(shard, ToShard::StopAccepting));
        self.transfers.evacuate(&mut self.cx, &mut self.directory);
        self.drain.insert(Drain::new(now, now)).end_in_hand_over(now, self.rooms.address().into());
        self.settle();
    }

    /// Returns the passes of a [`Bequest`], and what this process needs if it has to carry on.
    pub fn end_hand_over(&mut self) -> (Vec<HeldPass>, Option<Reloaded>) {
        let passes = self.drain.as_mut().map(|drain| self.logins.bequeath(&self.cx, drain));
        (passes.unwrap_or_default(), self.last_reload.take())
    }

    pub fn inherit(&mut self, bequest: Bequest) {
        self.logins.inherit(self.cx.since_1970, bequest);
    }

    /// Has a single host's instances count on from `last`.
    pub fn count_instances_from(&mut self, last: InstanceId) {
        self.directory.instances.restart(self.cx.now, last);
    }

    pub fn handle_message(&mut self, shard: usize, message: ToWorld) {
        let Self { cx, directory, transfers, rooms, .. } = self;
        match message {
            ToWorld::Login { detached, login } => {
                let (logins, parts) = &mut self.logins();
                logins.handle_login(parts, WaitingStream { shard, detached }, *login)
            }
            ToWorld::Exited { identity, pose, logged_out } => {
                let (logins, parts) = &mut self.logins();
                logins.handle_exit(parts, identity, pose, logged_out)
            }
            ToWorld::Positions(all) => {
                all.into_iter().for_each(|(player, pose)| directory.save_position(cx, player, pose))
            }
            ToWorld::DeliveryReport(zone, report) => {
                directory.sessions.report_delivery(cx, zone, report)
            }

            ToWorld::Request { identity, transfer, from, has_cast } => {
                transfers.handle_request(cx, directory, identity, (transfer, &from), has_cast)
            }
            ToWorld::VetoAnswer(poll, member, veto) => {
                transfers.handle_poll_answer(cx, directory, (poll, member), veto)
            }
            ToWorld::Vetoed(identity) => transfers.handle_veto(cx, directory, identity),
            ToWorld::Departed(handoff) => match directory.sessions[handoff.identity].transfer {
                Transfer::Draining => {
                    let (logins, parts) = &mut self.logins();
                    logins.handle_evacuee(parts, *handoff)
                }
                _ => transfers.handle_departure(cx, directory, handoff),
            },

            // A client that is being sent away asks again where it arrives.
            ToWorld::Lobby(..) if self.drain.is_some() => {}
            ToWorld::Lobby(player, request) => {
                let (lobby, parts) = &mut self.lobby();
                lobby.handle_request(parts, player, *request)
            }

            ToWorld::RulesOrder(instance, order) => {
                let command = rules_orders::command_for(directory, instance, &order);
                let caller = Caller::Rules(RulesOrigin { shard, instance, order });
                match command {
                    Ok(Some(command)) => self.execute(caller, command),
                    Ok(None) => {}
                    Err(refusal) => cx.reply(caller, Err(refusal.into())),
                }
            }
            ToWorld::ForBackend(rules, outgoing) => {
                let emitter = RulesAddress { shard, rules };
                for content in outgoing {
                    match content.key {
                        Some(_) => cx.store(Write::GameEvent(GameEvent { emitter, content })),
                        None => self.questions.ask(cx, emitter, content),
                    }
                }
            }
            ToWorld::RulesFailed(id, cause) => {
                transfers.handle_rules_failure(cx, directory, id, cause)
            }

            ToWorld::Join(join) => self.strays.handle(
                cx,
                rooms,
                (shard, Stray::Join(join)),
                self.membership.is_cluster(),
            ),
            ToWorld::StrayHello(hello) => self.strays.handle(
                cx,
                rooms,
                (shard, Stray::Hello(hello)),
                self.membership.is_cluster(),
            ),
            ToWorld::RoomStage(id, stage) => cx.store(Write::Stage(id, stage)),
            ToWorld::Seat(id, update) => {
                let has_left = matches!(update.change, SeatChange::Left);
                let is_new = matches!(update.change, SeatChange::Given { .. });
                let player = rooms.handle_seat(cx, &mut directory.sessions, id, *update);
                if is_new {
                    self.bars.apply_to_seats(cx, rooms.seats(), player);
                } else if has_left && self.membership.is_cluster() {
                    cx.store(Write::Unseat(id, player));
                }
            }
            ToWorld::RoomPresence(id, seats) => cx.store(Write::Presence(id, seats)),
            ToWorld::RoomNotice(id, notice) => rooms.listings.handle_notice(id, *notice),
            ToWorld::RoomAnswer(id, request, answer) => {
                rooms.handle_answer(cx, id, request, *answer)
            }
            ToWorld::RoomResult(id, result) => rooms.handle_result(cx, id, result),
            ToWorld::RoomEnded(id) => rooms.handle_end(cx, &mut directory.sessions, id),

            ToWorld::Answer(call, answer) => {
                cx.reply(Caller::Api(call), queries::complete(directory, rooms.seats(), *answer))
            }
            ToWorld::Stats(stats) => {
                cx.shards.update(shard, *stats);
                self.logins.crowd.handle_report(self.cx.now)
            }
            ToWorld::RulesLog(rules, line) => status::log_for_rules(rules, &line),
            ToWorld::Notice(notice) => status::log_notice(shard, &notice),
        }
        self.settle();
    }

    /// Takes a command from the control plane. [`poll_reply`](Self::poll_reply) gives its reply,
    /// at once or later.
    pub fn handle_command(&mut self, call: CallId, command: Command) {
        match command {
            Command::SetTeam(..) | Command::DissolveTeam(_)
                if self.membership.is_cluster() && self.drain.is_some() =>
            {
                self.cx.reply(Caller::Api(call), Err(CommandError::ZoneMoving))
            }
            command => self.execute(Caller::Api(call), command),
        }
        self.settle();
    }

    pub fn handle_store(&mut self, answer: FromStore) {
        match answer {
            FromStore::Committed(mut receipt) => {
                if let Ok(Receipt { accounts, changes, .. }) = &mut receipt {
                    let MatchChanges { entrants, listings } = std::mem::take(changes);
                    self.rooms.handle_accounts(accounts);
                    self.lobby.handle_entries(&self.directory, Some(Vec::from_iter(entrants)));
                    self.matchmaking.handle_listings(Some(Vec::from_iter(listings)));
                }
                for (player, left) in self.cx.journal.handle_commit(self.cx.now, receipt) {
                    let affected = (&mut self.directory.sessions, self.rooms.seats());
                    self.bars.sync(&mut self.cx, affected, player, left);
                }
                self.route_outcomes();
            }
            FromStore::LookedUp(asked, Ok(answer)) => self.handle_lookup(&asked, answer),
            FromStore::Registered(asked, numbers) => {
                let (logins, parts) = &mut self.logins();
                logins.handle_registration(parts, &asked, &numbers);
            }
            FromStore::LookedUp(asked, Err(error)) => {
                let (logins, parts) = &mut self.logins();
                logins.handle_failed_lookup(parts, asked, &error);
            }
            FromStore::Read(MatchRead::EntriesOf(_), rows) => {
                let (lobby, parts) = &mut self.lobby();
                lobby.handle_read(parts, rows);
            }
            FromStore::Read(asked, rows) => self.matchmaking.handle_read(&mut self.cx, asked, rows),
        }
        self.settle();
    }

    /// Takes the backend's answer to a question from [`poll_question`](Self::poll_question).
    pub fn handle_answer(&mut self, key: QuestionKey, answer: Result<String, BackendError>) {
        self.questions.handle_answer(&mut self.cx, key, answer);
    }

    /// Takes what came of a fetch that [`poll_key_fetch`](Self::poll_key_fetch) asked for.
    pub fn handle_ticket_keys(&mut self, fetched: FetchedKeys) {
        let (logins, parts) = &mut self.logins();
        logins.handle_keys(parts, fetched);
        self.settle();
    }

    pub fn handle_cluster(&mut self, event: ClusterEvent) {
        let Self { cx, directory, rooms, bars, membership, .. } = self;
        let lookups = &mut self.logins.lookups;
        match event {
            ClusterEvent::Joined(host) => {
                membership.join(host);
                cx.journal.reset_health();
                let base = host.instance_base(u32::from_le_bytes(cx.entropy.bytes()));
                directory.instances.restart(cx.now, base);
                directory.teams = Default::default();
                rooms.forget_seats_elsewhere();
                self.logins.forget_positions();
                self.drain.take_if(|drain| drain.time_to_exit(cx.now).is_none());
            }
            ClusterEvent::LeaseLost => {
                membership.lose_lease();
                self.begin_drain(Duration::ZERO);
            }
            ClusterEvent::Peers(peers) => {
                let willing = peers.iter().filter(|peer| peer.load.is_some());
                // The newest hosts are the last that a rolling upgrade replaces.
                rooms.other_hosts =
                    willing.rev().take(OTHER_HOSTS).map(|peer| peer.address.clone()).collect();
                membership.set_peers(peers);
                lookups.retry();
            }
            ClusterEvent::ZoneAssigned(zone, teams) => {
                if membership.add_zone(zone) {
                    tracing::info!(zone = zone.0, teams = teams.len(), "this host has a zone");
                    self.restore(Vec::new(), teams);
                }
            }
            ClusterEvent::PlayersChanged(players) => {
                lookups.refresh_known(players, &directory.sessions, rooms.seats(), bars)
            }
            ClusterEvent::RoomPlaced(origin, refusal) => {
                membership.handle_room_placed();
                if let Some(refusal) = refusal {
                    cx.reply(Caller::Rules(origin), Err(refusal.into()));
                }
            }
            ClusterEvent::Located(stray, found) => {
                self.strays.handle_located(cx, rooms, stray, found)
            }
            ClusterEvent::Replied(call, reply) => cx.answer(call, *reply),
            ClusterEvent::Matchmaker(owner) => self.handle_matchmaker(owner),
            ClusterEvent::EntriesChanged(players) => self.lobby.handle_entries(directory, players),
            ClusterEvent::ListingsChanged(rooms) => self.matchmaking.handle_listings(rooms),
        }
        self.settle();
    }

    /// Does what is due. Call it at least once a second, and at [`poll_timeout`](Self::poll_timeout).
    pub fn handle_timeout(&mut self) {
        self.questions.handle_timeout(&mut self.cx);
        self.transfers.review_rights(&mut self.cx, &mut self.directory);
        self.directory.instances.handle_timeout(self.cx.now, &mut self.cx.shards);
        let (logins, parts) = &mut self.logins();
        logins.handle_timeout(parts);
        self.bars.handle_timeout(self.cx.now);
        self.cx.calls.handle_timeout(self.cx.now);
        self.settle();
        let has_zones = self.drain.is_none();
        let (lobby, parts) = &mut self.lobby();
        lobby.handle_timeout(parts, has_zones);
        // A withdrawal reaches the matchmaker before that makes a match.
        self.settle();
        self.matchmaking.handle_timeout(&mut self.cx);
        self.settle();
        self.rooms.listings.flush(&mut self.cx);
        if let Some(drain) = &mut self.drain {
            let players = self.directory.sessions.count();
            drain.handle_timeout(&mut self.cx, players, &mut self.rooms, &mut self.membership);
        }
    }

    /// Open instances and rooms keep the settings that they were opened with, but for the game's own.
    /// Returns the keys whose changes take a restart.
    pub fn reload(&mut self, reloaded: Reloaded) -> Vec<String> {
        self.last_reload = Some(reloaded.clone());
        let Reloaded { tables, rooms, matchmaking, tls, mut needs_restart } = reloaded;
        tracing::info!("the tables and the room types were reloaded");
        self.directory.instances.reload(&mut self.cx.shards, tables);
        self.lobby.reload(matchmaking.teams);
        self.matchmaking.reload(&mut self.cx, &matchmaking, &rooms);
        self.rooms.reload(&mut self.cx, rooms);
        match tls {
            Some(tls) => self.certificate.replace(&mut self.cx.shards, tls),
            None => needs_restart.extend(self.certificate.0.is_some().then(|| "tls".into())),
        }
        if !needs_restart.is_empty() {
            let keys = needs_restart.join(", ");
            tracing::warn!(keys, "these keys have changed, and take effect only at a restart");
        }
        needs_restart
    }

    pub fn renew_certificate(&mut self, old: &Tls, new: Tls) {
        self.certificate.renew(&mut self.cx.shards, old, new);
    }

    /// The orders for a shard. Those that its channel cannot take yet are left here.
    pub fn poll_orders(&mut self, shard: usize) -> &mut VecDeque<ToShard> {
        self.cx.shards.orders(shard)
    }

    pub fn poll_reply(&mut self) -> Option<(CallId, Result<Reply, CommandError>)> {
        self.cx.replies.pop_front()
    }

    /// The next batch for the store, which is to be answered with [`FromStore::Committed`].
    pub fn poll_batch(&mut self) -> Option<Batch> {
        let mode = match &self.drain {
            Some(drain) if self.membership.has_lost_lease() => {
                Mode::LeaseLost { have_rooms_ended: self.rooms.have_ended(drain.hung_shards()) }
            }
            Some(drain) if self.rooms.count() == 0 || drain.is_hand_over() => Mode::Finishing,
            _ => Mode::Serving,
        };
        let batch = self.cx.journal.poll_batch(self.cx.now, self.cx.since_1970, mode);
        self.route_outcomes();
        self.settle();
        batch
    }

    /// The next lookup for the store, which is to be answered with [`FromStore::LookedUp`].
    pub fn poll_lookup(&mut self) -> Option<Lookup> {
        self.logins.lookups.poll(&self.membership)
    }

    /// The next new accounts for the store, which are to be answered with [`FromStore::Registered`].
    pub fn poll_registration(&mut self) -> Option<Vec<Account>> {
        self.logins.lookups.poll_registration()
    }

    /// The next read of entries or listings, which is to be answered with [`FromStore::Read`].
    pub fn poll_match_read(&mut self) -> Option<MatchRead> {
        self.matchmaking.poll_read(self.cx.now).or_else(|| self.lobby.poll_read(self.cx.now))
    }

    /// The next question of the rules to post to the backend.
    pub fn poll_question(&mut self) -> Option<QuestionToSend> {
        self.questions.poll(self.cx.now)
    }

    /// Returns true when the keys at `ticket_jwks_url` are to be fetched.
    pub fn poll_key_fetch(&mut self) -> bool {
        self.logins.key_fetches.poll(self.cx.now)
    }

    /// When the next question times out, a crowd's logins are tried again, or a match may be made.
    /// Nothing else needs more than a second's precision.
    pub fn poll_timeout(&self) -> Option<Time> {
        let matches = self.matchmaking.due(&self.cx);
        [self.questions.due(), self.logins.crowd.due(), self.lobby.due(), matches]
            .into_iter()
            .flatten()
            .min()
    }

    /// The next command of the world's own for the cluster to route, to be answered with
    /// [`ClusterEvent::Replied`].
    pub fn poll_call(&mut self) -> Option<(CallId, Command)> {
        self.membership.poll_call()
    }

    /// The next room for the cluster to place, to be answered with [`ClusterEvent::RoomPlaced`].
    pub fn poll_room_to_place(&mut self) -> Option<RoomToPlace> {
        self.membership.poll_room_to_place()
    }

    /// The next client whose room is to be looked for, to be answered with [`ClusterEvent::Located`].
    pub fn poll_stray(&mut self) -> Option<StrayToLocate> {
        self.strays.poll()
    }

    /// The rooms that this host wants to be rid of.
    pub fn rooms_to_move(&self) -> Vec<RoomId> {
        let time_left = self.drain.as_ref().and_then(|drain| drain.time_to_exit(self.cx.now));
        let may_move =
            time_left.is_some_and(|left| !left.is_zero()) && !self.membership.has_lost_lease();
        if may_move { self.rooms.open_ids() } else { Vec::new() }
    }

    /// Returns the room types, unless this host takes no rooms. If it does, it [expects](Self::expect_rooms) these.
    pub fn welcome_rooms(&mut self, rooms: Vec<RoomId>) -> Option<RoomTypes> {
        let takes_rooms = self.drain.is_none() && self.rooms.has_space_for(&self.cx, rooms.len());
        takes_rooms.then(|| self.rooms.expect(rooms)).map(|()| self.rooms.types().clone())
    }

    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// For the simulator's tests, which falsify the directory to see the audits catch it.
    #[cfg(test)]
    pub fn directory_mut(&mut self) -> &mut Directory {
        &mut self.directory
    }

    pub fn has_zone(&self, zone: ZoneId) -> bool {
        self.membership.has_zone(zone)
    }

    pub fn has_room(&self, id: RoomId) -> bool {
        self.rooms.shard_of(id).is_ok() || self.rooms.is_arriving(id)
    }

    /// The latest report of each shard.
    pub fn shard_stats(&self) -> impl Iterator<Item = &Stats> {
        self.cx.shards.stats()
    }

    /// The writes that a server would lose if it had to stop now.
    pub fn unstored(&self) -> impl Iterator<Item = &Write> {
        self.cx.journal.unstored()
    }

    pub fn status(&self) -> Status {
        let Self { cx, directory, rooms, logins, membership, .. } = self;
        let drain = self.drain.as_ref().map_or(DrainProgress::NotDone, |drain| {
            drain.progress(cx, directory.sessions.count(), rooms, logins.has_waiting())
        });
        let time_to_exit = self.drain.as_ref().and_then(|drain| drain.time_to_exit(cx.now));
        let is_idle = drain == DrainProgress::Done && !logins.lookups.is_under_way();
        Status {
            at: cx.now,
            shards: cx.shards.stats().cloned().collect(),
            load: cx.shards.mean_load(),
            players: directory.sessions.count(),
            rooms: rooms.count(),
            handoffs: self.transfers.counts(),
            results: rooms.results().clone(),
            queues: self.matchmaking.stats(),
            store: cx.journal.stats(),
            questions: self.questions.counts(),
            time_to_exit,
            drain,
            has_lost_lease: membership.has_lost_lease(),
            may_rejoin: membership.has_lost_lease() && is_idle && time_to_exit.is_none(),
            zones: membership.zones(),
            tables: directory.instances.tables.clone(),
            tls: self.certificate.0.clone(),
        }
    }

    fn execute(&mut self, caller: Caller, command: Command) {
        if let Command::Kick { player, .. } = command {
            self.logins.revoke_inherited(player);
        }
        let Self { cx, directory, transfers, rooms, bars, matchmaking, membership, .. } = self;
        let is_draining = self.drain.is_some();
        let parts =
            Parts { cx, directory, transfers, rooms, bars, matchmaking, membership, is_draining };
        let reply = match command {
            Command::Drain { within, redirect } => {
                Some(self.drain_and_exit(within, redirect).map(Reply::TimeLeft))
            }
            command => dispatch(parts, caller.clone(), command).transpose(),
        };
        reply.into_iter().for_each(|reply| self.cx.reply(caller.clone(), reply));
    }

    /// Takes the steps that the last input has led to between the world's own parts.
    fn settle(&mut self) {
        loop {
            if let Some(change @ (player, _)) = self.directory.changes.pop_front() {
                let may_have_entry = self.matchmaking.may_have_entry(player);
                let (lobby, parts) = &mut self.lobby();
                lobby.handle_session(parts, change, may_have_entry);
            } else if let Some((call, reply)) = self.cx.calls.poll_reply(self.cx.now) {
                if let Some(reply) = self.matchmaking.handle_reply(&mut self.cx, call, reply) {
                    let (lobby, parts) = &mut self.lobby();
                    lobby.handle_reply(parts, call, reply);
                }
            } else if let Some((call, command)) = self.cx.calls.unsent.pop_front() {
                let is_here =
                    matches!(command, Command::Matchmaking(_)) && self.matchmaking.is_here();
                match is_here || !self.membership.is_cluster() {
                    true => self.execute(Caller::Api(call), command),
                    false => self.membership.route(call, command),
                }
            } else {
                return;
            }
        }
    }

    /// Tells those who have waited for writes what has become of them.
    fn route_outcomes(&mut self) {
        let Self { cx, directory, rooms, .. } = self;
        while let Some((RulesAddress { shard, rules }, outcomes)) = cx.journal.poll_game_outcomes()
        {
            cx.shards.send(shard, ToShard::FromBackend(rules, outcomes));
        }
        while let Some((waiter, outcome)) = cx.journal.poll_outcome() {
            match (waiter, outcome) {
                (Waiter::Call(call), outcome) => cx.release_reply(call, outcome),
                // Another host may have barred the player while its seat was being stored.
                (Waiter::Newcomer(player), _) => {
                    self.logins.lookups.refresh(self.membership.is_cluster().then_some(player))
                }
                (Waiter::NewRoom(id), outcome) => {
                    for player in rooms.handle_stored(cx, &mut directory.sessions, id, outcome) {
                        self.bars.apply_to_seats(cx, rooms.seats(), player);
                        // Another host may have barred the player while the room was being stored.
                        self.logins.lookups.refresh(self.membership.is_cluster().then_some(player));
                    }
                }
                (Waiter::Result(id, shard), outcome) => {
                    let stored = outcome == Outcome::Stored;
                    cx.shards.send(shard, ToShard::Room(id, RoomOrder::TellResult { stored }));
                }
                (Waiter::Team(id), Outcome::Taken) if directory.unload_team(cx, id).is_some() => {
                    tracing::warn!(
                        team = id.0,
                        "a team is dissolved, since one of another zone has its id"
                    )
                }
                (Waiter::Team(_), _) => {}
                (Waiter::Matchmaker(write), outcome) => {
                    self.matchmaking.handle_outcome(cx, write, outcome)
                }
            }
        }
    }

    fn handle_lookup(&mut self, asked: &Lookup, answer: LookupAnswer) {
        let LookupAnswer { numbers, positions, zone_hosts, bars, mut seats } = answer;
        let mut away = BTreeMap::new();
        for (zone, host) in zone_hosts {
            match host {
                ZoneHost::Here(teams) => {
                    self.handle_cluster(ClusterEvent::ZoneAssigned(zone, teams))
                }
                host => _ = away.insert(zone, host),
            }
        }
        // The store has read nothing about the players of the zones that are away.
        let read = asked.logins.iter().filter(|player| !away.contains_key(&player.zone));
        let read = BTreeSet::from_iter(read.chain(&asked.changed).copied());
        let Self { cx, directory: Directory { sessions, .. }, rooms, membership, .. } = self;
        for player in read.into_iter().filter(|_| membership.is_cluster()) {
            let seats = seats.remove(&player).filter(|_| membership.has_zone(player.zone));
            rooms.set_seats_elsewhere(cx, sessions, player, seats.unwrap_or_default());
            let left = bars.get(&player).copied().unwrap_or_default();
            self.bars.sync(cx, (sessions, rooms.seats()), player, left);
        }
        let (logins, parts) = &mut self.logins();
        logins.handle_lookup(parts, asked, positions, &numbers, &away);
    }

    /// Takes the store's word on which host of the cluster has the matchmaker.
    fn handle_matchmaker(&mut self, owner: Option<HostId>) {
        if self.membership.set_matchmaker(owner) {
            self.lobby.handle_new_matchmaker();
        }
        match (owner == Some(self.membership.host()), &self.drain) {
            (true, None) => self.matchmaking.take_over(),
            (true, Some(_)) => self.cx.store(Write::ReleaseMatchmaker),
            (false, _) => self.matchmaking.step_down(&mut self.cx),
        }
    }

    fn lobby(&mut self) -> (&mut Lobby, LobbyContext<'_>) {
        let Self { cx, directory, rooms, lobby, .. } = self;
        (lobby, LobbyContext { cx, directory, seats: rooms.seats() })
    }

    /// The logins, and the other parts that a login passes through.
    fn logins(&mut self) -> (&mut Logins, LoginContext<'_>) {
        let Self { cx, directory, transfers, rooms, bars, membership, drain, .. } = self;
        let drain = drain.as_mut();
        (
            &mut self.logins,
            LoginContext { cx, directory, transfers, rooms, bars, membership, drain },
        )
    }

    /// Returns how long rooms have left. Players go to `redirect`, or else where they have been
    /// going, or else where the config says.
    fn drain_and_exit(
        &mut self,
        within: Option<Duration>,
        redirect: Option<String>,
    ) -> Result<Duration, CommandError> {
        let (now, (default_within, default_redirect)) = (self.cx.now, &self.drain_defaults);
        let earlier = self.drain.as_ref().filter(|drain| drain.time_to_exit(now).is_some());
        let fallback = earlier.map_or(default_redirect.as_deref(), Drain::redirect);
        let (within, redirect) =
            (within.unwrap_or(*default_within), redirect.or(fallback.map(Into::into)));
        if redirect.is_some() && !self.logins.can_sign_passes() {
            return Err(CommandError::CannotRedirect);
        }
        if earlier.is_none() {
            let (players, rooms) = (self.directory.sessions.count(), self.rooms.count());
            tracing::info!(players, rooms, deadline_s = within.as_secs(), redirect, "draining");
        }
        let drain = self.begin_drain(within);
        drain.end_in_exit(redirect);
        Ok(drain.time_to_exit(now).unwrap_or_default())
    }

    fn begin_drain(&mut self, within: Duration) -> &mut Drain {
        let (now, deadline) = (self.cx.now, self.cx.now + within);
        let drain = self.drain.get_or_insert_with(|| {
            self.transfers.evacuate(&mut self.cx, &mut self.directory);
            self.rooms.listings.close_all();
            if !self.membership.is_cluster() {
                let why = Refusal::new(Reason::Shutdown, self.membership.why_leaving());
                self.matchmaking.close(&mut self.cx, why);
            } else if self.matchmaking.is_here() {
                self.matchmaking.step_down(&mut self.cx);
                self.cx.store(Write::ReleaseMatchmaker);
            }
            Drain::new(now, deadline)
        });
        drain.hasten(deadline);
        drain
    }
}
