//! The store's earlier interface, for the callers that have not moved to the tables' modules yet.
#![allow(dead_code, unused_imports, clippy::all)]

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use tickshard_proto::{PlayerId, RoomId, ZoneId};

use super::cluster::hosts::{self, Host, HostStatus};
use super::cluster::mail::{self, HostMessage};
use super::cluster::shared_replays::{self, ReplayPart};
use super::cluster::{routing, zones};
pub use super::deliveries::{Delivery, DeliveryQueue as Lane};
pub use super::events::BadCursor;
use super::events::EventPage;
use super::notifications::{Notification, Subscription};
use super::records::{Room, RoomSummary};
pub use super::rooms::{BACKEND_KEY_BYTES, RoomFilter, StateFilter};
use super::{Postgres, Store, deliveries, events, players, recovery, rooms, teams};
use crate::base::store_error::{StoreError, StoreErrorKind};
use crate::config::{EventKind, Retention};
use crate::messages::Identity;
use crate::scene::TeamId;
use crate::world::{Home, HostId, Team};

pub mod old_cluster {
    pub use crate::store::cluster::hosts::{Host, HostStatus as Report, LEASE};
    pub use crate::store::cluster::mail::HostMessage as Letter;
    pub use crate::store::cluster::shared_replays::{PART_BYTES, ReplayPart as Part};

    pub enum News {
        Hosts,
        Events,
        Players(Vec<crate::messages::Identity>),
        Letters(crate::world::HostId),
    }
}
use old_cluster::News;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this host's lease has been taken")]
    Ousted,
    #[error(transparent)]
    InDoubt(StoreError),
    #[error(transparent)]
    Other(StoreError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error.kind() {
            StoreErrorKind::LeaseLost => Self::Ousted,
            StoreErrorKind::InDoubt => Self::InDoubt(error),
            _ => Self::Other(error),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! forward {
    ($type:ty: $($old:ident($($name:ident: $argument:ty),*) -> $output:ty = $new:path;)*) => {
        impl $type {$(
            pub fn $old(&self, $($name: $argument),*) -> Result<$output> {
                Ok($new(self, $($name),*)?)
            }
        )*}
    };
}

forward! { Store:
    room(id: RoomId) -> Option<Room> = rooms::get;
    room_with_key(key: &str) -> Option<Room> = rooms::with_key;
    rooms(filter: RoomFilter) -> Vec<RoomSummary> = rooms::list;
    events(after: i64, kind: Option<EventKind>, limit: usize) -> std::result::Result<EventPage, BadCursor> = events::page;
    deliveries_due(lane: Lane, at: Duration, pause: Duration, limit: usize) -> Vec<Delivery> = deliveries::due;
    settle(attempts: &[(i64, Option<Duration>)]) -> () = deliveries::record_attempts;
    delivery_lag(at: Duration) -> Duration = deliveries::lag;
    bars(at: Duration) -> Vec<(Identity, Duration)> = players::active_bars;
    find_bars(at: Duration, zone: Option<ZoneId>, player: Option<PlayerId>, limit: usize) -> Vec<(Identity, String)> = players::find_bars;
    teams() -> Vec<(TeamId, Team)> = teams::all;
    recover(at: Duration) -> () = recovery::after_restart;
    inherit(at: Duration) -> bool = recovery::clean_up_departed_host;
    seal_replay(room: RoomId) -> u32 = recovery::repair_replay;
}

forward! { Postgres:
    join(address: &str, shards: usize) -> HostId = hosts::join;
    secret() -> String = hosts::secret;
    renew(address: &str, status: HostStatus) -> Vec<Host> = hosts::renew;
    oust(host: HostId) -> Option<String> = hosts::evict;
    leave() -> () = hosts::leave;
    home(zone: ZoneId) -> Home = zones::locate;
    own_zones() -> BTreeSet<ZoneId> = zones::own;
    host_of_zone(zone: ZoneId) -> Option<HostId> = routing::host_of_zone;
    host_of_room(room: RoomId) -> Option<HostId> = routing::host_of_room;
    hosts_of_player(who: Identity) -> Vec<HostId> = routing::hosts_of_player;
    zone_of_team(team: TeamId) -> Option<ZoneId> = routing::zone_of_team;
    send(messages: Vec<HostMessage>) -> () = mail::send;
    withdraw(id: u64, recipient: HostId) -> bool = mail::withdraw;
    prune_letters() -> () = mail::prune;
    add_replay(at: Duration, room: RoomId, file: File) -> () = shared_replays::upload;
    replay_part(room: RoomId, number: u64) -> Option<ReplayPart> = shared_replays::part;
    orphans(rooms: impl Iterator<Item = RoomId>) -> Vec<RoomId> = shared_replays::orphans;
    prune_replays(at: Duration, retention: Retention) -> bool = shared_replays::prune;
}

pub struct Listener<'a>(Subscription<'a>);

impl Postgres {
    pub fn listen(&self) -> Result<Listener<'_>> {
        Ok(Listener(Subscription::open(self)?))
    }
}

impl Listener<'_> {
    pub fn hear(&mut self, within: Duration) -> Result<Vec<News>> {
        let old = |notification| match notification {
            Notification::Hosts => News::Hosts,
            Notification::Events => News::Events,
            Notification::Players(players) => News::Players(players),
            Notification::Mail(host) => News::Letters(host),
        };
        Ok(self.0.receive(within)?.into_iter().map(old).collect())
    }

    pub fn collect_letters(&mut self) -> Result<Vec<HostMessage>> {
        Ok(mail::collect(&mut self.0)?)
    }
}
