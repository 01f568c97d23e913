//! Designers' tables, through `tickshard check`.

use std::fmt::Write;
use std::process::Command;

use serde_json::Value;

use crate::served::{BINARY, refusal, tickshard};

const SCENES: &str =
    "id,name,kind,spawn_x,spawn_z,requires\n1,长安,main,1.5,-2,\n2,cave,main,0,0,level >= 3\n";
const PORTALS: &str = "id,scene,to_scene,x,z\n1,长安,2,10.25,0\n";
const CONFIG: &str = "[tables]\nscenes = 'scenes.csv'\nportals = 'portals.csv'";

/// The exit code, the JSON, and what went to stderr.
fn check(config: &str, scenes: &[u8], portals: &str) -> (i32, Value, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in [
        ("game.toml", config.as_bytes()),
        ("scenes.csv", scenes),
        ("portals.csv", portals.as_bytes()),
    ] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let output =
        tickshard("check --config game.toml --json").current_dir(&folder).output().unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn a_table_from_a_spreadsheet_or_in_toml_gives_the_same_world_as_a_clean_one() {
    let (code, clean, _) = check(CONFIG, SCENES.as_bytes(), PORTALS);
    assert_eq!(
        (code, &clean["world"]["scenes"][0]["spawn"][0], &clean["world"]["portals"][0]["scene"]),
        (0, &1.5.into(), &1.into())
    );

    let sheet = "\u{feff}World v3;;\r\n\r\n ID ;Name;KIND;Spawn X;Spawn Z;Requires;Notes;owner\r\n;;;;;;;\r\n1; 长安 ;Main;1,5;-2;;\"a;\nb\";Li\r\n2;cave;MAIN;0;0;level>=3;;\r\n";
    let utf16: Vec<u8> =
        sheet.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let toml = "scenes = [{ id = 1, name = '长安', kind = 'main', spawn_x = 1.5, spawn_z = -2 },\n{ id = 2, name = 'cave', kind = 'main', spawn_x = 0, spawn_z = 0, requires = 'level >= 3' }]\n[tables]\nportals = 'portals.csv'";
    for (config, scenes) in [(CONFIG, sheet.as_bytes()), (CONFIG, &utf16), (toml, b"")] {
        let (_, report, errors) = check(config, scenes, PORTALS);
        assert_eq!(report["world"], clean["world"], "{errors}");
    }
}

#[test]
fn every_problem_is_reported_at_once_with_its_file_row_and_column() {
    let scenes = "Title\r\n\r\nid,name,kind,capasity,view_cap\r\n1,city,main,5,\r\n\r\n1,twin,main,,\r\n2,,dungeon,,1\r\n3,crypt,instance,,\r\n";
    let portals = "id,scene,to_scene,x,z\n1,city,nowhere,0,0\n2,city,crypt,,\n";
    let (code, report, errors) =
        check(&format!("shards = 0\n{CONFIG}"), scenes.as_bytes(), portals);
    let place =
        |it: &Value| format!("{} {} {}", it["file"], it["row"], it["column"]).replace('"', "");
    let places: Vec<String> = report["problems"].as_array().unwrap().iter().map(place).collect();
    let expected = [
        "game.toml 1 shards",
        "portals.csv 2 to_scene",
        "portals.csv 3 to_scene",
        "portals.csv 3 x",
        "scenes.csv 3 capasity",
        "scenes.csv 6 id",
        "scenes.csv 7 kind",
        "scenes.csv 7 name",
        "scenes.csv 7 view_cap",
    ];
    assert_eq!((code, places), (1, expected.map(String::from).to_vec()), "{errors}");
    assert!(errors.contains("did you mean `capacity`") && errors.contains("row 4 has this id too"));
}

#[test]
fn every_name_of_rules_that_the_program_lacks_is_reported() {
    let config = "rooms = { a.rules = 'x', b.rules = 'y' }
        scenes = [{ id = 1, name = 'city', kind = 'main', rules = 'z' }]";
    let (code, report, errors) = check(config, b"", "");
    assert_eq!((code, report["problems"].as_array().unwrap().len()), (1, 3), "{errors}");
}

#[test]
fn another_encoding_is_named() {
    let (code, _, errors) = check(CONFIG, b"id,name,kind\n1,\xb3\xa4\xb0\xb2,main\n", PORTALS);
    assert!(code == 1 && errors.contains("scenes.csv, line 2: this is not UTF-8"), "{errors}");
}

#[test]
fn a_room_types_keys_must_fit_its_kind() {
    let problem = |table: &str| {
        let (_, report, _) = check(table, b"", "");
        report["problems"][0]["column"].as_str().map(String::from)
    };
    assert_eq!(problem("[rooms.arena]\ninput_kinds = [1]").unwrap(), "rooms.arena.input_kinds");
    assert_eq!(problem("[rooms.deul]\nrewind_ms = 1").unwrap(), "rooms.deul.rewind_ms");
    assert_eq!(problem("[rooms.duel]\noffline_after_s = 3").unwrap(), "rooms.duel.offline_after_s");
    assert_eq!(problem("[rooms.arena]\noffline_after_s = 3"), None);
}

#[test]
fn what_serve_would_refuse_without_a_secret_is_noticed() {
    let (code, _, stderr) = check("listen = '0.0.0.0:7400'", b"", "");
    assert!(code == 0 && stderr.contains("`serve` refuses it: cannot listen"), "{stderr}");
}

#[test]
fn a_quote_that_would_swallow_rows_is_a_problem_that_names_its_row() {
    let rows = |second: &str, third: &str| {
        format!(
            "id,name,kind,notes\n1,长安,main,\n2,cave,main,{second}\n3,pit,main,{third}\n4,bay,main,\n"
        )
    };
    for (scenes, row, expected) in [
        (rows("\"dark", ""), 3, "never closed"),
        (rows("\"dark", "").replace('\n', "\r\n").replace(',', ";"), 3, "never closed"),
        (rows("\"dark \"\"", ""), 3, "never closed"),
        (rows("\"dark", "\"deep\""), 3, "only a later cell closes"),
        (rows("\"dark", "\"deep"), 3, "only a later cell closes"),
        (rows("\"dark", "wide 5\""), 3, "takes in the rows after it"),
        (rows("\"", "\""), 3, "takes in the rows after it"),
        (rows("\"", "\"").replace('\n', "\r"), 3, "takes in the rows after it"),
        (rows("\"", "\"").replace("cave", "\"cave, wet\""), 3, "takes in the rows after it"),
        (rows("", "") + "5,end,main,\"cut", 6, "never closed"),
        (rows("5\"", "").replace("notes", "\"notes"), 1, "takes in the rows after it"),
        (format!("\"World\n{}", rows("", "")), 1, "never closed"),
    ] {
        let (code, report, errors) = check(CONFIG, scenes.as_bytes(), PORTALS);
        assert_eq!((code, &report["problems"][0]["row"]), (1, &row.into()), "{scenes}\n{errors}");
        assert!(errors.contains(expected), "{scenes}\n{errors}");
    }
    let portals = "id,scene,to_scene,x,z,name\n1,1,2,0,0,\"gate\n2,2,1,0,0,back\n";
    let (code, _, errors) = check(CONFIG, SCENES.as_bytes(), portals);
    assert!(code == 1 && errors.contains("portals.csv, row 2, column `name`"), "{errors}");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("crowd.csv"), "time,x,z,id\n0,1,1,\"a\n1,2,2,b\n").unwrap();
    let error = refusal(tickshard("load scene --crowd crowd.csv").current_dir(&folder));
    assert!(error.contains("crowd.csv, row 2, column `id`"), "{error}");
}

#[test]
fn quotes_that_are_meant_lose_no_row() {
    for note in
        ["\"a, b\nc, d, e\n1. f\"", "\"say \"\"hi\"\",\nthen go\"", "5\" wide", "\"Big\" hall"]
    {
        for scenes in [
            format!("id,name,kind,notes\n1,长安,main,{note}\n2,cave,main,{note}"),
            format!("notes,id,name,kind\n{note},1,长安,main\n{note},2,cave,main\n"),
        ] {
            let (_, report, errors) = check(CONFIG, scenes.as_bytes(), PORTALS);
            assert_eq!(report["world"]["scenes"].as_array().map(Vec::len), Some(2), "{errors}");
        }
    }
}

#[test]
fn rows_above_the_header_are_not_taken_for_a_title() {
    for (scenes, portals) in [
        ("3,bay,main\nid,name,kind\n1,长安,main\n2,cave,main\n", PORTALS),
        ("\"3\",\"bay\",\"Main\"\n\"id\",\"name\",\"kind\"\n1,长安,main\n2,cave,main\n", PORTALS),
        ("\"x, y\",3,bay,main\nnotes,id,name,kind\n,1,长安,main\n,2,cave,main\n", PORTALS),
        ("1,,,7\nid,name,kind,zone\n1,长安,main\n2,cave,main\n", PORTALS),
        (SCENES, "\"2\",cave,1,0,0\nid,scene,to_scene,x,z\n1,1,2,0,0\n"),
        (SCENES, "2,2,1,minimap\nid,scene,to_scene,kind\n1,1,2,minimap\n"),
    ] {
        let (code, _, errors) = check(CONFIG, scenes.as_bytes(), portals);
        assert!(
            code == 1 && errors.contains("row 1: this looks like a row"),
            "{scenes}{portals}{errors}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let error = |above: &str| {
        // The last row's mistake ends the run before it starts.
        let crowd = format!("{above}\ntime,id,x,z\n0,a,1,1\n1,a,far,1\n");
        std::fs::write(folder.path().join("crowd.csv"), crowd).unwrap();
        refusal(tickshard("load scene --crowd crowd.csv").current_dir(&folder))
    };
    assert!(error("\"2\",a,1,1").contains("row 1: this looks like a row"));
    assert!(error("2024,Q3,station,draft").contains("row 4, column `x`"));
}

#[test]
fn a_title_or_a_note_with_numbers_is_not_taken_for_a_row() {
    let (title, note) = ("2024,Q3,draft", "\"spawn points:\n10, 0, 20\n30, 0, 40\"");
    let scenes = format!("{title}\nid,name,kind,notes\n1,a,main,{note}\n2,b,main,\n");
    let portals = format!("{title}\nid,scene,to_scene,x,z,notes\n1,1,2,0,0,{note}\n");
    let (code, report, errors) = check(CONFIG, scenes.as_bytes(), &portals);
    assert_eq!(
        (code, report["world"]["scenes"].as_array().map(Vec::len)),
        (0, Some(2)),
        "{errors}"
    );
}

#[test]
fn a_portals_point_is_inside_its_scene_in_every_zone_and_its_name_is_of_one_scene() {
    let scenes = "id,name,kind,zone,max_x\n1,长安,main,,\n1,,,7,10\n2,cave,main,,\n3,CAVE,main,,\n";
    let portals = "id,scene,to_scene,x,z\n1,1,2,10.25,0\n2,1,cave,10,0\n3,1,2.5,0,0\n";
    let (_, report, errors) = check(CONFIG, scenes.as_bytes(), portals);
    assert_eq!(report["problems"].as_array().unwrap().len(), 3, "{errors}");
    for expected in ["outside scene 1", "several scenes have this name", "there is no scene"] {
        assert!(errors.contains(expected), "{errors}");
    }
}

/// The limits are on the process's own CPU time and memory, which other load does not change.
#[test]
fn a_large_world_takes_little_time_and_memory_as_csv_and_as_toml() {
    const COUNT: usize = 30_000;
    let (mut scenes, mut portals, mut toml) =
        ("id,name,kind\n".to_owned(), "id,scene,to_scene,x,z\n".to_owned(), String::new());
    for id in 1..=COUNT {
        let to = id % COUNT + 1;
        writeln!(scenes, "{id},Scene {id},main").unwrap();
        writeln!(portals, "{id},{id},scene {to},0,0").unwrap();
        writeln!(toml, "[[scenes]]\nid = {id}\nname = 'Scene {id}'\nkind = 'main'").unwrap();
    }
    toml += "[tables]\nportals = 'portals.csv'";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("scenes.csv"), scenes).unwrap();
    std::fs::write(folder.path().join("portals.csv"), portals).unwrap();
    for config in [CONFIG, &toml] {
        std::fs::write(folder.path().join("game.toml"), config).unwrap();
        let script =
            "ulimit -t 20 && ulimit -d 150000 && exec \"$0\" check --config game.toml --json";
        let mut limited = Command::new("/bin/sh");
        limited.args(["-c", script, BINARY]).env_clear().current_dir(&folder);
        let output = limited.output().unwrap();
        assert!(output.status.success(), "{:?}", output.status);
        let json = String::from_utf8(output.stdout).unwrap();
        assert_eq!(
            ["\"capacity\"", "\"to_scene\""].map(|key| json.matches(key).count()),
            [COUNT; 2]
        );
    }
}
