//! The summary of a replay, for either kind of room, and how it is printed as text and as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tickshard_client::lockstep::{EndReason, Presence};
use tickshard_proto::wire;
use tickshard_rules::engine::write_data;

use crate::base::stats::label;

/// Most rooms have none of these, so the text shows them only where they have a value.
const OPTIONAL_KEYS: [&str; 3] = ["data", "key", "result_data"];

/// What a replay holds. A part that the file lacks is null.
#[derive(Default)]
pub struct ReplaySummary {
    pub(super) room: Value,
    /// The first player of each seat.
    pub(super) seats: Vec<Value>,
    /// How many inputs or commands the players of each seat sent.
    pub(super) inputs: Vec<u64>,
    pub(super) frames: u32,
    pub(super) time_ms: u64,
    pub(super) events: Vec<TimelineEntry>,
    /// Each lockstep frame, if the user asked for them.
    pub(super) every_frame: Option<Vec<TimelineEntry>>,
    pub(super) end: Value,
    /// The offset up to which the file is sound, and what is wrong there.
    pub(super) damage: Option<(usize, String)>,
    /// What came of running an arena's rules, or a referee, again.
    pub(super) rerun: Value,
}

/// An event or a frame. It is kept as text, which takes a fraction of the memory of a `Value`.
#[derive(Serialize)]
#[serde(transparent)]
pub struct TimelineEntry {
    #[serde(skip)]
    frame: u32,
    json: Box<RawValue>,
}

impl TimelineEntry {
    pub fn new(frame: u32, mut object: Value) -> Self {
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
struct SummaryJson {
    #[serde(flatten)]
    summary: Value,
    events: Vec<TimelineEntry>,
    every_frame: Option<Vec<TimelineEntry>>,
}

impl ReplaySummary {
    /// Adds a newcomer, as [`player`] describes it, who has its seat from `frame` on.
    pub(super) fn add_newcomer(
        &mut self,
        frame: u32,
        seat: usize,
        mut player: Value,
        takes_over: bool,
    ) {
        if seat == self.seats.len() {
            self.seats.push(player.clone());
            self.inputs.resize(self.inputs.len().max(seat + 1), 0);
        }
        (player["type"], player["seat"]) = ("seated".into(), seat.into());
        player["takes_over"] = takes_over.into();
        self.events.push(TimelineEntry::new(frame, player));
    }

    /// Adds events of another kind. Each goes after those that its frame has already.
    pub(super) fn merge_events(&mut self, events: impl IntoIterator<Item = TimelineEntry>) {
        self.events.extend(events);
        self.events.sort_by_key(|entry| entry.frame);
    }

    /// Says what is wrong with the replay: damage to the file, or rules that came to another state.
    pub fn problems(&self) -> Vec<String> {
        let has_failed = self.end["reason"] == "rules_failed" && !self.rerun.is_null();
        let only_there = has_failed.then_some("the rules failed in the room, but do not fail here");
        let failure = self.rerun["failure"].as_str().or(only_there);
        self.damage().into_iter().chain(failure.map(String::from)).collect()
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
        let printed = SummaryJson { summary, events: self.events, every_frame: self.every_frame };
        serde_json::to_string(&printed).expect("its parts are JSON")
    }

    /// Texts keep their JSON quotes, so that a player's text cannot be mistaken for other output.
    pub fn text(&self) -> String {
        let mut lines = vec![format!("room: {}", fields(&self.room, &[]))];
        for (index, (seat, inputs)) in self.seats.iter().zip(&self.inputs).enumerate() {
            lines.push(format!("seat {index}: {}, inputs {inputs}", fields(seat, &[])));
        }
        let mut timeline: Vec<&TimelineEntry> =
            self.events.iter().chain(self.every_frame.iter().flatten()).collect();
        timeline.sort_by_key(|entry| entry.frame);
        lines.extend(timeline.into_iter().map(TimelineEntry::line));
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

pub fn end(reason: EndReason, detail: &str) -> Value {
    json!({ "reason": label(reason.as_str_name(), "END_REASON_"), "detail": detail })
}

pub fn player(seat: wire::Seat, json: &str) -> Value {
    json!({ "zone": seat.zone, "player": seat.player.to_string(), "side": seat.side, "data": data(json) })
}

/// Reads a game's JSON, which is empty for none. What no room can have written is shown as a text.
pub fn data(json: &str) -> Value {
    let read = serde_json::from_str(json).ok().filter(|data| write_data(data, usize::MAX).is_ok());
    read.unwrap_or_else(|| Some(json).filter(|json| !json.is_empty()).into())
}

pub fn presence(seat: u32, presence: Presence) -> Value {
    json!({ "type": "presence", "seat": seat, "presence": label(presence.as_str_name(), "PRESENCE_") })
}

fn fields(object: &Value, except: &[&str]) -> String {
    let Some(object) = object.as_object() else { return "not in the file".into() };
    let shown = object.iter().filter(|(key, value)| {
        let is_absent = value.is_null() && OPTIONAL_KEYS.contains(&key.as_str());
        !is_absent && !except.contains(&key.as_str())
    });
    shown.map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", ")
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}
