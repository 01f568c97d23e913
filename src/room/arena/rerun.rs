//! Running an arena's replay again on its rules, to see that they come to the same state.

use prost::Message;
use tickshard_proto::SeatId;
use tickshard_proto::limits::{ARENA_SEATS, ROOM_HZ};
use tickshard_proto::replay::{Cursor, Damage};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, room_record::Body};
use tickshard_rules::engine::{ArenaFactory, ArenaRunner, Budget};

use crate::rules::Rules;

/// What an arena's replay holds, and what came of running it.
#[derive(Default)]
pub struct Rerun {
    pub roster: wire::Roster,
    pub ticks: u32,
    /// By seat.
    pub commands: Vec<u64>,
    /// With the tick of each.
    pub presence: Vec<(u32, wire::PresenceChange)>,
    pub end: Option<wire::End>,
    pub damage: Option<Damage>,
    /// The last tick at which the state was the recorded one.
    pub matched_tick: u32,
    /// Why the rules were not run to the end.
    pub failure: Option<String>,
    pub result: Option<Vec<u8>>,
    game: Option<ArenaRunner>,
}

impl Rerun {
    /// `None` unless the file is an arena's.
    pub fn of(file: &[u8], rules: &Rules) -> Option<Self> {
        let mut cursor = Cursor::open(file).ok()?;
        let Body::Roster(roster) =
            wire::RoomRecord::decode(cursor.next(file).ok()?.body).ok()?.body?
        else {
            return None;
        };
        let setup = roster.arena.as_ref().filter(|it| it.rewind_ms.max(it.claim_window_ms) <= 1000);
        let setup = setup.filter(|_| {
            (1..=ROOM_HZ).contains(&roster.frame_hz) && roster.seats.len() <= ARENA_SEATS
        })?;
        let kind = ArenaFactory::find(rules, &setup.rules)
            .filter(|kind| kind.version() == setup.rules_version);
        let missing = || {
            format!(
                "this program lacks version {:?} of the rules {:?}",
                setup.rules_version, setup.rules
            )
        };
        let mut rerun = Self {
            game: kind.map(|kind| ArenaRunner::new(&roster, kind, Budget::unlimited())),
            failure: kind.is_none().then(missing),
            commands: vec![0; roster.seats.len()],
            roster,
            ..Self::default()
        };
        while rerun.damage.is_none() && (rerun.end.is_none() || cursor.offset() < file.len()) {
            let corrupt = Damage::Corrupt(cursor.offset());
            let read = cursor.next(file).and_then(|record| {
                wire::RoomRecord::decode(record.body)
                    .ok()
                    .and_then(|record| rerun.read(record))
                    .ok_or(corrupt)
            });
            rerun.damage = read.err();
        }
        Some(rerun)
    }

    /// `None` for a record that makes no sense.
    fn read(&mut self, record: wire::RoomRecord) -> Option<()> {
        let known = |seat: u32| (seat as usize) < self.commands.len();
        match record.body {
            _ if self.end.is_some() => return None,
            Some(Body::Loadout(wire::Loadout { seat, payload })) if known(seat) => {
                self.game
                    .iter_mut()
                    .for_each(|game| game.set_loadout(SeatId(seat as u16), &payload));
            }
            Some(Body::ArenaTick(record)) if self.ticks < u32::MAX / SUBTICKS - 1 => {
                let mut seats = record
                    .presence
                    .iter()
                    .map(|it| it.seat)
                    .chain(record.commands.iter().map(|it| it.seat));
                seats.all(known).then(|| self.tick(&record))?;
            }
            Some(Body::ArenaChecksum(checksum)) => match &self.game {
                Some(game) if game.checksum() == checksum => self.matched_tick = self.ticks,
                Some(_) => self.fail(format!(
                    "the state matches at tick {}, and differs at tick {}",
                    self.matched_tick, self.ticks
                )),
                None => {}
            },
            Some(Body::End(end)) => self.end = Some(end),
            Some(_) => return None,
            None => {}
        }
        Some(())
    }

    fn tick(&mut self, record: &wire::ArenaTick) {
        self.ticks += 1;
        self.presence.extend(record.presence.iter().map(|&change| (self.ticks, change)));
        record.commands.iter().for_each(|command| self.commands[command.seat as usize] += 1);
        let Some(game) = &mut self.game else { return };
        if let Err(why) = game.tick(record) {
            return self.fail(format!("at tick {}, {why}", self.ticks));
        }
        game.drain_events().for_each(drop);
        self.result = game.result().map(|result| result.to_vec());
    }

    fn fail(&mut self, why: String) {
        (self.game, self.result, self.failure) = (None, None, Some(why));
    }
}
