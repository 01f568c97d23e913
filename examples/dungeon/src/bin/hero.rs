//! A client that walks straight at the nearest chest, and prints what it hears: `hero SEAT_TOKEN`.

use std::time::Duration;

use dungeon::{CHEST, step};
use tickshard_client::arena::{Command, EndReason, Event, Value};
use tickshard_client::net::ArenaConnection;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let token = std::env::args().nth(1).ok_or("usage: hero SEAT_TOKEN")?;
    let mut room = ArenaConnection::join(&token, "")?;
    room.ready(&[])?;
    let mut map = Vec::new();
    loop {
        room.poll();
        while let Some(event) = room.next_event() {
            match event {
                Event::Changed { field, value, .. } => match &*field {
                    "map" => map = texts(&value),
                    "name" => println!("{} is here", value.as_text().unwrap_or_default()),
                    "bag" => println!("my bag has {}", texts(&value).join(", ")),
                    _ => {}
                },
                Event::Finished { result, .. } => println!("{}", String::from_utf8_lossy(&result)),
                Event::Ended { reason: EndReason::Finished, .. } => return Ok(()),
                Event::Ended { detail, .. } => return Err(detail.into()),
                _ => {}
            }
        }
        for _ in 0..room.advance() {
            let me = room.predict(|me, command| me.position = step(&map, me.position, command));
            let Some(me) = me else { continue };
            let chests = room.entities().filter(|entity| entity.kind == CHEST);
            let ways =
                chests.map(|chest| [0, 2].map(|axis| chest.position[axis] - me.position[axis]));
            let Some(way) = ways.min_by_key(|[x, z]| (x.hypot(*z) * 100.0) as u32) else {
                continue;
            };
            let way = way.map(|off| if off.abs() < 0.125 { 1 } else { (1.0 + off.signum()) as u8 });
            room.send_command(Command::new(&way))?;
        }
        room.poll();
        std::thread::sleep(Duration::from_millis(8));
    }
}

fn texts(list: &Value) -> Vec<String> {
    let items = list.as_list().unwrap_or_default().iter();
    items.filter_map(|item| item.as_text().map(String::from)).collect()
}
