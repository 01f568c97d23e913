//! Flags, variables and exit codes.

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Attribute, Event, Login, Profile, Reason};

use crate::served::{SECRET, Served, news, refusal, tickshard};

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "shards = 1\nlisten = '127.0.0.1:0'").unwrap();
    let shards = |flag: &str, variable: Option<&str>| {
        let mut serve = tickshard(&format!("serve --config {} {flag}", config.path().display()));
        let server = Served::spawn(serve.envs(variable.map(|it| ("TICKSHARD_SHARDS", it))));
        server.request("GET", "/metrics", &[], "").1.matches("tickshard_players{").count()
    };
    assert_eq!(
        [shards("", None), shards("", Some("2")), shards("--shards 3", Some("2"))],
        [1, 2, 3]
    );
}

#[test]
fn nothing_unguarded_is_opened_to_the_network() {
    assert!(refusal(&mut tickshard("serve --listen 0.0.0.0:0")).contains("set `ticket_secret`"));
    assert!(refusal(&mut tickshard("serve --admin 0.0.0.0:0")).contains("set `admin_token`"));
    let short = refusal(tickshard("serve").env("TICKSHARD_TICKET_SECRET", "hunter2"));
    assert!(
        short.contains("TICKSHARD_TICKET_SECRET: expected at least 32")
            && !short.contains("hunter2")
    );
}

#[test]
fn a_ticket_from_the_command_logs_in_where_its_secret_is_known() {
    let ticket = |secret: Option<&str>| {
        let mut command =
            tickshard("ticket --player 42 --name Ada --attr level=12 --attr title=Knight");
        let output =
            command.envs(secret.map(|it| ("TICKSHARD_TICKET_SECRET", it))).output().unwrap();
        Login::ticket(String::from_utf8(output.stdout).unwrap())
    };
    let development = Served::start("--shards 1");
    let (mut watcher, _ada) =
        (development.enter(crate::served::guest(1)), development.enter(ticket(None)));
    let signed = Profile::named("Ada")
        .with("level", Attribute::Integer(12))
        .with("title", Attribute::Text("Knight".into()));
    assert!(matches!(news(&mut watcher), Event::Appeared { profile, .. } if profile == signed));

    let guarded = Served::spawn(
        tickshard("serve --listen 127.0.0.1:0").env("TICKSHARD_TICKET_SECRET", SECRET),
    );
    guarded.enter(ticket(Some(SECRET)));
    let mut stranger = SceneConnection::connect(guarded.listen, ticket(None)).unwrap();
    assert!(matches!(news(&mut stranger), Event::Refused { reason: Reason::BadTicket, .. }));
    assert!(!guarded.stop().contains("eyJ"), "a ticket is in the log");
}

#[test]
fn every_command_has_help_with_examples() {
    for command in [
        "",
        "serve",
        "ticket",
        "load",
        "load scene",
        "load lockstep",
        "load transfer",
        "check",
        "simulate",
    ] {
        let output = tickshard(&format!("{command} --help")).output().unwrap();
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stdout).contains("Examples:")
        );
    }
}
