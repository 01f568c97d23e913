//! The network of one room client. It always has some loss and jitter. During chaos it also has
//! outages, changes of address, and firewalls that block UDP.

use std::time::Duration;

use tickshard_proto::Time;

use super::carriers;
use crate::tools::bots::impair::Impairment;
use crate::tools::sim::Tcp;
use crate::tools::sim::room_peer::{PolledClient, RoomPeer};

// These are three of the six equally likely kinds of client. The others have UDP and a stream.
const UDP_ONLY: u32 = 0;
const STREAM_ONLY: u32 = 1;
const UDP_BLOCKED: u32 = 2;

pub struct NetworkFaults {
    impairment: Impairment,
    outage_until: Time,
    /// A firewall drops this client's UDP from now on.
    blocks_udp: bool,
}

impl NetworkFaults {
    /// Chooses a network, and the kind of client: one with only UDP, a native one that can also
    /// open a stream, a native one behind a firewall, or a browser.
    pub fn new(peer: &mut RoomPeer<impl PolledClient>, random: &mut fastrand::Rng) -> Self {
        let (loss, jitter) = (random.f64() * 0.3, Duration::from_millis(random.u64(..40)));
        let kind = random.u32(..6);
        peer.tcp = (kind != UDP_ONLY).then(|| Tcp::new(carriers::random_options(random)));
        if let Some(stream) = peer.client.stream().filter(|_| kind == STREAM_ONLY) {
            stream.choose();
        }
        Self {
            impairment: Impairment { loss, duplicate: 0.05, delay: jitter * 2, jitter },
            outage_until: Time::ZERO,
            blocks_udp: kind == UDP_BLOCKED,
        }
    }

    pub fn turn(
        &mut self,
        now: Time,
        peer: &mut RoomPeer<impl PolledClient>,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) {
        match random.u32(..3000) {
            _ if !is_chaos => self.outage_until = now,
            0..6 => {
                peer.address.set_port(random.u16(1..));
                peer.cut(now, random.bool());
            }
            6..8 => self.outage_until = now + Duration::from_millis(random.u64(..4000)),
            8 => self.blocks_udp = peer.tcp.is_some(),
            _ => {}
        }
        let is_in_outage = now < self.outage_until;
        let loss = if is_in_outage || self.blocks_udp { 1.0 } else { self.impairment.loss };
        peer.impair(Impairment { loss, ..self.impairment });
        if let Some(tcp) = &mut peer.tcp {
            // On TCP, a lost segment delays everything after it, so loss is modelled as a pause.
            let flows = !is_in_outage && random.f64() >= self.impairment.loss;
            (tcp.reads, tcp.delivers) = (flows, flows);
            tcp.piece_bytes = if is_chaos { random.usize(8..400) } else { usize::MAX };
        }
    }
}
