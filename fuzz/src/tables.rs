//! The files that people write: a config, its tables of scenes and portals, and a crowd. A world that is
//! accepted is also served, and walked through.

use std::sync::LazyLock;

use tickshard::{Config, harness};
use tickshard_client::scene::{Destination, Event, Login};
use tickshard_proto::{PlayerId, SceneId, ZoneId};

use crate::game;
use crate::script::Script;

/// A line or more of each file.
const CONFIG: u8 = b'c';
const SCENES: u8 = b's';
const PORTALS: u8 = b'p';
const CROWD: u8 = b'w';

const TABLES: &str = "[tables]\nscenes = 'scenes.csv'\nportals = 'portals.csv'";

static DEMO: LazyLock<Config> = LazyLock::new(Config::default);

pub fn run(script: &Script) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let write = |letter, name: &str| {
        let lines: Vec<_> = script.steps().filter(|it| it.0 == letter).map(|it| it.1).collect();
        let path = folder.path().join(name);
        (!lines.is_empty())
            .then(|| std::fs::write(&path, lines.join(&b'\n')).map(|()| path).unwrap())
    };
    if let Some(path) = write(CROWD, "crowd.csv") {
        let Ok(crowd) = harness::Crowd::read(&path, &DEMO, ZoneId(1)) else { return false };
        assert!(crowd.0.is_sorted_by_key(|track| track.enters()));
        assert!(
            crowd.0[0].enters().is_zero() && crowd.0.iter().all(|it| it.enters() <= it.exits())
        );
        return true;
    }
    write(SCENES, "scenes.csv");
    write(PORTALS, "portals.csv");
    let Some(path) = write(CONFIG, "game.toml") else { return false };
    // The tables are tried in other encodings. A config that is not looked through here is not loaded.
    let Ok(text) = std::fs::read_to_string(&path) else { return false };
    let keys = toml::Value::Table(text.trim_start_matches('\u{feff}').parse().unwrap_or_default());
    if leaves_folder(&keys) {
        return false;
    }
    let Ok(config) = Config::load(&path) else { return false };
    let Some(world) = harness::describe_world(&config, &game::rules()) else { return false };
    if keys.get("shards").and_then(toml::Value::as_integer) <= Some(4) {
        visit(&config, &world);
    }
    true
}

/// Whether any text in it could name a file that is not the script's own.
fn leaves_folder(value: &toml::Value) -> bool {
    match value {
        toml::Value::String(text) => {
            text.starts_with('/') || ["..", "=/", "%2"].iter().any(|it| text.contains(it))
        }
        toml::Value::Array(values) => values.iter().any(leaves_folder),
        toml::Value::Table(table) => table.values().any(leaves_folder),
        _ => false,
    }
}

/// A player logs in to each of the first scenes and takes a portal. Wherever it is placed is inside that scene.
fn visit(config: &Config, world: &serde_json::Value) {
    let rows = |key: &str| world[key].as_array().unwrap().iter();
    let id = |row: &serde_json::Value| row["id"].as_u64().unwrap() as u32;
    let mut sim = game::server(config);
    for (scene, player) in rows("scenes").zip(1..4) {
        sim.connect(Login::development(ZoneId(1), PlayerId(player)).scene(SceneId(id(scene))));
    }
    sim.advance(game::TICK * 5);
    for (peer, scene) in sim.peers.iter_mut().zip(rows("scenes")) {
        if let Some(portal) = rows("portals").find(|portal| portal["scene"] == scene["id"]) {
            peer.client.transfer(Destination::Portal(id(portal))).ok();
        }
    }
    sim.advance(game::TICK * 6);
    sim.audit().unwrap();
    for event in sim.peers.iter().flat_map(|peer| &peer.events) {
        let Event::Placed { scene, position: [x, _, z], .. } = event else { continue };
        let of_zone = |row: &&serde_json::Value| row["zone"].as_u64().is_none_or(|zone| zone == 1);
        let row = rows("scenes").filter(of_zone).rfind(|row| id(row) == scene.0).unwrap();
        for (axis, at) in [x, z].into_iter().enumerate() {
            let [min, max] = ["min", "max"].map(|key| row[key][axis].as_f64().unwrap() as f32);
            assert!((min..=max).contains(at), "{event:?} is outside {row}");
        }
    }
}

pub fn seeds() -> Vec<Script> {
    const SHEET: &str = "\u{feff}World v3;;\r
 ID ;Name;KIND;Zone;Interest;Min X;Max X;Spawn X;Spawn Y;Spawn Z;Spawn Facing;Spawn Radius;Cell Size;Reach;Radius;View Cap;Max Lines;Send Hz;Requires;Notes\r
1; 长安 ;Main;;grid;-1.000,5;1 000;1,5;2;-2;90;8;30;2;;30;5;10;;\"a;b\"\r
2;cave;MAIN;;quadtree;-50;50;0;0;0;-1;60;;;25;3;;;;\r
1;;;1;whole;-20;20;;;;;;;;;;;;;\r
3;hall;guild;;;;;;;;;;;;;;;;level ≥ 3 & vip >= 1;";
    const GATES: &str = "id\tscene\tto_scene\tkind\tx\tz\treach\tto_x\tto_y\tto_z\tto_facing
1\t长安\t2\tportal\t1.25\t0\t50\t3\t1\t4\t180
2\tcave\t1\tminimap";
    const INLINE: &str = "[[scenes]]\nid = 1\nname = 'a'\nkind = 'main'\ntop_speed = 12.5\ncapacity = 1
[[scenes]]\nid = 2\nname = 'b'\nkind = 'main'\nmin_z = -9\nmax_z = 9\ncast_time_s = 0.1\nrules = 'city'
[[portals]]\nid = 1\nkind = 'minimap'\nscene = 'a'\nto_scene = 2";
    const SERVER: &str = "listen = '127.0.0.1:7400'\nadmin = '[::1]:7401'\nadvertise = 'play.example.com:7400'
proxies = ['192.0.2.0/24', '2001:db8::7']\nshards = 2\ncores = [0, '2-7,10']\nio = 'Epoll'\ndata = 'data'
drain_s = 60\ndrain_to = '[::1]:7400'\nadmin_token = 'sixteen-characters'
ticket_secret = ['a secret that has thirty-two bytes']
[store]\nurl = 'postgres://user:word@db.example.com:5432/game?sslmode=disable&connect_timeout=3'
keep_rooms_days = 3\nevents = ['player.login']
[webhook]\nurl = 'https://example.com/hook'\nsecret = 'whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA'";
    const LIMITS: &str = "[limits]\nmessages_per_s = 120\nbytes_per_s = 65536\npending_streams_per_address = 9
tls_handshakes_per_tick = 16\nsend_buffer_kib = 512\nslow_reader_s = 15\n[replays]\nkeep_days = 7\ntotal_mib = 9
[rooms.duel]\nframe_hz = 60\naway_after_ms = 900\noffline_after_s = 9\ninput_kinds = [1, 2]
[rooms.yard]\nrules = 'arena'\nrewind_ms = 100";
    const CROWDS: [&str; 2] = [
        "time,id,x,z\n0,a,1.5,2\n0.4,a,2,2\n0.2,b,-3,1e2\n0.2,b,-3,100",
        "Plaza\nID;Time;X;Z;Speed\n7;1.000,5;1,5;−2;1\n7;1.001;1 000;2;1",
    ];

    let lines = |script: Script, letter, text: &str| {
        text.split('\n').fold(script, |script, line| script.then(letter, line))
    };
    let config = |text| lines(Script::default(), CONFIG, text);
    let files = || Script::default().then(CONFIG, TABLES);
    let (scenes, portals) = (
        include_str!("../../src/tools/demo/scenes.csv"),
        include_str!("../../src/tools/demo/portals.csv"),
    );
    let utf16: Vec<u8> = SHEET.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut seeds = vec![
        lines(lines(files(), SCENES, scenes), PORTALS, portals),
        lines(lines(files(), SCENES, SHEET), PORTALS, GATES),
        lines(files().then(SCENES, utf16), PORTALS, GATES),
    ];
    seeds.extend([INLINE, SERVER, LIMITS].map(config));
    seeds.extend(CROWDS.map(|text| lines(Script::default(), CROWD, text)));
    seeds
}
