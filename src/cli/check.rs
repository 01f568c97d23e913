//! `tickshard check`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::ConfigArgs;
use crate::config::Findings;
use crate::rules::Rules;
use crate::text::FileError;
use crate::{Config, Error, server};

const HELP: &str = "\
It exits 1 if there is a problem, and 2 if the config cannot be read at all.

Examples:
  tickshard check --config game.toml
  tickshard check --json                   The demo world, with every default filled in";

/// Report every problem in a config and its tables, and print the world that it would serve
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Check {
    #[command(flatten)]
    config: ConfigArgs,
    /// Print one JSON object, with `problems`, `notices` and `world`
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self, rules: &Rules) -> Result<ExitCode, Error> {
        let (config, Findings { mut problems, mut notices }) = match &self.config.config {
            Some(path) => Config::examine(path)?,
            None => (Config::default(), Findings::default()),
        };
        let mut config = ConfigArgs::with_variables(config)?;
        // No problem yet, since the secrets and flags that mend it may be only where the server runs.
        if let (Some(path), Err(why)) = (&self.config.config, server::check(&config)) {
            notices.push(FileError::new(path, format!("as it stands, `serve` refuses it: {why}")));
        }
        match rules.bind(&config) {
            Ok(bound) => config = bound,
            Err(more) => problems.extend(more),
        }
        notices.iter().for_each(|notice| eprintln!("notice: {notice}"));
        problems.iter().for_each(|problem| eprintln!("error: {problem}"));
        let world = problems.is_empty().then(|| {
            let mut world = config.tables.describe();
            world["room_types"] = config.rooms.keys().cloned().collect();
            world
        });
        if self.json {
            super::print(json!({ "problems": problems, "notices": notices, "world": world }))?;
        } else if let Some(world) = &world {
            super::print(summary(world))?;
        }
        Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Names stay in JSON's quotes, so that one cannot pass for anything else.
fn summary(world: &Value) -> String {
    let rows = |key: &str| world[key].as_array().into_iter().flatten();
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let scenes = rows("scenes").map(|it| {
        let zone = it["zone"].as_u64().map_or(String::new(), |zone| format!(" in zone {zone}"));
        let (kind, interest) = (word(&it["kind"]), word(&it["interest"]["kind"]));
        let (id, name, capacity, spawn) = (&it["id"], &it["name"], &it["capacity"], &it["spawn"]);
        format!("scene {id} {name}{zone}: {kind}, {interest}, {capacity} places, spawn {spawn}")
    });
    let portals = rows("portals").map(|it| {
        let (id, name, from, to) = (&it["id"], &it["name"], &it["scene"], &it["to_scene"]);
        format!("{} {id} {name}: from scene {from} to scene {to}", word(&it["kind"]))
    });
    let rooms = rows("room_types").map(|name| format!("room type {name}"));
    scenes.chain(portals).chain(rooms).collect::<Vec<_>>().join("\n")
}
