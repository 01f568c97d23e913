//! Notifications between the hosts of a cluster, by PostgreSQL's `NOTIFY`. Each says only what to
//! read again, so a host that may have missed some makes up for them by reading everything.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_proto::{PlayerId, ZoneId};

use super::postgres::{PgConnection, Postgres};
use super::sql::{Sql, values};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::messages::Identity;
use crate::world::HostId;

/// This many players always fit in the 8,000 bytes that PostgreSQL allows a payload.
const PLAYERS_PER_PAYLOAD: usize = 200;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq)]
pub enum Notification {
    /// A host has joined or gone, or has released its zones.
    Hosts,
    /// A host has stored events.
    Events,
    /// The seats or bars of these players have changed.
    Players(Vec<Identity>),
    /// Mail waits for this host. No other host is notified.
    Mail(HostId),
}

impl Notification {
    pub(super) fn of_players(players: BTreeSet<Identity>) -> impl Iterator<Item = Self> {
        let players = Vec::from_iter(players);
        let chunks = Vec::from_iter(players.chunks(PLAYERS_PER_PAYLOAD).map(Vec::from));
        chunks.into_iter().map(Self::Players)
    }

    /// Returns the channel and the payload. Hosts of other releases read them, so they stay fixed.
    fn encode(self) -> (String, String) {
        let payload = match self {
            Self::Mail(host) => return (format!("tickshard_{host}"), "letters".into()),
            Self::Hosts => "hosts".into(),
            Self::Events => "events".into(),
            Self::Players(players) => players
                .iter()
                .fold("players".into(), |text, who| format!("{text} {}.{}", who.zone, who.player)),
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
        for (_, payload) in Notification::of_players(players.clone()).map(Notification::encode) {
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
