//! A room's result, as JSON.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tickshard_proto::wire::{Agreement, Fact};

use crate::room::{Camp, Desync, Exit, Occupant, RoomResult, SeatResult};
use crate::stats::label;

pub fn describe(result: &RoomResult, occupants: &[Occupant]) -> Value {
    let is_ruled = result.verdict.as_ref().is_some_and(|it| it.agreement() == Agreement::Ruled);
    let mut unheard: BTreeSet<u32> = occupants.iter().map(|it| it.side).collect();
    for (occupant, seat) in occupants.iter().zip(&result.seats) {
        if seat.report.is_some() && !seat.withdrawn || is_ruled {
            unheard.remove(&occupant.side);
        }
    }
    let verdict = result.verdict.as_ref().map(|verdict| {
        json!({
            "agreement": label(verdict.agreement().as_str_name(), "AGREEMENT_"),
            "report": BASE64_STANDARD.encode(&verdict.result),
            "dissenters": verdict.dissenters,
            "unheard_sides": unheard,
        })
    });
    json!({
        "reason": label(result.end.reason().as_str_name(), "END_REASON_"),
        "detail": result.end.detail,
        "frames": result.frames,
        "verdict": verdict,
        "seats": result.seats.iter().map(seat).collect::<Value>(),
        "desyncs": result.desyncs.iter().map(desync).collect::<Value>(),
    })
}

fn seat(seat: &SeatResult) -> Value {
    let exit = seat.exit.map(|(how, frame)| {
        let how = match how {
            Exit::Left => "left",
            Exit::Kicked => "kicked",
            Exit::NeverReady => "never_ready",
            Exit::Dropped => "dropped",
        };
        json!({ "how": how, "frame": frame })
    });
    json!({
        "presence": label(seat.presence.as_str_name(), "PRESENCE_"),
        "away_ms": seat.away.as_millis() as u64,
        "exit": exit,
        "report": seat.report.as_ref().map(|report| BASE64_STANDARD.encode(report)),
        "withdrawn": seat.withdrawn,
        "desynced": seat.desynced,
    })
}

fn desync(Desync { agreed_frame, frame, camps }: &Desync) -> Value {
    let fact = |&Fact { frame, kind, value }: &Fact| json!({ "frame": frame, "kind": kind, "value": value.to_string() });
    let camp = |Camp { seats, checksum, facts }: &Camp| {
        json!({
            "seats": seats.iter().map(|seat| seat.0).collect::<Value>(),
            "checksum": checksum.map(|checksum| format!("{checksum:016x}")),
            "facts": facts.iter().map(fact).collect::<Value>(),
        })
    };
    json!({ "agreed_frame": agreed_frame, "frame": frame, "camps": camps.iter().map(camp).collect::<Value>() })
}
