//! Reads the triangles of a Wavefront OBJ file, in which y is up.

use std::path::Path;

use tickshard_proto::limits::COORDINATE;
use tickshard_space::map::{Face, MAX_TRIANGLES, Spot, Unfit};
use tobj::{LoadError, LoadOptions, Model};

use crate::{DoorNames, Error};

/// The most corners that one face can have.
const MAX_CORNERS: usize = 10_000;

pub struct Geometry {
    /// These go round as they do in the file.
    pub faces: Vec<Face>,
    pub doors: DoorNames,
}

pub fn read(path: &Path, text: &str) -> Result<Geometry, Error> {
    let faces = text.lines().filter_map(|line| line.trim_start().strip_prefix('f'));
    let triangles = faces.map(|corners| corners.split_ascii_whitespace().count().saturating_sub(2));
    match triangles.sum() {
        0 => {
            return Err(Error::new(
                path,
                "the file has no faces; expected lines such as `f 1 2 3`",
            ));
        }
        count if count > MAX_TRIANGLES => return Err(Error::new(path, Unfit::TooLarge(count))),
        _ => {}
    }
    let lines = geometry_of(text);
    let mut geometry = Geometry { faces: Vec::new(), doors: DoorNames::default() };
    for Model { name, mesh } in models(&lines).map_err(|_| first_mistake(path, &lines))? {
        let door = is_door(&name).then(|| geometry.doors.id(&name)).transpose();
        let door = door.map_err(|problem| Error::new(path, problem))?;
        let (positions, mut indices) = (mesh.positions.as_chunks::<3>().0, &mesh.indices[..]);
        // tobj lists no sizes if all faces are triangles.
        let mut sizes = mesh.face_arities.iter().map(|&size| size as usize);
        while let Some(face) = indices.split_off(..sizes.next().unwrap_or(3)) {
            let corners = Vec::from_iter(face.iter().map(|&index| positions[index as usize]));
            geometry.faces.extend(triangulate(&corners).into_iter().map(|corners| {
                let heights = corners.map(|[_, y, _]| (y * 100.0).round() as i32);
                Face { corners: corners.map(|[x, _, z]| Spot::at([x, z])), heights, door }
            }));
        }
    }
    Ok(geometry)
}

/// `door`, `Door.001` and `door_north` are doors, and `doormat` is not.
fn is_door(name: &str) -> bool {
    let rest = name.to_lowercase().strip_prefix("door").map(|rest| rest.chars().next());
    rest.is_some_and(|next| !next.is_some_and(char::is_alphabetic))
}

/// Each line, without what a map has no use for and tobj might stumble over.
fn geometry_of(text: &str) -> Vec<String> {
    let (mut begun, mut is_in_door) = (String::new(), false);
    let lines = text.lines().map(|line| {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(beginning) = line.strip_suffix('\\') {
            begun.extend([beginning, " "]);
            return String::new();
        }
        let line = std::mem::take(&mut begun) + line;
        let mut words = line.split_ascii_whitespace();
        match words.next() {
            Some("f") => {
                let vertices =
                    words.flat_map(|corner| [" ", corner.split('/').next().unwrap_or(corner)]);
                String::from_iter(["f"].into_iter().chain(vertices))
            }
            Some("o") => {
                is_in_door = words.next().is_some_and(is_door);
                line
            }
            // tobj would name the faces after the group alone.
            Some("g") if !is_in_door => line,
            Some("v") => line,
            _ => String::new(),
        }
    });
    lines.collect()
}

fn models(lines: &[String]) -> Result<Vec<Model>, String> {
    let options = LoadOptions { ignore_points: true, ignore_lines: true, ..LoadOptions::default() };
    let no_materials = |_: &Path| Ok(Default::default());
    let loaded = tobj::load_obj_buf(&mut lines.join("\n").as_bytes(), &options, no_materials);
    let (models, _) = loaded.map_err(|error| match error {
        LoadError::PositionParseError => "expected a vertex such as `v 1.5 0 -2`".into(),
        LoadError::FaceParseError | LoadError::InvalidPolygon => {
            "expected a face such as `f 1 2 3` or `f 1/1/1 2/2/1 3/3/1`".into()
        }
        LoadError::FaceVertexOutOfBounds => "this face names a vertex that is not there".into(),
        other => other.to_string(),
    })?;
    for Model { mesh, .. } in &models {
        if !mesh.positions.iter().all(|coordinate| coordinate.abs() <= COORDINATE.into()) {
            return Err(format!(
                "this face has a vertex that is not a number from -{COORDINATE} to {COORDINATE}"
            ));
        }
        if mesh.face_arities.iter().any(|&size| size as usize > MAX_CORNERS) {
            return Err(format!("this face has over {MAX_CORNERS} corners"));
        }
    }
    Ok(models)
}

/// tobj names no line, so this looks for the shortest beginning of the file that fails.
fn first_mistake(path: &Path, lines: &[String]) -> Error {
    let counts = Vec::from_iter(1..lines.len());
    let line = 1 + counts.partition_point(|&count| models(&lines[..count]).is_ok());
    Error::at_line(path, line, models(&lines[..line]).err().unwrap_or_default())
}

/// Cuts a face, which may be concave, into triangles that go round as it does.
fn triangulate(corners: &[[f64; 3]]) -> Vec<[[f64; 3]; 3]> {
    if let &[a, b, c] = corners {
        return vec![[a, b, c]];
    }
    // The front and the back of a face are cut alike, so that their triangles are seen to be the same.
    let mut ring = corners.to_vec();
    let first = (0..ring.len()).min_by_key(|&corner| ring[corner].map(f64::to_bits));
    ring.rotate_left(first.unwrap_or(0));
    let is_reversed = ring.get(1) > ring.last();
    if is_reversed {
        ring[1..].reverse();
    }
    let (mut flat, mut indices) = (Vec::new(), Vec::<u32>::new());
    if earcut::utils3d::project3d_to_2d(&ring, ring.len(), &mut flat) {
        earcut::Earcut::new().earcut(flat, &[], &mut indices);
    }
    let triangles = indices
        .as_chunks()
        .0
        .iter()
        .map(|&[a, b, c]| if is_reversed { [c, b, a] } else { [a, b, c] });
    triangles.map(|triangle| triangle.map(|corner| ring[corner as usize])).collect()
}
