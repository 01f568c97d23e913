//! Tickets as backends write them: their times, their forms, and whom they are for.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::value::RawValue;
use tempfile::NamedTempFile;
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Attribute, Event, Login, Profile};

use crate::served::{SECRET, Served, news, next_event, refusal, tickshard};

/// In the year 2096.
const EXP: &str = r#""exp": 4000000000"#;

fn serve(keys: &str) -> (Served, NamedTempFile) {
    let config = NamedTempFile::new().unwrap();
    std::fs::write(&config, format!("ticket_secret = '{SECRET}'\n{keys}")).unwrap();
    (Served::start(&format!("--shards 1 --config {}", config.path().display())), config)
}

/// The claims are signed as they are written.
fn ticket(player: u64, claims: &str) -> Login {
    let claims = RawValue::from_string(format!(r#"{{"sub": "{player}", {claims}}}"#)).unwrap();
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    Login::ticket(jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap())
}

#[track_caller]
fn expect(server: &Served, claims: &str, expected: &str) {
    let mut player = SceneConnection::connect(server.listen, ticket(1, claims)).unwrap();
    let answer = match next_event(&mut player) {
        Event::Placed { zone, .. } => format!("placed in zone {}", zone.0),
        Event::Refused { reason, detail, .. } => format!("{reason:?}: {detail}"),
        other => panic!("{other:?}"),
    };
    assert!(answer.contains(expected), "{claims} gave {answer:?}, and not {expected:?}");
}

#[test]
fn a_time_in_milliseconds_is_refused_as_that() {
    let (server, _config) = serve("");
    for times in [
        r#""exp": 1700000000000"#,
        r#""exp": "1700000000000""#,
        r#""exp": 1.7e18"#,
        r#""exp": 4000000000, "nbf": 1700000000000"#,
    ] {
        expect(&server, &format!(r#""zone": 1, {times}"#), "looks like milliseconds");
    }
    // The last second of the year 9999, which some languages give for "never".
    expect(&server, r#""zone": 1, "exp": 253402300799"#, "placed");
}

#[test]
fn the_forms_that_libraries_write_are_read_as_meant() {
    let (server, _config) = serve("");
    for (claims, expected) in [
        (format!(r#"{EXP}, "zone": "7""#), "placed in zone 7"),
        (format!(r#"{EXP}, "zone": 7.0"#), "placed in zone 7"),
        (format!(r#"{EXP}, "zone": 1, "attrs": [], "guild": """#), "placed"),
        (format!(r#"{EXP}, "zone": 1, "attrs": null, "guild": null, "name": null"#), "placed"),
        (format!(r#"{EXP}, "zone": 1, "aud": [], "nbf": null"#), "placed"),
        (r#""zone": 1, "exp": "4000000000.25", "nbf": "1600000000""#.into(), "placed"),
        (r#""zone": 1, "exp": "1600000000""#.into(), "TicketExpired"),
        (r#""zone": 1, "exp": "inf""#.into(), "exp: expected seconds"),
        (format!(r#"{EXP}, "zone": 1.5"#), "zone: expected"),
        (format!(r#"{EXP}, "zone": """#), "zone: expected"),
        (format!(r#"{EXP}, "zone": 4294967296"#), "zone: expected"),
        (format!(r#"{EXP}, "zone": 1, "attrs": [1]"#), "attrs: expected an object"),
        (format!(r#"{EXP}, "zone": 1, "zone": 2"#), "\"zone\" is given twice"),
    ] {
        expect(&server, &claims, expected);
    }

    let mut watcher = server.enter(ticket(2, &format!(r#"{EXP}, "zone": 3"#)));
    let claims = format!(r#"{EXP}, "zone": 3, "attrs": {{"title": null, "level": 4}}"#);
    let _seen = server.enter(ticket(3, &claims));
    let signed = Profile::default().with("level", Attribute::Integer(4));
    assert!(matches!(news(&mut watcher), Event::Appeared { profile, .. } if profile == signed));
}

#[test]
fn a_ticket_for_another_service_is_refused_with_what_to_set() {
    let (server, _config) = serve("");
    for aud in [r#""billing""#, r#"["billing", "chat"]"#] {
        expect(&server, &format!(r#"{EXP}, "zone": 1, "aud": {aud}"#), "set `ticket_audience`");
    }
    expect(&server, &format!(r#"{EXP}, "zone": 1, "iss": "anyone""#), "placed");
}

#[test]
fn an_audience_and_an_issuer_that_are_set_are_required() {
    let (server, _config) = serve("ticket_audience = ['game', 'old']\nticket_issuer = 'accounts'");
    for (claims, expected) in [
        (r#""aud": "game", "iss": "accounts""#, "placed"),
        (r#""aud": ["chat", "old"], "iss": "accounts""#, "placed"),
        (r#""aud": "Game", "iss": "accounts""#, "`aud` is `Game`"),
        (r#""iss": "accounts""#, "has no `aud`"),
        (r#""aud": "game", "iss": "shop""#, "add it to `ticket_issuer`"),
        (r#""aud": "game""#, "has no `iss`"),
    ] {
        expect(&server, &format!(r#"{EXP}, "zone": 1, {claims}"#), expected);
    }
}

#[test]
fn the_command_and_the_bots_sign_tickets_that_their_config_accepts() {
    let (server, config) = serve("ticket_audience = 'game'\nticket_issuer = 'accounts'");
    let mut from_file = tickshard("ticket --config");
    from_file.arg(config.path());
    let mut from_variables = tickshard("ticket");
    from_variables.envs([
        ("TICKSHARD_TICKET_SECRET", SECRET),
        ("TICKSHARD_TICKET_AUDIENCE", "game"),
        ("TICKSHARD_TICKET_ISSUER", "accounts"),
    ]);
    for mut command in [from_file, from_variables] {
        server.enter(Login::ticket(String::from_utf8(command.output().unwrap().stdout).unwrap()));
    }

    let (server, config) = serve("ticket_audience = 'game'\nticket_issuer = 'accounts'");
    let target = format!("--connect {} --admin {}", server.listen, server.admin);
    let mut bots = tickshard(&format!("load scene --players 2 --seconds 1 {target} --config"));
    let output = bots.arg(config.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_command_refuses_an_attribute_that_is_given_twice() {
    assert!(refusal(&mut tickshard("ticket --attr level=1 --attr level=2")).contains("twice"));
}
