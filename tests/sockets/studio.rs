//! A studio's own server in this process, for what the demo's rules do not do.

use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard::rules::arena::{Arena, ArenaRules, Command, EndReason, Player};
use tickshard::rules::{Rules, SeatId};
use tickshard::{Config, Server};

use crate::served::Api;

/// Rules that do as the data tells them, and give the backend what they were given.
struct Echo;

impl ArenaRules for Echo {
    fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}

    fn admit(&self, _: &Arena, newcomer: &Player, _: Option<SeatId>) -> Result<(), String> {
        newcomer.data["refusal"].as_str().map_or(Ok(()), |text| Err(text.into()))
    }

    fn joined(&mut self, arena: &mut Arena, seat: SeatId, _: Option<&Player>) {
        arena.set_locked(arena.player(seat).data["locks"] == true);
    }

    fn called(&mut self, arena: &mut Arena, _: &str, data: &Value) -> Result<Value, String> {
        Ok(json!({ "data": data, "account": arena.player(SeatId(0)).account }))
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        // The most data of all seats is more than a result can have, so a text is only measured.
        let summary = |data: &Value| data.as_str().map_or(data.clone(), |text| text.len().into());
        let seats: Value = arena.seats().map(|seat| summary(&arena.player(seat).data)).collect();
        let (id, key) = (arena.id().to_string(), arena.key());
        let given = json!({ "id": id, "key": key, "room": arena.data(), "seats": seats });
        arena.set_result_data(&given).unwrap();
        if let Some(verdict) = arena.data()["verdict"].as_str().map(String::from) {
            arena.finish(verdict.as_bytes());
        }
    }
}

/// Its room type `echo` starts with its first player.
pub struct Studio {
    pub api: Api,
    pub server: Server,
    _folder: TempDir,
}

impl Studio {
    pub fn start() -> Self {
        Self::start_with("", Rules::default())
    }

    /// With further keys and rules.
    pub fn start_with(keys: &str, rules: Rules) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = format!(
            "listen = '127.0.0.1:0'\nadmin = '127.0.0.1:0'\nshards = 1\ndata = {:?}
             {keys}\nrooms.echo.start_with_first = true",
            folder.path(),
        );
        let rules = rules.arena("echo", "1", |_| Echo);
        let server = Server::start_with(&Config::from_toml(&config).unwrap(), rules).unwrap();
        Self { api: Api { admin: server.admin_address() }, server, _folder: folder }
    }
}
