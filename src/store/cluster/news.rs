//! Notifications between hosts. Each says only what to read again, so one that is missed is made up
//! for by reading everything.

use std::collections::BTreeSet;
use std::time::Duration;

use tickshard_proto::{PlayerId, ZoneId};

use super::letters::{self, Letter};
use crate::messages::Identity;
use crate::store::postgres::{Postgres, Session};
use crate::store::sql::{Sql, values};
use crate::store::{Error, Result};
use crate::world::HostId;

/// They fit in the 8,000 bytes of a payload.
const PLAYERS: usize = 200;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq)]
pub enum News {
    /// One has come or gone, or has let go of its zones.
    Hosts,
    Events,
    /// Their seats or bars have changed.
    Players(Vec<Identity>),
    /// For this host alone.
    Letters(HostId),
}

impl News {
    pub(in crate::store) fn of_players(players: BTreeSet<Identity>) -> impl Iterator<Item = Self> {
        let chunks: Vec<_> = Vec::from_iter(players).chunks(PLAYERS).map(Vec::from).collect();
        chunks.into_iter().map(Self::Players)
    }

    /// Its channel and its payload.
    fn write(self) -> (String, String) {
        let payload = match self {
            Self::Letters(host) => return (format!("tickshard_{host}"), "letters".into()),
            Self::Hosts => "hosts".into(),
            Self::Events => "events".into(),
            Self::Players(all) => all
                .iter()
                .fold("players".into(), |text, it| format!("{text} {}.{}", it.zone, it.player)),
        };
        ("tickshard".into(), payload)
    }

    /// What a later release may say is passed over.
    fn read(payload: &str, host: HostId) -> Option<Self> {
        let identity = |word: &str| {
            let (zone, player) = word.split_once('.')?;
            Some(Identity {
                zone: ZoneId(zone.parse().ok()?),
                player: PlayerId(player.parse().ok()?),
            })
        };
        let mut words = payload.split(' ');
        match words.next()? {
            "hosts" => Some(Self::Hosts),
            "events" => Some(Self::Events),
            "letters" => Some(Self::Letters(host)),
            "players" => Some(Self::Players(words.filter_map(identity).collect())),
            _ => None,
        }
    }
}

/// It is told when the transaction commits.
pub fn announce(db: &mut dyn Sql, news: impl IntoIterator<Item = News>) -> Result<()> {
    let rows =
        news.into_iter().map(News::write).map(|(channel, payload)| values![&*channel, &*payload]);
    db.for_all("SELECT pg_notify(column1, column2) FROM (VALUES {}) AS news", &[], rows).map(drop)
}

/// A connection that hears the news. It misses none until it fails.
pub struct Listener<'a> {
    store: &'a Postgres,
    session: Session,
    /// The host that it listens for, and the outages before it began.
    since: (HostId, u64),
}

impl Postgres {
    pub fn listen(&self) -> Result<Listener<'_>> {
        let since = (self.host(), self.outages());
        let mut session = Session::connect(&self.database, "news", PATIENCE)?;
        session.script(&format!(
            "SET synchronous_commit = off; LISTEN tickshard; LISTEN tickshard_{}",
            since.0
        ))?;
        Ok(Listener { store: self, session, since })
    }
}

impl Listener<'_> {
    /// What has come, or the first to come in this time.
    pub fn hear(&mut self, within: Duration) -> Result<Vec<News>> {
        let payloads = self.session.notifications(within);
        if self.since != (self.store.host(), self.store.outages()) || self.session.is_closed() {
            return Err(Error::Other("the connection is lost".into()));
        }
        Ok(payloads.iter().filter_map(|it| News::read(it, self.since.0)).collect())
    }

    /// Takes the letters that wait for this host.
    pub fn collect_letters(&mut self) -> Result<Vec<Letter>> {
        letters::collect(&mut self.session, self.since.0)
    }
}
