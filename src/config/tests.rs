//! Binding a config to the rules of a program.

use super::*;

#[test]
fn the_built_in_city_has_its_rules_only_in_a_program_that_has_them() {
    let rules = |known: &[&str]| {
        let known = known.iter().map(|&name| name.into()).collect();
        let config = Config::default()
            .with_rules(RulesNames { scenes: known, ..Default::default() })
            .unwrap();
        Vec::from_iter(config.tables.rules().map(|(_, name)| name.to_owned()))
    };
    assert_eq!(rules(&["city"]), ["city"]);
    assert!(rules(&[]).is_empty());
}

#[test]
fn a_studios_own_scene_cannot_name_rules_that_the_program_lacks() {
    let text = "[[scenes]]\nid = 1\nname = 'town'\nkind = 'main'\nrules = 'city'";
    let bound = Config::from_toml(text).unwrap().with_rules(RulesNames::default());
    let problem = bound.err().unwrap()[0].to_string();
    assert!(problem.contains("this program has none; these are the demo's"), "{problem}");
}

fn bind(text: &str) -> Result<Config, String> {
    let config = Config::from_toml(text).map_err(|error| error.to_string())?;
    config
        .with_rules(RulesNames { arenas: vec!["duel".into()], ..Default::default() })
        .map_err(|problems| problems[0].to_string())
}

#[test]
fn a_type_is_an_arena_by_its_rules_or_by_its_name() {
    let config =
        bind("[rooms.Duel]\nrewind_ms = 7\n[rooms.ranked]\nrules = 'DUEL'\n[rooms.rts]").unwrap();
    let rules = Vec::from_iter(config.rooms.values().map(|settings| settings.rules()));
    assert_eq!(rules, [Some("duel"), Some("duel"), None]);
    let RoomKind::Arena(duel) = &config.rooms["Duel"].kind else { panic!("it is lockstep") };
    assert_eq!(duel.rewind, Duration::from_millis(7));
}

#[test]
fn a_wrong_key_of_a_room_type_is_named() {
    for (text, expected) in [
        (
            "[rooms.duel]\nmonster_groups = 1",
            "`rooms.duel.monster_groups`: this key is for lockstep",
        ),
        ("[rooms.rts]\nrewind_ms = 1", "`rooms.rts.rewind_ms`: this key is for arenas"),
        ("[rooms.rts]\nhz = 1", "line 2, key `rooms.rts.hz`: unknown field `hz`, expected one of"),
        ("[rooms.rts]\nhz = 1", "`snapshot_bytes`"),
        ("[rooms.rts]\nspectators = -1", "line 2, key `rooms.rts.spectators`: invalid value"),
        ("[rooms.duel]\nrewind_ms = 1001", "line 2, key `rooms.duel.rewind_ms`: invalid value"),
        ("[rooms.rts]\ninput_kinds = []", "`rooms.rts.input_kinds`: an empty list"),
    ] {
        let problem = bind(text).err().unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn the_demos_arena_type_is_refused_in_a_program_without_its_rules() {
    let config = Config::from_toml("[rooms.arena]").unwrap();
    assert!(
        config
            .with_rules(RulesNames { arenas: vec!["arena".into()], ..Default::default() })
            .is_ok()
    );
    let problems = config.with_rules(RulesNames::default()).err().unwrap();
    assert!(problems[0].to_string().contains("main_with_tools"), "{}", problems[0]);
}
