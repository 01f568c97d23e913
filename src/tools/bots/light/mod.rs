//! Rooms of light bots, which cost less than the server spends on them and so can fill a shard.
//!
//! They send what full bots send, and check only that their room runs to its end. A room's bots
//! share one socket, and all act at the same moment, so a tick takes them a few system calls.

mod bot;

use std::io;
use std::net::SocketAddr;

use socket2::{Domain, Socket, Type};
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::wire::EndReason;
use tickshard_proto::{SeatToken, Time};

pub use bot::LightBot;

use super::run::Run;
use crate::base::timing::{Cadence, TICK_HZ};
use crate::net::Datagrams;
use crate::runtime::machine::UDP_BUFFER_BYTES;
use crate::runtime::udp::Batch;

struct LightRoom {
    socket: Socket,
    ticks: Cadence,
    bots: Vec<LightBot>,
    /// The bot that is the likeliest to own the next datagram.
    next: usize,
    playing: usize,
}

pub struct LightRooms {
    /// The number of the first room's timer.
    first_timer: usize,
    rooms: Vec<LightRoom>,
    batch: Box<Batch>,
    outgoing: Datagrams<()>,
    pub bots: usize,
    pub playing: usize,
    pub ended: usize,
}

impl LightRooms {
    pub fn new(first_timer: usize) -> Self {
        let (rooms, outgoing, bots, playing, ended) = Default::default();
        Self { first_timer, rooms, batch: Batch::new(), outgoing, bots, playing, ended }
    }

    pub fn add(&mut self, run: &mut Run, server: SocketAddr, tokens: &[String]) -> io::Result<()> {
        let socket = Socket::new(Domain::for_address(server), Type::DGRAM.nonblocking(), None)?;
        socket.set_recv_buffer_size(UDP_BUFFER_BYTES)?;
        socket.connect(&server.into())?;
        let bot = |token: &String| {
            let token: SeatToken = token.parse().or(Err(io::ErrorKind::InvalidData))?;
            Ok(LightBot::new(&token, run.random.u128(..).to_le_bytes()))
        };
        let bots = tokens.iter().map(bot).collect::<io::Result<Vec<_>>>()?;
        let ticks = Cadence::new(run.moment_in_first_tick(), TICK_HZ);
        run.timers.set(ticks.due(), self.first_timer + self.rooms.len());
        self.bots += bots.len();
        self.rooms.push(LightRoom { socket, ticks, bots, next: 0, playing: 0 });
        Ok(())
    }

    /// Reads what has come for a room, lets each of its playing bots `act`, and sends.
    pub fn wake(&mut self, run: &mut Run, timer: usize, mut act: impl FnMut(&Run, &mut LightBot)) {
        let (now, LightRoom { socket, ticks, bots, next, playing }) =
            (run.now(), &mut self.rooms[timer - self.first_timer]);
        while self.batch.receive(socket, |_, datagram| {
            run.count_received(datagram.len());
            deliver(now, datagram, bots, next);
        }) {}

        self.outgoing.clear();
        self.playing -= std::mem::take(playing);
        for bot in bots.iter_mut() {
            if bot.is_playing() {
                *playing += 1;
                act(run, bot);
            }
            self.outgoing.push((), |out| bot.transmit(now, out));
        }
        self.playing += *playing;
        // A datagram that the socket refuses counts as lost in the network.
        self.batch.send_connected(socket, &self.outgoing);

        if bots.iter().any(|bot| bot.end.is_none()) {
            ticks.skip_to(now);
            return run.timers.set(ticks.due(), timer);
        }
        self.ended += bots.len();
        let ends = bots.iter().flat_map(|bot| &bot.end);
        for end in ends.filter(|end| end.reason() != EndReason::Finished) {
            run.errors.add(format_args!(
                "a light bot was ended: {:?}, {:?}",
                end.reason(),
                end.detail
            ));
        }
    }
}

/// A datagram does not name its seat, so it is offered to one bot after another. A room sends to its
/// seats in order, which makes the first guess nearly always right.
fn deliver(now: Time, datagram: &[u8], bots: &mut [LightBot], next: &mut usize) {
    let (mut buffer, count) = ([0; DATAGRAM_BYTES + 1], bots.len());
    let copy = &mut buffer[..datagram.len()];
    let owner = (*next..count).chain(0..*next).find(|&seat| {
        copy.copy_from_slice(datagram);
        bots[seat].receive(now, copy)
    });
    *next = owner.map_or(*next, |seat| seat + 1);
}
