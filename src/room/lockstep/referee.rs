//! The referee of a lockstep room, which runs the game on the server too: in the live room, and again
//! from its replay.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::framing;
use tickshard_proto::replay::Cursor;
use tickshard_proto::wire::{self, End, frame_event, room_record::Body};
use tickshard_rules::Rules;
use tickshard_rules::engine::{Budget, Failure, Loader, RefereeFactory, RefereeRunner, Saver};
use tickshard_script::{Kind, Launch, Script};

use crate::config::RulesChoice;
use crate::room::io::{RoomEvent, RoomIo};
use crate::room::log::RoomLog;
use crate::room::rebuild::RulesSource;
use crate::room::roster::RosterChange;

const OWN_RECORDS: &str = "the room has made these records";

pub struct Referee {
    runner: RefereeRunner,
    /// The replay gets this, and the script if there is one, before the first frame.
    name: Option<wire::RefereeName>,
    script: Option<Arc<Script>>,
    /// This is taken when the script gets its engine.
    launch: Option<Arc<Launch>>,
    /// In a rebuild, how the last frame has failed. That is right only if it ended the room.
    failure: Option<Failure>,
}

impl Referee {
    pub fn new(
        RulesChoice { name, script }: &RulesChoice,
        launch: Option<Arc<Launch>>,
        rules: &Rules,
        roster: &wire::Roster,
        seat_data: &[wire::SeatData],
        io: &RoomIo,
    ) -> Self {
        let mut runner = RefereeRunner::new(roster, io.budget(roster.frame_hz)).expect(OWN_RECORDS);
        seat_data.iter().for_each(|record| runner.read_seat_data(record).expect(OWN_RECORDS));
        let factory = RefereeFactory::find(rules, name).filter(|_| script.is_none());
        factory.inspect(|factory| runner.set_factory(factory));
        let version = script.as_deref().map(Script::hash).or(factory.map(RefereeFactory::version));
        let rules_version = version.expect("the config was checked against these rules").into();
        let name = Some(wire::RefereeName { rules: name.clone(), rules_version });
        Self { runner, name, script: script.clone(), launch, failure: None }
    }

    /// Call this when a seat joins, so that the first frame need not.
    pub fn start_engine(&mut self) {
        if let Some(launch) = self.launch.take() {
            self.runner.set_factory(&launch.referee());
        }
    }

    pub fn handle_roster_change(&mut self, change: &RosterChange) {
        match change {
            RosterChange::Loadout(loadout) => self.runner.read_loadout(loadout),
            RosterChange::Seating { seating, .. } => self.runner.read_seating(seating),
            RosterChange::Presence { .. } => Ok(()),
        }
        .expect(OWN_RECORDS);
    }

    /// Logs a frame and runs it. If that is a checked one, it returns the true checksum.
    pub fn play(
        &mut self,
        frame: wire::Frame,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) -> Result<Option<u64>, End> {
        if let Some(name) = self.name.take() {
            let mut record = Vec::new();
            framing::put(&mut record, &wire::RoomRecord { body: Some(Body::Referee(name)) });
            log.attach(record.into(), "", io);
            self.script.iter().for_each(|script| log.keep_script(script, io));
            self.start_engine();
        }
        log.append(Body::Frame(frame.clone()));
        let outcome = self.runner.run(frame);
        io.log_for_rules(self.runner.take_log());
        if let Some(took) = self.runner.take_overrun() {
            io.emit(RoomEvent::RulesOverran(format!("a frame took {took:.1?}")));
        }
        outcome.map_err(|failure| io.rules_failed(&failure))
    }

    pub fn save_state(&mut self, to: &mut Saver) -> bool {
        self.runner.save(to)
    }

    pub fn restore_state(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        self.runner.restore(from)
    }

    pub fn replay(&mut self, record: Body, source: &mut RulesSource) -> Result<(), String> {
        match record {
            Body::SeatData(record) => {
                self.runner.read_seat_data(&record).map_err(|error| error.to_string())?
            }
            // A script follows, whatever version the config has now.
            Body::Referee(logged) => {
                let own = self.name.take().unwrap_or_default();
                if own.rules != logged.rules || self.script.is_none() && own != logged {
                    return Err(RulesSource::lacks(&logged.rules, &logged.rules_version));
                }
            }
            Body::ScriptPiece(piece) => source.add_piece(&piece),
            Body::Script(name) => {
                let script = source.take_script(&name, self.script.as_ref(), Kind::Lockstep)?;
                let seed = self.launch.as_deref().map_or(0, Launch::seed);
                self.launch = Some(Arc::new(Launch::new(&script, seed)));
                self.start_engine();
            }
            Body::Frame(_) if self.name.is_some() => return Err("its type had no referee".into()),
            Body::Frame(frame) => {
                self.check_sound()?;
                self.failure = self.runner.run(frame).err();
                self.runner.take_log();
            }
            _ => {}
        }
        Ok(())
    }

    /// Fails if the referee has failed in a rebuild.
    pub fn check_sound(&self) -> Result<(), String> {
        self.failure.as_ref().map_or(Ok(()), |failure| Err(failure.to_string()))
    }

    pub fn result(&self) -> Option<&Bytes> {
        self.runner.result()
    }
}

/// What came of running a replay's referee again.
pub struct RefereeRerun {
    pub name: wire::RefereeName,
    pub result: Option<Bytes>,
    /// Why the referee was not run to the end, or how it differs from the recorded verdict.
    pub failure: Option<String>,
}

impl RefereeRerun {
    /// Returns `None` unless the file is the replay of a lockstep room that a referee has run in. It
    /// stops without a word where the file is damaged.
    pub fn of(file: &[u8], rules: &Rules) -> Option<Self> {
        let mut cursor = Cursor::open(file).ok()?;
        let records =
            std::iter::from_fn(|| wire::RoomRecord::decode(cursor.next(file).ok()?.body).ok());
        let mut records = records.filter_map(|record| record.body);
        let Body::Roster(roster) = records.next()? else { return None };
        let mut runner = RefereeRunner::new(&roster, Budget::unlimited()).ok()?;
        let (mut name, mut pieces, mut frames) = (None::<wire::RefereeName>, Vec::new(), 0);
        let mut lacks = None;
        let outcome = records.try_for_each(|record| {
            match record {
                Body::SeatData(record) => _ = runner.read_seat_data(&record),
                Body::Seating(seating) => _ = runner.read_seating(&seating),
                Body::Loadout(loadout) => _ = runner.read_loadout(&loadout),
                Body::Referee(record) => {
                    let wire::RefereeName { rules: wanted, rules_version: version } =
                        name.insert(record);
                    match RefereeFactory::find(rules, wanted)
                        .filter(|found| found.version() == version)
                    {
                        Some(factory) => runner.set_factory(factory),
                        None => lacks = Some(RulesSource::lacks(wanted, version)),
                    }
                }
                Body::ScriptPiece(piece) => pieces.extend(piece.bytes),
                Body::Script(record) => {
                    let script =
                        Arc::new(Script::from_replay(std::mem::take(&mut pieces), &record)?);
                    if script.kind() == Kind::Lockstep {
                        runner.set_factory(&Launch::new(&script, roster.room).referee());
                        lacks = None;
                    }
                }
                Body::Frame(frame) => {
                    // This ends the reading of a replay that has no referee.
                    name.as_ref().ok_or("")?;
                    lacks.take().map_or(Ok(()), Err)?;
                    frames += 1;
                    return judge(&mut runner, frame)
                        .map_err(|why| format!("at frame {frames}, {why}"));
                }
                _ => {}
            }
            Ok(())
        });
        Some(Self { name: name?, result: runner.result().cloned(), failure: outcome.err() })
    }
}

/// Runs a frame, unless it is the one with the verdict, which has to be the referee's.
fn judge(runner: &mut RefereeRunner, frame: wire::Frame) -> Result<(), String> {
    let verdict = frame.events.iter().find_map(|event| match &event.body {
        Some(frame_event::Body::Verdict(verdict)) => Some(&verdict.result),
        _ => None,
    });
    match verdict {
        _ if verdict != runner.result() => {
            Err("the referee's result is not the recorded one".into())
        }
        Some(_) => Ok(()),
        None => runner.run(frame).map(drop).map_err(|failure| failure.to_string()),
    }
}
