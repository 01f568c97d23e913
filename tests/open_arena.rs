//! Ten thousand players pass through one open arena of 50, on the virtual clock. It is a program of
//! its own, since it counts every allocation.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use tickshard::Config;
use tickshard::rules::arena::{
    Arena, ArenaRules, Command, Field, Movement, Player, Presence, Spawn,
};
use tickshard::rules::{EntityId, PlayerId, RoomId, Rules, SeatId, ZoneId};
use tickshard::sim::{self, Newcomer, RoomState, Sim};
use tickshard_client::arena::Event;

const SEATS: usize = 50;
/// So many seats change hands in each round.
const BATCH: usize = 25;
const NAME: Field<String> = Field::named("name");
const SCORES: Field<Vec<i32>> = Field::named("scores").for_owner();
const KILLS: Field = Field::named("kills").for_side();

struct DropIn(BTreeMap<SeatId, EntityId>);

impl ArenaRules for DropIn {
    fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}

    fn admit(&self, _: &Arena, _: &Player, _: Option<SeatId>) -> Result<(), String> {
        Ok(())
    }

    fn joined(&mut self, arena: &mut Arena, seat: SeatId, _: Option<&Player>) {
        let figure = arena.spawn(Spawn::new(1, [f32::from(seat.0) * 20.0, 0.0, 0.0]).owner(seat));
        self.0.insert(seat, figure).into_iter().for_each(|last| arena.despawn(last));
        arena.control(seat, figure, Movement::Rules);
        arena.set(figure, NAME, format!("player {:05}", arena.player(seat).player.0));
        arena.set(seat, SCORES, vec![0; 100]);
    }

    fn presence(&mut self, arena: &mut Arena, seat: SeatId, presence: Presence) {
        if presence == Presence::Left {
            self.0.remove(&seat).into_iter().for_each(|figure| arena.despawn(figure));
        }
    }
}

/// Gives `BATCH` seats to new players, whose last ones in turn leave, are freed and are replaced.
/// Returns how many of the new players got the whole state.
fn round(sim: &mut Sim, room: RoomId, round: usize) -> usize {
    let seats = round * BATCH % SEATS..round * BATCH % SEATS + BATCH;
    let is_first_use = round * BATCH < SEATS;
    for seat in seats.clone().filter(|_| !is_first_use) {
        match round % 3 {
            0 => sim.arena_peers[seat].client.leave().unwrap(),
            1 => _ = sim.backend().send(sim::Command::FreeSeat(room, SeatId(seat as u16), None)),
            _ => {}
        }
    }
    sim.advance(Duration::from_millis(170));
    for (seat, player) in seats.clone().zip((round * BATCH) as u64..) {
        let replaces = (round % 3 == 2 && !is_first_use).then_some(SeatId(seat as u16));
        // Every other player is a side of its own.
        let side = replaces.is_none().then_some(player as u32 * (seat as u32 % 2));
        let (zone, player, data) = (ZoneId(1), PlayerId(player), format!("{:?}", ["axe"; 20]));
        sim.backend().send(sim::Command::AddSeat(
            room,
            Newcomer { zone, player, account: None, side, data, replaces },
        ));
    }
    sim.advance(Duration::from_millis(170));
    for (seat, player) in seats.clone().zip((round * BATCH) as u32..) {
        let phone = sim.join_arena(&sim.store.tokens[&room][seat].clone());
        sim.arena_peers[phone].address = (Ipv4Addr::from_bits(0x0b00_0000 + player), 5000).into();
        sim.arena_peers[phone].client.ready(b"").unwrap();
        if !is_first_use {
            sim.arena_peers.swap_remove(seat);
        }
    }
    sim.advance(Duration::from_millis(200));
    let arrived =
        seats.filter(|&seat| sim.arena_peers[seat].events.contains(&Event::Arrived)).count();
    sim.arena_peers.iter_mut().for_each(|peer| peer.events.clear());
    arrived
}

#[test]
fn memory_stays_flat_while_10_000_players_pass_through_50_seats() {
    let config = "shards = 1\n[rooms.open]\nstart_with_first = true\ntime_limit_s = 0\n\
                  max_seats = 50\nempty_timeout_s = 10\nhistory_kib = 512";
    let rules = Rules::default().arena("open", "1", |arena| {
        arena.declare(1, &[&NAME]);
        arena.declare_room(&[&SCORES, &KILLS]);
        let mut rules = DropIn(BTreeMap::new());
        arena.seats().for_each(|seat| rules.joined(arena, seat, None));
        rules
    });
    let mut sim = Sim::with_rules(&Config::from_toml(config).unwrap(), rules, Arc::default());
    sim.step = Duration::from_secs(1) / 30;
    let (room, _) = sim.create_room("open", &[]);

    // The count has the clients too. It leaves out what a real store would have on its disk.
    let (mut arrived, mut former, mut held, mut all_held) = (0, 0, 0, Vec::new());
    for number in 0..10_000 / BATCH {
        let counted = allocation_counter::measure(|| {
            arrived += round(&mut sim, room, number);
            former += sim.store.former_seats.remove(&room).map_or(0, |former| former.len());
            (sim.store.seat_events, sim.log, sim.details) = Default::default();
        });
        held += counted.bytes_current;
        all_held.push(held);
    }
    assert_eq!((arrived, former), (10_000, 10_000 - SEATS));
    assert!(matches!(sim.room(room), RoomState::Open(_)));

    // The log's tail grows to its 512 KiB with the first 3,000 players' data.
    let most = |rounds: &[i64]| rounds.iter().copied().max().unwrap();
    let (halfway, at_the_end) = (most(&all_held[160..200]), most(&all_held[360..]));
    println!("{halfway} bytes after 5,000 players, and {at_the_end} after 10,000");
    assert!(at_the_end - halfway < 10_000, "that is over 2 bytes for each player");
}
