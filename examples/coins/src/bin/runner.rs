//! A client that runs for the coin: `runner SEAT_TOKEN`.

use std::time::Duration;

use coins::{COIN, REACH, TAKEN, step};
use tickshard_client::arena::{Command, EndReason, Event};
use tickshard_client::net::ArenaConnection;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::args().nth(1).ok_or("usage: runner SEAT_TOKEN")?;
    let mut room = ArenaConnection::join(&token, "")?;
    room.ready(&[])?;
    loop {
        room.poll();
        while let Some(event) = room.next_event() {
            match event {
                Event::Game { kind: TAKEN, data, .. } => println!("a coin for seat {data:?}"),
                Event::Finished { result, .. } => println!("{}", String::from_utf8_lossy(&result)),
                Event::Ended { reason: EndReason::Finished, .. } => return Ok(()),
                Event::Ended { detail, .. } => return Err(detail.into()),
                _ => {}
            }
        }
        for _ in 0..room.advance() {
            let me = room.predict(|me, command| me.position = step(me.position, command));
            let coin = room.entities().find(|entity| entity.kind == COIN);
            let Some((me, coin)) = me.zip(coin) else { continue };
            let [x, z] = [0, 2].map(|axis| coin.position[axis] - me.position[axis]);
            let way = |off: f32| if off.abs() < 0.25 { 1 } else { (1.0 + off.signum()) as u8 };
            room.send_command(Command::new(&[way(x), way(z), u8::from(x.hypot(z) < REACH)]))?;
        }
        room.poll();
        std::thread::sleep(Duration::from_millis(8));
    }
}
