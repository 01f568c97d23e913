//! The lobby: what the clients of this host ask about matches and teams, and what they are told.
//!
//! A client's requests are carried out one after another. Those about teams are settled here. The
//! others become commands for the matchmaker, wherever that is, and are tried again while it moves.

mod allowance;
mod entries;
mod renewals;
mod requests;
mod search;
mod teams;

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason, Refusal, lobby_request::Body};
use tickshard_proto::{RoomId, Time};

use super::calls::{CallResult, expect};
use super::command::{
    CommandError, Entered, Field, Goal, MatchCommand, Reply, RoomPage, RoomQuery, Team,
};
use super::context::Context;
use super::directory::{Directory, Searches, SessionChange};
use super::journal::{MatchRead, MatchRows};
use super::rooms::Seats;
use crate::base::store_error::StoreError;
use crate::base::timing::Timers;
use crate::config::TeamSettings;
use crate::messages::{CallId, Identity, PlayerOrder, congested};
use allowance::Allowance;
use entries::{Entries, Tell};
use requests::{Arrival, Requests};
use teams::PlayerTeams;

/// A request that the matchmaker could not take is tried again this often, for this long.
const RETRY: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(30);
/// How many rooms a client gets at a time.
const PAGE: usize = 20;

/// The other parts that a request passes through.
pub struct LobbyContext<'a> {
    pub cx: &'a mut Context,
    pub directory: &'a mut Directory,
    pub seats: &'a Seats,
}

/// A command that a request waits for.
struct Asked {
    player: Identity,
    /// The players of a search, which outlasts its request if one of them logs in again.
    entrants: Vec<Identity>,
    is_cancel: bool,
}

/// How far a request has got.
enum Progress {
    Granted,
    Asking(MatchCommand),
}

pub struct Lobby {
    requests: AHashMap<Identity, Requests>,
    asked: AHashMap<CallId, Asked>,
    retries: Timers<Identity>,
    entries: Entries,
    teams: PlayerTeams,
    /// This keeps anyone from finding a room or a team by trying. Once it is used up, a right code is
    /// refused too, or the refusal would tell it from a wrong one.
    wrong_codes: Allowance,
    /// This keeps one player from filling the server with rooms that it leaves.
    openings: Allowance,
}

impl Lobby {
    pub fn new(settings: TeamSettings) -> Self {
        let (requests, asked, retries, entries) = Default::default();
        let (wrong_codes, openings) =
            (Allowance::new("wrong codes", 10), Allowance::new("new rooms", 20));
        Self {
            requests,
            asked,
            retries,
            entries,
            teams: PlayerTeams::new(settings),
            wrong_codes,
            openings,
        }
    }

    pub fn reload(&mut self, settings: TeamSettings) {
        self.teams.settings = settings;
    }

    /// Takes a team from the store, whose members have yet to log in.
    pub fn restore_team(&mut self, now: Time, team: &Team) {
        self.teams.expect_members(now, team);
    }

    pub fn handle_request(
        &mut self,
        parts: &mut LobbyContext<'_>,
        player: Identity,
        request: wire::LobbyRequest,
    ) {
        let number = request.number;
        match self.requests.entry(player).or_default().push(request) {
            Arrival::Queued => self.advance(parts, player),
            Arrival::Answer(refused) => send_answer(parts, player, answer(number, refused)),
        }
    }

    /// `may_have_entry` is false if the player is certainly in none.
    pub fn handle_session(
        &mut self,
        parts: &mut LobbyContext<'_>,
        (player, change): (Identity, SessionChange),
        may_have_entry: bool,
    ) {
        match change {
            SessionChange::LoggedIn { has_moved } => {
                self.teams.handle_login(player);
                if has_moved {
                    self.entries.mark_stale(player, Tell::Recent);
                } else if may_have_entry {
                    self.entries.mark_stale(player, Tell::Open);
                }
            }
            SessionChange::NewClient => {
                self.requests.remove(&player);
            }
            SessionChange::LoggedOut { is_coming_back } => {
                self.requests.remove(&player);
                self.entries.forget(player, !is_coming_back);
                self.teams.handle_logout(parts.cx.now, &parts.directory.teams, player);
            }
            SessionChange::LeftTeam => self.entries.withdraw_team_of(player),
        }
    }

    /// These players' entries have changed in the store. With `None`, anyone's may have.
    pub fn handle_entries(&mut self, directory: &Directory, changed: Option<Vec<Identity>>) {
        let tell = if changed.is_some() { Tell::Any } else { Tell::Recent };
        let everyone = || directory.sessions.iter().map(|(player, _)| player).collect();
        for player in changed.unwrap_or_else(everyone) {
            if directory.sessions.contains(player) {
                self.entries.mark_stale(player, tell);
            }
        }
    }

    /// A new matchmaker leaves a client's entry alone until it has been renewed.
    pub fn handle_new_matchmaker(&mut self) {
        self.entries.renew_all();
    }

    pub fn poll_read(&mut self, now: Time) -> Option<MatchRead> {
        self.entries.poll_read(now)
    }

    pub fn handle_read(
        &mut self,
        parts: &mut LobbyContext<'_>,
        rows: Result<MatchRows, StoreError>,
    ) {
        let latest = rows.ok().map(|rows| rows.latest);
        for player in self.entries.handle_read(parts.cx, &mut parts.directory.sessions, latest) {
            self.advance(parts, player);
        }
    }

    pub fn handle_reply(&mut self, parts: &mut LobbyContext<'_>, call: CallId, reply: CallResult) {
        let Some(Asked { player, entrants, is_cancel }) = self.asked.remove(&call) else {
            return self.entries.handle_reply(parts.cx.now, call, reply);
        };
        let is_awaited = self.requests.get_mut(&player).is_some_and(|all| all.take_call(call));
        let page = match reply {
            Ok(Reply::Entered(entered)) => {
                self.handle_entered(parts.directory, &entrants, entered);
                Ok(None)
            }
            // The client hears of the entry's end first, and of any entry that has come meanwhile.
            Ok(_) if is_cancel && is_awaited => return self.entries.mark_stale(player, Tell::Open),
            reply @ Ok(Reply::Listed(_)) => expect(reply).map(Some),
            reply => reply.map(|_| None),
        };
        if is_awaited && self.finish(parts, player, page) {
            self.advance(parts, player);
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.retries.next_due().into_iter().chain(self.entries.due()).min()
    }

    pub fn handle_timeout(&mut self, parts: &mut LobbyContext<'_>, has_zones: bool) {
        let now = parts.cx.now;
        while let Some((due, player)) = self.retries.take_due(now) {
            if self.requests.get_mut(&player).is_some_and(|all| all.take_retry(due)) {
                self.advance(parts, player);
            }
        }
        self.entries.handle_timeout(parts.cx, &mut parts.directory.sessions);
        self.teams.handle_timeout(parts.cx, parts.directory, has_zones);
        self.wrong_codes.handle_timeout(now);
        self.openings.handle_timeout(now);
    }

    /// An entry is withdrawn at once if its players have parted while it was being stored.
    fn handle_entered(&mut self, directory: &Directory, entrants: &[Identity], entered: Entered) {
        let team = |player: &Identity| directory.teams.id_of(*player);
        let is_together = entrants.len() == 1
            || entrants
                .iter()
                .all(|player| team(player).is_some() && team(player) == team(&entrants[0]));
        let present = Vec::from_iter(
            entrants.iter().copied().filter(|&one| directory.sessions.contains(one)),
        );
        let is_wanted = is_together && present.len() == entrants.len();
        self.entries.handle_entered(&present, entered, is_wanted);
    }

    /// Carries out a player's requests, until one has to wait.
    fn advance(&mut self, parts: &mut LobbyContext<'_>, player: Identity) {
        let now = parts.cx.now;
        while let Some(next) = self.requests.get_mut(&player).and_then(|all| all.begin(now)) {
            let progress =
                next.map_err(Into::into).and_then(|attempt| self.attempt(parts, player, attempt));
            match progress {
                Ok(Progress::Asking(command)) => {
                    let entrants = match &command {
                        MatchCommand::Enter(request) => request.identities().collect(),
                        _ => Vec::new(),
                    };
                    let is_cancel = matches!(command, MatchCommand::Cancel(..));
                    let call = parts.cx.calls.send(command);
                    self.asked.insert(call, Asked { player, entrants, is_cancel });
                    return self.requests.get_mut(&player).expect("it has begun").wait_for(call);
                }
                progress => {
                    if !self.finish(parts, player, progress.map(|_| None)) {
                        return;
                    }
                }
            }
        }
    }

    fn attempt(
        &mut self,
        parts: &mut LobbyContext<'_>,
        player: Identity,
        attempt: requests::Attempt,
    ) -> Result<Progress, CommandError> {
        let LobbyContext { cx, directory, seats } = parts;
        let command = match attempt.body {
            Body::Search(_) | Body::Cancel(_) | Body::Accept(_)
                if !self.entries.is_settled(player) =>
            {
                return Err(congested().into());
            }
            Body::Search(search) => {
                let goal = search::goal(search.goal.clone())?;
                let (number, sent) = (attempt.number, directory.sessions[player].searches);
                if sent.is_some_and(|sent| self.entries.has_made(player, (number, &goal), sent)) {
                    return Ok(Progress::Granted);
                }
                let request = search::read(directory, seats, player, (number, goal), search)?;
                match request.goal {
                    Goal::Code(_) => self.wrong_codes.check(cx.now, player)?,
                    Goal::Queue(_) | Goal::Room(_) => {}
                    _ if attempt.was_sent => {}
                    _ => self
                        .openings
                        .check(cx.now, player)
                        .map(|()| self.openings.spend(cx.now, player))?,
                }
                let first = Searches { last: number, earlier_entry: self.entries.id_of(player) };
                let sent = directory.sessions[player].searches.get_or_insert(first);
                sent.last = sent.last.max(number);
                MatchCommand::Enter(request.into())
            }
            Body::Cancel(_) if self.entries.has_ended_unmatched(player) => {
                return Ok(Progress::Granted);
            }
            Body::Cancel(_) => {
                MatchCommand::Cancel(self.entries.of(player)?.0, "a player has cancelled it".into())
            }
            Body::Accept(_) => {
                let (entry, proposal) = self.entries.of(player)?;
                MatchCommand::Accept { entry, player: Some(player), proposal: Some(proposal) }
            }
            Body::ListRooms(wire::ListRooms { room_type, values, after }) => {
                let (values, after) = (values.into_iter().collect(), RoomId(after));
                MatchCommand::ListRooms(RoomQuery {
                    room_type,
                    values,
                    after,
                    limit: PAGE,
                    is_clients: true,
                })
            }
            about_team => {
                if let Body::JoinTeam(_) = about_team {
                    self.wrong_codes.check(cx.now, player)?;
                }
                self.teams.handle_request(cx, directory, player, about_team)?;
                return Ok(Progress::Granted);
            }
        };
        Ok(Progress::Asking(command))
    }

    /// Answers a player's first request. Returns false if it is to be tried again instead.
    fn finish(
        &mut self,
        parts: &mut LobbyContext<'_>,
        player: Identity,
        outcome: Result<Option<RoomPage>, CommandError>,
    ) -> bool {
        let (now, requests) = (parts.cx.now, self.requests.get_mut(&player).expect("it has begun"));
        match &outcome {
            Err(error) if error.is_transient() && now - requests.began() < PATIENCE => {
                if requests.retry_at(now + RETRY) {
                    self.retries.set(now + RETRY, player);
                }
                return false;
            }
            Err(CommandError::Refused(refusal, Field::Code))
                if refusal.reason() == Reason::NotFound =>
            {
                self.wrong_codes.spend(now, player)
            }
            _ => {}
        }
        let (page, refused) = match outcome {
            Ok(page) => (page, None),
            Err(error) => (None, Some(Refusal::from(error))),
        };
        let mut answer = answer(requests.finish(refused.clone()), refused);
        if let Some(RoomPage { rooms, next }) = page {
            (answer.rooms, answer.next) =
                (rooms.into_iter().map(Into::into).collect(), next.unwrap_or_default().0);
        }
        send_answer(parts, player, answer);
        true
    }
}

fn answer(request: u32, refused: Option<Refusal>) -> wire::LobbyAnswer {
    wire::LobbyAnswer { request, refused, ..Default::default() }
}

fn send_answer(parts: &mut LobbyContext<'_>, player: Identity, answer: wire::LobbyAnswer) {
    let order = PlayerOrder::Lobby(wire::server_message::Body::Answer(answer).into());
    parts.directory.sessions.send(&mut parts.cx.shards, player, order);
}
