//! Walks a circle in the city for ten seconds and prints what it sees. Run two at once.
//!
//! `cargo run -p tickshard-client --example scene -- PLAYER_ID [ADDRESS]`

use std::time::Duration;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Audience, Event, Login, Motion, Profile, Who};
use tickshard_client::{PlayerId, ZoneId};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let id = args.next().ok_or("usage: scene PLAYER_ID [ADDRESS]")?.parse()?;
    let server = args.next().unwrap_or("127.0.0.1:7400".into());

    // A real game logs in with `Login::ticket` and a ticket that its backend has signed.
    let login =
        Login::development(ZoneId(1), PlayerId(id)).profile(Profile::named(format!("Guest {id}")));
    let mut city = SceneConnection::connect(server, login)?;
    let mut placed = false;

    for frame in 0.. {
        city.poll();
        while let Some(event) = city.next_event() {
            match event {
                Event::Placed { scene, line, load: true, .. } => {
                    println!("in scene {scene}, line {line}");
                    city.ready();
                    placed = true;
                }
                Event::Appeared { who: Who::Player(player), profile, .. } => {
                    println!("{} is here", profile.name);
                    city.send(Audience::Player(player), 1, b"hello")?;
                }
                Event::Moved { who: Who::Player(player), motion, .. } => {
                    println!("{player} at {:?}", motion.position)
                }
                Event::Message { sender: Some(sender), data, .. } => {
                    println!("{sender} says {}", String::from_utf8_lossy(&data));
                }
                Event::Left { who: Who::Player(player), .. } => println!("{player} has gone"),
                Event::Refused { detail, .. } => return Err(detail.into()),
                Event::Closed { detail, .. } => {
                    println!("closed: {detail}");
                    return Ok(());
                }
                _ => {}
            }
        }
        if frame == 300 {
            city.log_out();
        } else if placed && frame % 6 == 0 {
            let angle = frame as f32 / 60.0;
            let position = [10.0 * angle.cos(), 0.0, 10.0 * angle.sin()];
            // A report fails only while the library is resuming a dropped stream.
            city.report(&Motion::moving(position, angle.to_degrees() + 90.0)).ok();
        }
        std::thread::sleep(Duration::from_millis(33));
    }
    Ok(())
}
