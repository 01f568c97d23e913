//! The portal table. It is read after the scene table, since its rows name scenes.

use std::collections::BTreeMap;

use tickshard_proto::SceneId;
use tickshard_proto::moves::{Facing, Point};
use tickshard_space::Bounds;
use unicode_normalization::UnicodeNormalization;

use super::cells::{Cells, check_columns, has_kind};
use super::ground::Ground;
use super::scenes::{SceneKind, SceneMap, SceneSettings};
use crate::base::text::{Layout, Row, Table};
use crate::config::findings::Findings;

pub const LAYOUT: Layout = Layout { columns: &COLUMNS, looks_like_row: is_portal };
const COLUMNS: [&str; 13] = [
    "id",
    "scene",
    "to_scene",
    "name",
    "kind",
    "x",
    "y",
    "z",
    "reach",
    "to_x",
    "to_y",
    "to_z",
    "to_facing",
];
/// The columns from here on are numbers.
const NUMBERS: usize = 5;
/// This is in hundredths of a unit.
const DEFAULT_REACH: i32 = 500;

/// The portals by their ids.
pub type PortalMap = BTreeMap<u32, Portal>;

#[derive(Clone)]
pub struct Portal {
    pub name: String,
    pub kind: PortalKind,
    pub scene: SceneId,
    pub position: Option<Point>,
    pub reach: i32,
    pub to_scene: SceneId,
    /// With none, a player arrives at the destination's spawn.
    pub to_position: Option<Point>,
    /// `None` gives the facing of the destination's spawn. `Some(None)` keeps the player's own.
    pub to_facing: Option<Option<Facing>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PortalKind {
    Portal,
    Npc,
    /// Such a portal can be used from anywhere in its scene.
    Minimap,
}

impl PortalKind {
    const WORDS: [(&str, Self); 3] =
        [("portal", Self::Portal), ("npc", Self::Npc), ("minimap", Self::Minimap)];

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].0
    }
}

/// A portal has both its scenes, and a kind or a place.
fn is_portal(table: &Table, row: &Row) -> bool {
    has_kind(table, row, &PortalKind::WORDS, &["x", "z"])
        && ["scene", "to_scene"].iter().all(|name| !table.cell(row, name).is_empty())
}

/// With no `scenes`, the scene table was unreadable, and what refers to it cannot be checked.
pub fn read(mut table: Table, scenes: Option<&SceneMap>, findings: &mut Findings) -> PortalMap {
    let mut portals = PortalMap::new();
    if !check_columns(&table, &COLUMNS, &COLUMNS[..3], findings) || table.rows.is_empty() {
        return portals;
    }
    table.learn_numbers(&COLUMNS[NUMBERS..]);
    let (index, mut rows) = (scenes.map(SceneIndex::new), BTreeMap::new());
    for row in &table.rows {
        let mut cells = Cells { table: &table, row, findings };
        cells.require(&COLUMNS[..3]);
        let id = cells.whole("id", 1..=u32::MAX);
        if let Some(earlier) = id.and_then(|id| rows.insert(id, row.number)) {
            cells.repeated_id("portal", earlier);
        }
        let kind = cells.word("kind", &PortalKind::WORDS).unwrap_or(PortalKind::Portal);
        let (position, to_position) = (cells.point(""), cells.point("to_"));
        if kind != PortalKind::Minimap
            && ["x", "y", "z"].iter().all(|axis| cells.text(axis).is_none())
        {
            cells.problem("x", "missing; only a minimap point can be used from anywhere");
        }
        let (reach, to_facing) =
            (cells.length("reach", 0.01).unwrap_or(DEFAULT_REACH), cells.facing("to_facing"));
        let (Some(scenes), Some(index)) = (scenes, &index) else { continue };
        let scene = index.resolve(&mut cells, ("scene", ["x", "y"]), position);
        let to_scene = index.resolve(&mut cells, ("to_scene", ["to_x", "to_y"]), to_position);
        let private = |&scene: &SceneId| {
            matches!(scenes[&(scene, None)].kind, SceneKind::Instance | SceneKind::Phase)
        };
        if to_scene != scene && to_scene.as_ref().is_some_and(private) {
            cells.problem("to_scene", "only the backend sends players into an instance or a phase");
        }
        if let (Some(id), Some(scene), Some(to_scene)) = (id, scene, to_scene) {
            let name = cells.text("name").unwrap_or_default().into();
            let portal =
                Portal { name, kind, scene, position, reach, to_scene, to_position, to_facing };
            portals.insert(id, portal);
        }
    }
    portals
}

/// The scenes as portals name them, so that no portal has to look through all of them.
#[derive(Default)]
struct SceneIndex {
    /// The keys are folded names. `None` stands for a name that several scenes have.
    by_name: BTreeMap<String, Option<SceneId>>,
    /// The bounds that each scene has in every zone.
    common_bounds: BTreeMap<SceneId, Bounds>,
    /// Each scene's ground on each map that it has in any zone.
    on_maps: BTreeMap<SceneId, Vec<Ground>>,
}

impl SceneIndex {
    fn new(scenes: &SceneMap) -> Self {
        let mut index = Self::default();
        // A scene's own row sorts before those of its zones.
        for (&(id, zone), SceneSettings { name, ground, .. }) in
            scenes.iter().map(|(key, scene)| (key, &**scene))
        {
            if let Some((map, _)) = &ground.map {
                let known = index.on_maps.entry(id).or_default();
                let is_new = !known
                    .iter()
                    .filter_map(|other| other.map.as_ref())
                    .any(|other| other.0 == *map);
                known.extend(is_new.then(|| ground.clone()));
            }
            if zone.is_none() {
                let named = index.by_name.entry(folded(name));
                named.and_modify(|shared| *shared = None).or_insert(Some(id));
                index.common_bounds.insert(id, ground.bounds);
            } else if let Some(common) = index.common_bounds.get_mut(&id) {
                *common = common.intersection(ground.bounds);
            }
        }
        index
    }

    /// Finds the scene at one end of a portal, by its id or its name. The point must be inside that
    /// scene, and on its map, in every zone.
    fn resolve(
        &self,
        cells: &mut Cells<'_>,
        (column, [x, y]): (&str, [&str; 2]),
        point: Option<Point>,
    ) -> Option<SceneId> {
        let name = cells.text(column)?;
        let found = match cells.table.number(cells.row, column) {
            Ok(number) => {
                let id = SceneId(number as u32);
                let exists = f64::from(id.0) == number && self.common_bounds.contains_key(&id);
                exists.then_some(Some(id))
            }
            Err(_) => self.by_name.get(&folded(name)).copied(),
        };
        let Some(Some(scene)) = found else {
            let problem = match found {
                None => "there is no scene with this id or name",
                Some(_) => "several scenes have this name; use an id",
            };
            cells.problem(column, problem);
            return None;
        };
        if point.is_some_and(|point| !self.common_bounds[&scene].contains(point)) {
            cells.problem(x, &format!("this point is outside scene {scene}"));
        } else if let Some((point, grounds)) = point.zip(self.on_maps.get(&scene)) {
            let problem =
                grounds.iter().find_map(|ground| ground.problem(point, cells.text(y).is_some()));
            problem.inspect(|problem| cells.problem(x, problem));
        }
        Some(scene)
    }
}

/// Names that look alike are the same, however their accents and spaces were typed.
fn folded(name: &str) -> String {
    name.nfkc().collect::<String>().to_lowercase()
}
