//! Transactions, and the world's batches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::cluster::{self, Doubt, News};
use super::events::NewEvent;
use super::postgres::Job;
use super::records::UndeliveredMessage;
use super::sessions::PlayerEvent;
use super::sql::Sql;
use super::{Engine, Error, Result, Store, days_ago, events, lock, millis, players, rooms};
use crate::config::EventKind;
use crate::messages::Identity;
use crate::world::{Batch, HostId, Outcome, Receipt, Write};

/// How long a cluster's store that had little to prune is left alone, since each look is a round trip.
const PRUNE_PAUSE: Duration = Duration::from_secs(4);

/// Whether a cluster's transaction fails once its host's lease has been taken.
#[derive(Clone, Copy)]
pub enum Lease {
    Needed,
    NotNeeded,
}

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
    /// Stores all of a batch, on the disk, or none of it. After [`Error::InDoubt`], the next call with the same batch
    /// tells which, and does not store it again.
    pub fn commit(&self, since_1970: Duration, batch: &Batch) -> Result<Receipt> {
        let doubt = lock(&self.doubt).take().filter(|doubt| Arc::ptr_eq(&doubt.batch, batch));
        if let Some(doubt) = doubt {
            return self.resolve(doubt);
        }
        if let Some((_, Write::LateResult(..))) = batch.first() {
            return self.commit_late(since_1970, batch);
        }
        if let Some(cluster) = self.cluster()
            && batch.iter().any(|(_, write)| matches!(write, Write::Release))
        {
            cluster.take_no_more_zones()?;
        }
        let reserve = if let Engine::Sqlite(it) = &self.engine { Some(&it.reserve) } else { None };
        let mut takes_rooms = reserve.is_none_or(|reserve| reserve.keep());
        let mut made = None;
        let committed = self.write(|writes| {
            takes_rooms &= reserve.is_none_or(|reserve| reserve.is_held());
            let number = writes.host.map_or(Ok(0), |host| cluster::count_batch(writes.db, host))?;
            made = Some((number, self.apply(writes, since_1970, batch, takes_rooms)?));
            Ok(())
        });
        match (committed, made) {
            (Err(Error::InDoubt(cause)), Some((number, receipt))) => self.resolve(Doubt {
                batch: batch.clone(),
                host: self.host(),
                number,
                receipt,
                cause,
            }),
            (committed, made) => committed.map(|()| made.expect("the transaction has run").1),
        }
    }

    fn apply(
        &self,
        writes: &mut Writes<'_>,
        since_1970: Duration,
        batch: &Batch,
        takes_rooms: bool,
    ) -> Result<Receipt> {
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
        let player_events = batch.iter().filter_map(|(at, write)| match *write {
            Write::Event(kind, who, instance) => {
                Some(PlayerEvent { at: millis(*at), kind, who, instance })
            }
            _ => None,
        });
        let stores_logouts = self.storage.events.contains(&EventKind::PlayerLogout);
        writes.add_player_events(player_events.collect(), stores_logouts)?;
        let seated = batch.iter().flat_map(|(_, write)| match write {
            Write::Room(_, request, _) if writes.host.is_some() => &request.seats[..],
            _ => &[],
        });
        let seated: Vec<_> = seated.map(|&seat| seat.into()).collect();
        let bars = players::bars(writes.db, since_1970, &seated)?;
        Ok(Receipt { outcomes, is_short_of_space: !takes_rooms, bars })
    }

    pub(super) fn write<T>(&self, work: impl FnMut(&mut Writes<'_>) -> Result<T>) -> Result<T> {
        self.transact(Lease::Needed, work)
    }

    pub(super) fn transact<T>(
        &self,
        lease: Lease,
        mut work: impl FnMut(&mut Writes<'_>) -> Result<T>,
    ) -> Result<T> {
        let (host, mut has_events) = (self.cluster().map(|cluster| cluster.host()), false);
        let transaction = |db: &mut dyn Sql| {
            let mut writes = Writes { db, host, events: Vec::new(), changed: BTreeSet::new() };
            let done = work(&mut writes)?;
            let Writes { db, mut events, changed, .. } = writes;
            events.retain(|event| {
                event.kind.is_result() || self.storage.events.contains(&event.kind)
            });
            has_events = !events.is_empty();
            if host.is_some() {
                cluster::announce(
                    db,
                    News::of_players(changed).chain(has_events.then_some(News::Events)),
                )?;
            }
            self.add_events(db, events).map(|()| done)
        };
        let done = match (&self.engine, lease) {
            (Engine::Sqlite(sqlite), _) => sqlite.write(transaction),
            (Engine::Postgres(postgres), Lease::Needed) => {
                postgres.transact(Job::Write, transaction)
            }
            (Engine::Postgres(postgres), Lease::NotNeeded) => {
                postgres.transact_without_lease(Job::Write, transaction)
            }
        };
        let done = done.inspect_err(|error| self.damage.note(error))?;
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
            Write::Result(id, result, seats) => return self.decide_room(*id, result, seats),
            Write::End(id) => self.end_rooms(at, &[*id])?,
            Write::Bar(identity, length) => self.bar(*identity, at + millis(*length))?,
            Write::Unseat(id, identity) => self.remove_seat(*id, *identity)?,
            Write::Team(id, team) => return self.set_team(*id, team),
            Write::Disband(id, zone) => self.remove_team(*id, *zone)?,
            Write::Release => self.release_zones()?,
            Write::LateResult(..) => unreachable!("late results have batches of their own"),
            Write::Undelivered(to, message) => {
                let data = UndeliveredMessage::new(*to, message);
                self.events.push(NewEvent::new(EventKind::MessageUndelivered, at, &data));
            }
            Write::Position(..) | Write::Event(..) | Write::Nothing => {}
        }
        Ok(Outcome::Stored)
    }
}
