//! The console's questions about players. In a cluster every host answers its part of each.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::RoomId;

use crate::base::account::NOBODY;
use crate::control::api::Api;
use crate::control::body::{PlayerPath, Query};
use crate::control::problem::Problem;
use crate::control::values::ShortText;
use crate::store::records::Location;
use crate::world::command::{Command, SearchResult};

#[derive(Deserialize)]
pub struct SearchQuery {
    text: ShortText,
}

pub async fn find(
    State(api): State<Api>,
    Query(SearchQuery { text }): Query<SearchQuery>,
) -> Result<Json<Value>, Problem> {
    let number = match text.0.parse() {
        Ok(account) => api.accounts().number_of(account).await.unwrap_or(NOBODY),
        Err(_) => NOBODY,
    };
    let SearchResult { players, has_more } = api.send(Command::FindPlayers(number, text.0)).await?;
    let numbers = Vec::from_iter(players.iter().map(|found| found.identity.player));
    let accounts = api.accounts().accounts_of(numbers).await?;
    let players = players.into_iter().map(|found| {
        json!({
            "zone": found.identity.zone.0,
            "player": accounts.of(found.identity.player),
            "name": found.name,
            "place": found.instance.map(Location::from),
            "rooms": ids(&found.rooms),
        })
    });
    Ok(Json(json!({ "players": players.collect::<Value>(), "has_more": has_more })))
}

/// The open rooms in which a player has a seat, whether or not it is logged in.
pub async fn rooms(State(api): State<Api>, who: PlayerPath) -> Result<Json<Value>, Problem> {
    Ok(Json(ids(&api
        .send::<Vec<RoomId>>(Command::RoomsOf(api.accounts().identify(who).await?))
        .await?)))
}

fn ids(rooms: &[RoomId]) -> Value {
    rooms.iter().map(ToString::to_string).collect()
}
