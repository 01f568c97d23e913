//! The socket calls of each workload and nothing else, at its real pace, with the clients on
//! another core: `cargo bench --bench sockets`.

use std::io::Write;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{ClockId, clock_gettime};
use tickshard::harness::{Batch, Datagrams, Route, layout, pin, raise_descriptor_limit};

const LOOPBACK: &str = "127.0.0.1:0";
const BEATS_A_SECOND: usize = 240;
/// A beat is filled to so many before the next costs a wake-up.
const BEAT_PLAYERS: usize = 250;
const SECONDS: usize = 5;
const ROOM: usize = 10;

/// A shard's share of `players` in a beat, if each is served `hz` times a second.
fn share(beat: usize, players: usize, hz: usize) -> Range<usize> {
    let beats = BEATS_A_SECOND / hz;
    let (size, first) = (players.div_ceil(beats).max(BEAT_PLAYERS), beat % beats);
    (first * size).min(players)..((first + 1) * size).min(players)
}

/// Runs `serve` on one core, so that each client has its turn `sends_hz` times a second,
/// and the clients on another as the bots are run: each sends `bytes`
/// `hz` times a second, and they read in groups. Returns the server's microseconds a player-second.
fn measure(
    clients: &[impl AsFd + Sync],
    (bytes, hz, group): (usize, usize, usize),
    sends_hz: usize,
    mut serve: impl FnMut(usize, Range<usize>) + Send,
) -> f64 {
    let cores = &layout(&Default::default()).unwrap().pinned;
    let (began, poller) = (Instant::now(), epoll::create(epoll::CreateFlags::CLOEXEC).unwrap());
    for last in (group - 1..clients.len()).step_by(group) {
        epoll::add(&poller, &clients[last], EventData::new_u64(last as u64), EventFlags::IN)
            .unwrap();
    }
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let mut beats = |seconds: Range<usize>| {
        let before = cpu();
        for beat in seconds.start * BEATS_A_SECOND..seconds.end * BEATS_A_SECOND {
            let (due, share) = (
                Duration::from_secs(beat as u64) / BEATS_A_SECOND as u32,
                share(beat, clients.len(), sends_hz),
            );
            if !share.is_empty() {
                std::thread::sleep(due.saturating_sub(began.elapsed()));
                serve(beat, share);
            }
        }
        cpu() - before
    };
    let spent = std::thread::scope(|scope| {
        let server =
            scope.spawn(|| pin(&cores[..1]).map(|()| [beats(0..1), beats(1..1 + SECONDS)]));
        let is_over = || began.elapsed().as_secs() > SECONDS as u64;
        scope.spawn(move || {
            pin(&cores[cores.len() - 1..])
                .map(|()| play(clients, &poller, (bytes, hz, group), began, is_over))
        });
        server.join().unwrap().unwrap()[1]
    });
    spent.as_secs_f64() * 1e6 / (SECONDS * clients.len()) as f64
}

fn play(
    clients: &[impl AsFd],
    poller: impl AsFd,
    (bytes, hz, group): (usize, usize, usize),
    began: Instant,
    is_over: impl Fn() -> bool,
) {
    let (mut order, mut sent): (Vec<usize>, _) = ((0..clients.len()).collect(), 0);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let (mut events, mut buffer) = (Vec::with_capacity(4096), [0; 2048]);
    while !is_over() {
        let due = (began.elapsed().as_secs_f64() * (hz * clients.len()) as f64) as usize;
        for turn in std::mem::replace(&mut sent, due)..due {
            rustix::io::write(&clients[order[turn % order.len()]], &buffer[..bytes]).unwrap();
        }
        epoll::wait(&poller, spare_capacity(&mut events), Some(&Default::default())).unwrap();
        for last in events.drain(..).map(|event| event.data.u64() as usize) {
            clients[last + 1 - group..=last]
                .iter()
                .for_each(|client| _ = rustix::io::read(client, &mut buffer));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn lockstep(players: usize) -> f64 {
    let bind = || {
        UdpSocket::bind(LOOPBACK).inspect(|socket| socket.set_nonblocking(true).unwrap()).unwrap()
    };
    let (server, clients): (_, Vec<_>) = (bind(), (0..players).map(|_| bind()).collect());
    clients.iter().for_each(|client| client.connect(server.local_addr().unwrap()).unwrap());
    let routes: Vec<_> = clients
        .iter()
        .map(|client| Route { peer: client.local_addr().unwrap(), local: None })
        .collect();
    let (server, mut frames) = (socket2::Socket::from(server), Datagrams::default());
    server.set_recv_buffer_size(4 << 20).unwrap();
    thread_local!(static BATCH: std::cell::RefCell<Box<Batch>> = Batch::new().into());
    measure(&clients, (66, 30, ROOM), 30, |_, share| {
        BATCH.with_borrow_mut(|batch| {
            while batch.receive(&server, |_, _| {}) {}
            frames.clear();
            for &route in &routes[share] {
                frames.push(route, |out| out.extend([0; 220]));
            }
            batch.send(&server, &frames, |error| panic!("{error}"));
        });
    })
}

/// It knows when to read, so it does not even pay for finding out.
fn scene(players: usize) -> f64 {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    let pair = |_| {
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let ends = [client, listener.accept().unwrap().0];
        ends.iter().for_each(|end| end.set_nodelay(true).and(end.set_nonblocking(true)).unwrap());
        <(_, _)>::from(ends)
    };
    let (clients, streams): (Vec<_>, Vec<_>) = (0..players).map(pair).collect();
    let mut buffer = [0; 2048];
    measure(&clients, (24, 5, 1), 10, |beat, share| {
        for mut stream in &streams[share] {
            if (beat * 10 / BEATS_A_SECOND).is_multiple_of(2) {
                rustix::io::read(stream, &mut buffer).ok();
            }
            stream.write_all(&buffer[..120]).unwrap();
        }
    })
}

fn main() {
    raise_descriptor_limit();
    for players in [1000, 2500] {
        println!("lockstep, {players} players: {:.0} µs a player-second", lockstep(players));
    }
    for players in [1000, 4000] {
        println!("scene, {players} players: {:.0} µs a player-second", scene(players));
    }
}
