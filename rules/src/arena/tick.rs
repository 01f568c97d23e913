//! One tick of an arena, from its record to the new views. This is the only place that calls an
//! arena's rules, and live rooms, replays and trials all come through it, which is why they agree.

use tickshard_proto::wire;

use super::ArenaRules;
use super::bullets::Flight;
use super::command::Command;
use super::state::Arena;
use super::views::ViewChange;
use crate::SeatId;

pub(crate) fn run(arena: &mut Arena, rules: &mut dyn ArenaRules, record: &wire::ArenaTick) {
    arena.clock.advance();
    arena.rewind.begin_tick();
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
    // Bullets fly against this tick's positions, so those are recorded first. If the rules are then
    // called again, they may move something, and the positions are recorded once more.
    arena.record_hitboxes();
    if fly_bullets(arena, rules) | decide_contests(arena, rules) {
        arena.record_hitboxes();
    }
    update_views(arena, rules);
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
        while let Some(change) = arena.views.next_change(seat) {
            match change {
                ViewChange::Entered(entity) => rules.entered_view(arena, seat, entity),
                ViewChange::Exited(entity) => rules.exited_view(arena, seat, entity),
            }
        }
    }
}
