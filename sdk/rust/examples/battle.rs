//! Plays one seat of a three-second game: everyone rolls dice, and all must agree on the totals.
//!
//! `cargo run -p tickshard-client --example battle -- SEAT_TOKEN`

use std::time::Duration;

use tickshard_client::lockstep::{Event, FrameEvent};
use tickshard_client::net::LockstepConnection;

const ROLL: u32 = 1;
const LAST_FRAME: u32 = 90;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::args().nth(1).ok_or("usage: battle SEAT_TOKEN")?;
    let mut room = LockstepConnection::join(&token)?;
    let mut totals: Vec<u8> = Vec::new();

    loop {
        room.poll();
        while let Some(event) = room.next_event() {
            match event {
                Event::Joined { seats, .. } => {
                    println!("seat {} of {}", room.seat(), seats.len());
                    totals = vec![0; seats.len()];
                    room.ready(b"lucky dice")?;
                }
                Event::Frame(frame) => {
                    // The game may depend on nothing but the frames, so chance comes from their seeds.
                    for input in frame.inputs().filter(|input| input.kind == ROLL) {
                        let roll = frame.seed.rotate_left(input.actor.0.into()) % 6 + 1;
                        let total = &mut totals[input.actor.index()];
                        *total = total.saturating_add(roll as u8);
                    }
                    if frame.index.0 == LAST_FRAME {
                        room.report_end(&totals)?;
                    } else if frame.index.0 < LAST_FRAME && frame.index.0 % 10 == 1 {
                        room.send_input(ROLL, &[])?;
                    }
                    if let Some(FrameEvent::Verdict { agreement, result, .. }) = frame.events.last()
                    {
                        println!("{agreement:?}: {result:?}");
                    }
                }
                Event::Ended { reason, detail, .. } => {
                    println!("{reason:?}: {detail}");
                    return Ok(());
                }
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(8));
    }
}
