//! Wires a game to a lockstep room. The same loop plays a seat, rejoins after a crash, watches as a
//! spectator, and plays a replay.

mod ai;
mod game;

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use tickshard_client::lockstep::{EndReason, Event, Frame, FrameEvent};
use tickshard_client::net::LockstepConnection;

use ai::Action;
use game::{Game, LAST_FRAME, STEER, STRIKE};

const USAGE: &str = "usage: skirmish TOKEN | skirmish FILE.replay [--fast]";
/// Change this whenever you change how a frame is run.
const VERSION: &str = "1.0";
const MONSTER_DIED: u32 = 1;
const TICK: Duration = Duration::from_millis(16);

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let replay =
        |path| LockstepConnection::replay(path).map_err(|error| format!("{path}: {error}"));
    let (room, fast) = match &args[..] {
        [path, flag] if flag == "--fast" => (replay(path), true),
        [path] if path.ends_with(".replay") => (replay(path), false),
        [token] if !token.starts_with('-') => {
            (LockstepConnection::join(token, VERSION).map_err(|error| error.to_string()), false)
        }
        _ => (Err(USAGE.into()), false),
    };
    let Err(error) = room.map_err(Into::into).and_then(|room| play(room, fast)) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn play(mut room: LockstepConnection, fast: bool) -> Result<(), Box<dyn Error>> {
    let mut game = Game::new(&[]);

    loop {
        room.poll();
        while let Some(event) = room.next_event() {
            match event {
                // A room refuses a client of another version, but a replay cannot. Playing it
                // anyway would give a wrong result.
                Event::Joined { game_version, .. } if !["", VERSION].contains(&&*game_version) => {
                    let problem =
                        format!("this is version {VERSION}, and the match is of {game_version:?}");
                    return Err(problem.into());
                }
                Event::Joined { seats, .. } => {
                    game = Game::new(&seats);
                    // A real game loads its map first, and calls `set_loaded` and `poll` meanwhile.
                    if room.seat().is_some() {
                        room.ready(b"axe")?;
                    }
                }
                Event::Ended { reason: EndReason::Finished, .. } => return Ok(()),
                Event::Ended { detail, .. } => return Err(detail.into()),
                _ => {}
            }
        }

        let count = if fast { usize::MAX } else { room.frames_to_run() };
        let before = game.frame;
        for _ in 0..count {
            let Some(frame) = room.next_frame() else { break };
            run(&mut room, &mut game, &frame)?;
        }
        // The client acts once a tick and not once a frame, so that a catch-up does not send a
        // burst of stale inputs.
        if game.frame > before && game.frame < LAST_FRAME {
            act(&mut room, &game);
        }

        room.poll();
        std::thread::sleep(TICK);
    }
}

fn run(
    room: &mut LockstepConnection,
    game: &mut Game,
    frame: &Frame,
) -> Result<(), Box<dyn Error>> {
    for monster in game.run(frame) {
        room.report_fact(MONSTER_DIED, monster.0.into())?;
    }
    if frame.checked {
        room.report_checksum(game.checksum());
    }
    if frame.index.0 == LAST_FRAME && room.seat().is_some() {
        room.report_end(game.result().as_bytes())?;
    }
    show(game, frame);
    Ok(())
}

/// Moves whatever this client hosts: its own hero, the heroes of mates who are away, and some
/// monsters.
fn act(room: &mut LockstepConnection, game: &Game) {
    for unit in &game.units {
        // A send fails when an outage has filled the backlog. That is safe to ignore, since the
        // next tick decides again.
        _ = match ai::decide(game, unit).filter(|_| room.hosts(unit.actor)) {
            Some(Action::Steer(way)) => room.send_replaceable_input_as(unit.actor, STEER, &way),
            Some(Action::Strike) => room.send_input_as(unit.actor, STRIKE, &[]),
            None => continue,
        };
    }
}

fn show(game: &Game, frame: &Frame) {
    let index = frame.index;
    for event in &frame.events {
        match event {
            FrameEvent::Presence { seat, presence, .. } => {
                println!("frame {index}: seat {seat} is {presence:?}")
            }
            FrameEvent::CharacterHost { seat, host: Some(host), .. } => {
                println!("frame {index}: seat {host} moves the hero of seat {seat}")
            }
            FrameEvent::Verdict { agreement, result, .. } => {
                println!("{agreement:?}: {}", String::from_utf8_lossy(result).escape_debug())
            }
            _ => {}
        }
    }
    if index.0 == LAST_FRAME {
        println!("the end, as run here: {}", game.result());
    } else if index.0 < LAST_FRAME && index.0.is_multiple_of(90) {
        println!("frame {index}: {} ({:016x})", game.result(), game.checksum());
    }
}
