//! Logins, from the ticket to the player's exit: who may come in, where to, and how it leaves.
//!
//! A login is verified, looked up in the store, and admitted, which is the order of the methods
//! below. A second login waits until the first has left its scene. So a player is never in two
//! scenes, and no message about the old stream can arrive after the new stream is in.

mod bequest;
mod credentials;
mod crowd;
mod entrance;
mod key_fetches;
mod lookups;
mod pass;
mod pending;
mod recent;
mod resume_token;
mod unnumbered;

use std::collections::BTreeMap;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{SceneId, ZoneId};

pub use pending::WaitingStream;

use super::admission::Rights;
use super::bars::Bars;
use super::command::Caller;
use super::context::Context;
use super::directory::{Directory, Searches, SessionChange};
use super::drain::{Drain, Evacuee};
use super::journal::{HostId, Lookup, SavedPosition, Write, ZoneHost};
use super::membership::Membership;
use super::rooms::Rooms;
use super::shards::Pressure;
use super::ticket::FetchedKeys;
use super::transfers::Transfers;
use crate::base::account::{Account, Numbers};
use crate::base::store_error::StoreError;
use crate::config::Config;
use crate::messages::{Handoff, Identity, PlayerOrder, Standpoint, gone};
use crate::scene::{Author, PlayerProfile, Pose, Undelivered};
pub use bequest::{Bequest, HeldPass};
use credentials::Credentials;
use crowd::Crowd;
use key_fetches::KeyFetches;
use lookups::{Lookups, Resolved};
use pass::Voucher;
use pending::PendingLogin;
use recent::{LastSeen, RecentPlayers, Reentry};

/// The other parts of the world that a login changes or reads.
pub struct LoginContext<'a> {
    pub cx: &'a mut Context,
    pub directory: &'a mut Directory,
    pub transfers: &'a mut Transfers,
    pub drain: Option<&'a mut Drain>,
    pub rooms: &'a Rooms,
    pub bars: &'a Bars,
    pub membership: &'a Membership,
}

impl LoginContext<'_> {
    /// A cluster's host that drains need know nothing of a login, since the next host looks it up.
    fn is_leaving_cluster(&self) -> bool {
        self.membership.is_cluster() && self.drain.is_some()
    }
}

pub struct Logins {
    credentials: Credentials,
    pub key_fetches: KeyFetches,
    pub lookups: Lookups,
    recent: RecentPlayers,
    pub crowd: Crowd,
    /// The second logins, each of which waits for its player's first to exit.
    successors: AHashMap<Identity, PendingLogin>,
    /// The resume tokens and the passes of the last process's players, and when those expire.
    inherited: (AHashMap<Identity, HeldPass>, Duration),
}

impl Logins {
    pub fn new(config: &Config, cluster_secret: Option<&str>) -> Self {
        let (lookups, recent, crowd, successors) = Default::default();
        let key_fetches = KeyFetches::new(config.ticket_jwks_url.is_some());
        Self {
            credentials: Credentials::new(config, cluster_secret),
            key_fetches,
            lookups,
            recent,
            crowd,
            successors,
            inherited: Default::default(),
        }
    }

    /// Verifies a login. One that may be signed with a new key waits for the keys to be fetched.
    pub fn handle_login(
        &mut self,
        parts: &mut LoginContext<'_>,
        stream: WaitingStream,
        login: wire::Login,
    ) {
        if let Some(resume) = credentials::as_resume(&login) {
            return self.resume(parts, stream, resume);
        }
        let (now, since_1970) = (parts.cx.now, parts.cx.since_1970);
        match self.credentials.check(since_1970, login.credential.as_ref()) {
            Err(refusal)
                if self.key_fetches.is_worth_waiting(now)
                    && self.credentials.lacks_key(&login, &refusal) =>
            {
                self.key_fetches.wait(now, (stream, login))
            }
            checked => self.handle_checked(parts, (stream, login), checked),
        }
    }

    /// Takes the keys of `ticket_jwks_url`, and verifies the logins that have waited for them.
    pub fn handle_keys(&mut self, parts: &mut LoginContext<'_>, fetched: FetchedKeys) {
        let has_failed = matches!(fetched, FetchedKeys::Failed { .. });
        self.credentials.tickets.handle_fetch(fetched);
        for (stream, login) in self.key_fetches.handle_fetch(parts.cx.now, has_failed) {
            let checked = self.credentials.check(parts.cx.since_1970, login.credential.as_ref());
            self.handle_checked(parts, (stream, login), checked);
        }
    }

    /// Refuses a login, or has the store find its player's number if that takes the store.
    fn handle_checked(
        &mut self,
        parts: &mut LoginContext<'_>,
        (stream, login): (WaitingStream, wire::Login),
        checked: Result<Voucher, Refusal>,
    ) {
        if let Err(refusal) = &checked
            && self.key_fetches.has_failed()
            && self.credentials.lacks_key(&login, refusal)
        {
            let detail = "the server cannot fetch the ticket's key; try again shortly";
            return stream.refuse(&mut parts.cx.shards, Refusal::new(Reason::Overloaded, detail));
        }
        let verified = checked.and_then(|voucher| {
            let Rights { account, signed, private, .. } = voucher.rights.clone();
            let profile = PlayerProfile::new(login.profile.unwrap_or_default(), signed)?;
            Ok((profile.with_secrets(account, private), voucher))
        });
        let (profile, voucher) = match verified {
            Ok(verified) => verified,
            Err(refusal) => return stream.refuse(&mut parts.cx.shards, refusal),
        };
        let (was_playing, line) = (voucher.last_main.is_some(), login.line);
        let named = Some(SceneId(login.scene)).filter(|scene| scene.0 != 0);
        let scene =
            if login.no_scene || voucher.lobby.no_scene { Some(SceneId::NONE) } else { named };
        let login =
            PendingLogin { stream, voucher, profile, scene, line, was_playing, waits_until: None };
        if login.account().is_some() && !parts.is_leaving_cluster() {
            self.lookups.wait_for_number(parts.cx.now, login);
        } else {
            self.look_up(parts, login);
        }
    }

    /// A single host asks the store only about a player that it does not know. In a cluster, only
    /// the store knows a player's zone, bar and seats.
    fn look_up(&mut self, parts: &mut LoginContext<'_>, login: PendingLogin) {
        let player = login.identity();
        if let Err(refusal) = parts.bars.check(parts.cx.now, player) {
            return login.stream.refuse(&mut parts.cx.shards, refusal);
        }
        let is_known =
            parts.directory.sessions.contains(player) || self.recent.get(player).is_some();
        if is_known && !parts.membership.is_cluster() || parts.is_leaving_cluster() {
            self.admit(parts, login);
        } else {
            self.lookups.wait(parts.cx.now, login);
        }
    }

    /// Goes on with the logins that the store has answered about. `away` has the zones that this
    /// host was not given.
    pub fn handle_lookup(
        &mut self,
        parts: &mut LoginContext<'_>,
        asked: &Lookup,
        positions: BTreeMap<Identity, SavedPosition>,
        numbers: &Numbers,
        away: &BTreeMap<ZoneId, ZoneHost>,
    ) {
        positions.into_iter().for_each(|(player, position)| self.recent.load(player, position));
        // A host that drains sends every login away itself.
        let host_of = |player: Identity| away.get(&player.zone).filter(|_| parts.drain.is_none());
        let mut resolved = self.lookups.resolve(asked, host_of, parts.rooms.address());
        resolved.extend(self.lookups.take_numbered(asked, numbers));
        self.proceed(parts, resolved);
    }

    pub fn handle_registration(
        &mut self,
        parts: &mut LoginContext<'_>,
        asked: &[Account],
        numbers: &Numbers,
    ) {
        let resolved = self.lookups.take_registered(asked, numbers);
        self.proceed(parts, resolved);
    }

    pub fn handle_failed_lookup(
        &mut self,
        parts: &mut LoginContext<'_>,
        asked: Lookup,
        error: &StoreError,
    ) {
        let failed = self.lookups.fail(asked, error, parts.membership);
        self.proceed(parts, failed);
    }

    pub fn handle_timeout(&mut self, parts: &mut LoginContext<'_>) {
        if parts.cx.since_1970 > self.inherited.1 {
            self.inherited = Default::default();
        }
        let failed = self.lookups.handle_timeout(parts.cx.now, parts.membership);
        self.proceed(parts, failed);
        self.crowd.take_due(parts.cx.now).into_iter().for_each(|login| self.admit(parts, login));
    }

    /// Whether a login waits for the store or in a crowd.
    pub fn has_waiting(&self) -> bool {
        self.lookups.has_waiting_logins() || !self.crowd.is_empty()
    }

    fn proceed(&mut self, parts: &mut LoginContext<'_>, resolved: Vec<Resolved>) {
        for login in resolved {
            match login {
                Resolved::Numbered(login) => self.look_up(parts, login),
                Resolved::Here(login) => self.admit(parts, login),
                // A pass that the login came with gets no longer life from being signed again.
                Resolved::Elsewhere(login, address) => redirect(
                    parts.cx,
                    login.stream,
                    address,
                    self.credentials.passes.sign(login.voucher),
                ),
                Resolved::Failed(login, _) if parts.is_leaving_cluster() => {
                    self.admit(parts, login)
                }
                Resolved::Failed(login, refusal) => {
                    login.stream.refuse(&mut parts.cx.shards, refusal)
                }
            }
        }
    }

    /// Places a login, now that all is known of its player.
    fn admit(&mut self, parts: &mut LoginContext<'_>, login: PendingLogin) {
        let player = login.identity();
        if let Some(earlier) = self.crowd.remove(player) {
            earlier.stream.refuse(&mut parts.cx.shards, replaced());
        }
        if parts.directory.sessions.contains(player) {
            return self.replace_session(parts.cx, parts.directory, login);
        }
        if let Some(position) = login.voucher.last_main {
            self.recent.update(player, position);
        }
        if let Err(refusal) = parts.bars.check(parts.cx.now, player) {
            return login.stream.refuse(&mut parts.cx.shards, refusal);
        }
        if parts.drain.is_some() {
            let Voucher { rights, lobby, .. } = login.voucher;
            return self.send_away(parts, login.stream, player, Evacuee { rights, lobby });
        }

        let LoginContext { cx, directory, transfers, rooms, membership, .. } = parts;
        let seen = self.recent.get(player).unwrap_or_default();
        // A full shard still takes a player who has a seat, and may need that seat's token.
        let has_seat = rooms.seats().has_any(player);
        let is_newcomer = !login.was_playing && !has_seat;
        let entrance = match entrance::find(cx, directory, &login, seen) {
            Ok(entrance) => entrance,
            Err(refusal) => return login.stream.refuse(&mut cx.shards, refusal),
        };
        let pressure = cx.shards.pressure(entrance.vacancy.shard);
        let would_overtake = login.waits_until.is_none() && !self.crowd.is_empty();
        if is_newcomer && (pressure != Pressure::Open || would_overtake) {
            let refused = if pressure == Pressure::Full {
                Some(login)
            } else {
                self.crowd.wait(cx.now, login)
            };
            if let Some(login) = refused {
                let detail = "the server is too busy for more players; try again later";
                login.stream.refuse(&mut cx.shards, Refusal::new(Reason::Overloaded, detail));
            }
            return;
        }
        self.inherited.0.remove(&player);
        let onward = entrance.onward;
        let pose = entrance.enter(cx, directory, login, membership.host(), seen.last_main);
        if let Some((request, pose)) = onward.zip(pose) {
            let from = Standpoint { position: pose.position, doors: Default::default() };
            transfers.handle_request(cx, directory, player, (request, &from), false);
        }
        if has_seat {
            rooms.tell_seats(cx, &mut directory.sessions, player);
        }
    }

    /// Closes the session of a player who logs in again, and keeps the new login until the old one
    /// has exited. A login that is bound to be refused leaves the old one alone.
    fn replace_session(
        &mut self,
        cx: &mut Context,
        directory: &mut Directory,
        login: PendingLogin,
    ) {
        let (player, pose) = (login.identity(), Pose::default());
        let reentry =
            Reentry::to(directory, cx.now, directory.sessions[player].destination(), pose);
        let seen = LastSeen { last_main: directory.last_main(cx, player, pose), reentry };
        if let Err(refusal) = entrance::find(cx, directory, &login, seen) {
            return login.stream.refuse(&mut cx.shards, refusal);
        }
        match self.successors.insert(player, PendingLogin { was_playing: true, ..login }) {
            None => directory.sessions.send(&mut cx.shards, player, PlayerOrder::Evict(replaced())),
            Some(earlier) => earlier.stream.refuse(&mut cx.shards, replaced()),
        }
    }

    /// Sends a resume to its player's shard, or to the host that made its token. A player who had
    /// no stream when a drain sent it away is sent away now.
    fn resume(&self, parts: &mut LoginContext<'_>, stream: WaitingStream, resume: wire::Resume) {
        let (shards, sessions) = (&mut parts.cx.shards, &mut parts.directory.sessions);
        let Some((player, host)) = resume_token::parse(&resume.token) else {
            return stream.refuse(shards, gone());
        };
        // A new client numbers its requests afresh.
        let is_new_client = resume.visit == 0;
        let forget_searches =
            |searches: &mut Option<Searches>| _ = searches.take_if(|_| is_new_client);
        let is_right = |expected: &str| resume_token::matches(&resume.token, expected);
        if sessions.get(player).is_some_and(|session| is_right(&session.resume_token)) {
            match sessions.check_reachable(shards, player) {
                Ok(()) => {
                    forget_searches(&mut sessions[player].searches);
                    if is_new_client {
                        parts.directory.changes.push_back((player, SessionChange::NewClient));
                    }
                    sessions.send(shards, player, PlayerOrder::Resume(stream.detached, resume))
                }
                Err(refusal) => stream.refuse(shards, refusal),
            }
        } else if let Some((token, mut evacuee)) =
            parts.drain.as_ref().and_then(|drain| drain.absent(player))
            && is_right(&token)
            && parts.bars.until(player).is_none()
        {
            forget_searches(&mut evacuee.lobby.searches);
            self.send_away(parts, stream, player, evacuee);
        } else if let Some((token, pass)) = self.inherited.0.get(&player)
            && is_right(token)
            && let Ok(mut voucher) = self.credentials.passes.check(parts.cx.since_1970, pass)
        {
            forget_searches(&mut voucher.lobby.searches);
            let pass = self.credentials.passes.sign(voucher);
            redirect(parts.cx, stream, parts.rooms.address().into(), pass);
        } else if let Some(address) = parts.membership.address_of(host) {
            redirect(parts.cx, stream, address.into(), pass::for_resume(resume));
        } else {
            stream.refuse(shards, gone());
        }
    }

    /// A player has left its scene for good, which lets its second login in. `logged_out` says that
    /// this was the player's own wish.
    pub fn handle_exit(
        &mut self,
        parts: &mut LoginContext<'_>,
        player: Identity,
        pose: Pose,
        logged_out: bool,
    ) {
        let session = parts.directory.end_session(parts.cx, player, pose);
        let is_coming_back = parts.drain.is_some() || self.successors.contains_key(&player);
        parts.directory.changes.push_back((player, SessionChange::LoggedOut { is_coming_back }));
        let reentry =
            Reentry::to(parts.directory, parts.cx.now, session.place, pose).filter(|_| !logged_out);
        self.recent.insert(player, LastSeen { last_main: session.last_main, reentry });
        for order in session.held_orders {
            match order {
                PlayerOrder::Tell { kind, data } => {
                    let message = Undelivered { author: Author::Backend, kind, data };
                    parts.cx.store(Write::Undelivered(player, message));
                }
                PlayerOrder::Resume(detached, resume) => {
                    self.resume(parts, WaitingStream { shard: session.shard, detached }, resume)
                }
                PlayerOrder::Locate(call) => {
                    let gone = Refusal::new(Reason::NotFound, "the player has just logged out");
                    parts.cx.reply(Caller::Api(call), Err(gone.into()));
                }
                _ => {}
            }
        }
        if let Some(login) = self.successors.remove(&player) {
            self.admit(parts, login);
        }
    }

    /// A drain has got a player out of its scene. A player who was kicked or replaced meanwhile
    /// gets no pass.
    pub fn handle_evacuee(&mut self, parts: &mut LoginContext<'_>, handoff: Handoff) {
        let Handoff { identity: player, character, pose, detached, .. } = handoff;
        for report in character.log_out() {
            parts.directory.sessions.report_delivery(parts.cx, player.zone, report);
        }
        let session = &parts.directory.sessions[player];
        let (rights, eviction) = (session.rights.clone(), session.held_eviction().cloned());
        let evacuee = Evacuee { rights, lobby: parts.directory.lobby_state(player) };
        let stream =
            detached.map(|stream| WaitingStream { shard: session.shard, detached: stream.into() });
        let drain = parts.drain.as_mut().expect("a drain lasts until its players have gone");
        drain.note_dismissal(parts.cx.now);
        if (stream.is_none() || drain.is_hand_over()) && eviction.is_none() {
            drain.note_absent(player, session.resume_token.clone(), evacuee.clone());
        }
        self.handle_exit(parts, player, pose, false);
        match (stream, eviction) {
            (Some(stream), None) => self.send_away(parts, stream, player, evacuee),
            (Some(stream), Some(refusal)) => stream.dismiss(&mut parts.cx.shards, refusal, None),
            (None, _) => {}
        }
    }

    /// Closes a stream because of a drain, with a pass if there is another server to go to.
    fn send_away(
        &self,
        parts: &mut LoginContext<'_>,
        stream: WaitingStream,
        identity: Identity,
        evacuee: Evacuee,
    ) {
        let LoginContext { cx, membership, drain, .. } = parts;
        let drain = drain.as_mut().expect("only a drain sends players away");
        let left = if drain.is_hand_over() { HostId::PREDECESSOR } else { membership.host() };
        let redirect = drain.redirect().or(membership.least_loaded_peer()).map(|address| {
            let pass = self.sign_pass(cx, (identity, evacuee), left).into();
            wire::Redirect { address: address.into(), pass }
        });
        drain.note_dismissal(cx.now);
        let refusal = Refusal::new(Reason::Shutdown, membership.why_leaving());
        stream.dismiss(&mut cx.shards, refusal, redirect);
    }

    fn sign_pass(
        &self,
        cx: &Context,
        (identity, Evacuee { rights, lobby }): (Identity, Evacuee),
        left: HostId,
    ) -> Vec<u8> {
        let last_main = self.recent.get(identity).and_then(|seen| seen.last_main);
        let expires = cx.since_1970 + pass::LIFETIME;
        self.credentials.passes.sign(Voucher { identity, rights, lobby, last_main, expires, left })
    }

    /// Signs passes with a secret that only the next process will be told.
    pub fn sign_for_successor(&mut self, secret: &str) {
        self.credentials.passes.add(secret, true);
    }

    /// Makes a pass for each player who has been sent away, also by a process before this one.
    pub fn bequeath(&self, cx: &Context, drain: &mut Drain) -> Vec<HeldPass> {
        let with_pass = |(player, (token, evacuee))| {
            (token, self.sign_pass(cx, (player, evacuee), HostId::PREDECESSOR))
        };
        let is_valid = |pass: &[u8]| self.credentials.passes.check(cx.since_1970, pass).is_ok();
        let still_away = self.inherited.0.values().filter(|(_, pass)| is_valid(pass)).cloned();
        still_away.chain(drain.take_absent().map(with_pass)).collect()
    }

    pub fn inherit(&mut self, since_1970: Duration, Bequest { secret, passes }: Bequest) {
        self.credentials.passes.add(&secret, false);
        let by_player =
            |(token, pass): (String, _)| Some((resume_token::parse(&token)?.0, (token, pass)));
        self.inherited =
            (passes.into_iter().filter_map(by_player).collect(), since_1970 + pass::LIFETIME);
    }

    /// A player who is kicked can no longer resume with a token of the last process.
    pub fn revoke_inherited(&mut self, player: Identity) {
        self.inherited.0.remove(&player);
    }

    pub fn can_sign_passes(&self) -> bool {
        self.credentials.passes.can_sign()
    }

    /// Forgets all positions, since other hosts may have had these players meanwhile.
    pub fn forget_positions(&mut self) {
        self.recent = RecentPlayers::default();
    }
}

fn redirect(cx: &mut Context, stream: WaitingStream, address: String, pass: Vec<u8>) {
    let refusal = Refusal::new(Reason::Elsewhere, "the zone is on another host");
    stream.dismiss(&mut cx.shards, refusal, Some(wire::Redirect { address, pass: pass.into() }));
}

fn replaced() -> Refusal {
    Refusal::new(Reason::Replaced, "this player logged in again")
}
