//! The table `sessions`: the logins whose logouts are still to come. It changes in the transaction of each player's
//! event, so every login that is stored gets its logout, even if its host dies.

use std::collections::{BTreeMap, BTreeSet};

use super::events::NewEvent;
use super::records::PlayerLocation;
use super::sql::values;
use super::writes::Writes;
use super::{Result, players};
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::world::HostId;

/// Of a host that has gone, in one transaction.
const LOGOUTS: usize = 4096;

pub struct PlayerEvent {
    pub at: i64,
    pub kind: EventKind,
    pub who: Identity,
    pub instance: Instance,
}

struct Session {
    host: HostId,
    /// The data of its last event.
    location: String,
}

impl Writes<'_> {
    /// Adds players' events. If `tracks_sessions`, it also sees to it that logins and logouts alternate.
    pub fn add_player_events(
        &mut self,
        events: Vec<PlayerEvent>,
        tracks_sessions: bool,
    ) -> Result<()> {
        let players = events.iter().filter(|_| tracks_sessions).map(|event| event.who);
        let mut sessions = self.take_sessions(players.collect())?;
        let host = self.host.unwrap_or_default();
        for PlayerEvent { at, kind, who, instance } in events {
            match sessions.remove(&who) {
                // Its last host has died and has not been seen to yet, or its logout was dropped.
                Some(Session { location, .. }) if kind == EventKind::PlayerLogin => {
                    self.events.push(NewEvent::of_text(EventKind::PlayerLogout, at, location))
                }
                // It has logged in on another host since, which gave this session its logout.
                Some(newer) if newer.host != host => {
                    sessions.insert(who, newer);
                    continue;
                }
                _ => {}
            }
            let location = serde_json::to_string(&PlayerLocation::new(who, instance));
            let location = location.expect("a record is JSON");
            if tracks_sessions && kind != EventKind::PlayerLogout {
                sessions.insert(who, Session { host, location: location.clone() });
            }
            self.events.push(NewEvent::of_text(kind, at, location));
        }
        let rows = sessions.iter().map(|(who, session)| {
            values![who.zone.0, who.player.0, session.host.0, &*session.location]
        });
        let sql = "INSERT INTO sessions VALUES {}
                   ON CONFLICT (zone, player) DO UPDATE SET host = excluded.host, location = excluded.location";
        self.db.for_all(sql, &[], rows).map(drop)
    }

    /// Gives some players of a host that has gone their logouts. True if there may be more.
    pub fn log_out_some(&mut self, at: i64, host: HostId) -> Result<bool> {
        // A row that is locked is being replaced by a new login, which makes the logout itself.
        let unless_locked = if self.host.is_some() { "FOR UPDATE SKIP LOCKED" } else { "" };
        let sql = format!(
            "DELETE FROM sessions WHERE (zone, player) IN
             (SELECT zone, player FROM sessions WHERE host = $1 LIMIT $2 {unless_locked}) RETURNING location"
        );
        let rows = self.db.query(&sql, &values![host.0, LOGOUTS])?;
        for row in &rows {
            self.events.push(NewEvent::of_text(EventKind::PlayerLogout, at, row.get(0)?));
        }
        Ok(rows.len() == LOGOUTS)
    }

    fn take_sessions(
        &mut self,
        players: BTreeSet<Identity>,
    ) -> Result<BTreeMap<Identity, Session>> {
        let sql = "DELETE FROM sessions WHERE zone = $1 AND player IN ({}) RETURNING zone, player, host, location";
        let mut sessions = BTreeMap::new();
        for zone in Vec::from_iter(players).chunk_by(|a, b| a.zone == b.zone) {
            let ids = zone.iter().map(|who| values![who.player.0]);
            for row in self.db.for_all(sql, &values![zone[0].zone.0], ids)? {
                let session = Session { host: HostId(row.get(2)?), location: row.get(3)? };
                sessions.insert(players::identity(&row)?, session);
            }
        }
        Ok(sessions)
    }
}
