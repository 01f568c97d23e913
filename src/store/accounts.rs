//! The table `accounts` has the number of each account that is not its own number. Both columns are
//! unique, so two accounts never get the same, even on two hosts at once. A row never changes.
//!
//! A number is a keyed hash of its account. So an account gets the same number again after a
//! restore, and a player who sees that number can tell nothing of the account.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ahash::AHashMap;
use ring::hmac;
use tickshard_proto::PlayerId;

use super::handle::{LeaseCheck, Store};
use super::sql::{Row, Sql, values};
use crate::base::account::{Account, Accounts, GIVEN_NUMBERS, NOBODY, Numbers};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::base::sync::lock;
use crate::world::Batch;

/// Each half of the cache has at most this many accounts.
const CACHED: usize = 100_000;

/// The rows that were used last. It lets the API reach a player while the database is away.
#[derive(Default)]
pub struct AccountCache(Mutex<[Generation; 2]>);

#[derive(Default)]
struct Generation {
    numbers: AHashMap<Account, PlayerId>,
    accounts: AHashMap<PlayerId, Account>,
}

impl AccountCache {
    fn number(&self, account: &Account) -> Option<PlayerId> {
        let found = lock(&self.0).iter().find_map(|rows| rows.numbers.get(account).copied());
        found.inspect(|&number| self.keep(account, number))
    }

    fn account(&self, number: PlayerId) -> Option<Account> {
        let found = lock(&self.0).iter().find_map(|rows| rows.accounts.get(&number).cloned());
        found.inspect(|account| self.keep(account, number))
    }

    /// When the newer half is full, it takes the place of the older.
    fn keep(&self, account: &Account, number: PlayerId) {
        let [newer, older] = &mut *lock(&self.0);
        if newer.accounts.len() >= CACHED {
            *older = std::mem::take(newer);
        }
        if !newer.accounts.contains_key(&number) {
            newer.numbers.insert(account.clone(), number);
            newer.accounts.insert(number, account.clone());
        }
    }
}

/// Returns the numbers of those accounts that have one.
pub fn find(store: &Store, accounts: &[Account]) -> Result<Numbers> {
    let known = |account: &Account| account.own_number().or_else(|| store.accounts.number(account));
    let mut numbers = Numbers::from_iter(
        accounts.iter().filter_map(|account| Some((account.clone(), known(account)?))),
    );
    let missing = Vec::from_iter(accounts.iter().filter(|account| !numbers.contains_key(account)));
    if !missing.is_empty() {
        let stored = store.read(|db| select_numbers(db, missing))?;
        stored.iter().for_each(|(account, &number)| store.accounts.keep(account, number));
        numbers.extend(stored);
    }
    Ok(numbers)
}

/// Returns the number of every account, after giving one to each that has none.
pub fn register(store: &Store, accounts: &[Account]) -> Result<Numbers> {
    let mut numbers = find(store, accounts)?;
    // All hosts insert in the same order, so none waits for another that waits for it.
    let new = BTreeSet::from_iter(accounts.iter().filter(|account| !numbers.contains_key(account)));
    if !new.is_empty() {
        let given = store.transact(LeaseCheck::Skipped, |db| insert(db, &store.id, new.clone()))?;
        given.iter().for_each(|(account, &number)| store.accounts.keep(account, number));
        numbers.extend(given);
    }
    Ok(numbers)
}

/// Returns the accounts of those players who were given their numbers.
pub fn of_players(store: &Store, players: &[PlayerId]) -> Result<Accounts> {
    let (mut accounts, missing) = from_cache(store, players);
    if !missing.is_empty() {
        accounts.0.extend(store.read(|db| select_accounts(store, db, missing))?);
    }
    Ok(accounts)
}

/// The same for the players that a batch names, within its transaction.
pub(super) fn of_batch(store: &Store, db: &mut dyn Sql, batch: &Batch) -> Result<Accounts> {
    let players = Vec::from_iter(batch.iter().flat_map(|(_, write)| write.players()));
    let (mut accounts, missing) = from_cache(store, &players);
    accounts.0.extend(select_accounts(store, db, missing)?);
    Ok(accounts)
}

/// Returns what the cache has, and the given numbers that it lacks.
fn from_cache(store: &Store, players: &[PlayerId]) -> (Accounts, BTreeSet<PlayerId>) {
    let (mut accounts, mut missing) = (Accounts::default(), BTreeSet::new());
    for &player in players.iter().filter(|player| GIVEN_NUMBERS.contains(&player.0)) {
        match store.accounts.account(player) {
            Some(account) => _ = accounts.0.insert(player, account),
            None => _ = missing.insert(player),
        }
    }
    (accounts, missing)
}

/// Tries one number after another for each account, until all have one.
fn insert(db: &mut dyn Sql, store_id: &str, mut new: BTreeSet<&Account>) -> Result<Numbers> {
    let (key, mut numbers) =
        (hmac::Key::new(hmac::HMAC_SHA256, store_id.as_bytes()), Numbers::new());
    for attempt in 0.. {
        if new.is_empty() {
            break;
        }
        let rows =
            new.iter().map(|&account| values![candidate(&key, account, attempt), account.as_str()]);
        db.for_all("INSERT INTO accounts VALUES {} ON CONFLICT DO NOTHING", &[], rows)?;
        numbers.extend(select_numbers(db, Vec::from_iter(new.iter().copied()))?);
        new.retain(|account| !numbers.contains_key(account));
    }
    Ok(numbers)
}

/// A decimal account within the range gets its own number if that is free. So it keeps what an
/// earlier release has stored for it.
fn candidate(key: &hmac::Key, account: &Account, attempt: u32) -> u64 {
    let given = NOBODY.0 + 1..=*GIVEN_NUMBERS.end();
    let own = account.as_str().parse().ok().filter(|own| attempt == 0 && given.contains(own));
    own.filter(|&own| Account::from(own) == *account).unwrap_or_else(|| {
        let hash = hmac::sign(key, format!("{attempt} {account}").as_bytes());
        let hash = u64::from_le_bytes(*hash.as_ref().first_chunk().expect("it has 32 bytes"));
        given.start() + hash % (given.end() - given.start() + 1)
    })
}

fn select_numbers(db: &mut dyn Sql, accounts: Vec<&Account>) -> Result<Numbers> {
    let sql = "SELECT number, account FROM accounts WHERE account IN ({})";
    let rows =
        db.for_all(sql, &[], accounts.into_iter().map(|account| values![account.as_str()]))?;
    rows.iter().map(|row| read_row(row).map(|(number, account)| (account, number))).collect()
}

fn select_accounts(
    store: &Store,
    db: &mut dyn Sql,
    players: BTreeSet<PlayerId>,
) -> Result<Vec<(PlayerId, Account)>> {
    let sql = "SELECT number, account FROM accounts WHERE number IN ({})";
    let rows = db.for_all(sql, &[], players.into_iter().map(|player| values![player.0]))?;
    let found = rows.iter().map(read_row).collect::<Result<Vec<_>>>()?;
    found.iter().for_each(|(number, account)| store.accounts.keep(account, *number));
    Ok(found)
}

fn read_row(row: &Row) -> Result<(PlayerId, Account)> {
    let account = Account::try_from(row.get::<String>(1)?);
    Ok((
        PlayerId(row.get(0)?),
        account.map_err(|error| StoreError::caused(StoreErrorKind::Damaged, error))?,
    ))
}
