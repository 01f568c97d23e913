//! `tickshard replay`.

mod arena;
mod lockstep;

use std::path::PathBuf;
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tickshard_client::lockstep::{BadReplay, EndReason, LockstepClient, Presence};

use crate::Error;
use crate::base::stats::label;
use crate::room::Rerun;
use crate::rules::Rules;

const HELP: &str = "\
An arena's is run again on its rules. It exits 1 if they do not come to the same state, or if the file is
cut short or damaged, having printed all before that; and 2 if it is no replay.

Examples:
  tickshard replay tickshard-data/replays/7046029254386353131.replay
  tickshard replay match.replay --frames --json";

/// Verify a replay, and print what happened in it
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Replay {
    file: PathBuf,
    /// Print every lockstep frame too, with its seed and inputs
    #[arg(long)]
    frames: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let name = self.file.display();
        let file = std::fs::read(&self.file).map_err(|error| Error::system(&name, error))?;
        let account =
            Account::of(file, rules, self.frames).map_err(|error| Error::system(&name, error))?;
        let problems: Vec<String> = account
            .damage()
            .into_iter()
            .chain(account.rerun["failure"].as_str().map(String::from))
            .collect();
        super::print(if self.json { account.json() } else { account.text() })?;
        problems.iter().for_each(|problem| {
            super::print_diagnostic("error", format_args!("{name}: {problem}"));
        });
        Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// What a replay holds. A part that it lacks is null.
#[derive(Default)]
pub struct Account {
    room: Value,
    seats: Vec<Value>,
    /// By sender.
    inputs: Vec<u64>,
    frames: u32,
    time_ms: u64,
    events: Vec<Entry>,
    every_frame: Option<Vec<Entry>>,
    end: Value,
    /// The byte before which it is sound, and what is wrong.
    damage: Option<(usize, String)>,
    /// Of an arena.
    rerun: Value,
}

/// An event or a frame. It is kept as text, which takes a fraction of the memory of a `Value`.
#[derive(Serialize)]
#[serde(transparent)]
struct Entry {
    #[serde(skip)]
    frame: u32,
    json: Box<RawValue>,
}

impl Entry {
    fn new(frame: u32, mut object: Value) -> Self {
        object["frame"] = frame.into();
        Self { frame, json: to_raw_value(&object).expect("a value is JSON") }
    }

    fn line(&self) -> String {
        let entry: Value = serde_json::from_str(self.json.get()).expect("it was written as JSON");
        let what = entry["type"].as_str().unwrap_or("played");
        format!("frame {} {what}: {}", self.frame, fields(&entry, &["frame", "type"]))
    }
}

#[derive(Serialize)]
struct Printed {
    #[serde(flatten)]
    summary: Value,
    events: Vec<Entry>,
    every_frame: Option<Vec<Entry>>,
}

impl Account {
    pub fn of(file: Vec<u8>, rules: &Rules, every_frame: bool) -> Result<Self, BadReplay> {
        if let Some(rerun) = Rerun::of(&file, rules) {
            return Ok(rerun.into());
        }
        let mut account = Self::default();
        account.play(&mut LockstepClient::replay(file)?, every_frame);
        Ok(account)
    }

    fn damage(&self) -> Option<String> {
        self.damage.as_ref().map(|(_, what)| format!("{what}, after frame {}", self.frames))
    }

    pub fn json(mut self) -> String {
        let damage =
            self.damage.as_ref().map(|(byte, _)| json!({ "byte": byte, "detail": self.damage() }));
        self.seats
            .iter_mut()
            .zip(self.inputs)
            .for_each(|(seat, inputs)| seat["inputs"] = inputs.into());
        let summary = json!({
            "room": self.room,
            "seats": self.seats,
            "frames": self.frames,
            "time_ms": self.time_ms,
            "end": self.end,
            "damage": damage,
            "rerun": self.rerun,
        });
        let printed = Printed { summary, events: self.events, every_frame: self.every_frame };
        serde_json::to_string(&printed).expect("its parts are JSON")
    }

    /// Texts stay in JSON's quotes, so that one cannot pass for anything else.
    pub fn text(&self) -> String {
        let mut lines = vec![format!("room: {}", fields(&self.room, &[]))];
        for (index, (seat, inputs)) in self.seats.iter().zip(&self.inputs).enumerate() {
            lines.push(format!("seat {index}: {}, inputs {inputs}", fields(seat, &[])));
        }
        let mut timeline: Vec<&Entry> =
            self.events.iter().chain(self.every_frame.iter().flatten()).collect();
        timeline.sort_by_key(|entry| entry.frame);
        lines.extend(timeline.into_iter().map(Entry::line));
        lines.push(format!("end: {}", fields(&self.end, &[])));
        lines.extend(
            self.rerun.is_object().then(|| format!("run again: {}", fields(&self.rerun, &[]))),
        );
        let (frames, seconds) = (self.frames, self.time_ms as f64 / 1000.0);
        lines.push(format!(
            "{frames} frames in {seconds:.1} s; {}",
            self.damage().unwrap_or("the replay is whole".into())
        ));
        lines.join("\n")
    }
}

fn end(reason: EndReason, detail: &str) -> Value {
    json!({ "reason": label(reason.as_str_name(), "END_REASON_"), "detail": detail })
}

fn presence(seat: u32, presence: Presence) -> Value {
    json!({ "type": "presence", "seat": seat, "presence": label(presence.as_str_name(), "PRESENCE_") })
}

fn fields(object: &Value, except: &[&str]) -> String {
    let Some(object) = object.as_object() else { return "not in the file".into() };
    let shown = object.iter().filter(|(key, _)| !except.contains(&key.as_str()));
    shown.map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", ")
}

fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}
