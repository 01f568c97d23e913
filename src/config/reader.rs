//! Reads the parts of a config file, and notes each mistake with the file and the key.
//!
//! No message quotes a line of the file, since the line may hold a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tickshard_script::Kind;
use toml::de::DeTable;
use toml::{Spanned, Value};

use super::findings::Findings;
use super::game_settings::SettingsTable;
use super::keys::{Records, TableKeys, TlsKeys};
use super::maps::{MapKeys, MapReader};
use super::room_table::{RoomKeys, RoomTable};
use super::scripts::ScriptReader;
use super::tables::{PORTAL_LAYOUT, SCENE_LAYOUT, Tables};
use super::tls::Tls;
use super::value::Texts;
use crate::base::text::{self, FileError, Layout, LineIndex, Table};

const DEMO_SCENES: &str = include_str!("../tools/demo/scenes.csv");
const DEMO_PORTALS: &str = include_str!("../tools/demo/portals.csv");

type Document<'a> = Spanned<DeTable<'a>>;

/// The readers of the other files that a scene can name.
pub struct Files<'a> {
    pub maps: MapReader<'a>,
    pub scripts: ScriptReader,
}

pub struct ConfigReader<'a> {
    path: &'a Path,
    lines: LineIndex,
    findings: Findings,
}

impl<'a> ConfigReader<'a> {
    /// The `text` came from `path`.
    pub fn new(path: &'a Path, text: &str) -> Self {
        Self { path, lines: LineIndex::new(text), findings: Findings::default() }
    }

    pub fn finish(mut self) -> Findings {
        self.findings.problems.sort();
        self.findings.problems.dedup();
        self.findings
    }

    pub fn has_no_problems(&self) -> bool {
        self.findings.problems.is_empty()
    }

    pub fn problem(&mut self, key: &str, problem: String) {
        self.findings.problems.push(FileError::new(self.path, problem).under(key));
    }

    /// Returns the server's keys, and those of the scenes and portals. The latter can be many, so
    /// the text is parsed only once.
    pub fn split<'t>(&mut self, text: &'t str) -> (Document<'t>, Document<'t>) {
        let parsed = DeTable::parse(text).map_err(|error| {
            let mut problem = self.located(&error);
            let line = problem.row.and_then(|row| text.lines().nth(row - 1));
            problem.message.extend(line.and_then(likely_cause));
            problem
        });
        let entries = self.findings.keep(parsed).map(Spanned::into_inner).unwrap_or_default();
        let (mut server, mut world) = (DeTable::new(), DeTable::new());
        for (key, value) in entries {
            let is_world = ["tables", "scenes", "portals"].contains(&&**key.get_ref());
            if is_world { &mut world } else { &mut server }.insert(key, value);
        }
        (Spanned::new(0..0, server), Spanned::new(0..0, world))
    }

    /// After a mistake it returns the defaults.
    pub fn deserialize<T: DeserializeOwned + Default>(&mut self, document: Document<'_>) -> T {
        let read = serde_path_to_error::deserialize(toml::Deserializer::from(document))
            .map_err(|error| self.located(error.inner()).under(error.path()));
        self.findings.keep(read).unwrap_or_default()
    }

    /// Reads the values of the room tables, whose `keys` have been read from `document` before.
    pub fn room_tables(
        &mut self,
        document: &Document<'_>,
        keys: BTreeMap<String, RoomKeys>,
    ) -> BTreeMap<String, RoomTable> {
        if keys.is_empty() {
            return BTreeMap::new();
        }
        let (mut common, mut lockstep, mut arena) =
            (self.rooms(document), self.rooms(document), self.rooms(document));
        let table = |(name, keys): (String, _)| {
            let (common, arena) = (common.remove(&name)?, arena.remove(&name)?);
            let lockstep = lockstep.remove(&name)?;
            Some((name, RoomTable { keys, common, lockstep, arena, script: None }))
        };
        keys.into_iter().filter_map(table).collect()
    }

    fn rooms<T: DeserializeOwned + Default>(
        &mut self,
        document: &Document<'_>,
    ) -> BTreeMap<String, T> {
        #[derive(Default, Deserialize)]
        struct Rooms<T> {
            rooms: BTreeMap<String, T>,
        }
        self.deserialize::<Rooms<T>>(document.clone()).rooms
    }

    /// The library's own message would quote the line.
    fn located(&self, error: &toml::de::Error) -> FileError {
        let line = self.lines.line_at(error.span().map_or(0, |span| span.start));
        FileError::at_line(self.path, line, error.message())
    }

    /// Returns what `check` makes of each text that it accepts.
    pub fn check<T>(
        &mut self,
        key: &str,
        texts: Option<Texts>,
        check: impl Fn(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let path = self.path;
        let checked =
            |text: &String| check(text).map_err(|problem| FileError::new(path, problem).under(key));
        Texts::list(texts).iter().filter_map(|text| self.findings.keep(checked(text))).collect()
    }

    pub fn tls(&mut self, TlsKeys { certificate, key, .. }: TlsKeys) -> Option<Tls> {
        let path = self.path;
        let missing =
            |name| Err(FileError::new(path, format!("missing field `{name}`")).under("tls"));
        self.findings.keep(match (certificate, key) {
            (None, None) => return None,
            (Some(certificate), Some(key)) => {
                Tls::read(beside(path, &certificate), beside(path, &key))
            }
            (Some(_), None) => missing("key"),
            (None, Some(_)) => missing("certificate"),
        })
    }

    /// Reads the `entries` of `[maps]`, and the files that room types name.
    pub fn maps(
        &mut self,
        entries: Option<BTreeMap<String, MapKeys>>,
        rooms: &BTreeMap<String, RoomTable>,
    ) -> MapReader<'a> {
        let mut maps = MapReader::new(self.path, entries, &mut self.findings);
        for (name, table) in rooms.iter().filter(|(_, table)| !table.arena.map.is_empty()) {
            if let Err(problem) = maps.find(&table.arena.map, &mut self.findings) {
                self.problem(&format!("rooms.{name}.map"), problem);
            }
        }
        maps
    }

    /// Reads the script of each room type that names one.
    pub fn room_scripts(
        &mut self,
        rooms: &mut BTreeMap<String, RoomTable>,
        scripts: &mut ScriptReader,
    ) {
        for (name, table) in rooms {
            let Some(file) = &table.common.script else { continue };
            let found = match table.common.rules {
                Some(_) => Err("the type has `rules` too; keep one of the two".into()),
                None => scripts.find(file, &[Kind::Arena, Kind::Lockstep], &mut self.findings),
            };
            match found {
                Ok(script) => table.script = script,
                Err(problem) => self.problem(&format!("rooms.{name}.script"), problem),
            }
        }
    }

    /// Reads the scenes and the portals. Each scene gets the `general` settings of the game, with
    /// its own from `by_scene` or from its record in the config.
    pub fn tables(
        &mut self,
        mut keys: TableKeys,
        files: &mut Files<'_>,
        general: &SettingsTable,
        by_scene: BTreeMap<String, SettingsTable>,
    ) -> Tables {
        let records = keys.scenes.iter_mut().flatten();
        let in_records = records.filter_map(|record| self.take_settings(record));
        let own = Vec::from_iter(by_scene.into_iter().chain(in_records));
        let (mut tables, mut merged) = (self.scenes_and_portals(keys, files), BTreeMap::new());
        for (scene, own) in own {
            let game = general.with(&own);
            let problem = match tables.ids_of(&scene)[..] {
                [] => Some("no scene has this id or name"),
                [id] if merged.contains_key(&id) => Some("this scene has two tables of settings"),
                [id] => merged.entry(id).or_insert(game).problem(),
                _ => Some("several scenes have this name; give the id"),
            };
            if let Some(problem) = problem {
                self.problem(&format!("scene_settings.{scene}"), problem.into());
            }
        }
        tables.set_game_settings(&general.with(&SettingsTable::default()), &merged);
        tables
    }

    /// Takes the table `settings` out of a record of `[[scenes]]`, and returns it with the scene's id.
    fn take_settings(
        &mut self,
        record: &mut Spanned<BTreeMap<String, Value>>,
    ) -> Option<(String, SettingsTable)> {
        let (line, record) = (self.lines.line_at(record.span().start), record.get_mut());
        let read = match SettingsTable::deserialize(record.remove("settings")?) {
            _ if record.contains_key("zone") => Err("they are the same in every zone".into()),
            read => read.map_err(|error| error.message().to_owned()),
        };
        let located = |problem| FileError::at_line(self.path, line, problem).under("settings");
        let table = self.findings.keep(read.map_err(located))?;
        Some((cell(record.get("id")?.clone()), table))
    }

    /// A config that says nothing of scenes gets the demo's, and the demo's portals unless it has its own.
    fn scenes_and_portals(&mut self, keys: TableKeys, named: &mut Files<'_>) -> Tables {
        let is_demo = keys.omits_scenes();
        let TableKeys { tables: files, scenes, portals } = keys;
        if scenes.as_ref().is_some_and(Vec::is_empty) && files.scenes.is_none() {
            if files.portals.is_some() || !portals.is_empty() {
                self.problem("portals", "the config has no scenes for them to lead to".into());
            }
            return Tables::default();
        }
        let scenes = scenes.unwrap_or_default();
        let demo = |wanted: bool, name, text, layout| {
            wanted.then(|| {
                Table::from_csv(Path::new(name), text, layout).expect("the demo has a header")
            })
        };
        let demo_portals = is_demo && files.portals.is_none() && portals.is_empty();
        let scenes = demo(is_demo, "demo scenes", DEMO_SCENES, &SCENE_LAYOUT)
            .or_else(|| self.table("scenes", files.scenes, scenes, &SCENE_LAYOUT));
        let portals = demo(demo_portals, "demo portals", DEMO_PORTALS, &PORTAL_LAYOUT)
            .or_else(|| self.table("portals", files.portals, portals, &PORTAL_LAYOUT));
        Tables::read(scenes, portals, named, &mut self.findings)
    }

    /// Reads one table from its CSV `file`, or else from the `records` in the config.
    fn table(
        &mut self,
        key: &str,
        file: Option<PathBuf>,
        records: Records,
        layout: &Layout,
    ) -> Option<Table> {
        let Some(file) = file else {
            let record = |record: Spanned<BTreeMap<String, Value>>| {
                let line = self.lines.line_at(record.span().start);
                let values = record.into_inner().into_iter();
                (line, values.map(|(key, value)| (key, cell(value))).collect())
            };
            return Some(Table::from_records(self.path, records.into_iter().map(record)));
        };
        if !records.is_empty() {
            let problem = format!("the config has [[{key}]] too; keep one of the two");
            self.problem(&format!("tables.{key}"), problem);
        }
        let path = beside(self.path, &file);
        self.findings.keep(text::read(&path).and_then(|text| Table::from_csv(&path, &text, layout)))
    }
}

/// Names what a word processor, a web page or a Windows path has brought into a line that is not
/// valid TOML.
fn likely_cause(line: &str) -> Option<&'static str> {
    line.chars().find_map(|character| match character {
        '“' | '”' | '„' | '‘' | '’' => {
            Some("; the line has curly quotes, and TOML takes straight ones")
        }
        '\\' => Some("; a text with a backslash goes in 'single quotes'"),
        _ if character.is_whitespace() && !character.is_ascii() => {
            Some("; the line has a no-break or wide space")
        }
        _ => None,
    })
}

/// Returns a TOML value as a spreadsheet's cell would hold it.
fn cell(value: Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => format!("({})", other.type_str()),
    }
}

/// Resolves a path that the file `config` names.
pub fn beside(config: &Path, name: &Path) -> PathBuf {
    config.parent().unwrap_or(Path::new("")).join(name)
}
