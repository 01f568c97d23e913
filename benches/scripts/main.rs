//! What scripts cost on one shard: `cargo bench --bench scripts`. One of the words `arena`, `idle` and
//! `start` after `--` runs only that part.

#[path = "../served/mod.rs"]
mod served;

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard::harness::{LightBot, pin, raise_descriptor_limit};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{Command, seat_record::Body};
use tickshard_proto::{SeatToken, Time};

use served::{Served, tickshard};

const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
/// A snapshot then has every fighter, in every tick.
const FIGHTERS: &str = "[rooms.fighters]\nscript = 'fighters.ts'\nsnapshot_bytes = 1000\n";

/// A server with the game of `tickshard new` and with `fighters.ts`, and the bots that play on it.
struct Bench {
    server: Served,
    _game: TempDir,
    began: Instant,
    /// Each bot with its socket, and when it next acts.
    bots: Vec<(LightBot, UdpSocket, Duration)>,
    bytes: usize,
    commands: bool,
}

impl Bench {
    fn new(commands: bool) -> Self {
        let game = tempfile::tempdir().unwrap();
        let (folder, config) = (game.path(), game.path().join("tickshard.toml"));
        assert!(tickshard("new").arg(folder).output().unwrap().status.success());
        std::fs::write(folder.join("fighters.ts"), include_str!("fighters.ts")).unwrap();
        std::fs::write(&config, std::fs::read_to_string(&config).unwrap() + FIGHTERS).unwrap();
        pin(&[0, 1]).unwrap();
        let server = Served::start(&format!("--shards 1 --cores 0 --config {}", config.display()));
        pin(&[1]).unwrap();
        Self { server, _game: game, began: Instant::now(), bots: Vec::new(), bytes: 0, commands }
    }

    fn create(&self, room_type: &str, seats: usize) -> Vec<SeatToken> {
        let seats = (0..seats).map(|_| json!({ "player": fastrand::u32(1..).to_string() }));
        let request = json!({ "type": room_type, "seats": seats.collect::<Value>() });
        let (status, room) = self.server.call("POST", "/v1/rooms", request);
        assert_eq!(status, 201, "{room}");
        let seats = room["seats"].as_array().unwrap().iter();
        seats.map(|seat| seat["token"].as_str().unwrap().parse().unwrap()).collect()
    }

    /// Each bot joins within a tick of `after` from now.
    fn join(&mut self, tokens: &[SeatToken], after: Duration) {
        for token in tokens {
            let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
            socket.connect(self.server.listen).and(socket.set_nonblocking(true)).unwrap();
            let due = self.began.elapsed() + after + TICK.mul_f64(fastrand::f64());
            self.bots.push((LightBot::new(token, fastrand::u128(..).to_le_bytes()), socket, due));
        }
    }

    fn play(&mut self, seconds: f64) {
        let (end, mut datagram) =
            (self.began.elapsed() + Duration::from_secs_f64(seconds), [0; 1500]);
        while self.began.elapsed() < end {
            let elapsed = self.began.elapsed();
            for (bot, socket, due) in self.bots.iter_mut().filter(|bot| bot.2 <= elapsed) {
                let (now, mut out) = (Time::ZERO + elapsed, Vec::new());
                while let Ok(len) = socket.recv(&mut datagram) {
                    self.bytes += len;
                    bot.receive(now, &mut datagram[..len]);
                }
                if bot.is_playing() && self.commands {
                    let (heading, seen) =
                        (bot.seat() as u32 + bot.tick() / 15, bot.tick() * SUBTICKS);
                    let data = vec![heading as u8].into();
                    bot.append(Body::Command(Command {
                        data,
                        seen,
                        made: seen,
                        ..Default::default()
                    }));
                }
                bot.transmit(now, &mut out);
                if !out.is_empty() {
                    socket.send(&out).ok();
                }
                *due += TICK;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn do_all_play(&self) -> bool {
        self.bots.iter().all(|(bot, ..)| bot.is_playing())
    }

    fn assert_all_play(&self) {
        assert!(self.do_all_play(), "{}", self.server.log());
    }

    fn resident_kib(&self) -> f64 {
        self.server.metric("process_resident_memory_bytes") / 1024.0
    }
}

/// Rooms of 100, in which each command moves a fighter and everyone is sent everyone.
fn arena() {
    const PLAYERS: usize = 300;
    const SECONDS: f64 = 6.0;
    let mut bench = Bench::new(true);
    (0..PLAYERS / 100).for_each(|_| bench.join(&bench.create("fighters", 100), Duration::ZERO));
    bench.play(3.0);
    let read = |bench: &Bench| {
        let in_script = bench.server.metric("tickshard_script_seconds_total");
        [bench.server.cpu_seconds("") * 1e6, in_script * 1e6, bench.bytes as f64]
    };
    let before = read(&bench);
    bench.play(SECONDS);
    let after = read(&bench);
    bench.assert_all_play();
    let [cpu, script, bytes] =
        [0, 1, 2].map(|at| (after[at] - before[at]) / PLAYERS as f64 / SECONDS);
    println!(
        "arena: {cpu:.0} µs a player-second, {script:.0} of them in the script; {bytes:.0} bytes down"
    );
}

/// Running rooms of one seat, whose player does nothing.
fn idle(room_type: &str) {
    const ROOMS: usize = 200;
    let mut bench = Bench::new(false);
    bench.join(&bench.create(room_type, 1), Duration::ZERO);
    bench.play(1.0);
    let before = bench.resident_kib();
    let rooms = Vec::from_iter((0..ROOMS).map(|_| bench.create(room_type, 1)));
    rooms.iter().zip(0..).for_each(|(tokens, index)| bench.join(tokens, TICK * index / 3));
    bench.play(6.0);
    bench.assert_all_play();
    println!("idle {room_type}: {:.0} KiB a room", (bench.resident_kib() - before) / ROOMS as f64);
}

/// 200 rooms of two are joined within a second, beside 20 that are playing.
fn start(room_type: &str) {
    let mut bench = Bench::new(true);
    (0..20).for_each(|_| bench.join(&bench.create(room_type, 2), Duration::ZERO));
    let rooms = Vec::from_iter((0..200).map(|_| bench.create(room_type, 2)));
    bench.play(2.0);
    let before = bench.server.late_ticks();
    rooms.iter().for_each(|tokens| bench.join(tokens, Duration::from_secs_f64(fastrand::f64())));
    let began = Instant::now();
    while !bench.do_all_play() && began.elapsed().as_secs() < 10 {
        bench.play(0.1);
    }
    bench.assert_all_play();
    println!(
        "start {room_type}: all play after {:.1?}, with ticks at most {} µs late at p99",
        began.elapsed(),
        bench.server.late_p99_since(&before)
    );
}

fn main() {
    raise_descriptor_limit();
    let only = std::env::args().find(|word| ["arena", "idle", "start"].contains(&&**word));
    let wants = |part: &str| only.as_ref().is_none_or(|only| only == part);
    wants("arena").then(arena);
    for room_type in ["fighters", "dungeon"] {
        wants("idle").then(|| idle(room_type));
        wants("start").then(|| start(room_type));
    }
}
