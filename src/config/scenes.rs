//! The scene table: `[[scenes]]`, and what zones override in it.

use std::collections::BTreeMap;

use serde::Deserialize;
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::{SceneId, ZoneId, wire};

use super::value::{Mistake, Within};

/// One scene's settings in one zone. Lengths are in hundredths of a unit.
#[derive(Clone, Copy)]
pub struct SceneSettings {
    pub interest: Interest,
    pub bounds: Bounds,
    pub capacity: u32,
    pub max_lines: u32,
    pub send_hz: u32,
    /// In hundredths a second.
    pub top_speed: Option<f64>,
    pub spawn: Point,
    pub spawn_facing: Facing,
}

/// Who sees whom.
#[derive(Clone, Copy)]
pub enum Interest {
    Whole,
    Grid { cell_size: i32, reach: i32, view_cap: usize },
}

/// A rectangle on the ground.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub min: Point,
    pub max: Point,
}

impl Bounds {
    pub fn contain(&self, point: Point) -> bool {
        (self.min.x..=self.max.x).contains(&point.x) && (self.min.z..=self.max.z).contains(&point.z)
    }
}

/// Every scene that the server can open.
#[derive(Clone)]
pub struct SceneTable {
    first: SceneId,
    /// With no zone: for every zone that overrides nothing.
    settings: BTreeMap<(SceneId, Option<ZoneId>), SceneSettings>,
}

impl SceneTable {
    /// Where a login that names no scene goes.
    pub fn first(&self) -> SceneId {
        self.first
    }

    pub fn get(&self, zone: ZoneId, scene: SceneId) -> Option<&SceneSettings> {
        self.settings.get(&(scene, Some(zone))).or_else(|| self.settings.get(&(scene, None)))
    }

    pub(super) fn new(rows: &[Row]) -> Result<Self, Mistake> {
        let mut table = Self { first: SceneId(0), settings: BTreeMap::new() };
        for (index, row) in rows.iter().enumerate().rev() {
            table.first = table.add(row).map_err(|it| it.under(&format!("scenes[{index}]")))?;
        }
        Ok(table)
    }

    fn add(&mut self, row: &Row) -> Result<SceneId, Mistake> {
        let missing = |key, example| Mistake::new(key, format!("missing; add `{key} = {example}`"));
        let id = SceneId(row.id.ok_or_else(|| missing("id", "1"))?.0);
        row.name.as_ref().ok_or_else(|| missing("name", "\"city\""))?;
        row.kind.ok_or_else(|| missing("kind", "\"main\""))?;
        if self.settings.insert((id, None), row.resolve(row)?).is_some() {
            return Err(Mistake::new("id", format!("a later scene has id {id} too; change one")));
        }
        for (zone, changes) in &row.zones {
            let key = format!("zones.{zone}");
            let zone = zone.parse().or(Err(Mistake::new(&key, "expected a zone's number")))?;
            let identity = changes.id.is_some() || changes.name.is_some() || changes.kind.is_some();
            let only_settings = !identity && changes.zones.is_empty();
            Mistake::unless(only_settings, &key, "a zone cannot set id, name, kind or zones")?;
            let settings = changes.resolve(row).map_err(|it| it.under(&key))?;
            self.settings.insert((id, Some(ZoneId(zone))), settings);
        }
        Ok(id)
    }
}

/// A scene as it is written, or a zone's changes to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    id: Option<Within<1, { u32::MAX }>>,
    name: Option<String>,
    kind: Option<Kind>,
    interest: Option<InterestName>,
    bounds: Option<Corners>,
    cell_size: Option<f32>,
    reach: Option<Within<1, 2>>,
    view_cap: Option<Within<2, 200>>,
    capacity: Option<Within<1, 100_000>>,
    max_lines: Option<Within<1, 1000>>,
    send_hz: Option<Within<1, 30>>,
    top_speed: Option<f32>,
    spawn: Option<[f32; 3]>,
    spawn_facing: Option<f32>,
    #[serde(default)]
    zones: BTreeMap<String, Row>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Main,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum InterestName {
    Grid,
    Whole,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "bounds as in { min = [-100, -100], max = [100, 100] }")]
struct Corners {
    min: [f32; 2],
    max: [f32; 2],
}

/// Everyone in a whole scene is sent everyone's moves, which costs the square of this.
const WHOLE_CAPACITY: u32 = 1000;

impl Row {
    /// These settings, with `base` and then the defaults for what they leave out.
    fn resolve(&self, base: &Self) -> Result<SceneSettings, Mistake> {
        let point = |[x, y, z]: [f32; 3], key: &str| {
            let problem = "expected coordinates from -100000 to 100000";
            Point::round(wire::Vector { x, y, z }).ok_or_else(|| Mistake::new(key, problem))
        };
        let widest = Corners { min: [-COORDINATE; 2], max: [COORDINATE; 2] };
        let Corners { min, max } = self.bounds.or(base.bounds).unwrap_or(widest);
        let min = point([min[0], 0.0, min[1]], "bounds.min")?;
        let max = point([max[0], 0.0, max[1]], "bounds.max")?;
        Mistake::unless(min.x < max.x && min.z < max.z, "bounds", "min must be below max")?;
        let bounds = Bounds { min, max };

        let middle = Point { x: min.x.midpoint(max.x), y: 0, z: min.z.midpoint(max.z) };
        let spawn = self.spawn.or(base.spawn).map_or(Ok(middle), |at| point(at, "spawn"))?;
        Mistake::unless(bounds.contain(spawn), "spawn", "its x and z must be inside `bounds`")?;
        let spawn_facing = Facing::round(self.spawn_facing.or(base.spawn_facing).unwrap_or(0.0))
            .ok_or_else(|| Mistake::new("spawn_facing", "expected degrees, as in 90"))?;

        let cell_size = self.cell_size.or(base.cell_size).unwrap_or(30.0);
        let sound = (0.1..=COORDINATE).contains(&cell_size);
        Mistake::unless(sound, "cell_size", "expected units from 0.1 to 100000")?;
        let top_speed = self.top_speed.or(base.top_speed);
        let sound = top_speed.is_none_or(|speed| speed > 0.0 && speed.is_finite());
        Mistake::unless(sound, "top_speed", "expected units a second above 0, or no such key")?;

        let capacity = self.capacity.or(base.capacity).map(|it| it.0);
        let (interest, capacity) = match self.interest.or(base.interest) {
            Some(InterestName::Whole) => {
                let sound = capacity <= Some(WHOLE_CAPACITY);
                Mistake::unless(sound, "capacity", "a whole scene holds at most 1000; use a grid")?;
                (Interest::Whole, capacity.unwrap_or(200))
            }
            Some(InterestName::Grid) | None => {
                let grid = Interest::Grid {
                    cell_size: hundredths(cell_size),
                    reach: self.reach.or(base.reach).map_or(2, |it| it.0 as i32),
                    view_cap: self.view_cap.or(base.view_cap).map_or(30, |it| it.0 as usize),
                };
                (grid, capacity.unwrap_or(1000))
            }
        };
        Ok(SceneSettings {
            interest,
            bounds,
            capacity,
            max_lines: self.max_lines.or(base.max_lines).map_or(100, |it| it.0),
            send_hz: self.send_hz.or(base.send_hz).map_or(10, |it| it.0),
            top_speed: top_speed.map(|speed| f64::from(speed) * 100.0),
            spawn,
            spawn_facing,
        })
    }
}
