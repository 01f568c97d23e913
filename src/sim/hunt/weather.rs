//! What befalls a phone: a network of its own, and in a storm tunnels and changes of address.

use std::time::Duration;

use tickshard_proto::Time;

use crate::load::impair::Impairment;
use crate::sim::phone::{Phone, Played};

pub struct Weather {
    network: Impairment,
    tunnel_until: Time,
}

impl Weather {
    pub fn new(random: &mut fastrand::Rng) -> Self {
        let (loss, jitter) = (random.f64() * 0.3, Duration::from_millis(random.u64(..40)));
        Self {
            network: Impairment { loss, duplicate: 0.05, delay: jitter * 2, jitter },
            tunnel_until: Time::ZERO,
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
            0..6 => phone.address.set_port(random.u16(1..)),
            6..8 => self.tunnel_until = now + Duration::from_millis(random.u64(..4000)),
            _ => {}
        }
        let loss = if now < self.tunnel_until { 1.0 } else { self.network.loss };
        phone.impair(Impairment { loss, ..self.network });
    }
}
