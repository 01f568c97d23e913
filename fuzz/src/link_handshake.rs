//! Datagrams before a link is open: into a room in which a bystander has seat 0, and into a client that joins.

use std::net::SocketAddr;
use std::sync::LazyLock;

use prost::Message;
use ring::hmac;
use tickshard::Config;
use tickshard_client::RoomClient;
use tickshard_client::lockstep::{Event, LockstepClient};
use tickshard_proto::link::Kind;
use tickshard_proto::link::handshake::{Signer, client_id};
use tickshard_proto::wire::{LinkResume, Relocation};
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret, VERSION};

use crate::game;
use crate::link::header;
use crate::script::{Script, first};

/// From a stranger: any bytes; a kind and what follows the bystander's header; and the index of one of the
/// bystander's datagrams, with bytes to xor it with.
const BYTES: u8 = b'b';
const ADDRESSED: u8 = b'a';
const COPY: u8 = b'c';
/// From the holder of seat 1's token: a kind and what is signed after the header; and the game's version
/// in an echo of the last cookie.
const SIGNED: u8 = b's';
const ECHO: u8 = b'e';
/// The same holder's resume with that cookie, without the client's id.
const RESUME: u8 = b'r';
/// To a client: any bytes, and bytes that are signed.
const TO_CLIENT: u8 = b'd';
const SIGNED_TO_CLIENT: u8 = b'D';
const TOKEN: u8 = b't';
/// So many ticks.
const WAIT: u8 = b'w';

const RANDOM: [u8; 16] = [9; 16];

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::from_toml("shards = 1").unwrap());

pub fn run(script: &Script) -> bool {
    let [stranger, holder]: [SocketAddr; 2] =
        ["198.51.100.1:1", "[2001:db8::1]:1"].map(|it| it.parse().unwrap());
    let mut sim = game::server(&CONFIG);
    (sim.tap, sim.game_version) = (Some(Vec::new()), Some("1.4".into()));
    let (_, tokens) = sim.create_room("lockstep", &[0, 1]);
    let [theirs, ours]: [SeatToken; 2] = [0, 1].map(|seat| tokens[seat].parse().unwrap());
    sim.turn();
    let bystander = sim.join(&tokens[0]);
    sim.advance(game::TICK * 4);
    let mut client = LockstepClient::new(sim.now, &tokens[1], "1.4", RANDOM).unwrap();
    let (signer, mut client_id_of) = (Signer::new(&ours.secret), None);
    let sign = |bytes: &[u8]| {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &ours.secret.0);
        [bytes, hmac::sign(&key, bytes).as_ref()].concat()
    };

    for (letter, bytes) in script.steps() {
        let (number, rest) = (first(bytes), bytes.get(1..).unwrap_or_default());
        let tap = sim.tap.as_ref().unwrap();
        match letter {
            BYTES => sim.send_datagram(stranger, bytes.into()),
            ADDRESSED => {
                sim.send_datagram(stranger, [&header(number, theirs.address), rest].concat())
            }
            COPY => {
                let address = sim.lockstep_peers[bystander].address;
                let seen = tap.iter().filter(|it| it.to_server && it.address == address);
                let mut copy = seen.cycle().nth(number.into()).unwrap().bytes.clone();
                copy.iter_mut().zip(rest).for_each(|(byte, change)| *byte ^= change);
                sim.send_datagram(stranger, copy);
            }
            SIGNED => {
                sim.send_datagram(holder, sign(&[&header(number, ours.address), rest].concat()))
            }
            ECHO | RESUME => {
                let answers = tap.iter().rev().filter(|it| !it.to_server);
                let last = answers.filter_map(|it| signer.read_signed(&it.bytes)).next();
                let (random, cookie, _) = last.unwrap_or_default();
                let kind = if letter == ECHO { Kind::Echo } else { Kind::Resume };
                let resume = LinkResume {
                    client: *client_id_of.get_or_insert(client_id(&cookie)),
                    ..Default::default()
                };
                let id = if letter == ECHO { Vec::new() } else { resume.encode_to_vec() };
                let (header, bytes) = (header(kind as u8, ours.address), &[&id, bytes].concat());
                sim.send_datagram(holder, sign(&[&header[..], &random, &cookie, bytes].concat()));
            }
            TO_CLIENT => client.receive(sim.now, &mut bytes.to_vec()),
            SIGNED_TO_CLIENT => client.receive(sim.now, &mut sign(bytes)),
            TOKEN => {
                if let Ok(token) = String::from_utf8_lossy(bytes).parse::<SeatToken>() {
                    assert_eq!(token.encode().parse(), Ok(token));
                }
            }
            WAIT => sim.advance(game::TICK * u32::from(number % 40)),
            _ => {}
        }
        sim.turn();
        while client.transmit(sim.now, &mut Vec::new()) || client.next_event().is_some() {}
    }
    sim.turn();

    let tap = sim.tap.take().unwrap();
    let datagrams = |address, to_server| {
        let way = tap.iter().filter(move |it| (it.address, it.to_server) == (address, to_server));
        way.map(|it| &it.bytes)
    };
    let is_let_in =
        |address| datagrams(address, false).any(|it| Kind::of(it) == Some(Kind::Sealed));
    assert!(!is_let_in(stranger), "a stranger got a link");
    for address in [stranger, holder].into_iter().filter(|&it| !is_let_in(it)) {
        let [sent, got] =
            [true, false].map(|up| datagrams(address, up).map(Vec::len).sum::<usize>());
        assert!(got <= sent, "{sent} bytes were answered with {got}");
    }
    let phone = &sim.lockstep_peers[bystander];
    let end = phone.events.iter().find(|it| matches!(it, Event::Ended { .. }));
    // The room gives up on those who are not ready after 30 s.
    if sim.now - Default::default() < game::TICK * 800 {
        assert!(end.is_none(), "the bystander: {end:?}");
        assert!(phone.client.signal(sim.now).unwrap().silence < game::TICK * 45);
    }
    is_let_in(holder)
}

pub fn seeds() -> Vec<Script> {
    let hello = [&[Kind::Hello as u8, VERSION][..], &RANDOM, &[0; 67]].concat();
    let join = |script: Script, version| script.then(SIGNED, &hello).then(ECHO, version);
    let joined = join(Script::default(), "1.4");
    let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(1024) };
    let token = SeatToken {
        server: "room:1".into(),
        other_hosts: Vec::new(),
        address,
        secret: Secret([1; 32]),
    };
    let answer = |kind: Kind, rest: &[u8]| [&[kind as u8][..], &RANDOM, rest].concat();
    let resume = LinkResume { client: 0, received: 9, first_input: 3 }.encode_to_vec();
    let moved = Relocation { address: "other:1".into(), shard: 1 }.encode_to_vec();
    vec![
        joined.clone().then(SIGNED, &hello).then(RESUME, resume).then(WAIT, [5]),
        joined
            .clone()
            .then(SIGNED_TO_CLIENT, answer(Kind::Redirect, &moved))
            .then(TO_CLIENT, [Kind::Reset as u8; 9]),
        join(joined.clone().then(ECHO, "1.4"), "2").then(SIGNED, [4; 40]).then(WAIT, [30]),
        (0..12).fold(Script::default(), |script, _| join(script, "1.4")),
        (0..4).fold(joined.clone(), |script, index| {
            script.then(COPY, [index]).then(COPY, [index, 0, 1])
        }),
        joined
            .clone()
            .then(ADDRESSED, [&hello[..], &[0; 32]].concat())
            .then(ADDRESSED, [3; 90])
            .then(ADDRESSED, [4; 30]),
        joined.clone().then(BYTES, [&header(1, address)[..], &hello[1..], &[0; 32]].concat()),
        joined.clone().then(TO_CLIENT, answer(Kind::Refusal, &[2, 2])).then(WAIT, [35]),
        joined
            .then(SIGNED_TO_CLIENT, answer(Kind::Cookie, &[3; 32]))
            .then(TO_CLIENT, [4; 30])
            .then(TOKEN, token.encode()),
    ]
}
