//! What each bot reported and what each sees, and the checks that can be made as an event comes.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_client::scene::{Interest, Motion};
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::wire::Vector;
use tickshard_proto::{PlayerId, Time};

use crate::tools::bots::report::Failures;

/// The second that the rules allow, and one more for the way there and back.
pub const GRACE: Duration = Duration::from_secs(2);
/// Thirteen seconds of one bot's reports.
const HISTORY: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub struct Spot {
    pub point: Point,
    facing: Option<Facing>,
    stopped: bool,
}

impl From<&Motion> for Spot {
    fn from(Motion { position: [x, y, z], facing, stopped, .. }: &Motion) -> Self {
        Self {
            point: Point::round(Vector { x: *x, y: *y, z: *z }).unwrap_or_default(),
            facing: Facing::round(*facing),
            stopped: *stopped,
        }
    }
}

/// Someone in a bot's view.
pub struct Seen {
    pub player: PlayerId,
    pub since: Time,
    /// The number of the first of its reports that the viewer has not had.
    pub unheard: usize,
    /// The last audit found this sight wrong, so it should have ended by the next.
    pub suspect: bool,
}

#[derive(Default)]
pub struct Record {
    /// `None` while the bot is not in a scene.
    pub line: Option<u32>,
    /// It has begun to log in, and does not know yet where it will stand.
    arriving: bool,
    /// Its client has vanished, and the server keeps it in the scene, standing, for a while.
    pub lingers: bool,
    /// When it last changed cell, came or went.
    pub stirred: Time,
    /// The latest of its reports, and how many came before them.
    reports: VecDeque<(Spot, Time)>,
    forgotten: usize,
    pub view: Vec<Seen>,
    /// When its view was last full, and last at least, and at most, half full.
    pub last_full: Time,
    pub last_half_or_more: Time,
    pub last_half_or_less: Time,
}

impl Record {
    pub fn position(&self) -> Point {
        self.reports.back().map_or(Point::default(), |(spot, _)| spot.point)
    }

    /// When the report with this number was sent, or one that is no older.
    pub fn sent_at(&self, number: usize) -> Option<Time> {
        self.reports.get(number.saturating_sub(self.forgotten)).map(|&(_, at)| at)
    }

    /// Whether one of its last few reports, of which a draining server may have missed some, has it there.
    pub fn stood_at(&self, motion: &Motion) -> bool {
        self.reports.iter().rev().take(5).any(|(spot, _)| spot.point == Spot::from(motion).point)
    }

    pub fn sees(&self, player: PlayerId) -> bool {
        self.view.iter().any(|seen| seen.player == player)
    }
}

pub struct Ledger {
    pub first_player: PlayerId,
    /// `None` where everyone sees everyone.
    pub grid: Option<(i32, i32)>,
    /// In a quadtree scene. Its `grid` is then of cells so small that all in reach are surely in range.
    radius: Option<i32>,
    pub cap: usize,
    pub records: Vec<Record>,
    pub errors: Failures,
    pub max_view: usize,
}

impl Ledger {
    pub fn new(first_player: PlayerId, bots: usize) -> Self {
        let records = (0..bots).map(|_| Record::default()).collect();
        Self {
            first_player,
            grid: None,
            radius: None,
            cap: usize::MAX,
            records,
            errors: Failures::default(),
            max_view: 0,
        }
    }

    pub fn player(&self, bot: usize) -> PlayerId {
        PlayerId(self.first_player.0 + bot as u64)
    }

    /// `None` for a player who is not one of the bots.
    pub fn bot(&self, player: PlayerId) -> Option<usize> {
        Some(player.0.wrapping_sub(self.first_player.0) as usize)
            .filter(|&it| it < self.records.len())
    }

    pub fn cell(&self, point: Point) -> [i32; 2] {
        self.grid.map_or([0; 2], |(size, _)| [point.x.div_euclid(size), point.z.div_euclid(size)])
    }

    /// Whether two bots are in range, if each may be `margin` from where it reported.
    pub fn in_range(&self, a: usize, b: usize, margin: i32) -> bool {
        let (a, b) = (&self.records[a], &self.records[b]);
        if let Some(radius) = self.radius.filter(|_| margin > 0) {
            return a.line == b.line
                && a.position().distance_squared(b.position())
                    <= i64::from(radius + radius / 10 + margin).pow(2);
        }
        let cell = |it: &Record, by| self.cell(it.position().plus(Point { x: by, y: 0, z: by }));
        let reach = self.grid.map_or(0, |(_, reach)| reach);
        let within =
            |a, b| (0..2).all(|axis| cell(a, -margin)[axis] - cell(b, margin)[axis] <= reach);
        a.line == b.line && within(a, b) && within(b, a)
    }

    pub fn arriving(&mut self, bot: usize) {
        self.records[bot].arriving = true;
    }

    pub fn placed(&mut self, now: Time, bot: usize, line: u32, interest: Interest, spawn: &Motion) {
        (self.grid, self.radius, self.cap) = match interest {
            Interest::Grid { cell_size, reach, view_cap, .. } => {
                (Some((hundredths(cell_size).max(1), reach as i32)), None, view_cap)
            }
            Interest::Radius { radius, view_cap, .. } => {
                (Some((hundredths(radius / 2.83).max(1), 1)), Some(hundredths(radius)), view_cap)
            }
            _ => (None, None, usize::MAX),
        };
        let record = &mut self.records[bot];
        (record.line, record.arriving, record.lingers, record.stirred) =
            (Some(line), false, false, now);
        record.reports.push_back((spawn.into(), now));
    }

    pub fn gone(&mut self, now: Time, bot: usize) {
        let record = &mut self.records[bot];
        (record.line, record.lingers, record.stirred) = (None, false, now);
        record.view.clear();
    }

    pub fn vanished(&mut self, now: Time, bot: usize) {
        self.gone(now, bot);
        self.records[bot].lingers = true;
    }

    pub fn reported(&mut self, now: Time, bot: usize, motion: &Motion) {
        let spot = Spot::from(motion);
        let changed_cell = self.cell(spot.point) != self.cell(self.records[bot].position());
        let record = &mut self.records[bot];
        if changed_cell {
            record.stirred = now;
        }
        if record.reports.back().is_none_or(|&(last, _)| last != spot) {
            record.reports.push_back((spot, now));
        }
        while record.reports.len() > HISTORY {
            record.reports.pop_front();
            record.forgotten += 1;
        }
    }

    pub fn appeared(&mut self, now: Time, bot: usize, player: PlayerId, motion: &Motion) {
        let mut unheard = 0;
        if let Some(other) = self.bot(player).map(|other| &self.records[other]) {
            let found = other.reports.iter().rposition(|&(spot, _)| spot == motion.into());
            let index =
                if other.arriving || other.lingers { Some(other.reports.len()) } else { found };
            unheard = other.forgotten + index.map_or(0, |index| index + 1);
            if index.is_none() {
                self.errors.add(format_args!("bot {bot} saw {player} appear where it never was"));
            }
        }
        if self.records[bot].sees(player) || player == self.player(bot) {
            self.errors.add(format_args!("bot {bot} saw {player} appear a second time"));
        }
        self.note_size(now, bot);
        self.records[bot].view.push(Seen { player, since: now, unheard, suspect: false });
        self.note_size(now, bot);
        let size = self.records[bot].view.len();
        self.max_view = self.max_view.max(size);
        if size > self.cap {
            self.errors.add(format_args!("bot {bot} sees {size}, which is over the cap"));
        }
    }

    /// Returns when the move was reported.
    pub fn moved(&mut self, bot: usize, player: PlayerId, motion: &Motion) -> Option<Time> {
        let (other, spot) = (&self.records[self.bot(player)?], Spot::from(motion));
        let slot = self.records[bot]
            .view
            .iter()
            .position(|seen| seen.player == player)
            .filter(|_| !other.lingers)?;
        let start = self.records[bot].view[slot].unheard.saturating_sub(other.forgotten);
        let unheard = || other.reports.iter().skip(start);
        let Some((skipped, &(_, sent))) = unheard().enumerate().find(|(_, it)| it.0 == spot) else {
            self.errors
                .add(format_args!("bot {bot} saw {player} move where it had not, or back in time"));
            return None;
        };
        if !spot.stopped && unheard().take(skipped).any(|(spot, _)| spot.stopped) {
            self.errors.add(format_args!("bot {bot} missed a stop of {player}"));
        }
        self.records[bot].view[slot].unheard = other.forgotten + start + skipped + 1;
        Some(sent)
    }

    pub fn left(&mut self, now: Time, bot: usize, player: PlayerId) {
        self.note_size(now, bot);
        self.records[bot].view.retain(|seen| seen.player != player);
        self.note_size(now, bot);
        let Some(other) = self.bot(player) else { return };
        self.note_size(now, other);
        // Only a full view swaps, and neither of these was anywhere near full.
        let calm =
            |it: &Record| it.line.is_some() && now - it.stirred.max(it.last_half_or_more) > GRACE;
        if calm(&self.records[bot]) && calm(&self.records[other]) && self.in_range(bot, other, 0) {
            self.errors
                .add(format_args!("bot {bot} lost sight of {player}, who is still in range"));
        }
    }

    pub fn note_size(&mut self, now: Time, bot: usize) {
        let (record, cap) = (&mut self.records[bot], self.cap);
        let size = record.view.len();
        for (holds, last) in [
            (size >= cap, &mut record.last_full),
            (size >= cap / 2, &mut record.last_half_or_more),
            (size <= cap / 2, &mut record.last_half_or_less),
        ] {
            if holds {
                *last = now;
            }
        }
    }
}
