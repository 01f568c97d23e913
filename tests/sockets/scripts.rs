//! Scripts in a real server: their log, their reload, their metrics, and their replays in a new process.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard_client::net::ArenaConnection;

use crate::served::{Served, on_both_back_ends, tickshard, wait_for};

const DUEL: &str = "import { defineArena } from 'tickshard';

export default defineArena({
  start: (arena) => ({ ticks: 0 }),
  command(arena, state, command) {},
  tick(arena, state) {
    if (++state.ticks === 30) arena.finish({ ticks: state.ticks });
  },
});";

struct Game(TempDir);

impl Game {
    fn new(config: &str) -> Self {
        let game = Self(tempfile::tempdir().unwrap());
        game.write("tickshard.toml", config);
        game.write("duel.ts", DUEL);
        game
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self.0.path().join(name)
    }

    /// The server finds its config in the folder that it is started in.
    fn serve(&self, io: &str) -> Served {
        let args = format!("serve --listen 127.0.0.1:0 --shards 1 --io {io}");
        Served::spawn(tickshard(&args).current_dir(&self.0))
    }

    fn run(&self, args: &str) -> (Option<i32>, String) {
        let output = tickshard(args).current_dir(&self.0).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}

/// Plays a room of one seat to its end, and returns it.
fn play(server: &Served) -> Value {
    let (_, room) =
        server.call("POST", "/v1/rooms", json!({ "type": "duel", "seats": [{ "player": "1" }] }));
    let mut client =
        ArenaConnection::join(room["seats"][0]["token"].as_str().unwrap(), "").unwrap();
    client.ready(&[]).unwrap();
    wait_for("the end", || {
        client.poll();
        while client.next_event().is_some() {}
        Some(server.room(room["id"].as_str().unwrap())).filter(|room| !room["result"].is_null())
    })
}

#[test]
fn a_replay_verifies_in_a_new_process_after_a_reload_and_a_broken_script_changes_nothing() {
    let game = Game::new("[rooms.duel]\nscript = 'duel.ts'");
    let server = game.serve("auto");
    let first = play(&server);
    // This is `{"ticks":30}`.
    assert_eq!(first["result"]["verdict"]["result"], "eyJ0aWNrcyI6MzB9");

    game.write("duel.ts", &DUEL.replace("=== 30", "==== 3"));
    let (status, problem) = server.request("POST", "/v1/reload", &[], "");
    assert!(status == 422 && problem.contains("duel.ts, line 7"), "{problem}");
    assert_eq!(play(&server)["result"]["frames"], 30);
    game.write("duel.ts", &DUEL.replace("=== 30", "=== 3"));
    assert_eq!(server.request("POST", "/v1/reload", &[], "").0, 204);
    assert_eq!(play(&server)["result"]["frames"], 3);

    let versions = server.json("GET", "/console/scripts", "").1;
    let current = versions.as_array().unwrap().iter().find(|it| it["is_current"] == true).unwrap();
    let labels =
        format!("{{script=\"duel.ts\",version=\"{}\"}}", &current["hash"].as_str().unwrap()[..12]);
    assert!(server.metric(&format!("tickshard_script_seconds_total{labels}")) > 0.0);

    let replay =
        server.folder.path().join(format!("replays/{}.replay", first["id"].as_str().unwrap()));
    let (code, summary) = game.run(&format!("replay --json {}", replay.display()));
    let summary: Value = serde_json::from_str(&summary).unwrap();
    assert_eq!((code, &summary["rerun"]["matched_until"]), (Some(0), &json!(30)));
    assert!(
        summary["room"]["rules_version"].as_str().unwrap().len() == 64
            && summary["room"]["rules_version"] != current["hash"]
    );
}

#[test]
fn a_script_that_is_stuck_in_a_built_in_ends_its_room_and_its_log_is_throttled_and_escaped() {
    on_both_back_ends(|io| {
        let game = Game::new("[rooms.duel]\nscript = 'duel.ts'");
        let stuck =
            "for (let line = 0; line < 500; line++) console.log('line\\n', line, { big: [1n] });
            new Array(2 ** 32 - 1).reverse(); if";
        game.write("duel.ts", &DUEL.replace("if", stuck));
        let server = game.serve(io);
        for _ in 0..2 {
            let result = &play(&server)["result"];
            assert!(
                result["reason"] == "rules_failed"
                    && result["detail"].as_str().unwrap().contains("built-in"),
                "{result}"
            );
        }
        assert_eq!(server.metric("tickshard_script_failures_total"), 2.0);
        let log = server.stop();
        assert_eq!(log.matches(r#"line="line\n 99 { big: [1n] }""#).count(), 2, "{log}");
        assert_eq!(log.matches("rules say").count(), 200);
    });
}

#[test]
fn check_names_each_mistake_about_a_script() {
    for (config, expected) in [
        ("[rooms.a]\nscript = 'none.ts'", "`rooms.a.script`: there is no file"),
        ("[rooms.a]\nscript = 'duel.ts'\nrules = 'arena'", "keep one of the two"),
        ("[rooms.a]\nrules = 'duel.ts'", "a file goes under `script`"),
        ("[rooms.a]\nscript = 'duel.ts'\nmonster_groups = 1", "this key is for lockstep"),
        ("[rooms.arena]\nhot_reload = true", "only a `script` can be reloaded"),
        ("[rooms.a]\nscript = 'broken.ts'\nrewind_ms = 1", "broken.ts, line 2: "),
        (
            "scenes = [{ id = 1, name = 'a', kind = 'main', script = 'duel.ts' }]",
            "this script is for a room",
        ),
        ("[scripts]\nsteps = 1", "`scripts.steps`"),
        (
            "foo = 1\nmaps.m = 'm.obj'\nscenes = [{ id = 1, name = 'a', kind = 'main', map = 'm' }]",
            "`foo`",
        ),
    ] {
        let game = Game::new(config);
        game.write("broken.ts", "\nlet = = 1;");
        let (code, said) = game.run("check");
        assert!(
            code == Some(1) && said.contains(expected) && said.matches("error: ").count() == 1,
            "{said}"
        );
    }
}
