//! WebSockets as browsers and their libraries speak them, and as nothing should.

use tickshard::sim::Sim;
use tickshard_client::Time;
use tickshard_client::net::Options;
use tickshard_client::scene::{Event, SceneClient, Who};

use crate::city::{City, NOTHING, SEND, guest, scene, stranger};
use crate::{ms, secs};

/// The key and its answer are those of RFC 6455.
const UPGRADE: &str = "GET /any/path?x=1 HTTP/1.1\r\nhost: a\r\nconnection: keep-alive, Upgrade\r\nupgrade: WebSocket\r\n\
    sec-websocket-version: 13\r\nsec-websocket-extensions: permessage-deflate\r\nsec-websocket-key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
const ACCEPT: &str = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=";

fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [1, 2, 3, 4];
    let masked = payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask);
    [first, 0x80 | payload.len() as u8].into_iter().chain(mask).chain(masked).collect()
}

/// A peer that sends these bytes, and leaves what it gets in `down`.
fn raw(sim: &mut Sim, pieces: &[&[u8]]) -> usize {
    let peer = stranger(sim, &pieces.concat());
    sim.peers[peer].reads = false;
    peer
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|it| it == part)
}

#[test]
fn a_login_may_be_split_over_frames_with_a_ping_between_them_and_cut_anywhere() {
    let login = SceneClient::new(Time::ZERO, guest(7)).outgoing().to_vec();
    let frames = [
        frame(0x02, &login[..2]),
        frame(0x89, b"there?"),
        frame(0x00, b""),
        frame(0x80, &login[2..9]),
        frame(0x82, &login[9..]),
    ];
    for piece_bytes in (1..20).chain([usize::MAX]) {
        let mut sim = scene("");
        let peer = raw(&mut sim, &[UPGRADE.as_bytes(), &frames.concat()]);
        sim.peers[peer].piece_bytes = piece_bytes;
        sim.advance(secs(2));
        let down = &sim.peers[peer].down;
        assert!(
            down.starts_with(b"HTTP/1.1 101")
                && has(down, ACCEPT.as_bytes())
                && has(down, b"\r\n\r\n\x8a\x06there?\x82")
        );
        assert!(!has(down, b"deflate"));
        assert_eq!(sim.count(|stats| stats.players), 1, "in pieces of {piece_bytes}");
    }
}

#[test]
fn a_bad_frame_closes_its_sender_with_a_reason_and_harms_nobody() {
    let announce = |len: u64| [&[0x82, 0xff][..], &len.to_be_bytes(), &[0; 4]].concat();
    for (bytes, reason, words) in [
        (b"\x82\x03TKS".to_vec(), "malformed", "masks every frame"),
        (announce(65_545), "too_large", "65544 bytes"),
        (announce(u64::MAX), "too_large", "65544 bytes"),
        (frame(0x81, b"TKS"), "malformed", "not text"),
        (frame(0xc2, b"TKS"), "malformed", "reserved bit"),
        (frame(0x80, b"TKS"), "malformed", "out of order"),
        ([frame(0x02, b"T"), frame(0x82, b"K")].concat(), "malformed", "out of order"),
        (frame(0x09, b""), "malformed", "control frame"),
        (frame(0x83, b""), "malformed", "opcode"),
        (frame(0x82, b"TKS\x01\x81\x40"), "too_large", "8192 bytes"),
    ] {
        let mut sim = scene("");
        let [neighbour] = sim.populate([(0.0, 0.0)]);
        let peer = raw(&mut sim, &[UPGRADE.as_bytes(), &bytes]);
        sim.advance(secs(3));
        let down = &sim.peers[peer].down;
        let status: u16 = match words {
            "65544 bytes" => 1009,
            "8192 bytes" => 1000,
            _ => 1002,
        };
        assert!(
            has(down, words.as_bytes())
                && down.ends_with(&[[0x88, 2], status.to_be_bytes()].concat()),
            "{words}: {:?}",
            sim.details
        );
        assert_eq!(sim.log, [format!("stream_closed {reason}")]);
        assert!(!sim.peers[peer].is_connected() && sim.news(neighbour) == NOTHING);
    }
}

#[test]
fn a_request_that_is_no_upgrade_is_answered_in_http_and_one_without_end_is_cut_off() {
    let mut sim = scene("");
    let old = UPGRADE.replace("version: 13", "version: 8");
    let peers = ["GET / HTTP/1.1\r\nHost: a\r\n\r\n", "GET /\n\n", &old]
        .map(|it| raw(&mut sim, &[it.as_bytes()]));
    let endless = raw(&mut sim, &[b"GET / HTTP/1.1\r\nCookie: ", &[b'a'; 17_000]]);
    sim.advance(ms(2100));
    for peer in peers {
        let answer = String::from_utf8(sim.peers[peer].down.clone()).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(
            head.starts_with("HTTP/1.1 426") && head.ends_with(&format!("Length: {}", body.len())),
            "{answer}"
        );
    }
    assert!(!sim.peers[endless].is_connected());
    assert_eq!(
        ["malformed", "too_large"].map(|it| sim.faults(&format!("stream_closed {it}"))),
        [3, 1]
    );
}

#[test]
fn what_comes_before_a_close_counts_and_the_close_is_answered() {
    let mut sim = scene("");
    let [neighbour] = sim.populate([(0.0, 0.0)]);
    sim.options = Options::default().websocket();
    let peer = sim.log_in(guest(1));
    sim.advance(SEND);
    sim.take(neighbour);
    let logout = frame(0x82, b"\x04\x0a\x02\x3a\x00");
    sim.peers[peer].reads = false;
    sim.peers[peer].up.extend([logout, frame(0x88, b"")].concat());
    sim.advance(SEND * 2);
    assert_eq!(sim.news(neighbour), ["exit 1"]);
    assert!(sim.peers[peer].down.ends_with(b"\x88\x02\x03\xe8") && !sim.peers[peer].is_connected());
}

#[test]
fn the_socket_is_closed_as_soon_as_the_client_has_answered_a_close() {
    let mut sim = scene("");
    let peer = raw(&mut sim, &[UPGRADE.as_bytes(), &frame(0x82, b"TKS\x09")]);
    sim.advance(SEND);
    assert!(sim.peers[peer].is_connected());
    sim.peers[peer].up.extend(frame(0x88, b""));
    sim.advance(SEND);
    assert!(!sim.peers[peer].is_connected());
}

#[test]
fn a_tab_that_is_hidden_for_five_minutes_stays_logged_in_and_its_view_is_right_on_return() {
    let mut sim = scene("");
    sim.step = ms(20);
    sim.options = Options::default().websocket();
    let [hidden, walker, leaver] = sim.populate([(0.0, 0.0); 3]);
    sim.peers[hidden].runs = false;
    sim.peers[leaver].client.log_out();
    for second in 1..=300 {
        sim.walk(walker, second as f32 / 30.0, 0.0);
        sim.advance(secs(1));
    }
    assert_eq!(sim.news(walker), ["exit 2"]);
    sim.peers[hidden].runs = true;
    sim.advance(SEND);
    let events = sim.take(hidden);
    assert!(
        matches!(events.last(), Some(Event::Moved { motion, .. }) if motion.position == [10.0, 0.0, 0.0])
    );
    assert!(
        events
            .iter()
            .any(|it| matches!(it, Event::Left { who: Who::Player(player), .. } if player.0 == 2))
    );
    assert!(sim.log.is_empty() && sim.peers[hidden].connections() == 1);
}

#[test]
fn a_close_with_one_byte_a_forbidden_code_or_bad_utf_8_is_answered_as_an_error() {
    let forbidden = [0_u16, 999, 1004, 1005, 1006, 1015, 1016, 1100, 2000, 2999, 5000, 65_535];
    let allowed = [1000_u16, 1001, 1003, 1007, 1011, 1014, 3000, 4999];
    let mut cases = vec![(vec![3], 1002_u16), (b"\x03\xe8\xed\xa0\x80".into(), 1007)];
    cases.push(("\u{3}\u{7f}".into(), 1002));
    cases.push(([&[3, 0xe8], "tschüß".as_bytes()].concat(), 1000));
    cases.extend(forbidden.map(|code| (code.to_be_bytes().into(), 1002)));
    cases.extend(allowed.map(|code| (code.to_be_bytes().into(), 1000)));
    let mut sim = scene("");
    for (payload, status) in cases {
        let peer = raw(&mut sim, &[UPGRADE.as_bytes(), &frame(0x88, &payload)]);
        sim.advance(SEND);
        let answer = [&b"\r\n\r\n\x88\x02"[..], &status.to_be_bytes()].concat();
        assert!(sim.peers[peer].down.ends_with(&answer), "{payload:?}");
        assert!(!sim.peers[peer].is_connected());
    }
}

/// Whether a page of this origin gets a WebSocket. If not, it is told what to set.
fn opens(sim: &mut Sim, origin: &str) -> bool {
    let request = UPGRADE.replace("host: a", &format!("host: localhost\r\nOrigin: {origin}"));
    let peer = raw(sim, &[request.as_bytes()]);
    sim.advance(SEND);
    let down = &sim.peers[peer].down;
    let is_refused = down.starts_with(b"HTTP/1.1 403") && has(down, b"`development_origins`");
    assert!(is_refused || down.starts_with(b"HTTP/1.1 101"), "{origin}");
    !is_refused
}

#[test]
fn in_development_mode_only_a_page_on_loopback_opens_a_websocket() {
    let mut sim = scene("");
    for origin in ["https://example.com", "null", "http://localhost.example.com", "http://10.0.0.1"]
    {
        assert!(!opens(&mut sim, origin), "{origin}");
        assert!(sim.details.last().is_some_and(|line| line.contains(origin)));
    }
    assert!(!opens(&mut sim, "http://localhost\r\nOrigin: https://example.com"));
    for origin in
        ["http://localhost:5173", "https://game.localhost", "http://127.0.0.2", "http://[::1]:80"]
    {
        assert!(opens(&mut sim, origin), "{origin}");
    }
}

#[test]
fn a_listed_origin_opens_a_websocket_and_with_tickets_any_does() {
    let mut listing = crate::sim("development_origins = ['https://Example.com/', 'null']");
    assert!(opens(&mut listing, "https://example.com") && opens(&mut listing, "null"));
    assert!(!opens(&mut listing, "https://example.com:8443"));
    let mut with_tickets = crate::sim(&format!("ticket_secret = '{}'", "s".repeat(32)));
    assert!(opens(&mut with_tickets, "https://example.com"));
}
