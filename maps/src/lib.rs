//! Reads maps as tools save them: a navmesh or a level as OBJ, and a Tiled map as TMX or JSON.
//!
//! The server does this for the maps that its config names. Use this crate to give the same map to a
//! trial of your rules:
//!
//! ```no_run
//! use tickshard_maps::Options;
//!
//! let map = tickshard_maps::load("maps/crypt.obj", &Options { level: true, ..Options::default() })?;
//! # Ok::<(), tickshard_maps::Error>(())
//! ```

mod bake;
mod mend;
mod obj;
mod polygons;
mod shrink;
mod solids;
mod tiled;

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub use tickshard_space::map::Map;
use tickshard_space::map::{Blueprint, DoorId, MAX_DOORS, Obstacles, UNIT, Unfit};

/// The largest file that is read.
const FILE_MIB: u64 = 32;

/// How to read a map. Lengths are in the game's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The OBJ file has a level's own geometry, from which a navmesh is to be baked.
    pub level: bool,
    /// How far the middle of a walker keeps from every wall. With none, that is 0.5 in a level, and
    /// 0 in any other map.
    pub radius: Option<f64>,
    /// The headroom that a walker needs in a level.
    pub height: f64,
    /// The highest step that a walker takes.
    pub step: f64,
    /// The steepest slope of a level that a walker climbs, in degrees.
    pub slope: f64,
    /// The width of one tile of a Tiled map.
    pub tile_size: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { level: false, radius: None, height: 2.0, step: 0.5, slope: 45.0, tile_size: 1.0 }
    }
}

impl Options {
    /// The radius, with its default filled in.
    pub fn radius(&self) -> f64 {
        self.radius.unwrap_or(if self.level { 0.5 } else { 0.0 })
    }

    /// Says which option is out of its range, if any is.
    pub fn check(&self) -> Result<(), String> {
        let within = |name: &str, value: f64, range: RangeInclusive<f64>| {
            let problem =
                || format!("expected a `{name}` from {} to {}", range.start(), range.end());
            range.contains(&value).then_some(()).ok_or_else(problem)
        };
        within("radius", self.radius(), 0.0..=1000.0)?;
        within("height", self.height, 0.1..=1000.0)?;
        within("step", self.step, 0.0..=self.height)?;
        within("slope", self.slope, 1.0..=89.0)?;
        within("tile_size", self.tile_size, 0.01..=1000.0)
    }
}

/// What is wrong with a map, and where.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", file.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
#[non_exhaustive]
pub struct Error {
    /// The map's file, or a tileset or template that it names.
    pub file: PathBuf,
    /// The line, counted from 1. Without one, the message names the layer or the object.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl Error {
    fn new(file: &Path, message: impl ToString) -> Self {
        Self { file: file.into(), line: None, message: message.to_string() }
    }

    fn at_line(file: &Path, line: usize, message: impl ToString) -> Self {
        Self { line: Some(line), ..Self::new(file, message) }
    }
}

/// Reads the map in a file, whose ending says what kind it is.
pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Map, Error> {
    parse(path.as_ref(), &read(path.as_ref())?, options)
}

/// Reads a map from the `text` that the file at `path` has, or would have.
pub fn parse(path: &Path, text: &str, options: &Options) -> Result<Map, Error> {
    let in_file = |message: String| Error::new(path, message);
    options.check().map_err(in_file)?;
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (step, radius) = ((options.step * 100.0).round() as i32, options.radius() * UNIT);
    let blueprint = match (&*ending, options.level) {
        ("obj", true) => bake::bake(obj::read(path, text)?, options).map_err(in_file)?,
        ("obj", false) => {
            let obj::Geometry { faces, doors } = obj::read(path, text)?;
            let whole = mend::floors(faces, step);
            let (floors, obstacles) = match radius > 0.0 {
                true => (
                    shrink::floors(&whole, step, radius).map_err(in_file)?,
                    Obstacles::Floors(whole),
                ),
                false => (whole, Obstacles::Edges),
            };
            Blueprint { floors, obstacles, doors: doors.0, ..Blueprint::default() }
        }
        ("tmx" | "tmj" | "json", false) => tiled::read(path, text, options)?,
        ("tmx" | "tmj" | "json", true) => {
            return Err(in_file("only an OBJ file is a `level`".into()));
        }
        _ => return Err(in_file("expected a file that ends in .obj, .tmx or .tmj".into())),
    };
    Map::new(Blueprint { step, ..blueprint }).map_err(|unfit| {
        in_file(match (unfit, options.radius()) {
            (Unfit::NoFloor, 0.0) if ending == "obj" => format!("{unfit}; is y its way up?"),
            (Unfit::NoFloor, radius) if radius > 0.0 => {
                format!("{unfit}, for a walker with a radius of {radius}")
            }
            _ => unfit.to_string(),
        })
    })
}

fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take((FILE_MIB << 20) + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::new(path, error))? as u64 > FILE_MIB << 20 {
        return Err(Error::new(path, format!("the file is over the limit of {FILE_MIB} MiB")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The names of a map's doors. Parts that have the same name are one door.
#[derive(Default)]
struct DoorNames(Vec<String>);

impl DoorNames {
    fn id(&mut self, name: &str) -> Result<DoorId, String> {
        let index = self.0.iter().position(|known| known.eq_ignore_ascii_case(name));
        let id = DoorId::new(index.unwrap_or(self.0.len()));
        self.0.extend(index.is_none().then(|| name.into()));
        id.ok_or_else(|| format!("the map has over {MAX_DOORS} doors"))
    }
}
