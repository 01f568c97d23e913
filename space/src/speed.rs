//! Holding a client that moves itself to a top speed.
//!
//! There are two checks, because the clients' moves are timed differently. A scene's client reports
//! when it likes, so its steps are measured against the server's clock. An arena's client sends one
//! command for each tick, so each step has the time of exactly one tick.

use std::time::Duration;

use glam::{Vec2, Vec3};
use serde::{Deserialize, Serialize};
use tickshard_proto::Time;

/// Checks a scene's reports, by charging each step the time that it takes at the top speed.
#[derive(Clone, Copy)]
pub struct ReportSpeedCheck {
    /// The player's steps are paid for up to this time, which never passes the present.
    walked_until: Time,
    last_report: Time,
    /// Until this time, the player may still spend what it saved during a gap between reports.
    burst_until: Time,
}

impl ReportSpeedCheck {
    /// A player may be this much faster than the top speed, as clocks differ and points are
    /// rounded.
    pub const TOLERANCE: f64 = 1.05;
    /// How much walking time a player can save while its reports keep coming, to cover jitter.
    const SAVINGS: Duration = Duration::from_secs(2);
    /// A longer gap between reports may be a stalled network, whose reports will come in a burst.
    const GAP: Duration = Duration::from_millis(1500);
    /// The longest stall that a stream survives.
    const LONGEST_STALL: Duration = Duration::from_secs(30);

    /// Starts with no time saved.
    pub fn new(now: Time) -> Self {
        Self { walked_until: now, last_report: now, burst_until: now }
    }

    /// Whether the player can have made a step of `length` hundredths by `now`, at `top_speed`
    /// hundredths a second. Only a step that is possible is charged.
    pub fn step(&mut self, now: Time, length: f64, top_speed: f64) -> bool {
        let gap = now - std::mem::replace(&mut self.last_report, now);
        let mut saved = now - self.walked_until;
        if now >= self.burst_until || gap > Self::GAP {
            saved = saved.min(Self::SAVINGS + gap);
        }
        saved = saved.min(Self::LONGEST_STALL);
        if gap > Self::GAP {
            self.burst_until = now + Self::SAVINGS;
        }
        let seconds = length / (top_speed * Self::TOLERANCE);
        let cost = Duration::try_from_secs_f64(seconds).ok();
        let left = cost.and_then(|cost| saved.checked_sub(cost));
        self.walked_until = Time::ZERO + (now - Time::ZERO).saturating_sub(left.unwrap_or(saved));
        left.is_some()
    }
}

/// Checks the positions in an arena's commands, over the ground and in height separately.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CommandSpeedCheck {
    /// How far the last step went beyond what was allowed. The next step has that much less, so
    /// the allowance for rounding cannot add up.
    excess: Vec2,
}

impl CommandSpeedCheck {
    /// A client may be this much faster than its top speeds.
    const TOLERANCE: f32 = 1.02;
    /// One step may also be longer by this many units, because positions are rounded.
    const ROUNDING: f32 = 0.02;

    /// Whether a step is possible in so many `seconds`. The `top_speeds` are in units a second,
    /// over the ground and up or down. Only a step that is possible is charged.
    pub fn step(&mut self, from: Vec3, to: Vec3, top_speeds: [f32; 2], seconds: f32) -> bool {
        let allowed = Vec2::from(top_speeds) * seconds * Self::TOLERANCE - self.excess;
        let left = allowed - Vec2::new((to - from).with_y(0.0).length(), (to.y - from.y).abs());
        let is_possible = left.cmpge(Vec2::splat(-Self::ROUNDING)).all();
        if is_possible {
            self.excess = (-left).max(Vec2::ZERO);
        }
        is_possible
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a player whose top speed is one unit a second can have walked so many units.
    fn walks(check: &mut ReportSpeedCheck, millis: u64, units: i32) -> bool {
        check.step(Time::ZERO + Duration::from_millis(millis), f64::from(units) * 100.0, 100.0)
    }

    #[test]
    fn a_player_who_stands_and_reports_saves_only_a_little_time() {
        let mut check = ReportSpeedCheck::new(Time::ZERO);
        assert!((1..=10).all(|second| walks(&mut check, second * 1000, 0)));
        assert!(!walks(&mut check, 11_000, 4));
        assert!(walks(&mut check, 11_000, 2));
        assert!(!walks(&mut check, 11_000, 1));
    }

    #[test]
    fn the_reports_of_a_stall_may_come_in_one_burst() {
        let mut check = ReportSpeedCheck::new(Time::ZERO);
        assert!((0..10).all(|report| walks(&mut check, 10_000 + report, 1)));
        assert!(!walks(&mut check, 10_010, 1));
    }

    #[test]
    fn the_allowance_for_rounding_does_not_add_up_over_commands() {
        let mut check = CommandSpeedCheck::default();
        let mut step = |to| check.step(Vec3::ZERO, to, [1.0, 0.0], 1.0);
        assert!(step(Vec3::X * 1.035));
        assert!(!step(Vec3::X * 1.035));
        assert!(step(Vec3::X));
        assert!(!step(Vec3::Y * 0.1));
    }
}
