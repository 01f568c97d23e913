//! What befalls a phone: a network of its own, and in a storm tunnels, changes of address and firewalls.

use std::time::Duration;

use tickshard_proto::Time;

use super::carriers;
use crate::tools::bots::impair::Impairment;
use crate::tools::sim::Tcp;
use crate::tools::sim::phone::{Phone, Played};

pub struct Weather {
    network: Impairment,
    tunnel_until: Time,
    /// A firewall drops its UDP from now on.
    blocks_udp: bool,
}

impl Weather {
    /// Makes the phone one that has only UDP, a native client that can also open a stream, the same behind a
    /// firewall, or a browser.
    pub fn new(phone: &mut Phone<impl Played>, random: &mut fastrand::Rng) -> Self {
        let (loss, jitter) = (random.f64() * 0.3, Duration::from_millis(random.u64(..40)));
        let kind = random.u32(..6);
        phone.tcp = (kind > 0).then(|| Tcp::new(carriers::any(random)));
        if let Some(stream) = phone.client.stream().filter(|_| kind == 1) {
            stream.choose();
        }
        Self {
            network: Impairment { loss, duplicate: 0.05, delay: jitter * 2, jitter },
            tunnel_until: Time::ZERO,
            blocks_udp: kind == 2,
        }
    }

    pub fn turn(
        &mut self,
        now: Time,
        phone: &mut Phone<impl Played>,
        random: &mut fastrand::Rng,
        stormy: bool,
    ) {
        match random.u32(..3000) {
            _ if !stormy => self.tunnel_until = now,
            0..6 => {
                phone.address.set_port(random.u16(1..));
                phone.cut(now, random.bool());
            }
            6..8 => self.tunnel_until = now + Duration::from_millis(random.u64(..4000)),
            8 => self.blocks_udp = phone.tcp.is_some(),
            _ => {}
        }
        let is_in_tunnel = now < self.tunnel_until;
        let loss = if is_in_tunnel || self.blocks_udp { 1.0 } else { self.network.loss };
        phone.impair(Impairment { loss, ..self.network });
        if let Some(tcp) = &mut phone.tcp {
            // A lost segment holds up all that follows it.
            let flows = !is_in_tunnel && random.f64() >= self.network.loss;
            (tcp.reads, tcp.delivers) = (flows, flows);
            tcp.piece_bytes = if stormy { random.usize(8..400) } else { usize::MAX };
        }
    }
}
