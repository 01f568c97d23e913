//! The console's one page, put together from its files as they are.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};

const STYLE: &str = include_str!("web/style.css");
/// The scripts share one scope, and the last of them starts the page.
const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("web/dom.js"),
    include_str!("web/api.js"),
    include_str!("web/chart.js"),
    include_str!("web/hosts.js"),
    include_str!("web/health.js"),
    include_str!("web/overview.js"),
    include_str!("web/map.js"),
    include_str!("web/scenes.js"),
    include_str!("web/players.js"),
    include_str!("web/bars.js"),
    include_str!("web/verdict.js"),
    include_str!("web/rooms.js"),
    include_str!("web/room.js"),
    include_str!("web/queues.js"),
    include_str!("web/scripts.js"),
    include_str!("web/search.js"),
    include_str!("web/main.js"),
);

/// The content security policy and the page. The policy lets no other script run, and lets no other
/// site frame the page.
static PAGE: LazyLock<(String, String)> = LazyLock::new(|| {
    let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        hash(SCRIPT),
        hash(STYLE),
    );
    let parts = format!("<style>{STYLE}</style><script type=\"module\">{SCRIPT}</script></head>");
    (policy, include_str!("web/index.html").replacen("</head>", &parts, 1))
});

/// The page holds no data of the server's. It asks the user for the token if the API wants one.
pub fn page() -> impl IntoResponse {
    let (policy, html) = &*PAGE;
    (
        [(header::CONTENT_SECURITY_POLICY, policy.as_str()), (header::CACHE_CONTROL, "no-cache")],
        Html(html.as_str()),
    )
}
