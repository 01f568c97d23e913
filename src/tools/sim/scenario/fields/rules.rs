//! Arena rules that change named fields at random, and spawn, move and remove the entities that
//! have them. They do so for as long as commands keep coming, so that a replay runs the same.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use tickshard_client::arena::Value;

use super::values::{Audience, FIELDS, Mark, RandomField};
use crate::rules::arena::{
    AnyField, Arena, ArenaRules, Command, EndReason, Entity, Field, Holder, Movement, Player,
    Relevance, Spawn,
};
use crate::rules::backend::{BackendError, Event, Question};
use crate::rules::{EntityId, Rules, SeatId};
use crate::tools::sim::scenario::game_backend::{ARENA_NAME, Remark, SharedLedger, Talker};
use crate::tools::sim::scenario::room_backend::{room_data, seat_data};

const HERO: u32 = 11;
/// A chest has numbered fields too, which leave too few slots for all its named numbers.
const CHEST: u32 = 12;
const NUMBERED_FIELDS: usize = 10;
const MOST_ENTITIES: usize = 8;
pub const SIDE_COUNT: u32 = 3;
const CHANGES_A_TICK: usize = 3;
/// The rules go on changing things for this long after a command.
const RESTLESS: Duration = Duration::from_millis(400);
pub const LAST_WORD: &[u8] = b"cut short";

/// All the fields that one seat may know, by entity and name. The room's own have no entity.
pub type KnownFields = BTreeMap<(Option<EntityId>, &'static str), Value>;

/// What the rules show the scenario, apart from any client.
#[derive(Default)]
pub struct Truth {
    pub time: Duration,
    /// There is one for each seat, and none while things are changing.
    pub views: Vec<KnownFields>,
}

struct RandomFields {
    truth: Arc<Mutex<Truth>>,
    talker: Talker,
    random: Rng,
    restless_until: Duration,
}

/// Registers the rules under the name of their room type.
pub fn register(rules: Rules, truth: Arc<Mutex<Truth>>, ledger: SharedLedger) -> Rules {
    rules.arena("fields", "1", move |arena| RandomFields::new(arena, truth.clone(), ledger.clone()))
}

/// What the rules give the backend as their last word.
pub fn result_data(reason: EndReason) -> Json {
    json!({ "reason": reason.as_str_name() })
}

impl RandomFields {
    fn new(arena: &mut Arena, truth: Arc<Mutex<Truth>>, ledger: SharedLedger) -> Self {
        assert_eq!(*arena.data(), room_data());
        let numbered = Vec::from_iter((0..NUMBERED_FIELDS).map(Field::public));
        let mut fields = Vec::from_iter(FIELDS.iter().map(|field| field.declaration()));
        arena.declare_room(&fields);
        arena.declare(HERO, &fields);
        fields.extend(numbered.iter().map(|field| field as &dyn AnyField));
        arena.declare(CHEST, &fields);
        let random = Rng::with_seed(arena.random(u32::MAX).into());
        let talker =
            Talker::new(ARENA_NAME.into(), arena.random(u32::MAX), arena.settings(), ledger);
        let mut rules = Self { truth, talker, random, restless_until: Duration::ZERO };
        arena.seats().for_each(|seat| rules.joined(arena, seat, None));
        rules
    }

    /// About half of all spots are in view of each other.
    fn spot(&mut self) -> [f32; 3] {
        [self.random.f32() * 100.0, 0.0, self.random.f32() * 100.0]
    }

    fn change_an_entity(&mut self, arena: &mut Arena) {
        let entity = self.random.choice(Vec::from_iter(arena.entities().map(Entity::id)));
        let entity = entity.and_then(|id| arena.entity(id)).expect("each seat has a hero");
        let (id, is_needed) = (entity.id(), entity.kind() == HERO && entity.owner().is_some());
        let relevances =
            [Relevance::Near, Relevance::Always, Relevance::Hidden, Relevance::Private];
        let relevance = relevances[self.random.usize(..relevances.len())];
        match self.random.u32(..16) {
            0 | 1 if arena.entities().count() < MOST_ENTITIES => {
                let chest = Spawn::new(CHEST, self.spot()).relevance(relevance);
                let owned = chest.owner(self.pick_seat(arena));
                let of_side = chest.side(self.random.u32(..SIDE_COUNT));
                arena.spawn([chest, owned, of_side][self.random.usize(..3)]);
            }
            2 if !is_needed => arena.despawn(id),
            3 => arena.set_relevance(id, relevance),
            4 | 5 => _ = arena.teleport(id, self.spot()),
            _ => {}
        }
    }

    fn change_a_field(&mut self, arena: &mut Arena) {
        let field = FIELDS[self.random.usize(..FIELDS.len())];
        let of_room = room_holder(arena, self.pick_seat(arena), field);
        let holders = arena.entities().map(|entity| entity.id().into()).chain([of_room]);
        let holder = self.random.choice(Vec::from_iter(holders)).expect("the room is one");
        let mark = mark_for(arena, holder, field.audience());
        match self.random.bool() {
            true => field.replace(arena, holder, mark, &mut self.random),
            false => field.edit(arena, holder, mark, &mut self.random),
        }
    }

    fn pick_seat(&mut self, arena: &Arena) -> SeatId {
        SeatId(self.random.u16(..arena.seats().len() as u16))
    }
}

impl ArenaRules for RandomFields {
    fn command(&mut self, arena: &mut Arena, _: &Command<'_>) {
        self.restless_until = arena.time() + RESTLESS;
    }

    fn tick(&mut self, arena: &mut Arena) {
        let is_restless = arena.time() <= self.restless_until;
        if is_restless {
            let sent = match self.talker.next_remark() {
                Remark { key: Some(key), data } => arena.emit("drop", &key, &data),
                Remark { key: None, data } => arena.ask("echo", &data).map(drop),
            };
            sent.expect("little is waiting");
            self.change_an_entity(arena);
            (0..CHANGES_A_TICK).for_each(|_| self.change_a_field(arena));
        }
        let mut truth = self.truth.lock().expect("no holder of the lock panics");
        truth.time = arena.time();
        if is_restless {
            truth.views.clear();
        } else if truth.views.is_empty() {
            truth.views = arena.seats().map(|seat| known_fields(arena, seat)).collect();
        }
    }

    fn admit(&self, _: &Arena, _: &Player, _: Option<SeatId>) -> Result<(), String> {
        Ok(())
    }

    /// A replacement's private values get its own mark, so that they would show if the last player
    /// got them. A stranger's seat keeps its old entities as they are, so that those would show too.
    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {
        let player = arena.player(seat);
        assert_eq!(player.data, seat_data(player.player));
        let mark = Mark::of_player(player.player);
        if replaced.is_none() {
            let hero = arena.spawn(Spawn::new(HERO, self.spot()).owner(seat));
            arena.control(seat, hero, Movement::Rules);
        }
        let owned = arena.entities().filter(|entity| entity.owner() == Some(seat));
        let owned = owned.map(|entity| Holder::from(entity.id()));
        for holder in Vec::from_iter(owned.chain([seat.into()])) {
            for field in FIELDS.iter().filter(|field| field.audience() == Audience::Owner) {
                field.replace(arena, holder, mark, &mut self.random);
            }
        }
        self.restless_until = arena.time() + RESTLESS;
    }

    fn ending(&mut self, arena: &mut Arena, reason: EndReason) {
        arena.set_result_data(&result_data(reason)).expect("it is small");
        arena.finish(LAST_WORD);
    }

    fn stored(&mut self, _: &mut Arena, event: &Event) {
        self.talker.stored(event);
    }

    fn not_stored(&mut self, _: &mut Arena, event: &Event, why: BackendError) {
        self.talker.not_stored(event, why);
    }

    fn answered(&mut self, _: &mut Arena, question: &Question, answer: Result<Json, BackendError>) {
        self.talker.answered(question, answer);
    }

    fn called(&mut self, _: &mut Arena, _: &str, data: &Json) -> Result<Json, String> {
        self.talker.called(data)
    }

    fn settings_changed(&mut self, arena: &mut Arena) {
        self.talker.settings_changed(arena.settings());
    }
}

/// What holds the value of one of the room's fields that `seat` gets.
fn room_holder(arena: &Arena, seat: SeatId, field: &dyn RandomField) -> Holder {
    match field.audience() {
        Audience::All => Holder::Room,
        Audience::Side => Holder::Side(arena.player(seat).side),
        Audience::Owner => Holder::Seat(seat),
    }
}

fn mark_for(arena: &Arena, holder: Holder, audience: Audience) -> Mark {
    let (side, owner) = match holder {
        Holder::Entity(id) => {
            arena.entity(id).map_or((None, None), |entity| (entity.side(), entity.owner()))
        }
        Holder::Side(side) => (Some(side), None),
        Holder::Seat(seat) => (None, Some(seat)),
        _ => (None, None),
    };
    match audience {
        Audience::All => Mark::EVERYONE,
        Audience::Side => side.map_or(Mark::NOBODY, Mark::of_side),
        Audience::Owner => {
            owner.map_or(Mark::NOBODY, |seat| Mark::of_player(arena.player(seat).player))
        }
    }
}

fn known_fields(arena: &Arena, seat: SeatId) -> KnownFields {
    let mut known = KnownFields::new();
    for &field in FIELDS {
        known.insert((None, field.name()), field.value(arena, room_holder(arena, seat, field)));
        let may_know = |entity: &&Entity| match field.audience() {
            _ if !arena.sees(seat, entity.id()) => false,
            Audience::All => true,
            Audience::Side => entity.side() == Some(arena.player(seat).side),
            Audience::Owner => entity.owner() == Some(seat),
        };
        for id in arena.entities().filter(may_know).map(Entity::id) {
            known.insert((Some(id), field.name()), field.value(arena, id.into()));
        }
    }
    known
}
