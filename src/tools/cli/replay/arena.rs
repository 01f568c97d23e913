//! Summarizes an arena's replay, and whether its rules came to the same state when run again.

use serde_json::{Value, json};
use tickshard_proto::wire::backend_input::Body;

use super::summary::{ReplaySummary, TimelineEntry, base64, data, end, player, presence};
use crate::room::Rerun;

pub fn summarize(rerun: Rerun) -> ReplaySummary {
    let (roster, setup) = (&rerun.roster, rerun.roster.arena.clone().unwrap_or_default());
    let seats = (0..).zip(&roster.seats).map(|(number, &seat)| {
        let record = rerun.seat_data.iter().rfind(|record| record.seat == number);
        let (account, data) = record.map_or(("", ""), |record| (&record.account, &record.data));
        with_account(player(seat, data), account)
    });
    let events = rerun
        .presence
        .iter()
        .map(|(tick, change)| TimelineEntry::new(*tick, presence(change.seat, change.presence())));
    let mut summary = ReplaySummary {
        room: json!({
            "id": roster.room.to_string(),
            "version": roster.game_version,
            "frame_hz": roster.frame_hz,
            "rules": setup.rules,
            "rules_version": setup.rules_version,
            "key": setup.key,
            "data": data(&roster.data),
        }),
        seats: seats.collect(),
        inputs: rerun.commands,
        frames: rerun.ticks,
        time_ms: u64::from(rerun.ticks) * 1000 / u64::from(roster.frame_hz),
        events: Vec::new(),
        every_frame: None,
        end: rerun.end.map(|ending| end(ending.reason(), &ending.detail)).into(),
        damage: rerun.damage.map(|damage| (damage.byte(), format!("the replay is {damage}"))),
        rerun: json!({
            "matched_until": rerun.matched_tick,
            "result": rerun.result.as_deref().map(base64),
            "result_data": data(&rerun.result_data),
            "emitted": rerun.events,
            "asked": rerun.questions,
            "failure": rerun.failure,
        }),
    };
    if let Some(map) = &rerun.map {
        summary.room["map"] = json!({ "name": map.name, "hash": map.hash });
    }
    for (tick, seating) in &rerun.seatings {
        let newcomer = player(seating.player.unwrap_or_default(), &seating.data);
        let newcomer = with_account(newcomer, &seating.account);
        summary.add_newcomer(*tick, seating.seat as usize, newcomer, seating.takes_over);
    }
    summary.merge_events(rerun.backend.iter().filter_map(|(tick, input)| {
        let event = match input.body.as_ref()? {
            Body::Call(call) => {
                json!({ "type": "call", "kind": call.kind, "data": data(&call.data) })
            }
            Body::Settings(settings) => json!({ "type": "settings", "data": data(settings) }),
            Body::Outcome(_) => return None,
        };
        Some(TimelineEntry::new(*tick, event))
    }));
    summary.merge_events(rerun.scripts.iter().skip(1).map(|(tick, hash)| {
        TimelineEntry::new(*tick, json!({ "type": "reload", "rules_version": hash }))
    }));
    summary.merge_events(events);
    summary
}

/// Shows a player by its account, if the replay has that.
fn with_account(mut player: Value, account: &str) -> Value {
    if !account.is_empty() {
        player["player"] = account.into();
    }
    player
}
