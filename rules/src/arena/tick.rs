//! One tick of an arena, from its record to the new views. This is the only place that calls an
//! arena's rules, and live rooms, replays and trials all come through it, which is why they agree.

use tickshard_proto::wire::{self, EndReason};

use super::ArenaRules;
use super::bullets::Flight;
use super::command::Command;
use super::entity::Entity;
use super::paths::navigate;
use super::seats::Player;
use super::state::Arena;
use super::views::ViewChange;
use crate::SeatId;
use crate::backend::exchange::{CallReply, Callback, call_reply};

/// Why an arena has not taken a newcomer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The rules have [locked](Arena::set_locked) the room.
    Locked,
    /// The rules have [refused](ArenaRules::admit) this player, with this text.
    Refused(String),
}

/// Asks whether a newcomer may have a seat. This changes nothing, so the log need not have it.
pub(crate) fn admit(
    arena: &Arena,
    rules: &dyn ArenaRules,
    seating: &wire::Seating,
) -> Result<(), Refusal> {
    if arena.is_locked {
        return Err(Refusal::Locked);
    }
    let newcomer = Player::of_seating(seating);
    let replaces = seating.takes_over.then_some(SeatId(seating.seat as u16));
    rules.admit(arena, &newcomer, replaces).map_err(Refusal::Refused)
}

/// Seats a newcomer. This is the first part of the coming tick, and `run` is the rest.
pub(crate) fn seat(arena: &mut Arena, rules: &mut dyn ArenaRules, seating: &wire::Seating) {
    open(arena);
    let replaced = arena.seat_player(seating);
    rules.joined(arena, SeatId(seating.seat as u16), replaced.as_ref());
}

/// Tells the rules of an input from the backend, also as a first part of the coming tick. Only a
/// call has a reply.
pub(crate) fn deliver(
    arena: &mut Arena,
    rules: &mut dyn ArenaRules,
    input: &wire::BackendInput,
) -> Option<CallReply> {
    open(arena);
    match arena.exchange.receive(input)? {
        Callback::Stored(event) => rules.stored(arena, &event),
        Callback::NotStored(event, why) => rules.not_stored(arena, &event, why),
        Callback::Answered(question, answer) => rules.answered(arena, &question, answer),
        Callback::Called(kind, data) => return Some(call_reply(rules.called(arena, &kind, &data))),
        Callback::SettingsChanged => rules.settings_changed(arena),
    }
    None
}

pub(crate) fn run(arena: &mut Arena, rules: &mut dyn ArenaRules, record: &wire::ArenaTick) {
    open(arena);
    arena.clock.close_tick();
    for change in &record.presence {
        let seat = SeatId(change.seat as u16);
        arena.player_mut(seat).presence = change.presence();
        rules.presence(arena, seat, change.presence());
    }
    for applied in &record.commands {
        let Some(command) = Command::read(applied, arena.clock) else { continue };
        if let Some(placement) = applied.command.as_ref().and_then(|command| command.placement) {
            arena.move_by_client(command.seat, placement);
        }
        rules.command(arena, &command);
    }
    rules.tick(arena);
    navigate(arena, rules);
    // Bullets fly against this tick's positions, so those are recorded first. If the rules are then
    // called again, they may move something, and the positions are recorded once more.
    arena.record_hitboxes();
    if fly_bullets(arena, rules) | decide_contests(arena, rules) {
        arena.record_hitboxes();
    }
    if record.ending() != EndReason::Unknown && arena.outcome.result.is_none() {
        rules.ending(arena, record.ending());
    }
    update_views(arena, rules);
}

pub(crate) fn open(arena: &mut Arena) {
    if arena.clock.open_tick() {
        arena.rewind.begin_tick();
    }
}

/// Returns whether the rules were told of any impact.
fn fly_bullets(arena: &mut Arena, rules: &mut dyn ArenaRules) -> bool {
    let (mut bullets, mut any) = (std::mem::take(&mut arena.bullets), false);
    bullets.retain_mut(|bullet| {
        match bullet.fly(arena.hit_test()) {
            Flight::At(position) if arena.move_to(bullet.id(), position) => return true,
            Flight::At(_) | Flight::Expired => {}
            Flight::Hit { shooter, hit } => {
                any = true;
                rules.impact(arena, bullet.id(), shooter, hit);
            }
        }
        arena.despawn(bullet.id());
        false
    });
    // The rules may have launched more bullets at an impact.
    bullets.append(&mut arena.bullets);
    arena.bullets = bullets;
    any
}

/// Returns whether the rules were told of any winner.
fn decide_contests(arena: &mut Arena, rules: &mut dyn ArenaRules) -> bool {
    let (tick, mut any) = (arena.clock.tick(), false);
    for contest in arena.claims.take_closed(tick) {
        let winner = contest.winner(&arena.entities);
        arena.events.extend(contest.answers(winner, tick));
        if let Some((winner, (_, object))) = winner.zip(arena.entities.get_mut(contest.object)) {
            (object.claimed_at, any) = (tick, true);
            rules.claimed(arena, contest.object, winner);
        }
    }
    any
}

fn update_views(arena: &mut Arena, rules: &mut dyn ArenaRules) {
    for seat in arena.seats() {
        arena.update_view(seat);
        while let Some(change) = arena.views.next_change() {
            match change {
                ViewChange::Entered(entity)
                    if arena.entity(entity).is_some_and(Entity::is_holder) => {}
                ViewChange::Entered(entity) => rules.entered_view(arena, seat, entity),
                ViewChange::Exited(entity) => rules.exited_view(arena, seat, entity),
            }
        }
    }
}
