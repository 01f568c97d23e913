//! Reading bars and lifting them. In a cluster any host does both, and the other hosts learn of a
//! change from the store.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::{PlayerId, ZoneId};

use crate::control::api::Api;
use crate::control::body::{PlayerPath, Query};
use crate::control::problem::Problem;
use crate::control::values::Id;
use crate::runtime::since_1970;
use crate::store::players;
use crate::world::command::Command;

const MOST_LISTED: usize = 500;

#[derive(Deserialize)]
pub struct Filter {
    zone: Option<u32>,
    player: Option<Id>,
}

pub async fn list(
    State(api): State<Api>,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>, Problem> {
    let (zone, player) = (filter.zone.map(ZoneId), filter.player.map(|id| PlayerId(id.0)));
    let found = api
        .local
        .read(move |store| players::find_bars(store, since_1970(), zone, player, MOST_LISTED + 1))
        .await?;
    let bars = found.iter().take(MOST_LISTED).map(|(identity, until)| {
        json!({ "zone": identity.zone.0, "player": identity.player.to_string(), "until": until })
    });
    Ok(Json(json!({ "bars": bars.collect::<Value>(), "has_more": found.len() > MOST_LISTED })))
}

pub async fn lift(State(api): State<Api>, who: PlayerPath) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::LiftBar(who.identity())).await?;
    Ok(StatusCode::NO_CONTENT)
}
