//! One matchmaker for all hosts, which moves when its host drains or dies.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;
use tickshard_client::scene::{EntryState, Event, Search};

use crate::hosts::{Bots, serve, start, until};
use crate::postgres::Postgres;
use crate::served::{Served, wait_for};

const ENTRIES: &str = "/v1/queues/duel/entries";

/// The matchmaker's host comes first.
fn hosts<const N: usize>(postgres: &Postgres) -> [Served; N] {
    let mut hosts = start(|_| serve(&postgres.url()));
    let sql = "SELECT address FROM matchmaker JOIN hosts ON id = host";
    let owner =
        wait_for("a matchmaker", || Some(postgres.sql(sql)).filter(|address| !address.is_empty()));
    hosts.sort_by_key(|host| host.listen.to_string() != owner);
    hosts
}

fn zone_on(host: &Served) -> u32 {
    (1..).find(|&zone| host.serves(&host.log_in(zone, 1).0)).unwrap()
}

#[test]
fn players_of_two_hosts_meet_although_the_matchmakers_host_drains_between_their_searches() {
    let Some(postgres) = Postgres::start() else { return };
    let [owner, first, second] = &hosts(&postgres);
    let mut players = [first, second].map(|host| host.log_in(zone_on(host), 2).0);
    let far = json!({ "players": [{ "player": "9", "attrs": { "mmr": 9000 } }] });
    let kept = second.call("POST", ENTRIES, far.clone()).1;
    players[0].request(Search::queue("duel")).unwrap();
    until(&mut players[0], |event| matches!(event, Event::EntryChanged { .. }).then_some(()));

    assert_eq!(owner.call("POST", "/v1/drain", json!({})).0, 202);
    players[1].request(Search::queue("duel")).unwrap();
    players[1].poll();
    let rooms = players.each_mut().map(|player| {
        let (mut matched, mut seated) = (None, None);
        wait_for("the match and the seat", || {
            match crate::served::next_event(player) {
                Event::EntryChanged { entry, .. } if entry.state != EntryState::Waiting => {
                    matched = Some(entry.room)
                }
                Event::Seated { room, .. } => seated = Some(room),
                _ => {}
            }
            matched.zip(seated)
        })
    });
    assert_eq!(rooms, [(Some(rooms[0].1), rooms[0].1); 2]);
    assert_eq!(first.call("POST", ENTRIES, far).1["id"], kept["id"]);
}

#[test]
fn killing_the_matchmakers_host_under_load_loses_and_doubles_nobody() {
    let Some(postgres) = Postgres::start() else { return };
    let [owner, first, second] = &hosts(&postgres);
    // The kill comes after about 5 s, and the next matchmaker 12 s later.
    let args = format!("queue --players 200 --seconds 32 --zone {}", zone_on(first));
    let bots = Bots::start(&args, [first, second]);
    let count =
        |sql: &str| postgres.sql(&format!("SELECT count(*) FROM {sql}")).parse::<usize>().unwrap();
    wait_for("matches", || {
        (count("rooms") > 150 && count("entries WHERE ended_at IS NULL") > 0).then_some(())
    });
    owner.send(Signal::KILL);
    let before = count("rooms");

    let report = bots.pass();
    let ends =
        ["matched", "cancelled", "expired"].map(|end| first.events(&format!("&type=entry.{end}")));
    let ended =
        BTreeSet::from_iter(ends.iter().flatten().map(|event| event["data"]["id"].as_str()));
    assert_eq!([ended.len(), ends.iter().map(Vec::len).sum()], [count("entries"); 2]);
    assert_eq!(
        json!([ends[0].len(), ends[2].len()]),
        json!([report["entries_matched"], 0]),
        "{report}"
    );
    assert_eq!(count("rooms") * 2, ends[0].len(), "{report}");
    assert!(count("rooms") > before + 20, "{before} rooms before the kill: {report}");
}
