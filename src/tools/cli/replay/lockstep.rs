//! What a lockstep replay holds, read as a game would read it.

use serde_json::{Value, json};
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, FrameEvent, LockstepClient};
use tickshard_proto::SeatId;

use super::{Account, Entry, base64, end, presence};
use crate::base::stats::label;

impl Account {
    pub(super) fn play(&mut self, client: &mut LockstepClient, every_frame: bool) {
        self.every_frame = every_frame.then(Vec::new);
        loop {
            match client.next_event() {
                Some(Event::Joined { room, game_version, frame_hz, seats, .. }) => {
                    self.room = json!({ "id": room.to_string(), "version": game_version, "frame_hz": frame_hz });
                    self.inputs = vec![0; seats.len()];
                    let seats = seats.iter().map(|it| json!({ "zone": it.zone.0, "player": it.player.to_string(), "side": it.side }));
                    self.seats = seats.collect();
                }
                Some(Event::Ended { reason: EndReason::Damaged, detail, .. }) => {
                    self.damage = client.damaged_at().map(|byte| (byte, detail));
                    return;
                }
                Some(Event::Ended { reason, detail, .. }) => {
                    self.end = end(reason, &detail);
                    return;
                }
                _ => std::iter::from_fn(|| client.next_frame()).for_each(|frame| self.add(&frame)),
            }
        }
    }

    fn add(&mut self, frame: &Frame) {
        (self.frames, self.time_ms) = (frame.index.0, frame.time.as_millis() as u64);
        for input in frame.inputs() {
            self.inputs.get_mut(input.sender.index()).into_iter().for_each(|count| *count += 1);
        }
        self.events.extend(frame.events.iter().map(|it| Entry::new(frame.index.0, describe(it))));
        if let Some(frames) = &mut self.every_frame {
            let inputs = frame.inputs().map(|input| {
                let (what, id) = match input.actor {
                    Actor::Seat(seat) => ("seat", seat.0.into()),
                    Actor::Monster(monster) => ("monster", monster.0),
                };
                json!({ "sender": input.sender.0, what: id, "kind": input.kind, "data": base64(input.data) })
            });
            let played = json!({ "seed": frame.seed, "inputs": inputs.collect::<Value>() });
            frames.push(Entry::new(frame.index.0, played));
        }
    }
}

fn describe(event: &FrameEvent) -> Value {
    let number = |seat: &SeatId| seat.0;
    match event {
        FrameEvent::Start { loadouts, .. } => {
            let loadouts = loadouts.iter().map(|it| it.as_deref().map(base64));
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
