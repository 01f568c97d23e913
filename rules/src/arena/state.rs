//! The arena that rules are given: every call that they can make, each passed to the part that
//! holds the state for it.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tickshard_proto::limits::{PAYLOAD_BYTES, PUBLISHED_BYTES};
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::snapshot::State;
use tickshard_proto::state::ROOM_KIND;
use tickshard_proto::wire::{self, arena_event};
use tickshard_space::{Level, Rect, is_within};

use super::bullets::Bullet;
use super::claims::{self, Claims};
use super::clock::Clock;
use super::command::Act;
use super::control::Movement;
use super::entities::Entities;
use super::entity::{Entity, Relevance, Spawn};
use super::fields::{
    Access, AnyField, Field, FieldStore, FieldValue, Holder, NamedState, StateError,
};
use super::footing::Footing;
use super::hits::{Hit, HitFilter, HitTest, Targets};
use super::outcome::{Outcome, RESULT_DATA_BYTES};
use super::paths::{self, Ground, UnknownMap};
use super::random::Random;
use super::rewind::Rewind;
use super::seats::{Player, Seats};
use super::shape::Shape;
use super::views::{SeatView, SeatViews, SpatialIndex};
use crate::backend::exchange::Exchange;
use crate::backend::{BackendError, QuestionId};
use crate::engine::{Loader, Saver};
use crate::json::{DataError, read_data, write_data};
use crate::logbook::Logbook;
use crate::map::navigator::{Goal, at_least};
use crate::map::{Atlas, Terrain};
use crate::{EntityId, Position, RoomId, SeatId};

/// This many sides that have no seat keep their fields.
const EMPTY_SIDES: usize = 32;
const RESERVED_KIND: &str = "an arena with named fields keeps the kind 4294967295 for itself";

/// Who is [told](Arena::tell) of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every seat.
    All,
    /// The seats of a side.
    Side(u32),
    /// One seat.
    Seat(SeatId),
    /// The seats that had this entity in view after the last tick.
    Seeing(EntityId),
}

/// The state of one room. A method that names an entity which is gone does nothing.
pub struct Arena {
    id: RoomId,
    key: Option<String>,
    data: Value,
    pub(crate) is_locked: bool,
    pub(crate) published: String,
    pub(crate) clock: Clock,
    pub(super) random: Random,
    seats: Seats,
    pub(super) level: Level,
    pub(crate) ground: Ground,
    pub(super) entities: Entities,
    pub(crate) fields: FieldStore,
    pub(super) views: SeatViews,
    pub(super) rewind: Rewind,
    attacker_first: bool,
    pub(super) bullets: Vec<Bullet>,
    pub(super) claims: Claims,
    /// The events that the room has yet to take, each with the seat that is to get it.
    pub(crate) events: Vec<(SeatId, arena_event::Body)>,
    /// The first error of `set` that the room has yet to log.
    pub(crate) error: Option<StateError>,
    pub(crate) outcome: Outcome,
    pub(crate) exchange: Exchange,
    pub(crate) logbook: Logbook,
}

impl Arena {
    /// The room's id, as the backend has it.
    pub fn id(&self) -> RoomId {
        self.id
    }

    /// The key that the backend created the room with.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The data that the room was created with, or null. Only the rules get it.
    pub fn data(&self) -> &Value {
        &self.data
    }

    /// The config's `[settings]`, with this room type's own laid over them. This is always an object.
    pub fn settings(&self) -> &Value {
        &self.exchange.settings
    }

    /// Has an event stored, which the backend then gets as `game.event`. Of all events with the same
    /// `key`, from any scene or room, only the first is stored.
    ///
    /// Unless this returns an error, the rules later hear [`stored`](super::ArenaRules::stored) or
    /// [`not_stored`](super::ArenaRules::not_stored). The event is stored even if they have ended by then.
    pub fn emit(&mut self, kind: &str, key: &str, data: &Value) -> Result<(), BackendError> {
        self.exchange.emit(kind, key, data)
    }

    /// Posts a question to the backend, once. Unless this returns an error, the rules hear
    /// [`answered`](super::ArenaRules::answered) exactly once, within the config's time-out.
    pub fn ask(&mut self, kind: &str, data: &Value) -> Result<QuestionId, BackendError> {
        self.exchange.ask(kind, data)
    }

    /// Writes a line to the server's log. Lines beyond ten a second are counted and left out.
    pub fn log(&mut self, line: &str) {
        self.logbook.write(self.time(), line);
    }

    /// The game's time at the end of this tick. It is zero while the rules are made.
    pub fn time(&self) -> Duration {
        self.clock.duration(self.clock.now())
    }

    /// The length of a tick, in seconds.
    pub fn step(&self) -> f32 {
        self.clock.step()
    }

    /// A number below `bound`, which clients cannot foresee and a replay repeats.
    pub fn random(&mut self, bound: u32) -> u32 {
        self.random.below(bound)
    }

    /// Every seat of the room, in order. That includes the seats whose players have left.
    pub fn seats(&self) -> impl ExactSizeIterator<Item = SeatId> + use<> {
        self.seats.ids()
    }

    /// Who has a seat.
    pub fn player(&self, seat: SeatId) -> &Player {
        self.seats.player(seat)
    }

    /// A locked room takes no newcomers. Players who have a seat can still rejoin.
    pub fn set_locked(&mut self, is_locked: bool) {
        self.is_locked = is_locked;
    }

    /// Sets up to 1 KiB of JSON that the list of public rooms shows with this room.
    pub fn publish(&mut self, data: &Value) -> Result<(), DataError> {
        write_data(data, PUBLISHED_BYTES).map(|json| self.published = json)
    }

    /// Gives the entities of `kind` these named fields. If they have numbered fields too, list
    /// those as well.
    ///
    /// Call it while the rules are made. It panics at any later time, and at a declaration that is
    /// beyond the limits or has a name twice.
    pub fn declare(&mut self, kind: u32, fields: &[&dyn AnyField]) {
        let what = if kind == ROOM_KIND { "the room".into() } else { format!("kind {kind}") };
        assert!(self.clock.tick() == 0, "{what} has to be declared while the rules are made");
        assert!(self.entities().all(|entity| entity.kind() != ROOM_KIND), "{RESERVED_KIND}");
        let specs = Vec::from_iter(fields.iter().map(|field| field.spec()));
        let layout = self.fields.declare(kind, &specs);
        let layout = layout.unwrap_or_else(|problem| panic!("cannot declare {what}: {problem}"));
        for entity in self.entities.iter_mut().filter(|entity| entity.kind() == kind) {
            entity.named = Some(Box::new(NamedState::new(layout.clone())));
        }
    }

    /// Gives the room itself named fields, which every seat gets whatever it has in view. Each side
    /// has its own value of a field that is for a side, and each seat of one that is for an owner.
    /// A [`Holder`] says which is meant.
    pub fn declare_room(&mut self, fields: &[&dyn AnyField]) {
        self.declare(ROOM_KIND, fields);
        self.add_holder(Holder::Room);
        self.seats().for_each(|seat| self.add_holders_for(seat));
    }

    /// Keeps entities within a box. Until this is called, the box reaches 100,000 units each way.
    pub fn set_bounds(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        self.level.set_bounds([low.into(), high.into()]);
    }

    /// Adds a box that stops shots, bullets, claims and the clients that move themselves. Unlike
    /// a [map](Self::map), it does not stop [`move_to`](Self::move_to), and paths lead through it.
    pub fn add_wall(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        self.level.add_wall([low.into(), high.into()]);
    }

    /// Adds an entity, at the nearest point within the bounds and over the map. It panics at the
    /// 100,001st.
    pub fn spawn(&mut self, spawn: Spawn) -> EntityId {
        assert!(spawn.kind != ROOM_KIND || self.fields.is_empty(), "{RESERVED_KIND}");
        let side = spawn.side.or(spawn.owner.map(|seat| self.player(seat).side));
        let mut state = State::new(spawn.kind, spawn.owner, side);
        let point = self.level.nearest(spawn.position);
        let footing =
            if spawn.flies { Footing::free(point) } else { Footing::landing(self.map(), point) };
        state.set_position(footing.point);
        let id = self.insert(state, spawn.relevance);
        self.relocate(id, footing, false);
        self.set_shape(id, spawn.shape);
        id
    }

    /// Removes an entity.
    pub fn despawn(&mut self, id: EntityId) {
        let Some((slot, entity)) = self.entities.remove(id) else { return };
        self.halt(id);
        self.views.note_relevance(slot, None);
        self.fields.note_despawn(&entity);
        if let Some(seat) = entity.controller {
            self.seats.controller(seat).release();
        }
    }

    /// An entity, unless it is gone.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        self.entities.get(id)
    }

    /// Every entity, oldest first.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities.oldest_first().filter(|entity| !entity.is_holder())
    }

    /// The entities within `radius` over the ground, oldest first.
    pub fn near(&self, centre: impl Into<Position>, radius: f32) -> Vec<&Entity> {
        let (mut found, radius) = (Vec::new(), hundredths(radius));
        let Some(centre) = Point::round(centre.into().into()) else { return found };
        self.entities.for_each_near(Rect::around(centre, radius), |_, entity| {
            let is_near = is_within(entity.point(), centre, radius) && !entity.is_holder();
            found.extend(is_near.then_some(entity));
        });
        found.sort_unstable_by_key(|entity| entity.id());
        found
    }

    /// A field of an entity or of the room. It is zero or empty if it was never set, or if its
    /// entity is gone.
    #[inline]
    pub fn get<T: FieldValue>(&self, holder: impl Into<Holder>, field: Field<T>) -> T {
        let entity = self.fields.entity_of(holder.into()).and_then(|id| self.entity(id));
        entity.map(|entity| entity.get(field)).unwrap_or_default()
    }

    /// Sets a field of an entity or of the room. A numbered `field` also decides who is sent it
    /// from now on.
    ///
    /// If the value is over a limit, or the field was not declared like this, nothing changes and
    /// the server logs why. Use [`update`](Self::update) to handle that error yourself.
    #[inline]
    pub fn set<T: FieldValue>(&mut self, holder: impl Into<Holder>, field: Field<T>, value: T) {
        if let Err(error) = self.try_set(holder.into(), field, value) {
            self.error.get_or_insert(error);
        }
    }

    /// Lets `change` edit a copy of a field, sets the field to that, and returns what `change` did.
    pub fn update<T: FieldValue, R>(
        &mut self,
        holder: impl Into<Holder>,
        field: Field<T>,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R, StateError> {
        let holder = holder.into();
        let mut value = self.get(holder, field);
        let returned = change(&mut value);
        self.try_set(holder, field, value).map(|()| returned)
    }

    /// Changes what shots hit, from this tick on.
    pub fn set_shape(&mut self, id: EntityId, shape: Shape) {
        self.rewind.note_shape(shape);
        if let Some((_, entity)) = self.entities.get_mut(id) {
            entity.shape = shape;
        }
    }

    /// Makes an entity the one from which a seat sees, and which its client predicts or moves.
    pub fn control(&mut self, seat: SeatId, id: EntityId, movement: Movement) {
        self.seats.control(seat, id, movement, &mut self.entities);
    }

    /// Moves an entity as if in a straight line. If its client moves it, this is a teleport.
    ///
    /// On a map, the entity slides along any wall in its way, and never ends under the floor. If it
    /// stands on the floor and is moved level, it follows the floor up and down.
    ///
    /// Returns false, and the entity stays, if the position is not finite or is out of bounds.
    pub fn move_to(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.move_by_rules(id, position.into(), false)
    }

    /// Like [`move_to`](Self::move_to), but neither clients nor a rewind see the entity anywhere on
    /// the way. On a map, it lands over the nearest place.
    pub fn teleport(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.move_by_rules(id, position.into(), true)
    }

    /// Has the room played on a map of the config, in place of its type's own.
    ///
    /// Call it while the rules are made, before they spawn anything. It panics at any later time.
    pub fn set_map(&mut self, name: &str) -> Result<(), UnknownMap> {
        let is_in_time = self.clock.tick() == 0 && self.entities().next().is_none();
        assert!(is_in_time, "the map has to be set while the rules are made, before any spawn");
        self.ground.set(name)
    }

    /// The name of the room's map, if it has one.
    pub fn map_name(&self) -> Option<&str> {
        self.ground.names.last().map(String::as_str)
    }

    /// The room's map, with its doors.
    pub fn map(&self) -> &Terrain {
        &self.ground.terrain
    }

    /// Any place on the map's main island, each as likely as another.
    pub fn random_place(&mut self) -> Position {
        let point = self.ground.terrain.random_place(&mut |bound| self.random.below(bound));
        self.level.nearest(point.into()).into()
    }

    /// A place within `radius` of `centre`, to which a short way leads from there.
    pub fn random_place_near(&mut self, centre: impl Into<Position>, radius: f32) -> Position {
        let below = &mut |bound| self.random.below(bound);
        let point = self.ground.terrain.random_place_near((centre.into(), radius), below);
        self.level.nearest(point.into()).into()
    }

    /// Has [`path_found`](super::ArenaRules::path_found) called once with `token` and the shortest
    /// path, most often in this tick. It panics if 10,000 paths are waited for.
    pub fn find_path(&mut self, from: impl Into<Position>, to: impl Into<Position>, token: u64) {
        self.ground.navigator.ask(&self.ground.terrain, [from.into(), to.into()], token);
    }

    /// Shuts a door of the map, which then stops moves, shots and claims. Returns false if there is
    /// no such door.
    pub fn shut_door(&mut self, name: &str) -> bool {
        self.ground.terrain.set_door(name, true)
    }

    /// Opens a door of the map. Returns false if there is no such door.
    pub fn open_door(&mut self, name: &str) -> bool {
        self.ground.terrain.set_door(name, false)
    }

    /// Has an entity walk the shortest way to a place, at `speed` units a second. The rules then
    /// hear [`arrived`](super::ArenaRules::arrived) or
    /// [`unreachable`](super::ArenaRules::unreachable), unless they have moved the entity,
    /// [halted](Self::halt) it or sent it elsewhere.
    ///
    /// Returns false if the entity is gone, or the speed is under 0.01.
    pub fn send(&mut self, id: EntityId, to: impl Into<Position>, speed: f32) -> bool {
        let to = Some(to.into()).filter(|&to| self.level.point_inside(to).is_some());
        paths::lead(self, id, Goal::Place(to.and_then(|to| self.map().goal(to))), speed)
    }

    /// Like [`send`](Self::send), but the entity follows another. It has arrived once it is `within`
    /// so many units, with no wall between.
    pub fn chase(&mut self, id: EntityId, target: EntityId, speed: f32, within: f32) -> bool {
        paths::lead(self, id, Goal::Target(target, at_least(0.0, within)), speed)
    }

    /// Stops an entity that has been sent somewhere, or that chases another.
    pub fn halt(&mut self, id: EntityId) {
        self.ground.navigator.dismiss(id);
    }

    /// Turns an entity to so many degrees, if that number is finite.
    pub fn turn(&mut self, id: EntityId, degrees: f32) {
        if let Some(((_, entity), facing)) = self.entities.get_mut(id).zip(Facing::round(degrees)) {
            entity.set_facing(facing, self.clock.tick());
        }
    }

    /// Sets how far over the ground a seat sees. Until this is called, that is 50 units, on a grid.
    /// An entity that is in view stays so for a tenth further.
    pub fn set_view(&mut self, radius: f32, index: SpatialIndex) {
        self.views.set_radius(radius);
        self.entities.reindex(self.views.new_index(index));
    }

    /// Changes who has an entity in view.
    pub fn set_relevance(&mut self, id: EntityId, relevance: Relevance) {
        if let Some(slot) = self.entities.set_relevance(id, relevance) {
            self.views.note_relevance(slot, Some(relevance));
        }
    }

    /// Whether a seat had an entity in view after the last tick, and may still see it.
    pub fn sees(&self, seat: SeatId, id: EntityId) -> bool {
        self.seat_view(seat).contains(id)
    }

    /// Something that `entity` does now. Use this for an entity that no client commands.
    pub fn act(&self, entity: EntityId) -> Act {
        let (seen, made) = (self.rewind.newest(), self.clock.now());
        Act { by: entity, seen, made, seen_unlimited: seen, target: None, command: None }
    }

    /// Finds the first thing between `from` and `to`, with every entity where the shooter saw it.
    ///
    /// If the room has `attacker_first`, the target that the client named stands when a hit on it
    /// is plausible. If not, a victim that has reached cover since is not hit.
    pub fn shoot(
        &self,
        act: Act,
        from: impl Into<Position>,
        to: impl Into<Position>,
        targets: Targets,
    ) -> Option<Hit> {
        let segment = [from.into().into(), to.into().into()];
        self.hit_test().shoot(act, segment, targets, self.attacker_first)
    }

    /// Has an entity fly in a straight line, at `velocity` units a second. It is removed when it
    /// makes an [`impact`](super::ArenaRules::impact), leaves the bounds or has used up its
    /// `lifetime`. If it has a shape, that counts as a ball.
    ///
    /// The bullet sets out at the time that the shooter saw. By the end of this tick it has flown
    /// through all the ticks since, against the positions of each.
    pub fn launch(
        &mut self,
        act: Act,
        bullet: EntityId,
        velocity: impl Into<Position>,
        lifetime: Duration,
        targets: Targets,
    ) {
        let Some((_, entity)) = self.entities.get_mut(bullet) else { return };
        let position = entity.position();
        entity.place = None;
        let lifetime = self.clock.subticks(lifetime.as_millis().try_into().unwrap_or(u32::MAX));
        let span = [act.seen, act.seen.saturating_add(lifetime)];
        let filter = HitFilter::new(act.by, Some(bullet), targets, &self.entities);
        self.bullets.push(Bullet::new(bullet, filter, position, velocity.into(), span));
    }

    /// How many bullets are in flight.
    pub fn bullets(&self) -> usize {
        self.bullets.len()
    }

    /// Claims an object that is within `reach` of the actor, with no wall between. Returns false if
    /// it is not, if the client does not see the object, or if the client had yet to see the
    /// object's last contest decided.
    ///
    /// Claims are gathered for a short window, and then the one that was made first is
    /// [`claimed`](super::ArenaRules::claimed). Of two at the same time, the older entity's wins.
    /// Every client that claimed is told how it fared, once for each contest.
    pub fn claim(&mut self, act: Act, object: EntityId, reach: f32) -> bool {
        let in_view = act.command.is_none_or(|(seat, _)| self.sees(seat, object));
        let checked = claims::check(act, object, in_view, reach, self.hit_test());
        match checked {
            Ok(()) => self.claims.add(act, object, self.clock.tick()),
            Err(outcome) => self.events.extend(claims::answer(act, object, outcome, 0)),
        }
        checked.is_ok()
    }

    /// Sends a game-defined event of up to 4 KiB, and panics at a larger one. Events arrive once
    /// and in order, and wait for a seat that has dropped.
    pub fn tell(&mut self, audience: Audience, kind: u32, data: &[u8]) {
        assert!(data.len() <= PAYLOAD_BYTES, "an event has at most {PAYLOAD_BYTES} bytes");
        let event = wire::GameEvent { kind, data: Bytes::copy_from_slice(data) };
        for seat in self.seats() {
            let hears = match audience {
                Audience::All => true,
                Audience::Side(side) => self.player(seat).side == side,
                Audience::Seat(one) => seat == one,
                Audience::Seeing(entity) => self.sees(seat, entity),
            };
            if hears {
                self.events.push((seat, arena_event::Body::Game(event.clone())));
            }
        }
    }

    /// Ends the match with this tick. The backend and every client get `result`, of up to 4 KiB.
    pub fn finish(&mut self, result: &[u8]) {
        assert!(result.len() <= PAYLOAD_BYTES, "a result has at most {PAYLOAD_BYTES} bytes");
        self.outcome.result.get_or_insert_with(|| Bytes::copy_from_slice(result));
    }

    /// Sets up to 256 KiB of JSON that only the backend gets, as the `data` of the room's result.
    ///
    /// It can be called at any time, and the last call counts. The backend gets the data even if
    /// the room is aborted, or the rules panic later.
    pub fn set_result_data(&mut self, data: &Value) -> Result<(), DataError> {
        self.outcome.data = write_data(data, RESULT_DATA_BYTES)?;
        Ok(())
    }

    // The rules cannot call the methods from here on.

    pub(crate) fn new(roster: &wire::Roster, atlas: Atlas) -> Self {
        let (setup, mut ground) = (roster.arena.clone().unwrap_or_default(), Ground::new(atlas));
        // A type with no map gives the empty name, which no map has.
        ground.set(&setup.map).ok();
        let (clock, views) = (Clock::new(roster.frame_hz), SeatViews::new(roster.seats.len()));
        Self {
            id: RoomId(roster.room),
            key: setup.key,
            data: read_data(&roster.data),
            is_locked: false,
            published: String::new(),
            clock,
            random: Random::new(setup.seed),
            seats: Seats::new(&roster.seats),
            level: Level::default(),
            ground,
            entities: Entities::new(views.new_index(SpatialIndex::Grid)),
            fields: FieldStore::default(),
            views,
            rewind: Rewind::new(clock.subticks(setup.rewind_ms)),
            attacker_first: setup.attacker_first,
            bullets: Vec::new(),
            claims: Claims::new(clock.subticks(setup.claim_window_ms)),
            events: Vec::new(),
            error: None,
            outcome: Outcome::default(),
            exchange: Exchange::default(),
            logbook: Logbook::default(),
        }
    }

    /// Makes the rules, and records what they spawned, so that a shot in the first tick can hit it.
    pub(crate) fn set_up<R>(&mut self, make: impl FnOnce(&mut Self) -> R) -> R {
        let rules = make(self);
        self.record_hitboxes();
        rules
    }

    /// Gives a seat to a newcomer. Returns the player whose character it takes over, if it does.
    pub(crate) fn seat_player(&mut self, seating: &wire::Seating) -> Option<Player> {
        let seat = SeatId(seating.seat as u16);
        let player = Player::of_seating(seating);
        let replaced = self.seats.fill(seat, player).filter(|_| seating.takes_over);
        self.claims.forget_commands_of(seat);
        // What was private to the seat's last player must not reach a stranger.
        if replaced.is_none() {
            let holder = self.fields.remove_holder(Holder::Seat(seat));
            holder.into_iter().for_each(|entity| self.despawn(entity));
            self.seats.disown(seat, &mut self.entities, self.clock.tick());
            self.views.reset(seat);
        }
        self.add_holders_for(seat);
        self.forget_an_empty_side();
        replaced
    }

    pub(crate) fn player_mut(&mut self, seat: SeatId) -> &mut Player {
        self.seats.player_mut(seat)
    }

    #[inline]
    pub(crate) fn seat_view(&self, seat: SeatId) -> SeatView<'_> {
        self.views.of(self.seats.viewer(seat), &self.entities)
    }

    /// Leaves out what the room's first records and the making of its rules give.
    pub(crate) fn save(&self, to: &mut Saver) {
        to.put(&(self.is_locked, &self.published, self.clock, &self.random, &self.seats));
        to.put(&(&self.level, &self.entities, &self.views, &self.rewind, &self.bullets));
        to.put(&(&self.claims, &self.outcome, &self.exchange));
        self.ground.save(to);
        self.fields.save(to);
    }

    pub(crate) fn restore(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        (self.is_locked, self.published, self.clock, self.random, self.seats) = from.take()?;
        (self.level, self.entities, self.views, self.rewind, self.bullets) = from.take()?;
        (self.claims, self.outcome, self.exchange) = from.take()?;
        self.ground.restore(from)?;
        self.fields.restore(from, self.entities.iter_mut())
    }

    /// Stored replays hold this checksum, so what goes into it must not change.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.random.state().to_le_bytes());
        for entity in self.entities.oldest_first() {
            hasher.update(&entity.id().0.to_le_bytes());
            hasher.update(entity.state_for(Access::Owner).0.map(i32::to_le_bytes).as_flattened());
            entity.named.iter().for_each(|named| named.digest(&mut hasher));
        }
        hasher.update(self.outcome.result.as_deref().unwrap_or_default());
        hasher.update(self.outcome.data.as_bytes());
        self.exchange.digest.iter().for_each(|digest| hasher.update(&digest.to_le_bytes()));
        hasher.finalize()
    }

    pub(super) fn update_view(&mut self, seat: SeatId) {
        self.views.update(self.seats.viewer(seat), &self.entities);
    }

    pub(super) fn record_hitboxes(&mut self) {
        self.rewind.record(self.clock.tick(), &mut self.entities);
    }

    pub(super) fn hit_test(&self) -> HitTest<'_> {
        let Self { clock, entities, level, rewind, .. } = self;
        HitTest { clock: *clock, entities, level, terrain: self.map(), rewind }
    }

    /// Applies the position that came with a seat's command, if it passes the check.
    pub(super) fn move_by_client(&mut self, seat: SeatId, placement: wire::Placement) {
        let controller = self.seats.controller(seat);
        let Some(entity) = controller.entity().and_then(|id| self.entities.get(id)) else { return };
        let (id, from, seconds) = (entity.id(), entity.footing(), self.clock.step());
        let checked =
            controller.check_move(entity.position().into(), placement, &self.level, seconds);
        let (Some(to), terrain) = (checked, &self.ground.terrain) else { return };
        let footing = from.step(terrain, to, controller.stride(seconds)).unwrap_or_else(|| {
            controller.overrule();
            from.slide(terrain, to)
        });
        self.relocate(id, footing, false);
        self.turn(id, placement.facing);
    }

    fn insert(&mut self, state: State, relevance: Relevance) -> EntityId {
        let id = self.entities.insert(state, self.clock.tick());
        if let Some((layout, (_, entity))) =
            self.fields.layout(state.kind()).zip(self.entities.get_mut(id))
        {
            entity.named = Some(Box::new(NamedState::new(layout.clone())));
        }
        self.set_relevance(id, relevance);
        id
    }

    /// These are added before they are needed, since a new entity's id would show others when a
    /// private field was first set.
    fn add_holders_for(&mut self, seat: SeatId) {
        self.add_holder(Holder::Side(self.player(seat).side));
        self.add_holder(Holder::Seat(seat));
    }

    /// A team keeps its score while it has no seat. But in a game with a new side for each newcomer,
    /// the oldest of many such sides has to go.
    fn forget_an_empty_side(&mut self) {
        let has_seat = |side| self.seats().any(|seat| self.player(seat).side == side);
        let empty = Vec::from_iter(self.fields.sides().filter(|&(side, _)| !has_seat(side)));
        if empty.len() > EMPTY_SIDES
            && let Some(&(side, entity)) = empty.iter().min_by_key(|(_, entity)| entity)
        {
            self.fields.remove_holder(Holder::Side(side));
            self.despawn(entity);
        }
    }

    /// The room's fields are kept in entities, and so reach the clients as any others do.
    fn add_holder(&mut self, holder: Holder) {
        let (owner, side, relevance) = match holder {
            _ if !self.fields.lacks_entity(holder) => return,
            Holder::Seat(seat) => (Some(seat), None, Relevance::Private),
            Holder::Side(side) => (None, Some(side), Relevance::Private),
            _ => (None, None, Relevance::Always),
        };
        let entity = self.insert(State::new(ROOM_KIND, owner, side), relevance);
        self.fields.add_holder(holder, entity);
    }

    #[inline]
    fn try_set<T: FieldValue>(
        &mut self,
        holder: Holder,
        field: Field<T>,
        value: T,
    ) -> Result<(), StateError> {
        // A side may have no seat yet.
        if let Holder::Side(_) = holder {
            self.add_holder(holder);
        }
        let entity =
            self.fields.entity_of(holder).and_then(|id| Some(self.entities.get_mut(id)?.1));
        self.fields.set((holder, entity), field.spec, value, self.clock.tick())
    }

    fn move_by_rules(&mut self, id: EntityId, position: Position, jumps: bool) -> bool {
        let Some((entity, to)) = self.entity(id).zip(self.level.point_inside(position)) else {
            return false;
        };
        let footing = match entity.footing() {
            Footing { place: Some(_), .. } if jumps => Footing::landing(self.map(), to),
            from => from.slide(self.map(), to),
        };
        self.halt(id);
        self.overrule(id, footing, jumps);
        true
    }

    /// Moves an entity, and corrects its client if that moves it.
    pub(super) fn overrule(&mut self, id: EntityId, to: Footing, jumps: bool) {
        let controller = self.entity(id).and_then(|entity| entity.controller);
        let overruled = controller.is_some_and(|seat| self.seats.controller(seat).overrule());
        self.relocate(id, to, jumps || overruled);
    }

    fn relocate(&mut self, id: EntityId, to: Footing, jumps: bool) {
        if let Some(entity) = self.entities.relocate(id, to, jumps, self.clock.tick()) {
            self.rewind.note_move(entity);
        }
    }
}
