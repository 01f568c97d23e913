//! Where to draw those in view. Moves come only a few times a second, and a whole walk can come as
//! one move, so each character glides to its latest position and then walks its path.

use std::collections::BTreeMap;
use std::time::Duration;

use super::event::Event;
use super::types::{Motion, Position, Who};
use crate::Time;

const TICK_HZ: u32 = 30;
/// How long a move is taken to have lasted if the move before it does not tell. It is the time
/// between two sends of a scene with the default `send_hz`.
const USUAL_INTERVAL: Duration = Duration::from_millis(100);
/// A moving player reports at least once a second, so one who was silent for longer has stood.
const LONGEST_INTERVAL: Duration = Duration::from_millis(1500);
/// A move can come this much early or late without changing its character's speed.
const JITTER: Duration = Duration::from_millis(60);
const DEFAULT_SNAP_DISTANCE: f32 = 20.0;

/// Where to draw someone in view.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Pose {
    pub position: Position,
    /// The direction that the character faces, in degrees. On a path, that is the way it walks: 0
    /// along z, and 90 along x.
    pub facing: f32,
    /// Whether the position is changing, which suits a walking animation.
    pub moving: bool,
}

/// It follows the events as the game takes them, so it has exactly those whom the game knows of.
pub(super) struct Interpolator {
    tracks: BTreeMap<Who, Track>,
    /// The latest time that the client was given.
    pub now: Time,
    pub snap_distance: f32,
}

impl Interpolator {
    pub fn new(now: Time) -> Self {
        Self { tracks: BTreeMap::new(), now, snap_distance: DEFAULT_SNAP_DISTANCE }
    }

    pub fn on_event(&mut self, event: &Event) {
        match event {
            Event::Placed { .. } => self.tracks.clear(),
            Event::Appeared { who, motion, tick, .. } => {
                self.tracks.insert(*who, Track::new(self.now, motion, *tick));
            }
            Event::Moved { who, motion, tick, .. } => {
                if let Some(track) = self.tracks.get_mut(who) {
                    track.on_move(self.now, motion, *tick, self.snap_distance);
                }
            }
            Event::Left { who, .. } => _ = self.tracks.remove(who),
            _ => {}
        }
    }

    pub fn pose(&self, now: Time, who: Who) -> Option<Pose> {
        self.tracks.get(&who).map(|track| track.pose(now))
    }

    pub fn poses(&self, now: Time) -> impl Iterator<Item = (Who, Pose)> {
        self.tracks.iter().map(move |(&who, track)| (who, track.pose(now)))
    }
}

/// One character's way. It leaves `from` at `began`, is where `motion` says at `due`, and walks the
/// motion's path from then on.
struct Track {
    from: Pose,
    began: Time,
    due: Time,
    motion: Motion,
    /// The scene's tick at which `motion` was sent.
    tick: u64,
}

impl Track {
    fn new(now: Time, motion: &Motion, tick: u64) -> Self {
        let due = now + USUAL_INTERVAL + JITTER;
        Self { from: start_of(motion), began: now, due, motion: motion.clone(), tick }
    }

    fn on_move(&mut self, now: Time, motion: &Motion, tick: u64, snap_distance: f32) {
        let elapsed = Duration::from_secs(tick.saturating_sub(self.tick)) / TICK_HZ;
        let was_stepping = !self.motion.stopped && self.motion.path.is_empty();
        let interval =
            if was_stepping && elapsed <= LONGEST_INTERVAL { elapsed } else { USUAL_INTERVAL };
        // Moves are due as far apart as they were sent, which hides the network's jitter. The
        // bounds make the glide last until the next move, and keep the delay from building up.
        let due = (self.due + elapsed).clamp(now + interval, now + interval + 2 * JITTER);
        let drawn = self.pose(now);
        let is_teleport = distance(drawn.position, motion.position) > snap_distance;
        let from = if is_teleport { start_of(motion) } else { drawn };
        *self = Self { from, began: now, due, motion: motion.clone(), tick };
    }

    fn pose(&self, now: Time) -> Pose {
        let now = now.max(self.began);
        if now >= self.due {
            return walk(&self.motion, now - self.due);
        }
        let (from, to) = (self.from, &self.motion);
        let share = (now - self.began).div_duration_f32(self.due - self.began);
        let turn = (to.facing - from.facing + 180.0).rem_euclid(360.0) - 180.0;
        Pose {
            position: between(from.position, to.position, share),
            facing: (from.facing + turn * share).rem_euclid(360.0),
            moving: from.position != to.position,
        }
    }
}

fn start_of(motion: &Motion) -> Pose {
    Pose { position: motion.position, facing: motion.facing, moving: false }
}

/// Walks a motion's path for a time, as the server walks an NPC's.
fn walk(motion: &Motion, time: Duration) -> Pose {
    let mut pose = start_of(motion);
    if motion.stopped || motion.speed <= 0.0 {
        return pose;
    }
    let mut left = motion.speed * time.as_secs_f32();
    for &point in &motion.path {
        let [x, z] = [0, 2].map(|axis| point[axis] - pose.position[axis]);
        if (x, z) != (0.0, 0.0) {
            pose.facing = x.atan2(z).to_degrees().rem_euclid(360.0);
        }
        let length = distance(pose.position, point);
        if left < length {
            let position = between(pose.position, point, left / length);
            return Pose { position, moving: true, ..pose };
        }
        (pose.position, left) = (point, left - length);
    }
    pose
}

fn between(from: Position, to: Position, share: f32) -> Position {
    [0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * share)
}

fn distance(from: Position, to: Position) -> f32 {
    let [x, y, z] = [to[0] - from[0], to[1] - from[1], to[2] - from[2]];
    (x * x + y * y + z * z).sqrt()
}

#[cfg(test)]
mod tests {
    use tickshard_proto::wire;

    use super::*;
    use crate::{NpcId, PlayerId};

    const WHO: Who = Who::Player(PlayerId(7));

    fn at(millis: u64) -> Time {
        Time::ZERO + Duration::from_millis(millis)
    }

    fn appeared(who: Who, motion: Motion) -> Event {
        Event::Appeared { who, profile: Default::default(), motion, entered: true, tick: 0 }
    }

    fn seeing(motion: Motion) -> Interpolator {
        let mut view = Interpolator::new(Time::ZERO);
        view.on_event(&appeared(WHO, motion));
        view
    }

    fn hear(view: &mut Interpolator, millis: u64, tick: u64, motion: Motion) {
        view.now = at(millis);
        view.on_event(&Event::Moved { who: WHO, motion, tick });
    }

    #[track_caller]
    fn assert_pose(view: &Interpolator, millis: u64, (position, facing, moving): Expected) {
        let pose = view.pose(at(millis), WHO).unwrap();
        let is_near =
            distance(pose.position, position) < 0.01 && (pose.facing - facing).abs() < 0.1;
        assert!(is_near && pose.moving == moving, "at {millis} ms: {pose:?}");
    }

    type Expected = (Position, f32, bool);

    /// A player runs along x at 10 units a second, and is sent every `interval` ms. Its nth move
    /// takes `delay(n)` ms longer than its appearance did. Returns its x at every 10 ms.
    fn run(interval: u64, delay: impl Fn(u64) -> u64) -> Vec<f32> {
        let (mut view, mut next) = (seeing(Motion::moving([0.0; 3], 90.0)), 1);
        let frames = (0..8000).step_by(10).map(|millis| {
            while next * interval + delay(next) <= millis {
                let sent = next * interval;
                let motion = Motion::moving([sent as f32 / 100.0, 0.0, 0.0], 90.0);
                hear(&mut view, millis, sent * 30 / 1000, motion);
                next += 1;
            }
            view.pose(at(millis), WHO).unwrap().position[0]
        });
        frames.collect()
    }

    fn is_steady(xs: &[f32]) -> bool {
        xs.windows(2).all(|pair| (pair[1] - pair[0] - 0.1).abs() < 0.005)
    }

    #[test]
    fn a_runner_keeps_its_speed_through_jitter() {
        let xs = run(100, |nth| [0, 50, 10, 60, 30][nth as usize % 5]);
        assert!(is_steady(&xs[100..]));
        assert!((xs[500] - 48.4).abs() < 0.01, "it is 160 ms behind");
    }

    #[test]
    fn a_runner_who_is_sent_once_a_second_never_stands() {
        assert!(is_steady(&run(1000, |_| 0)[100..]));
    }

    #[test]
    fn a_runner_waits_out_a_stall_and_then_catches_up_without_a_leap() {
        let xs = run(100, |nth| if (21..30).contains(&nth) { 3000 - nth * 100 } else { 0 });
        assert_eq!(xs[220..300], [20.0; 80]);
        assert!(xs.windows(2).all(|pair| (0.0..0.5).contains(&(pair[1] - pair[0]))));
        assert!(is_steady(&xs[500..]) && (xs[500] - 47.8).abs() < 0.01);
    }

    #[test]
    fn a_step_after_a_long_rest_is_quick_and_turns_the_short_way() {
        for rest in [Motion::stopped([0.0; 3], 350.0), Motion::moving([0.0; 3], 350.0)] {
            let mut view = seeing(rest);
            hear(&mut view, 60_000, 1800, Motion::stopped([2.0, 0.0, 0.0], 30.0));
            assert_pose(&view, 0, ([0.0; 3], 350.0, true));
            assert_pose(&view, 60_080, ([1.0, 0.0, 0.0], 10.0, true));
            assert_pose(&view, 60_160, ([2.0, 0.0, 0.0], 30.0, false));
        }
    }

    #[test]
    fn a_path_is_walked_round_its_corners_to_its_end() {
        let path = vec![[0.0; 3], [-4.0, 0.0, 0.0], [-4.0, 2.0, 0.0], [-4.0, 2.0, 2.0]];
        let view = seeing(Motion::moving([0.0; 3], 270.0).along(path, 2.0));
        assert_pose(&view, 1160, ([-2.0, 0.0, 0.0], 270.0, true));
        assert_pose(&view, 2660, ([-4.0, 1.0, 0.0], 270.0, true));
        assert_pose(&view, 3660, ([-4.0, 2.0, 1.0], 0.0, true));
        assert_pose(&view, 99_000, ([-4.0, 2.0, 2.0], 0.0, false));
    }

    #[test]
    fn a_move_ends_a_path_where_it_says() {
        let mut view = seeing(Motion::moving([0.0; 3], 0.0).along(vec![[0.0, 0.0, 90.0]], 10.0));
        hear(&mut view, 1000, 30, Motion::stopped([0.0, 0.0, 10.0], 0.0));
        assert_pose(&view, 1000, ([0.0, 0.0, 8.4], 0.0, true));
        assert_pose(&view, 1100, ([0.0, 0.0, 9.4], 0.0, true));
        assert_pose(&view, 5000, ([0.0, 0.0, 10.0], 0.0, false));
    }

    #[test]
    fn a_path_is_not_walked_with_no_speed_or_after_a_stop() {
        let (still, stopped) = (Motion::moving([0.0; 3], 5.0), Motion::stopped([0.0; 3], 5.0));
        for (motion, speed) in [(still, 0.0), (stopped, 1.0)] {
            let view = seeing(motion.along(vec![[9.0; 3]], speed));
            assert_pose(&view, 1000, ([0.0; 3], 5.0, false));
        }
    }

    #[test]
    fn a_move_beyond_the_snap_distance_is_a_teleport() {
        let mut view = seeing(Motion::stopped([0.0; 3], 0.0));
        hear(&mut view, 100, 3, Motion::stopped([21.0, 0.0, 0.0], 0.0));
        assert_pose(&view, 100, ([21.0, 0.0, 0.0], 0.0, false));
        view.snap_distance = 30.0;
        hear(&mut view, 200, 6, Motion::stopped([0.0; 3], 0.0));
        assert_pose(&view, 280, ([10.5, 0.0, 0.0], 0.0, true));
    }

    #[test]
    fn no_tick_from_a_broken_server_holds_a_character_back() {
        let mut view = seeing(Motion::moving([0.0; 3], 0.0));
        for (x, tick) in [(1.0, u64::MAX), (2.0, 0), (3.0, 0)] {
            let millis = x as u64 * 1000;
            hear(&mut view, millis, tick, Motion::moving([x, 0.0, 0.0], 0.0));
            assert_pose(&view, millis + 220, ([x, 0.0, 0.0], 0.0, false));
        }
    }

    #[test]
    fn a_leave_forgets_one_and_a_placement_forgets_all_but_a_jump_nobody() {
        let (mut view, npc) = (seeing(Motion::default()), Who::Npc(NpcId(7)));
        let mut after = |event| {
            view.on_event(&event);
            Vec::from_iter(view.poses(Time::ZERO).map(|(who, _)| who))
        };
        let placed = |jump| Event::placed(wire::Placed { jump, ..Default::default() });
        assert_eq!(after(appeared(npc, Motion::default())), [WHO, npc]);
        assert_eq!(after(placed(true)), [WHO, npc]);
        assert_eq!(after(Event::Left { who: WHO, exited: true }), [npc]);
        assert_eq!(after(placed(false)), []);
    }
}
