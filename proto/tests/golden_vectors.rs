//! The bytes on the wire are those of `vectors.json`, whose inputs `docs/protocol.md` lists.

use std::collections::BTreeMap;

use prost::Message;
use tickshard_proto::inputs::{self, Actor, Entry, Packer, Skip};
use tickshard_proto::link::handshake::{Hello, Refusal, Signer};
use tickshard_proto::link::{Link, Log, Outgoing};
use tickshard_proto::moves::{Facing, Motion, Point};
use tickshard_proto::replay::{Cursor, Damage, Writer};
use tickshard_proto::snapshot::{self, Head, State};
use tickshard_proto::state::{Rotation, Value};
use tickshard_proto::wire::{
    self, client_message, login, room_record, seat_record, server_message,
};
use tickshard_proto::{
    EntityId, MonsterId, RoomId, SeatAddress, SeatId, SeatToken, Secret, Time, VERSION, framing,
};

const ADDRESS: SeatAddress =
    SeatAddress { shard: 3, room: RoomId(9_007_199_254_740_993), seat: SeatId(2) };
const SECRET: Secret = Secret([0x11; 32]);
const RANDOM: [u8; 16] = [0x22; 16];
const COOKIE: [u8; 32] = [0x33; 32];

fn golden(name: &str) -> String {
    let vectors: BTreeMap<String, String> =
        serde_json::from_str(include_str!("../vectors.json")).unwrap();
    vectors.get(name).cloned().unwrap_or_default()
}

#[track_caller]
fn check(name: &str, write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    assert_eq!(hex::encode(&bytes), golden(name), "{name}");
    bytes
}

#[test]
fn a_stream_opens_with_a_login() {
    check("stream_opening", |out| {
        out.extend(framing::MAGIC.into_iter().chain([VERSION]));
        let credential =
            Some(login::Credential::Development(wire::DevelopmentLogin { zone: 1, player: 42 }));
        let body =
            Some(client_message::Body::Login(wire::Login { credential, ..Default::default() }));
        framing::put(out, &wire::ClientBatch { messages: vec![wire::ClientMessage { body }] });
    });
}

#[test]
fn moves_are_packed_into_a_batch() {
    let at = |x, y, z| Point { x, y, z };
    let facing = Facing::round(-90.0).unwrap();
    let walk = Motion { position: at(1100, 0, -2075), facing, ..Motion::default() };
    let stop = Motion { position: at(-1, 250, 0), stopped: true, ..Motion::default() };
    let path =
        Motion { path: vec![at(500, 0, 0), at(500, 0, -500)], speed: 550, ..Motion::default() };
    let packed = check("moves", |out| {
        walk.pack(300, at(1000, 0, -2000), out);
        stop.pack(1, Point::default(), out);
        path.pack(2, Point::default(), out);
    });

    let mut rest = &packed[..];
    let unpacked = [(); 3].map(|()| Motion::unpack(&mut rest).unwrap());
    assert_eq!(
        unpacked,
        [(300, Motion { position: at(100, 0, -75), ..walk }), (1, stop), (2, path)]
    );

    let batch = check("server_batch", |out| {
        let mut writer = framing::BatchWriter::default();
        writer.push_moves(out, 1000, &packed);
        writer.finish(out, 1000);
    });
    let messages =
        vec![wire::ServerMessage { body: Some(server_message::Body::Moves(packed.into())) }];
    assert_eq!(batch, wire::ServerBatch { messages, tick: 1000 }.encode_length_delimited_to_vec());
}

#[test]
fn inputs_are_packed_into_a_frame() {
    let landed = |actor, kind, data| Entry::Landed { actor, kind, data };
    let seat = |seat| Actor::Seat(SeatId(seat));
    let entries = [
        (SeatId(0), landed(seat(0), 7, b"ab")),
        (SeatId(1), Entry::Skipped(Skip::Superseded)),
        (SeatId(1), landed(seat(1), 7, b"cd")),
        (SeatId(63), landed(seat(63), 300, b"")),
        (SeatId(2), landed(seat(5), 1, b"e")),
        (SeatId(2), landed(Actor::Monster(MonsterId(70)), 1, b"f")),
    ];
    let packed = check("inputs", |out| {
        let mut packer = Packer::default();
        entries.iter().for_each(|&(seat, entry)| packer.pack(seat, entry, out));
    });
    assert_eq!(inputs::unpack(&packed).collect::<Result<Vec<_>, _>>().unwrap(), entries);
}

#[test]
fn a_seat_token_is_text() {
    let token = SeatToken {
        server: "play.example.com:7400".into(),
        other_hosts: Vec::new(),
        address: ADDRESS,
        secret: SECRET,
    };
    assert_eq!(token.encode(), golden("seat_token"));
    assert_eq!(golden("seat_token").parse(), Ok(token));
}

#[test]
fn the_handshake_is_signed_and_no_answer_is_larger_than_the_hello() {
    let signer = Signer::new(&SECRET);
    let hello = check("hello", |out| signer.put_hello(ADDRESS, &RANDOM, 0, out));
    let cookie = check("cookie", |out| signer.put_cookie(&RANDOM, &COOKIE, out));
    check("echo", |out| signer.put_echo(ADDRESS, &RANDOM, &COOKIE, "1.4", out));
    let refusal =
        check("refusal", |out| Hello::read(&hello).unwrap().refuse(Refusal::Version(1), out));
    check("key_up", |out| out.extend(signer.keys(&RANDOM, &COOKIE).up));
    check("key_down", |out| out.extend(signer.keys(&RANDOM, &COOKIE).down));
    assert!(cookie.len() < hello.len() && refusal.len() < hello.len());
}

fn send(link: &mut Link, log: Log, status: &[u8], out: &mut Vec<u8>) {
    link.send(
        Time::ZERO,
        Outgoing { log: Some((&log, log.end())), status, limit: usize::MAX },
        out,
    );
}

fn send_roster(server: &mut Link, out: &mut Vec<u8>) {
    let (mut log, seats) = (Log::default(), vec![wire::Seat { zone: 1, player: 42, side: 0 }]);
    let body =
        Some(room_record::Body::Roster(wire::Roster { frame_hz: 30, seats, ..Default::default() }));
    log.append(&wire::RoomRecord { body }, usize::MAX);
    let status = wire::RoomStatus { earlier_inputs: Some(0), ..Default::default() };
    send(server, log, &status.encode_to_vec(), out);
}

#[test]
fn the_first_datagram_each_way_is_sealed() {
    let keys = Signer::new(&SECRET).keys(&RANDOM, &COOKIE);
    let (mut server, mut client) = (Link::server(Some(&keys)), Link::client(ADDRESS, Some(&keys)));
    let mut down = check("sealed_down", |out| send_roster(&mut server, out));
    client.receive(Time::ZERO, &mut down, || true).unwrap();
    check("sealed_up", |out| {
        let mut log = Log::default();
        log.append(
            &wire::SeatRecord { body: Some(seat_record::Body::Ready("go".into())) },
            usize::MAX,
        );
        send(&mut client, log, &[], out);
    });
}

#[test]
fn a_stream_proves_its_seat_and_carries_bare_packets() {
    check("stream_proof", |out| {
        let proof = wire::SeatProof {
            revision: 0,
            shard: 3,
            room: ADDRESS.room.0,
            seat: 2,
            game_version: "1.4".into(),
            mac: Signer::new(&SECRET).prove(&COOKIE).into(),
            ..Default::default()
        };
        framing::put_as_batch(out, client_message::Body::Proof(proof));
    });
    let mut packet = Vec::new();
    send_roster(&mut Link::server(None), &mut packet);
    check("stream_packet", |out| framing::put_packet(out, &packet));
}

#[test]
fn a_replay_is_a_log_with_checksums() {
    let seats = vec![wire::Seat { zone: 1, player: 42, side: 0 }];
    let records = [
        room_record::Body::Roster(wire::Roster {
            frame_hz: 30,
            seats,
            check_every: 30,
            ..Default::default()
        }),
        room_record::Body::Frame(wire::Frame { seed: 7, ..Default::default() }),
        room_record::Body::End(wire::End::new(wire::EndReason::Cancelled, "")),
    ];
    let records = records.map(|body| wire::RoomRecord { body: Some(body) });
    let file = check("replay", |out| {
        let mut writer = Writer::begin(out);
        records
            .iter()
            .for_each(|record| _ = writer.put(&record.encode_length_delimited_to_vec(), out));
    });
    let mut cursor = Cursor::open(&file).unwrap();
    assert_eq!(
        [(); 3].map(|()| Message::decode(cursor.next(&file).unwrap().body)),
        records.map(Ok::<wire::RoomRecord, _>)
    );
    assert_eq!(cursor.next(&file).err(), Some(Damage::Truncated(file.len())));
}

#[test]
fn entities_are_packed_into_a_snapshot() {
    let (own, mut base) = (EntityId(1), State::new(1, None, None));
    base.fields_mut()[1] = 100;
    let (mut moved, mut new) = (base, State::new(4, Some(SeatId(2)), Some(1)));
    moved.set_position(Point { x: -27, y: 0, z: 0 });
    moved.fields_mut()[1] = 85;
    new.set_position(Point { x: 100, y: 0, z: -250 });
    new.set_facing(Facing::round(90.0).unwrap());
    let head = Head {
        tick: 300,
        round_trip_ms: 80,
        commands: 290,
        own: Some(own),
        in_view: 2,
        ..Head::default()
    };
    let packed = check("snapshot", |out| {
        head.pack(&[EntityId(9)], out);
        snapshot::pack_update(own, Some((3, &base)), &moved, out);
        snapshot::pack_update(EntityId(200), None, &new, out);
        Head::mark_complete(out);
    });
    let (read, removed, updates) = snapshot::unpack(&packed).unwrap();
    assert_eq!(
        (read, removed),
        (Head { complete: true, has_fields: false, ..head }, vec![EntityId(9)])
    );
    let states = updates
        .zip([base, State::default()])
        .map(|(update, base)| update.unwrap().applied_to(&base));
    assert!(states.eq([moved, new]));
}

#[test]
fn a_rotation_and_a_patch_read_as_the_protocol_says() {
    let rotation = Value::Rotation(Rotation::new([0.1, -0.7, 0.5, 0.5]));
    check("rotation", |out| out.extend(rotation.to_slot(1.0).unwrap().to_le_bytes()));

    let map = |entries: [(&str, &[f64]); 2]| {
        let list = |floats: &[f64]| Value::List(floats.iter().copied().map(Value::Float).collect());
        Value::Map(BTreeMap::from(entries.map(|(key, floats)| (key.into(), list(floats)))).into())
    };
    let patch = wire::Patch::decode(&*hex::decode(golden("field_patch")).unwrap()).unwrap();
    let patched = Value::patched(Some(&map([("a", &[0.1, 0.2, 0.3]), ("b", &[])])), patch, 10.0);
    assert_eq!(patched, Ok(map([("a", &[0.1, -2.5, 0.3]), ("c", &[0.4])])));
}
