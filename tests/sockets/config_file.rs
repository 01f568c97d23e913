//! A mistake in the config names the file, the key, and what would be right.

use crate::served::{refusal, tickshard};

const CITY: &str = "[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'\n";

#[test]
fn each_mistake_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let city = |more: &str| format!("{CITY}{more}");
    for (text, expected) in [
        ("\nlisten = 7400".into(), ", line 2, key `listen`: expected an IP address and port"),
        ("lisen = ''".into(), "`lisen`: unknown field `lisen`, expected one of `listen`"),
        (
            "shards = 0".into(),
            "`shards`: invalid value: integer `0`, expected a whole number from 1 to 256",
        ),
        ("io = 'kqueue'".into(), "expected one of `auto`, `uring`, `epoll`"),
        (
            "advertise = 'example.com'".into(),
            "`advertise`: expected a host name or IP address and a port",
        ),
        ("ticket_secret = 'hunter2'".into(), "`ticket_secret`: expected at least 32 characters"),
        ("ticket_secret = 'hunter2".into(), ", line 1: "),
        ("ticket_public_key = 'game.toml'".into(), "expected an Ed25519, RSA or P-256 public key"),
        ("[rooms.duel]\nframe_hz = '30'".into(), "line 2, key `rooms.duel.frame_hz`: invalid type"),
        ("[limits]\nslow_reader_s = -1".into(), "`limits.slow_reader_s`: invalid value"),
        (
            city("view_cap = 1000"),
            "line 1, key `view_cap`: \"1000\": expected a whole number from 2 to 200",
        ),
        (city("colour = 'red'"), "key `colour`: \"red\": expected one of id, name"),
        (city("cell_size = nan"), "key `cell_size`: \"NaN\": expected a number"),
        (
            city("max_x = 9\nspawn_x = 10\nspawn_z = 0"),
            "key `spawn_x`: \"10\": expected from `min_x` to `max_x`",
        ),
        (city("[[scenes]]\nid = 1\nzone = 2\ntop_speed = 0"), "line 5, key `top_speed`"),
        (city(CITY), "line 5, key `id`: \"1\": the scene at line 1 has this id too"),
    ] {
        std::fs::write(folder.path().join("game.toml"), &text).unwrap();
        let error = refusal(tickshard("serve --config game.toml").current_dir(&folder));
        assert!(
            error.starts_with("error: game.toml") && error.contains(expected),
            "{text}\n{error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_from_windows_reads_like_any_other() {
    let text = CITY.replace('\n', "\r\n").replace("city", "长安");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        tickshard::Config::load(&file).unwrap();
    }
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let manual = include_str!("../../docs/configuration.md");
    let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    tickshard::Config::from_toml(example).unwrap();
}

#[test]
fn cores_are_a_list_a_number_or_an_array_and_have_to_hold_the_shards() {
    let read =
        |keys: &str| tickshard::Config::from_toml(keys).map(drop).map_err(|it| it.to_string());
    for cores in ["'0-1, 4'", "[0, 1, 4]", "['0-1', 4]"] {
        assert_eq!(read(&format!("shards = 3\ncores = {cores}")), Ok(()));
    }
    assert!(read("shards = 2\ncores = 7").unwrap_err().contains("do not fit on the cores 7"));
    assert!(read("cores = 'all'").unwrap_err().contains("key `cores`: expected cores from 0"));
}
