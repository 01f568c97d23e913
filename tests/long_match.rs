//! A ranked match of half an hour on the virtual clock, with a crash at minute 20. It is a program of
//! its own, since it counts every allocation.

use std::time::Duration;

use tickshard::Config;
use tickshard::sim::{EmulatedPath, Impairment, RoomState, Sim, Trace};
use tickshard_client::Time;

#[test]
fn the_room_stays_within_1_5_mib_and_a_new_process_has_20_minutes_in_10_s_at_10_mbit() {
    let mut sim = Sim::new(&Config::from_toml("shards = 1").unwrap());
    sim.step = Duration::from_secs(1) / 120;
    let (room, tokens) = sim.create_room("lockstep", &[0, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
    let mut phones: Vec<usize> = tokens.iter().map(|token| sim.join(token)).collect();
    sim.lockstep_peers.iter_mut().for_each(|phone| phone.client.ready(b"").unwrap());
    // A spectator who goes for good must cost nothing.
    let spectator = sim.add_spectator(room, None).unwrap();
    sim.join(&spectator);
    let (mut held, mut most_held) = (0, 0);
    let mut turns = |sim: &mut Sim, count| {
        for _ in 0..count {
            sim.turn_around(|server| held += allocation_counter::measure(server).bytes_current);
            most_held = most_held.max(held);
        }
    };
    turns(&mut sim, 120);
    sim.lockstep_peers[10].runs = false;

    let (mut frames, mut digests) = ([0_u32; 12], [0_u32; 12]);
    let (crash, mut caught_up) = (Time::ZERO + Duration::from_secs(20 * 60), None);
    while matches!(sim.room(room), RoomState::Open(_)) {
        if sim.now >= crash && sim.lockstep_peers.len() == 11 {
            sim.lockstep_peers[9].runs = false;
            phones[9] = sim.join(&tokens[9]);
            let network = Impairment { delay: Duration::from_millis(40), ..Default::default() };
            sim.lockstep_peers[11].down =
                EmulatedPath::new(network, 1).through(Trace::steady(10_000), sim.now);
            sim.lockstep_peers[11].impair(network);
        }
        for &index in &phones {
            let phone = &mut sim.lockstep_peers[index];
            if phone
                .client
                .seat()
                .is_some_and(|it| phone.client.hosts(tickshard_client::lockstep::Actor::Seat(it)))
            {
                phone.client.send_input(1, &[index as u8; 16]).unwrap();
            }
            for frame in phone.frames.drain(..) {
                frames[index] += 1;
                digests[index] =
                    digests[index].rotate_left(1) ^ frame.seed ^ frame.inputs().count() as u32;
            }
        }
        if frames[11] > 0 && frames[0] - frames[11] <= 3 {
            caught_up.get_or_insert(sim.now - crash);
        }
        turns(&mut sim, 4);
    }
    turns(&mut sim, 131 * 120);
    for index in [0, 11] {
        let rest = sim.lockstep_peers[index].frames.iter();
        digests[index] = rest.fold(digests[index], |it, frame| {
            it.rotate_left(1) ^ frame.seed ^ frame.inputs().count() as u32
        });
    }

    let file_bytes = sim.disk.path(room).metadata().unwrap().len();
    println!(
        "held at most {} KiB, and {} KiB at the end; caught up in {caught_up:?}; replay of {file_bytes} bytes",
        most_held / 1024,
        held / 1024
    );
    assert!(file_bytes > 54_000 * 10 * 16 && digests[0] == digests[11]);
    assert!((1 << 20..3 << 19).contains(&most_held) && held < 256 << 10);
    assert!(caught_up.unwrap() < Duration::from_secs(10));
}
