//! The console's questions about players. In a cluster every host answers its part of each.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::RoomId;

use crate::control::api::Api;
use crate::control::body::{Query, Who};
use crate::control::problem::Problem;
use crate::control::values::ShortText;
use crate::store::records::Location;

/// The most players that one host gives for a search.
const MOST_FOUND: usize = 50;

#[derive(Deserialize)]
pub struct Search {
    text: ShortText,
}

pub async fn find(
    State(api): State<Api>,
    Query(Search { text }): Query<Search>,
) -> Result<Json<Value>, Problem> {
    let found = api.ask(move |world, _| world.find_players(&text.0, MOST_FOUND + 1)).await?;
    let has_more = found.len() > MOST_FOUND;
    let players = found.into_iter().take(MOST_FOUND).map(|found| {
        json!({
            "zone": found.identity.zone.0,
            "player": found.identity.player.to_string(),
            "name": found.name,
            "place": found.instance.map(Location::from),
            "rooms": ids(&found.rooms),
        })
    });
    Ok(Json(json!({ "players": players.collect::<Value>(), "has_more": has_more })))
}

/// The open rooms in which a player has a seat, whether or not it is logged in.
pub async fn rooms(State(api): State<Api>, who: Who) -> Result<Json<Value>, Problem> {
    Ok(Json(ids(&api.ask(move |world, _| world.rooms_of(who.identity())).await?)))
}

fn ids(rooms: &[RoomId]) -> Value {
    rooms.iter().map(ToString::to_string).collect()
}
