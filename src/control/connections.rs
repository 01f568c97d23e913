//! The admin port's connections. Anyone can open one, and each takes a file descriptor that a player
//! might need. So they are few, they cannot stall, and an untrusted one is closed to make room.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tower::ServiceExt;

const MOST: usize = 512;
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// A new connection has this long to show its token before it can lose its place.
const GRACE: Duration = Duration::from_secs(1);
/// While no connection may be closed, a place is looked for this often.
const RETRY: Duration = Duration::from_millis(5);

/// Whether a connection stays open when all places are taken. Each request carries this flag.
#[derive(Clone, Default)]
pub struct Trusted(Arc<AtomicBool>);

impl Trusted {
    /// Returns what it was before.
    pub fn replace(&self, is_trusted: bool) -> bool {
        self.0.swap(is_trusted, Relaxed)
    }
}

struct Connection {
    task: JoinHandle<()>,
    accepted: Instant,
    trusted: Trusted,
}

/// Serves `routes` for ever. A caller that takes nothing of an answer for `slow_reader` is closed.
pub async fn accept(mut listener: TcpListener, routes: Router, slow_reader: Duration) {
    let mut open = VecDeque::new();
    loop {
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        make_room(&mut open).await;
        // The kernel also counts the time for which the peer's window is shut.
        if SockRef::from(&socket).set_tcp_user_timeout(Some(slow_reader)).is_ok() {
            open.push_back(Connection::serve(socket, routes.clone()));
        }
    }
}

/// Waits until there is a place, and takes that of the oldest connection that is not trusted.
async fn make_room(open: &mut VecDeque<Connection>) {
    loop {
        open.retain(|connection| !connection.task.is_finished());
        if open.len() < MOST {
            return;
        }
        match open.iter().position(Connection::may_be_closed).and_then(|index| open.remove(index)) {
            Some(Connection { task, .. }) => {
                task.abort();
                task.await.ok();
            }
            None => tokio::time::sleep(RETRY).await,
        }
    }
}

impl Connection {
    fn serve(socket: TcpStream, routes: Router) -> Self {
        let trusted = Trusted::default();
        let of_requests = trusted.clone();
        let service = routes.map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(of_requests.clone());
            request
        });
        let serving = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(service));
        let task = tokio::spawn(async move { drop(serving.await) });
        Self { task, accepted: Instant::now(), trusted }
    }

    fn may_be_closed(&self) -> bool {
        !self.trusted.0.load(Relaxed) && self.accepted.elapsed() >= GRACE
    }
}
