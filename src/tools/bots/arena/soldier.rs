//! One life of a bot in capture the flag. It plays by what is on its screen, as a person does.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec2;
use tickshard_client::arena::{
    ArenaClient, ClaimOutcome, Command, CommandId, EndReason, Entity, Event,
};
use tickshard_proto::{EntityId, Time};

use super::ledger::{Claim, Ledger, Sighting, Totals};
use crate::rules::arena::Field;
use crate::tools::bots::rooms::Standing;
use crate::tools::demo::flags::RESPAWN;
use crate::tools::demo::flags::brain::{Brain, Thing};
use crate::tools::demo::flags::game::*;

/// A bot checks all that it sees in one tick of so many, and itself in every one.
const AUDIT_TICKS: usize = 5;
/// It looks at its screen in one tick of so many, and whenever it shoots. Looking is much of its cost.
const GLANCE_TICKS: usize = 4;
/// A command is remembered for this long, since events about it can be held up.
const MEMORY: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orders {
    Hold,
    Fight,
    End,
}

/// A command that the bot is waiting to hear of.
struct Sent {
    id: CommandId,
    made: Time,
    answered_in: Option<Duration>,
    /// Where it should put the bot, unless that has died since.
    predicted: Option<Vec2>,
    /// For a shot: whom it hit on the screen, if anyone.
    shot: Option<Option<EntityId>>,
}

pub struct Soldier {
    brain: Brain,
    standing: Standing,
    returned: Option<Time>,
    ticks: usize,
    /// The last few seconds'.
    sent: VecDeque<Sent>,
    /// The room's time at which it last saw its own fighter.
    saw_itself: Duration,
    /// The command after the last that the room has dropped.
    dropped_until: CommandId,
    things: Vec<Thing>,
}

impl Soldier {
    pub fn new(seat: usize, seed: u32, returned: Option<Time>) -> Self {
        Self {
            brain: Brain::new(seed, seat / 2),
            standing: Standing::Joining,
            returned,
            ticks: seat,
            sent: VecDeque::new(),
            saw_itself: Duration::ZERO,
            dropped_until: CommandId(0),
            things: Vec::new(),
        }
    }

    pub fn listen(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        ledger: &mut Ledger,
        totals: &mut Totals,
    ) -> Result<Standing, String> {
        let mut mispredicted = self.settle_commands(now, client);
        while let Some(event) = client.next_event() {
            match event {
                Event::Joined { .. } => client.ready(&[]).expect("a small first record fits"),
                Event::Arrived => {
                    self.standing = Standing::Playing;
                    self.returned
                        .into_iter()
                        .for_each(|returned| totals.rejoins.record(now - returned));
                }
                Event::Game { kind: SHOT, data, .. } => self.hear_of_shot(&data, totals),
                Event::Game { kind: CAPTURE, .. } => {
                    totals.captures += u64::from(client.seat().0 == 0)
                }
                Event::Claim { command, object, outcome, contest: Some(decided), .. }
                    if outcome != ClaimOutcome::Late =>
                {
                    if let Some(sent) = self.sent.iter().find(|sent| sent.id == command) {
                        let (answered_in, won) = (
                            sent.answered_in.unwrap_or(Duration::MAX),
                            outcome == ClaimOutcome::Won,
                        );
                        ledger.claimed(
                            object,
                            decided,
                            Claim { made: sent.made, answered_in, won },
                        );
                    }
                }
                Event::CommandsDropped { first, count, .. } => {
                    self.dropped_until = self.dropped_until.max(CommandId(first.0 + count));
                    totals.commands_dropped += count;
                    // Every prediction so far counted on them.
                    mispredicted = None;
                    self.sent.iter_mut().for_each(|sent| sent.predicted = None);
                }
                Event::Ended { reason: EndReason::Finished, .. } => self.standing = Standing::Ended,
                Event::Ended { reason, detail, .. } => {
                    return Err(format!("was ended: {reason:?}, {detail:?}"));
                }
                _ => {}
            }
        }
        if let Some(problem) = mispredicted {
            totals.mismatches.add(format_args!("seat {} {problem}", client.seat()));
        }
        Ok(self.standing)
    }

    pub fn tick(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        orders: Orders,
        ledger: &mut Ledger,
        totals: &mut Totals,
    ) {
        for _ in 0..client.advance(now) {
            self.ticks += 1;
            if orders == Orders::Fight {
                self.audit(client, ledger, totals);
            }
            self.command(now, client, orders, ledger, totals);
        }
        self.sent.drain(
            ..self
                .sent
                .partition_point(|sent| sent.answered_in.is_some() && now - sent.made > MEMORY),
        );
    }

    /// What it had not heard of when it vanished counts for nothing.
    pub fn vanish(&self, totals: &mut Totals) {
        for shot in
            self.sent.iter().filter(|sent| sent.answered_in.is_none()).filter_map(|sent| sent.shot)
        {
            totals.shots -= 1;
            totals.on_target -= u64::from(shot.is_some());
        }
    }

    fn command(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        orders: Orders,
        ledger: &Ledger,
        totals: &mut Totals,
    ) {
        let walk = |at: Vec2, controls: Controls| ledger.map.walk(at, controls, ledger.step);
        let own = client.predict(|own, data| {
            own.position =
                upright(walk(flat(own.position), Controls::read(data).unwrap_or_default()));
        });
        let me = own.as_ref().and_then(thing);
        let controls = match (orders, me.zip(own)) {
            (Orders::End, _) => Controls { action: Action::VoteToEnd, ..Controls::default() },
            (Orders::Fight, Some((me, own))) => {
                let glances =
                    self.ticks.is_multiple_of(GLANCE_TICKS) || self.brain.has_just_reloaded();
                if glances {
                    self.look(client);
                }
                let controls =
                    self.brain.think(&ledger.map, me, field(&own, ROCKETS), &self.things);
                if controls.action == Action::Rifle && !glances {
                    self.look(client);
                }
                controls
            }
            _ => Controls::default(),
        };
        let predicted = me.map(|me| walk(me.at, controls));
        let shooter = me.zip(predicted).filter(|_| controls.action == Action::Rifle);
        let shot = shooter.map(|(me, at)| {
            self.first_in_line(&ledger.map, Thing { at, ..me }, controls.direction())
        });

        let data = controls.write();
        let command = shot.flatten().into_iter().fold(Command::new(&data), Command::hitting);
        if let Ok(id) = client.send_command(command) {
            totals.shots += u64::from(shot.is_some());
            totals.on_target += u64::from(shot.flatten().is_some());
            totals.claims += u64::from(matches!(controls.action, Action::Grab(_)));
            // The word of dropped commands can come before the snapshot that takes them out of the prediction.
            let predicted = predicted.filter(|_| client.next_unsettled() >= self.dropped_until);
            self.sent.push_back(Sent { id, made: now, answered_in: None, predicted, shot });
        }
    }

    fn look(&mut self, client: &ArenaClient) {
        self.things.clear();
        self.things.extend(client.entities().filter_map(|entity| thing(&entity)));
    }

    /// The enemy that a rifle shot hits on this bot's screen. It shares no code with the server's test.
    fn first_in_line(&self, map: &Map, me: Thing, way: Vec2) -> Option<EntityId> {
        let range =
            RANGE * map.first_wall(me.at, me.at + way * RANGE, 0.0).map_or(1.0, |wall| wall.0);
        let enemies = self.things.iter().filter(|it| it.kind == FIGHTER && it.side != me.side);
        let hits = enemies.filter_map(|enemy| {
            let (along, beside) = (way.dot(enemy.at - me.at), way.perp_dot(enemy.at - me.at));
            let half_chord = (RADIUS * RADIUS - beside * beside).sqrt();
            (along + half_chord >= 0.0 && along - half_chord <= range)
                .then_some(((along - half_chord).max(0.0), enemy.id))
        });
        hits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|hit| hit.1)
    }

    fn hear_of_shot(&mut self, data: &[u8], totals: &mut Totals) {
        let (&[number, victim], _) = data.as_chunks() else { return };
        let [number, victim] = [number, victim].map(u32::from_le_bytes);
        let sent = self.sent.iter_mut().rfind(|sent| sent.id.0 as u32 == number);
        if let Some(seen) = sent.and_then(|sent| sent.shot.take()) {
            totals.registered += u64::from(seen == Some(EntityId(victim)));
            totals.false_hits += u64::from(victim != 0 && seen != Some(EntityId(victim)));
        }
    }

    /// Notes the commands that the room has now had, and says how the last one's prediction was wrong, if it was.
    fn settle_commands(&mut self, now: Time, client: &ArenaClient) -> Option<String> {
        let (unsettled, own) = (client.next_unsettled(), client.own());
        let first = self.sent.partition_point(|sent| sent.answered_in.is_some());
        // After a long enough gap it may have died and been put elsewhere, unseen.
        let may_have_died = |own: Entity| {
            let unseen_for =
                own.time.saturating_sub(std::mem::replace(&mut self.saw_itself, own.time));
            field(&own, ALIVE) == 0 || unseen_for >= RESPAWN
        };
        if own.is_some_and(may_have_died) {
            self.sent.range_mut(first..).for_each(|sent| sent.predicted = None);
        }
        let settled = self.sent.range_mut(first..).take_while(|sent| sent.id < unsettled);
        settled.for_each(|sent| sent.answered_in = Some(now - sent.made));
        let last = self.sent.range(first..).find(|sent| sent.id.0 + 1 == unsettled.0)?;
        let (predicted, at) = (last.predicted?, flat(own?.position));
        (predicted != at)
            .then(|| format!("predicted {predicted} for command {}, and is at {at}", last.id.0))
    }

    fn audit(&self, client: &ArenaClient, ledger: &mut Ledger, totals: &mut Totals) {
        let Some(own) = client.own() else { return };
        ledger.note(own.id, sighting(&own), totals);
        if !self.ticks.is_multiple_of(AUDIT_TICKS) {
            return;
        }
        totals.max_view = totals.max_view.max(client.entities().count());
        for other in
            client.entities().filter_map(|it| client.latest(it.id)).filter(|it| it.id != own.id)
        {
            if field(&other, ROCKETS) != 0 || other.side != own.side && field(&other, HEALTH) != 0 {
                totals.mismatches.add(format_args!(
                    "seat {} was sent a private field of {other:?}",
                    client.seat()
                ));
            }
            if let Some(held_until) = ledger.note(other.id, sighting(&other), totals) {
                totals.ages.record(client.room_time().saturating_sub(held_until));
            }
        }
    }
}

fn field(entity: &Entity, field: Field) -> i32 {
    entity.fields[field.index()]
}

fn thing(entity: &Entity) -> Option<Thing> {
    Thing::new(entity.id, entity.kind, entity.side, entity.position, |it| field(entity, it))
}

fn sighting(entity: &Entity) -> Sighting {
    let [alive, carrier, taken, score] = [ALIVE, CARRIER, TAKEN, SCORE].map(|it| field(entity, it));
    let rest = [entity.kind as i32, entity.facing.to_bits() as i32, alive, carrier, taken, score];
    Sighting { time: entity.time, position: entity.position, rest }
}
