//! The tables as JSON, with every default filled in. Each row is made as it is written, since all
//! rows as JSON values would take many times the memory of the tables.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tickshard_proto::moves::{Facing, Point};

use super::portals::PortalMap;
use super::scenes::{SceneMap, units};

#[derive(Serialize)]
pub struct Description<'a> {
    pub(super) first_scene: u32,
    #[serde(serialize_with = "serialize_portals")]
    pub(super) portals: &'a PortalMap,
    #[serde(serialize_with = "serialize_scenes")]
    pub(super) scenes: &'a SceneMap,
}

fn serialize_portals<S: Serializer>(map: &PortalMap, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(portals(map))
}

fn serialize_scenes<S: Serializer>(map: &SceneMap, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(scenes(map))
}

pub(super) fn scenes(map: &SceneMap) -> impl Iterator<Item = Value> {
    map.iter().map(|((id, zone), scene)| {
        let flat = |point: Point| [units(point.x), units(point.z)];
        let requires = scene.requires.iter().map(|(key, least)| (key.clone(), json!(least)));
        json!({
            "id": id.0,
            "zone": zone.map(|zone| zone.0),
            "name": scene.name,
            "kind": scene.kind.word(),
            "interest": scene.interest.describe(),
            "min": flat(scene.ground.bounds.min),
            "max": flat(scene.ground.bounds.max),
            "capacity": scene.capacity,
            "max_lines": scene.max_lines,
            "send_hz": scene.send_hz,
            "top_speed": scene.top_speed.map(|speed| speed / 100.0),
            "map": scene.ground.map.as_ref().map(|(name, map)| json!({ "name": &**name, "hash": map.hash })),
            "jump_height": units(scene.ground.jump_height),
            "spawn": position(scene.spawn),
            "spawn_facing": scene.spawn_facing.map_or(-1.0, degrees),
            "spawn_radius": units(scene.spawn_radius),
            "cast_time_s": scene.cast_time.as_secs_f64(),
            "requires": Value::Object(requires.collect()),
            "rules": scene.rules.as_ref().filter(|rules| rules.script.is_none()).map(|rules| &rules.name),
            "script": scene.rules.as_ref().and_then(|rules| rules.script.as_ref()).map(|script| script.name()),
        })
    })
}

pub(super) fn portals(map: &PortalMap) -> impl Iterator<Item = Value> {
    map.iter().map(|(id, portal)| {
        json!({
            "id": id,
            "name": portal.name,
            "kind": portal.kind.word(),
            "scene": portal.scene.0,
            "position": portal.position.map(position),
            "reach": units(portal.reach),
            "to_scene": portal.to_scene.0,
            "to_position": portal.to_position.map(position),
            "to_facing": portal.to_facing.map(|facing| facing.map_or(-1.0, degrees)),
        })
    })
}

pub fn position(Point { x, y, z }: Point) -> [f64; 3] {
    [x, y, z].map(units)
}

pub fn degrees(facing: Facing) -> f64 {
    (f64::from(facing.degrees()) * 10.0).round() / 10.0
}
