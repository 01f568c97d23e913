//! Heroes loot a dungeon together. The backend gives the room its map, and each seat a name and
//! gear. However the run ends, the backend learns what each player has carried out.
//!
//! The room's data is like `{"map": ["#####", "#S.c#", "#####"], "loot": ["ruby"]}`, where `#` is a
//! wall, `S` the start and `c` a chest. A seat's is like `{"name": "Ada", "gear": ["axe"]}`.

use std::collections::BTreeMap;

use tickshard::rules::arena::{
    Arena, ArenaRules, Command, EndReason, Field, Holder, Movement, Player, Presence, Relevance,
    Rotation, Spawn,
};
use tickshard::rules::serde_json::{Value, json};
use tickshard::rules::{EntityId, Position, SeatId};

/// The kind of a player's entity.
pub const HERO: u32 = 1;
/// The kind of a chest.
pub const CHEST: u32 = 2;
/// From how far a hero can open a chest.
pub const REACH: f32 = 1.0;

const NAME: Field<String> = Field::named("name");
const BAG: Field<Vec<String>> = Field::named("bag").for_owner();
const TORCH: Field<f32> = Field::named("torch").precision(0.001).interpolated().for_side();
const LOOK: Field<Rotation> = Field::named("look").interpolated();

const MAP: Field<Vec<String>> = Field::named("map");
const CHESTS_LEFT: Field = Field::named("chests_left");
const FOUND: Field<BTreeMap<String, i32>> = Field::named("found").for_side();

/// A torch burns down in this many seconds.
const TORCH_SECONDS: f32 = 30.0;

/// Where a command takes a hero on `map`. The client predicts with this too.
///
/// A command is two bytes: the way along x and along z, each 0, 1 or 2.
pub fn step(map: &[String], [x, y, z]: Position, command: &[u8]) -> Position {
    let &[way_x @ 0..=2, way_z @ 0..=2] = command else { return [x, y, z] };
    let to = [x + (f32::from(way_x) - 1.0) * 0.125, y, z + (f32::from(way_z) - 1.0) * 0.125];
    let row = map.get(to[2].round() as usize).filter(|_| to[0] >= 0.0 && to[2] >= 0.0);
    let tile = row.and_then(|row| row.as_bytes().get(to[0].round() as usize));
    if tile.is_some_and(|&tile| tile != b'#') { to } else { [x, y, z] }
}

/// The state of one run.
pub struct Dungeon {
    map: Vec<String>,
    heroes: BTreeMap<SeatId, EntityId>,
    /// What each player has found, whether it is still here or not.
    loot: BTreeMap<String, Vec<String>>,
}

impl Dungeon {
    /// Builds the dungeon from the room's data, and spawns a hero for each seat.
    pub fn new(arena: &mut Arena) -> Self {
        arena.declare(HERO, &[&NAME, &BAG, &TORCH, &LOOK]);
        arena.declare_room(&[&MAP, &CHESTS_LEFT, &FOUND]);
        let map = texts(&arena.data()["map"]);
        for position in tiles(&map, b'c') {
            arena.spawn(Spawn::new(CHEST, position).relevance(Relevance::Always));
        }
        arena.set(Holder::Room, CHESTS_LEFT, tiles(&map, b'c').count() as i32);
        arena.set(Holder::Room, MAP, map.clone());
        let mut dungeon = Self { map, heroes: BTreeMap::new(), loot: BTreeMap::new() };
        arena.seats().for_each(|seat| dungeon.joined(arena, seat, None));
        dungeon
    }

    fn pay_out(&self, arena: &mut Arena, result: &[u8]) {
        let data = json!({ "loot": self.loot });
        arena.set_result_data(&data).expect("a map has too few chests to reach the limit");
        arena.finish(result);
    }
}

impl ArenaRules for Dungeon {
    fn admit(&self, _: &Arena, newcomer: &Player, _: Option<SeatId>) -> Result<(), String> {
        newcomer.data["name"].as_str().map(drop).ok_or("a hero needs a `name`".into())
    }

    /// A replacement goes on where the last player's hero stands, with its own name and gear.
    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {
        let standing = self.heroes.get(&seat).copied();
        let hero = standing.filter(|_| replaced.is_some()).unwrap_or_else(|| {
            standing.into_iter().for_each(|hero| arena.despawn(hero));
            let start = tiles(&self.map, b'S').next().unwrap_or_default();
            arena.spawn(Spawn::new(HERO, start).owner(seat))
        });
        self.heroes.insert(seat, hero);
        arena.control(seat, hero, Movement::Rules);
        let data = arena.player(seat).data.clone();
        arena.set(hero, NAME, data["name"].as_str().unwrap_or("Nobody").into());
        arena.set(hero, BAG, texts(&data["gear"]));
        arena.set(hero, TORCH, 1.0);
    }

    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        let hero = self.heroes[&command.seat];
        let Some(from) = arena.entity(hero).map(|hero| hero.position()) else { return };
        let to = step(&self.map, from, command.data);
        if to != from {
            arena.move_to(hero, to);
            // The quaternion of the turn from the z axis to the way, before it is scaled to 1.
            let [x, z] = [to[0] - from[0], to[2] - from[2]];
            let look = if x == 0.0 && z < 0.0 {
                [0.0, 1.0, 0.0, 0.0]
            } else {
                [0.0, x, 0.0, (x * x + z * z).sqrt() + z]
            };
            arena.set(hero, LOOK, Rotation::new(look));
        }
        let chest = arena.near(to, REACH).into_iter().find(|entity| entity.kind() == CHEST);
        if let Some(chest) = chest.map(|chest| chest.id()) {
            arena.claim(command.act(hero), chest, REACH);
        }
    }

    fn tick(&mut self, arena: &mut Arena) {
        for (&seat, &hero) in &self.heroes {
            if arena.player(seat).presence == Presence::Online {
                let left = arena.get(hero, TORCH) - arena.step() / TORCH_SECONDS;
                arena.set(hero, TORCH, left.max(0.0));
            }
        }
    }

    fn claimed(&mut self, arena: &mut Arena, chest: EntityId, winner: EntityId) {
        let Some(seat) = arena.entity(winner).and_then(|hero| hero.owner()) else { return };
        let table = texts(&arena.data()["loot"]);
        let item = table.get(arena.random(table.len().max(1) as u32) as usize);
        let item = item.map_or("gold", String::as_str).to_string();
        // A hero whose bag is over the limit leaves the chest shut.
        if arena.update(winner, BAG, |bag| bag.push(item.clone())).is_err() {
            return;
        }
        let side = Holder::Side(arena.player(seat).side);
        let mut found = arena.get(side, FOUND);
        *found.entry(item.clone()).or_default() += 1;
        arena.set(side, FOUND, found);
        self.loot.entry(arena.player(seat).account.clone()).or_default().push(item);
        arena.despawn(chest);

        let left = arena.get(Holder::Room, CHESTS_LEFT) - 1;
        arena.set(Holder::Room, CHESTS_LEFT, left);
        if left == 0 {
            self.pay_out(arena, b"cleared");
        }
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        self.pay_out(arena, b"escaped");
    }
}

/// The texts in a JSON array.
fn texts(array: &Value) -> Vec<String> {
    let items = array.as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().map(String::from)).collect()
}

/// Where `map` has this tile.
fn tiles(map: &[String], tile: u8) -> impl Iterator<Item = Position> {
    map.iter().enumerate().flat_map(move |(z, row)| {
        let found = row.bytes().enumerate().filter(move |&(_, other)| other == tile);
        found.map(move |(x, _)| [x as f32, 0.0, z as f32])
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickshard::rules::arena::{Refusal, Trial};

    use super::*;

    #[test]
    fn a_quitters_loot_is_paid_out_although_time_runs_out() {
        let room = json!({ "map": ["Sc#c"], "loot": ["ruby"] });
        let seats = [(0, json!({ "name": "Ada", "gear": ["axe"] }))];
        let mut trial = Trial::with_data(&room, &seats, Dungeon::new);
        let hero = trial.rules.heroes[&SeatId(0)];
        trial.tick();
        trial.command(SeatId(0), &[2, 1]);
        trial.advance(Duration::from_secs(1));
        assert_eq!(trial.arena.get(hero, BAG), ["axe", "ruby"]);

        let refusal = trial.join(0, &json!({}), Some(SeatId(0)));
        assert_eq!(refusal, Err(Refusal::Refused("a hero needs a `name`".into())));
        trial.join(0, &json!({ "name": "Ben" }), Some(SeatId(0))).unwrap();
        trial.end(EndReason::TimeLimit);
        assert_eq!(trial.arena.get(hero, NAME), "Ben");
        assert_eq!(trial.result_data(), json!({ "loot": { "1": ["ruby"] } }));
    }
}
