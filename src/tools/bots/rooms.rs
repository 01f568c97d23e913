//! What the workloads of rooms share: creating the rooms, and bots that join, vanish and return on
//! phones with bad networks.

use std::time::Duration;

use serde_json::{Value, json};
use tickshard_proto::Time;

use super::phone::Phone;
use super::report::{Failures, Report};
use super::run::{Period, Run, Workload};
use super::{Plan, Target};
use crate::Error;
use crate::base::timing::{Cadence, TICK_HZ};
use crate::tools::bots::impair::{Impairment, LinkClient, Trace, Wire};

/// Clients hear that a room has ended before the store does.
const STORING: Duration = Duration::from_secs(10);
/// A cluster may have a host to give up for dead, or its database to wait for.
const STORING_IN_CLUSTER: Duration = Duration::from_secs(60);

const OVERDUE: Duration = Duration::from_secs(3);

/// What is particular to a run of rooms.
pub struct Battles {
    pub room_size: usize,
    pub on_streams: bool,
    pub impairment: Impairment,
    /// Up and down, for the first bot of each room.
    pub traces: Option<[Trace; 2]>,
}

impl Battles {
    /// Each room's sides, by seat. Seats take the two in turn.
    pub fn sides(&self, plan: Plan) -> impl Iterator<Item = Vec<u32>> {
        let room = move |first| {
            (first..plan.players.min(first + self.room_size)).map(|it| it as u32 % 2).collect()
        };
        (0..plan.players).step_by(self.room_size).map(room)
    }
}

/// A bot's number in the run, its room's, and its seat.
#[derive(Clone, Copy)]
pub struct Who {
    pub bot: usize,
    pub room: usize,
    pub seat: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Joining,
    Playing,
    Ended,
}

/// How bots play one kind of room.
pub trait Game {
    type Client: LinkClient;
    /// One life of a bot.
    type Player;

    fn join(&mut self, run: &mut Run, who: Who, returns: bool) -> Self::Player;
    /// Takes what has come.
    fn listen(
        &mut self,
        run: &mut Run,
        who: Who,
        player: &mut Self::Player,
        client: &mut Self::Client,
    ) -> Standing;
    /// Called 30 times a second.
    fn tick(
        &mut self,
        run: &mut Run,
        who: Who,
        player: &mut Self::Player,
        client: &mut Self::Client,
    );
    fn vanish(&mut self, who: Who, player: &Self::Player);
    /// Checks a room that has finished, as the API gives it.
    fn judge(&mut self, run: &mut Run, index: usize, room: &Value);
}

struct Bot<G: Game> {
    who: Who,
    token: String,
    ticks: Cadence,
    /// Its one timer that counts.
    wake: Time,
    state: State<G>,
    has_vanished: bool,
}

enum State<G: Game> {
    Away { until: Time },
    Present(Box<(Phone<G::Client>, G::Player)>, Standing),
    Ended,
}

struct Bots<'a, G: Game> {
    target: &'a Target,
    is_cluster: bool,
    battles: &'a Battles,
    game: &'a mut G,
    bots: Vec<Bot<G>>,
    playing: usize,
    ended: usize,
    rejoins: u64,
    /// With no faults, every seat of a room is sent one datagram a tick, in one burst. So while they are measured,
    /// only each room's last bot is watched, and has all read: over loopback the server pays for every watcher.
    is_steady: bool,
    reads_by_room: bool,
    ids: &'a [String],
    /// When to ask after the rooms that have not ended.
    next_look: Time,
}

/// Plays rooms of a type to their end. The report lacks the game's own figures, and `errors`.
pub fn play(
    run: &mut Run,
    target: &Target,
    plan: Plan,
    (room_type, battles): (&str, &Battles),
    game: &mut impl Game,
) -> Result<Report, Error> {
    let (mut ids, mut bots) = (Vec::new(), Vec::new());
    for (room, sides) in battles.sides(plan).enumerate() {
        let seats = (plan.first_player().0 + bots.len() as u64..).zip(&sides);
        let seats = seats.map(
            |(player, side)| json!({ "zone": target.zone.0, "player": player.to_string(), "side": side }),
        );
        let created = target.api(
            "/v1/rooms",
            Some(&json!({ "type": room_type, "seats": Value::from_iter(seats) })),
        )?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        ids.push(text(&created["id"]));
        for seat in 0..sides.len() {
            let (who, token) =
                (Who { bot: bots.len(), room, seat }, text(&created["seats"][seat]["token"]));
            let wake = Time::ZERO + Duration::from_secs(1).mul_f64(run.random.f64()) / TICK_HZ;
            run.timers.set(wake, who.bot);
            let until = if battles.on_streams { target.turn_of(who.bot) } else { wake };
            let (ticks, state) = (Cadence::new(wake, TICK_HZ), State::Away { until });
            bots.push(Bot { who, token, ticks, wake, state, has_vanished: false });
        }
    }
    let is_steady = plan.drops.is_none()
        && battles.traces.is_none()
        && battles.impairment == Impairment::default();
    let mut bots = Bots {
        target,
        is_cluster: target.read_metrics()?.is_cluster,
        battles,
        game,
        bots,
        playing: 0,
        ended: 0,
        rejoins: 0,
        is_steady,
        reads_by_room: false,
        ids: &ids,
        next_look: Time::ZERO,
    };
    let mut report = run.play(target, plan, &mut bots)?;

    let (mut finished, mut aborted) = (0, Failures::default());
    let deadline = run.now() + if bots.is_cluster { STORING_IN_CLUSTER } else { STORING };
    for (index, id) in ids.iter().enumerate() {
        let read = || target.api(&format!("/v1/rooms/{id}"), None).unwrap_or_default();
        let mut room = read();
        while room["result"].is_null() && run.now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
            room = read();
        }
        match room["state"].as_str() {
            Some("aborted") => {
                aborted.add(format_args!("room {id} was aborted: {}", room["result"]["detail"]))
            }
            Some("finished") => bots.game.judge(run, index, &room),
            _ => run
                .errors
                .add(format_args!("room {id} has not ended; its state is {}", room["state"])),
        }
        finished += u64::from(room["state"] == "finished");
    }
    report.add("rooms_finished", finished);
    report.add_check("rooms_aborted", aborted.count);
    report.add("rejoins", bots.rejoins);
    Ok(report)
}

impl<G: Game> Workload for Bots<'_, G> {
    fn wake(&mut self, run: &mut Run, index: usize, due: Time) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        if due != bot.wake {
            return;
        }
        let ticked = bot.ticks.due() <= now;
        bot.ticks.skip_to(now);
        match &mut bot.state {
            State::Away { until } if now >= *until => self.join(run, index),
            State::Present(life, _) if ticked => {
                self.game.tick(run, bot.who, &mut life.1, &mut life.0.client)
            }
            State::Ended => return,
            _ => {}
        }
        self.serve(run, index, true);
    }

    fn read(&mut self, run: &mut Run, index: usize) {
        let first = if self.reads_by_room { index - self.bots[index].who.seat } else { index };
        for index in first..=index {
            if let State::Present(life, _) = &mut self.bots[index].state {
                let bytes = life.0.read(run.now());
                run.received(bytes);
                self.serve(run, index, false);
            }
        }
    }

    fn is_through(&mut self, run: &mut Run) -> bool {
        self.read_by_room(
            run,
            self.is_steady && run.is_measuring() && self.playing == self.bots.len(),
        );
        if run.period != Period::Ending {
            self.next_look = run.now() + OVERDUE;
        } else if self.is_cluster && run.now() >= self.next_look {
            self.abandon_aborted_rooms();
            self.next_look = run.now() + OVERDUE;
        }
        match run.period {
            Period::Gathering => self.playing + self.ended == self.bots.len(),
            Period::Measuring { .. } | Period::Ending => self.ended == self.bots.len(),
        }
    }

    fn drop_bots(&mut self, run: &mut Run, back: Time) {
        for seats in self.bots.chunks_mut(self.battles.room_size) {
            let bot = &mut seats[run.random.usize(..seats.len())];
            if let State::Present(life, standing) = &bot.state {
                self.game.vanish(bot.who, &life.1);
                self.playing -= usize::from(*standing == Standing::Playing);
                (bot.state, bot.has_vanished) = (State::Away { until: back }, true);
            }
        }
    }

    fn present(&self) -> usize {
        self.playing
    }
}

impl<G: Game> Bots<'_, G> {
    /// No word of the end comes from a host that has died.
    fn abandon_aborted_rooms(&mut self) {
        for (id, seats) in self.ids.iter().zip(self.bots.chunks_mut(self.battles.room_size)) {
            let is_aborted = || {
                self.target
                    .api(&format!("/v1/rooms/{id}"), None)
                    .is_ok_and(|it| it["state"] == "aborted")
            };
            if seats.iter().any(|bot| matches!(bot.state, State::Ended)) || !is_aborted() {
                continue;
            }
            for bot in seats {
                self.playing -=
                    usize::from(matches!(bot.state, State::Present(_, Standing::Playing)));
                (bot.state, self.ended) = (State::Ended, self.ended + 1);
            }
        }
    }

    fn read_by_room(&mut self, run: &mut Run, on: bool) {
        if std::mem::replace(&mut self.reads_by_room, on) == on {
            return;
        }
        for bot in self.bots.chunks(self.battles.room_size).flat_map(|room| &room[..room.len() - 1])
        {
            if let State::Present(life, _) = &bot.state {
                let changed = if on {
                    run.unwatch(life.0.socket())
                } else {
                    run.watch(bot.who.bot, life.0.socket())
                };
                changed.unwrap_or_else(|error| run.errors.add(format_args!("epoll: {error}")));
            }
        }
    }

    fn join(&mut self, run: &mut Run, index: usize) {
        let bot = &mut self.bots[index];
        let traces = self.battles.traces.as_ref().filter(|_| bot.who.seat == 0);
        let wires = [0, 1].map(|direction| {
            let wire = Wire::new(self.battles.impairment, run.random.u64(..));
            match traces {
                Some(traces) => wire.through(traces[direction].clone(), Time::ZERO),
                None => wire,
            }
        });
        // A bot has nothing to hide, so its handshake's random may follow from the seed.
        let phone = G::Client::join(run.now(), &bot.token, "", run.random.u128(..).to_le_bytes())
            .map_err(std::io::Error::other)
            .and_then(|client| Ok((client, self.target.server_of(&bot.token, self.is_cluster)?)))
            .and_then(|(client, server)| match self.battles.on_streams {
                true => Phone::on_stream(run.now(), client, (self.target, server), wires),
                false => Phone::over_udp(client, server, wires),
            })
            .and_then(|phone| run.watch(index, phone.socket()).map(|()| phone));
        bot.state = match phone {
            Ok(phone) => State::Present(
                Box::new((phone, self.game.join(run, bot.who, bot.has_vanished))),
                Standing::Joining,
            ),
            Err(error) => {
                run.errors.add(format_args!("bot {index} cannot join: {error}"));
                self.ended += 1;
                State::Ended
            }
        };
    }

    /// Lets a bot take what has come and send, and keeps its timer set.
    fn serve(&mut self, run: &mut Run, index: usize, woken: bool) {
        let (now, bot) = (run.now(), &mut self.bots[index]);
        let mut next = bot.ticks.due();
        if let State::Present(life, standing) = &mut bot.state {
            let (phone, player) = &mut **life;
            phone.arrive(now);
            let was_playing = std::mem::replace(
                standing,
                self.game.listen(run, bot.who, player, &mut phone.client),
            ) == Standing::Playing;
            let is_playing = *standing == Standing::Playing;
            self.playing = self.playing + usize::from(is_playing) - usize::from(was_playing);
            self.rejoins += u64::from(is_playing && !was_playing && bot.has_vanished);
            phone.send(now);
            next = next.min(phone.next_arrival().unwrap_or(next));
            if *standing == Standing::Ended {
                self.ended += 1;
                bot.state = State::Ended;
            }
        }
        if woken || next < bot.wake {
            bot.wake = next;
            run.timers.set(next, index);
        }
    }
}
