//! The packed state that a client is sent: an arena's snapshots, and a scene's moves.

use prost::Message;
use tickshard_client::Time;
use tickshard_client::arena::ArenaClient;
use tickshard_client::scene::{Event, Login, SceneClient};
use tickshard_proto::moves::{Facing, Motion, Point};
use tickshard_proto::snapshot::{self, Head, State};
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_proto::{EntityId, SeatId};

use crate::link::Room;
use crate::script::{Script, batch, first};
use crate::{game, replays, stream};

const SNAPSHOT: u8 = b's';
/// The arena's ticks a second, less one.
const RATE: u8 = b'h';
/// A scene's `ServerMessage`.
const MESSAGE: u8 = b'm';
/// So many ticks.
const WAIT: u8 = b'w';

pub fn run(script: &Script) -> bool {
    script.find(SNAPSHOT).is_some_and(|_| arena(script)) | scene(script)
}

fn arena(script: &Script) -> bool {
    let join = |token: &str| ArenaClient::new(Time::ZERO, token, "", [2; 16]).unwrap();
    let (mut room, mut roster) = (Room::new(true, join), replays::roster(Some("range")));
    if let (wire::room_record::Body::Roster(roster), Some(rate)) = (&mut roster, script.find(RATE))
    {
        roster.frame_hz = u32::from(first(rate) % 128) + 1;
    }
    room.end.log.append(&replays::record(roster), usize::MAX);
    let mut has_drawn = false;
    for (letter, bytes) in script.steps() {
        match letter {
            SNAPSHOT => {
                assert_snapshot_packs_again(bytes);
                let snapshot = bytes.to_vec().into();
                room.send(&wire::RoomStatus { snapshot, ..Default::default() }.encode_to_vec());
            }
            WAIT => room.now += game::TICK * first(bytes).into(),
            _ => continue,
        }
        has_drawn |= game::play_arena(&mut room.client, room.now);
        room.tick();
    }
    has_drawn
}

fn assert_snapshot_packs_again(bytes: &[u8]) {
    let read = |bytes: &[u8]| {
        let (head, removed, updates) = snapshot::unpack(bytes).ok()?;
        let updates =
            updates.map(|it| it.map(|it| (it.entity, it.age, it.applied_to(&State::default()))));
        Some((head, removed, updates.collect::<Result<Vec<_>, _>>().ok()?))
    };
    let (Some((head, removed, updates)), mut again) = (read(bytes), Vec::new()) else { return };
    head.pack(&removed, &mut again);
    for (entity, age, state) in &updates {
        snapshot::pack_update(*entity, Some((*age, &State::default())), state, &mut again);
    }
    assert_eq!(read(&again), Some((head, removed, updates)));
}

fn scene(script: &Script) -> bool {
    let (mut now, mut has_moved) = (Time::ZERO, false);
    let mut client = SceneClient::new(now, Login::ticket(""));
    for (letter, bytes) in script.steps() {
        match letter {
            MESSAGE => client.receive(now, &batch(bytes)),
            WAIT => now += game::TICK * first(bytes).into(),
            _ => continue,
        }
        client.update(now);
        while let Some(event) = client.next_event() {
            if let Event::Moved { motion, .. } = event {
                assert!(motion.position.iter().all(|it| it.is_finite()), "{motion:?}");
                has_moved = true;
            }
        }
        client.ready();
        std::hint::black_box((client.server_time(now), client.reconnect(now)));
    }
    has_moved
}

/// Two entities move, one jumps and leaves, and a new era begins.
pub fn snapshots() -> Vec<Vec<u8>> {
    let state = |tick: u32| {
        let mut state = State::new(1, Some(SeatId(0)), Some(1));
        state.set_position(Point { x: 30 * tick as i32, y: 5, z: -200 });
        state.set_facing(Facing::round(40.0 * tick as f32).unwrap());
        state.fields_mut()[1] = 100 - tick as i32;
        (0..tick / 4).for_each(|_| state.jump());
        state
    };
    let snapshot = |tick: u32| {
        let (era, mut packed) = ((tick / 7) as u8, Vec::new());
        let (present, removed) = if tick < 5 { (2, &[][..]) } else { (1, &[EntityId(2)][..]) };
        let head = Head {
            tick,
            era,
            complete: tick != 3,
            has_fields: false,
            round_trip_ms: 80,
            commands: (tick / 2).into(),
            own: Some(EntityId(1)),
            epoch: 1 + tick / 4,
            in_view: present,
        };
        head.pack(removed, &mut packed);
        for entity in (1..=present).map(EntityId) {
            let before = state(tick - 1);
            let base = (tick % 6 != 1).then_some((1, &before));
            snapshot::pack_update(entity, base, &state(tick), &mut packed);
        }
        packed
    };
    (1..8).map(snapshot).collect()
}

pub fn seeds() -> Vec<Script> {
    let arena =
        |start: Script| snapshots().iter().fold(start, |script, it| script.then(SNAPSHOT, it));
    let (position, mut packed) = (Point { x: 100, y: 2, z: -75 }, Vec::new());
    Motion { position, path: vec![Point::default()], speed: 550, ..Motion::default() }.pack(
        3,
        Point::default(),
        &mut packed,
    );
    let (profile, vector) = (Some(stream::profile()), Some(position.into()));
    let placed = wire::Placed {
        position: vector,
        interest: Some(wire::placed::Interest::Grid(wire::Grid {
            cell_size: 30.0,
            reach: 2,
            view_cap: 30,
        })),
        visit: 1,
        map: 1,
        resume_token: "token".into(),
        ..Default::default()
    };
    let seen = [
        Body::Placed(placed.clone()),
        Body::Appear(wire::Appear {
            id: 5,
            profile: profile.clone(),
            motion: packed.clone().into(),
            entered: true,
            npc: false,
        }),
        Body::Moves(packed.repeat(2).into()),
    ];
    let goes_on = [
        Body::Profile(wire::ProfileChange { entity: 3, profile }),
        Body::Ping(wire::Ping { server_time_us: 9, round_trip_us: 9 }),
        Body::Message(wire::Message { sender: Some(5), kind: 1, data: "hello".into(), number: 1 }),
        Body::Correction(wire::Correction { reason: 17, position: vector, facing: 9.0 }),
        Body::Casting(wire::Casting { duration_ms: 9 }),
        Body::Leave(wire::Leave { entity: 3, exited: true }),
    ];
    let moves_on = [
        Body::Closed(wire::Refusal::new(wire::Reason::Overloaded, "later")),
        Body::Redirect(wire::Redirect { address: "host:1".into(), pass: "pass".into() }),
        Body::Placed(placed),
    ];
    let scene = |rest: &[Body]| {
        let messages =
            seen.iter().chain(rest).map(|it| wire::ServerMessage { body: Some(it.clone()) });
        messages.fold(Script::default(), |script, it| script.message(MESSAGE, &it))
    };
    vec![
        arena(Script::default()).then(WAIT, [3]),
        arena(Script::default().then(RATE, [127])).then(WAIT, [40]),
        scene(&goes_on),
        scene(&moves_on).then(WAIT, [200]),
    ]
}
