//! What the tests of both kinds of file share.

use tickshard_maps::{Map, Options};
use tickshard_space::map::{Doors, Place, Spot, UNIT};

pub fn read(name: &str, text: &str, options: Options) -> Map {
    tickshard_maps::parse(name.as_ref(), text, &options).unwrap_or_else(|error| panic!("{error}"))
}

pub fn problem(name: &str, text: &str, options: Options) -> String {
    tickshard_maps::parse(name.as_ref(), text, &options).err().expect("it is refused").to_string()
}

/// The place at a position, unless that is off the map.
pub fn place(map: &Map, [x, y, z]: [f64; 3]) -> Option<Place> {
    let spot = Spot::at([x, z]);
    Some(map.mesh().nearest(spot, (y * 100.0) as i32)).filter(|place| place.spot == spot)
}

/// The length of the shortest path.
pub fn length(map: &Map, [from, to]: [[f64; 3]; 2]) -> Option<f64> {
    let path = map.path(Doors::OPEN, [place(map, from)?, place(map, to)?])?;
    Some(tickshard_space::map::length(&path) / UNIT)
}
