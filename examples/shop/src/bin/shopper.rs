//! A client that does each deed and prints what comes of it: `shopper ADDRESS TICKET DEED...`.
//! A deed is `slay`, or an item to buy.

use std::time::Duration;

use shop::{BUY, NEWS, SLAY};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Audience, Event, Login};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (address, ticket) =
        args.next().zip(args.next()).ok_or("usage: shopper ADDRESS TICKET DEED...")?;
    let mut town = SceneConnection::connect(address.as_str(), Login::ticket(ticket))?;
    let mut is_placed = false;
    loop {
        town.poll();
        while let Some(event) = town.next_event() {
            match event {
                Event::Placed { .. } => {
                    is_placed = true;
                    town.ready();
                    continue;
                }
                Event::Arrived => {}
                Event::Message { kind: NEWS, sender: None, data, .. } => {
                    println!("{}", String::from_utf8_lossy(&data));
                }
                Event::Refused { detail, .. } if is_placed => println!("{detail}"),
                Event::Refused { detail, .. } | Event::Closed { detail, .. } => {
                    return Err(detail.into());
                }
                _ => continue,
            }
            match args.next().as_deref() {
                Some("slay") => town.send(Audience::View, SLAY, b"")?,
                Some(item) => town.send(Audience::View, BUY, item.as_bytes())?,
                None => return Ok(()),
            }
        }
        std::thread::sleep(Duration::from_millis(8));
    }
}
