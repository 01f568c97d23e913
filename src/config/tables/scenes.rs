//! The scene table. A row with a `zone` changes, for that zone only, the row that has the same id
//! and no zone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::{SceneId, ZoneId};
use tickshard_script::Kind;
use tickshard_space::Bounds;

use super::cells::{Cells, check_columns, has_kind};
use super::ground::Ground;
use crate::base::text::{Layout, Row, Table};
use crate::config::findings::Findings;
use crate::config::game_settings::GameSettings;
use crate::config::maps::LoadedMap;
use crate::config::reader::Files;
use crate::config::scripts::RulesChoice;

pub const LAYOUT: Layout = Layout { columns: &COLUMNS, looks_like_row: is_scene };
const COLUMNS: [&str; 28] = [
    "id",
    "name",
    "kind",
    "interest",
    "requires",
    "rules",
    "script",
    "map",
    "zone",
    "min_x",
    "min_z",
    "max_x",
    "max_z",
    "cell_size",
    "reach",
    "radius",
    "view_cap",
    "capacity",
    "max_lines",
    "send_hz",
    "top_speed",
    "jump_height",
    "spawn_x",
    "spawn_y",
    "spawn_z",
    "spawn_facing",
    "spawn_radius",
    "cast_time_s",
];
/// The columns from here on are numbers.
const NUMBERS: usize = 8;
/// In a whole scene everyone is sent everyone's moves, so its cost grows with the square of this.
const WHOLE_CAPACITY: u32 = 1000;

/// The entry with no zone serves every zone that has no entry of its own.
pub type SceneMap = BTreeMap<(SceneId, Option<ZoneId>), Arc<SceneSettings>>;

/// One scene's settings in one zone.
#[derive(Clone)]
pub struct SceneSettings {
    pub name: String,
    pub kind: SceneKind,
    pub interest: Interest,
    pub ground: Ground,
    pub capacity: u32,
    pub max_lines: u32,
    pub send_hz: u32,
    /// This is in hundredths of a unit a second.
    pub top_speed: Option<f64>,
    pub spawn: Point,
    /// With none, a player keeps its own facing.
    pub spawn_facing: Option<Facing>,
    pub spawn_radius: i32,
    pub cast_time: Duration,
    /// To enter, a player needs at least this value of each of these attributes.
    pub requires: Vec<(String, f64)>,
    pub rules: Option<RulesChoice>,
    /// What the rules read as their settings.
    pub game: GameSettings,
}

impl SceneSettings {
    /// Scene 0 has lines as a main scene does, and views that hold nobody.
    pub(super) fn lobby() -> Self {
        Self {
            name: "no scene".into(),
            kind: SceneKind::Lobby,
            interest: Interest::Grid { cell_size: 3000, reach: 1, view_cap: 0 },
            ground: Draft::default().ground(),
            capacity: 1000,
            max_lines: 1000,
            send_hz: 10,
            top_speed: None,
            spawn: Point::default(),
            spawn_facing: None,
            spawn_radius: 0,
            cast_time: Duration::ZERO,
            requires: Vec::new(),
            rules: None,
            game: GameSettings::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SceneKind {
    Main,
    Guild,
    Instance,
    Phase,
    /// The built-in scene 0, which holds the players who have logged in with no scene.
    Lobby,
}

impl SceneKind {
    const WORDS: [(&str, Self); 4] = [
        ("main", Self::Main),
        ("guild", Self::Guild),
        ("instance", Self::Instance),
        ("phase", Self::Phase),
    ];

    pub fn word(self) -> &'static str {
        Self::WORDS.get(self as usize).map_or("lobby", |(word, _)| word)
    }
}

/// Who sees whom.
#[derive(Clone, Copy)]
pub enum Interest {
    Whole,
    Grid { cell_size: i32, reach: i32, view_cap: usize },
    Quadtree { radius: i32, view_cap: usize },
}

impl Interest {
    pub fn describe(self) -> Value {
        match self {
            Self::Whole => json!({ "kind": "whole" }),
            Self::Quadtree { radius, view_cap } => {
                json!({ "kind": "quadtree", "radius": units(radius), "view_cap": view_cap })
            }
            Self::Grid { cell_size, reach, view_cap } => {
                json!({ "kind": "grid", "cell_size": units(cell_size), "reach": reach, "view_cap": view_cap })
            }
        }
    }
}

/// Converts hundredths of a unit to units.
pub fn units(hundredths: i32) -> f64 {
    f64::from(hundredths) / 100.0
}

#[derive(Clone, Copy, PartialEq)]
enum InterestKind {
    Whole,
    Grid,
    Quadtree,
}

impl InterestKind {
    const WORDS: [(&str, Self); 3] =
        [("grid", Self::Grid), ("quadtree", Self::Quadtree), ("whole", Self::Whole)];
}

/// What the rows have said of a scene so far.
#[derive(Clone, Default)]
struct Draft {
    name: String,
    kind: Option<SceneKind>,
    interest: Option<InterestKind>,
    radius: Option<i32>,
    rules: Option<RulesChoice>,
    map: Option<(Arc<str>, Arc<LoadedMap>)>,
    jump_height: Option<i32>,
    min: [Option<i32>; 2],
    max: [Option<i32>; 2],
    cell_size: Option<i32>,
    reach: Option<u32>,
    view_cap: Option<u32>,
    capacity: Option<u32>,
    max_lines: Option<u32>,
    send_hz: Option<u32>,
    top_speed: Option<i32>,
    /// The spawn, and whether its height was given.
    spawn: Option<(Point, bool)>,
    spawn_facing: Option<Option<Facing>>,
    spawn_radius: Option<i32>,
    cast_time: Option<f64>,
    requires: Option<Vec<(String, f64)>>,
}

/// A scene has a kind, which only a zone's row may leave out.
fn is_scene(table: &Table, row: &Row) -> bool {
    has_kind(table, row, &SceneKind::WORDS, &["zone"])
}

/// Returns the first main scene and all scenes, unless the table could not be read at all.
pub fn read(
    mut table: Table,
    files: &mut Files<'_>,
    findings: &mut Findings,
) -> Option<(SceneId, SceneMap)> {
    if !check_columns(&table, &COLUMNS, &COLUMNS[..3], findings) {
        return None;
    }
    table.learn_numbers(&COLUMNS[NUMBERS..]);
    let (plain, of_zones): (Vec<&Row>, Vec<&Row>) =
        table.rows.iter().partition(|row| table.cell(row, "zone").is_empty());
    // A draft is large, so only those are kept that a zone's row builds on.
    let changed_in_zones: BTreeSet<SceneId> = of_zones
        .iter()
        .filter_map(|row| Some(SceneId(table.number(row, "id").ok()? as u32)))
        .collect();
    let mut drafts: BTreeMap<SceneId, Draft> = BTreeMap::new();
    let (mut first, mut scenes, mut row_numbers) = (None, SceneMap::new(), BTreeMap::new());

    for row in plain.into_iter().chain(of_zones) {
        let mut cells = Cells { table: &table, row, findings };
        let for_zone = cells.text("zone").is_some();
        cells.require(&COLUMNS[..if for_zone { 1 } else { 3 }]);
        let id = cells.whole("id", 1..=u32::MAX).map(SceneId);
        let zone = cells.whole("zone", 0..=u32::MAX).map(ZoneId);
        let base = id.and_then(|id| drafts.get(&id)).filter(|_| for_zone).cloned();
        if for_zone && id.is_some() && base.is_none() {
            cells.problem(
                "id",
                "a zone's row changes a scene, and no row without a zone has this id",
            );
        }
        let draft = base.unwrap_or_default().changed_by(&mut cells, files);
        let settings = draft.finish(&mut cells);

        let Some(id) = id.filter(|_| zone.is_some() == for_zone) else { continue };
        if let Some(&earlier) = row_numbers.get(&(id, zone)) {
            cells.repeated_id("scene", earlier);
            continue;
        }
        if settings.kind == SceneKind::Main {
            first.get_or_insert(id);
        }
        if !for_zone && changed_in_zones.contains(&id) {
            drafts.insert(id, draft);
        }
        row_numbers.insert((id, zone), row.number);
        scenes.insert((id, zone), Arc::new(settings));
    }
    if first.is_none() {
        let row = table.rows.first().unwrap_or(&table.header);
        let problem = "no scene is `main`, so a login has nowhere to go";
        findings.problems.push(table.error(row, "kind", problem));
    }
    Some((first.unwrap_or_default(), scenes))
}

impl Draft {
    fn changed_by(self, cells: &mut Cells<'_>, files: &mut Files<'_>) -> Self {
        let kind = cells.word("kind", &SceneKind::WORDS);
        if kind.zip(self.kind).is_some_and(|(new, old)| new != old) {
            cells.problem("kind", "a zone cannot change a scene's kind");
        }
        let map = cells.text("map").and_then(|name| {
            let found = files
                .maps
                .find(name, cells.findings)
                .map_err(|problem| cells.problem("map", &problem));
            Some((name.into(), found.ok()??))
        });
        Self {
            map: map.or(self.map),
            jump_height: cells.length("jump_height", 0.1).or(self.jump_height),
            name: cells.text("name").map_or(self.name, String::from),
            kind: self.kind.or(kind),
            interest: cells.word("interest", &InterestKind::WORDS).or(self.interest),
            radius: cells.length("radius", 0.1).or(self.radius),
            rules: rules(cells, files).or(self.rules),
            min: [
                cells.coordinate("min_x").or(self.min[0]),
                cells.coordinate("min_z").or(self.min[1]),
            ],
            max: [
                cells.coordinate("max_x").or(self.max[0]),
                cells.coordinate("max_z").or(self.max[1]),
            ],
            cell_size: cells.length("cell_size", 0.1).or(self.cell_size),
            reach: cells.whole("reach", 1..=2).or(self.reach),
            view_cap: cells.whole("view_cap", 2..=200).or(self.view_cap),
            capacity: cells.whole("capacity", 1..=100_000).or(self.capacity),
            max_lines: cells.whole("max_lines", 1..=1000).or(self.max_lines),
            send_hz: cells.whole("send_hz", 1..=30).or(self.send_hz),
            top_speed: cells.length("top_speed", 0.01).or(self.top_speed),
            spawn: cells
                .point("spawn_")
                .map(|at| (at, cells.text("spawn_y").is_some()))
                .or(self.spawn),
            spawn_facing: cells.facing("spawn_facing").or(self.spawn_facing),
            spawn_radius: cells.length("spawn_radius", 0.0).or(self.spawn_radius),
            cast_time: cells.number("cast_time_s", 0.0..=60.0).or(self.cast_time),
            requires: requirements(cells).or(self.requires),
        }
    }

    fn ground(&self) -> Ground {
        let widest = hundredths(COORDINATE);
        let corner =
            |[x, z]: [Option<i32>; 2], or| Point { x: x.unwrap_or(or), y: 0, z: z.unwrap_or(or) };
        let bounds = Bounds { min: corner(self.min, -widest), max: corner(self.max, widest) };
        Ground { bounds, map: self.map.clone(), jump_height: self.jump_height.unwrap_or(200) }
    }

    /// With none given, the spawn is in the middle of the map, or else of the bounds.
    fn spawn(&self, ground: &Ground, cells: &mut Cells<'_>) -> Point {
        let Bounds { min, max } = ground.bounds;
        let of_map = ground.map().map(|map| map.mesh().point(map.middle()));
        let of_bounds = Point { x: min.x.midpoint(max.x), y: 0, z: min.z.midpoint(max.z) };
        let middle = of_map.filter(|&at| ground.bounds.contains(at));
        let (spawn, has_height) = self.spawn.unwrap_or((middle.unwrap_or(of_bounds), false));
        for (axis, min, max, spawn) in [("x", min.x, max.x, spawn.x), ("z", min.z, max.z, spawn.z)]
        {
            if min >= max {
                cells.problem(&format!("max_{axis}"), &format!("expected more than `min_{axis}`"));
            } else if !(min..=max).contains(&spawn) {
                cells.problem(
                    &format!("spawn_{axis}"),
                    &format!("expected from `min_{axis}` to `max_{axis}`"),
                );
            }
        }
        if !ground.bounds.contains(spawn) {
            return spawn;
        }
        ground.problem(spawn, has_height).inspect(|problem| cells.problem("spawn_x", problem));
        ground.landing(spawn)
    }

    /// Fills in the defaults, and checks the columns against each other.
    fn finish(&self, cells: &mut Cells<'_>) -> SceneSettings {
        let (kind, ground) = (self.kind.unwrap_or(SceneKind::Main), self.ground());
        let spawn = self.spawn(&ground, cells);
        let usual = if kind == SceneKind::Guild { InterestKind::Whole } else { InterestKind::Grid };
        let interest = self.interest.unwrap_or(usual);
        let whole = interest == InterestKind::Whole;
        if whole && self.capacity > Some(WHOLE_CAPACITY) {
            cells.problem("capacity", "a whole scene holds at most 1000; use a grid");
        }
        let view_cap = self.view_cap.unwrap_or(30) as usize;
        let interest = match interest {
            InterestKind::Whole => Interest::Whole,
            InterestKind::Grid => Interest::Grid {
                cell_size: self.cell_size.unwrap_or(3000),
                reach: self.reach.unwrap_or(2) as i32,
                view_cap,
            },
            InterestKind::Quadtree => {
                Interest::Quadtree { radius: self.radius.unwrap_or(7500), view_cap }
            }
        };
        SceneSettings {
            name: self.name.clone(),
            kind,
            interest,
            rules: self.rules.clone(),
            game: GameSettings::default(),
            ground,
            capacity: self.capacity.unwrap_or(if whole { 200 } else { 1000 }),
            max_lines: self.max_lines.unwrap_or(100),
            send_hz: self.send_hz.unwrap_or(10),
            top_speed: self.top_speed.map(f64::from),
            spawn,
            spawn_facing: self.spawn_facing.unwrap_or(Some(Facing::default())),
            spawn_radius: self.spawn_radius.unwrap_or(0),
            cast_time: Duration::from_secs_f64(self.cast_time.unwrap_or(0.0)),
            requires: self.requires.clone().unwrap_or_default(),
        }
    }
}

fn rules(cells: &mut Cells<'_>, files: &mut Files<'_>) -> Option<RulesChoice> {
    let (named, Some(file)) = (cells.text("rules"), cells.text("script")) else {
        return cells.text("rules").map(RulesChoice::named);
    };
    let found = match named {
        Some(_) => Err("the scene has `rules` too; keep one of the two".into()),
        None => files.scripts.find(file, &[Kind::Scene], cells.findings),
    };
    found.map_err(|problem| cells.problem("script", &problem)).ok()?.map(RulesChoice::from)
}

/// Reads `level >= 10 & vip >= 2`.
fn requirements(cells: &mut Cells<'_>) -> Option<Vec<(String, f64)>> {
    let text = cells.text("requires")?.replace('≥', ">=");
    let conditions =
        text.split(['&', ';', '\n']).filter(|part| !part.trim().is_empty()).map(|condition| {
            let (key, least) = condition.split_once(">=")?;
            let least: f64 = least.trim().parse().ok().filter(|least: &f64| least.is_finite())?;
            Some((key.trim().to_owned(), least)).filter(|(key, _)| !key.is_empty())
        });
    let conditions: Option<Vec<_>> = conditions.collect();
    if conditions.is_none() {
        cells.problem("requires", "expected conditions as in `level >= 10 & vip >= 2`");
    }
    conditions
}
