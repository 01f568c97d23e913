//! A PostgreSQL server of a test's own on loopback, and a wire to it that can be cut.
#![allow(dead_code, reason = "each of its users needs a part")]

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

pub const PASSWORD: &str = "open-sesame";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    pub port: u16,
    pub server: Child,
    programs: PathBuf,
    folder: TempDir,
}

impl Postgres {
    /// `None`, and a line that the test harness does not hide, if its programs are not there.
    pub fn start() -> Option<Self> {
        let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = debian.map(|it| it.path().join("bin")).filter(|it| it.join("initdb").exists());
        let programs = std::env::var_os("POSTGRES_BIN").map(PathBuf::from).or(debian.max());
        let Some(programs) = programs.filter(|it| !it.as_os_str().is_empty()) else {
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let line = format!(
                "LEFT OUT for want of PostgreSQL (install it, or set POSTGRES_BIN): {test}\n"
            );
            std::io::stderr().write_all(line.as_bytes()).unwrap();
            return None;
        };
        // Where any user can reach it.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let files = [
            ("password", PASSWORD.into()),
            ("key", made.signing_key.serialize_pem()),
            ("certificate", made.cert.pem()),
        ];
        let owner = geteuid().is_root().then_some(NOBODY);
        std::os::unix::fs::chown(&folder, owner, owner).unwrap();
        for (path, text) in files.map(|(name, text)| (folder.path().join(name), text)) {
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(&path, owner, owner).unwrap();
        }
        let arguments =
            "-D data -U game --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        let made = program(&programs, folder.path(), "initdb")
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

        let port = quiet_port();
        let postgres =
            Self { port, server: serve(&programs, folder.path(), port), programs, folder };
        postgres.wait_until_up();
        Some(postgres)
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// It names `localhost`.
    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate")
    }

    /// Where its Unix socket is, and its folder `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Takes a lease as another host would once it has expired.
    pub fn take_lease_of(&self, address: SocketAddr) {
        self.sql(&format!(
            "WITH gone AS (DELETE FROM hosts WHERE address = '{address}' RETURNING id)
             INSERT INTO departed SELECT id FROM gone"
        ));
    }

    /// What `psql` prints.
    pub fn sql(&self, sql: &str) -> String {
        self.try_sql(sql).unwrap()
    }

    /// Runs what `pg_dump` wrote.
    pub fn load(&self, dump: &str) {
        let mut psql = program(&self.programs, self.folder.path(), "psql");
        psql.args(["-Xq", "--set=ON_ERROR_STOP=1", &self.url()]);
        let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(dump.as_bytes()).unwrap();
        assert!(psql.wait().unwrap().success());
    }

    /// As in a crash, it writes nothing out first.
    pub fn restart(&mut self, down_for: Duration) {
        self.stop();
        std::thread::sleep(down_for);
        self.server = serve(&self.programs, self.folder.path(), self.port);
        self.wait_until_up();
    }

    fn try_sql(&self, sql: &str) -> Result<String, String> {
        let mut psql = program(&self.programs, self.folder.path(), "psql");
        let output = psql
            .env("PGOPTIONS", "-c search_path=tickshard")
            .args(["-XAtqc", sql, &self.url()])
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn wait_until_up(&self) {
        let began = Instant::now();
        while let Err(error) = self.try_sql("SELECT 1") {
            assert!(began.elapsed() < Duration::from_secs(60), "{error}\n{}", self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn stop(&mut self) {
        kill_process(Pid::from_child(&self.server), Signal::QUIT).ok();
        self.server.wait().ok();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn url(port: u16) -> String {
    format!("postgres://game:{PASSWORD}@127.0.0.1:{port}/postgres")
}

/// One that is free, and below those which the kernel hands out, so that it stays free while its server restarts.
pub fn quiet_port() -> u16 {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let next = || 20_000 + (std::process::id() as usize * 100 + NEXT.fetch_add(1, SeqCst)) % 10_000;
    let mut ports = std::iter::repeat_with(|| next() as u16);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

fn program(programs: &Path, folder: &Path, name: &str) -> Command {
    let mut command = Command::new(programs.join(name));
    command.env_clear().current_dir(folder).stdin(Stdio::null());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn serve(programs: &Path, folder: &Path, port: u16) -> Child {
    let settings =
        "listen_addresses=127.0.0.1 ssl=on ssl_cert_file=../certificate ssl_key_file=../key";
    let log = std::fs::File::options().create(true).append(true).open(folder.join("log")).unwrap();
    let mut server = program(programs, folder, "postgres");
    server
        .args(["-D", "data", "-p", &port.to_string(), "-k"])
        .arg(folder)
        .args(settings.split(' ').flat_map(|it| ["-c", it]));
    server.stderr(log).spawn().unwrap()
}

/// A proxy. While it is cut it loses all bytes and closes nothing, and a connection that has lost any is dead for good.
pub struct Wire {
    port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
pub struct Faults {
    is_cut: AtomicBool,
    /// The next connection to commit is closed: before the database has read that, or before it has answered.
    loses_commit: AtomicBool,
    loses_answer: AtomicBool,
    /// The connection that next sends this text loses the answer to its next commit, and the wire is then cut.
    fatal_text: Mutex<Option<&'static str>>,
}

impl Wire {
    pub fn to(postgres: &Postgres) -> Self {
        let (listener, far) = (TcpListener::bind("127.0.0.1:0").unwrap(), postgres.port);
        let wire = Self { port: listener.local_addr().unwrap().port(), faults: Arc::default() };
        let faults = wire.faults.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", far)) else { continue };
                let (is_dead, up) = (
                    Arc::new(AtomicBool::new(false)),
                    (near.try_clone().unwrap(), far.try_clone().unwrap()),
                );
                for (from, to) in [up, (far, near)] {
                    let (faults, is_dead) = (faults.clone(), is_dead.clone());
                    std::thread::spawn(move || carry(from, to, &faults, &is_dead));
                }
            }
        });
        wire
    }

    /// Without TLS, so that it can see a commit.
    pub fn url(&self) -> String {
        url(self.port) + "?sslmode=disable"
    }

    pub fn cut(&self, is_cut: bool) {
        self.faults.is_cut.store(is_cut, SeqCst);
    }

    pub fn lose_next_commit(&self) {
        self.faults.loses_commit.store(true, SeqCst);
    }

    pub fn lose_answer_to_next_commit(&self) {
        self.faults.loses_answer.store(true, SeqCst);
    }

    /// Is cut between the commit of the transaction that next sends this text, and the answer.
    pub fn cut_after_commit_of(&self, text: &'static str) {
        *self.faults.fatal_text.lock().unwrap() = Some(text);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, faults: &Faults, is_dead: &AtomicBool) {
    let (mut buffer, mut is_fatal) = (vec![0; 1 << 16], false);
    to.set_nodelay(true).ok();
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..len];
        let commits = bytes == b"Q\0\0\0\x0bCOMMIT\0";
        let is_here = |text: &mut &str| String::from_utf8_lossy(bytes).contains(*text);
        is_fatal |= faults.fatal_text.lock().unwrap().take_if(is_here).is_some();
        if commits && faults.loses_commit.swap(false, SeqCst) {
            break;
        } else if commits && (is_fatal || faults.loses_answer.swap(false, SeqCst)) {
            faults.is_cut.fetch_or(is_fatal, SeqCst);
            from.shutdown(Shutdown::Both).ok();
            return drop(to.write_all(bytes));
        }
        is_dead.fetch_or(faults.is_cut.load(SeqCst), SeqCst);
        if !is_dead.load(SeqCst) && to.write_all(bytes).is_err() {
            break;
        }
    }
    if !is_dead.load(SeqCst) {
        to.shutdown(Shutdown::Both).ok();
        from.shutdown(Shutdown::Both).ok();
    }
}
