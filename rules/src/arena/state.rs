//! The arena that rules are given: every call that they can make, each passed to the part that
//! holds the state for it.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::moves::{Facing, Point, hundredths};
use tickshard_proto::snapshot::State;
use tickshard_proto::wire::{self, arena_event};
use tickshard_space::{Level, Rect, is_within};

use super::bullets::Bullet;
use super::claims::{self, Claims};
use super::clock::Clock;
use super::command::Act;
use super::control::Movement;
use super::entities::Entities;
use super::entity::{Access, Entity, Field, Relevance, Spawn};
use super::hits::{Hit, HitFilter, HitTest, Targets};
use super::random::Random;
use super::rewind::Rewind;
use super::seats::{Player, Seats};
use super::shape::Shape;
use super::views::{SeatView, SeatViews, SpatialIndex};
use crate::{EntityId, Position, SeatId};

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
    pub(crate) clock: Clock,
    random: Random,
    seats: Seats,
    level: Level,
    pub(super) entities: Entities,
    pub(super) views: SeatViews,
    pub(super) rewind: Rewind,
    attacker_first: bool,
    pub(super) bullets: Vec<Bullet>,
    pub(super) claims: Claims,
    /// The events that the room has yet to take, each with the seat that is to get it.
    pub(crate) events: Vec<(SeatId, arena_event::Body)>,
    pub(crate) result: Option<Bytes>,
}

impl Arena {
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

    /// Every seat of the room, in order.
    pub fn seats(&self) -> impl ExactSizeIterator<Item = SeatId> + use<> {
        self.seats.ids()
    }

    /// Who has a seat.
    pub fn player(&self, seat: SeatId) -> &Player {
        self.seats.player(seat)
    }

    /// Keeps entities within a box. Until this is called, the box reaches 100,000 units each way.
    pub fn set_bounds(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        self.level.set_bounds([low.into(), high.into()]);
    }

    /// Adds a box that stops shots, bullets, claims and the clients that move themselves. It does
    /// not stop [`move_to`](Self::move_to), so the rules have to keep what they move out of it.
    pub fn add_wall(&mut self, low: impl Into<Position>, high: impl Into<Position>) {
        self.level.add_wall([low.into(), high.into()]);
    }

    /// Adds an entity, at the nearest point within the bounds. It panics at the 100,001st.
    pub fn spawn(&mut self, spawn: Spawn) -> EntityId {
        let side = spawn.side.or(spawn.owner.map(|seat| self.player(seat).side));
        let mut state = State::new(spawn.kind, spawn.owner, side);
        state.set_position(self.level.nearest(spawn.position));
        let id = self.entities.insert(state, self.clock.tick());
        self.set_shape(id, spawn.shape);
        self.set_relevance(id, spawn.relevance);
        id
    }

    /// Removes an entity.
    pub fn despawn(&mut self, id: EntityId) {
        let Some((slot, entity)) = self.entities.remove(id) else { return };
        self.views.note_relevance(slot, None);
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
        self.entities.oldest_first()
    }

    /// The entities within `radius` over the ground, oldest first.
    pub fn near(&self, centre: impl Into<Position>, radius: f32) -> Vec<&Entity> {
        let (mut found, radius) = (Vec::new(), hundredths(radius));
        let Some(centre) = Point::round(centre.into().into()) else { return found };
        self.entities.for_each_near(Rect::around(centre, radius), |_, entity| {
            found.extend(is_within(entity.point(), centre, radius).then_some(entity));
        });
        found.sort_unstable_by_key(|entity| entity.id());
        found
    }

    /// A field of an entity, or 0 if the entity is gone.
    pub fn get(&self, id: EntityId, field: Field) -> i32 {
        self.entity(id).map_or(0, |entity| entity.get(field))
    }

    /// Sets a field of an entity. The `field` also decides who is sent it from now on.
    pub fn set(&mut self, id: EntityId, field: Field, value: i32) {
        if let Some((_, entity)) = self.entities.get_mut(id) {
            entity.set(field, value, self.clock.tick());
        }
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
    /// Returns false, and the entity stays, if the position is not finite or is out of bounds.
    pub fn move_to(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.move_by_rules(id, position.into(), false)
    }

    /// Like [`move_to`](Self::move_to), but neither clients nor a rewind see the entity anywhere on
    /// the way.
    pub fn teleport(&mut self, id: EntityId, position: impl Into<Position>) -> bool {
        self.move_by_rules(id, position.into(), true)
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
        if let Some((slot, entity)) = self.entities.get_mut(id) {
            entity.relevance = relevance;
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
        let Some(position) = self.entity(bullet).map(Entity::position) else { return };
        let lifetime = self.clock.subticks(lifetime.as_millis().try_into().unwrap_or(u32::MAX));
        let span = [act.seen, act.seen.saturating_add(lifetime)];
        let filter = HitFilter::new(act.by, Some(bullet), targets, &self.entities);
        self.bullets.push(Bullet::new(bullet, filter, position, velocity.into(), span));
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
        self.result.get_or_insert_with(|| Bytes::copy_from_slice(result));
    }

    // The rules cannot call the methods from here on.

    pub(crate) fn new(roster: &wire::Roster) -> Self {
        let setup = roster.arena.clone().unwrap_or_default();
        let (clock, views) = (Clock::new(roster.frame_hz), SeatViews::new(roster.seats.len()));
        Self {
            clock,
            random: Random::new(setup.seed),
            seats: Seats::new(&roster.seats),
            level: Level::default(),
            entities: Entities::new(views.new_index(SpatialIndex::Grid)),
            views,
            rewind: Rewind::new(clock.subticks(setup.rewind_ms)),
            attacker_first: setup.attacker_first,
            bullets: Vec::new(),
            claims: Claims::new(clock.subticks(setup.claim_window_ms)),
            events: Vec::new(),
            result: None,
        }
    }

    /// Makes the rules, and records what they spawned, so that a shot in the first tick can hit it.
    pub(crate) fn set_up<R>(&mut self, make: impl FnOnce(&mut Self) -> R) -> R {
        let rules = make(self);
        self.record_hitboxes();
        rules
    }

    pub(crate) fn player_mut(&mut self, seat: SeatId) -> &mut Player {
        self.seats.player_mut(seat)
    }

    #[inline]
    pub(crate) fn seat_view(&self, seat: SeatId) -> SeatView<'_> {
        self.views.of(self.seats.viewer(seat), &self.entities)
    }

    /// Stored replays hold this checksum, so what goes into it must not change.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.random.state().to_le_bytes());
        for entity in self.entities() {
            hasher.update(&entity.id().0.to_le_bytes());
            hasher.update(entity.state_for(Access::Owner).0.map(i32::to_le_bytes).as_flattened());
        }
        hasher.update(self.result.as_deref().unwrap_or_default());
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
        HitTest { clock: *clock, entities, level, rewind }
    }

    /// Applies the position that came with a seat's command, if it passes the check.
    pub(super) fn move_by_client(&mut self, seat: SeatId, placement: wire::Placement) {
        let controller = self.seats.controller(seat);
        let Some(entity) = controller.entity().and_then(|id| self.entities.get(id)) else { return };
        let (id, from) = (entity.id(), entity.position().into());
        if let Some(to) = controller.check_move(from, placement, &self.level, self.clock.step()) {
            self.relocate(id, to, false);
            self.turn(id, placement.facing);
        }
    }

    fn move_by_rules(&mut self, id: EntityId, position: Position, jumps: bool) -> bool {
        let Some((entity, to)) = self.entity(id).zip(self.level.point_inside(position)) else {
            return false;
        };
        let overruled =
            entity.controller.is_some_and(|seat| self.seats.controller(seat).overrule());
        self.relocate(id, to, jumps || overruled);
        true
    }

    fn relocate(&mut self, id: EntityId, to: Point, jumps: bool) {
        if let Some(entity) = self.entities.relocate(id, to, jumps, self.clock.tick()) {
            self.rewind.note_move(entity);
        }
    }
}
