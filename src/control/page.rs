//! Lists, a page at a time.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;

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
        let asked = Query::<Vec<(String, String)>>::from_request_parts(parts, state).await;
        let Query(asked) = asked.map_err(|it| Problem::new(it.status(), it.body_text()))?;
        let mut page = Self { after: None, limit: PAGE, state: None };
        for (key, value) in asked {
            let wrong = |expected: &str| Problem::invalid(&key, format!("expected {expected}"));
            match key.as_str() {
                "after" => {
                    page.after = Some(value.parse().map_err(|_| wrong("an earlier page's `next`"))?)
                }
                "limit" => {
                    let limit = value.parse().ok().filter(|it| (1..=LARGEST_PAGE).contains(it));
                    page.limit = limit.ok_or_else(|| wrong(&format!("1 to {LARGEST_PAGE}")))?;
                }
                "state" => page.state = Some(value),
                _ => return Err(wrong("only `after`, `limit` and `state`")),
            }
        }
        Ok(page)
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
