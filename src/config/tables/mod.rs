//! The designers' tables: scenes and portals, from CSV files or from the config's own TOML.
//!
//! Both forms have the same columns and go through the same checks. Lengths are kept in hundredths
//! of a unit.

mod cells;
pub mod describe;
mod ground;
mod portals;
mod scenes;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tickshard_proto::{SceneId, ZoneId};

pub use ground::Ground;
pub use portals::{LAYOUT as PORTAL_LAYOUT, PortalKind};
pub use scenes::{Interest, LAYOUT as SCENE_LAYOUT, SceneKind, SceneSettings};

use super::findings::Findings;
use super::game_settings::GameSettings;
use super::reader::Files;
use crate::base::text::Table;
use describe::Description;
use portals::{Portal, PortalMap};
use scenes::SceneMap;

static LOBBY: LazyLock<Arc<SceneSettings>> = LazyLock::new(|| SceneSettings::lobby().into());

/// Every scene that the server can open, and the ways between them.
#[derive(Clone, Default)]
pub struct Tables {
    first: SceneId,
    scenes: SceneMap,
    portals: PortalMap,
}

impl Tables {
    /// The result is of use only if no problem was found. `None` is a table that could not be read.
    pub(super) fn read(
        scenes: Option<Table>,
        portals: Option<Table>,
        files: &mut Files<'_>,
        findings: &mut Findings,
    ) -> Self {
        let scenes = scenes.and_then(|table| scenes::read(table, files, findings));
        let known = scenes.as_ref().map(|(_, scenes)| scenes);
        let portals = portals.map(|table| portals::read(table, known, findings));
        let (first, scenes) = scenes.unwrap_or_default();
        Self { first, scenes, portals: portals.unwrap_or_default() }
    }

    /// The first main scene, where a login goes that has no other place to go. In a game with no
    /// scenes, it is scene 0.
    pub fn first(&self) -> SceneId {
        self.first
    }

    pub fn scene(&self, zone: ZoneId, scene: SceneId) -> Option<&Arc<SceneSettings>> {
        if scene == SceneId::NONE {
            return Some(&LOBBY);
        }
        self.scenes.get(&(scene, Some(zone))).or_else(|| self.scenes.get(&(scene, None)))
    }

    /// Returns every scene, as it is in `zone`.
    pub fn scenes(&self, zone: ZoneId) -> impl Iterator<Item = (SceneId, &Arc<SceneSettings>)> {
        let ids = self.scenes.keys().filter(|(_, zone)| zone.is_none());
        ids.filter_map(move |&(id, _)| Some((id, self.scene(zone, id)?)))
    }

    /// Returns every scene that has rules of the program's, with their name.
    pub fn rules(&self) -> impl Iterator<Item = (SceneId, &str)> {
        let all =
            self.scenes.iter().filter_map(|((id, _), scene)| Some((*id, scene.rules.as_ref()?)));
        all.filter(|(_, rules)| rules.script.is_none()).map(|(id, rules)| (id, &*rules.name))
    }

    /// Takes away the rules of every scene whose rules are not among `known`.
    pub(super) fn keep_only_rules(&mut self, known: &[String]) {
        for scene in self.scenes.values_mut() {
            Arc::make_mut(scene).rules.take_if(|rules| !known.contains(&rules.name));
        }
    }

    /// Finds the scenes that have this id, or this name in any letter case.
    pub(super) fn ids_of(&self, id_or_name: &str) -> Vec<SceneId> {
        let (wanted, plain) = (id_or_name.to_lowercase(), self.scenes.iter());
        let found = plain.filter(|((id, zone), scene)| {
            zone.is_none() && (id.to_string() == wanted || scene.name.to_lowercase() == wanted)
        });
        found.map(|((id, _), _)| *id).collect()
    }

    /// Gives each scene its `own` settings of the game, or else the `general` ones.
    pub(super) fn set_game_settings(
        &mut self,
        general: &GameSettings,
        own: &BTreeMap<SceneId, GameSettings>,
    ) {
        for ((id, _), scene) in &mut self.scenes {
            Arc::make_mut(scene).game = own.get(id).unwrap_or(general).clone();
        }
    }

    pub fn portal(&self, id: u32) -> Option<&Portal> {
        self.portals.get(&id)
    }

    pub fn describe(&self) -> Description<'_> {
        Description { first_scene: self.first.0, portals: &self.portals, scenes: &self.scenes }
    }

    pub fn describe_scenes(&self) -> impl Iterator<Item = Value> {
        describe::scenes(&self.scenes)
    }

    pub fn describe_portals(&self) -> impl Iterator<Item = Value> {
        describe::portals(&self.portals)
    }
}
