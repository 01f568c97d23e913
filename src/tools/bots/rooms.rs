//! The part that the lockstep and arena workloads share. It creates the rooms, runs bots that join,
//! vanish, return and are replaced over impaired networks, and fetches each room's result.

use std::time::Duration;

use serde_json::{Value, json};
use tickshard_proto::{PlayerId, Time};

use super::impair::{EmulatedPath, Impairment, LinkClient, Trace};
use super::light::{LightBot, LightRooms};
use super::link::BotLink;
use super::newcomers::{Newcomers, SeatRequest};
use super::report::{Failures, LoadReport};
use super::run::{LoadPlan, Run, RunPhase, Workload};
use super::target::LoadTarget;
use crate::base::timing::{Cadence, TICK_HZ};
use crate::{Error, ErrorKind};

/// How long to wait for the rooms' results. Clients hear that a room has ended before the API does.
const RESULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A cluster may first have to declare a host dead, or wait for its database.
const CLUSTER_RESULT_TIMEOUT: Duration = Duration::from_secs(60);
/// At the end of a run on a cluster, the API is asked this often about rooms that have not ended.
const ABORT_CHECK_INTERVAL: Duration = Duration::from_secs(3);

/// After this long with no frame, bots read their sockets one by one for as long as resumes may take.
const HITCH: Duration = Duration::from_millis(100);
const RESUMES: Duration = Duration::from_secs(1);

/// The options that only a run of rooms has.
pub struct RoomOptions {
    pub room_size: usize,
    /// How often one bot of each room gives way to a newcomer.
    pub replace_every: Option<Duration>,
    pub on_streams: bool,
    pub impairment: Impairment,
    /// The traces of the uplink and the downlink. Only the first bot of each room uses them.
    pub traces: Option<[Trace; 2]>,
}

impl RoomOptions {
    /// How many bots are full ones. That is the plan's sample, made up to whole rooms.
    fn full_bots(&self, plan: LoadPlan) -> usize {
        plan.sample.next_multiple_of(self.room_size).min(plan.players)
    }

    /// For each room, the side of each of its seats. Bots alternate between two sides.
    pub fn sides(&self, plan: LoadPlan) -> impl Iterator<Item = Vec<u32>> {
        let bots = move |first| first..plan.players.min(first + self.room_size);
        let sides = move |first| bots(first).map(|bot| bot as u32 % 2).collect();
        (0..plan.players).step_by(self.room_size).map(sides)
    }
}

/// A bot's index in the run, its room's index, and its seat in that room.
#[derive(Clone, Copy, Default)]
pub struct BotId {
    pub bot: usize,
    pub room: usize,
    pub seat: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum BotStatus {
    #[default]
    Joining,
    Playing,
    Ended,
}

/// How bots play one kind of room.
pub trait RoomGame {
    type Client: LinkClient;
    /// The game's state for one client. A bot that vanishes and returns gets a new one.
    type Bot;

    fn join(&mut self, run: &mut Run, id: BotId, is_rejoin: bool) -> Self::Bot;
    /// Handles whatever the client has received.
    fn poll(&mut self, run: &mut Run, bot: &mut Self::Bot, client: &mut Self::Client) -> BotStatus;
    /// Lets the bot act. It is called 30 times a second.
    fn tick(&mut self, run: &mut Run, bot: &mut Self::Bot, client: &mut Self::Client);
    /// The same for a light bot, while it plays.
    fn tick_light(&mut self, run: &Run, bot: &mut LightBot);
    fn vanish(&mut self, bot: &Self::Bot);
    /// The bot of this seat has vanished, and its next client will be that of another player.
    fn expect_newcomer(&mut self, _: BotId, _: PlayerId) {}
    /// Checks a finished room, given as the API returns it.
    fn check_result(&mut self, run: &mut Run, index: usize, room: &Value);
}

struct RoomBot<G: RoomGame> {
    id: BotId,
    token: String,
    ticks: Cadence,
    /// When the bot's timer is due. Timers cannot be cancelled, so one for another time is ignored.
    wake: Time,
    state: RoomBotState<G>,
    arrival: Arrival,
    /// The longest that it has waited for a frame or a state while the run was measured.
    longest_pause: Duration,
}

/// How a bot's present or next client comes to its seat.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    WithRoom,
    Rejoin,
    Newcomer,
}

enum RoomBotState<G: RoomGame> {
    Away {
        until: Time,
    },
    /// The API has yet to answer with the newcomer's token.
    Unseated,
    Present {
        link: Box<BotLink<G::Client>>,
        game: Box<G::Bot>,
        status: BotStatus,
    },
    Ended,
}

struct RoomBots<'a, G: RoomGame> {
    target: &'a LoadTarget,
    is_cluster: bool,
    options: &'a RoomOptions,
    game: &'a mut G,
    bots: Vec<RoomBot<G>>,
    /// These come after the rooms of `bots`.
    light: LightRooms,
    playing: usize,
    ended: usize,
    rejoins: u64,
    newcomers: Newcomers,
    /// How many newcomers have got to play.
    arrived_newcomers: u64,
    /// No bot vanishes or is replaced, and no network is impaired. Each seat of a room then gets one datagram a
    /// tick, and all of them come in one burst.
    is_steady: bool,
    /// Only the last socket of each room is in epoll, and all of the room's sockets are read when
    /// it is readable. Over loopback, the server's send pays for notifying each watched socket,
    /// which would count as the server's CPU time. It is on while a steady run is measured.
    reads_by_room: bool,
    /// A room has stood still, as in a restart, and its seats now get datagrams at times of their own.
    unsteady_until: Time,
    room_ids: &'a [String],
    next_abort_check: Time,
}

/// Plays rooms of one type to their end. The caller adds its game's figures and `errors` to the
/// report.
pub fn play(
    run: &mut Run,
    target: &LoadTarget,
    plan: LoadPlan,
    (room_type, options): (&str, &RoomOptions),
    game: &mut impl RoomGame,
) -> Result<LoadReport, Error> {
    let (mut room_ids, mut bots) = (Vec::new(), Vec::new());
    let (full_bots, is_cluster) = (options.full_bots(plan), target.read_metrics()?.is_cluster);
    let mut light = LightRooms::new(full_bots);
    for (room, sides) in options.sides(plan).enumerate() {
        let first = room * options.room_size;
        let (zone, players) = (target.zone.0, (first..).map(|bot| plan.player(bot)));
        let seat =
            |(player, side)| json!({ "zone": zone, "player": format!("{player}"), "side": side });
        let seats = Value::from_iter(players.zip(&sides).map(seat));
        let created =
            target.api("/v1/rooms", Some(&json!({ "type": room_type, "seats": seats })))?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        room_ids.push(text(&created["id"]));
        let tokens =
            Vec::from_iter((0..sides.len()).map(|seat| text(&created["seats"][seat]["token"])));
        if first >= full_bots {
            let server = target.server_of(&tokens[0], is_cluster);
            server.and_then(|server| light.add(run, server, &tokens)).map_err(|error| {
                Error::caused(ErrorKind::System, "a room of light bots cannot join", error)
            })?;
            continue;
        }
        for (seat, token) in tokens.into_iter().enumerate() {
            let (id, wake) = (BotId { bot: bots.len(), room, seat }, run.moment_in_first_tick());
            run.timers.set(wake, id.bot);
            let until = if options.on_streams { target.connect_time(id.bot) } else { wake };
            let (ticks, state) = (Cadence::new(wake, TICK_HZ), RoomBotState::Away { until });
            bots.push(RoomBot {
                id,
                token,
                ticks,
                wake,
                state,
                arrival: Arrival::WithRoom,
                longest_pause: Duration::ZERO,
            });
        }
    }
    let is_impaired = options.traces.is_some() || options.impairment != Impairment::default();
    let mut bots = RoomBots {
        target,
        is_cluster,
        options,
        game,
        bots,
        light,
        playing: 0,
        ended: 0,
        rejoins: 0,
        newcomers: Newcomers::new(plan, options.replace_every),
        arrived_newcomers: 0,
        is_steady: plan.drops.is_none() && options.replace_every.is_none() && !is_impaired,
        reads_by_room: false,
        unsteady_until: Time::ZERO,
        room_ids: &room_ids,
        next_abort_check: Time::ZERO,
    };
    let mut report = std::thread::scope(|scope| {
        bots.newcomers.start(scope, target);
        let report = run.play(target, plan, &mut bots);
        bots.newcomers.stop();
        report
    })?;

    let (mut finished, mut aborted) = (0, Failures::default());
    let deadline =
        run.now() + if bots.is_cluster { CLUSTER_RESULT_TIMEOUT } else { RESULT_TIMEOUT };
    for (index, id) in room_ids.iter().enumerate() {
        let mut room = target.room(id);
        while room["result"].is_null() && run.now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
            room = target.room(id);
        }
        let (state, detail) = (&room["state"], &room["result"]["detail"]);
        match state.as_str() {
            Some("aborted") => aborted.add(format_args!("room {id} was aborted: {detail}")),
            Some("finished") if index * options.room_size >= full_bots => {}
            Some("finished") => bots.game.check_result(run, index, &room),
            _ => run.errors.add(format_args!("room {id} has not ended; its state is {state}")),
        }
        finished += u64::from(state == "finished");
    }
    report.add("rooms_finished", finished);
    report.add_check("rooms_aborted", aborted.count);
    let mut pauses =
        Vec::from_iter(bots.bots.iter().map(|bot| bot.longest_pause.as_millis() as u64));
    pauses.sort_unstable();
    for (key, percent) in
        [("longest_pause_ms.p50", 50), ("longest_pause_ms.p99", 99), ("longest_pause_ms.max", 100)]
    {
        report.add(key, pauses[(pauses.len() * percent).div_ceil(100) - 1]);
    }
    report.add("rejoins", bots.rejoins);
    report.add("newcomers", bots.arrived_newcomers);
    Ok(report)
}

impl<G: RoomGame> Workload for RoomBots<'_, G> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, Some(bot)) = (run.now(), self.bots.get_mut(index)) else {
            return self.light.wake(run, index, |run, bot| self.game.tick_light(run, bot));
        };
        if due != bot.wake {
            return;
        }
        let is_tick = bot.ticks.due() <= now;
        bot.ticks.skip_to(now);
        match &mut bot.state {
            RoomBotState::Away { until } if now >= *until => self.join(run, index),
            RoomBotState::Present { link, game, .. } if is_tick => {
                self.game.tick(run, game, &mut link.client)
            }
            RoomBotState::Ended => return,
            _ => {}
        }
        self.poll(run, index, true);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let first = if self.reads_by_room { index - self.bots[index].id.seat } else { index };
        for index in first..=index {
            if let RoomBotState::Present { link, .. } = &mut self.bots[index].state {
                run.count_received(link.read(run.now()));
                self.poll(run, index, false);
            }
        }
    }

    fn is_phase_done(&mut self, run: &mut Run) -> bool {
        self.seat_newcomers(run);
        let all_play = self.playing == self.bots.len();
        let is_steady = self.is_steady && run.now() >= self.unsteady_until;
        self.set_reads_by_room(run, is_steady && run.is_measuring() && all_play);
        if run.phase != RunPhase::Ending {
            self.next_abort_check = run.now() + ABORT_CHECK_INTERVAL;
        } else if self.is_cluster && run.now() >= self.next_abort_check {
            self.abandon_aborted_rooms();
            self.next_abort_check = run.now() + ABORT_CHECK_INTERVAL;
        }
        let (all, ended) = (self.bots.len() + self.light.bots, self.ended + self.light.ended);
        match run.phase {
            RunPhase::Gathering => self.present() + ended == all,
            RunPhase::Measuring { .. } | RunPhase::Ending => ended == all,
        }
    }

    fn drop_bots(&mut self, run: &mut Run, until: Time) {
        for index in self.pick_present_bots(run) {
            self.vanish(index, RoomBotState::Away { until }, Arrival::Rejoin);
        }
    }

    fn present(&self) -> usize {
        self.playing + self.light.playing
    }
}

impl<G: RoomGame> RoomBots<'_, G> {
    /// Picks one bot of each room, and returns the indexes of those that have a client.
    fn pick_present_bots(&self, run: &mut Run) -> Vec<usize> {
        let rooms = self.bots.chunks(self.options.room_size);
        let picked = rooms.map(|seats| &seats[run.random.usize(..seats.len())]);
        let present = picked.filter(|bot| matches!(bot.state, RoomBotState::Present { .. }));
        present.map(|bot| bot.id.bot).collect()
    }

    fn vanish(&mut self, index: usize, next: RoomBotState<G>, arrival: Arrival) {
        let bot = &mut self.bots[index];
        bot.arrival = arrival;
        if let RoomBotState::Present { game, status, .. } = std::mem::replace(&mut bot.state, next)
        {
            self.game.vanish(&game);
            self.playing -= usize::from(status == BotStatus::Playing);
        }
    }

    /// Asks for the newcomers that are due, and lets those join whose tokens have come.
    fn seat_newcomers(&mut self, run: &mut Run) {
        if self.newcomers.take_turn(run) {
            for index in self.pick_present_bots(run) {
                self.vanish(index, RoomBotState::Unseated, Arrival::Newcomer);
                let (id, player) = (self.bots[index].id, self.newcomers.next_player());
                self.game.expect_newcomer(id, player);
                self.newcomers.ask(SeatRequest {
                    id,
                    room: self.room_ids[id.room].clone(),
                    player,
                });
            }
        }
        while let Some((index, answer)) = self.newcomers.poll_answer() {
            let bot = &mut self.bots[index];
            let token = answer.unwrap_or_else(|error| {
                run.errors.add(format_args!("bot {index} cannot be replaced: {error}"));
                None
            });
            match (&bot.state, token) {
                (RoomBotState::Ended, _) => {}
                (_, Some(token)) => {
                    (bot.token, bot.state) = (token, RoomBotState::Away { until: run.now() });
                }
                (_, None) => (bot.state, self.ended) = (RoomBotState::Ended, self.ended + 1),
            }
        }
    }

    /// Ends the bots of rooms that the API says were aborted. A host that has died cannot tell its
    /// clients, so they would wait until they time out.
    fn abandon_aborted_rooms(&mut self) {
        for (id, seats) in self.room_ids.iter().zip(self.bots.chunks_mut(self.options.room_size)) {
            let was_told = seats.iter().any(|bot| matches!(bot.state, RoomBotState::Ended));
            if was_told || self.target.room(id)["state"] != "aborted" {
                continue;
            }
            for bot in seats {
                if let RoomBotState::Present { status: BotStatus::Playing, .. } = bot.state {
                    self.playing -= 1;
                }
                (bot.state, self.ended) = (RoomBotState::Ended, self.ended + 1);
            }
        }
    }

    fn set_reads_by_room(&mut self, run: &mut Run, on: bool) {
        if std::mem::replace(&mut self.reads_by_room, on) == on {
            return;
        }
        let rooms = self.bots.chunks(self.options.room_size);
        for bot in rooms.flat_map(|room| &room[..room.len() - 1]) {
            if let RoomBotState::Present { link, .. } = &bot.state {
                let socket = link.socket();
                let changed = if on { run.unwatch(socket) } else { run.watch(bot.id.bot, socket) };
                changed.unwrap_or_else(|error| run.errors.add(format_args!("epoll: {error}")));
            }
        }
    }

    fn join(&mut self, run: &mut Run, index: usize) {
        let (link, bot) = (self.connect(run, &self.bots[index]), &mut self.bots[index]);
        bot.state = match link {
            Ok(link) => {
                let game = Box::new(self.game.join(run, bot.id, bot.arrival == Arrival::Rejoin));
                RoomBotState::Present { link: Box::new(link), game, status: BotStatus::Joining }
            }
            Err(error) => {
                run.errors.add(format_args!("bot {index} cannot join: {error}"));
                self.ended += 1;
                RoomBotState::Ended
            }
        };
    }

    fn connect(&self, run: &mut Run, bot: &RoomBot<G>) -> std::io::Result<BotLink<G::Client>> {
        let traces = self.options.traces.as_ref().filter(|_| bot.id.seat == 0);
        let paths = [0, 1].map(|direction| {
            let path = EmulatedPath::new(self.options.impairment, run.random.u64(..));
            let Some(traces) = traces else { return path };
            path.through(traces[direction].clone(), Time::ZERO)
        });
        // A bot has no secrets, so the random of its handshake may follow from the run's seed.
        let (now, random) = (run.now(), run.random.u128(..).to_le_bytes());
        let client = G::Client::join(now, &bot.token, "", random).map_err(std::io::Error::other)?;
        let server = self.target.server_of(&bot.token, self.is_cluster)?;
        let mut link = match self.options.on_streams {
            true => BotLink::on_stream(now, client, (&self.target.options, server), paths),
            false => BotLink::over_udp(client, server, paths),
        }?;
        if self.is_cluster {
            link.follow_moves();
        }
        run.watch(bot.id.bot, link.socket()).map(|()| link)
    }

    /// Lets a bot handle what has arrived and send what is due, and keeps its timer set.
    fn poll(&mut self, run: &mut Run, index: usize, timer_has_fired: bool) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        let mut next = bot.ticks.due();
        if let RoomBotState::Present { link, game, status } = &mut bot.state {
            link.deliver_arrivals(now);
            let gap = link.take_gap(now).filter(|_| run.is_measuring());
            if link.silence(now) > HITCH {
                self.unsteady_until = now + RESUMES;
            }
            bot.longest_pause = bot.longest_pause.max(gap.unwrap_or_default());
            let was_playing = *status == BotStatus::Playing;
            *status = self.game.poll(run, game, &mut link.client);
            let is_playing = *status == BotStatus::Playing;
            self.playing = self.playing + usize::from(is_playing) - usize::from(was_playing);
            let arrival = (is_playing && !was_playing).then_some(bot.arrival);
            self.rejoins += u64::from(arrival == Some(Arrival::Rejoin));
            self.arrived_newcomers += u64::from(arrival == Some(Arrival::Newcomer));
            link.send(now);
            next = next.min(link.next_arrival().unwrap_or(next));
            if *status == BotStatus::Ended {
                self.ended += 1;
                bot.state = RoomBotState::Ended;
            }
        }
        if timer_has_fired || next < bot.wake {
            bot.wake = next;
            run.timers.set(next, index);
        }
    }
}
