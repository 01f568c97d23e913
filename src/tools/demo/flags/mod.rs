//! Capture the flag, seen from above: rifles that hit at once, rockets that fly, walls, and
//! supplies to race for. The first side to three captures wins, or the one ahead after five
//! minutes. Bots fill the sides up, and a newcomer takes the place of one.
//! With the setting `endless`, only the players' votes end it.

mod blocks;
pub mod brain;
pub mod field;
pub mod game;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard::rules::arena::{
    Act, Arena, ArenaRules, Audience, Command, EndReason, Entity, Hit, Movement, Player, Presence,
    Relevance, Shape, SpatialIndex, Spawn, Targets,
};
use tickshard::rules::{EntityId, Position, SeatId};

use blocks::Blocks;
use brain::{Brain, Ground, Thing};
use field::{Field, map_for};
use game::*;

/// Change this with anything that would make an earlier replay run differently.
pub const VERSION: &str = "2";

const CAPTURES: i32 = 3;
const LENGTH: Duration = Duration::from_secs(5 * 60);
pub const RESPAWN: Duration = Duration::from_secs(3);
const RESUPPLY: Duration = Duration::from_secs(4);
/// The votes are told again so often, for a client that has joined anew.
const VOTES_REPEAT: Duration = Duration::from_secs(1);
const FULL_HEALTH: i32 = 100;
const FULL_ROCKETS: i32 = 3;
const RIFLE_DAMAGE: i32 = 12;
const ROCKET_DAMAGE: i32 = 45;
const ROCKET_SPEED: f32 = 24.0;
const ROCKET_LIFETIME: Duration = Duration::from_millis(1200);

#[derive(Serialize, Deserialize)]
struct Fighter {
    id: EntityId,
    side: u32,
    /// The brain plays the fighter if that has no seat, or while its player is not there.
    brain: Brain,
    is_bot: bool,
    died: Option<Duration>,
    reloading: u32,
    wants_end: bool,
}

pub struct Flags {
    field: Field,
    fighters: Vec<Fighter>,
    /// The index of each seat's fighter. A seat that was left loses it to a newcomer.
    by_seat: Vec<Option<usize>>,
    /// Each side's flag, with the time at which it was last claimed.
    flags: [(EntityId, Duration); 2],
    /// Where supplies were taken, and when.
    taken_supplies: Vec<(Position, Duration)>,
    /// The last `VOTES` event, and when it was told.
    told_votes: (Vec<u8>, Duration),
}

impl Flags {
    /// A room whose type names no map gets one that suits the size of its sides.
    pub fn new(arena: &mut Arena) -> Self {
        if arena.map_name().is_none() {
            arena.set_map(map_for(size_of_sides(arena))).expect("every config has the demo's maps");
        }
        let field = Field::of(arena.map());
        Self::on(arena, field)
    }

    /// The rules as they were before they had maps, for the replays of that time.
    pub fn first_version(arena: &mut Arena) -> Self {
        let field = Blocks::lay_out(arena, size_of_sides(arena));
        Self::on(arena, field)
    }

    fn on(arena: &mut Arena, field: Field) -> Self {
        let mut sides: Vec<u32> = arena.seats().map(|seat| arena.player(seat).side % 2).collect();
        let (seats, size) = (sides.len(), size_of_sides(arena));
        for side in [0, 1] {
            sides.resize(
                sides.len() + size - sides.iter().filter(|&&other| other == side).count(),
                side,
            );
        }
        arena.set_view(VIEW, SpatialIndex::Grid);

        let fighters = sides.into_iter().enumerate().map(|(number, side)| {
            let (seat, spawn) = (SeatId(number as u16), Spawn::new(FIGHTER, [0.0; 3]).side(side));
            let id = arena.spawn(if number < seats { spawn.owner(seat) } else { spawn });
            if number < seats {
                arena.control(seat, id, Movement::Rules);
            }
            let brain = Brain::new(arena.random(u32::MAX), number);
            Fighter {
                id,
                side,
                brain,
                is_bot: number >= seats,
                died: None,
                reloading: 0,
                wants_end: false,
            }
        });
        let fighters = fighters.collect();
        let flags = [0, 1].map(|side| {
            let spawn = Spawn::new(FLAG, field.bases[side as usize])
                .flying()
                .side(side)
                .relevance(Relevance::Always);
            (arena.spawn(spawn), Duration::ZERO)
        });
        field.supplies.iter().for_each(|&at| _ = arena.spawn(Spawn::new(SUPPLIES, at)));
        let told_votes = (Vec::new(), Duration::ZERO);
        let by_seat = (0..seats).map(Some).collect();
        let mut rules =
            Self { field, fighters, by_seat, flags, taken_supplies: Vec::new(), told_votes };
        (0..rules.fighters.len()).for_each(|number| rules.revive(arena, number));
        rules.publish_scores(arena);
        rules
    }

    /// Moves a fighter and fires its weapon. `shot` is told whom a rifle hit, or 0 for a miss.
    fn apply_controls(
        &mut self,
        arena: &mut Arena,
        number: usize,
        controls: Controls,
        act: Act,
        shot: impl FnOnce(&mut Arena, u32),
    ) {
        let fighter = &mut self.fighters[number];
        let (id, side) = (fighter.id, fighter.side);
        let (from, way) = (position(arena, id), controls.stride(arena.step()));
        let blocked =
            self.field.blocks.as_ref().map(|blocks| upright(blocks.walk(flat(from), way)));
        arena.move_to(id, blocked.unwrap_or(beside(from, way)));
        let at = position(arena, id);
        arena.turn(id, f32::from(controls.aim) / 65_536.0 * 360.0);

        fighter.reloading = fighter.reloading.saturating_sub(1);
        match controls.action {
            Action::Rifle if fighter.reloading == 0 => {
                fighter.reloading = RELOAD;
                arena.set(id, SHOTS, arena.get(id, SHOTS) + 1);
                let hit = arena.shoot(
                    act,
                    at,
                    beside(at, controls.direction() * RANGE),
                    Targets::Enemies,
                );
                let victim = hit.and_then(|hit| hit.entity);
                shot(arena, victim.map_or(0, |victim| victim.0));
                victim.into_iter().for_each(|victim| self.hurt(arena, victim, id, RIFLE_DAMAGE));
            }
            Action::Rocket if fighter.reloading == 0 && arena.get(id, ROCKETS) > 0 => {
                fighter.reloading = RELOAD;
                arena.set(id, ROCKETS, arena.get(id, ROCKETS) - 1);
                let rocket = arena.spawn(Spawn::new(ROCKET, at).flying().side(side));
                let velocity = upright(controls.direction() * ROCKET_SPEED);
                arena.launch(act, rocket, velocity, ROCKET_LIFETIME, Targets::Enemies);
            }
            _ => {}
        }
    }

    /// Whether to claim an object that a fighter grabs. A grab at something that another has just
    /// got is claimed too, so that the client is told that it was late.
    fn may_grab(
        &self,
        arena: &Arena,
        command: &Command<'_>,
        own_side: u32,
        object: EntityId,
    ) -> bool {
        match self.flags.iter().position(|flag| flag.0 == object) {
            Some(side) if command.seen < self.flags[side].1 => true,
            Some(side) => {
                arena.get(object, CARRIER) == 0
                    && (side as u32 != own_side || arena.get(object, TAKEN) == 1)
            }
            None => {
                !arena.sees(command.seat, object)
                    || arena.entity(object).is_none_or(|object| object.kind() == SUPPLIES)
            }
        }
    }

    fn hurt(&mut self, arena: &mut Arena, victim: EntityId, by: EntityId, damage: i32) {
        let is_victim = |fighter: &&mut Fighter| fighter.id == victim && fighter.died.is_none();
        let Some(fighter) = self.fighters.iter_mut().find(is_victim) else { return };
        arena.set(victim, HEALTH, (arena.get(victim, HEALTH) - damage).max(0));
        if arena.get(victim, HEALTH) == 0 {
            fighter.died = Some(arena.time());
            arena.set(victim, ALIVE, 0);
            arena.set_shape(victim, Shape::None);
            arena.tell(Audience::All, KILL, &words([by.0, victim.0]));
        }
    }

    fn revive(&mut self, arena: &mut Arena, number: usize) {
        let Fighter { id, side, .. } = self.fighters[number];
        let spot = match &self.field.blocks {
            None => {
                arena.random_place_near(self.field.bases[side as usize], self.field.half().x / 2.0)
            }
            Some(blocks) => blocks.spawn(arena, self.field.base(side)),
        };
        arena.teleport(id, spot);
        arena.set_shape(id, Shape::Sphere(RADIUS));
        [(ALIVE, 1), (HEALTH, FULL_HEALTH), (ROCKETS, FULL_ROCKETS)]
            .into_iter()
            .for_each(|(field, value)| arena.set(id, field, value));
        self.fighters[number].died = None;
    }

    fn play_bot(&mut self, arena: &mut Arena, number: usize) {
        let id = self.fighters[number].id;
        let Some(me) = arena.entity(id).and_then(thing) else { return };
        let flags = self.flags.iter().filter_map(|flag| arena.entity(flag.0));
        let things: Vec<Thing> =
            arena.near(me.position(), VIEW).into_iter().chain(flags).filter_map(thing).collect();
        let (brain, ground) =
            (&mut self.fighters[number].brain, Ground { field: &self.field, map: arena.map() });
        let controls = brain.think(ground, me, arena.get(id, ROCKETS), &things);
        // The server finds the path, and `path_found` gives it to the bot.
        if let Some([from, to]) = brain.take_wanted_path() {
            arena.find_path(from, to, number as u64);
        }
        self.apply_controls(arena, number, controls, arena.act(id), |_, _| {});
        if let Action::Grab(object) = controls.action {
            arena.claim(arena.act(id), object, REACH);
        }
    }

    fn carry_flag(&self, arena: &mut Arena, side: u32) {
        let (flag, own_flag) = (self.flags[side as usize].0, self.flags[1 - side as usize].0);
        let carrier = EntityId(arena.get(flag, CARRIER) as u32);
        if arena.get(carrier, ALIVE) == 0 {
            return arena.set(flag, CARRIER, 0);
        }
        arena.move_to(flag, position(arena, carrier));
        if flat(position(arena, carrier)).distance(self.field.base(1 - side)) <= REACH {
            arena.set(own_flag, SCORE, arena.get(own_flag, SCORE) + 1);
            arena.tell(Audience::All, CAPTURE, &words([1 - side]));
            self.publish_scores(arena);
            self.return_flag(arena, side);
        }
    }

    /// Tells everyone how the vote stands, and returns whether all players want to end the match.
    fn count_votes(&mut self, arena: &mut Arena) -> bool {
        let players = || self.fighters.iter().filter(|fighter| !fighter.is_bot);
        let voters = || players().filter(|fighter| fighter.wants_end).map(|fighter| fighter.id.0);
        let (needed, given) = (players().count(), voters().count());
        if given == 0 && self.told_votes.0.is_empty() {
            return false;
        }
        let votes = words(std::iter::once(needed as u32).chain(voters()));
        let (told, told_at) = &self.told_votes;
        if votes != *told || given > 0 && arena.time() - *told_at >= VOTES_REPEAT {
            arena.tell(Audience::All, VOTES, &votes);
            self.told_votes = (votes, arena.time());
        }
        given > 0 && given == needed
    }

    /// A fighter on the newcomer's side that has no player, or whose player has left for good.
    fn find_vacancy(&self, arena: &Arena, newcomer: &Player) -> Option<usize> {
        let is_taken = |number: usize| {
            let mut seats = arena.seats().zip(&self.by_seat);
            seats.any(|(seat, &own)| {
                own == Some(number) && arena.player(seat).presence != Presence::Left
            })
        };
        (0..self.fighters.len())
            .find(|&number| self.fighters[number].side == newcomer.side % 2 && !is_taken(number))
    }

    /// Gives a bot's fighter to a seat. An entity cannot change its owner, so a copy takes its place.
    fn hand_over(&mut self, arena: &mut Arena, number: usize, seat: SeatId) {
        let Fighter { id: old, side, died, .. } = self.fighters[number];
        let shape = if died.is_some() { Shape::None } else { Shape::Sphere(RADIUS) };
        let spawn = Spawn::new(FIGHTER, position(arena, old));
        let id = arena.spawn(spawn.side(side).owner(seat).shape(shape));
        for field in [ALIVE, HEALTH, ROCKETS] {
            arena.set(id, field, arena.get(old, field));
        }
        for (flag, _) in self.flags {
            if arena.get(flag, CARRIER) == old.0 as i32 {
                arena.set(flag, CARRIER, id.0 as i32);
            }
        }
        arena.despawn(old);
        arena.control(seat, id, Movement::Rules);
        self.fighters[number].id = id;
        self.by_seat.iter_mut().for_each(|own| _ = own.take_if(|own| *own == number));
        self.by_seat[seat.index()] = Some(number);
    }

    fn scores(&self, arena: &Arena) -> [i32; 2] {
        self.flags.map(|flag| arena.get(flag.0, SCORE))
    }

    /// Shows the scores in the list of rooms.
    fn publish_scores(&self, arena: &mut Arena) {
        let scores = serde_json::json!({ "captures": self.scores(arena) });
        arena.publish(&scores).expect("two numbers are within the limit");
    }

    fn finish(&self, arena: &mut Arena) {
        arena.finish(format!(r#"{{"captures": {:?}}}"#, self.scores(arena)).as_bytes());
    }

    fn return_flag(&self, arena: &mut Arena, side: u32) {
        let flag = self.flags[side as usize].0;
        arena.teleport(flag, self.field.bases[side as usize]);
        [CARRIER, TAKEN].into_iter().for_each(|field| arena.set(flag, field, 0));
    }
}

impl ArenaRules for Flags {
    fn save(&self) -> Option<Vec<u8>> {
        let Self { fighters, by_seat, flags, taken_supplies, told_votes, field: _ } = self;
        serde_json::to_vec(&(fighters, by_seat, flags, taken_supplies, told_votes)).ok()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        (self.fighters, self.by_seat, self.flags, self.taken_supplies, self.told_votes) =
            serde_json::from_slice(saved).map_err(|error| error.to_string())?;
        Ok(())
    }

    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        let own = self.by_seat[command.seat.index()];
        let Some((number, controls)) = own.zip(Controls::read(command.data)) else { return };
        let fighter = &mut self.fighters[number];
        // A newcomer's first command can come before the room counts it as online.
        fighter.is_bot = fighter.is_bot && arena.player(command.seat).presence != Presence::Joining;
        fighter.wants_end |= controls.action == Action::VoteToEnd;
        let (act, died) = (command.act(fighter.id), fighter.died);
        // One who cannot know yet that it is dead still has its last shot, so two can kill each
        // other.
        if fighter.is_bot || died.is_some_and(|died| command.seen >= died) {
            return;
        }
        self.apply_controls(arena, number, controls, act, |arena, victim| {
            arena.tell(Audience::Seat(command.seat), SHOT, &words([command.number as u32, victim]));
        });
        if let Action::Grab(object) = controls.action
            && died.is_none()
            && self.may_grab(arena, command, self.fighters[number].side, object)
        {
            arena.claim(act, object, REACH);
        }
    }

    fn tick(&mut self, arena: &mut Arena) {
        let now = arena.time();
        for number in 0..self.fighters.len() {
            match self.fighters[number] {
                Fighter { died: Some(died), .. } if now - died >= RESPAWN => {
                    self.revive(arena, number)
                }
                Fighter { is_bot: true, .. } => self.play_bot(arena, number),
                _ => {}
            }
        }
        (0..2).for_each(|side| self.carry_flag(arena, side));
        for (at, _) in self.taken_supplies.extract_if(.., |(_, taken)| now - *taken >= RESUPPLY) {
            arena.spawn(Spawn::new(SUPPLIES, at));
        }

        let all_want_end = self.count_votes(arena);
        let is_decided = self.scores(arena).contains(&CAPTURES) || now >= LENGTH;
        if is_decided && arena.settings()["endless"] != true || all_want_end {
            self.finish(arena);
        }
    }

    fn presence(&mut self, _: &mut Arena, seat: SeatId, presence: Presence) {
        if let Some(number) = self.by_seat[seat.index()] {
            self.fighters[number].is_bot =
                matches!(presence, Presence::Joining | Presence::Offline | Presence::Left);
        }
    }

    fn admit(
        &self,
        arena: &Arena,
        newcomer: &Player,
        replaces: Option<SeatId>,
    ) -> Result<(), String> {
        let inherited = replaces.and_then(|seat| self.by_seat[seat.index()]);
        let fighter = inherited.or_else(|| self.find_vacancy(arena, newcomer));
        fighter.map(drop).ok_or_else(|| format!("side {} has no bot left", newcomer.side % 2))
    }

    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {
        self.by_seat.resize(arena.seats().len(), None);
        let inherited = self.by_seat[seat.index()].take().filter(|_| replaced.is_some());
        // Only a forged replay has a newcomer for whom there is no fighter.
        let Some(number) = inherited.or_else(|| self.find_vacancy(arena, arena.player(seat)))
        else {
            return;
        };
        match inherited {
            Some(_) => self.by_seat[seat.index()] = inherited,
            None => self.hand_over(arena, number, seat),
        }
        (self.fighters[number].is_bot, self.fighters[number].wants_end) = (false, false);
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        self.finish(arena);
    }

    fn path_found(&mut self, _: &mut Arena, fighter: u64, path: Option<&[Position]>) {
        self.fighters[fighter as usize].brain.follow(path.unwrap_or_default());
    }

    fn impact(&mut self, arena: &mut Arena, _: EntityId, shooter: EntityId, hit: Hit) {
        hit.entity.into_iter().for_each(|victim| self.hurt(arena, victim, shooter, ROCKET_DAMAGE));
    }

    fn claimed(&mut self, arena: &mut Arena, object: EntityId, winner: EntityId) {
        let Some(side) = self.flags.iter().position(|flag| flag.0 == object) else {
            self.taken_supplies.push((position(arena, object), arena.time()));
            arena.despawn(object);
            arena.set(winner, ROCKETS, FULL_ROCKETS);
            return arena.set(winner, HEALTH, FULL_HEALTH * arena.get(winner, ALIVE));
        };
        if arena.entity(winner).and_then(Entity::side) == Some(side as u32) {
            self.return_flag(arena, side as u32);
        } else {
            arena.set(object, CARRIER, winner.0 as i32);
            arena.set(object, TAKEN, 1);
            arena.set(winner, HEALTH, FULL_HEALTH * arena.get(winner, ALIVE));
        }
        self.flags[side].1 = arena.time();
    }
}

fn position(arena: &Arena, id: EntityId) -> Position {
    arena.entity(id).map_or([0.0; 3], Entity::position)
}

fn size_of_sides(arena: &Arena) -> usize {
    side_size(arena.seats().map(|seat| arena.player(seat).side))
}

fn thing(entity: &Entity) -> Option<Thing> {
    Thing::new(entity.id(), entity.kind(), entity.side(), entity.position(), |field| {
        entity.get(field)
    })
}

/// Encodes the data of an event.
fn words(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
