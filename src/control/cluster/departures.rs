//! Moves the rooms of a host that drains to the other hosts, a few at a time.
//!
//! Their replays are shipped and rebuilt while they play. Then they are frozen, and only their last
//! records follow. A frozen room goes on here only once the database says that no host has claimed it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tickshard_proto::RoomId;
use tickshard_proto::wire::Relocation;

use super::Router;
use crate::control::call::{CallError, Request, Response};
use crate::room::MoveStep;
use crate::runtime::WorldInput;
use crate::store::cluster::moves::{self, Move};
use crate::world::HostId;
use crate::world::command::Command;

/// More would make each of them stand still for longer.
const ROOMS_AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_millis(200);
/// A room that a host has refused is offered again after this long, and then after twice as long.
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// A host that has not collected a call in this time is passed over.
const COLLECTION: Duration = Duration::from_secs(1);
/// Frozen rooms are taken back from a host that needs longer than this.
const LONGEST_FREEZE: Duration = Duration::from_secs(3);
/// A rebuild that has taken longer has left so much to catch up on that it gets another round.
const SHORT_REBUILD: Duration = Duration::from_millis(500);

struct Setback {
    retry_at: Instant,
    wait: Duration,
    host: HostId,
}

/// Runs until the server stops.
pub async fn move_rooms_away(router: Router) {
    let departures = Departures(router.clone());
    let mut setbacks = BTreeMap::<RoomId, Setback>::new();
    loop {
        tokio::time::sleep(POLL).await;
        let mut rooms = router.local.ask(WorldInput::RoomsToMove).await.unwrap_or_default();
        rooms.retain(|room| setbacks.get(room).is_none_or(|last| last.retry_at <= Instant::now()));
        let movable = departures.take_step(&rooms, MoveStep::Check).await;
        // One room can fail all that go with it, so each is tried again alone.
        let (again, fresh): (Vec<_>, Vec<_>) =
            movable.iter().partition(|room| setbacks.contains_key(room));
        for rooms in fresh.chunks(ROOMS_AT_ONCE).chain(again.chunks(1)) {
            let last = setbacks.get(&rooms[0]).map(|last| last.host);
            let pick = |avoided: Option<HostId>| {
                router.least_loaded(
                    10 * rooms.len(),
                    &Vec::from_iter(avoided.into_iter().chain([router.own()])),
                )
            };
            let Some(host) = pick(last).or_else(|| pick(None)) else { break };
            let refused = departures.move_rooms(rooms, host).await;
            let refused = refused.unwrap_or_else(|error| {
                rooms.iter().map(|&room| (room, error.to_string())).collect()
            });
            for (room, why) in refused {
                let wait = setbacks.get(&room).map_or(FIRST_RETRY, |last| 2 * last.wait);
                tracing::warn!(%room, %host, why, "a room has not moved, and plays on here");
                setbacks.insert(room, Setback { retry_at: Instant::now() + wait, wait, host });
            }
        }
    }
}

struct Departures(Router);

impl Departures {
    /// Returns the rooms that `host` has refused, with the reasons.
    async fn move_rooms(
        &self,
        rooms: &[RoomId],
        host: HostId,
    ) -> Result<Vec<(RoomId, String)>, CallError> {
        let of = Move { id: fastrand::i64(0..), from: self.0.own() };
        let (mut shipped, mut refused) =
            (BTreeMap::from_iter(rooms.iter().map(|&room| (room, 0))), Vec::new());
        for _ in 0..2 {
            let began = Instant::now();
            shipped = self.ship(of, shipped, false).await?;
            refused.extend(
                self.ask_host(host, Request::PrepareRooms(of, shipped.keys().copied().collect()))
                    .await?,
            );
            refused.iter().for_each(|(room, _)| _ = shipped.remove(room));
            if began.elapsed() < SHORT_REBUILD || shipped.is_empty() {
                break;
            }
        }

        let asked = Vec::from_iter(shipped.keys().copied());
        let mut frozen = Vec::new();
        let adoption = tokio::time::timeout(LONGEST_FREEZE, async {
            frozen = self.take_step(&asked, MoveStep::Freeze).await;
            shipped.retain(|room, _| frozen.contains(room));
            self.ship(of, shipped, true).await?;
            self.ask_host(host, Request::AdoptRooms(of, frozen.clone())).await
        });
        let adoption = adoption.await.unwrap_or(Err(CallError::HostSilent(host)));
        let mut moved = self.settle(of, frozen).await;
        if !moved.is_empty() {
            tracing::info!(rooms = moved.len(), %host, "rooms have moved");
        }
        let step = |room| {
            moved
                .remove(room)
                .map_or(MoveStep::Thaw, |to| MoveStep::Depart(to.address, to.shard as u8))
        };
        for (&room, step) in asked.iter().zip(Vec::from_iter(asked.iter().map(step))) {
            // The world must not miss this.
            while let Err(CallError::Overloaded) = self.order(room, step.clone()).await {
                tokio::time::sleep(POLL).await;
            }
        }
        Ok([refused, adoption?].concat())
    }

    /// Returns the rooms that have done it.
    async fn take_step(&self, rooms: &[RoomId], step: MoveStep) -> Vec<RoomId> {
        let mut done = Vec::new();
        for rooms in rooms.chunks(256) {
            let outcomes = join_all(rooms.iter().map(|&room| self.order(room, step.clone()))).await;
            done.extend(
                rooms
                    .iter()
                    .zip(outcomes)
                    .filter_map(|(&room, outcome)| outcome.ok().map(|_| room)),
            );
        }
        done
    }

    async fn order(&self, room: RoomId, step: MoveStep) -> Result<Response, CallError> {
        self.0.local.serve(Request::Command(Command::MoveRoom(room, step))).await
    }

    async fn ship(
        &self,
        of: Move,
        mut shipped: BTreeMap<RoomId, u64>,
        is_offer: bool,
    ) -> Result<BTreeMap<RoomId, u64>, CallError> {
        // This returns once the files have all that the shards have handed over.
        self.0.local.replay_path(RoomId::default()).await?;
        let data = self.0.local.config.data.clone();
        self.0
            .local
            .read_cluster(move |pg| {
                moves::ship(pg, &data, of, &mut shipped, is_offer).map(|()| shipped)
            })
            .await
    }

    async fn ask_host(
        &self,
        host: HostId,
        request: Request,
    ) -> Result<Vec<(RoomId, String)>, CallError> {
        match self.0.on_within(host, &request, COLLECTION).await? {
            Response::Refused(rooms) => Ok(rooms),
            _ => Err(CallError::Unsupported),
        }
    }

    /// Goes on until the database has answered.
    async fn settle(&self, of: Move, frozen: Vec<RoomId>) -> BTreeMap<RoomId, Relocation> {
        loop {
            let rooms = frozen.clone();
            let settled = self.0.local.read_cluster(move |pg| moves::settle(pg, of, &rooms));
            match settled.await {
                Ok(moved) => return moved,
                Err(_) if frozen.is_empty() => return BTreeMap::new(),
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }
}
