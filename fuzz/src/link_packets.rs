//! Packets on an open link, over UDP or a stream: a seat's into a room in which a bystander plays, and a
//! room's into a client.

use std::net::SocketAddr;
use std::sync::LazyLock;

use prost::Message;
use tickshard::Config;
use tickshard::sim::{Rerun, Sim};
use tickshard_client::arena::{self, ArenaClient};
use tickshard_client::lockstep::{self, EndReason, LockstepClient};
use tickshard_client::scene::Login;
use tickshard_client::{RoomClient, Time};
use tickshard_proto::limits::{BATCH_BYTES, DATAGRAM_BYTES};
use tickshard_proto::link::handshake::Signer;
use tickshard_proto::link::{Keys, Kind, Link};
use tickshard_proto::wire::{self, client_message, room_record, seat_record, server_message};
use tickshard_proto::{SeatToken, framing, snapshot};

use crate::link::{End, Room, header, open};
use crate::script::{Script, delimited, first};
use crate::{game, replays, snapshots};

/// The index of a room type in its lowest two bits, and the flags below.
const SETUP: u8 = b'=';
const ON_STREAM: u8 = 4;
const INTO_CLIENT: u8 = 8;
const AS_SPECTATOR: u8 = 16;

/// A whole packet.
const PACKET: u8 = b'p';
/// For the log: a record, and any bytes.
const RECORD: u8 = b'r';
const LOG: u8 = b'l';
/// The status of a packet that is otherwise sound. A seat's is laid over the one that keeps up.
const STATUS: u8 = b's';
/// What to add to the datagrams' counter.
const COUNTER: u8 = b'n';
/// So many ticks in which it keeps up; and in which it is silent.
const WAIT: u8 = b'w';
const SILENCE: u8 = b'z';
/// Only for a seat: a new link, with `ON_STREAM` or without; and another address, or with `ON_STREAM` another stream.
const REJOIN: u8 = b'j';
const MOVE: u8 = b'm';
/// The server is killed and started again, and the seat joins as with `REJOIN`.
const CRASH: u8 = b'k';

const MOST_TICKS: u32 = 160;

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::from_toml(game::ROOMS).unwrap());

pub fn run(script: &Script) -> bool {
    let setup = first(script.find(SETUP).unwrap_or_default());
    let (room_type, on_stream) = (usize::from(setup & 3) % 3, setup & ON_STREAM != 0);
    match (setup & INTO_CLIENT != 0, room_type) {
        (false, _) => into_room(script, room_type, setup),
        (true, 0) => {
            let join = |token: &str| LockstepClient::new(Time::ZERO, token, "", [2; 16]).unwrap();
            into_client(script, Room::new(on_stream, join), game::play_lockstep)
        }
        (true, _) => {
            let join = |token: &str| ArenaClient::new(Time::ZERO, token, "", [2; 16]).unwrap();
            into_client(script, Room::new(on_stream, join), game::play_arena)
        }
    }
}

/// Takes the steps that are the same at both ends, and returns the packet to send.
fn step(end: &mut End, now: Time, status: &[u8], (letter, bytes): (u8, &[u8])) -> Vec<u8> {
    match letter {
        PACKET => return bytes[..bytes.len().min(DATAGRAM_BYTES - 32)].into(),
        STATUS => return end.packet(now, &[status, bytes].concat()),
        RECORD => end.log.extend(&delimited(bytes), usize::MAX),
        LOG => end.log.extend(bytes, usize::MAX),
        COUNTER => {
            let jump = prost::encoding::decode_varint(&mut &*bytes).unwrap_or(0);
            end.counter = end.counter.wrapping_add(jump as u32);
        }
        _ => {}
    }
    end.packet(now, status)
}

/// Each step with every tick that it takes.
fn ticks(script: &Script) -> impl Iterator<Item = (u8, &[u8])> {
    let ticks = script.steps().flat_map(|step| match step.0 {
        SETUP => std::iter::repeat_n(step, 0),
        WAIT | SILENCE => std::iter::repeat_n(step, usize::from(first(step.1) % 48)),
        _ => std::iter::repeat_n(step, 1),
    });
    ticks.take(MOST_TICKS as usize)
}

fn into_client<C: RoomClient>(
    script: &Script,
    mut room: Room<C>,
    play: fn(&mut C, Time) -> bool,
) -> bool {
    let mut has_played = false;
    for next in ticks(script) {
        if next.0 != SILENCE {
            let packet = step(&mut room.end, room.now, &[], next);
            room.send_packet(&packet);
        }
        has_played |= play(&mut room.client, room.now);
        room.tick();
    }
    has_played
}

enum Way {
    Udp(Keys, SocketAddr),
    Stream(usize),
}

/// The seat that the script plays.
struct Rogue {
    token: SeatToken,
    end: End,
    way: Way,
    /// The cookie or the challenge that opened its link.
    name: Vec<u8>,
    status: wire::SeatStatus,
}

impl Rogue {
    fn join(sim: &mut Sim, token: SeatToken, on_stream: bool) -> Self {
        let (way, name) =
            if on_stream { prove(sim, &token, &[]) } else { shake_hands(sim, &token) };
        let end = End::new(Link::client(token.address, None));
        Self { token, end, way, name, status: Default::default() }
    }

    fn send(&mut self, sim: &mut Sim, packet: Vec<u8>) {
        match &self.way {
            Way::Udp(keys, from) => {
                let header = header(Kind::Sealed as u8, self.token.address);
                sim.send_datagram(*from, self.end.seal(&keys.up, &header, &packet));
            }
            Way::Stream(peer) => {
                let packet = client_message::Body::Packet(packet.into());
                framing::put_as_batch(&mut sim.peers[*peer].up, packet);
            }
        }
    }

    fn receive(&mut self, sim: &mut Sim) {
        let packets: Vec<Vec<u8>> = match &self.way {
            Way::Udp(keys, address) => (answers(sim, *address).iter_mut())
                .filter_map(|datagram| Some(open(&keys.down, 1, datagram)?.into()))
                .collect(),
            Way::Stream(peer) => (heard(sim, *peer).into_iter())
                .filter_map(|body| match body {
                    server_message::Body::Packet(packet) => Some(packet.into()),
                    _ => None,
                })
                .collect(),
        };
        for packet in packets {
            // The script may have sent and acknowledged what this end knows nothing of.
            let Ok(status) = self.end.link.receive_packet(sim.now, &packet) else { continue };
            let status = wire::RoomStatus::decode(status).unwrap();
            self.status.response = status.challenge;
            if !status.snapshot.is_empty() {
                let (head, _, mut updates) = snapshot::unpack(&status.snapshot).unwrap();
                assert!(updates.all(|update| update.is_ok()));
                self.status.frames_run = head.tick;
            }
            while let Some(record) = self.end.link.next_record().unwrap() {
                let body = wire::RoomRecord::decode(record).unwrap().body;
                self.status.frames_run +=
                    u32::from(matches!(body, Some(room_record::Body::Frame(_))));
            }
        }
    }
}

/// Takes what the server has sent to an address, and forgets the rest.
fn answers(sim: &mut Sim, address: SocketAddr) -> Vec<Vec<u8>> {
    let sent = sim.tap.replace(Vec::new()).into_iter().flatten().filter(|it| !it.to_server);
    let sent = sent.inspect(|it| assert!(it.bytes.len() <= DATAGRAM_BYTES));
    sent.filter(|it| it.address == address).map(|it| it.bytes).collect()
}

fn heard(sim: &mut Sim, peer: usize) -> Vec<server_message::Body> {
    let (unread, mut heard) = (&mut sim.peers[peer].unread, Vec::new());
    while let Some(body) = framing::find(unread, BATCH_BYTES).unwrap() {
        let batch = wire::ServerBatch::decode(&unread[body.clone()]).unwrap();
        heard.extend(batch.messages.into_iter().filter_map(|message| message.body));
        unread.drain(..body.end);
    }
    heard
}

fn shake_hands(sim: &mut Sim, token: &SeatToken) -> (Way, Vec<u8>) {
    let (from, signer) = ("198.51.100.1:1".parse().unwrap(), Signer::new(&token.secret));
    let (random, mut hello, mut echo) = ([9; 16], Vec::new(), Vec::new());
    answers(sim, from);
    signer.put_hello(token.address, &random, 0, &mut hello);
    sim.send_datagram(from, hello);
    sim.turn();
    let answers = answers(sim, from);
    let (_, cookie, _) = answers.iter().find_map(|it| signer.read_signed(it)).unwrap_or_default();
    signer.put_echo(token.address, &random, &cookie, "", &mut echo);
    sim.send_datagram(from, echo);
    (Way::Udp(signer.keys(&random, &cookie), from), cookie.into())
}

fn prove(sim: &mut Sim, token: &SeatToken, link: &[u8]) -> (Way, Vec<u8>) {
    let peer = sim.connect(Login::ticket(""));
    (sim.peers[peer].runs, sim.peers[peer].up) = (false, framing::opening());
    let ask = client_message::Body::AskChallenge(wire::AskChallenge {});
    framing::put_as_batch(&mut sim.peers[peer].up, ask);
    sim.advance(game::TICK * 2);
    let Some(server_message::Body::Challenge(challenge)) = heard(sim, peer).pop() else {
        panic!("a stream got no challenge")
    };
    let proof = wire::SeatProof {
        revision: 0,
        shard: token.address.shard.into(),
        room: token.address.room.0,
        seat: token.address.seat.0.into(),
        game_version: String::new(),
        link: link.to_vec().into(),
        resume: None,
        mac: Signer::new(&token.secret).prove(&challenge).into(),
    };
    framing::put_as_batch(&mut sim.peers[peer].up, client_message::Body::Proof(proof));
    sim.advance(game::TICK * 3);
    (Way::Stream(peer), challenge.into())
}

fn into_room(script: &Script, room_type: usize, setup: u8) -> bool {
    let (sim, is_arena) = (&mut game::server(&CONFIG), room_type > 0);
    sim.disk.keep_wal();
    let is_spectator = setup & AS_SPECTATOR != 0 && !is_arena;
    let sides = if is_spectator { &[0][..] } else { &[0, 1] };
    let (id, mut tokens) = sim.create_room(game::ROOM_TYPES[room_type], sides);
    tokens.extend(is_spectator.then(|| sim.add_spectator(id, None).unwrap()));
    sim.turn();
    if is_arena {
        sim.join_arena(&tokens[0]);
        sim.arena_peers[0].client.ready(b"").unwrap();
    } else {
        sim.join(&tokens[0]);
        sim.lockstep_peers[0].client.ready(b"").unwrap();
    }

    let mut rogue = Rogue::join(sim, tokens[1].parse().unwrap(), setup & ON_STREAM != 0);
    for next @ (letter, bytes) in ticks(script) {
        let on_stream = first(bytes) & ON_STREAM != 0;
        match (letter, &mut rogue.way) {
            (SILENCE, _) => {}
            (REJOIN, _) => rogue = Rogue::join(sim, rogue.token, on_stream),
            (CRASH, _) => {
                sim.restart();
                assert_eq!(sim.rebuild_warnings.first(), None);
                sim.advance(game::TICK * 2);
                rogue = Rogue::join(sim, rogue.token, on_stream);
            }
            (MOVE, Way::Udp(_, address)) if !on_stream => address.set_port(first(bytes).into()),
            (MOVE, _) => {
                rogue.way = prove(sim, &rogue.token, &rogue.name).0;
                rogue.end.link.move_to_stream();
            }
            _ => {
                let packet = step(&mut rogue.end, sim.now, &rogue.status.encode_to_vec(), next);
                rogue.send(sim, packet);
            }
        }
        sim.turn();
        rogue.receive(sim);
        let now = sim.now;
        sim.arena_peers.iter_mut().for_each(|phone| send_command(&mut phone.client, now));
        sim.lockstep_peers.iter_mut().for_each(|phone| _ = phone.client.send_input(1, b"go"));
    }
    sim.shut_down();
    sim.advance(game::TICK * 3);

    let lockstep_ends =
        sim.lockstep_peers.iter().flat_map(|it| &it.events).filter_map(|it| match it {
            lockstep::Event::Ended { reason, detail, .. } => Some((reason, detail)),
            _ => None,
        });
    let arena_ends = sim.arena_peers.iter().flat_map(|it| &it.events).filter_map(|it| match it {
        arena::Event::Ended { reason, detail, .. } => Some((reason, detail)),
        _ => None,
    });
    for end in lockstep_ends.chain(arena_ends) {
        use EndReason::{Finished, Shutdown, SideShort};
        assert!(matches!(end.0, Finished | Shutdown | SideShort), "the bystander: {end:?}");
    }

    // Whatever the room took from the script, its replay gives the same again.
    let Ok(file) = std::fs::read(sim.disk.path(id)) else { return false };
    if is_arena {
        let rerun = Rerun::of(&file, &game::rules()).unwrap();
        assert_eq!((rerun.failure, rerun.damage), (None, None));
        return rerun.commands[1] > 0;
    }
    let (frames, damage) = replays::frames(&file);
    assert!(damage.is_none() && frames.starts_with(&sim.lockstep_peers[0].frames));
    frames.iter().flat_map(|frame| frame.inputs()).any(|it| is_spectator || it.sender.0 == 1)
}

fn send_command(client: &mut ArenaClient, now: Time) {
    for _ in 0..client.advance(now) {
        client.send_command(arena::Command::new(&[2, 2, 0])).ok();
    }
}

/// For `range`, and with longer data for the demo's arena.
pub fn commands() -> Vec<wire::Command> {
    let data: [&[u8]; 7] = [
        &[0, 0, 0],
        &[1, 200, 0],
        &[2, 2, 0],
        &[3, 9, 9],
        &[127, 0, 0, 0, 1],
        &[0, 127, 0, 128, 2],
        &[9, 9, 0, 0, 3, 7, 0, 0, 0],
    ];
    let placement =
        wire::Placement { position: Some([5.2, 0.0, 0.0].into()), facing: 9.0, epoch: 1 };
    let command = |data: &[u8]| wire::Command {
        data: data.to_vec().into(),
        seen: 512,
        made: 600,
        target: 1,
        placement: Some(placement),
    };
    data.map(command).into()
}

pub fn seeds() -> Vec<Script> {
    use seat_record::Body;
    let say = |script: Script, bodies: &[Body]| {
        let record = |body: &Body| wire::SeatRecord { body: Some(body.clone()) };
        bodies.iter().fold(script, |script, body| script.message(RECORD, &record(body)))
    };
    let setup = |flags| Script::default().then(SETUP, [flags]);
    let ready = |script| say(script, &[Body::Ready("sword".into())]).then(WAIT, [5]);
    let input =
        |actor| Body::Input(wire::Input { kind: 1, data: "up".into(), replaceable: true, actor });
    let inputs =
        [None, Some(wire::input::Actor::Seat(0)), Some(wire::input::Actor::Monster(1))].map(input);
    let facts = vec![wire::Fact { frame: 3, kind: 1, value: 2 }];
    let check = Body::Check(wire::Check { frame: 4, checksum: Some(7), facts });
    let commands: Vec<_> = commands().into_iter().map(Body::Command).collect();
    let leave = [Body::Leave(wire::LeaveRoom {})];
    let status = wire::SeatStatus {
        loaded_percent: 50,
        response: 1,
        frames_run: 2,
        earlier_snapshots: 5,
        held_us: 900,
        pause_vote: 1,
        ask_walls: true,
    };
    // An island, a loss, a status, and a chunk beyond a gap.
    let packet = [0x61, 9, 2, 3, 40, 2, 0x18, 2, 90, 2, 1, 0];

    let mut seeds = vec![ready(setup(AS_SPECTATOR)).message(STATUS, &status).then(PACKET, packet)];
    for (room_type, play) in [(0, &inputs[..]), (1, &commands[..4]), (2, &commands[4..])] {
        let playing = |flags| {
            say(ready(setup(room_type | flags)), play).message(STATUS, &status).then(WAIT, [2])
        };
        seeds.push(
            playing(0).then(MOVE, [2]).then(COUNTER, [100]).then(PACKET, packet).then(LOG, [9, 9]),
        );
        seeds.push(say(playing(ON_STREAM).then(MOVE, [ON_STREAM]), &leave).then(WAIT, [2]));
        seeds.push(say(ready(playing(0).then(CRASH, [0]).then(WAIT, [8])), play).then(WAIT, [2]));
        seeds.push(say(ready(playing(0).then(SILENCE, [15]).then(REJOIN, [0])), play));
    }
    let reported = say(say(ready(setup(0)), &inputs), &[check, Body::Report("won".into())]);
    seeds.push(reported.then(WAIT, [35]));

    let status = wire::RoomStatus {
        earlier_inputs: Some(1),
        lobby: vec![50, wire::LOBBY_READY].into(),
        challenge: 7,
        newest_frame: 3,
        ..Default::default()
    };
    let end = wire::RoomStatus {
        end: Some(wire::End::new(EndReason::Finished, "over")),
        ..Default::default()
    };
    for way in [0, ON_STREAM] {
        let tell = |flags, records: Vec<wire::RoomRecord>| {
            let script = setup(INTO_CLIENT | way | flags).message(STATUS, &status);
            records.iter().fold(script, |script, record| script.message(RECORD, record))
        };
        let finish =
            |script: Script| script.then(WAIT, [6]).then(PACKET, packet).message(STATUS, &end);
        seeds.push(finish(tell(0, replays::lockstep_log())));
        let shown = snapshots::snapshots().into_iter().fold(tell(1, arena_log()), |script, it| {
            script.message(STATUS, &wire::RoomStatus { snapshot: it.into(), ..Default::default() })
        });
        seeds.push(finish(shown));
    }
    seeds
}

fn schema() -> wire::Schema {
    let field = |name: &str, of: wire::FieldType, slot: Option<u32>| wire::FieldSchema {
        name: name.into(),
        r#type: of.into(),
        steps_per_unit: 100.0,
        slot,
        interpolated: slot.is_some(),
        ..Default::default()
    };
    let fields = vec![
        field("bags", wire::FieldType::Map, None),
        field("torch", wire::FieldType::Float, Some(1)),
        field("look", wire::FieldType::Rotation, Some(2)),
    ];
    wire::Schema { kinds: vec![wire::KindSchema { kind: 1, fields }], seat: 0, side: 1 }
}

/// Puts a text into a list in a map.
fn changes() -> wire::FieldChanges {
    use wire::patch::Body;
    let patch = |body| wire::Patch { body: Some(body) };
    let splice = wire::Splice { keep: 0, remove: 0, insert: vec![patch(Body::Text("key".into()))] };
    let list = patch(Body::List(wire::ListPatch { splices: vec![splice] }));
    let map = wire::MapPatch { put: [("left".into(), list)].into(), remove: vec!["right".into()] };
    let change =
        wire::FieldChange { field: 0, patch: Some(patch(Body::Map(map))), from_empty: false };
    wire::FieldChanges { entity: 1, fields: vec![change], kind: 1 }
}

/// As a seat gets it.
fn arena_log() -> Vec<wire::RoomRecord> {
    use wire::arena_event::Body;
    let events = [
        Body::Game(wire::GameEvent { kind: 1, data: "hit".into() }),
        Body::Presence(wire::PresenceChange { seat: 1, presence: 4 }),
        Body::Claim(wire::ClaimAnswer { command: 1, object: 2, outcome: 1, contest: 3 }),
        Body::Dropped(wire::DroppedCommands { first: 1, count: 2 }),
        Body::Missed(3),
        Body::Seating(replays::seating()),
        Body::Schema(schema()),
        Body::Changes(changes()),
        Body::Synced(true),
        Body::Forget(2),
        Body::Finished(wire::Verdict::default()),
    ];
    let events = events.map(|it| {
        room_record::Body::ArenaEvent(wire::ArenaEvent { tick: 1, number: 0, body: Some(it) })
    });
    [replays::roster(Some("range"))].into_iter().chain(events).map(replays::record).collect()
}
