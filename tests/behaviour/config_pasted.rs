//! A config with text from a word processor, a web page or Windows in it.

use tickshard::Config;

fn problem(toml: &str) -> Option<String> {
    Config::from_toml(toml).err().map(|error| error.to_string())
}

#[test]
fn a_portal_finds_a_scene_whose_name_only_looks_the_same() {
    let world = |name: &str| {
        problem(&format!(
            "scenes = [{{ id = 1, name = 'Caf\u{e9} Nord', kind = 'main' }}]
            portals = [{{ id = 1, kind = 'minimap', scene = 1, to_scene = '{name}' }}]"
        ))
    };
    assert_eq!(world("cafe\u{301}\u{a0}nord"), None);
    assert!(world("cafe nord").unwrap().contains("there is no scene with this id or name"));
}

#[test]
fn what_keeps_a_line_from_being_toml_is_named() {
    for (line, cause) in [
        ("drain_s\u{a0}= 60", "no-break"),
        ("data = \u{201c}data\u{201d}", "curly quotes"),
        (r#"data = "C:\Users\li""#, "backslash"),
    ] {
        let problem = problem(&format!("shards = 1\r\n{line}\r\n")).unwrap();
        assert!(problem.contains("line 2") && problem.contains(cause), "{problem}");
    }
}
