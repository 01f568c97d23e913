//! A server process, and what the tests do with it.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tickshard_client::lockstep::FrameEvent;
use tickshard_client::net::{LockstepConnection, Options, SceneConnection};
use tickshard_client::scene::{Event, Login, Who};
use tickshard_client::{PlayerId, ZoneId};

pub const BINARY: &str = env!("CARGO_BIN_EXE_tickshard");
pub const SECRET: &str = "a ticket secret of thirty-two bytes";

/// A config whose rooms end only when their players say so. The demo's arena is otherwise won in minutes.
pub const ENDLESS_ROOMS: &str = "
[rooms.lockstep]
time_limit_s = 0
[rooms.arena]
time_limit_s = 0
settings.endless = true
";

pub fn tickshard(args: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(args.split_whitespace()).env_clear().current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Asserts that a command exited with 2, and returns its last line.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!((status.code(), &stdout[..]), (Some(2), &b""[..]), "{stderr}");
    stderr.lines().rfind(|line| line.starts_with("error: ")).unwrap().to_owned()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Runs a test on epoll, and on io_uring unless this machine blocks it.
pub fn on_both_back_ends(test: impl Fn(&str)) {
    test("epoll");
    if has_uring() {
        test("uring");
    }
}

pub fn has_uring() -> bool {
    let mut builder = io_uring::IoUring::builder();
    let ring: std::io::Result<io_uring::IoUring> =
        builder.setup_single_issuer().setup_defer_taskrun().build(8);
    ring.inspect_err(|error| eprintln!("io_uring is not tested here: {error}")).is_ok()
}

/// A client of a server's HTTP API.
pub struct Api {
    pub admin: SocketAddr,
}

impl Api {
    /// Every event that is kept, of all types or with `query`.
    pub fn events(&self, query: &str) -> Vec<Value> {
        let (mut events, mut after) = (Vec::new(), "0".to_owned());
        loop {
            let (_, page) =
                self.json("GET", &format!("/v1/events?after={after}&limit=1000{query}"), "");
            if page["events"] == json!([]) {
                return events;
            }
            events.extend(page["events"].as_array().unwrap().iter().cloned());
            after = page["next"].as_str().unwrap().into();
        }
    }

    pub fn room(&self, id: &str) -> Value {
        self.json("GET", &format!("/v1/rooms/{id}"), "").1
    }

    /// The status and the body.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        let (status, bytes) = self.bytes(method, path, headers, body);
        (status, String::from_utf8(bytes).unwrap())
    }

    pub fn bytes(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, Vec<u8>) {
        self.try_request(method, path, headers, body).unwrap()
    }

    pub fn try_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.admin));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = agent.run(request.body(body).unwrap())?;
        Ok((response.status().as_u16(), response.body_mut().read_to_vec()?))
    }

    pub fn json(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let (status, text) = self.request(method, path, &[], body);
        (status, serde_json::from_str(&text).unwrap())
    }

    /// A room of one seat: its id and its token.
    pub fn create_room(&self) -> (String, String) {
        let body = json!({ "type": "lockstep", "seats": [{ "player": "1" }] });
        let (_, room) = self.json("POST", "/v1/rooms", &body.to_string());
        (room["id"].as_str().unwrap().into(), room["seats"][0]["token"].as_str().unwrap().into())
    }

    /// The sum of the series of `/metrics` that contain `pattern`.
    pub fn metric(&self, pattern: &str) -> f64 {
        let (_, text) = self.request("GET", "/metrics", &[], "");
        let series = text.lines().filter(|line| !line.starts_with('#') && line.contains(pattern));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Like [`json`](Self::json), with null for an answer that has no body.
    pub fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let (status, text) = self.request(method, path, &[], &body.to_string());
        (status, serde_json::from_str(&text).unwrap_or_default())
    }
}

pub struct Served {
    pub listen: SocketAddr,
    api: Api,
    pub child: Child,
    pub folder: TempDir,
}

impl Served {
    /// `tickshard serve` on free ports, with these arguments.
    pub fn start(args: &str) -> Self {
        Self::spawn(&mut tickshard(&format!("serve --listen 127.0.0.1:0 {args}")))
    }

    /// A `serve` command that lacks `--admin` and `--ready-file`.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_in(tempfile::tempdir().unwrap(), command)
    }

    /// With this data folder.
    pub fn spawn_in(folder: TempDir, command: &mut Command) -> Self {
        let (ready_file, log) = (folder.path().join("ready"), folder.path().join("log"));
        command.arg("--ready-file").arg(&ready_file);
        if !command.get_args().any(|arg| arg == "--admin") {
            command.args(["--admin", "127.0.0.1:0"]);
        }
        if !command.get_args().any(|arg| arg == "--data") {
            command.arg("--data").arg(folder.path());
        }
        std::fs::remove_file(&ready_file).ok();
        let mut child = command
            .stdin(Stdio::null())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let ready = wait_for("the ready file", || {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{}",
                std::fs::read_to_string(&log).unwrap()
            );
            std::fs::read(&ready_file).ok()
        });
        let ready: Value = serde_json::from_slice(&ready).unwrap();
        assert_eq!(ready["pid"], child.id());
        let address = |key: &str| ready[key].as_str().unwrap().parse().unwrap();
        Self { listen: address("listen"), api: Api { admin: address("admin") }, child, folder }
    }

    /// Sends SIGTERM, expects a clean exit, and returns the log.
    pub fn stop(mut self) -> String {
        self.terminate()
    }

    pub fn terminate(&mut self) -> String {
        self.signal();
        self.exits()
    }

    pub fn signal(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Expects a clean exit, and returns the log.
    pub fn exits(&mut self) -> String {
        assert!(
            wait_for("the exit", || self.child.try_wait().unwrap()).success(),
            "{}",
            self.log()
        );
        self.log()
    }

    /// Kills it if it runs, and starts another on the same data folder.
    pub fn restart(self, args: &str) -> Self {
        self.crash_and_run(&mut tickshard(&format!("serve --listen 127.0.0.1:0 {args}")))
    }

    /// Kills it, and starts another as after a restart of the machine, with no write-ahead logs.
    pub fn reboot(self, args: &str) -> Self {
        for file in std::fs::read_dir(format!("/proc/{}/fd", self.child.id()))
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = std::fs::read_link(file.path()).unwrap_or_default();
            path.starts_with("/dev/shm").then(|| std::fs::remove_file(path));
        }
        self.restart(args)
    }

    /// `serve` with this server's addresses.
    pub fn same_place(&self, args: &str) -> Command {
        tickshard(&format!("serve --listen {} --admin {} {args}", self.listen, self.admin))
    }

    /// Kills it, and runs `command` on its data folder.
    pub fn crash_and_run(mut self, command: &mut Command) -> Self {
        self.child.kill().ok();
        self.child.wait().unwrap();
        Self::spawn_in(std::mem::replace(&mut self.folder, tempfile::tempdir().unwrap()), command)
    }

    /// Has a new process take over, and expects this one to exit cleanly.
    pub fn take_over(mut self, args: &str) -> Self {
        let folder = std::mem::replace(&mut self.folder, tempfile::tempdir().unwrap());
        std::fs::rename(folder.path().join("log"), self.folder.path().join("log")).unwrap();
        let next = Self::spawn_in(folder, self.same_place(args).arg("--take-over"));
        self.exits();
        next
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("tickshard.db")).unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Logs in, and says ready.
    pub fn enter(&self, login: Login) -> SceneConnection {
        let mut player = SceneConnection::connect(self.listen, login).unwrap();
        let answer = next_event(&mut player);
        assert!(matches!(answer, Event::Placed { .. }), "{answer:?}");
        player.ready();
        player.poll();
        player
    }
}

impl Deref for Served {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("the log of {}:\n{log}", self.listen);
        }
    }
}

/// A folder with a certificate for 127.0.0.1, and its key.
pub struct Certified(TempDir);

impl Certified {
    pub fn new() -> Self {
        let certified = Self(tempfile::tempdir().unwrap());
        certified.renew();
        certified
    }

    pub fn renew(&self) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        std::fs::write(self.0.path().join("key.pem"), made.signing_key.serialize_pem()).unwrap();
        std::fs::write(self.chain(), made.cert.pem()).unwrap();
    }

    pub fn chain(&self) -> PathBuf {
        self.0.path().join("chain.pem")
    }

    /// A config that serves it.
    pub fn config(&self) -> PathBuf {
        let path = self.0.path().join("game.toml");
        std::fs::write(&path, "[tls]\ncertificate = 'chain.pem'\nkey = 'key.pem'").unwrap();
        path
    }

    /// Those that trust it as it is now.
    pub fn options(&self) -> Options {
        Options::default().tls_trusting(&std::fs::read(self.chain()).unwrap()).unwrap()
    }
}

pub fn guest(player: u64) -> Login {
    Login::development(ZoneId(1), PlayerId(player))
}

#[track_caller]
pub fn next_event(player: &mut SceneConnection) -> Event {
    wait_for("an event", || {
        player.next_event().or_else(|| {
            player.poll();
            player.next_event()
        })
    })
}

/// The next event but for `Arrived`, and what the demo city's NPCs do.
#[track_caller]
pub fn news(player: &mut SceneConnection) -> Event {
    let is_news = |event: &Event| {
        !matches!(
            event,
            Event::Arrived
                | Event::Appeared { who: Who::Npc(_), .. }
                | Event::Moved { who: Who::Npc(_), .. }
                | Event::Left { who: Who::Npc(_), .. }
        )
    };
    std::iter::repeat_with(|| next_event(player)).find(is_news).unwrap()
}

/// A client that has run 45 frames of its room, and sent an input in each.
pub fn playing(token: &str) -> LockstepConnection {
    let mut room = LockstepConnection::join(token, "").unwrap();
    room.ready(b"\x1b[31m").unwrap();
    wait_for("45 frames", || {
        room.poll();
        room.next_event();
        let frame = room.next_frame()?;
        room.send_input(7, b"go").unwrap();
        (frame.index.0 == 45).then_some(())
    });
    room
}

/// Runs the frames that have come. If one has the verdict, returns whether that is stored.
pub fn verdict(room: &mut LockstepConnection) -> Option<bool> {
    room.poll();
    while room.next_event().is_some() {}
    let stored =
        |event| if let FrameEvent::Verdict { stored, .. } = event { Some(stored) } else { None };
    std::iter::from_fn(|| room.next_frame()).flat_map(|frame| frame.events).find_map(stored)
}

/// Plays a room of one seat to its end, and returns whether its verdict was stored.
pub fn finish(room: &mut LockstepConnection) -> bool {
    room.report_end(b"won").unwrap();
    let stored = wait_for("the verdict", || verdict(room));
    wait_for("the end", || {
        room.poll();
        matches!(room.next_event()?, tickshard_client::lockstep::Event::Ended { .. })
            .then_some(stored)
    })
}
