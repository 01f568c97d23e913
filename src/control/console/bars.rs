//! Reading bars and lifting them. In a cluster any host does both, and the other hosts learn of a
//! change from the store.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::ZoneId;

use crate::base::account::Account;
use crate::control::api::Api;
use crate::control::body::{PlayerPath, Query};
use crate::control::problem::Problem;
use crate::runtime::since_1970;
use crate::store::players;
use crate::world::command::Command;

const MOST_LISTED: usize = 500;

#[derive(Deserialize)]
pub struct Filter {
    zone: Option<u32>,
    player: Option<Account>,
}

pub async fn list(
    State(api): State<Api>,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>, Problem> {
    let zone = filter.zone.map(ZoneId);
    let player = match filter.player {
        Some(account) => Some(api.accounts().number_of(account).await?),
        None => None,
    };
    let found = api
        .local
        .read(move |store| players::find_bars(store, since_1970(), zone, player, MOST_LISTED + 1))
        .await?;
    let accounts =
        api.accounts().accounts_of(Vec::from_iter(found.iter().map(|(who, _)| who.player))).await?;
    let bars = found.iter().take(MOST_LISTED).map(|(identity, until)| {
        json!({ "zone": identity.zone.0, "player": accounts.of(identity.player), "until": until })
    });
    Ok(Json(json!({ "bars": bars.collect::<Value>(), "has_more": found.len() > MOST_LISTED })))
}

pub async fn lift(State(api): State<Api>, who: PlayerPath) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::LiftBar(api.accounts().identify(who).await?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
