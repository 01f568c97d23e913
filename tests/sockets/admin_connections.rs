//! Callers that hold the admin port's connections.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::served::{Served, tickshard, wait_for};

const TOKEN: &str = "0123456789abcdef";
const PLACES: usize = 512;

fn send(mut socket: &TcpStream, path: &str, token: &str) {
    let headers = format!("host: localhost\r\nauthorization: Bearer {token}\r\n");
    socket.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
}

/// Asks for `path`, and reads until the answer ends in `end`.
fn ask(mut socket: &TcpStream, path: &str, token: &str, end: &str) {
    // This is less than the 30 s after which a connection that has been idle is closed anyway.
    socket.set_read_timeout(Some(Duration::from_secs(25))).unwrap();
    send(socket, path, token);
    let (mut answer, mut chunk) = (Vec::new(), [0; 1024]);
    while !answer.ends_with(end.as_bytes()) {
        let read = socket.read(&mut chunk).unwrap();
        assert!(read > 0, "it was closed");
        answer.extend(&chunk[..read]);
    }
}

#[test]
fn callers_with_no_token_give_way_and_one_with_a_token_does_not() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    for configured in [Some(TOKEN), None] {
        let mut serve = tickshard("serve --shards 1 --listen 127.0.0.1:0");
        let server =
            Served::spawn(serve.envs(configured.map(|token| ("TICKSHARD_ADMIN_TOKEN", token))));
        let connect = || TcpStream::connect(server.admin).unwrap();
        let backend = connect();
        ask(&backend, "/v1/rooms", TOKEN, "}");
        let strangers: Vec<_> = (0..PLACES + 8).map(|_| connect()).collect();
        strangers.iter().for_each(|stranger| send(stranger, "/v1/rooms", "wrong"));

        ask(&connect(), "/healthz", "none", "ok\n");
        ask(&connect(), "/v1/rooms", TOKEN, "}");
        if configured.is_some() {
            ask(&backend, "/v1/rooms", TOKEN, "}");
        }
    }
}

#[test]
fn a_caller_that_asks_and_never_reads_is_closed() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, format!("admin_token = '{TOKEN}'\nlimits.slow_reader_s = 1")).unwrap();
    let server = Served::start(&format!("--shards 1 --config {}", config.path().display()));
    let mut socket = TcpStream::connect(server.admin).unwrap();
    socket.set_nonblocking(true).unwrap();
    let request = b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(100);
    let mut sent = 0;
    wait_for("the server to hang up", || match socket.write(&request[sent..]) {
        Ok(written) => {
            sent = (sent + written) % request.len();
            None
        }
        Err(error) => (error.kind() != ErrorKind::WouldBlock).then_some(()),
    });
}
