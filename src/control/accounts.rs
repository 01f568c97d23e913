//! Between the accounts that the backend names and the numbers that the world knows players by.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tickshard_proto::{PlayerId, ZoneId};
use utoipa::ToSchema;

use super::api::Api;
use super::body::{PathId, PlayerPath};
use super::call::CallError;
use super::local::LocalHost;
use super::problem::Problem;
use crate::base::account::{Account, Accounts, GIVEN_NUMBERS, NOBODY, Numbers};
use crate::messages::Identity;
use crate::store::accounts;
use crate::world::command::CommandError;

#[derive(Serialize, ToSchema)]
pub struct NumberedAccount {
    number: String,
    player: String,
}

/// Find the player that clients know by a number
#[utoipa::path(get, path = "/v1/accounts/{id}", params(PathId), responses((status = 200, description = "The player's id.", body = NumberedAccount)))]
pub async fn read_account(
    State(api): State<Api>,
    PathId(number): PathId,
) -> Result<Json<NumberedAccount>, Problem> {
    let accounts = api.accounts().accounts_of([PlayerId(number)]).await?;
    if GIVEN_NUMBERS.contains(&number) && accounts.0.is_empty() {
        return Err(Problem::missing("player with the number", number));
    }
    Ok(Json(NumberedAccount { number: number.to_string(), player: accounts.of(PlayerId(number)) }))
}

/// Looks accounts and numbers up in the store. An account that is its own number needs no lookup.
pub struct AccountBook<'a>(pub &'a LocalHost);

impl AccountBook<'_> {
    /// Returns each account's number, and gives one to each that has none. This is for a request
    /// that has something stored about its players.
    pub async fn register(&self, all: Vec<Account>) -> Result<Numbers, CallError> {
        let own = |account: &Account| Some((account.clone(), account.own_number()?));
        match all.iter().map(own).collect() {
            Some(numbers) => Ok(numbers),
            None => self.0.read(move |store| accounts::register(store, &all)).await,
        }
    }

    pub async fn register_one(&self, zone: u32, account: Account) -> Result<Identity, CallError> {
        let player = self.register(vec![account.clone()]).await?[&account];
        Ok(Identity { zone: ZoneId(zone), player })
    }

    /// An account that has never been registered is `NOBODY`, who is nowhere and has nothing.
    pub async fn number_of(&self, account: Account) -> Result<PlayerId, CallError> {
        if let Some(own) = account.own_number() {
            return Ok(own);
        }
        let found = self.0.read(move |store| accounts::find(store, &[account])).await?;
        Ok(found.into_values().next().unwrap_or(NOBODY))
    }

    pub async fn identify(
        &self,
        PlayerPath { zone, id }: PlayerPath,
    ) -> Result<Identity, CallError> {
        Ok(Identity { zone: ZoneId(zone), player: self.number_of(id).await? })
    }

    /// The same, for a route that takes only a player who is logged in.
    pub async fn identify_known(&self, path: PlayerPath) -> Result<Identity, Problem> {
        let absent = format!("player {} is not logged in", path.id);
        match self.identify(path).await? {
            Identity { player: NOBODY, .. } => {
                Err(Problem::new(StatusCode::NOT_FOUND, absent).at("id").because("not_found"))
            }
            identity => Ok(identity),
        }
    }

    pub async fn accounts_of(
        &self,
        players: impl IntoIterator<Item = PlayerId>,
    ) -> Result<Accounts, CallError> {
        let given =
            Vec::from_iter(players.into_iter().filter(|player| GIVEN_NUMBERS.contains(&player.0)));
        if given.is_empty() {
            return Ok(Accounts::default());
        }
        self.0.read(move |store| accounts::of_players(store, &given)).await
    }

    /// The world's refusals name players by their numbers, because clients get them too.
    pub(super) async fn name_accounts(&self, mut error: CallError) -> CallError {
        if let CallError::Command(CommandError::Refused(refusal, _)) = &mut error {
            let named =
                Vec::from_iter(refusal.detail.split(' ').flat_map(str::parse).map(PlayerId));
            for (number, account) in self.accounts_of(named).await.unwrap_or_default().0 {
                refusal.detail = refusal.detail.replace(&number.to_string(), account.as_str());
            }
        }
        error
    }
}
