//! Summarizes a lockstep replay, by playing it through the client library as a game would.

use serde_json::{Value, json};
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, FrameEvent, LockstepClient};
use tickshard_proto::SeatId;

use super::summary::{ReplaySummary, TimelineEntry, base64, end, presence};
use crate::base::stats::label;

pub fn summarize(mut client: LockstepClient, every_frame: bool) -> ReplaySummary {
    let mut summary =
        ReplaySummary { every_frame: every_frame.then(Vec::new), ..Default::default() };
    loop {
        match client.next_event() {
            Some(Event::Joined { room, game_version, frame_hz, seats, .. }) => {
                summary.room = json!({ "id": room.to_string(), "version": game_version, "frame_hz": frame_hz });
                summary.inputs = vec![0; seats.len()];
                let seats = seats.iter().map(|seat| {
                    let player = seat.player.to_string();
                    json!({ "zone": seat.zone.0, "player": player, "side": seat.side })
                });
                summary.seats = seats.collect();
            }
            Some(Event::Ended { reason: EndReason::Damaged, detail, .. }) => {
                summary.damage = client.damaged_at().map(|byte| (byte, detail));
                return summary;
            }
            Some(Event::Ended { reason, detail, .. }) => {
                summary.end = end(reason, &detail);
                return summary;
            }
            _ => {
                while let Some(frame) = client.next_frame() {
                    add_frame(&mut summary, &frame);
                }
            }
        }
    }
}

fn add_frame(summary: &mut ReplaySummary, frame: &Frame) {
    (summary.frames, summary.time_ms) = (frame.index.0, frame.time.as_millis() as u64);
    for input in frame.inputs() {
        summary.inputs.get_mut(input.sender.index()).into_iter().for_each(|count| *count += 1);
    }
    summary.events.extend(
        frame.events.iter().map(|event| TimelineEntry::new(frame.index.0, describe(event))),
    );
    if let Some(frames) = &mut summary.every_frame {
        let inputs = frame.inputs().map(|input| {
                let (what, id) = match input.actor {
                    Actor::Seat(seat) => ("seat", seat.0.into()),
                    Actor::Monster(monster) => ("monster", monster.0),
                };
                json!({ "sender": input.sender.0, what: id, "kind": input.kind, "data": base64(input.data) })
            });
        let played = json!({ "seed": frame.seed, "inputs": inputs.collect::<Value>() });
        frames.push(TimelineEntry::new(frame.index.0, played));
    }
}

fn describe(event: &FrameEvent) -> Value {
    let number = |seat: &SeatId| seat.0;
    match event {
        FrameEvent::Start { loadouts, .. } => {
            let loadouts = loadouts.iter().map(|loadout| loadout.as_deref().map(base64));
            json!({ "type": "start", "loadouts": loadouts.collect::<Value>() })
        }
        FrameEvent::Loadout { seat, payload, .. } => {
            json!({ "type": "loadout", "seat": seat.0, "payload": base64(payload) })
        }
        FrameEvent::Presence { seat, presence: now, .. } => presence(seat.0.into(), *now),
        FrameEvent::CharacterHost { seat, host, .. } => {
            json!({ "type": "character_host", "seat": seat.0, "host": host.as_ref().map(number) })
        }
        FrameEvent::MonsterHost { group, host, .. } => {
            json!({ "type": "monster_host", "group": group, "host": host.as_ref().map(number) })
        }
        FrameEvent::Verdict { agreement, result, dissenters, .. } => json!({
            "type": "verdict",
            "agreement": label(agreement.as_str_name(), "AGREEMENT_"),
            "result": base64(result),
            "dissenters": dissenters.iter().map(number).collect::<Value>(),
        }),
        _ => json!({ "type": "unknown" }),
    }
}
