//! Lists, a page at a time.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::Problem;

const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

/// The query of a list whose items are in the order of their ids.
pub struct Page {
    pub after: Option<u64>,
    limit: usize,
    /// The one filter that a list may have.
    pub state: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Page {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Asked {
            after: Option<u64>,
            limit: Option<usize>,
            state: Option<String>,
        }
        let asked = Query::<Asked>::from_request_parts(parts, state).await;
        let Query(Asked { after, limit, state }) =
            asked.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
        let limit = limit.unwrap_or(PAGE);
        if !(1..=LARGEST_PAGE).contains(&limit) {
            return Err(Problem::invalid("limit", format!("expected 1 to {LARGEST_PAGE}")));
        }
        Ok(Self { after, limit, state })
    }
}

impl Page {
    /// The first of `items` under `name`, and if there are more, the last one's `id` as `next`.
    pub fn of(&self, name: &str, id: &str, mut items: impl Iterator<Item = Value>) -> Value {
        let page: Vec<Value> = items.by_ref().take(self.limit).collect();
        let next = page.last().filter(|_| items.next().is_some()).map(|last| last[id].clone());
        json!({ name: page, "next": next })
    }
}
