//! What an arena's replay holds, and whether its rules come to the same state again.

use serde_json::json;

use super::{Account, Entry, base64, end, presence};
use crate::room::Rerun;

impl From<Rerun> for Account {
    fn from(rerun: Rerun) -> Self {
        let (roster, setup) = (&rerun.roster, rerun.roster.arena.clone().unwrap_or_default());
        let seats = roster
            .seats
            .iter()
            .map(|it| json!({ "zone": it.zone, "player": it.player.to_string(), "side": it.side }));
        let events = rerun
            .presence
            .iter()
            .map(|(tick, change)| Entry::new(*tick, presence(change.seat, change.presence())));
        Self {
            room: json!({
                "id": roster.room.to_string(),
                "version": roster.game_version,
                "frame_hz": roster.frame_hz,
                "rules": setup.rules,
                "rules_version": setup.rules_version,
            }),
            seats: seats.collect(),
            inputs: rerun.commands,
            frames: rerun.ticks,
            time_ms: u64::from(rerun.ticks) * 1000 / u64::from(roster.frame_hz),
            events: events.collect(),
            every_frame: None,
            end: rerun.end.map(|it| end(it.reason(), &it.detail)).into(),
            damage: rerun.damage.map(|it| (it.byte(), format!("the replay is {it}"))),
            rerun: json!({
                "matched_until": rerun.matched_tick,
                "result": rerun.result.as_deref().map(base64),
                "failure": rerun.failure,
            }),
        }
    }
}
