//! Which tickets let a player in.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Login};
use tickshard_client::{PlayerId, ZoneId};

use crate::city::{City, NOTHING, guest};
use crate::{secs, sim};

pub const SECRET: &str = "the first secret, of thirty-two bytes";
const OLD_SECRET: &str = "the former secret, of thirty-two bytes";
const EXPIRES: u64 = 1_800_000_600;

/// The key pair of RFC 8410's examples.
const PRIVATE_KEY: &str = "MC4CAQAwBQYDK2VwBCIEINTuctv5E1hK1bbY8fdp+K06/nwoy/HU++CXqI9EdVhC";
const PUBLIC_KEY: &str = "MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=";
const OTHER_PUBLIC_KEY: &str = "MCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=";

fn claims(changes: Value) -> Value {
    let mut claims = json!({ "sub": "1", "zone": 1, "exp": EXPIRES });
    let object = claims.as_object_mut().unwrap();
    object.extend(changes.as_object().unwrap().clone());
    object.retain(|_, value| !value.is_null());
    claims
}

/// A good ticket with these claims changed, or removed by null.
pub fn ticket(secret: &str, changes: Value) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims(changes), &key).unwrap()
}

fn guarded() -> Sim {
    sim(&format!("ticket_secret = ['{SECRET}', '{OLD_SECRET}']"))
}

fn answer(sim: &mut Sim, ticket: String) -> String {
    let peer = sim.log_in(Login::ticket(ticket));
    match sim.take(peer).remove(0) {
        Event::Placed { .. } => "placed".into(),
        Event::Refused { reason, detail, .. } => format!("{reason:?}: {detail}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_player_is_the_one_in_the_ticket_to_the_last_digit() {
    let mut sim = guarded();
    let changes = json!({ "sub": "9007199254740993", "zone": 7, "guild": "5" });
    let peer = sim.log_in(Login::ticket(ticket(SECRET, changes)));
    let placed = sim.take(peer).remove(0);
    assert!(matches!(
        placed,
        Event::Placed { zone: ZoneId(7), player: PlayerId(9_007_199_254_740_993), .. }
    ));
}

#[test]
fn every_configured_secret_is_good_and_no_other() {
    let mut sim = guarded();
    assert_eq!(answer(&mut sim, ticket(OLD_SECRET, json!({}))), "placed");
    assert!(
        answer(&mut sim, ticket("another secret, of thirty-two bytes", json!({})))
            .starts_with("BadTicket")
    );
    let peer = sim.log_in(guest(1));
    assert_eq!(sim.news(peer), ["refused BadTicket"]);
}

#[test]
fn an_eddsa_ticket_is_good_but_not_one_that_takes_the_public_key_for_a_secret() {
    let pem = |label: &str, key: &str| {
        format!("-----BEGIN {label} KEY-----\n{key}\n-----END {label} KEY-----\n")
    };
    let files = [OTHER_PUBLIC_KEY, PUBLIC_KEY].map(|key| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, pem("PUBLIC", key)).unwrap();
        file
    });
    let paths = files.each_ref().map(|file| file.path());
    let mut sim = sim(&format!("ticket_secret = '{SECRET}'\nticket_public_key = {paths:?}"));

    let key = EncodingKey::from_ed_pem(pem("PRIVATE", PRIVATE_KEY).as_bytes()).unwrap();
    let signed =
        jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims(json!({})), &key).unwrap();
    assert_eq!(answer(&mut sim, signed), "placed");
    assert!(
        answer(&mut sim, ticket(&pem("PUBLIC", PUBLIC_KEY), json!({}))).starts_with("BadTicket")
    );
}

#[test]
fn a_wrong_ticket_is_refused_with_what_is_wrong() {
    let mut sim = guarded();
    let good = ticket(SECRET, json!({}));
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap());
    for (ticket, expected) in [
        (
            ticket(SECRET, json!({ "exp": 1_799_999_000 })),
            "TicketExpired: the ticket expired 1000 s ago",
        ),
        (ticket(SECRET, json!({ "exp": "never" })), "exp"),
        (ticket(SECRET, json!({ "exp": null })), "exp"),
        (ticket(SECRET, json!({ "nbf": EXPIRES })), "nbf"),
        (ticket(SECRET, json!({ "zone": -1 })), "zone"),
        (ticket(SECRET, json!({ "sub": 1 })), "sub"),
        (ticket(SECRET, json!({ "sub": "a".repeat(129) })), "1 to 128 bytes"),
        (ticket(SECRET, json!({ "sub": null })), "no `sub`"),
        (ticket(SECRET, json!({ "attrs": { "bag": [1] } })), "attrs: `bag`"),
        (unsigned, "BadTicket"),
        ("hello".into(), "BadTicket: not a ticket"),
    ] {
        let answer = answer(&mut sim, ticket);
        assert!(answer.contains(expected), "{answer} lacks {expected}");
    }
}

#[test]
fn moving_the_wall_clock_an_hour_either_way_affects_nobody_who_is_in() {
    let mut sim = guarded();
    let peer = sim.log_in(Login::ticket(ticket(SECRET, json!({}))));
    sim.take(peer);
    for wall_clock in [sim.since_1970 + secs(3600), sim.since_1970 - secs(3600)] {
        sim.since_1970 = wall_clock;
        sim.advance(secs(40));
    }
    assert_eq!(sim.news(peer), NOTHING);
}
