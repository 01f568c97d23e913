//! Running rules on a tick's record. A live room, a replay and a trial all come through here, which is
//! why they agree.

use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire;

use super::{Act, Arena, ArenaRules, Command};
use crate::rules::registry::MakeArena;
use crate::rules::{EntityId, SeatId};

/// An arena and its rules, which are made with the first tick.
pub struct Match {
    pub arena: Arena,
    make: MakeArena,
    rules: Option<Box<dyn ArenaRules>>,
}

impl Match {
    pub fn new(roster: &wire::Roster, make: MakeArena) -> Self {
        Self { arena: Arena::new(roster), make, rules: None }
    }

    pub fn set_loadout(&mut self, seat: SeatId, loadout: &[u8]) {
        self.arena.players[seat.index()].loadout = Some(loadout.into());
    }

    /// It panics if the rules do.
    pub fn tick(&mut self, record: &wire::ArenaTick) {
        let rules = self.rules.get_or_insert_with(|| self.arena.begin(&*self.make));
        self.arena.run(&mut **rules, record);
    }
}

impl Arena {
    pub(super) fn begin<R>(&mut self, make: impl FnOnce(&mut Self) -> R) -> R {
        let rules = make(self);
        self.record();
        rules
    }

    pub(super) fn run(&mut self, rules: &mut dyn ArenaRules, record: &wire::ArenaTick) {
        self.tick += 1;
        self.open_past();
        for change in &record.presence {
            self.players[change.seat as usize].presence = change.presence();
            rules.presence(self, SeatId(change.seat as u16), change.presence());
        }
        for applied in &record.commands {
            let (seat, Some(command)) = (SeatId(applied.seat as u16), &applied.command) else {
                continue;
            };
            command.placement.into_iter().for_each(|placement| self.follow_client(seat, placement));
            let [seen, made] =
                [command.seen, command.made].map(|age| (self.tick * SUBTICKS).saturating_sub(age));
            let target = Some(EntityId(command.target)).filter(|target| target.0 != 0);
            let command = Command {
                seat,
                number: applied.number,
                data: &command.data,
                seen: self.time_at(seen),
                made: self.time_at(made),
                act: Act {
                    by: EntityId(0),
                    seen,
                    made,
                    known: seen.saturating_sub(applied.seen_beyond),
                    target,
                    command: Some((seat, applied.number)),
                },
            };
            rules.command(self, &command);
        }
        rules.tick(self);
        self.record();
        let changed = self.fly_bullets(rules) | self.decide_contests(rules);
        if changed {
            self.record();
        }
        self.update_sights(rules);
    }
}
