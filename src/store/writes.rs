//! Transactions, and the world's batches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cluster::{self, News};
use super::events::NewEvent;
use super::records::{PlayerLocation, RoomResult};
use super::sql::Sql;
use super::{Engine, Result, Store, days_ago, events, lock, millis, players, rooms};
use crate::channel::Identity;
use crate::world::{Batch, HostId, Outcome, Receipt, Write};

/// How long a cluster's store that had little to prune is left alone, since each look is a round trip.
const PRUNE_PAUSE: Duration = Duration::from_secs(4);

/// A transaction under way.
pub struct Writes<'a> {
    pub db: &'a mut dyn Sql,
    /// `None` on a single host.
    pub host: Option<HostId>,
    /// They are stored last, since numbering them holds every other host's up.
    pub events: Vec<NewEvent>,
    /// The players whose seats or bars other hosts are to read again.
    pub changed: BTreeSet<Identity>,
}

impl Store {
    /// Stores all of a batch, on the disk, or none of it.
    pub fn commit(&self, since_1970: Duration, batch: &Batch) -> Result<Receipt> {
        let reserve = if let Engine::Sqlite(it) = &self.engine { Some(&it.reserve) } else { None };
        let mut takes_rooms = reserve.is_none_or(|it| it.keep());
        self.write(|writes| {
            takes_rooms &= reserve.is_none_or(|it| it.is_held());
            self.prune(writes, since_1970)?;
            let positions = batch.iter().filter_map(|(_, write)| match write {
                Write::Position(identity, spot) => Some((*identity, *spot)),
                _ => None,
            });
            players::place(writes.db, BTreeMap::from_iter(positions))?;
            let outcomes = batch
                .iter()
                .map(|(at, write)| writes.apply(millis(*at), write, takes_rooms))
                .collect::<Result<_>>()?;
            let seated = batch.iter().flat_map(|(_, write)| match write {
                Write::Room(_, request, _) if writes.host.is_some() => &request.seats[..],
                _ => &[],
            });
            let seated: Vec<_> = seated.map(|&seat| seat.into()).collect();
            let bars = players::bars(writes.db, since_1970, &seated)?;
            Ok(Receipt { outcomes, is_short_of_space: !takes_rooms, bars })
        })
    }

    pub(super) fn write<T>(&self, mut work: impl FnMut(&mut Writes<'_>) -> Result<T>) -> Result<T> {
        let (host, mut has_events) = (self.cluster().map(|it| it.host()), false);
        let transaction = |db: &mut dyn Sql| {
            let mut writes = Writes { db, host, events: Vec::new(), changed: BTreeSet::new() };
            let done = work(&mut writes)?;
            let Writes { db, events, changed, .. } = writes;
            has_events = !events.is_empty();
            if host.is_some() {
                cluster::announce(
                    db,
                    News::of_players(changed).chain(has_events.then_some(News::Events)),
                )?;
            }
            self.add_events(db, events).map(|()| done)
        };
        let done = match &self.engine {
            Engine::Sqlite(sqlite) => sqlite.write(transaction),
            Engine::Postgres(postgres) => postgres.write(transaction),
        }?;
        if has_events {
            lock(&self.listeners).iter().for_each(|listener| listener());
        }
        Ok(done)
    }

    fn prune(&self, writes: &mut Writes<'_>, since_1970: Duration) -> Result<()> {
        let mut pruned_at = lock(&self.pruned_at);
        let is_due = since_1970.abs_diff(*pruned_at) >= PRUNE_PAUSE;
        if writes.host.is_some()
            && !(is_due && cluster::take_turn(writes.db, cluster::Chore::Rows)?)
        {
            return Ok(());
        }

        let removed =
            events::prune(writes.db, days_ago(since_1970, self.storage.keep_events_days))?
                + rooms::prune(writes.db, days_ago(since_1970, self.storage.keep_rooms_days))?;
        if removed < super::PRUNED / 2 {
            *pruned_at = since_1970;
        }
        players::prune(writes.db, millis(since_1970))
    }
}

impl Writes<'_> {
    fn apply(&mut self, at: i64, write: &Write, takes_rooms: bool) -> Result<Outcome> {
        match write {
            Write::Room(..) if !takes_rooms => {
                return Ok(Outcome::Failed("the data disk is nearly full".into()));
            }
            Write::Room(id, request, tokens) => return self.create_room(at, *id, request, tokens),
            Write::Stage(id, stage) => self.advance_room(*id, *stage)?,
            Write::Result(id, result, seats) => {
                self.decide_rooms(&[*id], &RoomResult::new(result, seats))?
            }
            Write::End(id) => self.end_rooms(at, &[*id])?,
            Write::Bar(identity, length) => self.bar(*identity, at + millis(*length))?,
            Write::Event(kind, identity, instance) => self.events.push(NewEvent::new(
                *kind,
                at,
                &PlayerLocation::new(*identity, *instance),
            )),
            Write::Unseat(id, identity) => self.remove_seat(*id, *identity)?,
            Write::Team(id, team) => return self.set_team(*id, team),
            Write::Disband(id, zone) => self.remove_team(*id, *zone)?,
            Write::Release => self.release_zones()?,
            Write::Position(..) | Write::Nothing => {}
        }
        Ok(Outcome::Stored)
    }
}
