//! The players of an entry that the backend makes.

use serde::Deserialize;
use serde_json::Value;
use tickshard_proto::ZoneId;
use tickshard_proto::profile::Attribute;
use utoipa::ToSchema;

use crate::base::account::Account;
use crate::control::api::Api;
use crate::control::problem::Problem;
use crate::control::values::game_data;
use crate::messages::Identity;
use crate::world::command::{Attributes, Entrant, EntryRequest, Goal, Team, Values};

/// A seat's data waits in memory with its entry, so it has less space than in a room's request.
const DATA_BYTES: usize = 2 * 1024;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `player`")]
pub struct NewEntrant {
    #[schema(default = 1)]
    zone: Option<u32>,
    player: Account,
    /// The player's rating, and any value that has to be equal. The entry keeps no others.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Attribute>)]
    attrs: Attributes,
    /// Any JSON of up to 2 KiB, which becomes the data of the player's seat.
    #[serde(default)]
    data: Value,
}

pub async fn read_request(
    api: &Api,
    goal: Goal,
    values: Values,
    given: Vec<NewEntrant>,
) -> Result<Box<EntryRequest>, Problem> {
    if !(1..=Team::MOST_MEMBERS).contains(&given.len()) {
        return Err(Problem::invalid(
            "players",
            format!("expected 1 to {} players", Team::MOST_MEMBERS),
        ));
    }
    let numbers =
        api.accounts().register(given.iter().map(|one| one.player.clone()).collect()).await?;
    let mut request = EntryRequest { goal, values, players: Vec::new(), request: None };
    for (index, NewEntrant { zone, player, attrs, data }) in given.into_iter().enumerate() {
        let identity = Identity { zone: ZoneId(zone.unwrap_or(1)), player: numbers[&player] };
        if request.identities().any(|other| other == identity) {
            return Err(Problem::invalid(
                format!("players[{index}].player"),
                "this player is listed twice",
            ));
        }
        let data = game_data(&format!("players[{index}].data"), &data, DATA_BYTES)?;
        let account = Some(player).filter(|account| account.own_number().is_none());
        request.players.push((Entrant { identity, account, data }, attrs));
    }
    Ok(request.into())
}
