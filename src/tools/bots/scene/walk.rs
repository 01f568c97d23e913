//! Decides where bots walk: at random, or along the paths of a recorded crowd.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::Duration;

use tickshard_client::scene::{Motion, Position};
use tickshard_proto::ZoneId;
use tickshard_proto::moves::{Point, units};
use tickshard_proto::wire::Vector;
use tickshard_space::Bounds;
use tickshard_space::map::{Doors, Map};

use crate::base::text::{self, FileError, Layout, Table};
use crate::config::{Config, Interest, SceneSettings};

/// The bots' speed, in units a second.
const SPEED: f32 = 5.0;
/// Bots are packed so densely that this many times the view cap are in range of each. That fills
/// the view of a bot in a corner too.
const CAPS_IN_RANGE: f32 = 4.0;

/// The settings of the scene that bots walk.
pub fn first_scene(config: &Config, zone: ZoneId) -> &SceneSettings {
    config.tables.scene(zone, config.tables.first()).expect("the first scene exists")
}

/// The rectangle in which bots roam, as x and z.
#[derive(Clone)]
pub struct RoamArea {
    map: Option<Map>,
    min: [f32; 2],
    max: [f32; 2],
    speed: f32,
    /// If the scene has no top speed, bots get from the spawn to their first point by a jump to each
    /// corner of the way.
    may_jump: bool,
}

impl RoamArea {
    pub fn new(scene: &SceneSettings, players: usize) -> Self {
        let in_line = players.min(scene.capacity as usize) as f32;
        let half = |range: f32, view_cap: usize| {
            range * (in_line / (CAPS_IN_RANGE * view_cap as f32)).sqrt() / 2.0
        };
        let half = match scene.interest {
            Interest::Whole => f32::MAX,
            Interest::Grid { cell_size, reach, view_cap } => {
                half(units(cell_size * (2 * reach + 1)), view_cap)
            }
            Interest::Quadtree { radius, view_cap } => {
                half(units(radius) * std::f32::consts::PI.sqrt(), view_cap)
            }
        };
        let flat = |point: Point| [units(point.x), units(point.z)];
        let extent = scene.ground.map().unwrap_or(Map::blank()).mesh().extent();
        let bounds = scene
            .ground
            .bounds
            .intersection(Bounds { min: extent.low.point(0), max: extent.high.point(0) });
        let (spawn, min, max) = (flat(scene.spawn), flat(bounds.min), flat(bounds.max));
        Self {
            map: scene.ground.map().cloned(),
            min: [0, 1].map(|axis| min[axis].max(spawn[axis] - half)),
            max: [0, 1].map(|axis| max[axis].min(spawn[axis] + half)),
            speed: scene.top_speed.map_or(SPEED, |top| SPEED.min(top as f32 / 100.0 * 0.8)),
            may_jump: scene.top_speed.is_none(),
        }
    }

    /// The corners of the way to a random point. On a map, there may be no such way.
    fn random_way(&self, from: Position, random: &mut fastrand::Rng) -> VecDeque<Position> {
        let [x, z] =
            [0, 1].map(|axis| self.min[axis] + (self.max[axis] - self.min[axis]) * random.f32());
        let Some(map) = &self.map else { return [[x, 0.0, z]].into() };
        let ends = [from, [x, from[1], z]]
            .map(|end| map.place(Point::round(end.into()).unwrap_or_default()));
        let path = map.path(Doors::OPEN, ends).map(|path| map.mesh().drape(path));
        path.into_iter().flatten().skip(1).map(|place| map.mesh().point(place).into()).collect()
    }
}

/// The path of one recorded walker. Each sample is the seconds since the recording's start, and a
/// position.
pub struct Track(Vec<(f64, Position)>);

impl Track {
    pub fn enters(&self) -> Duration {
        Duration::from_secs_f64(self.0[0].0)
    }

    pub fn exits(&self) -> Duration {
        Duration::from_secs_f64(self.0[self.0.len() - 1].0)
    }

    fn motion(&self, elapsed: Duration) -> Motion {
        let time = elapsed.as_secs_f64();
        let next = self.0.partition_point(|&(at, _)| at <= time).clamp(1, self.0.len());
        let (then, from) = self.0[next - 1];
        match self.0.get(next).filter(|(_, to)| *to != from) {
            Some(&(at, to)) => between(from, to, ((time - then) / (at - then)).max(0.0) as f32),
            None => Motion::stopped(from, 0.0),
        }
    }
}

/// A recorded crowd, in the order in which its walkers enter.
pub struct Crowd(pub Vec<Track>);

impl Crowd {
    pub fn read(path: &Path, config: &Config, zone: ZoneId) -> Result<Self, FileError> {
        const COLUMNS: [&str; 4] = ["time", "id", "x", "z"];
        let layout = Layout {
            columns: &COLUMNS,
            looks_like_row: |table, row| {
                let has_place = table.has_number(row, "x") && table.has_number(row, "z");
                has_place && !table.cell(row, "id").is_empty()
            },
        };
        let mut table = Table::from_csv(path, &text::read(path)?, &layout)?;
        if let Some(error) = table.shape_errors(&COLUMNS, &COLUMNS).into_iter().next() {
            return Err(error);
        }
        table.learn_numbers(&["time", "x", "z"]);
        let (bounds, number) =
            (first_scene(config, zone).ground.bounds, |row, name| table.number(row, name));
        let mut walkers: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for row in &table.rows {
            let (time, x, z) =
                (number(row, "time")?, number(row, "x")? as f32, number(row, "z")? as f32);
            if table.cell(row, "id").is_empty() {
                return Err(table.error(row, "id", "expected the walker's id"));
            }
            if !Point::round(Vector { x, y: 0.0, z }).is_some_and(|point| bounds.contains(point)) {
                let problem = format!("with z = {z}, this is outside the scene");
                return Err(table.error(row, "x", &problem));
            }
            walkers.entry(table.cell(row, "id")).or_default().push((time, [x, 0.0, z], row));
        }

        let start = walkers.values().flatten().map(|sample| sample.0).min_by(f64::total_cmp);
        let start =
            start.ok_or_else(|| FileError::new(path, "there are no rows under the header"))?;
        let mut tracks = Vec::new();
        for mut samples in walkers.into_values() {
            samples.sort_by(|(left, ..), (right, ..)| left.total_cmp(right));
            samples.dedup_by_key(|&mut (time, position, _)| (time, position));
            if let Some(pair) = samples.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                let problem = "this walker is already somewhere else then";
                return Err(table.error(pair[1].2, "time", problem));
            }
            if let Some((.., row)) = samples.last().filter(|last| last.0 - start > 86_400.0) {
                let problem = "over a day after the first row; expected seconds";
                return Err(table.error(row, "time", problem));
            }
            tracks
                .push(Track(samples.into_iter().map(|(time, at, _)| (time - start, at)).collect()));
        }
        tracks.sort_by_key(Track::enters);
        Ok(Self(tracks))
    }
}

pub enum Walk {
    /// The bot walks to one random point after another, and stops at each.
    Roam { area: RoamArea, at: Position, way: VecDeque<Position>, jumps: bool },
    /// The bot follows a recorded walker.
    Follow(Track),
}

impl Walk {
    pub fn roam(area: RoamArea) -> Self {
        Self::Roam { area, at: [0.0; 3], way: VecDeque::new(), jumps: false }
    }

    /// Starts the walk, once the server has placed the bot at `spawn`.
    pub fn begin(&mut self, spawn: Position, random: &mut fastrand::Rng) {
        if let Self::Roam { area, at, way, jumps } = self {
            (*at, *way, *jumps) = (spawn, area.random_way(spawn, random), area.may_jump);
        }
    }

    /// Returns the bot's motion after one more `step`, when `elapsed` of the measurement has
    /// passed.
    pub fn advance(
        &mut self,
        step: Duration,
        elapsed: Duration,
        random: &mut fastrand::Rng,
    ) -> Motion {
        let (area, at, way, jumps) = match self {
            Self::Follow(track) => return track.motion(elapsed),
            Self::Roam { area, at, way, jumps } => (area, at, way, jumps),
        };
        let (mut motion, mut left) = (Motion::stopped(*at, 0.0), area.speed * step.as_secs_f32());
        while let Some(&to) = way.front().filter(|_| left > 0.0) {
            let leg = (to[0] - at[0]).hypot(to[2] - at[2]);
            let share = if *jumps { 1.0 } else { (left / leg).min(1.0) };
            motion = between(*at, to, share);
            (*at, left) = (motion.position, if *jumps { 0.0 } else { left - leg });
            way.drain(..usize::from(share == 1.0));
        }
        if way.is_empty() {
            (motion.stopped, *way, *jumps) = (true, area.random_way(*at, random), false);
        }
        motion
    }
}

fn between(from: Position, to: Position, share: f32) -> Motion {
    let facing = (to[0] - from[0]).atan2(to[2] - from[2]).to_degrees();
    Motion::moving([0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * share), facing)
}
