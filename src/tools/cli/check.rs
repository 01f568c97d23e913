//! `tickshard check`: reads a config as `serve` would, and reports on it without starting a server.

use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use super::options::{ConfigArgs, with_variables};
use super::output::{exit_code, print, print_diagnostic};
use crate::base::text::FileError;
use crate::config::Findings;
use crate::config::describe::Description;
use crate::rules::Rules;
use crate::{Config, Error, server};

const HELP: &str = "\
It exits 1 if there is a problem, and 2 if the config cannot be read at all.

Examples:
  tickshard check --config game.toml
  tickshard check --json                   The demo world, with every default filled in";

/// Report every problem in a config, its tables and its scripts, and print the world that it would serve
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Check {
    #[command(flatten)]
    config: ConfigArgs,
    /// Print one JSON object, with `problems`, `notices` and `world`
    #[arg(long)]
    json: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct JsonOutput<'a> {
    notices: &'a [FileError],
    problems: &'a [FileError],
    world: Option<WorldJson<'a>>,
}

#[derive(Serialize)]
struct WorldJson<'a> {
    #[serde(flatten)]
    tables: Description<'a>,
    room_types: Vec<&'a String>,
    queues: Vec<&'a String>,
    scripts: Vec<Value>,
}

impl Check {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let (config, Findings { mut problems, mut notices }) = match self.config.file() {
            Some(path) => Config::examine(path)?,
            None => (Config::default(), Findings::default()),
        };
        let mut config = with_variables(config)?;
        // This is only a notice, since the host that runs the server may have secrets and flags that
        // mend it.
        if let (Some(path), Err(why)) = (self.config.file(), server::check(&config)) {
            notices.push(FileError::new(path, format!("as it stands, `serve` refuses it: {why}")));
        }
        match config.bind_rules(rules) {
            Ok(bound) => config = bound,
            Err(more) => problems.extend(more),
        }
        notices.iter().for_each(|notice| print_diagnostic("notice", notice));
        problems.iter().for_each(|problem| print_diagnostic("error", problem));
        if self.json {
            let world = problems.is_empty().then(|| WorldJson {
                tables: config.tables.describe(),
                room_types: config.rooms.keys().collect(),
                queues: config.matchmaking.queues.keys().collect(),
                scripts: scripts(&config).collect(),
            });
            let printed = JsonOutput { notices: &notices, problems: &problems, world };
            print(serde_json::to_string(&printed).expect("its parts are JSON"))?;
        } else if problems.is_empty() {
            print(summary(&config))?;
        }
        Ok(exit_code(problems.is_empty()))
    }
}

/// Lists the scenes, portals, room types, queues and scripts. Names keep their JSON quotes, so that a
/// name cannot be mistaken for other output.
fn summary(config: &Config) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let scenes = config.tables.describe_scenes().map(|scene| {
        let zone = scene["zone"].as_u64().map_or(String::new(), |zone| format!(" in zone {zone}"));
        let (kind, interest) = (word(&scene["kind"]), word(&scene["interest"]["kind"]));
        let [id, name, capacity, spawn] =
            ["id", "name", "capacity", "spawn"].map(|key| &scene[key]);
        let map = scene["map"].get("name").map_or(String::new(), |name| format!(", map {name}"));
        format!(
            "scene {id} {name}{zone}: {kind}, {interest}, {capacity} places, spawn {spawn}{map}"
        )
    });
    let portals = config.tables.describe_portals().map(|portal| {
        let [id, name, from, to] = ["id", "name", "scene", "to_scene"].map(|key| &portal[key]);
        format!("{} {id} {name}: from scene {from} to scene {to}", word(&portal["kind"]))
    });
    let rooms = config.rooms.keys().map(|name| format!("room type {}", Value::from(name.as_str())));
    let queues = config.matchmaking.queues.iter().map(|(name, queue)| {
        let (name, room) = (Value::from(name.as_str()), Value::from(queue.room.as_str()));
        format!(
            "queue {name}: {} sides of {}, in rooms of type {room}",
            queue.sides, queue.side_size
        )
    });
    let scripts = scripts(config).map(|script| {
        format!(
            "script {}: {}, version {}",
            script["name"],
            word(&script["kind"]),
            word(&script["hash"])
        )
    });
    scenes.chain(portals).chain(rooms).chain(queues).chain(scripts).collect::<Vec<_>>().join("\n")
}

fn scripts(config: &Config) -> impl Iterator<Item = Value> {
    let scripts = config.scripts.iter();
    scripts.map(|script| json!({ "name": script.name(), "kind": script.kind().word(), "hash": script.hash() }))
}
