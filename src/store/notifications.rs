//! Notifications between the hosts of a cluster, by PostgreSQL's `NOTIFY`. Each says only what to
//! read again, so a host that may have missed some makes up for them by reading everything.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::postgres::{PgConnection, Postgres};
use super::sql::{Sql, values};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::messages::Identity;
use crate::world::HostId;

/// This many players or rooms always fit in the 8,000 bytes that PostgreSQL allows a payload.
const NAMES_PER_PAYLOAD: usize = 200;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq)]
pub enum Notification {
    /// A host has joined or gone, or has released its zones, or the matchmaker has moved.
    Hosts,
    /// A host has stored events.
    Events,
    /// The seats or bars of these players have changed.
    Players(Vec<Identity>),
    /// The entries of these players have changed.
    Entries(Vec<Identity>),
    /// The listings of these rooms have changed, or the rooms have ended.
    Listings(Vec<RoomId>),
    /// Mail waits for this host. No other host is notified.
    Mail(HostId),
}

impl Notification {
    /// Makes as many notifications of one `kind` as it takes to name all these.
    pub(super) fn split<T: Clone>(
        all: BTreeSet<T>,
        kind: fn(Vec<T>) -> Self,
    ) -> impl Iterator<Item = Self> {
        let all = Vec::from_iter(all);
        Vec::from_iter(all.chunks(NAMES_PER_PAYLOAD).map(|chunk| kind(chunk.into()))).into_iter()
    }

    /// Returns the channel and the payload. Hosts of other releases read them, so they stay fixed.
    fn encode(self) -> (String, String) {
        let with_players = |word: &str, players: Vec<Identity>| {
            players.iter().fold(word.into(), |text: String, who| {
                format!("{text} {}.{}", who.zone, who.player)
            })
        };
        let payload = match self {
            Self::Mail(host) => return (format!("tickshard_{host}"), "letters".into()),
            Self::Hosts => "hosts".into(),
            Self::Events => "events".into(),
            Self::Players(players) => with_players("players", players),
            Self::Entries(players) => with_players("entries", players),
            Self::Listings(rooms) => {
                rooms.iter().fold("listings".into(), |text, room| format!("{text} {room}"))
            }
        };
        ("tickshard".into(), payload)
    }

    /// Returns `None` for a payload that only a later release knows.
    fn decode(payload: &str, own_host: HostId) -> Option<Self> {
        let identity = |word: &str| {
            let (zone, player) = word.split_once('.')?;
            let (zone, player) = (ZoneId(zone.parse().ok()?), PlayerId(player.parse().ok()?));
            Some(Identity { zone, player })
        };
        let mut words = payload.split(' ');
        match words.next()? {
            "hosts" => Some(Self::Hosts),
            "events" => Some(Self::Events),
            "letters" => Some(Self::Mail(own_host)),
            "players" => Some(Self::Players(words.filter_map(identity).collect())),
            "entries" => Some(Self::Entries(words.filter_map(identity).collect())),
            "listings" => Some(Self::Listings(words.flat_map(str::parse).map(RoomId).collect())),
            _ => None,
        }
    }
}

/// The database passes the notifications on when the transaction commits.
pub(super) fn send(db: &mut dyn Sql, all: impl IntoIterator<Item = Notification>) -> Result<()> {
    let encoded = all.into_iter().map(Notification::encode);
    let rows = encoded.map(|(channel, payload)| values![&*channel, &*payload]);
    db.for_all("SELECT pg_notify(column1, column2) FROM (VALUES {}) AS news", &[], rows).map(drop)
}

/// A connection that receives this host's notifications. It misses none until it returns an error.
pub struct Subscription<'a> {
    pg: &'a Postgres,
    pub(super) connection: PgConnection,
    /// The host that it listens for. A new lease has a new id, and needs a new subscription.
    pub(super) host: HostId,
    /// How many outages there had been when it connected.
    outages: u64,
}

impl<'a> Subscription<'a> {
    pub fn open(pg: &'a Postgres) -> Result<Self> {
        let (host, outages) = (pg.host(), pg.outages());
        let mut connection = PgConnection::open(&pg.database, "news", STATEMENT_TIMEOUT)?;
        let listen = format!("LISTEN tickshard; LISTEN tickshard_{host}");
        connection.script(&format!("SET synchronous_commit = off; {listen}"))?;
        Ok(Self { pg, connection, host, outages })
    }

    /// Returns the notifications that have come. If none has, it waits up to `within` for the
    /// first.
    pub fn receive(&mut self, within: Duration) -> Result<Vec<Notification>> {
        let payloads = self.connection.notifications(within);
        let is_stale = (self.host, self.outages) != (self.pg.host(), self.pg.outages());
        if is_stale || self.connection.is_closed() {
            return Err(StoreError::new(StoreErrorKind::Unreachable, "the connection is lost"));
        }
        Ok(payloads.iter().filter_map(|text| Notification::decode(text, self.host)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_players_are_split_into_payloads_that_fit_and_read_back() {
        let who = |index| Identity { zone: ZoneId(u32::MAX), player: PlayerId(u64::MAX - index) };
        let players = BTreeSet::from_iter((0..450).map(who));
        let mut read_back = Vec::new();
        for (_, payload) in
            Notification::split(players.clone(), Notification::Players).map(Notification::encode)
        {
            assert!(payload.len() < 8000);
            match Notification::decode(&payload, HostId(1)) {
                Some(Notification::Players(some)) => read_back.extend(some),
                other => panic!("{other:?}"),
            }
        }
        assert_eq!(read_back, Vec::from_iter(players));
    }

    #[test]
    fn mail_is_announced_on_its_host_s_channel_and_an_unknown_payload_is_skipped() {
        let (channel, payload) = Notification::Mail(HostId(7)).encode();
        assert_eq!((&*channel, &*payload), ("tickshard_7", "letters"));
        assert_eq!(Notification::decode(&payload, HostId(7)), Some(Notification::Mail(HostId(7))));
        assert_eq!(Notification::decode("queues duel", HostId(7)), None);
    }
}
