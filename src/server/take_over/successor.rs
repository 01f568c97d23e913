//! The new process's side of a take-over.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::{RESUMES_REVISION, RoomId};

use super::channel::Channel;
use super::{FromNew, FromOld, OfferedRoom};
use crate::base::error::{ErrorKind, Source};
use crate::config::UdpMode;
use crate::rules::Rules;
use crate::runtime::{self, Inheritance};
use crate::server::{Sockets, bind_and_check};
use crate::store::Store;
use crate::store::recovery::{Prepared, Rebuilder, StoredRoom};
use crate::store::replays::wal_file;
use crate::{Config, Error, Server};

/// The old process may wait this long for its webhook, its players and its disk.
const PATIENCE: Duration = Duration::from_secs(90);

/// Starts a server in the place of the one that has its data folder, or as usual if none has. The old
/// process goes only if `on_ready` succeeds too.
pub fn take_over(
    config: &Config,
    rules: Rules,
    on_ready: impl FnOnce(&Server) -> Result<(), Error>,
) -> Result<Server, Error> {
    let cannot = |why: Source| Error::caused(ErrorKind::System, "cannot take over", why);
    if config.database.is_some() {
        return Err(cannot(
            "a host of a cluster is upgraded by a drain, which moves its rooms".into(),
        ));
    } else if config.udp == UdpMode::Xdp {
        return Err(cannot("XDP cannot be handed over".into()));
    }
    let mut channel = match Channel::connect(&config.data, PATIENCE) {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
            ) =>
        {
            if wal_file::has_writer(&config.data) {
                return Err(cannot(
                    "the running server is starting, or is being taken over; try again shortly"
                        .into(),
                ));
            }
            return Server::start_with(config, rules)
                .and_then(|server| on_ready(&server).map(|()| server));
        }
        connected => connected.map_err(|error| cannot(error.into()))?,
    };
    let outcome = succeed(bind_and_check(config, &rules), Arc::new(rules), &mut channel, on_ready);
    // If the old process has died meanwhile, this one serves all the same.
    channel
        .send(
            &outcome
                .as_ref()
                .map_or_else(|why| FromNew::Refusal(why.to_string()), |_| FromNew::Serving),
        )
        .ok();
    outcome.map_err(cannot)
}

fn succeed(
    config: Result<Config, Error>,
    rules: Arc<Rules>,
    channel: &mut Channel,
    on_ready: impl FnOnce(&Server) -> Result<(), Error>,
) -> Result<Server, Source> {
    let FromOld::Offer { sockets, rooms } = receive(channel)? else {
        return Err("it has made no offer".into());
    };
    let sockets = (0..sockets).map(|_| channel.receive_descriptor()).collect::<Result<_, _>>()?;
    let (config, sockets) = (config?, Sockets::from_descriptors(sockets)?);
    let shards = runtime::layout(&config)?.shards;
    check_sockets(&config, shards, &sockets)?;
    if !wal_file::has_writer(&config.data) {
        return Err(
            "the running server's write-ahead logs are not in this process's /dev/shm".into()
        );
    }

    let mut rebuilder = runtime::rebuilder(&config, &rules, shards)?;
    let mut rooms = Vec::from_iter(rooms.into_iter().map(|room| (room.into(), None)));
    // The rooms play on during the first round. Both give way to them.
    runtime::in_background(|| (0..2).try_for_each(|_| catch_up(&mut rebuilder, &mut rooms)))?;
    channel.send(&FromNew::Ready)?;

    let FromOld::Stopped { rooms: new, bequest } = receive(channel)? else {
        return Err("it has not stopped".into());
    };
    let mut prepared: BTreeMap<RoomId, Prepared> =
        rooms.into_iter().filter_map(|(room, prepared)| Some((room.id, prepared?))).collect();
    let with_progress = |room: OfferedRoom| {
        let progress = prepared.remove(&room.id);
        (room.into(), progress)
    };
    let mut new = Vec::from_iter(new.into_iter().map(with_progress));
    catch_up(&mut rebuilder, &mut new)?;
    prepared.extend(new.into_iter().filter_map(|(room, prepared)| Some((room.id, prepared?))));
    let store = Store::open(&config)?;
    let mut server = Server::new(config, rules, sockets);
    server.pass_secret = Some(bequest.secret.clone());
    server.run(
        store,
        None,
        Inheritance { prepared, bequest: Some(bequest), ..Inheritance::default() },
    )?;
    if let Err(error) = on_ready(&server) {
        server.suspend().0.release()?;
        return Err(error.into());
    }
    Ok(server)
}

fn receive(channel: &mut Channel) -> Result<FromOld, Source> {
    match channel.receive()? {
        FromOld::Refusal(why) => Err(format!("the running server refuses, since {why}").into()),
        message => Ok(message),
    }
}

fn check_sockets(config: &Config, shards: usize, sockets: &Sockets) -> Result<(), Source> {
    if sockets.ports.len() != shards {
        let old = sockets.ports.len();
        return Err(format!(
            "the running server has {old} shards, and this one would have {shards}"
        )
        .into());
    }
    let fits = |asked: SocketAddr, bound: SocketAddr| {
        asked == bound || asked.port() == 0 && asked.ip() == bound.ip()
    };
    let addresses = [
        ("listen", config.listen, sockets.ports[0].address),
        ("admin", config.admin, sockets.admin.local_addr()?),
    ];
    match addresses.into_iter().find(|&(_, asked, bound)| !fits(asked, bound)) {
        Some((key, asked, bound)) => {
            Err(format!("the running server has `{key}` at {bound}, and not at {asked}").into())
        }
        None => Ok(()),
    }
}

/// Rebuilds each room as far as its replay goes by now, and fails if one could not go on here.
fn catch_up(
    rebuilder: &mut Rebuilder,
    rooms: &mut [(StoredRoom, Option<Prepared>)],
) -> Result<(), String> {
    for (room, prepared) in rooms {
        let cannot_go_on = |why: String| {
            format!(
                "room {} of the type {:?} could not go on, since {why}",
                room.id, room.room_type
            )
        };
        *prepared = rebuilder.catch_up(room, prepared.take()).map_err(cannot_go_on)?;
        if prepared.is_none() && room.request.is_none() {
            return Err(cannot_go_on("its replay is lost".into()));
        }
        let revision = prepared.as_ref().and_then(|prepared| prepared.rebuild.oldest_revision());
        if revision.is_some_and(|revision| revision < RESUMES_REVISION.into()) {
            return Err(cannot_go_on("one of its clients has an SDK from before 0.2.0".into()));
        }
    }
    Ok(())
}
