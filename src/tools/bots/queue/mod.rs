//! The workload of `load queue`. Bots search for one match after another, and check that every entry
//! ends once, and that every match is one seat.

mod rooms;

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Entry, EntryState, Event, Login, Reason, Request, Search};
use tickshard_proto::profile::Attribute;
use tickshard_proto::{EntryId, RoomId, Time};

use super::report::{Failures, Latencies, LoadReport};
use super::run::{LoadPlan, Run, RunPhase, Workload};
use super::target::LoadTarget;
use crate::{Error, ErrorKind};
use rooms::{MatchedRoom, MatchedRooms};

/// A bot looks at its state this often, and so searches no more often.
const PERIOD: Duration = Duration::from_secs(1);
/// A bot is lost if it hears nothing for this long. That outlasts the death of the matchmaker's host.
const SILENCE: Duration = Duration::from_secs(45);
/// A room is ended even if a bot has not had its seat after this long.
const SEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the bots search.
pub enum Venue {
    /// A queue, which by default is the config's first.
    Queue(Option<String>),
    /// All bots drop into this room type once, at the same moment.
    DropIn(String),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    LoggingIn,
    Idle,
    /// Since this time. The entry's id is known once the server has told of it.
    Searching(Time, Option<EntryId>),
    Matched(RoomId),
    LoggingOut,
    Gone,
}

#[derive(Default)]
struct QueueBot {
    connection: Option<SceneConnection>,
    /// What the bot next logs in with, and when.
    login: Option<(Login, Time)>,
    rating: f64,
    state: State,
    last_ended: Option<EntryId>,
    is_cancelling: bool,
    /// How many of its requests have no answer yet. It logs out only when each has one.
    unanswered: usize,
    last_heard: Time,
}

impl QueueBot {
    /// Returns whether the request is on its way.
    fn request(&mut self, request: impl Into<Request>) -> bool {
        let is_sent = self.connection.as_mut().is_some_and(|lobby| lobby.request(request).is_ok());
        self.unanswered += usize::from(is_sent);
        is_sent
    }

    fn lobby(&mut self) -> &mut SceneConnection {
        self.connection.as_mut().expect("the bot is connected")
    }
}

struct QueueBots<'a> {
    target: &'a LoadTarget,
    search: Search,
    /// Each bot gets one seat, and keeps it until all have theirs.
    searches_once: bool,
    has_searched: bool,
    bots: Vec<QueueBot>,
    rooms: MatchedRooms,
    present: usize,
    /// How many entries were matched, cancelled and expired.
    ends: [u64; 3],
    lost: Failures,
    duplicated: Failures,
    waits: Latencies,
}

pub fn queue(target: &LoadTarget, plan: LoadPlan, venue: &Venue) -> Result<LoadReport, Error> {
    let missing = |table: &str| {
        Error::of(
            ErrorKind::Invalid,
            format!("the config has no {table}; name the server's with --config"),
        )
    };
    let (search, rating, seats) = match venue {
        Venue::Queue(name) => {
            let mut queues = target.config.matchmaking.queues.iter();
            let found = queues.find(|(own, _)| name.as_ref().is_none_or(|name| name == *own));
            let table = format!("`[queues.{}]`", name.as_deref().unwrap_or("NAME"));
            let (name, queue) = found.ok_or_else(|| missing(&table))?;
            (Search::queue(name), queue.rating.as_ref(), None)
        }
        Venue::DropIn(name) => {
            let room = target.config.rooms.get(name).filter(|room| room.drop_in);
            let room =
                room.ok_or_else(|| missing(&format!("`[rooms.{name}]` with `drop_in = true`")))?;
            (Search::drop_in(name), None, Some(room.most_seats()))
        }
    };
    let (mut run, mut bots) = (Run::new(plan)?, Vec::new());
    for index in 0..plan.players {
        // These have a mean of 1500 and a deviation of 200, and are nearly normal.
        let own = (300.0 + 200.0 * (0..12).map(|_| run.random.f64()).sum::<f64>()).round();
        let private =
            rating.map(|name| (name.clone(), Attribute::Number(own))).into_iter().collect();
        let ticket = target.ticket_with(plan.player(index), format!("bot {index}"), private)?;
        let login = Some((Login::ticket(ticket).no_scene(), target.connect_time(index)));
        bots.push(QueueBot { login, rating: own, ..QueueBot::default() });
        run.timers.set(Time::ZERO + PERIOD.mul_f64(run.random.f64()), index);
    }
    std::thread::scope(|scope| {
        let (rooms, searches_once) = (MatchedRooms::start(scope, target), seats.is_some());
        let (has_searched, present, ends, lost, duplicated, waits) = Default::default();
        let mut bots = QueueBots {
            target,
            search,
            searches_once,
            has_searched,
            bots,
            rooms,
            present,
            ends,
            lost,
            duplicated,
            waits,
        };
        let mut report = run.play(target, plan, &mut bots)?;
        bots.compare_rooms(&mut run, plan);

        let ([matched, cancelled, expired], rooms) = (bots.ends, bots.rooms.all.len());
        report.add("entries_matched", matched);
        report.add("entries_cancelled", cancelled);
        report.add("entries_expired", expired);
        report.add("rooms", rooms);
        report.add_rounded("match_p50_ms", bots.waits.quantile_ms(0.5));
        report.add_rounded("match_p99_ms", bots.waits.quantile_ms(0.99));
        if rating.is_some() {
            report.add_rounded("rating_gap", bots.mean_gap());
        }
        if let Some(seats) = seats {
            report.add_check(
                "rooms_over_fewest",
                rooms.saturating_sub(plan.players.div_ceil(seats)) as u64,
            );
            report.add_check("players_unseated", (plan.players as u64).saturating_sub(matched));
        }
        report.add_check("players_lost", bots.lost.count);
        report.add_check("players_duplicated", bots.duplicated.count);
        report.add_check("errors", run.errors.count);
        Ok(report)
    })
}

impl Workload for QueueBots<'_> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        if let Some((login, _)) = bot.login.take_if(|(_, at)| now >= *at) {
            match run.connect(self.target, index, login) {
                Ok(lobby) => (bot.connection, self.present) = (Some(lobby), self.present + 1),
                Err(error) => {
                    run.errors.add(format_args!("bot {index} cannot connect: {error}"));
                    bot.state = State::Gone;
                }
            }
            bot.last_heard = now;
        }
        if bot.connection.is_some() {
            self.step(run, index);
            self.read(run, index);
        }
        if self.bots[index].state != State::Gone {
            run.timers.set((due + PERIOD).max(now), index);
        }
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let Some(connection) = &mut self.bots[index].connection else { return };
        run.count_received(connection.poll());
        while let Some(event) =
            self.bots[index].connection.as_mut().and_then(|lobby| lobby.next_event())
        {
            self.handle(run, index, event);
        }
    }

    fn is_phase_done(&mut self, run: &mut Run) -> bool {
        self.rooms.take_ends();
        let any = |bots: &[QueueBot], is: fn(State) -> bool| bots.iter().any(|bot| is(bot.state));
        match run.phase {
            RunPhase::Gathering => !any(&self.bots, |state| state == State::LoggingIn),
            RunPhase::Measuring { .. } if self.searches_once => {
                if !std::mem::replace(&mut self.has_searched, true) {
                    (0..self.bots.len()).for_each(|index| self.begin_search(run, index));
                }
                !any(&self.bots, |state| matches!(state, State::Searching(..)))
            }
            _ => !any(&self.bots, |state| state != State::Gone) && self.rooms.ending == 0,
        }
    }

    /// The bot that vanishes is one that waits, and its entry has to outlast that.
    fn drop_bots(&mut self, run: &mut Run, until: Time) {
        let waits = |bot: &QueueBot| {
            // A bot that is following a redirect has no token to come back with.
            let can_resume =
                bot.connection.as_ref().is_some_and(|own| own.resume_token().is_some());
            matches!(bot.state, State::Searching(_, Some(_))) && can_resume
        };
        let index =
            run.shuffled(self.bots.len()).into_iter().find(|&index| waits(&self.bots[index]));
        if let Some(bot) = index.map(|index| &mut self.bots[index]) {
            let token =
                bot.connection.take().and_then(|lobby| lobby.resume_token().map(String::from));
            (bot.login, bot.unanswered) = (token.map(|token| (Login::resume(token), until)), 0);
            self.present -= 1;
        }
    }

    fn present(&self) -> usize {
        self.present
    }
}

impl QueueBots<'_> {
    fn step(&mut self, run: &mut Run, index: usize) {
        let (bot, is_ending) = (&mut self.bots[index], run.phase == RunPhase::Ending);
        let silence = run.now() - bot.last_heard;
        if let State::Matched(id) = bot.state {
            let room = self.rooms.get(id);
            let has_seats = room.matched.is_subset(&room.seated) || silence > SEAT_TIMEOUT;
            if room.ended.is_some() {
                bot.state = State::Idle;
            } else if has_seats && silence >= PERIOD / 2 && (is_ending || !self.searches_once) {
                self.rooms.end(id);
            }
        }
        match bot.state {
            _ if bot.unanswered > 0 && silence > SILENCE => self.lose(index, "has had no answer"),
            State::Idle if is_ending && bot.unanswered == 0 => {
                bot.lobby().log_out();
                (bot.state, bot.last_heard) = (State::LoggingOut, run.now());
            }
            State::Idle if run.is_measuring() && !self.searches_once => {
                self.begin_search(run, index)
            }
            State::Idle | State::Matched(_) => {}
            _ if silence > SILENCE => self.lose(index, "has heard nothing"),
            State::Searching(_, Some(_)) if is_ending && !bot.is_cancelling => {
                bot.is_cancelling = bot.request(Request::Cancel);
            }
            _ => {}
        }
    }

    fn begin_search(&mut self, run: &mut Run, index: usize) {
        let bot = &mut self.bots[index];
        if bot.request(self.search.clone()) {
            (bot.state, bot.last_heard) = (State::Searching(run.now(), None), run.now());
            self.read(run, index);
        }
    }

    fn handle(&mut self, run: &mut Run, index: usize, event: Event) {
        let bot = &mut self.bots[index];
        bot.last_heard = run.now();
        match event {
            Event::Placed { load, .. } => {
                let lobby = bot.lobby();
                run.on_placed(index, lobby.socket());
                load.then(|| lobby.ready());
                if bot.state == State::LoggingIn {
                    bot.state = State::Idle;
                }
            }
            Event::Redirected { .. } => run.on_redirected(index),
            Event::Seated { room, .. } => _ = self.rooms.get(room).seated.insert(index),
            Event::EntryChanged { entry, .. } => self.handle_entry(run, index, entry),
            // A cancel or an acceptance can come too late.
            Event::RequestGranted { .. } | Event::RequestRefused { reason: Reason::Gone, .. } => {
                bot.unanswered -= 1
            }
            Event::RequestRefused { detail, .. } => {
                self.lose(index, &format!("was refused: {detail}"))
            }
            Event::Closed { reason: Reason::LoggedOut, .. } => self.disconnect(index),
            Event::Closed { reason, .. } | Event::Refused { reason, .. } => {
                self.lose(index, &format!("was turned away as {reason:?}"))
            }
            _ => {}
        }
    }

    fn handle_entry(&mut self, run: &Run, index: usize, entry: Entry) {
        let (bot, id) = (&mut self.bots[index], entry.id);
        let since = match bot.state {
            State::Searching(since, known)
                if known.is_none_or(|known| known == id) && bot.last_ended != Some(id) =>
            {
                since
            }
            _ => {
                return self
                    .duplicated
                    .add(format_args!("bot {index} has entry {id} twice, or beside another"));
            }
        };
        let end = match (entry.state, entry.room) {
            (EntryState::Matched, Some(room)) => {
                self.waits.record(run.now() - since);
                let room = self.rooms.get(room);
                room.matched.insert(index);
                room.late.extend(room.is_ending.then_some(index));
                0
            }
            (EntryState::Cancelled, _) => 1,
            (EntryState::Expired, _) => 2,
            (state, _) => {
                if state == EntryState::Accepting && bot.request(Request::Accept) {
                    bot.lobby().poll();
                }
                return bot.state = State::Searching(since, Some(id));
            }
        };
        self.ends[end] += 1;
        (bot.state, bot.last_ended) = (entry.room.map_or(State::Idle, State::Matched), Some(id));
    }

    /// A room whose host has died may have ended before its players heard of their seats.
    fn compare_rooms(&mut self, run: &mut Run, plan: LoadPlan) {
        for (id, MatchedRoom { matched, seated, late, ended, .. }) in &self.rooms.all {
            let room = ended.clone().unwrap_or_default();
            let seats = room["seats"].as_array().into_iter().flatten();
            let former = room["result"]["former_seats"].as_array().into_iter().flatten();
            let players =
                seats.chain(former).filter_map(|seat| seat["player"].as_str()?.parse::<u64>().ok());
            let bots = players.map(|player| player.wrapping_sub(plan.player(0).0) as usize);
            let stored = BTreeSet::from_iter(bots.filter(|&index| index < plan.players));
            for index in stored.union(seated).filter(|index| !matched.contains(index)) {
                self.duplicated
                    .add(format_args!("bot {index} has a seat in room {id}, and no match"));
            }
            let has_seat = |index: &&usize| {
                stored.contains(index) && (seated.contains(index) || late.contains(index))
            };
            if room.is_null() {
                run.errors.add(format_args!("room {id} has not ended"));
            } else if room["reason"] != "crashed" {
                for index in matched.iter().filter(|index| !has_seat(index)) {
                    self.lost.add(format_args!(
                        "bot {index} was matched into room {id}, and has no seat"
                    ));
                }
            }
        }
    }

    fn mean_gap(&self) -> f64 {
        let gap = |room: &MatchedRoom| {
            let ratings = || room.matched.iter().map(|&index| self.bots[index].rating);
            Some(ratings().reduce(f64::max)? - ratings().reduce(f64::min)?)
        };
        self.rooms.all.values().filter_map(gap).sum::<f64>() / self.rooms.all.len().max(1) as f64
    }

    fn lose(&mut self, index: usize, how: &str) {
        self.lost.add(format_args!("bot {index} {how}"));
        self.disconnect(index);
    }

    fn disconnect(&mut self, index: usize) {
        (self.bots[index].connection, self.bots[index].state) = (None, State::Gone);
        self.present -= 1;
    }
}
