//! A lockstep room beside the scenes, whose players learn of their seats over their streams.

use std::time::Duration;

use tickshard_client::lockstep::{Agreement, EndReason, Event};
use tickshard_proto::{RoomId, Time};

use super::Verdict;
use super::actor::Actor;
use crate::impair::Impairment;
use crate::load::{INPUT_KIND, Ledger, Totals};
use crate::sim::Sim;
use crate::world::RoomState;

/// The first so many players have a seat.
pub const SEATS: usize = 4;

/// One process of a seat.
struct Player {
    phone: usize,
    frames: u32,
    next_input: Time,
}

pub struct Battle {
    id: RoomId,
    players: [Option<Player>; SEATS],
    ledger: Ledger,
    totals: Totals,
}

impl Battle {
    pub fn new(sim: &mut Sim, seed: u64) -> Self {
        let (id, _) = sim.create_room("lockstep", &[0, 0, 1, 1]);
        Self {
            id,
            players: Default::default(),
            ledger: Ledger::new(SEATS, seed),
            totals: Totals::default(),
        }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        actors: &[Actor],
        random: &mut fastrand::Rng,
        stormy: bool,
    ) -> Verdict {
        for (seat, slot) in self.players.iter_mut().enumerate() {
            if let Some(Player { phone, .. }) = slot.take_if(|_| stormy && random.u32(..2000) == 0)
            {
                sim.phones[phone].runs = false;
                self.ledger.vanished(seat, sim.phones[phone].client.settled_inputs() as u32);
            }
            let Some(token) = &actors[seat].seat_token else { continue };
            let player = slot.get_or_insert_with(|| {
                let phone = sim.join(token);
                let (loss, jitter) = (random.f64() * 0.3, Duration::from_millis(random.u64(..40)));
                sim.phones[phone].impair(Impairment {
                    loss,
                    duplicate: 0.05,
                    delay: jitter * 2,
                    jitter,
                });
                sim.phones[phone].client.ready(&[seat as u8]).expect("a small first record fits");
                Player { phone, frames: 0, next_input: sim.now }
            });
            let phone = &mut sim.phones[player.phone];
            for event in phone.events.drain(..) {
                match event {
                    Event::Frame(frame) => {
                        player.frames += 1;
                        self.ledger.check(player.frames, &frame, &mut self.totals);
                    }
                    Event::Ended { reason: EndReason::Finished, .. } => {}
                    Event::Ended { .. } | Event::InputSkipped { .. } => {
                        return Err(format!("seat {seat} got {event:?}"));
                    }
                    _ => {}
                }
            }
            if stormy
                && sim.now >= player.next_input
                && phone.client.send_input(INPUT_KIND, &self.ledger.next_input(seat)).is_ok()
            {
                self.ledger.sent(seat);
                player.next_input = sim.now + Duration::from_millis(30);
            }
            if stormy && random.u32(..500) == 0 {
                phone.address.set_port(random.u16(1..));
            }
        }
        Ok(())
    }

    /// Has every seat report the end, if it can yet. Only a seat's first report counts.
    pub fn report(&self, sim: &mut Sim) {
        for player in self.players.iter().flatten() {
            sim.phones[player.phone].client.report_end(b"draw").ok();
        }
    }

    pub fn is_over(&self, sim: &Sim) -> bool {
        matches!(sim.room(self.id), RoomState::Ended(_))
    }

    pub fn judge(&mut self, sim: &Sim) -> Verdict {
        self.ledger.close(&mut self.totals);
        let Totals { lost, duplicated, mismatches, .. } = &self.totals;
        let RoomState::Ended(result) = sim.room(self.id) else {
            return Err("the room did not end".into());
        };
        match (result.verdict.as_ref().map(|it| it.agreement()), lost, duplicated.0, mismatches.0) {
            (Some(Agreement::Agreed), 0, 0, 0) => Ok(()),
            wrong => Err(format!(
                "the room's verdict, and its lost, doubled and wrong inputs: {wrong:?}"
            )),
        }
    }
}
