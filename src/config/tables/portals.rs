//! The portal table.

use std::collections::BTreeMap;

use tickshard_proto::SceneId;
use tickshard_proto::moves::Point;
use unicode_normalization::UnicodeNormalization;

use super::cells::{Cells, check_columns};
use super::{Bounds, Portal, PortalKind, SceneKind, Tables};
use crate::base::text::{Layout, Row, Table};
use crate::config::Findings;

pub const LAYOUT: Layout = Layout { columns: &COLUMNS, looks_like_row };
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
/// In hundredths of a unit.
const REACH: i32 = 500;

/// A portal has both its scenes, and a kind or a place.
fn looks_like_row(table: &Table, row: &Row) -> bool {
    let has_kind_or_place = match table.cell(row, "kind") {
        "" => table.has_number(row, "x") && table.has_number(row, "z"),
        kind => PortalKind::WORDS.iter().any(|(word, _)| word.eq_ignore_ascii_case(kind)),
    };
    has_kind_or_place && ["scene", "to_scene"].iter().all(|name| !table.cell(row, name).is_empty())
}

/// Without `scenes_known`, the scene table was unreadable and what refers to it cannot be checked.
pub fn read(mut table: Table, scenes_known: bool, tables: &mut Tables, findings: &mut Findings) {
    if !check_columns(&table, &COLUMNS, &COLUMNS[..3], findings) {
        return;
    }
    table.learn_numbers(&COLUMNS[NUMBERS..]);
    if table.rows.is_empty() {
        return;
    }
    let (scenes, mut rows) = (SceneIndex::new(tables), BTreeMap::new());
    for row in &table.rows {
        let mut cells = Cells { table: &table, row, findings };
        cells.require(&COLUMNS[..3]);
        let id = cells.whole("id", 1..=u32::MAX);
        if let Some(earlier) = id.and_then(|id| rows.insert(id, row.number)) {
            let row = if table.is_csv() { "row" } else { "the portal at line" };
            cells.problem("id", &format!("{row} {earlier} has this id too"));
        }
        let kind = cells.word("kind", &PortalKind::WORDS).unwrap_or(PortalKind::Portal);
        let (position, to_position) = (cells.point(""), cells.point("to_"));
        if kind != PortalKind::Minimap && ["x", "y", "z"].iter().all(|it| cells.text(it).is_none())
        {
            cells.problem("x", "missing; only a minimap point can be used from anywhere");
        }
        let (reach, to_facing) =
            (cells.length("reach", 0.01).unwrap_or(REACH), cells.facing("to_facing"));
        if !scenes_known {
            continue;
        }
        let scene = scenes.end(&mut cells, ("scene", "x"), position);
        let to_scene = scenes.end(&mut cells, ("to_scene", "to_x"), to_position);
        let private = |&scene: &SceneId| {
            matches!(tables.scenes[&(scene, None)].kind, SceneKind::Instance | SceneKind::Phase)
        };
        if to_scene != scene && to_scene.as_ref().is_some_and(private) {
            cells.problem("to_scene", "only the backend sends players into an instance or a phase");
        }
        if let (Some(id), Some(scene), Some(to_scene)) = (id, scene, to_scene) {
            let name = cells.text("name").unwrap_or_default().into();
            let portal =
                Portal { name, kind, scene, position, reach, to_scene, to_position, to_facing };
            tables.portals.insert(id, portal);
        }
    }
}

/// The scenes as portals name them, so that no portal has to look through all of them.
#[derive(Default)]
struct SceneIndex {
    /// By folded name. `None` stands for a name that several scenes have.
    by_name: BTreeMap<String, Option<SceneId>>,
    /// The ground that each scene has in every zone.
    common_bounds: BTreeMap<SceneId, Bounds>,
}

impl SceneIndex {
    fn new(tables: &Tables) -> Self {
        let mut index = Self::default();
        // A scene's own row sorts before those of its zones.
        for (&(id, zone), scene) in &tables.scenes {
            if zone.is_none() {
                let named = index.by_name.entry(folded(&scene.name));
                named.and_modify(|shared| *shared = None).or_insert(Some(id));
                index.common_bounds.insert(id, scene.bounds);
            } else if let Some(common) = index.common_bounds.get_mut(&id) {
                *common = common.intersection(scene.bounds);
            }
        }
        index
    }

    /// The scene at one end of a portal, by its id or its name. The point must be inside it in every zone.
    fn end(
        &self,
        cells: &mut Cells<'_>,
        (column, x): (&str, &str),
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
        if point.is_some_and(|point| !self.common_bounds[&scene].contain(point)) {
            cells.problem(x, &format!("this point is outside scene {scene}"));
        }
        Some(scene)
    }
}

/// Names that look alike are the same, however their accents and spaces were typed.
fn folded(name: &str) -> String {
    name.nfkc().collect::<String>().to_lowercase()
}
