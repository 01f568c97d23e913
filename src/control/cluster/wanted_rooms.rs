//! Placing the rooms that scenes' rules open. Each is made at most once, and the rules hear of a refusal only if it is
//! certain, so that they may ask again.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};
use tickshard_proto::wire::{Reason, Refusal};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Relay;
use super::post::Http;
use crate::control::api::Api;
use crate::control::rooms::create_wanted_room;
use crate::world::{RoomRequest, WantedRoom};

/// Where one host asks another, or itself, for such a room.
const ROUTE: &str = "/cluster/wanted-rooms";
/// The rooms that can be under way.
const WANTED_ROOMS: usize = 512;
/// For how long a room that is in doubt is asked for again, and how often.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(1);

pub fn routes() -> Router<Api> {
    Router::new().route(ROUTE, post(create_wanted_room))
}

impl Relay {
    /// Has the rooms that scenes' rules open placed like any other.
    pub async fn place_wanted_rooms(self) {
        let (slots, executor) =
            (Arc::new(Semaphore::new(WANTED_ROOMS)), tokio::runtime::Handle::current());
        let relay = self.clone();
        let placer = move |wanted| {
            let slot = slots.clone().try_acquire_owned();
            let relay = relay.clone();
            slot.map(|slot| executor.spawn(async move { (relay.place_wanted(wanted).await, slot) }))
                .is_ok()
        };
        self.api.ask(|world, _| world.place_rooms_with(Box::new(placer))).await.ok();
    }

    async fn place_wanted(&self, WantedRoom { request, refused }: WantedRoom) {
        let call = keyed_call(&request);
        let answer = self.place_room(call.clone()).await;
        if answer.is_unavailable(&["timed_out"]) {
            self.insist(call).await;
        } else if !answer.is_success() {
            let reason = if answer.status == 400 { Reason::NotAllowed } else { Reason::Overloaded };
            let why = Refusal::new(reason, answer.json()["detail"].as_str().unwrap_or_default());
            self.api.ask(|world, _| refused(world, why)).await.ok();
        }
    }

    /// Asks again for a room that is in doubt. No refusal settles that, since the first call may still take effect.
    async fn insist(&self, call: Http) {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if self.place_room(call.clone()).await.is_success() {
                return;
            }
            tokio::time::sleep(PAUSE).await;
        }
        let seats = call.json()["seats"].take();
        tracing::error!(%seats, "cannot tell whether a room that rules asked for was opened");
    }
}

fn keyed_call(RoomRequest { room_type, seats, .. }: &RoomRequest) -> Http {
    let seats = seats.iter().map(
        |seat| json!({ "zone": seat.zone.0, "player": seat.player.to_string(), "side": seat.side }),
    );
    let key = format!("{:032x}", fastrand::u128(..));
    let body = json!({ "key": key, "type": room_type, "seats": Value::from_iter(seats) });
    Http::request("POST", ROUTE.into()).with_json(&body)
}
