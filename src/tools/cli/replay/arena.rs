//! Summarizes an arena's replay, and whether its rules came to the same state when run again.

use serde_json::json;

use super::summary::{ReplaySummary, TimelineEntry, base64, end, presence};
use crate::room::Rerun;

pub fn summarize(rerun: Rerun) -> ReplaySummary {
    let (roster, setup) = (&rerun.roster, rerun.roster.arena.clone().unwrap_or_default());
    let seats = roster.seats.iter().map(
        |seat| json!({ "zone": seat.zone, "player": seat.player.to_string(), "side": seat.side }),
    );
    let events = rerun
        .presence
        .iter()
        .map(|(tick, change)| TimelineEntry::new(*tick, presence(change.seat, change.presence())));
    ReplaySummary {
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
        end: rerun.end.map(|ending| end(ending.reason(), &ending.detail)).into(),
        damage: rerun.damage.map(|damage| (damage.byte(), format!("the replay is {damage}"))),
        rerun: json!({
            "matched_until": rerun.matched_tick,
            "result": rerun.result.as_deref().map(base64),
            "failure": rerun.failure,
        }),
    }
}
