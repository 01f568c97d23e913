//! Stores the journal's batches, each as one transaction. A write goes from
//! [`BatchWriter::commit`] through `apply_batch` and `apply_write` to the module of its table.
//!
//! In a cluster, the answer to a commit can be lost. So each batch also counts itself in the table
//! `batches`, and that count tells afterwards whether the commit took place. A host's row there
//! outlasts its lease.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::cluster::{hosts, matchmaker, seats, zones};
use super::entries::{self, EntryRows};
use super::events::NewEvent;
use super::game_events::{self, NewKeys};
use super::handle::{LeaseCheck, Store};
use super::postgres::{AdvisoryLock, Job};
use super::records::{SeatEvent, UndeliveredMessage};
use super::sessions::{self, PlayerEvent};
use super::sql::{PRUNE_LIMIT, Sql, days_ago, millis, values};
use super::transaction::Transaction;
use super::{accounts, events, late_results, matchmaking, newcomers, players, rooms, teams};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::config::EventKind;
use crate::messages::Identity;
use crate::world::{Batch, HostId, MatchChanges, Outcome, Receipt, Write};

/// A cluster's host that found little to prune waits this long before it looks again, because each
/// look costs round trips to the database.
const PRUNE_PAUSE: Duration = Duration::from_secs(4);

/// A host has one of these, since its journal has one batch under way at a time.
#[derive(Default)]
pub struct BatchWriter {
    /// When it last found little to prune, since 1970.
    pruned_at: Duration,
    unconfirmed: Option<UnconfirmedCommit>,
}

/// A commit that was sent and not answered.
struct UnconfirmedCommit {
    batch: Batch,
    host: HostId,
    /// The batch's number among those of its host.
    number: u64,
    /// What to answer if the commit turns out to have taken place.
    receipt: Receipt,
    /// What to answer if it did not: the error that came in place of the database's answer.
    failure: StoreError,
}

impl BatchWriter {
    /// Gets all of a batch onto the disk, or none of it. After [`StoreErrorKind::InDoubt`], the
    /// next call with the same batch finds out which it was, and does not store the batch again.
    pub fn commit(
        &mut self,
        store: &Store,
        since_1970: Duration,
        batch: &Batch,
    ) -> Result<Receipt> {
        if let Some(commit) = self.unconfirmed.take()
            && Arc::ptr_eq(&commit.batch, batch)
        {
            return self.confirm(store, commit);
        }
        if let Some((_, Write::LateResult(..))) = batch.first() {
            return late_results::commit(store, since_1970, batch);
        }
        if let Some(pg) = store.cluster()
            && batch
                .iter()
                .any(|(_, write)| matches!(write, Write::Release | Write::ReleaseMatchmaker))
        {
            hosts::mark_draining(pg)?;
        }
        let reserved = store.reserved_space();
        let mut takes_rooms = reserved.is_none_or(|space| space.renew());
        let mut applied = None;
        let committed = Transaction::run(store, LeaseCheck::Required, |tx| {
            // A second attempt runs in the space that was reserved, which is only for results.
            takes_rooms &= reserved.is_none_or(|space| space.is_held());
            let number = tx.host.map_or(Ok(0), |host| count_batch(tx.db, host))?;
            self.prune(store, tx, since_1970)?;
            applied = Some((number, apply_batch(store, tx, since_1970, batch, takes_rooms)?));
            Ok(())
        });
        match (committed, applied) {
            (Err(error), Some((number, receipt))) if error.kind() == StoreErrorKind::InDoubt => {
                let (batch, host, failure) = (batch.clone(), store.host(), error.into_cause());
                self.confirm(store, UnconfirmedCommit { batch, host, number, receipt, failure })
            }
            (committed, applied) => committed.map(|()| applied.expect("the batch was applied").1),
        }
    }

    /// Asks the database once whether a commit took place. If it does not answer, the commit is
    /// kept for when the journal offers its batch again.
    fn confirm(&mut self, store: &Store, commit: UnconfirmedCommit) -> Result<Receipt> {
        let pg = store.cluster().expect("only a cluster's commits can be in doubt");
        // `FOR UPDATE` waits for the old transaction, in case that is still under way.
        let sql = "SELECT count FROM batches WHERE host = $1 FOR UPDATE";
        match pg.run(Job::Write, |db| db.one::<Option<u64>>(sql, &values![commit.host.0])) {
            Ok(last) if last == Some(commit.number) => Ok(commit.receipt),
            Ok(_) => Err(commit.failure),
            Err(error) => {
                self.unconfirmed = Some(commit);
                Err(StoreError::caused(StoreErrorKind::InDoubt, error))
            }
        }
    }

    /// Removes some of the events, their keys, the entries, the rooms and the bars that are past their time.
    fn prune(&mut self, store: &Store, tx: &mut Transaction, since_1970: Duration) -> Result<()> {
        let is_due = since_1970.abs_diff(self.pruned_at) >= PRUNE_PAUSE;
        if tx.host.is_some() && !(is_due && AdvisoryLock::PruneRows.try_take(tx.db)?) {
            return Ok(());
        }
        let oldest_event = days_ago(since_1970, store.storage.keep_events_days);
        let removed = events::prune(tx.db, oldest_event)?
            + game_events::prune(tx.db, oldest_event)?
            + entries::prune(tx, oldest_event)?
            + rooms::prune(tx.db, days_ago(since_1970, store.storage.keep_rooms_days))?;
        if removed < PRUNE_LIMIT / 2 {
            self.pruned_at = since_1970;
        }
        players::prune_bars(tx.db, millis(since_1970))
    }
}

/// Returns the number of the batch whose transaction this is.
fn count_batch(db: &mut dyn Sql, host: HostId) -> Result<u64> {
    let sql = "UPDATE batches SET count = count + 1 WHERE host = $1 RETURNING count";
    db.one::<Option<u64>>(sql, &values![host.0])?.ok_or_else(StoreError::lease_lost)
}

/// Positions and players' events come by the thousand, so each of the two kinds is stored with a
/// few statements for all. The other writes are stored one by one, in their order.
fn apply_batch(
    store: &Store,
    tx: &mut Transaction,
    since_1970: Duration,
    batch: &Batch,
    takes_rooms: bool,
) -> Result<Receipt> {
    let mut new_keys = NewKeys::insert(tx.db, batch)?;
    let mut entries = entries::load(tx, batch)?;
    tx.accounts = accounts::of_batch(store, tx.db, batch)?;
    let (mut positions, mut player_events, mut seated) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (at, write) in batch.iter() {
        match *write {
            Write::Position(who, position) => _ = positions.insert(who, position),
            Write::Event(kind, who, instance) => {
                player_events.push(PlayerEvent { at: millis(*at), kind, who, instance })
            }
            // A cluster's host knows only the bars of its own zones, and learns of others here.
            Write::Room(_, ref request, ..) if tx.host.is_some() => {
                seated.extend(request.seats.iter().map(|&seat| Identity::from(seat)))
            }
            Write::Seat(_, ref seat) if tx.host.is_some() => seated.push(seat.occupant.into()),
            _ => {}
        }
    }
    players::save_positions(tx.db, positions)?;
    // The rules' events go first, so that those of a room's last ticks come before its end.
    let of_game_events = Vec::from_iter(batch.iter().map(|(at, write)| match write {
        Write::GameEvent(event) => Some(new_keys.add_event(tx, millis(*at), event)),
        _ => None,
    }));
    let outcomes = batch.iter().zip(of_game_events).map(|((at, write), outcome)| {
        outcome.unwrap_or_else(|| apply_write(tx, &mut entries, millis(*at), write, takes_rooms))
    });
    let outcomes = outcomes.collect::<Result<_>>()?;
    entries::save(tx, entries)?;
    let stores_logouts = store.storage.events.contains(&EventKind::PlayerLogout);
    sessions::add_player_events(tx, player_events, stores_logouts)?;
    let bars = players::bars_of(tx.db, since_1970, &seated)?;
    let changes = if tx.host.is_none() { tx.changes.clone() } else { MatchChanges::default() };
    Ok(Receipt {
        outcomes,
        is_short_of_space: !takes_rooms,
        bars,
        accounts: tx.accounts.clone(),
        changes,
    })
}

fn apply_write(
    tx: &mut Transaction,
    entries: &mut EntryRows,
    at: i64,
    write: &Write,
    takes_rooms: bool,
) -> Result<Outcome> {
    match write {
        Write::Room(..) if !takes_rooms => {
            return Ok(Outcome::Failed("the data disk is nearly full".into()));
        }
        Write::Room(_, request, ..) if !entries.are_free_for_new_room(&request.entries) => {
            return Ok(Outcome::Taken);
        }
        Write::Room(id, request, tokens, secret) => {
            let outcome = rooms::create(tx, at, *id, request, (tokens, secret))?;
            if outcome == Outcome::Stored {
                entries.give_room(at, *id, request);
            }
            return Ok(outcome);
        }
        Write::Entry(entry) => return Ok(entries.add(entry)),
        Write::EntryState(id, next) => return Ok(entries.change(at, *id, next)),
        Write::CheckEntry(id) => return Ok(entries.check(*id)),
        Write::Listing(id, listing) => matchmaking::set_listing(tx, *id, listing)?,
        Write::ReleaseMatchmaker => matchmaker::release(tx)?,
        Write::Stage(id, stage) => rooms::set_stage(tx, at, *id, *stage)?,
        Write::Seat(id, seat) => newcomers::seat(tx, *id, seat)?,
        Write::Presence(id, seats) => rooms::set_presence(tx.db, *id, seats)?,
        Write::SeatEvent(kind, event) => {
            tx.events.push(NewEvent::new(*kind, at, &SeatEvent::new(event, &tx.accounts)));
            rooms::count_seat_change(tx.db, event.room, event.change_number)?
        }
        Write::Result(id, result) => return rooms::set_result(tx, *id, result),
        Write::End(id) => rooms::end(tx, at, &[*id])?,
        Write::Bar(who, length) => players::set_bar(tx, *who, at + millis(*length))?,
        Write::Unseat(id, who) => seats::remove(tx, *id, *who)?,
        Write::Team(id, team) => return teams::set(tx.db, *id, team),
        Write::Disband(id, zone) => teams::remove(tx.db, *id, *zone)?,
        Write::Release => zones::release_all(tx)?,
        Write::LateResult(..) => unreachable!("late results have batches of their own"),
        Write::Undelivered(to, message) => {
            let data = UndeliveredMessage::new(*to, message, &tx.accounts);
            tx.events.push(NewEvent::new(EventKind::MessageUndelivered, at, &data));
        }
        Write::Position(..) | Write::Event(..) | Write::GameEvent(_) | Write::Nothing => {}
    }
    Ok(Outcome::Stored)
}
