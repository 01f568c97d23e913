//! `tickshard replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tickshard_client::lockstep::{Actor, EndReason, Event, Frame, FrameEvent, LockstepClient};
use tickshard_proto::SeatId;

use crate::Error;
use crate::stats::label;

const HELP: &str = "\
It exits 1 if the file is cut short or damaged, having printed all before that, and 2 if it is no replay.

Examples:
  tickshard replay tickshard-data/replays/7046029254386353131.replay
  tickshard replay match.replay --frames --json";

/// Verify a replay, and print what happened in it
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Replay {
    file: PathBuf,
    /// Print every frame too, with its seed and inputs
    #[arg(long)]
    frames: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub fn run(self) -> Result<ExitCode, Error> {
        let name = self.file.display();
        let file = std::fs::read(&self.file).map_err(|error| Error::system(&name, error))?;
        let mut client =
            LockstepClient::replay(file).map_err(|error| Error::system(&name, error))?;
        let mut account = Account::default();
        account.play(&mut client, self.frames);
        let problem =
            account.problem.take().map(|it| format!("{it}, after frame {}", account.frames));
        if self.json {
            let damage = client.damaged_at().map(|byte| json!({ "byte": byte, "detail": problem }));
            super::print(account.json(damage))?;
        } else {
            super::print(account.text(problem.as_deref()))?;
        }
        problem.iter().for_each(|problem| eprintln!("error: {name}: {problem}"));
        Ok(if problem.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// What a replay holds. A part that it lacks is null.
#[derive(Default)]
struct Account {
    room: Value,
    seats: Vec<Value>,
    /// By sender.
    inputs: Vec<u64>,
    frames: u32,
    time_ms: u64,
    events: Vec<Value>,
    every_frame: Option<Vec<Value>>,
    end: Value,
    problem: Option<String>,
}

impl Account {
    fn play(&mut self, client: &mut LockstepClient, every_frame: bool) {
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
                    self.problem = Some(detail);
                    return;
                }
                Some(Event::Ended { reason, detail, .. }) => {
                    self.end = json!({ "reason": label(reason.as_str_name(), "END_REASON_"), "detail": detail });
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
        for mut event in frame.events.iter().map(describe) {
            event["frame"] = frame.index.0.into();
            self.events.push(event);
        }
        if let Some(frames) = &mut self.every_frame {
            let inputs = frame.inputs().map(|input| {
                let (what, id) = match input.actor {
                    Actor::Seat(seat) => ("seat", seat.0.into()),
                    Actor::Monster(monster) => ("monster", monster.0),
                };
                json!({ "sender": input.sender.0, what: id, "kind": input.kind, "data": base64(input.data) })
            });
            frames.push(json!({ "frame": frame.index.0, "seed": frame.seed, "inputs": inputs.collect::<Value>() }));
        }
    }

    fn json(mut self, damage: Option<Value>) -> Value {
        self.seats
            .iter_mut()
            .zip(self.inputs)
            .for_each(|(seat, inputs)| seat["inputs"] = inputs.into());
        json!({
            "room": self.room,
            "seats": self.seats,
            "frames": self.frames,
            "time_ms": self.time_ms,
            "events": self.events,
            "every_frame": self.every_frame,
            "end": self.end,
            "damage": damage,
        })
    }

    /// Texts stay in JSON's quotes, so that one cannot pass for anything else.
    fn text(&self, problem: Option<&str>) -> String {
        let mut lines = vec![format!("room: {}", fields(&self.room, &[]))];
        for (index, (seat, inputs)) in self.seats.iter().zip(&self.inputs).enumerate() {
            lines.push(format!("seat {index}: {}, inputs {inputs}", fields(seat, &[])));
        }
        let mut timeline: Vec<&Value> =
            self.events.iter().chain(self.every_frame.iter().flatten()).collect();
        timeline.sort_by_key(|entry| entry["frame"].as_u64());
        lines.extend(timeline.iter().map(|entry| {
            let what = entry["type"].as_str().unwrap_or("played");
            format!("frame {} {what}: {}", entry["frame"], fields(entry, &["frame", "type"]))
        }));
        lines.push(format!("end: {}", fields(&self.end, &[])));
        let (frames, seconds) = (self.frames, self.time_ms as f64 / 1000.0);
        lines.push(format!(
            "{frames} frames in {seconds:.1} s; {}",
            problem.unwrap_or("the replay is whole")
        ));
        lines.join("\n")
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
        FrameEvent::Presence { seat, presence, .. } => {
            json!({ "type": "presence", "seat": seat.0, "presence": label(presence.as_str_name(), "PRESENCE_") })
        }
        FrameEvent::CharacterHost { seat, host, .. } => {
            json!({ "type": "character_host", "seat": seat.0, "host": host.as_ref().map(number) })
        }
        FrameEvent::MonsterHost { group, host, .. } => {
            json!({ "type": "monster_host", "group": group, "host": host.as_ref().map(number) })
        }
        FrameEvent::Verdict { agreement, result, dissenters, .. } => json!({
            "type": "verdict",
            "agreement": label(agreement.as_str_name(), "AGREEMENT_"),
            "report": base64(result),
            "dissenters": dissenters.iter().map(number).collect::<Value>(),
        }),
        _ => json!({ "type": "unknown" }),
    }
}

fn fields(object: &Value, except: &[&str]) -> String {
    let Some(object) = object.as_object() else { return "not in the file".into() };
    let shown = object.iter().filter(|(key, _)| !except.contains(&key.as_str()));
    shown.map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", ")
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}
