//! Streams on the real back ends: the hand-off, full sockets, and the end.

use std::io::Write;
use std::net::TcpStream;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Audience, Event, Reason, SceneClient};
use tickshard_client::{PlayerId, Time};

use crate::served::{Served, guest, news, on_both_back_ends, wait_for};

#[test]
fn no_byte_is_lost_when_a_socket_changes_shard_while_its_client_keeps_writing() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 2 --io {io}"));
        for round in 0..20 {
            let mut listener = server.enter(guest(2 * round));
            let mut talker = SceneClient::new(Time::ZERO, guest(2 * round + 1));
            let audience = Audience::Player(PlayerId(2 * round));
            (0..200).for_each(|kind| talker.send(audience, kind, b"in order").unwrap());

            // Small writes for some 30 ms, which spans the login and the hand-off.
            let mut socket = TcpStream::connect(server.listen).unwrap();
            socket.set_nodelay(true).unwrap();
            for piece in talker.outgoing().chunks(13) {
                socket.write_all(piece).unwrap();
                std::thread::sleep(std::time::Duration::from_micros(20));
            }
            let kinds =
                std::iter::repeat_with(|| news(&mut listener)).filter_map(|event| match event {
                    Event::Message { kind, .. } => Some(kind),
                    _ => None,
                });
            assert!(kinds.take(200).eq(0..200), "on {io}");
        }
    });
}

#[test]
fn a_reader_that_pauses_until_its_socket_is_full_loses_no_message() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 1 --io {io}"));
        let mut listener = server.enter(guest(0));

        let mut talkers: Vec<_> = (1..=10).map(|player| server.enter(guest(player))).collect();
        for player in talkers.iter().chain([&listener]) {
            socket2::SockRef::from(player.socket()).set_recv_buffer_size(8 * 1024).unwrap();
        }
        (0..10).for_each(|_| assert!(matches!(news(&mut listener), Event::Appeared { .. })));
        for talker in &mut talkers {
            (0..8).for_each(|kind| talker.send(Audience::View, kind, &[kind as u8; 1500]).unwrap());
            talker.poll();
        }
        let (posted, all) = (80.0 * 1500.0, 100.0 * 8.0 * 1500.0);
        let sent = || server.metric("stream_sent_bytes");
        wait_for("the posts", || (sent() > posted).then_some(()));
        assert!(sent() < all, "no socket was ever full");
        for _ in 0..80 {
            let event = news(&mut listener);
            assert!(
                matches!(&event, Event::Message { kind, data, .. } if *data == [*kind as u8; 1500]),
                "{event:?}"
            );
        }
    });
}

#[test]
fn a_stream_that_floods_is_closed_and_the_others_play_on() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 1 --io {io}"));
        let mut player = server.enter(guest(1));
        let mut flooder = TcpStream::connect(server.listen).unwrap();
        flooder.write_all(SceneClient::new(Time::ZERO, guest(9).line(2)).outgoing()).unwrap();
        // Empty batches, which are well formed.
        let written = (0..1000).try_for_each(|_| flooder.write_all(&[0; 1 << 16]));
        assert!(written.is_err(), "64 MiB were taken on {io}");
        let _other = server.enter(guest(2));
        assert!(matches!(news(&mut player), Event::Appeared { .. }));
        wait_for("the count", || (server.metric("reason=\"rate_limited\"") == 1.0).then_some(()));
    });
}

#[test]
fn clients_hear_why_they_are_closed_and_hanging_up_frees_everything() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 2 --io {io}"));
        let closed = |player: &mut SceneConnection| loop {
            if let Event::Closed { reason, .. } = news(player) {
                break reason;
            }
        };
        let (mut first, second) = (server.enter(guest(1)), server.enter(guest(1)));
        assert_eq!(closed(&mut first), Reason::Replaced);
        drop((first, second));
        let is_empty =
            || server.metric("disconnected") == 1.0 && server.metric("tickshard_streams{") == 0.0;
        wait_for("no streams", || is_empty().then_some(()));

        let mut last = server.enter(guest(2));
        server.stop();
        assert_eq!(closed(&mut last), Reason::Shutdown);
    });
}

#[test]
fn a_shard_that_hears_nothing_else_takes_login_after_login_and_still_stops() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 1 --io {io}"));
        (0..400).for_each(|player| drop(server.enter(guest(player))));
        wait_for("no players", || (server.metric("disconnected") == 400.0).then_some(()));
        server.stop();
    });
}
