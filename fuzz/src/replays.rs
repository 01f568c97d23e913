//! Replay files: as `tickshard replay` reads and runs them, as a client plays them, and as a server ends
//! them after a crash.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use prost::Message;
use serde_json::Value;
use serde_json::value::RawValue;
use tickshard::harness;
use tickshard::rules::Rules;
use tickshard_client::lockstep::{Actor, Event, Frame, LockstepClient, Skip};
use tickshard_proto::inputs::{self, Entry, Packer};
use tickshard_proto::replay::{Cursor, Writer};
use tickshard_proto::wire::{self, frame_event, room_record::Body};
use tickshard_proto::{MonsterId, RoomId, SeatId};

use crate::script::{Script, delimited, first};
use crate::{game, link_packets};

/// It gets its length and its checksum.
const RECORD: u8 = b'r';
/// The last record, so many times more.
const REPEAT: u8 = b'*';
/// Bytes as they are; and how many to take off the end.
const BYTES: u8 = b'b';
const CUT: u8 = b'c';
/// The file is ended as after a crash, too.
const SEAL: u8 = b's';

/// A panic in the rules is reported as the replay's failure, and `run` checks that.
static RULES: LazyLock<Rules> = LazyLock::new(|| {
    tickshard_rules::engine::keep_panics_off_stderr();
    game::rules()
});

pub fn run(script: &Script) -> bool {
    let (mut file, mut last, mut repeats_left) = (Vec::new(), Vec::new(), 64);
    let mut writer = Writer::begin(&mut file);
    for (letter, bytes) in script.steps() {
        match letter {
            RECORD => {
                last = delimited(bytes);
                writer.put(&last, &mut file);
                if let Ok(wire::RoomRecord { body: Some(Body::Frame(frame)) }) =
                    Message::decode(bytes)
                {
                    assert_inputs_pack_again(&frame.inputs);
                }
            }
            REPEAT => {
                let times = first(bytes).min(repeats_left);
                (0..times).for_each(|_| _ = writer.put(&last, &mut file));
                repeats_left -= times;
            }
            BYTES => file.extend(bytes),
            CUT => file.truncate(file.len().saturating_sub(first(bytes).into())),
            _ => {}
        }
    }
    if script.find(SEAL).is_some() {
        assert_sealing_keeps_what_is_sound(&file);
    }
    let Ok(account) = harness::summarize_replay(file.clone(), &RULES, true) else { return false };
    account.text();
    // Without the long lists, which would take more memory here than they did to print.
    let json = account.json();
    let parts: BTreeMap<&str, &RawValue> = serde_json::from_str(&json).unwrap();
    let parts = parts.into_iter().filter(|(key, _)| !["events", "every_frame"].contains(key));
    let account =
        Value::from_iter(parts.map(|(key, it)| (key, it.get().parse::<Value>().unwrap())));
    assert!(account["damage"]["byte"].as_u64() <= Some(file.len() as u64));
    assert!(!account["end"].is_null() || !account["damage"].is_null(), "it has no end: {account}");
    // The demo's rules cannot be made without their map.
    let failure = account["rerun"]["failure"].as_str().unwrap_or_default();
    assert!(!failure.contains("panicked") || failure.contains("UnknownMap"), "{failure}");
    account["frames"].as_u64() > Some(1) && account["rerun"]["failure"].is_null()
}

/// The frames of a lockstep replay, and where it is damaged.
pub fn frames(file: &[u8]) -> (Vec<Frame>, Option<usize>) {
    let (mut client, mut frames) = (LockstepClient::replay(file.into()).unwrap(), Vec::new());
    while !matches!(client.next_event(), Some(Event::Ended { .. })) {
        frames.extend(client.next_frame());
    }
    (frames, client.damaged_at())
}

fn assert_inputs_pack_again(packed: &[u8]) {
    let entries: Vec<_> = inputs::unpack(packed).map_while(Result::ok).collect();
    let (mut packer, mut again) = (Packer::default(), Vec::new());
    entries.iter().for_each(|&(seat, entry)| packer.pack(seat, entry, &mut again));
    assert_eq!(inputs::unpack(&again).collect::<Result<Vec<_>, _>>(), Ok(entries));
}

fn assert_sealing_keeps_what_is_sound(file: &[u8]) {
    let (data, room) = (tempfile::tempdir().unwrap(), RoomId(1));
    let path = harness::replay_path(data.path(), room);
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    std::fs::write(&path, file).unwrap();
    let seal = || {
        let frames = harness::repair_replay(data.path(), room, None);
        (frames, std::fs::read(&path).unwrap_or_default())
    };
    let once = seal();
    assert_eq!(once, seal());
    if let Ok(mut cursor) = Cursor::open(file)
        && cursor.next(file).is_ok()
    {
        while cursor.next(file).is_ok() {}
        assert!(once.1.starts_with(&file[..cursor.offset()]));
    }
}

pub fn record(body: Body) -> wire::RoomRecord {
    wire::RoomRecord { body: Some(body) }
}

/// Of two seats. With rules it is an arena's.
pub fn roster(rules: Option<&str>) -> Body {
    Body::Roster(wire::Roster {
        frame_hz: 30,
        seats: [0, 1].map(|side| wire::Seat { zone: 1, player: 5 + u64::from(side), side }).into(),
        room: 1,
        game_version: "1.4".into(),
        check_every: 2,
        monster_groups: 2,
        away_frames: 20,
        arena: rules.map(|rules| wire::ArenaSetup {
            rules: rules.into(),
            rules_version: "1".into(),
            rewind_ms: 250,
            claim_window_ms: 100,
            attacker_first: true,
            seed: 7,
            ..Default::default()
        }),
        ..Default::default()
    })
}

fn loadout(seat: u32) -> Body {
    Body::Loadout(wire::Loadout { seat, payload: "sword".into() })
}

/// A newcomer in a third seat.
pub fn seating() -> wire::Seating {
    let player = Some(wire::Seat { zone: 1, player: 9, side: 1 });
    wire::Seating {
        seat: 2,
        player,
        data: r#"{"level": 3}"#.into(),
        takes_over: false,
        account: "auth0|9".into(),
    }
}

/// Without its end.
pub fn lockstep_log() -> Vec<wire::RoomRecord> {
    let landed = |actor| Entry::Landed { actor, kind: 7, data: b"ab" };
    let (mut packer, mut inputs) = (Packer::default(), Vec::new());
    for (seat, entry) in [
        (0, landed(Actor::Seat(SeatId(0)))),
        (1, landed(Actor::Seat(SeatId(1)))),
        (0, Entry::Skipped(Skip::Superseded)),
        (0, landed(Actor::Seat(SeatId(1)))),
        (1, landed(Actor::Monster(MonsterId(70)))),
    ] {
        packer.pack(SeatId(seat), entry, &mut inputs);
    }
    let frame = |event| {
        let events = vec![wire::FrameEvent { body: Some(event) }];
        Body::Frame(wire::Frame { seed: 7, inputs: inputs.clone().into(), events })
    };
    let host = wire::HostChange { subject: 1, host: Some(0) };
    let verdict =
        wire::Verdict { agreement: 1, result: "won".into(), dissenters: vec![1], unstored: false };
    let log = [
        roster(None),
        loadout(0),
        frame(frame_event::Body::MonsterHost(host)),
        loadout(1),
        frame(frame_event::Body::Presence(wire::PresenceChange { seat: 1, presence: 2 })),
        Body::Pause(wire::Pause { paused: true, voters: vec![0], ..Default::default() }),
        Body::Pause(wire::Pause { ended: 1, ..Default::default() }),
        Body::Seating(seating()),
        frame(frame_event::Body::CharacterHost(host)),
        frame(frame_event::Body::Verdict(verdict)),
    ];
    log.map(record).into()
}

pub fn seeds() -> Vec<Script> {
    let write = |log: &[wire::RoomRecord]| {
        log.iter().fold(Script::default(), |script, it| script.message(RECORD, it))
    };
    let end = record(Body::End(wire::End::new(wire::EndReason::Finished, "over")));
    let mut seeds = vec![
        write(&lockstep_log()).message(RECORD, &end),
        write(&lockstep_log()).then(REPEAT, [2]).then(CUT, [3]).then(BYTES, [0; 4]).then(SEAL, []),
    ];
    let commands = link_packets::commands();
    for (rules, commands) in [("range", &commands[..4]), ("arena", &commands[4..])] {
        let ticks = commands.iter().zip(0..).map(|(command, number)| {
            let command = Some(command.clone());
            let command = wire::AppliedCommand { seat: 1, number, command, seen_beyond: 9 };
            let presence = wire::PresenceChange { seat: 0, presence: number as i32 };
            Body::ArenaTick(wire::ArenaTick {
                dropped: Default::default(),
                presence: vec![presence],
                commands: vec![command],
                ending: 0,
            })
        });
        let start = [roster(Some(rules)), loadout(0), Body::Seating(seating())];
        let log: Vec<_> = start.into_iter().chain(ticks).map(record).collect();
        seeds.push(write(&log).then(REPEAT, [8]).message(RECORD, &end));
    }
    // It is out of place here, and the mutator moves it into an arena's.
    seeds.push(write(&lockstep_log()).message(RECORD, &record(Body::ArenaChecksum(7))));
    seeds
}
