//! Summarizes a lockstep replay, by playing it through the client library as a game would.

use prost::Message;
use serde_json::{Value, json};
use tickshard_client::lockstep::{
    Actor, BadReplay, EndReason, Event, Frame, FrameEvent, LockstepClient, Seat,
};
use tickshard_proto::SeatId;
use tickshard_proto::replay::Cursor;
use tickshard_proto::wire::{self, room_record::Body};

use super::summary::{self, ReplaySummary, TimelineEntry, base64, end, presence};
use crate::base::stats::label;
use crate::room::RefereeRerun;

pub fn summarize(
    referee: Option<RefereeRerun>,
    file: Vec<u8>,
    every_frame: bool,
) -> Result<ReplaySummary, BadReplay> {
    let pauses = read_pauses(&file)?;
    let mut client = LockstepClient::replay(file)?;
    let mut summary =
        ReplaySummary { every_frame: every_frame.then(Vec::new), ..Default::default() };
    loop {
        match client.next_event() {
            Some(Event::Joined {
                room, game_version, frame_hz, seats, data, seat_data, ..
            }) => {
                summary.room = json!({
                    "id": room.to_string(),
                    "version": game_version,
                    "frame_hz": frame_hz,
                    "data": summary::data(&data.unwrap_or_default()),
                });
                summary.inputs = vec![0; seats.len()];
                summary.seats =
                    seats.iter().zip(&seat_data).map(|(seat, data)| player(seat, data)).collect();
            }
            // Before the start, there is no character to take over.
            Some(Event::Seated { seat, player: newcomer, data, .. }) => {
                summary.add_newcomer(1, seat.index(), player(&newcomer, &data), false);
            }
            Some(Event::Ended { reason: EndReason::Damaged, detail, .. }) => {
                summary.damage = client.damaged_at().map(|byte| (byte, detail));
                break;
            }
            Some(Event::Ended { reason, detail, .. }) => {
                summary.end = end(reason, &detail);
                break;
            }
            Some(_) => {}
            None => client.next_frame().iter().for_each(|frame| add_frame(&mut summary, frame)),
        }
    }
    if let Some(RefereeRerun { name, result, failure }) = referee {
        summary.room["rules"] = name.rules.into();
        summary.room["rules_version"] = name.rules_version.into();
        summary.rerun = json!({ "result": result.as_deref().map(base64), "failure": failure });
    }
    let played = summary.frames;
    let pauses = pauses.into_iter().take_while(|&(frames, _)| frames <= played);
    summary.merge_events(pauses.map(|(_, pause)| pause));
    Ok(summary)
}

/// Returns each change of the pause, with the number of frames before it. The client library would
/// not do here, since it tells a game only the last state between two frames.
fn read_pauses(file: &[u8]) -> Result<Vec<(u32, TimelineEntry)>, BadReplay> {
    let (mut cursor, mut frames, mut pauses) = (Cursor::open(file)?, 0, Vec::new());
    while let Some(record) =
        cursor.next(file).ok().and_then(|record| wire::RoomRecord::decode(record.body).ok())
    {
        match record.body {
            Some(Body::Frame(_)) => frames += 1,
            Some(Body::Pause(pause)) => {
                let event = json!({
                    "type": "pause",
                    "paused": pause.paused,
                    "by_backend": pause.by_backend,
                    "voters": pause.voters,
                    "left_ms": pause.left_ms,
                });
                pauses.push((frames, TimelineEntry::new(frames + 1, event)));
            }
            _ => {}
        }
    }
    Ok(pauses)
}

fn player(seat: &Seat, data: &Option<String>) -> Value {
    let seat = wire::Seat { zone: seat.zone.0, player: seat.player.0, side: seat.side };
    summary::player(seat, data.as_deref().unwrap_or_default())
}

fn add_frame(summary: &mut ReplaySummary, frame: &Frame) {
    (summary.frames, summary.time_ms) = (frame.index.0, frame.time.as_millis() as u64);
    for event in &frame.events {
        if let FrameEvent::Seated { seat, player: newcomer, data, takes_over, .. } = event {
            summary.add_newcomer(frame.index.0, seat.index(), player(newcomer, data), *takes_over);
        } else {
            summary.events.push(TimelineEntry::new(frame.index.0, describe(event)));
        }
    }
    for input in frame.inputs() {
        summary.inputs.get_mut(input.sender.index()).into_iter().for_each(|count| *count += 1);
    }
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
