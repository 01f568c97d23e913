//! `tickshard map`: reads a map as a server would, and shows what it has made of it.

mod paths;
mod picture;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};
use tickshard_maps::Options;
use tickshard_proto::moves::Point;
use tickshard_proto::walls::Outline;
use tickshard_space::map::{Map, Object, UNIT};

use super::output::{print, print_diagnostic};
use crate::base::text::FileError;
use crate::config::LoadedMap;
use crate::config::describe::position;
use crate::{Error, ErrorKind};
use paths::Paths;

const HELP: &str = "\
It exits 1 if the map is broken, and 2 if a file cannot be read or written at all.

Examples:
  tickshard map city.tmx --radius 0.4 --svg city.svg
  tickshard map crypt.obj --level --radius 0.5 --height 2 --step 0.5
  tickshard map navmesh.obj --paths trips.csv --json";

/// The summary for people lists so many objects, paths or doors at most.
const LISTED: usize = 20;

/// Print what a map file has: a navmesh or a level as OBJ, or a Tiled map
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct MapCommand {
    file: PathBuf,
    /// The OBJ file is a level's own geometry: bake a navmesh from it
    #[arg(long)]
    level: bool,
    /// How far a walker keeps from the walls; 0 takes the mesh as it is [default: 0.5 in a level, else 0]
    #[arg(long, value_name = "UNITS")]
    radius: Option<f64>,
    /// The headroom that a walker needs in a level
    #[arg(long, value_name = "UNITS", default_value_t = Options::default().height)]
    height: f64,
    /// The highest step that a walker takes
    #[arg(long, value_name = "UNITS", default_value_t = Options::default().step)]
    step: f64,
    /// The steepest slope of a level that a walker climbs
    #[arg(long, value_name = "DEGREES", default_value_t = Options::default().slope)]
    slope: f64,
    /// The width of one tile of a Tiled map
    #[arg(long, value_name = "UNITS", default_value_t = Options::default().tile_size)]
    tile_size: f64,
    /// Find the shortest path for each row of a table with the columns from_x, from_z, to_x and to_z
    #[arg(long, value_name = "CSV")]
    paths: Option<PathBuf>,
    /// Write a picture of the map from above, with any paths
    #[arg(long, value_name = "OUT")]
    svg: Option<PathBuf>,
    /// Print one JSON object, with the walls too
    #[arg(long)]
    json: bool,
}

impl MapCommand {
    pub fn run(self) -> Result<ExitCode, Error> {
        let Self { file, level, radius, height, step, slope, tile_size, .. } = &self;
        let (level, radius, height, step, slope, tile_size) =
            (*level, *radius, *height, *step, *slope, *tile_size);
        let (options, began) =
            (Options { level, radius, height, step, slope, tile_size }, Instant::now());
        options.check().map_err(|problem| Error::of(ErrorKind::Invalid, problem))?;
        std::fs::File::open(file)
            .map_err(|error| Error::caused(ErrorKind::System, file.display(), error))?;
        let loaded = match tickshard_maps::load(file, &options) {
            Ok(map) => LoadedMap::new(map),
            Err(problem) => {
                print_diagnostic("error", FileError::from(problem));
                return Ok(ExitCode::FAILURE);
            }
        };
        let (map, mut facts) = (&loaded.map, facts(&loaded, &options));
        facts["load_ms"] = (began.elapsed().as_millis() as u64).into();

        let paths = self.paths.as_deref().map(|table| Paths::find(map, table)).transpose()?;
        if let Some(paths) = &paths {
            (facts["paths"], facts["path_us"]) = (paths.describe(map), paths.mean_us.into());
        }
        if let Some(out) = &self.svg {
            let picture = picture::draw(map, paths.as_ref().map_or(&[], |paths| &paths.found));
            std::fs::write(out, picture)
                .map_err(|error| Error::caused(ErrorKind::System, out.display(), error))?;
        }
        if self.json {
            let walls = map.walls();
            (facts["walls"], facts["faces"]) =
                (lines(map, &walls.outlines), lines(map, &walls.faces));
        }
        print(if self.json { facts.to_string() } else { summary(&facts) })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn facts(LoadedMap { map, hash, .. }: &LoadedMap, options: &Options) -> Value {
    let (mesh, islands) = (map.mesh(), map.islands());
    let mut areas = vec![0.0; islands.iter().max().map_or(0, |&last| last as usize + 1)];
    for (face, &island) in mesh.faces().zip(&islands) {
        areas[island as usize] += face.double_area() as f64 / 2.0 / UNIT.powi(2);
    }
    let heights = || mesh.faces().flat_map(|face| face.heights);
    let (extent, rounded) = (mesh.extent(), |area: f64| (area * 100.0).round() / 100.0);
    json!({
        "hash": hash,
        "radius": options.radius(),
        "triangles": mesh.faces().len(),
        "area": rounded(areas.iter().sum()),
        "islands": areas.len(),
        "main_island": rounded(areas[islands[map.middle().triangle() as usize] as usize]),
        "min": position(extent.low.point(heights().min().unwrap_or_default())),
        "max": position(extent.high.point(heights().max().unwrap_or_default())),
        "middle": position(mesh.point(map.middle())),
        "doors": map.doors(),
        "objects": Value::from_iter(map.objects().iter().map(object)),
    })
}

fn object(object: &Object) -> Value {
    let rounded = |at: &[f32; 3]| Point::round((*at).into()).map(position);
    json!({
        "name": object.name,
        "class": object.class,
        "layer": object.layer,
        "position": rounded(&object.position),
        "outline": Vec::from_iter(object.outline.iter().map(rounded)),
        "properties": object.properties,
    })
}

fn lines(map: &Map, outlines: &[Outline]) -> Value {
    Value::from_iter(outlines.iter().map(|line| {
        let points = Vec::from_iter(line.points.iter().copied().map(position));
        json!({ "points": points, "door": line.door.and_then(|door| map.doors().get(door as usize)) })
    }))
}

/// Names keep their JSON quotes, so that a name cannot be mistaken for other output.
fn summary(facts: &Value) -> String {
    let [triangles, area, radius, min, max, islands, main, middle] =
        ["triangles", "area", "radius", "min", "max", "islands", "main_island", "middle"]
            .map(|key| &facts[key]);
    let mut lines = vec![
        format!("floor: {triangles} triangles and {area} square units, for a radius of {radius}"),
        format!("extent: from {min} to {max}"),
        format!(
            "islands: {islands}; the main one has {main} square units, and its middle at {middle}"
        ),
        format!("hash: {}", facts["hash"].as_str().unwrap_or_default()),
    ];
    let mut list = |key: &str, line: &dyn Fn(usize, &Value) -> String| {
        let items = facts[key].as_array().map_or(&[][..], Vec::as_slice);
        lines.extend(items.iter().zip(1..=LISTED).map(|(item, number)| line(number, item)));
        lines.extend(
            (items.len() > LISTED)
                .then(|| format!("and {} more {key}, which --json lists", items.len() - LISTED)),
        );
    };
    list("doors", &|_, name| format!("door {name}"));
    list("objects", &|_, object| {
        let [name, class, layer, at] =
            ["name", "class", "layer", "position"].map(|key| &object[key]);
        format!("object {name} of class {class} in layer {layer}, at {at}")
    });
    list("paths", &|number, path| match path["length"].as_f64() {
        Some(length) => format!("path {number}: {length:.2} units"),
        None => format!("path {number}: none, since {}", path["why"].as_str().unwrap_or_default()),
    });
    lines.extend(
        facts["path_us"].as_f64().map(|mean| format!("a search took {mean:.1} µs on average")),
    );
    lines.join("\n")
}
