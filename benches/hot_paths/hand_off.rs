//! A transfer between two lines, from its request to its view: both shards' work, and the world's.

use std::time::Duration;

use criterion::Criterion;
use tickshard::Config;
use tickshard::sim::Sim;
use tickshard_client::scene::{Destination, Event, Login};
use tickshard_client::{PlayerId, SceneId, ZoneId};

use crate::timed_turn;

const PLAYERS: u32 = 100;

pub fn all(criterion: &mut Criterion) {
    let config = "shards = 2\n[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'";
    let mut sim = Sim::new(&Config::from_toml(config).unwrap());
    sim.step = Duration::from_millis(100);
    for player in 0..PLAYERS {
        sim.connect(Login::development(ZoneId(1), PlayerId(player.into())));
    }
    sim.advance(Duration::from_secs(1));
    let mut round = 0;
    let mut swap_lines = || {
        round += 1;
        for (index, peer) in (0..).zip(&mut sim.peers) {
            peer.events.clear();
            peer.client.transfer(Destination::Line(SceneId(1), 2 + (round + index) % 2)).unwrap();
        }
        let took: Duration = (0..10).map(|_| timed_turn(&mut sim)).sum();
        assert!(
            sim.peers
                .iter()
                .all(|peer| peer.events.iter().any(|event| matches!(event, Event::Arrived)))
        );
        sim.store.events.clear();
        took / PLAYERS
    };
    criterion.bench_function("world/a hand-off into a full view", |bencher| {
        bencher.iter_custom(|rounds| (0..rounds).map(|_| swap_lines()).sum());
    });
}
