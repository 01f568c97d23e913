//! The running process's side of a take-over.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tickshard_proto::RoomId;

use super::channel::{self, Channel};
use super::{FromNew, FromOld, OfferedRoom};
use crate::base::store_error;
use crate::config::UdpMode;
use crate::runtime::Inheritance;
use crate::store::Store;
use crate::store::recovery::StoredRoom;
use crate::{Error, Server};

/// The rooms stand still for at most this long before the new process is given up. One that takes
/// longer to get ready has to make way for another.
const PATIENCE: Duration = Duration::from_secs(20);
/// A new process that has failed has this long to let go of the store.
const LAST_GRIP: Duration = Duration::from_secs(25);

pub enum Outcome {
    /// No process wants to take over, or one is still rebuilding the rooms, or it has failed.
    Serving,
    HandedOver(Option<Pid>),
}

#[derive(Default)]
pub struct Predecessor {
    listener: Option<UnixListener>,
    /// The process that is getting ready, the running rooms that it knows of, and since when.
    successor: Option<(Channel, BTreeSet<RoomId>, Instant)>,
}

impl Predecessor {
    /// Lets other processes take over from now on, if they can.
    pub fn listen(&mut self, server: &Server) {
        if self.listener.is_none() && server.config.database.is_none() {
            self.listener = channel::listen(&server.config.data).ok();
        }
    }

    /// Takes the next step, if any is due. Call it several times a second. After an error no process serves.
    pub fn poll(&mut self, server: &mut Server) -> Result<Outcome, Error> {
        self.listen(server);
        let Some((mut channel, known, _)) =
            self.successor.take_if(|(channel, ..)| channel.is_readable())
        else {
            if let Some((stream, _)) =
                self.listener.as_ref().and_then(|listener| listener.accept().ok())
                && let Err(error) =
                    Channel::new(stream, PATIENCE).and_then(|channel| self.offer(server, channel))
            {
                tracing::warn!(%error, "a take-over was refused");
            }
            return Ok(Outcome::Serving);
        };
        if let Err(error) =
            expect_consent(&mut channel).and_then(|()| refuse_if(obstacle(server), &mut channel))
        {
            tracing::warn!(%error, "a take-over has failed, and this process carries on");
            return Ok(Outcome::Serving);
        }
        self.listener = None;
        hand_over(server, channel, &known)
    }

    fn offer(&mut self, server: &Server, mut channel: Channel) -> io::Result<()> {
        self.successor.take_if(|(.., since)| since.elapsed() > PATIENCE);
        let is_taken = self.successor.as_ref().map(|_| "another process is taking it over");
        refuse_if(is_taken.or_else(|| obstacle(server)), &mut channel)?;
        let rooms = new_rooms(&server.parts().store, &BTreeSet::new()).map_err(io::Error::other)?;
        let (known, sockets) = (
            rooms.iter().filter(|room| room.has_started).map(|room| room.id).collect(),
            server.sockets.descriptors(),
        );
        channel.send(&FromOld::Offer { sockets: sockets.len(), rooms })?;
        sockets.into_iter().try_for_each(|socket| channel.send_descriptor(socket))?;
        self.successor = Some((channel, known, Instant::now()));
        Ok(())
    }
}

fn obstacle(server: &Server) -> Option<&'static str> {
    let config = &server.config;
    match server.activity_unless_hung() {
        None => Some("one of its threads hangs"),
        Some(activity) if activity.is_draining => Some("it is draining"),
        _ if config.udp == UdpMode::Xdp => Some("it sends with XDP, which cannot be handed over"),
        _ if config.listen.ip().is_unspecified() && config.advertise.is_none() => {
            Some("it has no `advertise`, so it cannot tell its players where to come back to")
        }
        _ => None,
    }
}

fn refuse_if(obstacle: Option<&str>, channel: &mut Channel) -> io::Result<()> {
    let Some(why) = obstacle else { return Ok(()) };
    channel.send(&FromOld::Refusal(why.into()))?;
    Err(io::Error::other(why))
}

fn expect_consent(channel: &mut Channel) -> io::Result<()> {
    match channel.receive()? {
        FromNew::Refusal(why) => Err(io::Error::other(why)),
        FromNew::Ready | FromNew::Serving => Ok(()),
    }
}

fn new_rooms(store: &Store, known: &BTreeSet<RoomId>) -> store_error::Result<Vec<OfferedRoom>> {
    Ok(StoredRoom::read_undecided(store, known)?.into_iter().map(Into::into).collect())
}

fn hand_over(
    server: &mut Server,
    mut channel: Channel,
    known: &BTreeSet<RoomId>,
) -> Result<Outcome, Error> {
    let pid = channel.peer.map(|pid| pid.as_raw_pid());
    tracing::info!(pid, "handing over");
    let (store, bequest) = server.suspend();
    let rooms = new_rooms(&store, known).map_err(io::Error::other);
    store.release()?;
    let sent =
        rooms.and_then(|rooms| channel.send(&FromOld::Stopped { rooms, bequest: bequest.clone() }));
    let Err(error) = sent.and_then(|()| expect_consent(&mut channel)) else {
        return Ok(Outcome::HandedOver(channel.peer));
    };

    tracing::error!(%error, "a take-over has failed, and this process carries on");
    if let Some(hung) = channel.peer.filter(|_| error.kind() == io::ErrorKind::TimedOut) {
        kill_process(hung, Signal::KILL).ok();
    }
    drop(channel);
    let began = Instant::now();
    let store = loop {
        match Store::open(&server.config) {
            Err(_) if began.elapsed() < LAST_GRIP => std::thread::sleep(Duration::from_millis(10)),
            opened => break opened?,
        }
    };
    server.run(store, None, Inheritance { bequest: Some(bequest), ..Inheritance::default() })?;
    Ok(Outcome::Serving)
}
