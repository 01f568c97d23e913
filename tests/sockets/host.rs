//! The server on hosts that give it less than it would like.

use std::net::TcpStream;
use std::process::Command;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tickshard_client::scene::{Event, Motion};

use crate::served::{
    BINARY, Served, guest, news, on_both_back_ends, playing, refusal, tickshard, wait_for,
};

/// The name and the allowed cores of each thread whose name begins so.
fn threads(server: &Served, prefix: &str) -> Vec<(String, String)> {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap();
    let mut threads: Vec<_> = tasks
        .map(|task| std::fs::read_to_string(task.unwrap().path().join("status")).unwrap())
        .map(|status| {
            let field = |name| {
                status.lines().find_map(|it| it.strip_prefix(name)).unwrap().trim().to_owned()
            };
            (field("Name:"), field("Cpus_allowed_list:"))
        })
        .filter(|(name, _)| name.starts_with(prefix))
        .collect();
    threads.sort();
    threads
}

#[test]
fn shards_are_named_and_pinned_and_their_default_number_follows_the_affinity_mask() {
    let (mask, mut two) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    let cores: Vec<usize> =
        (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).take(2).collect();
    cores.iter().for_each(|&core| two.set(core));
    sched_setaffinity(None, &two).unwrap();
    let expected: Vec<_> =
        (0..).zip(&cores).map(|(it, core)| (format!("shard-{it}"), core.to_string())).collect();
    assert_eq!(threads(&Served::start(&format!("--shards {}", cores.len())), "shard-"), expected);

    let (last, mut one) = (cores[cores.len() - 1], CpuSet::new());
    one.set(last);
    sched_setaffinity(None, &one).unwrap();
    assert_eq!(threads(&Served::start(""), "shard-"), [("shard-0".into(), last.to_string())]);
    sched_setaffinity(None, &mask).unwrap();
}

#[test]
fn shards_take_the_listed_cores_and_the_other_threads_keep_off_them() {
    let mask = sched_getaffinity(None).unwrap();
    let last = (0..CpuSet::MAX_CPU).rfind(|&core| mask.is_set(core)).unwrap().to_string();
    let server = Served::start(&format!("--cores {last}"));
    assert_eq!(threads(&server, "shard-"), [("shard-0".into(), last.clone())]);
    assert_eq!(threads(&server, "world")[0].1.ends_with(&last), mask.count() == 1);

    for (args, why) in [
        ("--cores 1023", "there is no core 1023"),
        ("--cores 0 --shards 2", "2 shards do not fit on the cores 0"),
        ("--cores 0-2,1", "core 1 is listed twice"),
        ("--cores 3-1", "as in 2-7,10"),
    ] {
        let error = refusal(&mut tickshard(&format!(
            "serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 {args}"
        )));
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn where_io_uring_is_blocked_auto_falls_back_with_a_warning_and_uring_fails() {
    // As a container runtime does it. The filter holds for this thread and the processes it starts.
    let sandboxed = std::thread::spawn(|| {
        let (blocked, denied) =
            ([(libc::SYS_io_uring_setup, vec![])], SeccompAction::Errno(libc::EPERM as u32));
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter =
            SeccompFilter::new(blocked.into(), SeccompAction::Allow, denied, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();

        let server = Served::start("--shards 1");
        server.enter(guest(1));
        assert_eq!(server.metric("io=\"epoll\""), 1.0);
        assert!(server.stop().contains("WARN io_uring is blocked"));
        assert!(
            String::from_utf8(tickshard("tune").output().unwrap().stdout)
                .unwrap()
                .contains("seccomp.json")
        );
        assert!(
            refusal(&mut tickshard("serve --io uring --listen 127.0.0.1:0")).contains("--io epoll")
        );
    });
    sandboxed.join().unwrap();
}

fn with_open_files(limit: u32, io: &str) -> Served {
    let mut limited = Command::new("/bin/sh");
    let script = format!("ulimit -n {limit} && exec \"$0\" \"$@\"");
    limited.args(["-c", &script, BINARY, "serve", "--listen=127.0.0.1:0"]);
    Served::spawn(limited.args(["--shards=1", "--io", io]).env_clear())
}

#[test]
fn rooms_are_refused_before_files_run_out_and_all_that_were_taken_can_be_played() {
    let server = with_open_files(128, "epoll");
    let request = r#"{"type": "lockstep", "seats": [{"player": "1"}]}"#;
    let answers: Vec<_> = (0..140).map(|_| server.json("POST", "/v1/rooms", request)).collect();
    let (created, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.0 == 201);
    assert!((32..=64).contains(&created.len()), "{} were created", created.len());
    assert!(
        refused.iter().all(|(status, problem)| *status == 503 && problem["reason"] == "overloaded")
    );

    std::thread::scope(|scope| {
        for (_, room) in &created {
            scope.spawn(|| drop(playing(room["seats"][0]["token"].as_str().unwrap())));
        }
    });
    server.enter(guest(2));
    assert_eq!(server.metric("replay_lost"), 0.0);
}

#[test]
fn out_of_descriptors_players_play_on_the_log_is_throttled_and_accepting_resumes() {
    on_both_back_ends(|io| {
        let server = with_open_files(64, io);
        let [mut mover, mut watcher] = [1, 2].map(|player| server.enter(guest(player)));
        assert!(matches!(news(&mut watcher), Event::Appeared { .. }));

        let began = std::time::Instant::now();
        let crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(server.listen).unwrap()).collect();
        for step in 1..=5 {
            mover.report(&Motion::moving([step as f32, 0.0, 0.0], 0.0)).unwrap();
            mover.poll();
            assert!(matches!(news(&mut watcher), Event::Moved { .. }));
        }
        wait_for("the count", || Some(server.metric("accept_failed")).filter(|&count| count > 0.0));
        drop(crowd);
        server.enter(guest(3));

        let failures =
            wait_for("the count", || Some(server.metric("accept_failed")).filter(|&it| it > 0.0));
        assert!(
            failures <= 1.0 + began.elapsed().as_secs_f64() * 10.0,
            "it spun: {failures} tries"
        );
        assert!(server.stop().contains("Too many open files"));
    });
}

#[test]
fn a_second_server_cannot_take_a_share_of_the_port() {
    let server = Served::start("--shards 2");
    let second =
        refusal(&mut tickshard(&format!("serve --listen {} --admin 127.0.0.1:0", server.listen)));
    assert!(second.contains(&format!("cannot listen on {}", server.listen)), "{second}");
}
