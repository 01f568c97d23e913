//! The tables as JSON, with every default filled in. A row is made when it is written, since all rows
//! as JSON values would take many times the memory of the tables.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tickshard_proto::moves::{Facing, Point};

use super::{Interest, Tables};

/// Serializes as an object with `first_scene`, `portals` and `scenes`.
#[derive(Serialize)]
pub struct Description<'a> {
    first_scene: u32,
    #[serde(serialize_with = "portals")]
    portals: &'a Tables,
    #[serde(serialize_with = "scenes")]
    scenes: &'a Tables,
}

fn portals<S: Serializer>(tables: &Tables, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(tables.describe_portals())
}

fn scenes<S: Serializer>(tables: &Tables, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(tables.describe_scenes())
}

impl Tables {
    pub fn describe(&self) -> Description<'_> {
        Description { first_scene: self.first.0, portals: self, scenes: self }
    }

    pub fn describe_scenes(&self) -> impl Iterator<Item = Value> {
        self.scenes.iter().map(|((id, zone), scene)| {
            let flat = |point: Point| [units(point.x), units(point.z)];
            let requires = scene.requires.iter().map(|(key, least)| (key.clone(), json!(least)));
            json!({
                "id": id.0,
                "zone": zone.map(|zone| zone.0),
                "name": scene.name,
                "kind": scene.kind.word(),
                "interest": scene.interest.describe(),
                "min": flat(scene.bounds.min),
                "max": flat(scene.bounds.max),
                "capacity": scene.capacity,
                "max_lines": scene.max_lines,
                "send_hz": scene.send_hz,
                "top_speed": scene.top_speed.map(|speed| speed / 100.0),
                "spawn": position(scene.spawn),
                "spawn_facing": scene.spawn_facing.map_or(-1.0, degrees),
                "spawn_radius": units(scene.spawn_radius),
                "cast_time_s": scene.cast_time.as_secs_f64(),
                "requires": Value::Object(requires.collect()),
                "rules": scene.rules,
            })
        })
    }

    pub fn describe_portals(&self) -> impl Iterator<Item = Value> {
        self.portals.iter().map(|(id, portal)| {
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

fn units(hundredths: i32) -> f64 {
    f64::from(hundredths) / 100.0
}

pub fn position(Point { x, y, z }: Point) -> [f64; 3] {
    [x, y, z].map(units)
}

pub fn degrees(facing: Facing) -> f64 {
    (f64::from(facing.degrees()) * 10.0).round() / 10.0
}
