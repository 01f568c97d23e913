//! TLS, WebSockets and rooms on streams, between the client library and a real server.

use std::net::{SocketAddr, TcpListener, TcpStream};

use rustix::process::{Pid, Signal, kill_process};
use tickshard_client::SceneId;
use tickshard_client::net::{LockstepConnection, Options, SceneConnection};
use tickshard_client::scene::{Destination, Event};

use crate::served::{
    Certified, Served, finish, guest, news, on_both_back_ends, playing, refusal, tickshard,
    wait_for,
};

fn serve(certified: &Certified, args: &str) -> Served {
    Served::start(&format!("--config {} {args}", certified.config().display()))
}

fn enter(server: &Served, options: &Options) -> (SceneConnection, Event) {
    let mut player = SceneConnection::connect_with(server.listen, guest(1), options).unwrap();
    let answer = news(&mut player);
    (player, answer)
}

fn trusts(server: &Served, options: &Options) -> bool {
    let mut other = SceneConnection::connect_with(server.listen, guest(2), options).unwrap();
    matches!(news(&mut other), Event::Placed { .. })
}

#[test]
fn each_kind_of_stream_changes_shard_resumes_and_carries_a_room() {
    let certified = Certified::new();
    on_both_back_ends(|io| {
        let server = serve(&certified, &format!("--shards 2 --io {io}"));
        for options in
            [Options::default().websocket(), certified.options(), certified.options().websocket()]
        {
            let (mut player, _) = enter(&server, &options);
            for scene in [2, 1] {
                player.ready();
                player.transfer(Destination::Scene(SceneId(scene))).unwrap();
                wait_for("the scene", || {
                    matches!(news(&mut player), Event::Placed { scene: to, .. } if to.0 == scene)
                        .then_some(())
                });
            }
            player.socket().shutdown(std::net::Shutdown::Both).unwrap();
            wait_for("the resume", || {
                matches!(news(&mut player), Event::Placed { resumed: Some(_), .. }).then_some(())
            });

            let mut room =
                LockstepConnection::join_with(&server.create_room().1, "", &options.without_udp())
                    .unwrap();
            room.ready(b"").unwrap();
            wait_for("a frame", || {
                room.poll();
                room.next_event();
                room.next_frame()
            });
            assert!(finish(&mut room));
        }
        assert_eq!(server.metric("link_received_bytes"), 0.0);
        wait_for("the count", || (server.metric("other_shard") >= 6.0).then_some(()));
    });
}

/// Passes TCP on, and no UDP, until the test's process ends.
fn relay(listener: TcpListener, to: SocketAddr) {
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(to) else { return };
            for (mut from, mut to) in
                [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
}

#[test]
fn a_native_client_whose_udp_gets_no_answer_plays_on_a_stream() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server =
        Served::start(&format!("--shards 2 --advertise {}", listener.local_addr().unwrap()));
    relay(listener, server.listen);
    let mut room = playing(&server.create_room().1);
    assert!(room.signal(room.now()).unwrap().on_stream);
    assert!(finish(&mut room));
}

#[test]
fn a_game_that_is_slow_to_poll_for_the_first_time_keeps_to_udp() {
    let server = Served::start("--shards 1");
    let mut room = LockstepConnection::join(&server.create_room().1, "").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1200));
    wait_for("the roster", || {
        room.poll();
        room.next_event()
    });
    assert!(!room.signal(room.now()).unwrap().on_stream);
}

#[test]
fn a_renewed_certificate_is_served_without_a_restart_and_a_broken_one_is_not() {
    let certified = Certified::new();
    let server = serve(&certified, "--shards 2");
    let first = certified.options();
    let (mut player, _) = enter(&server, &first);
    player.ready();

    let hang_up = || kill_process(Pid::from_child(&server.child), Signal::HUP).unwrap();
    let reload = || assert_eq!(server.request("POST", "/v1/reload", &[], "").0, 204);
    let serves = |new: &Options, old: &Options| {
        wait_for("both shards", || (0..8).all(|_| trusts(&server, new)).then_some(()));
        assert!(!trusts(&server, old));
    };
    // Only a reload finds files that the config has come to name.
    let (mut old, config) = (first.clone(), certified.config());
    let [.., certified] = [&hang_up as &dyn Fn(), &reload].map(|ask| {
        let next = Certified::new();
        let (chain, key) = (next.chain(), next.chain().with_file_name("key.pem"));
        std::fs::write(&config, format!("tls = {{ certificate = {chain:?}, key = {key:?} }}"))
            .unwrap();
        ask();
        serves(&next.options(), &std::mem::replace(&mut old, next.options()));
        next
    });
    certified.renew();
    serves(&certified.options(), &old);

    let last = certified.options();
    std::fs::copy(Certified::new().chain(), certified.chain()).unwrap();
    let (status, problem) = server.request("POST", "/v1/reload", &[], "");
    assert!(status == 422 && problem.contains("not the key of the first certificate"), "{problem}");
    assert!(trusts(&server, &last));

    player.transfer(Destination::Scene(SceneId(2))).unwrap();
    let placed = std::iter::repeat_with(|| news(&mut player))
        .find(|it| matches!(it, Event::Placed { .. } | Event::Closed { .. }));
    assert!(matches!(placed, Some(Event::Placed { resumed: None, .. })), "{placed:?}");
}

#[test]
fn each_mistake_in_the_certificate_or_the_proxies_is_named() {
    let certified = Certified::new();
    let locked =
        "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n";
    std::fs::write(certified.chain().with_file_name("locked.pem"), locked).unwrap();
    for (text, expected) in [
        ("[tls]\ncertificate = 'chain.pem'", "missing field `key`"),
        ("tls = true", "expected a table, with `certificate` and `key`"),
        ("[tls]\ncertificate = 'gone.pem'\nkey = 'key.pem'", "gone.pem: No such file"),
        (
            "[tls]\ncertificate = 'key.pem'\nkey = 'chain.pem'",
            "key.pem: expected certificates in PEM",
        ),
        (
            "[tls]\ncertificate = 'chain.pem'\nkey = 'locked.pem'",
            "locked.pem: expected a private key in PEM, with no passphrase",
        ),
        ("proxies = ['10.0.0.0/8', 'balancer']", "`proxies`: expected an IP address or a network"),
    ] {
        let config = certified.chain().with_file_name("wrong.toml");
        std::fs::write(&config, text).unwrap();
        let error = refusal(&mut tickshard(&format!("serve --config {}", config.display())));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_bots_play_over_each_carrier() {
    let certified = Certified::new();
    let flags = format!(
        "--players 6 --seconds 1 --websocket --config {} --tls-ca {}",
        certified.config().display(),
        certified.chain().display()
    );
    for workload in ["scene", "transfer", "lockstep --no-udp", "arena --no-udp"] {
        let output = tickshard(&format!("load {workload} {flags}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
