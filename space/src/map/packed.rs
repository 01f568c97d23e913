//! A map as bytes, which is how a replay keeps it. Every later release has to read these.

use std::collections::BTreeMap;

use prost::Message;

use super::doors::DoorId;
use super::face::Face;
use super::object::Object;
use super::plane::Spot;
use super::sight::Sight;
use super::{Blueprint, Map, Obstacles};

#[derive(Message)]
struct PackedMap {
    #[prost(message, required, tag = 1)]
    floors: PackedFaces,
    #[prost(int32, tag = 2)]
    step: i32,
    #[prost(message, optional, tag = 3)]
    whole_floors: Option<PackedFaces>,
    #[prost(message, optional, tag = 4)]
    solids: Option<PackedFaces>,
    #[prost(string, repeated, tag = 5)]
    doors: Vec<String>,
    #[prost(message, repeated, tag = 6)]
    objects: Vec<PackedObject>,
}

#[derive(Message)]
struct PackedFaces {
    /// x, the height and z of each vertex, as its differences from the vertex before.
    #[prost(sint64, repeated, tag = 1)]
    vertices: Vec<i64>,
    /// For each corner of each face, how many vertices before the newest its own is. With 0, it has
    /// a new one.
    #[prost(uint32, repeated, tag = 2)]
    corners: Vec<u32>,
    /// The index of the door, by the number of each face that has one.
    #[prost(btree_map = "uint32, uint32", tag = 3)]
    doors: BTreeMap<u32, u32>,
}

#[derive(Message)]
struct PackedObject {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    class: String,
    #[prost(string, tag = 3)]
    layer: String,
    /// x, y and z of the position, and then of each corner.
    #[prost(float, repeated, tag = 4)]
    points: Vec<f32>,
    #[prost(btree_map = "string, string", tag = 5)]
    properties: BTreeMap<String, String>,
}

pub(super) fn pack(map: &Map) -> Vec<u8> {
    let (whole_floors, solids) = match &map.0.sight {
        Sight::Mesh => (None, None),
        Sight::Floors(floors) => (Some(PackedFaces::new(floors.faces())), None),
        Sight::Solids(faces, _) => (None, Some(PackedFaces::new(faces.iter().copied()))),
    };
    let objects = map.objects().iter().cloned().map(|object| PackedObject {
        points: [&[object.position], &object.outline[..]].concat().into_flattened(),
        name: object.name,
        class: object.class,
        layer: object.layer,
        properties: object.properties,
    });
    let (floors, step) = (PackedFaces::new(map.mesh().faces()), map.0.step);
    let (doors, objects) = (map.doors().to_vec(), objects.collect());
    PackedMap { floors, step, whole_floors, solids, doors, objects }.encode_to_vec()
}

pub(super) fn unpack(bytes: &[u8]) -> Option<Map> {
    let PackedMap { floors, step, whole_floors, solids, doors, objects } =
        PackedMap::decode(bytes).ok()?;
    let obstacles = match (whole_floors, solids) {
        (Some(floors), _) => Obstacles::Floors(floors.faces()?),
        (_, Some(solids)) => Obstacles::Solids(solids.faces()?),
        _ => Obstacles::Edges,
    };
    let objects = objects.into_iter().map(|packed| {
        let PackedObject { name, class, layer, points, properties } = packed;
        let (&position, outline) = points.as_chunks().0.split_first()?;
        Some(Object { name, class, layer, position, outline: outline.to_vec(), properties })
    });
    let (floors, objects) = (floors.faces()?, objects.collect::<Option<_>>()?);
    Map::new(Blueprint { floors, step, obstacles, doors, objects }).ok()
}

impl PackedFaces {
    fn new(faces: impl Iterator<Item = Face>) -> Self {
        let (mut packed, mut numbers, mut last) = (Self::default(), BTreeMap::new(), [0; 3]);
        for (number, face) in (0..).zip(faces) {
            packed.doors.extend(face.door.map(|door| (number, door.index() as u32)));
            for (Spot { x, z }, y) in face.corners.into_iter().zip(face.heights) {
                let (vertex, count) = ([x, y.into(), z], numbers.len() as u32);
                packed.corners.push(count - *numbers.entry(vertex).or_insert(count));
                if numbers.len() as u32 > count {
                    packed.vertices.extend([0, 1, 2].map(|axis| vertex[axis] - last[axis]));
                    last = vertex;
                }
            }
        }
        packed
    }

    fn faces(&self) -> Option<Vec<Face>> {
        let (mut steps, mut vertices) = (self.vertices.as_chunks::<3>().0.iter(), vec![[0_i64; 3]]);
        let mut vertex = |back: u32| {
            if back == 0 {
                let (last, step) = (vertices[vertices.len() - 1], steps.next()?);
                vertices.push([0, 1, 2].map(|axis| last[axis].wrapping_add(step[axis])));
            }
            let [x, y, z] = *vertices.get(vertices.len().checked_sub(back.max(1) as usize)?)?;
            Some((Spot { x, z }, i32::try_from(y).ok()?))
        };
        let faces = (0..).zip(self.corners.as_chunks().0).map(|(number, &[a, b, c])| {
            let corners = [vertex(a)?, vertex(b)?, vertex(c)?];
            let door = self.doors.get(&number).and_then(|&index| DoorId::new(index as usize));
            Some(Face { corners: corners.map(|at| at.0), heights: corners.map(|at| at.1), door })
        });
        faces.collect()
    }
}
