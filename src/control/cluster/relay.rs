//! Making an API call on any host, this one too, and answering the calls of the others.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tickshard_proto::ZoneId;
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::Cluster;
use super::post::{Http, Unanswered};
use crate::control::api::Api;
use crate::control::problem::{CONTENT_TYPE, Problem};
use crate::store::{self, Postgres};
use crate::world::{Home, HostId};

/// A call that only one host can answer waits this long for it, which outlasts a short pause.
const ONLY_HOST: Duration = Duration::from_secs(8);
const CALLS_AT_ONCE: usize = 512;

#[derive(Clone)]
pub struct Relay {
    pub(super) api: Api,
    pub(super) cluster: Arc<Cluster>,
    /// The routes as this host answers them. They check no token, since the caller's host has.
    local: Router,
}

impl Relay {
    pub fn new(api: Api, cluster: Arc<Cluster>, local: Router) -> Self {
        Self { api, cluster, local }
    }

    pub async fn answer_others(self) {
        let (mut calls, slots) =
            (self.cluster.post.take_calls(), Arc::new(Semaphore::new(CALLS_AT_ONCE)));
        while let Ok(slot) = slots.clone().acquire_owned().await
            && let Some((id, call)) = calls.recv().await
        {
            let (relay, caller) = (self.clone(), call.sender);
            tokio::spawn(async move {
                relay.cluster.post.answer(id, caller, &relay.here(call).await);
                drop(slot);
            });
        }
    }

    pub(super) fn own(&self) -> HostId {
        self.cluster.database().host()
    }

    pub(super) async fn look_up<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Postgres) -> store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let cluster = self.cluster.clone();
        self.api.read(move |_| query(cluster.database())).await
    }

    /// With no host, this one answers.
    pub(super) async fn on(&self, host: Option<HostId>, call: Http) -> Http {
        let answer = self.try_on(host.unwrap_or(self.own()), call, ONLY_HOST).await;
        answer.unwrap_or_else(|unanswered| Problem::from(unanswered).into())
    }

    pub(super) async fn try_on(
        &self,
        host: HostId,
        call: Http,
        within: Duration,
    ) -> Result<Http, Unanswered> {
        if host == self.own() {
            Ok(self.here(call).await)
        } else {
            self.cluster.call(host, call, within).await
        }
    }

    async fn here(&self, call: Http) -> Http {
        if let Some(zone) = call.zone
            && let Err(problem) = self.adopt(ZoneId(zone)).await
        {
            return problem.into();
        }
        let request =
            Request::builder().method(&*call.method).uri(call.path).body(Body::from(call.body));
        let Ok(request) = request else {
            return Problem::invalid("path", "expected a path").into();
        };
        let Ok(response) = self.local.clone().oneshot(request).await;
        let (head, body) = response.into_parts();
        let headers = head.headers.iter().filter(|(name, _)| *name != "content-length");
        Http {
            status: head.status.as_u16().into(),
            headers: headers
                .filter_map(|(name, it)| Some((name.to_string(), it.to_str().ok()?.into())))
                .collect(),
            body: to_bytes(body, usize::MAX).await.unwrap_or_default(),
            ..Http::default()
        }
    }

    /// A zone that is given to a host is taken up by its first login, or here.
    async fn adopt(&self, zone: ZoneId) -> Result<(), Problem> {
        if self.api.ask(move |world, _| world.has_zone(zone)).await? {
            return Ok(());
        }
        match self.look_up(move |database| database.home(zone)).await? {
            Home::Here(teams) => self.api.ask(move |world, _| world.adopt(zone, teams)).await,
            Home::There(..) | Home::Unsettled => Err(Problem::zone_moving()),
        }
    }
}

impl Http {
    pub fn request(method: &str, path: String) -> Self {
        Self { method: method.into(), path, ..Self::default() }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Whether it is a 503 for one of these reasons.
    pub fn is_unavailable(&self, reasons: &[&str]) -> bool {
        self.status == 503 && self.json()["reason"].as_str().is_some_and(|it| reasons.contains(&it))
    }

    pub fn with_json(self, json: &Value) -> Self {
        Self { body: json.to_string().into(), ..self }
    }
}

impl From<Problem> for Http {
    fn from(problem: Problem) -> Self {
        let headers = [("content-type".into(), CONTENT_TYPE.into())].into();
        Self { status: problem.status().as_u16().into(), headers, ..Self::default() }
            .with_json(&serde_json::json!(problem))
    }
}

impl IntoResponse for Http {
    fn into_response(self) -> Response {
        let response = self
            .headers
            .iter()
            .fold(Response::builder(), |it, (name, value)| it.header(name, value));
        let response = response.status(self.status as u16).body(Body::from(self.body));
        response.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
    }
}
