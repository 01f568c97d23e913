//! `tickshard load`, against a server of its own and against one that is running.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::served::{SECRET, Served, guest, on_both_back_ends, refusal, tickshard, wait_for};

/// The exit code and the report.
fn run(command: &mut Command) -> (i32, Value) {
    let output = command.arg("--json").output().unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn within(folder: &tempfile::TempDir, args: &str) -> Command {
    let mut command = tickshard(args);
    command.current_dir(folder);
    command
}

#[test]
fn scene_bots_fill_their_views_and_find_no_fault() {
    on_both_back_ends(|io| {
        let args = format!(
            "load scene --players 60 --seconds 4 --shards 2 --io {io} --drop-every 1 --drop-for 0.5"
        );
        let (code, report) = run(&mut tickshard(&args));
        assert_eq!(
            (code, &report["max_view"], &report["server"]["io"]),
            (0, &30.into(), &io.into()),
            "{report}"
        );
        assert!(report["updates_delivered"].as_u64() > Some(0));
    });
}

#[test]
fn light_bots_play_to_the_end_beside_a_sample_of_full_ones() {
    for (workload, checked, rooms) in [
        ("scene", "updates_delivered", Value::Null),
        ("lockstep", "frames_delivered", 6.into()),
        ("arena", "max_view", 6.into()),
    ] {
        let args = format!("load {workload} --players 60 --seconds 3 --sample 5");
        let (code, report) = run(&mut tickshard(&args));
        assert_eq!((code, &report["rooms_finished"]), (0, &rooms), "{report}");
        let bytes = report["bytes_down_per_player_s"].as_u64();
        assert!(report[checked].as_u64() > Some(0) && bytes > Some(500), "{report}");
    }
}

#[test]
fn scene_bots_that_have_vanished_at_the_end_come_back_and_log_out() {
    let server = Served::start("--shards 1");
    let (code, report) = run(&mut tickshard(&format!(
        "load scene --players 60 --seconds 3 --drop-every 0.2 --connect {} --admin {}",
        server.listen, server.admin
    )));
    assert_eq!(code, 0, "{report}");
    // One that had not would stand there for over ten seconds more.
    let ended = std::time::Instant::now();
    wait_for("the exits", || (server.metric("tickshard_players{") == 0.0).then_some(()));
    assert!(ended.elapsed().as_secs() < 10);
}

#[test]
fn lockstep_bots_lose_no_input_on_a_bad_network_with_a_trace_and_drops() {
    let trace: String = (1..300).chain(900..1000).map(|millis| format!("{millis}\r\n")).collect();
    let folder = folder_with(&[("phone.up", &trace), ("phone.down", "2\n4\n")]);
    let network = "--loss 10 --duplicate 5 --delay 20 --jitter 10 --trace phone --drop-every 1 --drop-for 0.5";
    let (code, report) = run(&mut within(
        &folder,
        &format!("load lockstep --players 14 --room-size 5 --seconds 3 {network}"),
    ));
    assert_eq!((code, &report["rooms_finished"]), (0, &3.into()), "{report}");
    assert!(report["rejoins"].as_u64() > Some(0) && report["inputs_sent"].as_u64() > Some(0));
    // Only the delay and the trace's gap make an idle machine's inputs this late.
    let [usual, worst] = [50, 99].map(|it| report[format!("input_latency_p{it}_ms")].as_f64());
    assert!(usual > Some(40.0) && worst > Some(300.0), "{report}");
}

#[test]
fn a_lockstep_bot_that_stays_away_is_counted_as_taken_over_and_handed_back() {
    let folder = folder_with(&[("brisk.toml", "[rooms.lockstep]\naway_after_ms = 1000")]);
    let args = "load lockstep --players 4 --seconds 4 --shards 3 --config brisk.toml";
    let (code, report) =
        run(&mut within(&folder, &format!("{args} --drop-every 2 --drop-for 1.5")));
    assert_eq!((code, &report["server"]["shards"]), (0, &3.into()), "{report}");
    for key in ["ai_takeovers", "ai_handbacks", "frames_delivered", "bytes_down_per_player_s"] {
        assert!(report[key].as_f64() > Some(0.0), "{report}");
    }
}

#[test]
fn queue_bots_get_one_seat_for_each_match_and_a_thousand_that_drop_in_fill_the_fewest_rooms() {
    let (code, report) =
        run(&mut tickshard("load queue --players 41 --seconds 5 --drop-every 0.5 --drop-for 2"));
    assert!(code == 0 && report["entries_matched"].as_u64() > Some(20), "{report}");

    let rooms = "[limits]\nbusy_percent = 100\n[rooms.brawl]\nmax_seats = 8\nstart_with_first = true\ndrop_in = true";
    let folder = folder_with(&[("brawl.toml", rooms)]);
    let (code, report) = run(&mut within(
        &folder,
        "load queue --players 1000 --seconds 60 --config brawl.toml --drop-in brawl",
    ));
    assert_eq!((code, &report["rooms"]), (0, &125.into()), "{report}");
}

#[test]
fn each_workload_reports_its_keys_marks_its_checks_and_leaves_no_data_behind() {
    let common = "players seconds errors✗ bytes_down_per_player_s server.shards server.io \
                  server.cpu_seconds server.rss_mib server.tick_late_p99_ms";
    let workloads = [
        ("scene", "updates_delivered max_view view_errors✗ update_latency_p99_ms"),
        (
            "lockstep",
            "rooms_finished rooms_aborted✗ frames_delivered frame_mismatches✗ inputs_sent \
             inputs_refused inputs_lost✗ inputs_duplicated✗ input_latency_p50_ms \
             input_latency_p99_ms ai_takeovers ai_handbacks rejoins",
        ),
        (
            "transfer",
            "transfers transfers_cross_shard transfers_refused players_lost✗ players_duplicated✗ \
             places_leaked✗ transfer_p99_ms",
        ),
        (
            "arena",
            "shots_on_target shots_registered shots_false entity_age_p99_ms state_mismatches✗ \
             claims_misjudged✗ rejoins rejoin_p99_ms",
        ),
    ];
    let temporary = tempfile::tempdir().unwrap();
    let runs = workloads.map(|(workload, keys)| {
        let mut load = tickshard(&format!("load {workload} --players 2 --seconds 0.2 --shards 1"));
        // Its server inherits the secrets, so the bots have to use them.
        load.env("TICKSHARD_TICKET_SECRET", SECRET)
            .env("TICKSHARD_ADMIN_TOKEN", "0123456789abcdef");
        (load.env("TMPDIR", temporary.path()).stdout(Stdio::piped()).spawn().unwrap(), keys)
    });
    for (output, keys) in runs.map(|(run, keys)| (run.wait_with_output().unwrap(), keys)) {
        let table = String::from_utf8(output.stdout).unwrap().replace(" ✗", "✗");
        assert!(output.status.success(), "{table}");
        for key in common.split(' ').chain(keys.split(' ')) {
            assert!(table.split_whitespace().any(|it| it == key), "no {key} in\n{table}");
        }
    }
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn rooms_that_are_aborted_fail_the_run() {
    let folder = folder_with(&[("short.toml", "[rooms.lockstep]\ntime_limit_s = 2")]);
    let (code, report) =
        run(&mut within(&folder, "load lockstep --players 20 --seconds 60 --config short.toml"));
    assert_eq!(
        (code, &report["rooms_aborted"], &report["errors"]),
        (1, &2.into(), &20.into()),
        "{report}"
    );
}

#[test]
fn bots_that_a_running_server_turns_away_fail_the_run() {
    let folder = folder_with(&[(
        "small.toml",
        "[[scenes]]\nid = 1\nname = 'hut'\nkind = 'main'\ncapacity = 3\nmax_lines = 1",
    )]);
    let server = Served::start(&format!("--config {}/small.toml", folder.path().display()));
    let args = format!(
        "load scene --players 5 --seconds 0.5 --connect {} --admin {}",
        server.listen, server.admin
    );
    let (code, report) = run(&mut tickshard(&args));
    assert_eq!((code, &report["errors"]), (1, &2.into()), "{report}");
}

#[test]
fn a_crowd_from_a_spreadsheet_is_walked() {
    let sheet = "\u{feff}Station hall\r\n\r\n ID ;Time;Z;X;Notes\r\na;0,0;1,5;-2;\r\nb;0,2;3;4;late\r\n;;;;\r\na;2;5;1.000,5;\r\nb;2;3;4;\r\n";
    let (code, report) =
        run(&mut within(&folder_with(&[("crowd.csv", sheet)]), "load scene --crowd crowd.csv"));
    assert_eq!((code, &report["players"]), (0, &2.into()), "{report}");
}

#[test]
fn a_wrong_crowd_or_trace_is_named_with_its_line() {
    for (text, expected) in [
        ("t,id,x,z\n0,1,2,3", "row 1, column `time`: the header lacks this column"),
        ("time,id,x,z\n", "there are no rows"),
        ("time,id,x,z\n0,1,2,3\n1,1,two,3", "row 3, column `x`: \"two\": expected a number"),
        ("time,id,x,z\n0,1,2,3\n0,1,2,4", "row 3, column `time`"),
        (
            "time,id,x,z\n0,1,2,3000",
            "row 2, column `x`: \"2\": with z = 3000, this is outside the scene",
        ),
        ("time,id,x,z\n0,1,2,5,3,5", "row 2: more cells than the header"),
        ("time;id;x;z\n0;1;1,234;3", "row 2, column `x`: \"1,234\": the mark may be"),
        ("time;id;x;z\n0.5;1;1,5;3", "row 2, column `x`: \"1,5\": the decimal mark is not"),
    ] {
        let error = refusal(&mut within(
            &folder_with(&[("crowd.csv", text)]),
            "load scene --crowd crowd.csv",
        ));
        assert!(
            error.starts_with("error: crowd.csv") && error.contains(expected),
            "{text}\n{error}"
        );
    }
    let folder = folder_with(&[("phone.up", "5\n4\n")]);
    assert!(
        refusal(&mut within(&folder, "load lockstep --trace phone")).contains("phone.up, line 2")
    );
}

#[test]
fn transfer_bots_cross_shards_and_resume_with_nobody_lost() {
    on_both_back_ends(|io| {
        let args = format!(
            "load transfer --players 40 --seconds 3 --shards 2 --io {io} --drop-every 1 --drop-for 0.5"
        );
        let (code, report) = run(&mut tickshard(&args));
        assert_eq!(code, 0, "{report}");
        assert!(
            report["transfers_cross_shard"].as_u64() > Some(0)
                && report["rejoins"].as_u64() > Some(0)
        );
    });
}

#[test]
fn a_transfer_bot_that_is_removed_and_a_player_that_stays_behind_fail_the_run() {
    let server = Served::start("--shards 2");
    let args = format!(
        "load transfer --players 5 --seconds 5 --connect {} --admin {}",
        server.listen, server.admin
    );
    let bots = std::thread::spawn(move || run(&mut tickshard(&args)));
    wait_for("the bots", || (server.metric("tickshard_transfers_total") > 0.0).then_some(()));
    let _extra = [1, 2].map(|player| server.enter(guest(player)));
    server.request("POST", &format!("/v1/players/1/{}/kick", 1_u64 << 62 | 1 << 24), &[], "");
    let (code, report) = bots.join().unwrap();
    let counts =
        ["players_lost", "players_duplicated", "places_leaked"].map(|key| report[key].as_u64());
    assert_eq!((code, counts), (1, [1, 2, 2].map(Some)), "{report}");
}

#[test]
fn arena_bots_fight_on_a_bad_network_with_drops_and_find_no_fault() {
    let network = "--loss 5 --duplicate 2 --delay 20 --jitter 5 --drop-every 2 --drop-for 0.5";
    let (code, report) =
        run(&mut tickshard(&format!("load arena --players 21 --seconds 5 {network}")));
    assert_eq!((code, &report["rooms_finished"]), (0, &3.into()), "{report}");
    assert!(report["rejoins"].as_u64() > Some(0) && report["shots_registered"].as_u64() > Some(0));
}

#[test]
fn scene_bots_find_no_fault_in_a_quadtree_scene() {
    let folder = folder_with(&[(
        "tree.toml",
        "[[scenes]]\nid = 1\nname = 'wood'\nkind = 'main'\ninterest = 'quadtree'\nradius = 40",
    )]);
    let (code, report) =
        run(&mut within(&folder, "load scene --players 120 --seconds 4 --config tree.toml"));
    assert_eq!((code, &report["max_view"]), (0, &30.into()), "{report}");
}

#[test]
fn rules_that_this_program_lacks_are_named_with_those_that_it_has() {
    for (config, expected) in [
        (
            "[rooms.duel]\nrules = 'chess'",
            "`rooms.duel.rules`: there are no rules \"chess\"; this program has: arena",
        ),
        (
            "[[scenes]]\nid = 4\nname = 'a'\nkind = 'main'\nrules = 'town'",
            "`scenes.4.rules`: there are no rules \"town\"; this program has: city",
        ),
    ] {
        let folder = folder_with(&[("game.toml", config)]);
        let error = refusal(&mut within(&folder, "serve --config game.toml"));
        assert!(error.ends_with(expected), "{error}");
        assert_eq!(run(&mut within(&folder, "check --config game.toml")).0, 1);
    }
}
