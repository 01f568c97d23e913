//! Runs an arena's replay again on its rules, to see whether they come to the same state.
//!
//! The file may be damaged or forged, so every record is checked before the rules see it.

use std::sync::Arc;

use prost::Message;
use tickshard_proto::SeatId;
use tickshard_proto::limits::{ARENA_SEATS, ROOM_HZ};
use tickshard_proto::replay::{Cursor, Damage};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, room_record::Body};
use tickshard_rules::Rules;
use tickshard_rules::engine::{ArenaFactory, ArenaRunner, Atlas, Budget};
use tickshard_script::{Kind, Launch, Script};
use tickshard_space::map::Map;

use crate::config::LoadedMap;
use crate::room::rebuild::RulesSource;

/// What an arena's replay holds, and what came of running it.
#[derive(Default)]
pub struct Rerun {
    pub roster: wire::Roster,
    /// The map that the room was played on.
    pub map: Option<wire::MapName>,
    pub ticks: u32,
    /// Each newcomer, with the tick from which it had its seat.
    pub seatings: Vec<(u32, wire::Seating)>,
    /// The data of the roster's seats.
    pub seat_data: Vec<wire::SeatData>,
    /// How many commands each seat had applied, of all its players.
    pub commands: Vec<u64>,
    /// Each change of presence, with its tick.
    pub presence: Vec<(u32, wire::PresenceChange)>,
    /// Each call of the backend's and each change of the settings, with its tick.
    pub backend: Vec<(u32, wire::BackendInput)>,
    /// How many events the rules emitted, and how many questions they asked.
    pub events: u64,
    pub questions: u64,
    /// The hash of each version of the script, with the tick from which it ran.
    pub scripts: Vec<(u32, String)>,
    pub end: Option<wire::End>,
    pub damage: Option<Damage>,
    /// The last tick at which the state was the recorded one.
    pub matched_tick: u32,
    /// Why the rules were not run to the end.
    pub failure: Option<String>,
    pub result: Option<Vec<u8>>,
    /// The JSON that the rules gave the backend, or empty for none.
    pub result_data: String,
    runner: Option<ArenaRunner>,
    script_pieces: Vec<u8>,
}

impl Rerun {
    /// Returns `None` unless the file is the replay of an arena with possible settings.
    pub fn of(file: &[u8], rules: &Rules) -> Option<Self> {
        let mut cursor = Cursor::open(file).ok()?;
        let first = wire::RoomRecord::decode(cursor.next(file).ok()?.body).ok()?;
        let Body::Roster(roster) = first.body? else { return None };
        let setup = roster.arena.as_ref().filter(|setup| {
            setup.rewind_ms.max(setup.claim_window_ms) <= 1000
                && (1..=ROOM_HZ).contains(&roster.frame_hz)
                && roster.seats.len() <= ARENA_SEATS
        })?;
        let (name, version) = (&setup.rules, &setup.rules_version);
        let maps = maps_in(file, cursor);
        let runner = atlas(&maps).and_then(|atlas| {
            let mut runner = ArenaRunner::new(&roster, atlas, Budget::unlimited());
            // A script is in the replay itself, from the room's start on.
            let is_script = [".ts", ".js", ".mts", ".mjs"].iter().any(|end| name.ends_with(end));
            match ArenaFactory::find_version(rules, name, version) {
                Some(factory) => runner.set_factory(factory),
                None if is_script => {}
                None => return Err(RulesSource::lacks(name, version)),
            }
            Ok(runner)
        });
        let mut rerun = Self {
            failure: runner.as_ref().err().cloned(),
            runner: runner.ok(),
            map: maps.into_iter().last().map(|(map, _)| map),
            commands: vec![0; roster.seats.len()],
            roster,
            ..Self::default()
        };
        while rerun.damage.is_none() && (rerun.end.is_none() || cursor.offset() < file.len()) {
            let corrupt = Damage::Corrupt(cursor.offset());
            let read = cursor.next(file).and_then(|record| {
                let record = wire::RoomRecord::decode(record.body).ok();
                record.and_then(|record| rerun.apply(record)).ok_or(corrupt)
            });
            rerun.damage = read.err();
        }
        Some(rerun)
    }

    /// Returns `None` for a record that no room can have written here.
    fn apply(&mut self, record: wire::RoomRecord) -> Option<()> {
        let is_seat = |seat: u32| (seat as usize) < self.commands.len();
        match record.body {
            _ if self.end.is_some() => return None,
            Some(Body::Loadout(wire::Loadout { seat, payload })) if is_seat(seat) => {
                if let Some(runner) = &mut self.runner {
                    runner.set_loadout(SeatId(seat as u16), &payload);
                }
            }
            Some(Body::SeatData(record)) if is_seat(record.seat) && self.ticks == 0 => {
                if let Some(runner) = &mut self.runner {
                    runner.set_seat_data(&record);
                }
                self.seat_data.push(record);
            }
            Some(Body::Seating(seating)) => {
                let seat = seating.seat as usize;
                (seat <= self.commands.len() && seat < ARENA_SEATS).then(|| self.seat(seating))?;
            }
            Some(Body::Backend(input)) => self.deliver(input),
            Some(Body::ArenaTick(record)) if self.ticks < u32::MAX / SUBTICKS - 1 => {
                let is_sound = record.presence.iter().all(|change| is_seat(change.seat))
                    && record.commands.iter().all(|command| is_seat(command.seat));
                is_sound.then(|| self.tick(&record))?;
            }
            Some(Body::ArenaChecksum(checksum)) => match &self.runner {
                Some(runner) if runner.checksum() == checksum => self.matched_tick = self.ticks,
                Some(_) => self.fail(format!(
                    "the state matches at tick {}, and differs at tick {}",
                    self.matched_tick, self.ticks
                )),
                None => {}
            },
            Some(Body::ScriptPiece(piece)) => self.script_pieces.extend(piece.bytes),
            Some(Body::Script(name)) => self.run_script(name),
            Some(Body::Admission(wire::Admission { seating: Some(seating) })) => {
                if let Some(Err(failure)) =
                    self.runner.as_mut().map(|runner| runner.admit(&seating))
                {
                    self.fail(format!("at tick {}, {failure}", self.ticks + 1));
                }
            }
            Some(Body::Map(_) | Body::MapPiece(_) | Body::Note(_)) => {}
            Some(Body::End(end)) => self.end = Some(end),
            Some(_) => return None,
            None => {}
        }
        Some(())
    }

    fn seat(&mut self, seating: wire::Seating) {
        self.commands.resize(self.commands.len().max(seating.seat as usize + 1), 0);
        if let Some(Err(failure)) = self.runner.as_mut().map(|runner| runner.seat(&seating)) {
            self.fail(format!("at tick {}, {failure}", self.ticks + 1));
        }
        self.seatings.push((self.ticks + 1, seating));
    }

    fn run_script(&mut self, name: wire::ScriptName) {
        let packed = std::mem::take(&mut self.script_pieces);
        let seed = self.roster.arena.as_ref().map_or(0, |setup| setup.seed);
        if let Some(runner) = &mut self.runner {
            let outcome = Script::from_replay(packed, &name).map(Arc::new).and_then(|script| {
                match self.ticks {
                    _ if script.kind() != Kind::Arena => Err("the script is not an arena's".into()),
                    0 => {
                        runner.set_factory(&Launch::new(&script, seed).arena());
                        Ok(())
                    }
                    _ => super::script::reload(runner, &script)
                        .map(drop)
                        .map_err(|failure| failure.to_string()),
                }
            });
            outcome.unwrap_or_else(|why| self.fail(format!("at tick {}, {why}", self.ticks + 1)));
        }
        self.scripts.push((self.ticks + 1, name.hash));
    }

    fn deliver(&mut self, input: wire::BackendInput) {
        if let Some(Err(failure)) = self.runner.as_mut().map(|runner| runner.deliver(&input)) {
            self.fail(format!("at tick {}, {failure}", self.ticks + 1));
        }
        if !matches!(input.body, None | Some(wire::backend_input::Body::Outcome(_))) {
            self.backend.push((self.ticks + 1, input));
        }
    }

    fn tick(&mut self, record: &wire::ArenaTick) {
        self.ticks += 1;
        self.presence.extend(record.presence.iter().map(|&change| (self.ticks, change)));
        record.commands.iter().for_each(|command| self.commands[command.seat as usize] += 1);
        let Some(runner) = &mut self.runner else { return };
        if let Err(failure) = runner.tick(record) {
            return self.fail(format!("at tick {}, {failure}", self.ticks));
        }
        runner.drain_events().for_each(drop);
        for outgoing in runner.take_outgoing() {
            *if outgoing.key.is_some() { &mut self.events } else { &mut self.questions } += 1;
        }
        let outcome = runner.outcome();
        self.result = outcome.result.as_ref().map(|result| result.to_vec());
        if self.result_data != outcome.data {
            self.result_data = outcome.data.clone();
        }
    }

    fn fail(&mut self, why: String) {
        (self.runner, self.result, self.failure) = (None, None, Some(why));
    }
}

/// The maps of a replay with their bytes. They follow the first tick, which already needs them.
fn maps_in(file: &[u8], mut cursor: Cursor) -> Vec<(wire::MapName, Vec<u8>)> {
    let (mut maps, mut ticks) = (Vec::new(), 0);
    while let Some(record) = cursor.next(file).ok().filter(|_| ticks < 2) {
        match (wire::RoomRecord::decode(record.body).unwrap_or_default().body, maps.last_mut()) {
            (Some(Body::ArenaTick(_)), _) => ticks += 1,
            (Some(Body::MapPiece(wire::MapPiece { bytes: piece })), Some((_, bytes))) => {
                Vec::extend_from_slice(bytes, &piece)
            }
            (Some(Body::Map(map)), _) => maps.push((map, Vec::new())),
            _ => {}
        }
    }
    maps
}

fn atlas(maps: &[(wire::MapName, Vec<u8>)]) -> Result<Atlas, String> {
    let unpacked = maps.iter().map(|(wire::MapName { name, hash }, bytes)| {
        let map = (LoadedMap::hash(bytes) == *hash).then(|| Map::unpack(bytes)).flatten();
        Ok((
            name.clone(),
            map.ok_or_else(|| format!("the replay does not have the whole map {name:?}"))?,
        ))
    });
    unpacked.collect::<Result<_, String>>().map(Atlas::new)
}
