//! A scene: players report where they are, and each is told about those whom it sees.
//!
//! A state machine with no sockets or clock. It depends on `spatial`, and knows nothing of streams.

mod character;
mod delivery;
mod entry;
mod figure;
mod mailbox;
mod map;
mod members;
mod npcs;
mod post;
mod profile;
mod report;
mod views;

use std::sync::Arc;

use ahash::AHashMap;
use tickshard_proto::moves::{Motion, Point};
use tickshard_proto::wire::{self, Reason};
use tickshard_proto::{PlayerId, Time};

pub use character::{Character, Landing, Pose};
pub use delivery::Scratch;
pub use mailbox::{Author, DeliveryReport, PostId, Undelivered};
pub use map::Map;
pub use members::MemberId;
pub use npcs::MOST_NPCS;
pub use profile::Profile;
pub use tickshard_proto::TeamId;

use crate::base::timing::{BEAT_HZ, Bucket, Cadence, TICK_HZ};
use crate::config::{Bounds, SceneSettings};
use members::Members;
use npcs::Npcs;
use views::Views;

/// This many members are sent to together. That is half a beat of work, and a small scene
/// needs only one wake-up a send.
const GROUP: usize = 256;

pub struct Scene {
    settings: Arc<SceneSettings>,
    members: Members,
    by_player: AHashMap<PlayerId, MemberId>,
    views: Views,
    pub npcs: Npcs,
    addressed: Bucket,
    /// For the shard to pass on.
    pub fates: Vec<DeliveryReport>,
    ticks: Cadence,
    /// A send period has this many slices, over which the groups of members are dealt.
    slices: usize,
    sends: Cadence,
}

impl Scene {
    /// An empty scene whose first tick and send are due at `start`.
    pub fn new(settings: Arc<SceneSettings>, start: Time) -> Self {
        let (slices, views) = (BEAT_HZ / settings.send_hz, Views::new(settings.interest));
        Self {
            members: Members::default(),
            by_player: AHashMap::new(),
            npcs: Npcs::new(views.range),
            views,
            addressed: Bucket::default(),
            fates: Vec::new(),
            ticks: Cadence::new(start, TICK_HZ),
            slices: slices as usize,
            sends: Cadence::new(start, settings.send_hz * slices),
            settings,
        }
    }

    pub fn settings(&self) -> &SceneSettings {
        &self.settings
    }

    pub fn bounds(&self) -> &Bounds {
        &self.settings.bounds
    }

    /// In the order of their ids.
    pub fn players_near(&self, centre: Point, radius: i32) -> Vec<PlayerId> {
        let mut players = Vec::new();
        self.views.within(centre, radius, |id| players.push(self.members[id].character.player));
        players.sort_unstable();
        players
    }

    /// True if the member changed its position, or is walking a path.
    /// On a refusal its last good position stands, and its next send says so.
    pub fn report(
        &mut self,
        now: Time,
        id: MemberId,
        report: wire::Report,
    ) -> Result<bool, Reason> {
        let member = &mut self.members[id];
        // Its client had not yet heard of a correction, which puts this report right too.
        if report.corrections.is_some_and(|taken| taken != member.corrections) {
            return Ok(false);
        }
        let checked = report::read(report, &self.settings).and_then(|motion| {
            let (from, to) = (member.figure.motion.position, motion.position);
            match self.settings.top_speed {
                Some(top) if !member.odometer.step(now, from, to, top) => Err(Reason::TooFast),
                _ => Ok(motion),
            }
        });
        let motion = checked.inspect_err(|&reason| {
            member.correction = Some(reason);
            member.corrections = member.corrections.wrapping_add(1);
        })?;
        let walks = !motion.stopped && !motion.path.is_empty();
        let moved = walks || motion.position != member.figure.motion.position;
        self.set_motion(id, motion);
        Ok(moved)
    }

    fn set_motion(&mut self, id: MemberId, motion: Motion) {
        let position = motion.position;
        if self.members.set_motion(id, motion) {
            self.views.stir(id);
            self.views.relocate(id, position);
        }
    }

    /// When the next tick or send is due.
    pub fn due(&self) -> Time {
        self.ticks.due().min(self.sends.due())
    }

    /// Runs the tick, if one is due, and returns when it was due. Missed ticks are not made up.
    pub fn tick(&mut self, now: Time) -> Option<Time> {
        let due = Some(self.ticks.due()).filter(|&due| due <= now)?;
        self.views.tick(self.ticks.step());
        self.ticks.advance(1);
        self.ticks.skip_to(now);
        Some(due)
    }

    /// Lists the members whose send is due, with their views up to date.
    pub fn take_due_members(&mut self, now: Time, due: &mut Vec<MemberId>) {
        self.views.settle();
        let groups = self.members.span().div_ceil(GROUP);
        // One round at most: after a stall, everyone is sent to once.
        let round_end = self.sends.step() + self.slices as u64;
        while self.sends.due() <= now && self.sends.step() < round_end {
            let slice = (self.sends.step() % self.slices as u64) as usize;
            for group in (slice..groups).step_by(self.slices) {
                let ids = (group * GROUP..(group + 1) * GROUP).map(|id| MemberId(id as u32));
                due.extend(ids.filter(|&id| self.members.contains(id) && self.may_have_news(id)));
            }
            self.sends.advance(if slice + 1 < groups { 1 } else { (self.slices - slice) as u64 });
        }
        self.sends.skip_to(now);
    }
}
