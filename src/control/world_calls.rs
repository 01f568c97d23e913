//! Taking the world's own calls to their hosts in a cluster: the commands of matchmaking, and the
//! rooms that scenes' rules open.

use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal, Relocation};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::api::Api;
use super::call::{CallError, Request, Response};
use crate::runtime::ClusterCall;
use crate::store::cluster::moves;
use crate::world::command::{Command, CommandError, Reply, RoomRequest};
use crate::world::{ClusterEvent, RoomToPlace};

/// For how long a room that is in doubt is asked for again.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(1);

pub async fn route_all(api: Api, mut calls: UnboundedReceiver<ClusterCall>) {
    while let Some(call) = calls.recv().await {
        let api = api.clone();
        tokio::spawn(async move {
            let event = match call {
                ClusterCall::Room(RoomToPlace { request, origin }) => {
                    ClusterEvent::RoomPlaced(origin, place(&api, request).await.err())
                }
                ClusterCall::Locate(asked) => {
                    let (seat, own) = (asked.stray.address(), &api.local.arrivals.address);
                    let found = api.local.read(move |store| moves::locate(store, seat)).await;
                    let is_elsewhere = |(to, _): &(Relocation, _)| {
                        (&to.address, to.shard) != (own, seat.shard.into())
                    };
                    ClusterEvent::Located(
                        asked,
                        found.map(|found| found.filter(is_elsewhere)).map_err(drop),
                    )
                }
                ClusterCall::Command(call, command) => {
                    ClusterEvent::Replied(call, send(&api, command).await.into())
                }
            };
            api.local.tell(event).await.ok();
        });
    }
}

async fn send(api: &Api, command: Command) -> Result<Reply, CommandError> {
    let response = api.call(Request::Command(command)).await;
    response.and_then(Response::into_reply).map_err(|error| match error {
        CallError::Command(error) => error,
        error => CommandError::Unanswered(error.to_string()),
    })
}

/// Each room is made at most once. The rules hear of a refusal only if it is certain, so they may
/// safely ask again.
async fn place(api: &Api, request: RoomRequest) -> Result<(), Refusal> {
    // The key makes a repeat safe. It is longer than any key of a backend's, so the two never meet.
    let key = format!("{:032x}{}", fastrand::u128(..), "_".repeat(RoomRequest::BACKEND_KEY_BYTES));
    let request = RoomRequest { key: Some(key), ..request };
    match api.create_room(request.clone()).await {
        Ok(_) => return Ok(()),
        Err(error) if error.is_in_doubt() => {}
        Err(CallError::Command(error)) => return Err(error.into()),
        Err(error) => return Err(Refusal::new(Reason::Overloaded, error.to_string())),
    }
    // No later refusal settles the doubt, since the first call may still take effect.
    let deadline = Instant::now() + PATIENCE;
    while api.create_room(request.clone()).await.is_err() {
        tokio::time::sleep(PAUSE).await;
        if Instant::now() >= deadline {
            let seats = serde_json::json!(request.seats);
            tracing::error!(%seats, "cannot tell whether a room that rules asked for was opened");
            break;
        }
    }
    Ok(())
}
