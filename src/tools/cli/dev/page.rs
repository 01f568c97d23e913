//! The HTTP server of `tickshard dev`, on a thread of its own.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::site::{JAVASCRIPT, Site};
use crate::control::is_loopback;
use crate::tools::starter::CLIENT;

/// Serves until the process ends, and returns the address that it has got.
pub fn serve(address: SocketAddr, site: Arc<Site>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let routes =
        Router::new().route("/", get(answer)).route("/{*path}", get(answer)).with_state(site);
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
    std::thread::Builder::new().name("page".into()).spawn(move || executor.block_on(serve))?;
    Ok(address)
}

async fn answer(
    State(site): State<Arc<Site>>,
    path: Option<Path<String>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    // Another site could have its own name resolve to this machine.
    if !headers.get(header::HOST).and_then(|host| host.to_str().ok()).is_some_and(is_loopback) {
        return (StatusCode::FORBIDDEN, "this server answers only to loopback").into_response();
    }
    let path = path.map_or("index.html".into(), |Path(path)| path);
    let found = match path.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
        Some(("tickshard", "client.js")) => Some((JAVASCRIPT, CLIENT.into())),
        Some(("tickshard", "reloader.js")) => {
            Some((JAVASCRIPT, include_str!("reloader.js").into()))
        }
        Some(("tickshard", "status")) => {
            Some(("application/json", site.status().to_string().into()))
        }
        // A browser runs each address once. So `/@7/` gives a page the files of save 7 as new modules.
        versioned => {
            site.file(versioned.map_or(&path, |(_, path)| path), uri.query() == Some("module"))
        }
    };
    let Some((content_type, body)) = found else {
        return (StatusCode::NOT_FOUND, "the game has no such file for a browser").into_response();
    };
    let headers = [
        ("content-type", content_type),
        ("cache-control", "no-store"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, body).into_response()
}
