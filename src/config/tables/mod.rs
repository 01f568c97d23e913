//! The designers' tables: scenes and portals, from CSV files or from the config's own TOML.
//!
//! Both forms have the same columns and go through the same checks. Lengths are kept in hundredths of a unit.

mod cells;
pub mod describe;
mod portals;
mod scenes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{SceneId, ZoneId};

pub use portals::LAYOUT as PORTAL_LAYOUT;
pub use scenes::LAYOUT as SCENE_LAYOUT;

use super::Findings;
use crate::base::text::Table;

/// One scene's settings in one zone.
#[derive(Clone)]
pub struct SceneSettings {
    pub name: String,
    pub kind: SceneKind,
    pub interest: Interest,
    pub bounds: Bounds,
    pub capacity: u32,
    pub max_lines: u32,
    pub send_hz: u32,
    /// In hundredths a second.
    pub top_speed: Option<f64>,
    pub spawn: Point,
    /// `None` keeps the player's.
    pub spawn_facing: Option<Facing>,
    pub spawn_radius: i32,
    pub cast_time: Duration,
    /// The least value of each of these attributes.
    pub requires: Vec<(String, f64)>,
    pub rules: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SceneKind {
    Main,
    Guild,
    Instance,
    Phase,
}

impl SceneKind {
    const WORDS: [(&str, Self); 4] = [
        ("main", Self::Main),
        ("guild", Self::Guild),
        ("instance", Self::Instance),
        ("phase", Self::Phase),
    ];

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].0
    }
}

/// Who sees whom.
#[derive(Clone, Copy)]
pub enum Interest {
    Whole,
    Grid { cell_size: i32, reach: i32, view_cap: usize },
    Quadtree { radius: i32, view_cap: usize },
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

    /// The ground that both have. If they do not meet, it contains no point.
    fn intersection(self, other: Self) -> Self {
        let (min, max) = (self.min, self.max);
        Self {
            min: Point { x: min.x.max(other.min.x), z: min.z.max(other.min.z), ..min },
            max: Point { x: max.x.min(other.max.x), z: max.z.min(other.max.z), ..max },
        }
    }

    /// The nearest point inside.
    pub fn clamp(&self, Point { x, y, z }: Point) -> Point {
        Point { x: x.clamp(self.min.x, self.max.x), y, z: z.clamp(self.min.z, self.max.z) }
    }
}

#[derive(Clone)]
pub struct Portal {
    pub name: String,
    pub kind: PortalKind,
    pub scene: SceneId,
    pub position: Option<Point>,
    pub reach: i32,
    pub to_scene: SceneId,
    /// `None`: the destination's spawn.
    pub to_position: Option<Point>,
    /// `None`: as at the destination's spawn. The inner `None` keeps the player's.
    pub to_facing: Option<Option<Facing>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PortalKind {
    Portal,
    Npc,
    /// It can be used from anywhere in its scene.
    Minimap,
}

impl PortalKind {
    const WORDS: [(&str, Self); 3] =
        [("portal", Self::Portal), ("npc", Self::Npc), ("minimap", Self::Minimap)];

    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].0
    }
}

/// Every scene that the server can open, and the ways between them.
#[derive(Clone, Default)]
pub struct Tables {
    first: SceneId,
    /// With no zone: for every zone that changes nothing.
    scenes: BTreeMap<(SceneId, Option<ZoneId>), Arc<SceneSettings>>,
    portals: BTreeMap<u32, Portal>,
}

impl Tables {
    /// The result is of use only if it adds no problem. `None` is a table that could not be read.
    pub(super) fn read(
        scenes: Option<Table>,
        portals: Option<Table>,
        findings: &mut Findings,
    ) -> Self {
        let mut tables = Self::default();
        let scenes_known = scenes.is_some_and(|table| scenes::read(table, &mut tables, findings));
        if let Some(table) = portals {
            portals::read(table, scenes_known, &mut tables, findings);
        }
        tables
    }

    /// The first main scene, where a login goes that has nowhere else to.
    pub fn first(&self) -> SceneId {
        self.first
    }

    pub fn scene(&self, zone: ZoneId, scene: SceneId) -> Option<&Arc<SceneSettings>> {
        self.scenes.get(&(scene, Some(zone))).or_else(|| self.scenes.get(&(scene, None)))
    }

    /// Every scene, as it is in `zone`.
    pub fn scenes(&self, zone: ZoneId) -> impl Iterator<Item = (SceneId, &Arc<SceneSettings>)> {
        let ids = self.scenes.keys().filter(|(_, zone)| zone.is_none());
        ids.filter_map(move |&(id, _)| Some((id, self.scene(zone, id)?)))
    }

    /// Each name of rules, with a scene that has it.
    pub fn rules(&self) -> impl Iterator<Item = (SceneId, &str)> {
        self.scenes.iter().filter_map(|((id, _), scene)| Some((*id, scene.rules.as_deref()?)))
    }

    /// Takes away the rules of every scene whose rules are not among `known`.
    pub(super) fn keep_only_rules(&mut self, known: &[String]) {
        for scene in self.scenes.values_mut() {
            Arc::make_mut(scene).rules.take_if(|name| !known.contains(name));
        }
    }

    pub fn portal(&self, id: u32) -> Option<&Portal> {
        self.portals.get(&id)
    }
}
