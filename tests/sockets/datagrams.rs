//! Datagrams on a real kernel: steering to the room's shard, and the address that replies come from.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use tickshard_client::RoomClient;
use tickshard_client::lockstep::{Event, LockstepClient};
use tickshard_client::net::LockstepConnection;
use tickshard_proto::{SeatToken, Time};

use crate::served::{SECRET, Served, on_both_back_ends, tickshard, wait_for};

#[test]
fn rooms_on_every_shard_are_played_to_their_result() {
    on_both_back_ends(|io| {
        let server = Served::start(&format!("--shards 4 --io {io}"));
        let mut rooms = std::collections::BTreeMap::new();
        wait_for("a room on every shard", || {
            let (id, token) = server.create_room();
            rooms.insert(token.parse::<SeatToken>().unwrap().address.shard, (id, token));
            (rooms.len() == 4).then_some(())
        });
        for (id, token) in rooms.into_values() {
            let mut seat = LockstepConnection::join(&token, "").unwrap();
            seat.ready(b"").unwrap();
            wait_for("the end", || {
                seat.poll();
                if seat.next_frame().is_some_and(|frame| frame.index.0 == 1) {
                    seat.report_end(b"won").unwrap();
                }
                match seat.next_event()? {
                    Event::Ended { .. } => Some(()),
                    _ => None,
                }
            });
            let room = wait_for("the result", || {
                Some(server.json("GET", &format!("/v1/rooms/{id}"), "").1)
                    .filter(|it| it["state"] == "finished")
            });
            assert_eq!(
                room["result"]["verdict"],
                serde_json::json!({ "agreement": "agreed", "result": "d29u", "dissenters": [], "unheard_sides": [] })
            );
        }
        assert_eq!(server.metric("unknown_seat"), 0.0);
    });
}

#[test]
fn on_a_wildcard_address_each_reply_comes_from_the_address_that_was_contacted() {
    let has_ipv6 = UdpSocket::bind("[::1]:0").is_ok();
    let wildcards =
        [("0.0.0.0:0", &["127.0.0.1", "127.0.0.2"][..]), ("[::]:0", &["127.0.0.3", "::1"])];
    for (wildcard, addresses) in wildcards.into_iter().take(if has_ipv6 { 2 } else { 1 }) {
        let mut serve = tickshard(&format!("serve --shards 2 --tls-elsewhere --listen {wildcard}"));
        let server = Served::spawn(serve.env("TICKSHARD_TICKET_SECRET", SECRET));
        for ip in addresses.iter().map(|address| address.parse::<IpAddr>().unwrap()) {
            let contacted = SocketAddr::new(ip, server.listen.port());
            let socket =
                UdpSocket::bind(if ip.is_ipv4() { "127.0.0.1:0" } else { "[::1]:0" }).unwrap();
            socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
            let mut client =
                LockstepClient::new(Time::ZERO, &server.create_room().1, "", [1; 16]).unwrap();
            let (mut datagram, mut buffer, mut now) = (Vec::new(), [0; 1500], Time::ZERO);
            while client.next_event().is_none() {
                now += std::time::Duration::from_millis(100);
                if client.transmit(now, &mut datagram) {
                    socket.send_to(&datagram, contacted).unwrap();
                }
                let (len, from) = socket.recv_from(&mut buffer).unwrap();
                assert_eq!(from, contacted);
                client.receive(now, &mut buffer[..len]);
            }
        }
    }
}

#[test]
fn a_seat_token_may_name_its_server_by_a_host_name() {
    let server = Served::start("--shards 1");
    let token = SeatToken {
        server: format!("localhost:{}", server.listen.port()),
        ..server.create_room().1.parse().unwrap()
    };
    let mut seat = LockstepConnection::join(&token.encode(), "").unwrap();
    let first = wait_for("the room's answer", || {
        seat.poll();
        seat.next_event()
    });
    assert!(matches!(first, Event::Joined { .. }), "{first:?}");
}
