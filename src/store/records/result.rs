//! A room's result. Results of earlier releases are given as they were stored, so each field that
//! has been added since is optional in the OpenAPI document. An `Option` is so by itself, and the
//! others have `serde(default)` for that alone.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;
use tickshard_proto::wire::{Agreement, End, EndReason};
use tickshard_rules::engine::read_data;
use utoipa::ToSchema;

use super::room::presence_name;
use crate::base::account::Accounts;
use crate::base::stats::label;
use crate::room;

#[derive(Serialize, ToSchema)]
pub struct RoomResult {
    /// `finished`, or why the room was aborted.
    pub reason: String,
    detail: String,
    frames: u32,
    /// Null if the room was aborted.
    verdict: Option<Verdict>,
    /// Why the room would have been aborted, if it got its verdict only then. Otherwise null.
    cut_short_by: Option<String>,
    /// What an arena's rules gave the backend, or null. An aborted room can have it too.
    #[serde(default)]
    data: Value,
    /// The last player of each seat. Empty if the server crashed, and then only the room's own
    /// `seats` name them.
    seats: Vec<SeatResult>,
    /// The players whose seats went to newcomers, in the order in which that happened.
    #[serde(default)]
    former_seats: Vec<SeatResult>,
    desyncs: Vec<Desync>,
}

#[derive(Serialize, ToSchema)]
struct Verdict {
    /// `agreed`, `majority`, `disputed`, `unconfirmed`, or for an arena or a room with a referee `ruled`.
    agreement: String,
    /// What the seats agreed on or the rules gave, in base64. Empty if the agreement is `disputed`
    /// or `unconfirmed`.
    result: String,
    /// The indices of the seats that reported something else.
    dissenters: Vec<u32>,
    /// The sides from which no seat gave a report that counts.
    unheard_sides: BTreeSet<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct SeatResult {
    #[serde(default)]
    seat: u16,
    #[serde(default)]
    zone: u32,
    #[serde(default)]
    player: String,
    #[serde(default)]
    side: u32,
    presence: String,
    away_ms: u64,
    /// How and when the player left. Null if the player was there at the end.
    exit: Option<Exit>,
    /// The seat's report, in base64.
    report: Option<String>,
    /// The room's frame when the report came.
    report_frame: Option<u32>,
    /// The seat's report did not count, because its player quit.
    withdrawn: bool,
    /// The seat was in a clear minority at a checked frame.
    desynced: bool,
}

#[derive(Serialize, ToSchema)]
struct Exit {
    /// `left`, `kicked`, `freed`, `replaced`, `dropped` or `never_ready`.
    how: &'static str,
    frame: u32,
}

#[derive(Serialize, ToSchema)]
struct Desync {
    agreed_frame: u32,
    frame: u32,
    camps: Vec<Camp>,
}

/// Seats that agree with each other.
#[derive(Serialize, ToSchema)]
struct Camp {
    seats: Vec<u16>,
    /// The checksum that these seats sent, in hex.
    checksum: Option<String>,
    facts: Vec<Fact>,
}

#[derive(Serialize, ToSchema)]
struct Fact {
    frame: u32,
    kind: u32,
    value: String,
}

impl RoomResult {
    /// Makes the result of a room whose server died, and took all that it knew of the seats along.
    pub fn without_seats(end: End, frames: u32) -> Self {
        Self::new(&room::RoomResult { end, frames, ..Default::default() }, &Accounts::default())
    }

    pub fn new(result: &room::RoomResult, accounts: &Accounts) -> Self {
        let is_ruled =
            result.verdict.as_ref().is_some_and(|verdict| verdict.agreement() == Agreement::Ruled);
        let mut unheard_sides: BTreeSet<u32> =
            result.seats.iter().map(|seat| seat.occupant.side).collect();
        for seat in &result.seats {
            if seat.report.is_some() && !seat.withdrawn || is_ruled {
                unheard_sides.remove(&seat.occupant.side);
            }
        }
        Self {
            reason: reason_name(result.end.reason()),
            detail: result.end.detail.clone(),
            frames: result.frames,
            verdict: result.verdict.as_ref().map(|verdict| Verdict {
                agreement: label(verdict.agreement().as_str_name(), "AGREEMENT_"),
                result: BASE64_STANDARD.encode(&verdict.result),
                dissenters: verdict.dissenters.clone(),
                unheard_sides,
            }),
            cut_short_by: result.cut_short_by.map(reason_name),
            data: read_data(&result.data),
            seats: (0..)
                .zip(&result.seats)
                .map(|(id, seat)| SeatResult::new(id, seat, accounts))
                .collect(),
            former_seats: Vec::new(),
            desyncs: result.desyncs.iter().map(desync).collect(),
        }
    }
}

impl SeatResult {
    pub fn new(id: u16, seat: &room::SeatResult, accounts: &Accounts) -> Self {
        let how = |exit| match exit {
            room::Exit::Left => "left",
            room::Exit::Kicked => "kicked",
            room::Exit::Freed => "freed",
            room::Exit::Replaced => "replaced",
            room::Exit::NeverReady => "never_ready",
            room::Exit::Dropped => "dropped",
        };
        Self {
            seat: id,
            zone: seat.occupant.zone.0,
            player: accounts.of(seat.occupant.player),
            side: seat.occupant.side,
            presence: presence_name(seat.presence),
            away_ms: seat.away.as_millis() as u64,
            exit: seat.exit.map(|(exit, frame)| Exit { how: how(exit), frame }),
            report: seat.report.as_ref().map(|report| BASE64_STANDARD.encode(report)),
            report_frame: seat.report_frame,
            withdrawn: seat.withdrawn,
            desynced: seat.desynced,
        }
    }
}

fn reason_name(reason: EndReason) -> String {
    label(reason.as_str_name(), "END_REASON_")
}

fn desync(desync: &room::Desync) -> Desync {
    let camp = |camp: &room::Camp| Camp {
        seats: camp.seats.iter().map(|seat| seat.0).collect(),
        checksum: camp.checksum.map(|checksum| format!("{checksum:016x}")),
        facts: camp
            .facts
            .iter()
            .map(|fact| Fact { frame: fact.frame, kind: fact.kind, value: fact.value.to_string() })
            .collect(),
    };
    Desync {
        agreed_frame: desync.agreed_frame,
        frame: desync.frame,
        camps: desync.camps.iter().map(camp).collect(),
    }
}
