//! `GET /v1/events`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use super::api::Api;
use super::body::Query;
use super::problem::Problem;
use super::values::{Id, Limit};
use crate::config::{EventKind, Within};
use crate::store::events::{self, BadCursor};
use crate::store::records::Event;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Poll {
    /// An earlier answer's `next`. Without it, events come from the oldest that is kept.
    after: Option<Id>,
    r#type: Option<EventKind>,
    /// The seconds to wait if there is none yet.
    #[param(value_type = Option<u32>, maximum = 60)]
    wait: Option<Within<0, 60>>,
    limit: Option<Limit>,
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    events: Vec<Event>,
    /// What to ask after next time, even if there were none.
    next: String,
}

/// Read events, in order
#[utoipa::path(get, path = "/v1/events", params(Poll), responses((status = 200, description = "A page.", body = Events)))]
pub async fn list_events(
    State(mut api): State<Api>,
    Query(poll): Query<Poll>,
) -> Result<Json<Events>, Problem> {
    let deadline = Instant::now() + Duration::from_secs(poll.wait.map_or(0, |wait| wait.0.into()));
    let mut after = poll.after.map_or(0, |id| id.0.try_into().unwrap_or(i64::MAX));
    loop {
        api.new_events.mark_unchanged();
        let page = api
            .local
            .read(move |store| {
                events::page(store, after, poll.r#type, Limit::or_default(poll.limit))
            })
            .await?;
        let page = page.map_err(|bad| {
            match bad {
                BadCursor::Unknown => Problem::new(
                    StatusCode::CONFLICT,
                    "this store has had no such event; is it from another data folder or database?",
                ),
                BadCursor::Expired => Problem::new(
                    StatusCode::GONE,
                    "events after this have expired; list the ended rooms, and poll on without it",
                ),
            }
            .at("after")
        })?;
        after = page.next;
        if matches!(poll.r#type, None | Some(EventKind::RoomEnded)) {
            api.polled.fetch_max(after, Ordering::Relaxed);
        }
        let is_due = !page.events.is_empty() || Instant::now() >= deadline;
        if is_due || !matches!(timeout_at(deadline, api.new_events.changed()).await, Ok(Ok(()))) {
            return Ok(Json(Events { events: page.events, next: after.to_string() }));
        }
    }
}

/// Returns once a backend that polls, if there is one, has been given every result. In a cluster it
/// returns at once, since the backend can ask another host.
pub async fn all_results_polled(api: &Api) {
    while let after @ 0.. = api.polled.load(Ordering::Relaxed)
        && api.router.is_none()
    {
        let rest = api
            .local
            .read(move |store| events::page(store, after, Some(EventKind::RoomEnded), 1))
            .await;
        if rest.ok().and_then(Result::ok).is_none_or(|page| page.events.is_empty()) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
