//! A player who looks for matches, and checks what it is told against the store.

use std::collections::BTreeMap;

use fastrand::Rng;
use tickshard_client::scene::{
    Entry, EntryState, Event, Login, Request, RequestId, RoomQuery, Search,
};
use tickshard_proto::profile::Attribute;
use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::ledger::Ledger;
use super::{CONFIG, PLAYERS};
use crate::messages::Identity;
use crate::room::Occupant;
use crate::tools::sim::Sim;
use crate::tools::sim::scenario::outcome::CheckResult;
use crate::world::command::StoredEntry;
use crate::world::ticket::Claims;

pub struct Searcher {
    pub identity: Identity,
    process: Option<Process>,
}

/// One run of the player's game.
#[derive(Default)]
struct Process {
    peer: usize,
    is_placed: bool,
    unanswered: BTreeMap<RequestId, Request>,
    entry: Option<Entry>,
    /// The answers up to this one may be repeats after a resume, and so older than `entry`.
    resumed_after: Option<RequestId>,
    seats: Vec<RoomId>,
    listed: Vec<RoomId>,
}

impl Searcher {
    pub fn new(id: u64) -> Self {
        Self { identity: Identity { zone: ZoneId(1), player: PlayerId(id) }, process: None }
    }

    pub fn act(&mut self, sim: &mut Sim, random: &mut Rng, ledger: &Ledger) {
        let Some(process) = &mut self.process else { return self.log_in(sim, random) };
        let other = PlayerId(random.u64(1..=PLAYERS));
        let recent = |codes: &[String], random: &mut Rng| {
            codes
                .iter()
                .rev()
                .nth(random.usize(..3))
                .map_or_else(String::new, |code| code.to_lowercase())
        };
        let mode = if random.u32(..4) == 0 { "b" } else { "a" };
        let search = match random.u32(..12) {
            0..=2 => Search::queue("duel").value("mode", mode),
            3 | 4 => Search::queue("ready"),
            5 | 6 => Search::queue("squads"),
            7 | 8 => Search::drop_in("brawl").value("mode", mode),
            9 => Search::create_private("brawl"),
            10 => Search::code(recent(&ledger.room_codes, random)),
            _ => random
                .choice(&process.listed)
                .map_or(Search::create_public("brawl"), |&id| Search::room(id)),
        };
        let request = match random.u32(..60) {
            _ if !process.is_placed => return,
            0..=2 => return sim.peers[process.peer].cut(sim.now, random.bool()),
            3 => return sim.peers[process.peer].client.log_out(),
            4 => return self.log_in(sim, random),
            5..=8 => Request::Cancel,
            9 | 10 => RoomQuery::of_type("brawl").into(),
            11 => Request::CreateTeam,
            12..=15 => Request::JoinTeam(recent(&ledger.team_codes, random)),
            16 => Request::Invite(other),
            17 => Request::LeaveTeam,
            18 => Request::RemoveMember(other),
            19 => Request::PassLead(other),
            20..=34 => search.with_team().into(),
            _ => search.into(),
        };
        let is_search = matches!(request, Request::Search(_));
        process.request(sim, request);
        // A cancel right behind a search races with its match.
        if is_search && random.u32(..8) == 0 {
            process.request(sim, Request::Cancel);
        }
    }

    pub fn handle_events(
        &mut self,
        sim: &mut Sim,
        random: &mut Rng,
        ledger: &mut Ledger,
    ) -> CheckResult {
        let Some(process) = &mut self.process else { return Ok(()) };
        for event in std::mem::take(&mut sim.peers[process.peer].events) {
            match event {
                Event::Placed { .. } => {
                    process.is_placed = true;
                    process.resumed_after = process.unanswered.keys().last().copied();
                }
                Event::RequestGranted { request, .. } => match process.answer(request)? {
                    Request::Cancel if Some(request) > process.resumed_after => {
                        process.check_cancel(ledger)?
                    }
                    _ => continue,
                },
                Event::RequestRefused { request, .. } => _ = process.answer(request)?,
                Event::Rooms { request, rooms, .. } => {
                    process.answer(request)?;
                    process.listed = rooms.iter().map(|listed| listed.room).collect();
                }
                Event::EntryChanged { entry, .. } => {
                    if entry.state == EntryState::Accepting && random.u32(..8) > 0 {
                        process.request(sim, Request::Accept);
                    }
                    ledger.room_codes.extend(entry.code.clone());
                    process.check_entry(entry, ledger)?;
                }
                Event::Seated { room, .. } if ledger.rooms_of.contains(&(self.identity, room)) => {
                    process.seats.push(room)
                }
                Event::Seated { room, .. } => {
                    return Err(format!("has a seat in room {room}, and no entry for it"));
                }
                Event::TeamChanged { team, .. } => {
                    ledger.team_codes.extend(team.and_then(|team| team.code))
                }
                Event::Invited { code, .. } => process.request(sim, Request::JoinTeam(code)),
                Event::Closed { .. } | Event::Refused { .. } => {
                    (sim.peers[process.peer].hung_up, self.process) = (true, None);
                    return Ok(());
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn check_settled(&self, sim: &Sim) -> CheckResult {
        let Some(process) = &self.process else { return Ok(()) };
        let latest =
            sim.store.latest_entries.get(&self.identity).map(|id| &sim.store.entries.rows[id]);
        let told = process.entry.as_ref().map(|entry| (entry.id, entry.state));
        let is_news = |stored: &&StoredEntry| !stored.state.has_ended() || told.is_some();
        let has_seat = |room: RoomId| {
            let is_seated = |seat: &Occupant| Identity::from(*seat) == self.identity;
            sim.store
                .listings
                .get(&room)
                .is_some_and(|listing| listing.occupants.iter().any(is_seated))
        };
        let room = process.entry.as_ref().and_then(|entry| entry.room);
        if !process.is_placed || !process.unanswered.is_empty() {
            Err("is stranded with no answer".into())
        } else if told
            != latest.filter(is_news).map(|stored| (stored.entry.id, stored.state.as_told()))
        {
            Err(format!("was last told {told:?}, and the store has {latest:?}"))
        } else if room.is_some_and(|room| has_seat(room) && !process.seats.contains(&room)) {
            Err("is matched, and was not told of its seat".into())
        } else if sim.peers[process.peer].client.team().map(|team| team.id)
            != sim.team_of(self.identity)
        {
            Err("was not told its team".into())
        } else {
            Ok(())
        }
    }

    /// Starts a new process, whatever the last one is doing.
    fn log_in(&mut self, sim: &mut Sim, random: &mut Rng) {
        let id = self.identity.player.0;
        let claims = Claims {
            private: Some([("mmr".into(), Attribute::Integer(1300 + id as i64 * 17))].into()),
            ..Claims::new(1, id.into(), sim.since_1970)
        };
        let login = Login::ticket(claims.sign(&CONFIG).expect("development mode signs"));
        let peer = sim.connect(if random.bool() { login.no_scene() } else { login });
        if let Some(old) = self.process.replace(Process { peer, ..Process::default() }) {
            (sim.peers[old.peer].hung_up, sim.peers[old.peer].reads) = (random.bool(), false);
        }
    }
}

impl Process {
    fn request(&mut self, sim: &mut Sim, request: Request) {
        let sent = sim.peers[self.peer].client.request(request.clone());
        self.unanswered.extend(sent.ok().map(|id| (id, request)));
    }

    fn answer(&mut self, id: RequestId) -> Result<Request, String> {
        self.unanswered.remove(&id).ok_or_else(|| "got a second answer to a request".into())
    }

    fn check_cancel(&self, ledger: &Ledger) -> CheckResult {
        match &self.entry {
            Some(Entry { id, state: EntryState::Cancelled | EntryState::Expired, .. }) => {
                ledger.check_cancelled(*id)
            }
            told => Err(format!("was granted a cancel, and was last told {told:?}")),
        }
    }

    fn check_entry(&mut self, entry: Entry, ledger: &Ledger) -> CheckResult {
        let is_open =
            |entry: &Entry| matches!(entry.state, EntryState::Waiting | EntryState::Accepting);
        let end = ledger.ends.get(&entry.id);
        if !is_open(&entry) && end.map(|end| end.as_told()) != Some(entry.state) {
            return Err(format!("was told {entry:?}, and the store has the end {end:?}"));
        } else if self.entry.as_ref().is_some_and(|last| last.id == entry.id && !is_open(last)) {
            return Err(format!("was told of entry {} after its end", entry.id));
        }
        self.entry = Some(entry);
        Ok(())
    }
}
