//! The table `sessions` has the logins whose logouts are still to come. It changes in the same
//! transaction as each player's event, so every stored login gets its logout, even if its host
//! dies.

use std::collections::BTreeMap;

use super::events::NewEvent;
use super::players::{query_for, read_identity};
use super::records::PlayerLocation;
use super::sql::{Row, Sql, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::world::HostId;

/// One transaction logs out at most this many players of a host that has gone.
const LOGOUTS_AT_ONCE: usize = 4096;

pub struct PlayerEvent {
    pub at: i64,
    pub kind: EventKind,
    pub who: Identity,
    pub instance: Instance,
}

/// A row of the table.
struct OpenLogin {
    host: HostId,
    /// The JSON of the player's last event, which a logout after a crash repeats.
    location: String,
}

/// Adds players' events. With `tracks_logins` it also keeps the table, and makes sure that each
/// player's logins and logouts alternate.
pub fn add_player_events(
    tx: &mut Transaction,
    events: Vec<PlayerEvent>,
    tracks_logins: bool,
) -> Result<()> {
    let players = Vec::from_iter(events.iter().filter(|_| tracks_logins).map(|event| event.who));
    let (mut logins, host) = (take(tx.db, &players)?, tx.host.unwrap_or_default());
    for PlayerEvent { at, kind, who, instance } in events {
        match logins.remove(&who) {
            // The last login has no logout yet. Either its host died and nobody has cleaned up
            // after it, or the journal dropped the logout.
            Some(OpenLogin { location, .. }) if kind == EventKind::PlayerLogin => {
                tx.events.push(NewEvent::from_json(EventKind::PlayerLogout, at, location))
            }
            // The player has since logged in on another host, which made this login's logout.
            Some(newer) if newer.host != host => {
                logins.insert(who, newer);
                continue;
            }
            _ => {}
        }
        let location =
            serde_json::to_string(&PlayerLocation::new(tx.accounts.of(who.player), instance));
        let location = location.expect("a record is JSON");
        if tracks_logins && kind != EventKind::PlayerLogout {
            logins.insert(who, OpenLogin { host, location: location.clone() });
        }
        tx.events.push(NewEvent::from_json(kind, at, location));
    }
    let rows = logins
        .iter()
        .map(|(who, login)| values![who.zone.0, who.player.0, login.host.0, &*login.location]);
    let sql = "INSERT INTO sessions VALUES {}
               ON CONFLICT (zone, player) DO UPDATE SET host = excluded.host, location = excluded.location";
    tx.db.for_all(sql, &[], rows).map(drop)
}

/// Logs out some players of a host that has gone. Returns true if there may be more.
pub fn log_out_some(tx: &mut Transaction, at: i64, host: HostId) -> Result<bool> {
    // A row that is locked is being replaced by a new login, which makes the logout itself.
    let unless_locked = if tx.host.is_some() { "FOR UPDATE SKIP LOCKED" } else { "" };
    let sql = format!(
        "DELETE FROM sessions WHERE (zone, player) IN
         (SELECT zone, player FROM sessions WHERE host = $1 LIMIT $2 {unless_locked}) RETURNING location"
    );
    let rows = tx.db.query(&sql, &values![host.0, LOGOUTS_AT_ONCE])?;
    for row in &rows {
        tx.events.push(NewEvent::from_json(EventKind::PlayerLogout, at, row.get(0)?));
    }
    Ok(rows.len() == LOGOUTS_AT_ONCE)
}

/// Removes these players' rows, and returns them.
fn take(db: &mut dyn Sql, players: &[Identity]) -> Result<BTreeMap<Identity, OpenLogin>> {
    let sql = "DELETE FROM sessions WHERE {players} RETURNING zone, player, host, location";
    let read = |row: &Row| {
        Ok((read_identity(row)?, OpenLogin { host: HostId(row.get(2)?), location: row.get(3)? }))
    };
    query_for(db, sql, &[], players)?.iter().map(read).collect()
}
