//! The maps that a config names. Each is read once, and all scenes and rooms on it share it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use tickshard_maps::Options;
use tickshard_proto::framing;
use tickshard_proto::wire::{MapPiece, RoomRecord, room_record};
use tickshard_rules::engine::Atlas;
use tickshard_space::map::Map;

use super::findings::Findings;
use super::reader::beside;
use crate::base::text::FileError;

/// A replay has a map in pieces of this size.
const PIECE_BYTES: usize = 64 * 1024;

/// The demo's maps, each with the radius of those who walk it. Every config has them.
const DEMO: [(&str, &str, f64); 4] = [
    ("demo city", include_str!("../tools/demo/maps/city.tmj"), 0.8),
    ("demo small field", include_str!("../tools/demo/maps/small-field.tmj"), 0.6),
    ("demo medium field", include_str!("../tools/demo/maps/medium-field.tmj"), 0.6),
    ("demo large field", include_str!("../tools/demo/maps/large-field.tmj"), 0.6),
];

/// A map, with all that a shard sends of it. That is made here, so that a shard only passes it on.
pub struct LoadedMap {
    pub map: Map,
    pub hash: String,
    /// What a client is sent if it asks for the walls.
    pub walls: Bytes,
    /// The records in which a replay keeps the map.
    pub replay_records: Bytes,
}

impl LoadedMap {
    pub fn new(map: Map) -> Self {
        let (packed, mut records) = (Bytes::from(map.pack()), Vec::new());
        for piece in packed.chunks(PIECE_BYTES) {
            let piece = MapPiece { bytes: packed.slice_ref(piece) };
            let body = Some(room_record::Body::MapPiece(piece));
            framing::put(&mut records, &RoomRecord { body });
        }
        Self {
            hash: Self::hash(&packed),
            walls: map.walls().encode(),
            replay_records: records.into(),
            map,
        }
    }

    /// The hash of a [packed](Map::pack) map.
    pub fn hash(packed: &[u8]) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, packed);
        digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// Maps by their names in lower case. A file that is named directly has its path as its name.
#[derive(Default)]
pub struct Maps {
    loaded: BTreeMap<String, Arc<LoadedMap>>,
    /// The same, as rules get them.
    pub atlas: Atlas,
}

impl Maps {
    pub fn all(&self) -> impl Iterator<Item = &Arc<LoadedMap>> {
        self.loaded.values()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<LoadedMap>> {
        self.loaded.get(&name.to_lowercase())
    }
}

/// One entry of `[maps]`: a file's path, or a table that also says how to read the file.
pub struct MapKeys(PathBuf, Options);

impl<'de> Deserialize<'de> for MapKeys {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            file: PathBuf,
            #[serde(default)]
            level: bool,
            radius: Option<f64>,
            height: Option<f64>,
            step: Option<f64>,
            slope: Option<f64>,
            tile_size: Option<f64>,
        }

        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = MapKeys;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a file's path, or a table with `file`")
            }

            fn visit_str<E: de::Error>(self, file: &str) -> Result<MapKeys, E> {
                Ok(MapKeys(file.into(), Options::default()))
            }

            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<MapKeys, A::Error> {
                let (own, usual) = (
                    Table::deserialize(de::value::MapAccessDeserializer::new(keys))?,
                    Options::default(),
                );
                let options = Options {
                    level: own.level,
                    radius: own.radius,
                    height: own.height.unwrap_or(usual.height),
                    step: own.step.unwrap_or(usual.step),
                    slope: own.slope.unwrap_or(usual.slope),
                    tile_size: own.tile_size.unwrap_or(usual.tile_size),
                };
                Ok(MapKeys(own.file, options))
            }
        }

        from.deserialize_any(Either)
    }
}

/// Reads the maps of one config as they are named.
pub struct MapReader<'a> {
    config: &'a Path,
    /// `None` is a map that could not be read, which has been reported.
    by_name: BTreeMap<String, Option<Arc<LoadedMap>>>,
    by_file: Vec<(MapKeys, Option<Arc<LoadedMap>>)>,
    has_all_names: bool,
}

impl<'a> MapReader<'a> {
    /// Reads the entries of `[maps]` in the file `config`, unless a mistake there has lost them.
    pub fn new(
        config: &'a Path,
        entries: Option<BTreeMap<String, MapKeys>>,
        findings: &mut Findings,
    ) -> Self {
        static DEMO_MAPS: LazyLock<[(&str, Arc<LoadedMap>); 4]> = LazyLock::new(|| {
            DEMO.map(|(name, text, radius)| {
                let options = Options { radius: Some(radius), ..Options::default() };
                let map = tickshard_maps::parse(Path::new("demo.tmj"), text, &options);
                (name, Arc::new(LoadedMap::new(map.expect("the demo's maps are valid"))))
            })
        });
        let by_name = DEMO_MAPS.iter().map(|(name, map)| (name.to_string(), Some(map.clone())));
        let mut reader = Self {
            config,
            by_name: by_name.collect(),
            by_file: Vec::new(),
            has_all_names: entries.is_some(),
        };
        for (name, keys) in entries.unwrap_or_default() {
            let map = reader.read(keys, findings);
            reader.by_name.insert(name.to_lowercase(), map);
        }
        reader
    }

    /// Finds the map that a scene or a room type names, which is an entry of `[maps]` or a file.
    /// Returns `None` for a map that is broken, and an error for one that is not there.
    pub fn find(
        &mut self,
        name: &str,
        findings: &mut Findings,
    ) -> Result<Option<Arc<LoadedMap>>, String> {
        // Two files whose names differ only in letter case would be one name to the rules.
        if let Some(known) = self.by_name.get(&name.to_lowercase()) {
            return Ok(known.clone());
        }
        if !self.path(Path::new(name)).is_file() {
            let file = self.path(Path::new(name));
            let problem = format!("[maps] has no {name:?}, and there is no file {file:?}");
            return if self.has_all_names { Err(problem) } else { Ok(None) };
        }
        let map = self.read(MapKeys(name.into(), Options::default()), findings);
        Ok(self.by_name.entry(name.to_lowercase()).or_insert(map).clone())
    }

    pub fn finish(self) -> Maps {
        let sound = self.by_name.into_iter().filter_map(|(name, map)| Some((name, map?)));
        let loaded = BTreeMap::from_iter(sound);
        let atlas = loaded.iter().map(|(name, loaded)| (name.clone(), loaded.map.clone()));
        Maps { atlas: Atlas::new(atlas.collect()), loaded }
    }

    fn read(
        &mut self,
        MapKeys(file, options): MapKeys,
        findings: &mut Findings,
    ) -> Option<Arc<LoadedMap>> {
        let file = self.path(&file);
        if let Some((_, known)) =
            self.by_file.iter().find(|(keys, _)| (&keys.0, keys.1) == (&file, options))
        {
            return known.clone();
        }
        let map = findings.keep(tickshard_maps::load(&file, &options).map_err(FileError::from));
        let map = map.map(|map| Arc::new(LoadedMap::new(map)));
        self.by_file.push((MapKeys(file, options), map.clone()));
        map
    }

    /// A table that was made on Windows may have backslashes in its paths.
    fn path(&self, file: &Path) -> PathBuf {
        beside(self.config, Path::new(&file.to_string_lossy().replace('\\', "/")))
    }
}

impl From<tickshard_maps::Error> for FileError {
    fn from(error: tickshard_maps::Error) -> Self {
        match error.line {
            Some(line) => Self::at_line(&error.file, line, error.message),
            None => Self::new(&error.file, error.message),
        }
    }
}
