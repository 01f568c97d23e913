//! Plays one seat of a lockstep room: `cargo run -p tickshard-client --example battle -- TOKEN`.
//!
//! The whole game is a hash of its frames. Every SDK has this same example, so they can all play in
//! one room.

use std::error::Error;
use std::time::Duration;

use tickshard_client::lockstep::{Event, Frame, FrameEvent};
use tickshard_client::net::LockstepConnection;

const LAST_INPUT: u32 = 60;
const LAST_FRAME: u32 = 120;

fn main() -> Result<(), Box<dyn Error>> {
    let token = std::env::args().nth(1).ok_or("usage: battle TOKEN")?;
    let mut room = LockstepConnection::join(&token, "")?;
    let (mut hash, mut inputs) = (0xcbf2_9ce4_8422_2325, 0);
    let mut outcome = None;
    loop {
        room.poll();
        while let Some(event) = room.next_event() {
            match event {
                Event::Joined { .. } => room.ready(b"Rust")?,
                Event::Ended { detail, .. } => {
                    println!("{}", outcome.ok_or(detail)?);
                    return Ok(());
                }
                _ => {}
            }
        }
        for _ in 0..room.frames_to_run() {
            let Some(frame) = room.next_frame() else { break };
            let index = frame.index.0;
            (hash, inputs) = (run(hash, &frame), inputs + frame.inputs().count());
            room.report_checksum(hash);
            match index {
                ..=LAST_INPUT => _ = room.send_input(1, &[index as u8])?,
                LAST_FRAME => room.report_end(format!("{hash:016x}").as_bytes())?,
                _ => {}
            }
            if let Some(FrameEvent::Verdict { agreement, .. }) = frame.events.last() {
                let verdict = format!("{agreement:?}").to_lowercase();
                outcome = Some(format!(
                    "frames={index} hash={hash:016x} inputs={inputs} verdict={verdict}"
                ));
            }
        }
        room.poll();
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Adds a frame to the hash, with FNV-1a.
fn run(hash: u64, frame: &Frame) -> u64 {
    let mut bytes = [frame.index.0.to_le_bytes(), frame.seed.to_le_bytes()].concat();
    for input in frame.inputs() {
        bytes.extend([&[input.sender.0 as u8][..], &input.kind.to_le_bytes(), input.data].concat());
    }
    bytes.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
