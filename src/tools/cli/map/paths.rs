//! The paths that `tickshard map --paths` is asked for.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use tickshard_proto::limits::COORDINATE;
use tickshard_space::map::{Doors, Map, Place, Spot, TOLERANCE, UNIT, length};

use crate::base::text::{self, FileError, Layout, Table};
use crate::config::describe::position;

/// The first four are required.
const COLUMNS: [&str; 6] = ["from_x", "from_z", "to_x", "to_z", "from_y", "to_y"];

/// A path, or why there is none.
pub type Found = Result<Vec<Place>, &'static str>;

pub struct Paths {
    pub found: Vec<Found>,
    /// The mean time to find a row's two places and the path between them.
    pub mean_us: f64,
}

impl Paths {
    pub fn find(map: &Map, table: &Path) -> Result<Self, FileError> {
        let (trips, began) = (read(table)?, Instant::now());
        let found = Vec::from_iter(trips.into_iter().map(|ends| {
            let [from, to] = ends.map(|(spot, y)| {
                Some(map.mesh().nearest(spot, y))
                    .filter(|place| place.spot.distance(spot) <= TOLERANCE)
            });
            let ends =
                [from.ok_or("its start is off the map")?, to.ok_or("its end is off the map")?];
            map.path(Doors::OPEN, ends).ok_or("no way leads there")
        }));
        let mean_us = began.elapsed().as_secs_f64() * 1e6 / found.len() as f64;
        Ok(Self { found, mean_us: (mean_us * 100.0).round() / 100.0 })
    }

    pub fn describe(&self, map: &Map) -> Value {
        Value::from_iter(self.found.iter().map(|found| match found {
            Ok(path) => {
                let points = map
                    .mesh()
                    .drape(path.clone())
                    .into_iter()
                    .map(|at| position(map.mesh().point(at)));
                json!({ "length": length(path) / UNIT, "points": Vec::from_iter(points) })
            }
            Err(why) => json!({ "length": null, "why": why }),
        }))
    }
}

/// Returns the two ends of each row, each with its height in hundredths.
fn read(path: &Path) -> Result<Vec<[(Spot, i32); 2]>, FileError> {
    let layout = Layout {
        columns: &COLUMNS,
        looks_like_row: |table, row| COLUMNS[..4].iter().all(|name| table.has_number(row, name)),
    };
    let mut table = Table::from_csv(path, &text::read(path)?, &layout)?;
    if let Some(error) = table.shape_errors(&COLUMNS, &COLUMNS[..4]).into_iter().next() {
        return Err(error);
    }
    if table.rows.is_empty() {
        return Err(FileError::new(path, "there are no rows under the header"));
    }
    table.learn_numbers(&COLUMNS);
    let trips = table.rows.iter().map(|row| {
        let number = |name: String| match table.number(row, &name) {
            _ if name.ends_with('y') && table.cell(row, &name).is_empty() => Ok(0.0),
            Ok(at) if at.abs() > COORDINATE.into() => Err(table.error(
                row,
                &name,
                &format!("expected a number from -{COORDINATE} to {COORDINATE}"),
            )),
            read => read,
        };
        let [from, to] = ["from", "to"].map(|end| {
            let [x, y, z] = ["x", "y", "z"].map(|axis| number(format!("{end}_{axis}")));
            Ok::<_, FileError>((Spot::at([x?, z?]), (y? * 100.0).round() as i32))
        });
        Ok([from?, to?])
    });
    trips.collect()
}
