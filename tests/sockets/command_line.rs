//! Flags, variables and exit codes.

use std::process::Stdio;

use serde_json::Value;
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Attribute, Event, Login, Profile, Reason};

use crate::served::{Certified, SECRET, Served, news, refusal, tickshard};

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
        "load arena",
        "check",
        "replay",
        "simulate",
        "tune",
        "import",
    ] {
        let output = tickshard(&format!("{command} --help")).output().unwrap();
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stdout).contains("\nExample")
        );
    }
}

#[test]
fn beyond_loopback_it_starts_only_with_a_certificate_or_with_tls_elsewhere() {
    let (certified, config) = (Certified::new(), tempfile::NamedTempFile::new().unwrap());
    let serve = |args: &str| {
        let mut serve = tickshard(&format!("serve --shards 1 --listen 0.0.0.0:0 {args}"));
        serve.env("TICKSHARD_TICKET_SECRET", SECRET);
        serve
    };
    let configured = |text: &str| {
        std::fs::write(&config, text).unwrap();
        serve(&format!("--config {}", config.path().display()))
    };
    // A proxy may only pass on what it gets.
    for text in ["", "proxies = ['127.0.0.1']", "tls.elsewhere = false"] {
        let refusal = refusal(&mut configured(text));
        assert!(
            refusal.contains("`tls.certificate`") && refusal.contains("`tls.elsewhere = true`")
        );
    }
    Served::spawn(&mut configured("tls.elsewhere = true"));
    Served::spawn(serve("").env("TICKSHARD_TLS_ELSEWHERE", "true"));
    Served::spawn(&mut serve(&format!("--config {}", certified.config().display())));
}

#[test]
fn a_wrong_call_or_a_missing_file_exits_2_and_is_named() {
    for (args, named) in [
        ("serve --io kqueue", "--io"),
        ("serve --config absent.toml", "absent.toml"),
        ("load lockstep --loss 101", "--loss"),
        ("load lockstep --room-size 65", "--room-size"),
        ("load scene --crowd absent.csv", "absent.csv"),
        ("check --config absent.toml", "absent.toml"),
        ("replay absent.replay", "absent.replay"),
        ("simulate --runs 0", "--runs"),
    ] {
        let error = refusal(&mut tickshard(args));
        assert!(error.contains(named), "{args}: {error}");
    }
}

#[test]
fn a_simulation_has_the_same_digest_in_another_process() {
    let runs = ["--json", ""].map(|flag| {
        tickshard(&format!("simulate --seed 3 {flag}")).stdout(Stdio::piped()).spawn().unwrap()
    });
    let [json, table] = runs.map(|run| run.wait_with_output().unwrap());
    assert!(json.status.success() && table.status.success());
    let report: Value = serde_json::from_slice(&json.stdout).unwrap();
    assert_eq!([&report["runs"], &report["failures"]], [1, 0]);
    assert!(report["simulated_seconds"].as_f64() > Some(20.0) && report["wall_seconds"].is_f64());
    let table = String::from_utf8(table.stdout).unwrap();
    assert!(table.contains("failures ✗") && table.contains(report["digest"].as_str().unwrap()));
}
