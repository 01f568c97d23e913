//! The portal table.

use std::collections::BTreeMap;

use tickshard_proto::SceneId;
use tickshard_proto::moves::Point;
use unicode_normalization::UnicodeNormalization;

use super::cells::{Cells, check_columns};
use super::{Portal, PortalKind, SceneKind, Tables};
use crate::config::Findings;
use crate::text::Table;

pub const COLUMNS: [&str; 13] = [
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

/// Without `scenes_known`, the scene table was unreadable and what refers to it cannot be checked.
pub fn read(mut table: Table, scenes_known: bool, tables: &mut Tables, findings: &mut Findings) {
    if !check_columns(&table, &COLUMNS, &COLUMNS[..3], findings) {
        return;
    }
    table.learn_numbers(&COLUMNS[NUMBERS..]);
    let mut rows = BTreeMap::new();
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
        let scene = end(&mut cells, tables, ("scene", "x"), position);
        let to_scene = end(&mut cells, tables, ("to_scene", "to_x"), to_position);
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

/// The scene at one end of a portal, by its id or its name. The point must be inside it in every zone.
fn end(
    cells: &mut Cells<'_>,
    tables: &Tables,
    (column, x): (&str, &str),
    point: Option<Point>,
) -> Option<SceneId> {
    // Names that look alike are the same, however their accents and spaces were typed.
    let folded = |name: &str| name.nfkc().collect::<String>().to_lowercase();
    let name = folded(cells.text(column)?);
    let id = cells.table.number(cells.row, column).ok();
    let plain = || tables.scenes.iter().filter(|((_, zone), _)| zone.is_none());
    let by_id = plain().filter(|((scene, _), _)| id == Some(scene.0.into()));
    let by_name = plain().filter(|(_, it)| id.is_none() && folded(&it.name) == name);
    let found: Vec<SceneId> = by_id.chain(by_name).map(|((scene, _), _)| *scene).collect();
    let [scene] = found[..] else {
        let problem = if found.is_empty() {
            "there is no scene with this id or name"
        } else {
            "several scenes have this name; use an id"
        };
        cells.problem(column, problem);
        return None;
    };
    let mut in_zones = tables.scenes.iter().filter(|((id, _), _)| *id == scene);
    if point.is_some_and(|point| in_zones.any(|(_, settings)| !settings.bounds.contain(point))) {
        cells.problem(x, &format!("this point is outside scene {scene}"));
    }
    Some(scene)
}
