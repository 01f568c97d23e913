//! A script as the referee of a lockstep room. It gets each frame as the TypeScript client gives it.

use std::cell::RefCell;

use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_rules::SeatId;
use tickshard_rules::engine::read_data;
use tickshard_rules::lockstep::{Actor, Frame, FrameEvent, Input, Match, Referee};

use crate::data::{Data, FromData, Payload, object};
use crate::instance::{Instance, nowhere};

pub struct ScriptedReferee(RefCell<Instance>);

impl ScriptedReferee {
    pub fn start(instance: Instance, game: &mut Match) -> Self {
        let seats = game.seats().iter().map(|seat| {
            object! { "zone": seat.zone.0, "player": seat.player.0, "side": seat.side }
        });
        let seat_data =
            (0..game.seats().len() as u16).map(|seat| json(game.seat_data(SeatId(seat))));
        let setup = object! {
            "room": game.id().0,
            "gameVersion": game.game_version(),
            "frameHz": game.frame_hz(),
            "monsterGroups": game.monster_groups(),
            "seats": Data::list(seats),
            "data": json(game.data()),
            "seatData": Data::list(seat_data),
        };
        let mut referee = Self(instance.into());
        referee.call::<Data>(game, "start", &[setup]);
        referee
    }

    fn call<T: FromData>(&mut self, game: &mut Match, entry: &str, arguments: &[Data]) -> T {
        let reply = self.0.get_mut().call(Default::default(), entry, arguments, &mut nowhere);
        self.0.get_mut().take_log().iter().for_each(|line| game.log(line));
        let unfit = |problem| format!("the game's result or checksum cannot be used: {problem}");
        reply
            .and_then(|reply| reply.parse().map_err(unfit))
            .unwrap_or_else(|why| self.0.get_mut().fail(why))
    }
}

impl Referee for ScriptedReferee {
    fn frame(&mut self, game: &mut Match, frame: &Frame) {
        self.0.get_mut().refill();
        let frame = object! {
            "index": frame.index.0,
            "stepUs": frame.step.as_micros() as f64,
            "timeUs": frame.time.as_micros() as f64,
            "seed": frame.seed,
            "checked": frame.checked,
            "events": Data::list(frame.events.iter().filter_map(event)),
            "inputs": Data::list(frame.inputs().map(input)),
        };
        if let Some(Payload::<PAYLOAD_BYTES>(result)) = self.call(game, "frame", &[frame]) {
            game.finish(&result);
        }
    }

    fn checksum(&mut self, game: &mut Match) -> Option<u64> {
        self.call(game, "checksum", &[])
    }

    fn save(&self) -> Option<Vec<u8>> {
        self.0.borrow_mut().save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        self.0.get_mut().restore(saved)
    }
}

/// Where a room or a seat has no data, a client has `undefined`.
fn json(data: &serde_json::Value) -> Data {
    Some(data).filter(|data| !data.is_null()).into()
}

fn input(input: Input<'_>) -> Data {
    let actor = match input.actor {
        Actor::Seat(seat) => object! { "seat": seat.0 },
        Actor::Monster(monster) => object! { "monster": monster.0 },
    };
    object! { "sender": input.sender.0, "actor": actor, "kind": input.kind, "data": input.data }
}

fn event(event: &FrameEvent) -> Option<Data> {
    let number = |seat: &Option<SeatId>| seat.map(|seat| seat.0);
    Some(match event {
        FrameEvent::Start { loadouts, .. } => {
            object! { "type": "start", "loadouts": Data::list(loadouts.iter().map(Option::as_deref)) }
        }
        FrameEvent::Seated { seat, player, data, takes_over, .. } => object! {
            "type": "seated",
            "seat": seat.0,
            "zone": player.zone.0,
            "player": player.player.0,
            "side": player.side,
            "data": json(&read_data(data.as_deref().unwrap_or_default())),
            "takesOver": *takes_over,
        },
        FrameEvent::Loadout { seat, payload, .. } => {
            object! { "type": "loadout", "seat": seat.0, "payload": &payload[..] }
        }
        FrameEvent::Presence { seat, presence, .. } => {
            object! { "type": "presence", "seat": seat.0, "presence": *presence }
        }
        FrameEvent::CharacterHost { seat, host, .. } => {
            object! { "type": "characterHost", "seat": seat.0, "host": number(host) }
        }
        FrameEvent::MonsterHost { group, host, .. } => {
            object! { "type": "monsterHost", "group": *group, "host": number(host) }
        }
        _ => return None,
    })
}
