//! Once warm, the server allocates by the second, and not by the move, input or frame. It is a program of
//! its own, since it counts every allocation.

use std::time::Duration;

use tickshard::Config;
use tickshard::harness::summarize_replay;
use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Login, Motion};
use tickshard_client::{PlayerId, ZoneId};

const TURNS_A_SECOND: u32 = 120;

/// The server's allocations in ten seconds, after thirty to warm up. `play` is called before each turn.
fn count(sim: &mut Sim, mut play: impl FnMut(&mut Sim, u32)) -> u64 {
    sim.step = Duration::from_secs(1) / TURNS_A_SECOND;
    let mut count = 0;
    for turn in 0..40 * TURNS_A_SECOND {
        play(sim, turn);
        count *= u64::from(turn != 30 * TURNS_A_SECOND);
        sim.turn_around(|server| count += allocation_counter::measure(server).count_total);
    }
    count
}

/// With the moves and the changes of views that clients heard of.
fn scene(speed: f32) -> (u64, [usize; 2]) {
    let config = "shards = 1\n[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'";
    let (mut sim, mut heard) = (Sim::new(&Config::from_toml(config).unwrap()), [0; 2]);
    (0..200).for_each(|player| _ = sim.connect(Login::development(ZoneId(1), PlayerId(player))));
    sim.advance(Duration::from_secs(1));
    let count = count(&mut sim, |sim, turn| {
        for (index, peer) in (0..).zip(&mut sim.peers).filter(|it| (turn + it.0).is_multiple_of(24))
        {
            let (radius, walked) =
                (20.0 + (index % 50) as f32 * 2.0, speed * turn as f32 / TURNS_A_SECOND as f32);
            let (sin, cos) = (index as f32 + walked / radius).sin_cos();
            peer.client.report(&Motion::moving([radius * sin, 0.0, radius * cos], 0.0)).unwrap();
            for event in peer.events.drain(..).filter(|_| turn > 30 * TURNS_A_SECOND) {
                heard[usize::from(!matches!(event, Event::Moved { .. }))] += 1;
            }
        }
    });
    (count, heard)
}

fn lockstep(frame_hz: u32, inputs_hz: u32) -> u64 {
    let config = format!("shards = 1\n[rooms.test]\nframe_hz = {frame_hz}\nhistory_kib = 512");
    let mut sim = Sim::new(&Config::from_toml(&config).unwrap());
    for token in sim.create_room("test", &[0, 1].repeat(5)).1 {
        let phone = sim.join(&token);
        sim.lockstep_peers[phone].client.ready(&[]).unwrap();
    }
    sim.advance(Duration::from_secs(1));
    let count = count(&mut sim, |sim, turn| {
        for phone in sim
            .lockstep_peers
            .iter_mut()
            .filter(|_| turn.is_multiple_of(TURNS_A_SECOND / inputs_hz))
        {
            phone.client.send_input(1, &[7; 16]).unwrap();
        }
    });
    let inputs: usize =
        sim.lockstep_peers[0].frames.iter().map(|frame| frame.inputs().count()).sum();
    assert!(inputs > 390 * inputs_hz as usize);
    count
}

#[test]
fn moves_and_changes_of_views_allocate_nothing() {
    let ((still, _), (walking, [moves, changes])) = (scene(0.0), scene(15.0));
    println!("{still} standing, and {walking} with {moves} moves and {changes} changes");
    assert!(moves > 100_000 && changes > 5000 && still < 500 && walking < still + 200);
}

#[test]
fn inputs_and_frames_allocate_nothing() {
    let (slow, fast) = (lockstep(10, 1), lockstep(60, 60));
    println!("{slow} with 100 frames and inputs, and {fast} with 600 frames and 6,000 inputs");
    assert!(slow < 200 && fast < slow + 20);
}

#[test]
fn printing_a_replays_frames_takes_a_few_times_the_memory_of_what_is_printed() {
    let mut sim = Sim::new(&Config::from_toml("").unwrap());
    let (room, tokens) = sim.create_room("lockstep", &[0]);
    let phone = sim.join(&tokens[0]);
    sim.lockstep_peers[phone].client.ready(b"").unwrap();
    sim.advance(Duration::from_secs(1));
    for _ in 0..300 {
        (0..5).for_each(|_| _ = sim.lockstep_peers[phone].client.send_input(1, &[7; 16]).unwrap());
        sim.advance(Duration::from_millis(36));
    }
    let (file, mut printed) = (std::fs::read(sim.disk.path(room)).unwrap(), 0);
    let used = allocation_counter::measure(|| {
        printed = summarize_replay(file, &Default::default(), true).unwrap().json().len() as u64;
    });
    assert!(printed > 80_000 && used.bytes_max < 6 * printed, "{used:?} for {printed}");
}
