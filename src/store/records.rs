//! Rooms, results and events as JSON. The store keeps the same JSON that the API and the webhook
//! give, and the comments on these types are the descriptions in the OpenAPI document.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::wire::{Agreement, End, EndReason, Presence};
use tickshard_rules::engine::read_data;
use utoipa::ToSchema;

use crate::base::stats::label;
use crate::config::EventKind;
use crate::messages::{Identity, Instance};
use crate::room::{self, Occupant};
use crate::scene::{Author, Undelivered};
use crate::world::SeatEvent;

#[derive(Clone, Copy, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RoomState)]
pub enum State {
    Waiting,
    Running,
    Settling,
    Finished,
    Aborted,
}

/// A room as a list shows it, without its seats and its result.
#[derive(Serialize, ToSchema)]
pub struct RoomSummary {
    pub id: String,
    pub key: Option<String>,
    pub r#type: String,
    pub version: Option<String>,
    pub state: State,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(format = DateTime)]
    pub ended_at: Option<String>,
    /// The reason of the room's result. Null until the room has ended.
    pub reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Room {
    #[serde(flatten)]
    pub summary: RoomSummary,
    pub seats: Vec<Seat>,
    /// Null until the room has ended, and never changed from then on.
    #[schema(value_type = Option<RoomResult>)]
    pub result: Option<Value>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Seat {
    pub zone: u32,
    pub player: String,
    pub side: u32,
    /// `joining`, `online`, `away`, `dropped`, `offline` or `left`. It can be a second late. The
    /// event `room.started` leaves it out.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub presence: String,
    /// The secret with which the seat's player joins. Events leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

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
    /// The last player of each seat. Empty if the server crashed.
    seats: Vec<SeatResult>,
    /// The players whose seats went to newcomers, in the order in which that happened.
    #[serde(default)]
    former_seats: Vec<SeatResult>,
    desyncs: Vec<Desync>,
}

#[derive(Serialize, ToSchema)]
struct Verdict {
    /// `agreed`, `majority`, `disputed`, `unconfirmed`, or for an arena `ruled`.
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

#[derive(Serialize, ToSchema)]
pub struct Event {
    pub id: String,
    // This is text and not an enum, so that a kind which a newer host has stored is passed on.
    #[schema(value_type = EventKind)]
    pub r#type: String,
    #[schema(format = DateTime)]
    pub timestamp: String,
    #[schema(value_type = EventData)]
    pub data: Value,
}

/// The room of a `room.*` event, the seat of a `seat.*`, the message of a `message.undelivered`, or
/// the player's location for a `player.*`.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes what is stored")]
enum EventData {
    Room(Box<Room>),
    PlayerLocation(PlayerLocation),
    UndeliveredMessage(UndeliveredMessage),
    Seat(SeatNews),
}

/// A seat of an open room, and its player.
#[derive(Serialize, ToSchema)]
#[schema(as = SeatEvent)]
pub struct SeatNews {
    room: String,
    /// The room's key.
    key: Option<String>,
    seat: u16,
    zone: u32,
    player: String,
    side: u32,
}

impl SeatNews {
    pub fn new(SeatEvent { room, key, seat, occupant }: &SeatEvent) -> Self {
        let Occupant { zone, player, side } = *occupant;
        let (room, key, player) = (room.to_string(), key.clone(), player.to_string());
        Self { room, key, seat: seat.0, zone: zone.0, player, side }
    }
}

/// A message that its player never confirmed. It may have arrived, if only the confirmation was
/// lost.
#[derive(Serialize, ToSchema)]
pub struct UndeliveredMessage {
    zone: u32,
    player: String,
    /// `backend` or `rules`.
    from: &'static str,
    kind: u32,
    /// The message's data in base64, even if it was given as `text`.
    data: String,
}

impl UndeliveredMessage {
    pub fn new(to: Identity, message: &Undelivered) -> Self {
        Self {
            zone: to.zone.0,
            player: to.player.to_string(),
            from: match message.author {
                Author::Backend => "backend",
                Author::Rules => "rules",
            },
            kind: message.kind,
            data: BASE64_STANDARD.encode(&message.data),
        }
    }
}

/// A player in a scene.
#[derive(Serialize, ToSchema)]
pub struct PlayerLocation {
    player: String,
    #[serde(flatten)]
    location: Location,
}

/// One running copy of a scene.
#[derive(Serialize, ToSchema)]
pub struct Location {
    /// The instance's id, which is valid until the server stops.
    pub instance: String,
    zone: u32,
    scene: u32,
    /// Null outside main scenes.
    line: Option<u32>,
}

impl From<Instance> for Location {
    fn from(Instance { id, zone, scene, line }: Instance) -> Self {
        Self {
            instance: id.to_string(),
            zone: zone.0,
            scene: scene.0,
            line: (line != 0).then_some(line),
        }
    }
}

impl PlayerLocation {
    pub fn new(identity: Identity, instance: Instance) -> Self {
        Self { player: identity.player.to_string(), location: instance.into() }
    }
}

impl Seat {
    pub fn new(Occupant { zone, player, side }: Occupant, token: &str) -> Self {
        Self {
            zone: zone.0,
            player: player.to_string(),
            side,
            presence: String::new(),
            token: Some(token.into()),
        }
    }
}

impl RoomResult {
    /// Makes the result of a room whose server died, and took all that it knew of the seats along.
    pub fn without_seats(end: End, frames: u32) -> Self {
        Self::new(&room::RoomResult { end, frames, ..Default::default() })
    }

    pub fn new(result: &room::RoomResult) -> Self {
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
            seats: (0..).zip(&result.seats).map(|(id, seat)| SeatResult::new(id, seat)).collect(),
            former_seats: Vec::new(),
            desyncs: result.desyncs.iter().map(desync).collect(),
        }
    }
}

impl SeatResult {
    pub fn new(id: u16, seat: &room::SeatResult) -> Self {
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
            player: seat.occupant.player.to_string(),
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

pub fn presence_name(presence: Presence) -> String {
    label(presence.as_str_name(), "PRESENCE_")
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

/// Formats milliseconds since 1970 as RFC 3339.
pub(super) fn timestamp(millis: u64) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
        .to_string()
}
