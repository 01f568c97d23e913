//! `tickshard map`, and the routes that concern a scene's map.

use serde_json::{Value, json};
use tickshard_client::scene::{Event, Motion};

use crate::served::{Served, guest, news, tickshard};

/// An L, with its inner corner at (2, 2).
const MESH: &str = "v 0 0 0\nv 4 0 0\nv 4 0 2\nv 2 0 2\nv 2 0 4\nv 0 0 4\nf 1 2 3 4 5 6\n";

/// Runs the command in a folder with these files, and returns its exit code, output, errors and picture.
fn map(args: &str, files: &[(&str, &str)]) -> (i32, String, String, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let output = tickshard(&format!("map {args}")).current_dir(&folder).output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (
        output.status.code().unwrap(),
        out,
        errors,
        std::fs::read_to_string(folder.path().join("out.svg")).unwrap_or_default(),
    )
}

#[test]
fn paths_have_their_lengths_also_from_a_spreadsheet_and_a_radius_makes_them_longer() {
    let clean = "from_x,from_z,to_x,to_z\n3.5,1,1,3.5\n1,1,3,3\n";
    let sheet = "\u{feff}Trips;;;;\r\nFrom X;From Z;To X;To Z;shortest\r\n3,5;1;1;3,5;3,6\r\n;;;;\r\n1;1;3;3;\r\n";
    let lengths = |args: &str, table| {
        let (code, out, errors, _) = map(
            &format!("l.obj --paths p.csv --json {args}"),
            &[("l.obj", MESH), ("p.csv", table)],
        );
        let facts: Value = serde_json::from_str(&out).expect(&errors);
        assert!(code == 0 && facts["path_us"].is_f64());
        Vec::from_iter(
            facts["paths"]
                .as_array()
                .unwrap()
                .iter()
                .map(|path| path["length"].as_f64().map(|length| (length * 100.0).round())),
        )
    };
    assert_eq!([lengths("--radius 0", clean), lengths("", sheet)], [[Some(361.0), None]; 2]);
    assert_eq!(lengths("--radius 0.4", clean), [Some(387.0), None]);
}

#[test]
fn a_name_stays_text_in_the_summary_and_in_the_picture() {
    let objects = [json!({ "name": "</text><script>\u{1b}[2J", "x": 1, "y": 1, "point": true })];
    let layers = [json!({ "type": "objectgroup", "objects": objects })];
    let tiled = json!({ "orientation": "orthogonal", "width": 3, "height": 3, "tilewidth": 1, "tileheight": 1, "layers": layers });
    let (code, out, _, picture) = map("t.tmj --svg out.svg", &[("t.tmj", &tiled.to_string())]);
    assert!(
        code == 0
            && out.starts_with("floor: 2 triangles and 9.0 square units")
            && !out.contains('\u{1b}'),
        "{out}"
    );
    assert!(
        picture.contains(">&lt;/text&gt;&lt;script&gt;[2J</text>") && picture.ends_with("</svg>\n")
    );
}

#[test]
fn a_broken_map_exits_1_and_a_wrong_call_2() {
    let files = [
        ("l.obj", MESH),
        ("bad.obj", "v 0 0 0\nf 1 2 3\n"),
        ("p.csv", "from_x,from_z,to_x\n1,1,1\n"),
    ];
    for (args, code, words) in [
        ("bad.obj", 1, "bad.obj, line 2: "),
        ("gone.obj", 2, "gone.obj"),
        ("l.obj --slope 100", 2, "`slope`"),
        ("l.obj --paths p.csv", 2, "to_z"),
    ] {
        let (found, _, errors, _) = map(args, &files);
        assert!(found == code && errors.contains(words), "{args}: {found} {errors}");
    }
}

#[test]
fn the_backend_gives_a_player_a_top_speed_and_the_console_gets_the_citys_walls() {
    let server = Served::start("");
    let mut player = server.enter(guest(1));
    let speed = |method, body| server.request(method, "/v1/players/1/1/top-speed", &[], body).0;
    assert_eq!(
        [speed("PUT", r#"{"top_speed": 0}"#), speed("PUT", r#"{"top_speed": 0.1}"#)],
        [400, 204]
    );
    // The shard has had the order once it has answered this.
    let (_, found) = server.json("GET", "/v1/players/1/1", "");
    player.report(&Motion::moving([30.0, 0.0, 30.0], 0.0)).unwrap();
    assert!(matches!(news(&mut player), Event::Corrected { .. }));
    assert_eq!(speed("DELETE", ""), 204);

    let (status, walls) = server.json(
        "GET",
        &format!("/console/scenes/{}/walls", found["instance"].as_str().unwrap()),
        "",
    );
    assert!(status == 200 && walls.as_array().unwrap().len() > 20, "{walls}");
}
