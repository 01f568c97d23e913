//! A world that is only a matchmaker, for the benchmark and the tests of matching. Its store takes
//! every write at once, and its rooms are made by another host that is never heard of again.

use std::time::Duration;

use tickshard_proto::profile::Attribute;
use tickshard_proto::{PlayerId, RoomId, Time, ZoneId};

use crate::Config;
use crate::base::entropy::Entropy;
use crate::messages::{CallId, Identity};
use crate::room::Occupant;
use crate::world::command::{Command, Entrant, EntryRequest, Goal, MatchCommand, Reply};
use crate::world::{ClusterEvent, FromStore, HostId, MatchRows, Outcome, Receipt, Setup, World};

pub struct BareMatchmaker {
    world: World,
    now: Time,
    count: u64,
}

impl BareMatchmaker {
    pub fn new(config: &Config) -> Self {
        let (address, entropy) = (String::new(), Entropy::new([0; 32]));
        let setup =
            Setup { shards: 1, address, entropy, most_files: u64::MAX, cluster_secret: None };
        let mut bare = Self { world: World::new(config, setup), now: Time::ZERO, count: 0 };
        bare.world.handle_cluster(ClusterEvent::Joined(HostId(1)));
        bare.world.handle_cluster(ClusterEvent::Matchmaker(Some(HostId(1))));
        bare.advance(Duration::ZERO);
        bare
    }

    /// Makes an entry of these players, each with its attribute `mmr`.
    pub fn enter(&mut self, queue: &str, players: impl IntoIterator<Item = (u64, f64)>) {
        let entrant = |(id, rating)| {
            let identity = Identity { zone: ZoneId(1), player: PlayerId(id) };
            let attributes = [("mmr".into(), Attribute::Number(rating))].into();
            (Entrant { identity, account: None, data: String::new() }, attributes)
        };
        let (goal, players) =
            (Goal::Queue(queue.into()), players.into_iter().map(entrant).collect());
        let request = EntryRequest { goal, values: Default::default(), players, request: None };
        self.count += 1;
        self.world.handle_command(CallId(self.count), MatchCommand::Enter(request.into()).into());
    }

    /// Moves the clock, does all that is due then, and returns the seats of each new match.
    pub fn advance(&mut self, span: Duration) -> Vec<Vec<Occupant>> {
        let (world, mut matches) = (&mut self.world, Vec::new());
        self.now += span;
        world.set_time(self.now, self.now - Time::ZERO);
        loop {
            while let Some(asked) = world.poll_match_read() {
                world.handle_store(FromStore::Read(asked, Ok(MatchRows::default())));
            }
            while let Some(batch) = world.poll_batch() {
                let outcomes = vec![Outcome::Stored; batch.len()];
                world.handle_store(FromStore::Committed(Ok(Receipt {
                    outcomes,
                    ..Receipt::default()
                })));
            }
            world.handle_timeout();
            while let Some((call, Command::CreateRoom(room))) = world.poll_call() {
                matches.push(room.seats);
                self.count += 1;
                world.handle_cluster(ClusterEvent::Replied(
                    call,
                    Ok(Reply::Room(RoomId(self.count))).into(),
                ));
            }
            while let Some((_, reply)) = world.poll_reply() {
                reply.unwrap_or_else(|error| panic!("an entry is refused: {error}"));
            }
            if world.poll_timeout().is_none_or(|due| due > self.now) {
                return matches;
            }
        }
    }
}
