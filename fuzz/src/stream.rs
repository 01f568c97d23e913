//! A client's streams, from their first byte on, into a whole server on which a bystander plays.

use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use prost::Message;
use tickshard::Config;
use tickshard::sim::Sim;
use tickshard_client::scene::{Audience, Event, Login, Reason};
use tickshard_proto::carrier::Carrier;
use tickshard_proto::limits::BATCH_BYTES;
use tickshard_proto::wire::{self, client_message::Body, login::Credential, server_message};
use tickshard_proto::{PlayerId, ZoneId, framing};

use crate::game;
use crate::script::{Script, batch, first};

/// Opens a connection, with the flags below. The steps after it are on that.
const CONNECT: u8 = b'c';
const FROM_PROXY: u8 = 1;
/// Messages go in a WebSocket's frames.
const FRAMED: u8 = 2;
const IN_PIECES: u8 = 4;
/// The connection before stays open.
const BESIDE: u8 = 8;

const BYTES: u8 = b'b';
/// A frame's first byte, and its payload.
const FRAME: u8 = b'f';
const MESSAGE: u8 = b'm';
/// The claims of a ticket to log in with. In development mode no signature is checked.
const TICKET: u8 = b't';
/// A `Resume`, which gets the last token that the server gave.
const RESUME: u8 = b'r';
/// So many quarters of a second.
const WAIT: u8 = b'w';

const BYSTANDER: PlayerId = PlayerId(77);

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config::from_toml("proxies = '192.0.2.1'").unwrap());

struct Connection {
    peer: usize,
    flags: u8,
    sent: Vec<u8>,
}

impl Connection {
    fn open(sim: &mut Sim, flags: u8) -> Self {
        let from = if flags & FROM_PROXY != 0 { "192.0.2.1:1" } else { "198.51.100.1:1" };
        let peer = sim.connect_from(from.parse().unwrap(), Login::ticket(""));
        sim.peers[peer].runs = false;
        sim.peers[peer].piece_bytes = if flags & IN_PIECES != 0 { 13 } else { usize::MAX };
        Self { peer, flags, sent: Vec::new() }
    }

    fn send(&mut self, sim: &mut Sim, bytes: &[u8]) {
        self.sent.extend(bytes);
        sim.peers[self.peer].up.extend(bytes);
        let turns = if self.flags & IN_PIECES != 0 { bytes.len().div_ceil(13).min(16) } else { 1 };
        (0..turns).for_each(|_| sim.turn());
    }

    fn say(&mut self, sim: &mut Sim, message: &[u8]) {
        let batch = batch(message);
        self.send(sim, &if self.flags & FRAMED != 0 { frame(0x82, &batch) } else { batch });
    }

    /// All that the server has said on it, which must be sound.
    fn heard(&self, sim: &Sim) -> Vec<server_message::Body> {
        let mut bytes = sim.peers[self.peer].unread.clone();
        if bytes.starts_with(b"HTTP/1.1 101") {
            bytes = unframe(&bytes);
        } else if bytes.starts_with(b"HTTP/1.1 426") || bytes.starts_with(&[21, 3, 3]) {
            return Vec::new();
        }
        let (mut rest, mut heard) = (&bytes[..], Vec::new());
        while let Some(body) = framing::find(rest, BATCH_BYTES).unwrap() {
            let batch = wire::ServerBatch::decode(&rest[body.clone()]).unwrap();
            heard.extend(batch.messages.into_iter().map(|message| message.body.unwrap()));
            rest = &rest[body.end..];
        }
        let closed = heard.iter().position(|it| matches!(it, server_message::Body::Closed(_)));
        assert!(closed.is_none_or(|at| at + 1 == heard.len()), "`closed` is not last: {heard:?}");
        heard
    }

    fn placed(&self, sim: &Sim) -> Option<wire::Placed> {
        self.heard(sim).into_iter().find_map(|body| match body {
            server_message::Body::Placed(placed) => Some(placed),
            _ => None,
        })
    }
}

pub fn run(script: &Script) -> bool {
    let sim = &mut game::server(&CONFIG);
    let bystander = sim.connect(Login::development(ZoneId(1), BYSTANDER));
    sim.advance(game::TICK * 4);
    let mut connections: Vec<Connection> = Vec::new();
    for (letter, bytes) in script.steps() {
        if letter == CONNECT || connections.is_empty() {
            let flags = if letter == CONNECT { first(bytes) } else { 0 };
            if let Some(before) = connections.last().filter(|_| flags & BESIDE == 0) {
                sim.peers[before.peer].hung_up = true;
            }
            connections.push(Connection::open(sim, flags));
        }
        let (last, earlier) = connections.split_last_mut().unwrap();
        match letter {
            BYTES => last.send(sim, bytes),
            FRAME => last.send(sim, &frame(first(bytes), bytes.get(1..).unwrap_or_default())),
            MESSAGE => last.say(sim, bytes),
            TICKET => {
                let parts = [&br#"{"alg":"HS256"}"#[..], bytes, b"signed"];
                let ticket = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
                last.say(sim, &encode(login(Credential::Ticket(ticket))));
            }
            RESUME => {
                let token = earlier.iter().rev().find_map(|it| it.placed(sim)).unwrap_or_default();
                let resume = wire::Resume::decode(bytes).unwrap_or_default();
                let resume = wire::Resume { token: token.resume_token, ..resume };
                last.say(sim, &encode(login(Credential::Resume(resume))));
            }
            WAIT => {
                sim.step = Duration::from_millis(250);
                (0..first(bytes) % 24).for_each(|_| sim.turn());
                sim.step = game::TICK;
            }
            _ => {}
        }
    }

    sim.peers[bystander].client.send(Audience::Player(PlayerId(u64::MAX - 77)), 1, b"").ok();
    sim.advance(game::TICK * 4);
    sim.audit().unwrap();
    // Anyone may log in as anyone here, the bystander too.
    let events = &sim.peers[bystander].events;
    let harm = events.iter().find(|event| match event {
        Event::Closed { reason, .. } => *reason != Reason::Replaced,
        event => matches!(event, Event::Dropped { .. }),
    });
    assert!(harm.is_none(), "the bystander: {harm:?}");
    connections.iter().for_each(|it| assert_pieces_do_not_matter(&it.sent));
    connections.iter().filter_map(|it| it.placed(sim)).count() == connections.len()
}

fn assert_pieces_do_not_matter(bytes: &[u8]) {
    let read = |piece_bytes| {
        let (mut carrier, mut input) = (Carrier::server(None, Default::default()), Vec::new());
        let outcome = bytes.chunks(piece_bytes).try_for_each(|it| carrier.receive(it, &mut input));
        (outcome.map_err(|it| it.to_string()), input, carrier.wire)
    };
    assert_eq!(read(usize::MAX), read(3));
}

fn frame(head: u8, payload: &[u8]) -> Vec<u8> {
    const MASK: [u8; 4] = [1, 2, 4, 8];
    let mut frame = match payload.len() {
        len @ ..126 => vec![head, 0x80 | len as u8],
        len => vec![head, 0x80 | 126, (len >> 8) as u8, len as u8],
    };
    frame.extend(MASK);
    frame.extend(payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    frame
}

/// The data of the whole frames after a server's upgrade.
fn unframe(bytes: &[u8]) -> Vec<u8> {
    let Some(end) = bytes.windows(4).position(|it| it == b"\r\n\r\n") else { return Vec::new() };
    let (mut rest, mut data) = (&bytes[end + 4..], Vec::new());
    loop {
        let (head, start, len) = match *rest {
            [head, len @ ..126, ..] => (head, 2, len.into()),
            [head, 126, high, low, ..] => (head, 4, usize::from(u16::from_be_bytes([high, low]))),
            _ => return data,
        };
        let Some(whole) = rest.split_off(..start + len) else { return data };
        data.extend(whole[start..].iter().filter(|_| head == 0x82));
    }
}

fn encode(body: Body) -> Vec<u8> {
    wire::ClientMessage { body: Some(body) }.encode_to_vec()
}

fn login(credential: Credential) -> Body {
    Body::Login(wire::Login { credential: Some(credential), ..Default::default() })
}

pub fn profile() -> wire::Profile {
    use wire::attribute::Value::{Flag, Integer, Number, Text};
    let values =
        [("level", Integer(12)), ("a", Text("b".into())), ("c", Flag(true)), ("d", Number(0.5))];
    let attributes = values.map(|(key, it)| (key.into(), wire::Attribute { value: Some(it) }));
    wire::Profile { name: "Ada".into(), attributes: attributes.into(), ..Default::default() }
}

pub fn seeds() -> Vec<Script> {
    use wire::lobby_request::Body as Lobby;
    use wire::search::Goal;
    use wire::transfer::Destination;
    const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
    const PROXY_V2: &[u8] =
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x11\xc6\x33\x64\x01\xc0\0\x02\x01\x13\x88\x1c\xe8\xea\0\x02\x01\x01";
    const CLAIMS: &str = r#"{"sub":"5","zone":1,"exp":1800000600,"nbf":1,"name":"Bo","guild":"3","attrs":{"level":12,"a":1.5}}"#;

    let say = |script: Script, bodies: &[Body]| {
        bodies.iter().fold(script, |script, body| script.then(MESSAGE, encode(body.clone())))
    };
    let connect = |flags| Script::default().then(CONNECT, [flags]);
    let log_in = Body::Login(wire::Login {
        credential: Some(Credential::Development(wire::DevelopmentLogin { zone: 1, player: 5 })),
        scene: 1,
        line: 1,
        profile: Some(profile()),
        no_scene: false,
    });
    let ready =
        |script: Script, visit| say(script.then(WAIT, [3]), &[Body::Ready(wire::Ready { visit })]);
    let enter = |script| ready(say(script, std::slice::from_ref(&log_in)), 1);
    let bare = |script: Script| enter(script.then(BYTES, framing::opening()));
    let stand = |x, z| wire::Report {
        position: Some([x, 0.0, z].into()),
        facing: 90.0,
        ..Default::default()
    };
    let post =
        |audience| Body::Post(wire::Post { kind: 1, data: "hello".into(), audience, number: 1 });
    let go = |to| Body::Transfer(wire::Transfer { destination: Some(to), team: false });
    let scene = |scene, line| Destination::Scene(wire::SceneChoice { scene, line, guild: None });
    let play = [
        Body::Report(wire::Report {
            path: vec![[9.0, 1.0, 9.0].into()],
            speed: 5.0,
            ..stand(1.0, 2.0)
        }),
        Body::Profile(profile()),
        post(None),
        post(Some(wire::post::Audience::Npc(1))),
        Body::Received(1),
        post(Some(wire::post::Audience::Scene(true))),
        post(Some(wire::post::Audience::Player(BYSTANDER.0))),
        Body::Pong(wire::Pong { server_time_us: 1000, last_message: 1 }),
        Body::Logout(wire::Logout {}),
    ];
    let websocket = |script: Script| {
        let opened = script.then(BYTES, UPGRADE).then(FRAME, b"\x02TK").then(FRAME, b"\x89ping");
        enter(opened.then(FRAME, b"\x80S\x01"))
    };
    let ticket = ready(connect(0).then(BYTES, framing::opening()).then(TICKET, CLAIMS), 1);
    let in_meadow = ready(
        say(bare(connect(0)), &[Body::Report(stand(0.0, 100.0)), go(Destination::Portal(1))]),
        2,
    );
    let resume = wire::Resume { visit: 1, attempt: 1, last_message: 1, token: String::new() };
    let proof = wire::SeatProof { room: 1, seat: 1, mac: vec![0; 32].into(), ..Default::default() };
    let search =
        |goal| Lobby::Search(wire::Search { goal: Some(goal), team: true, ..Default::default() });
    let lobby = [
        Lobby::CreateTeam(true),
        Lobby::Invite(BYSTANDER.0),
        Lobby::JoinTeam("k7qm 4txo".into()),
        search(Goal::Queue("duel".into())),
        Lobby::Accept(true),
        Lobby::Cancel(true),
        search(Goal::Code("K7QM-4TX0".into())),
        search(Goal::DropIn("lockstep".into())),
        Lobby::ListRooms(wire::ListRooms { room_type: "lockstep".into(), ..Default::default() }),
        Lobby::LeaveTeam(true),
    ];
    let lobby = (1..)
        .zip(lobby)
        .map(|(number, body)| Body::Lobby(wire::LobbyRequest { number, body: Some(body) }));
    vec![
        say(bare(connect(0)), &play),
        lobby.fold(bare(connect(0)), |script, request| say(script, &[request]).then(WAIT, [3])),
        say(websocket(connect(FRAMED)), &play[..3]).then(FRAME, b"\x88\x03\xe8"),
        websocket(connect(FROM_PROXY | FRAMED | IN_PIECES).then(BYTES, PROXY_V2)),
        bare(connect(FROM_PROXY).then(BYTES, "PROXY TCP4 198.51.100.1 192.0.2.1 5000 7400\r\n")),
        bare(
            connect(FROM_PROXY | IN_PIECES)
                .then(BYTES, "PROXY TCP6 2001:db8::1 2001:db8::9 1 2\r\n"),
        ),
        say(
            in_meadow,
            &[Body::Report(stand(0.0, -449.0)), play[0].clone(), go(Destination::Back(true))],
        ),
        say(ready(say(ticket.clone(), &[go(scene(4, 0))]), 2), &[go(scene(1, 2))]),
        say(ticket, &[go(scene(3, 0))]).then(WAIT, [14]),
        say(bare(connect(0)), &[Body::Report(stand(0.0, -30.0))]).then(WAIT, [20]),
        bare(bare(connect(0)).then(CONNECT, [BESIDE])),
        ready(
            bare(connect(0))
                .then(CONNECT, [0])
                .then(BYTES, framing::opening())
                .message(RESUME, &resume),
            2,
        ),
        say(
            bare(connect(0)),
            &[
                Body::AskChallenge(wire::AskChallenge {}),
                Body::Proof(proof),
                Body::Packet("\0\0".into()),
            ],
        ),
    ]
}
