//! The checks on a client's report of its own position.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::limits::{COORDINATE, PATH_POINTS};
use tickshard_proto::moves::{Facing, Motion, Point, hundredths};
use tickshard_proto::wire::{self, Reason};

use crate::config::SceneSettings;

/// Clocks differ, and positions are rounded.
const TOLERANCE: f64 = 1.05;
/// The walking that can be saved up while reports keep coming. It covers the network's jitter.
const SAVINGS: Duration = Duration::from_secs(2);
/// A longer gap between reports may be a stalled network, whose reports will come in a burst.
const GAP: Duration = Duration::from_millis(1500);
/// The longest stall that a stream survives.
const LONGEST_STALL: Duration = Duration::from_secs(30);

/// The motion that a report gives, if all its numbers are sound.
pub fn read(report: wire::Report, settings: &SceneSettings) -> Result<Motion, Reason> {
    if report.path.len() > PATH_POINTS {
        return Err(Reason::TooLarge);
    }
    let inside = |vector| {
        Point::round(vector).filter(|&it| settings.bounds.contain(it)).ok_or(Reason::OutOfBounds)
    };
    let position = inside(report.position.unwrap_or_default())?;
    let facing = Facing::round(report.facing).ok_or(Reason::OutOfBounds)?;
    let path = report.path.into_iter().map(inside).collect::<Result<Vec<_>, _>>()?;
    if !(0.0..=COORDINATE).contains(&report.speed) {
        return Err(Reason::OutOfBounds);
    }
    let speed = if path.is_empty() { 0 } else { hundredths(report.speed) as u32 };
    if settings.top_speed.is_some_and(|top| f64::from(speed) > top * TOLERANCE) {
        return Err(Reason::TooFast);
    }
    Ok(Motion { position, facing, stopped: report.stopped, path, speed })
}

/// Holds a player to the top speed, by charging each step the time that it must have taken.
pub struct Odometer {
    /// The time up to which the player's steps are paid for. It never passes the present.
    walked_until: Time,
    last_report: Time,
    /// Until then, the time saved during a gap can still be spent.
    burst_until: Time,
}

impl Odometer {
    pub fn new(now: Time) -> Self {
        Self { walked_until: now, last_report: now, burst_until: now }
    }

    /// Whether a step from `from` to `to` is possible by `now`. Only then is it charged.
    pub fn step(&mut self, now: Time, from: Point, to: Point, top_speed: f64) -> bool {
        let gap = now - std::mem::replace(&mut self.last_report, now);
        let mut saved = now - self.walked_until;
        if now >= self.burst_until || gap > GAP {
            saved = saved.min(SAVINGS + gap);
        }
        saved = saved.min(LONGEST_STALL);
        if gap > GAP {
            self.burst_until = now + SAVINGS;
        }
        let seconds = (from.distance_squared(to) as f64).sqrt() / (top_speed * TOLERANCE);
        let left = Duration::try_from_secs_f64(seconds).ok().and_then(|it| saved.checked_sub(it));
        self.walked_until = Time::ZERO + (now - Time::ZERO).saturating_sub(left.unwrap_or(saved));
        left.is_some()
    }
}
