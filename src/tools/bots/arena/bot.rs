//! A bot in capture the flag, for as long as it has one client. Like a person, it plays by what its
//! screen shows.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec2;
use tickshard_client::arena::{
    ArenaClient, ClaimOutcome, Command, CommandId, EndReason, Entity, Event,
};
use tickshard_proto::{EntityId, Time};

use super::checker::{ArenaChecker, ArenaTotals, ContestedClaim, Observation};
use super::pitch::Pitch;
use crate::rules::Position;
use crate::rules::arena::Field;
use crate::tools::bots::rooms::BotStatus;
use crate::tools::demo::flags::RESPAWN;
use crate::tools::demo::flags::brain::{Brain, Thing};
use crate::tools::demo::flags::game::*;

/// A bot checks everything in its view once in this many ticks, and its own entity in every tick.
const CHECK_TICKS: usize = 5;
/// A bot reads its screen once in this many ticks, and whenever it shoots. That is much of a bot's
/// CPU time.
const SCAN_TICKS: usize = 4;
/// A command is remembered for this long, since the events about it can be delayed.
const COMMAND_RETENTION: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BotGoal {
    Wait,
    Fight,
    VoteToEnd,
}

/// A command that the bot has sent, and what it expects of it.
struct SentCommand {
    id: CommandId,
    made: Time,
    answered_in: Option<Duration>,
    /// Where the command should put the bot. It is `None` if that cannot be predicted, as after a
    /// death.
    predicted: Option<Vec2>,
    /// If the command is a shot, this is whom it hit on the bot's screen, if anyone.
    shot: Option<Option<EntityId>>,
}

pub struct ArenaBot {
    /// What the bot's last command was.
    pub controls: Controls,
    brain: Brain,
    status: BotStatus,
    rejoined_at: Option<Time>,
    ticks: usize,
    /// The commands of the last few seconds, oldest first. With many bots, only its ends are in the cache.
    sent: VecDeque<SentCommand>,
    /// The room's time at which the bot last saw its own fighter.
    own_seen_at: Duration,
    /// No prediction holds until the commands before this one have settled.
    predicts_from: CommandId,
    things: Vec<Thing>,
}

impl ArenaBot {
    pub fn new(seat: usize, seed: u32, rejoined_at: Option<Time>) -> Self {
        Self {
            controls: Controls::default(),
            brain: Brain::new(seed, seat / 2),
            status: BotStatus::Joining,
            rejoined_at,
            ticks: seat,
            sent: VecDeque::new(),
            own_seen_at: Duration::ZERO,
            predicts_from: CommandId(0),
            things: Vec::new(),
        }
    }

    /// Handles the client's events. An error says how the room ended unexpectedly.
    pub fn poll(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        checker: &mut ArenaChecker,
        totals: &mut ArenaTotals,
    ) -> Result<BotStatus, String> {
        let mut mispredicted = self.settle_commands(now, client);
        while let Some(event) = client.next_event() {
            match event {
                Event::Joined { .. } => client.ready(&[]).expect("a small first record fits"),
                Event::Arrived => {
                    self.status = BotStatus::Playing;
                    self.rejoined_at.inspect(|&since| totals.rejoins.record(now - since));
                }
                Event::Game { kind: SHOT, data, .. } => self.on_shot_result(&data, totals),
                Event::Game { kind: CAPTURE, .. } => {
                    totals.captures += u64::from(client.seat().0 == 0)
                }
                Event::Claim { command, object, outcome, contest: Some(decided), .. }
                    if outcome != ClaimOutcome::Late =>
                {
                    if let Some(sent) = self.sent.iter().find(|sent| sent.id == command) {
                        let answered_in = sent.answered_in.unwrap_or(Duration::MAX);
                        let (made, won) = (sent.made, outcome == ClaimOutcome::Won);
                        checker.on_claim(
                            object,
                            decided,
                            ContestedClaim { made, answered_in, won },
                        );
                    }
                }
                Event::CommandsDropped { first, count, .. } => {
                    self.predicts_from = self.predicts_from.max(CommandId(first.0 + count));
                    totals.commands_dropped += count;
                    // Every prediction so far assumed that these commands would be applied.
                    mispredicted = None;
                    self.sent.iter_mut().for_each(|sent| sent.predicted = None);
                }
                Event::Ended { reason: EndReason::Finished, .. } => self.status = BotStatus::Ended,
                Event::Ended { reason, detail, .. } => {
                    return Err(format!("was ended: {reason:?}, {detail:?}"));
                }
                _ => {}
            }
        }
        if let Some(problem) = mispredicted {
            let problem = format!("seat {} {problem}", client.seat());
            checker.on_misprediction(client.newest_tick(), problem);
        }
        Ok(self.status)
    }

    pub fn tick(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        goal: BotGoal,
        checker: &mut ArenaChecker,
        totals: &mut ArenaTotals,
    ) {
        for _ in 0..client.advance(now) {
            self.ticks += 1;
            if goal == BotGoal::Fight {
                self.check_view(client, checker, totals);
            }
            self.send_command(now, client, goal, checker, totals);
        }
        let is_old =
            |sent: &SentCommand| sent.answered_in.is_some() && now - sent.made > COMMAND_RETENTION;
        while self.sent.front().is_some_and(is_old) {
            self.sent.pop_front();
        }
    }

    /// Takes the shots that were still unanswered out of the totals, since they may never have
    /// arrived.
    pub fn vanish(&self, totals: &mut ArenaTotals) {
        let unanswered = self.sent.iter().filter(|sent| sent.answered_in.is_none());
        for shot in unanswered.filter_map(|sent| sent.shot) {
            totals.shots -= 1;
            totals.on_target -= u64::from(shot.is_some());
        }
    }

    fn send_command(
        &mut self,
        now: Time,
        client: &mut ArenaClient,
        goal: BotGoal,
        checker: &ArenaChecker,
        totals: &mut ArenaTotals,
    ) {
        let walk = |at: Position, controls: Controls| {
            checker.pitch.walk(at, controls.stride(checker.step))
        };
        let own = client.predict(|own, data| {
            own.position = walk(own.position, Controls::read(data).unwrap_or_default());
        });
        let me = own.as_ref().and_then(thing);
        let controls = match (goal, me.zip(own)) {
            (BotGoal::VoteToEnd, _) => {
                Controls { action: Action::VoteToEnd, ..Controls::default() }
            }
            (BotGoal::Fight, Some((me, own))) => {
                let is_scan_due =
                    self.ticks.is_multiple_of(SCAN_TICKS) || self.brain.has_just_reloaded();
                if is_scan_due {
                    self.scan(client);
                }
                let controls = self.brain.think(
                    checker.pitch.ground(),
                    me,
                    field(&own, ROCKETS),
                    &self.things,
                );
                if let Some(ends) = self.brain.take_wanted_path() {
                    self.brain.follow(&checker.pitch.path(ends));
                }
                if controls.action == Action::Rifle && !is_scan_due {
                    self.scan(client);
                }
                controls
            }
            _ => Controls::default(),
        };
        let predicted = me.map(|me| flat(walk(me.position(), controls)));
        let shooter = me.zip(predicted).filter(|_| controls.action == Action::Rifle);
        let shot = shooter.map(|(me, at)| {
            self.first_in_line(&checker.pitch, Thing { at, ..me }, controls.direction())
        });

        self.controls = controls;
        let data = controls.write();
        let command = shot.flatten().into_iter().fold(Command::new(&data), Command::hitting);
        if let Ok(id) = client.send_command(command) {
            totals.shots += u64::from(shot.is_some());
            totals.on_target += u64::from(shot.flatten().is_some());
            totals.claims += u64::from(matches!(controls.action, Action::Grab(_)));
            // The rules may play a newcomer's fighter until they get its first command.
            if self.sent.is_empty() {
                self.predicts_from = self.predicts_from.max(CommandId(id.0 + 1));
            }
            // The event about dropped commands can come before the snapshot that takes them out of
            // the prediction.
            let predicted = predicted.filter(|_| client.next_unsettled() >= self.predicts_from);
            self.sent.push_back(SentCommand { id, made: now, answered_in: None, predicted, shot });
        }
    }

    fn scan(&mut self, client: &ArenaClient) {
        self.things.clear();
        self.things.extend(client.entities().filter_map(|entity| thing(&entity)));
    }

    /// The enemy that a rifle shot hits on this bot's screen. Apart from the walls, it shares no code
    /// with the server's hit test, so that each checks the other.
    fn first_in_line(&self, pitch: &Pitch, me: Thing, direction: Vec2) -> Option<EntityId> {
        let range = RANGE * pitch.reach(me.position(), direction * RANGE);
        let enemies =
            self.things.iter().filter(|thing| thing.kind == FIGHTER && thing.side != me.side);
        let hits = enemies.filter_map(|enemy| {
            let (along, beside) =
                (direction.dot(enemy.at - me.at), direction.perp_dot(enemy.at - me.at));
            let half_chord = (RADIUS * RADIUS - beside * beside).sqrt();
            (along + half_chord >= 0.0 && along - half_chord <= range)
                .then_some(((along - half_chord).max(0.0), enemy.id))
        });
        hits.min_by(|(left, _), (right, _)| left.total_cmp(right)).map(|(_, enemy)| enemy)
    }

    fn on_shot_result(&mut self, data: &[u8], totals: &mut ArenaTotals) {
        let (&[number, victim], _) = data.as_chunks() else { return };
        let [number, victim] = [number, victim].map(u32::from_le_bytes);
        let sent = self.sent.iter_mut().rfind(|sent| sent.id.0 as u32 == number);
        if let Some(seen) = sent.and_then(|sent| sent.shot.take()) {
            totals.registered += u64::from(seen == Some(EntityId(victim)));
            totals.false_hits += u64::from(victim != 0 && seen != Some(EntityId(victim)));
        }
    }

    /// Marks the commands that the newest snapshot reflects. If the position that was predicted for
    /// the last of them is wrong, it returns a description of that.
    fn settle_commands(&mut self, now: Time, client: &ArenaClient) -> Option<String> {
        let (unsettled, own) = (client.next_unsettled(), client.own());
        let unanswered = self.sent.iter().rev().take_while(|sent| sent.answered_in.is_none());
        let first = self.sent.len() - unanswered.count();
        // After a long enough gap in the snapshots, the bot may have died and respawned without
        // seeing it.
        let may_have_died = |own: Entity| {
            let unseen_for =
                own.time.saturating_sub(std::mem::replace(&mut self.own_seen_at, own.time));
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

    fn check_view(
        &self,
        client: &ArenaClient,
        checker: &mut ArenaChecker,
        totals: &mut ArenaTotals,
    ) {
        let Some(own) = client.own() else { return };
        checker.observe(own.id, observation(&own), totals);
        if !self.ticks.is_multiple_of(CHECK_TICKS) {
            return;
        }
        totals.max_view = totals.max_view.max(client.entities().count());
        let (seat, latest) = (client.seat(), |drawn: Entity| client.latest(drawn.id));
        for other in client.entities().filter_map(latest).filter(|other| other.id != own.id) {
            if field(&other, ROCKETS) != 0 || other.side != own.side && field(&other, HEALTH) != 0 {
                totals
                    .mismatches
                    .add(format_args!("seat {seat} was sent a private field of {other:?}"));
            }
            if let Some(held_until) = checker.observe(other.id, observation(&other), totals) {
                totals.ages.record(client.room_time().saturating_sub(held_until));
            }
        }
    }
}

fn field(entity: &Entity, field: Field) -> i32 {
    entity.fields[field.index()]
}

fn thing(entity: &Entity) -> Option<Thing> {
    Thing::new(entity.id, entity.kind, entity.side, entity.position, |key| field(entity, key))
}

fn observation(entity: &Entity) -> Observation {
    let [alive, carrier, taken, score] =
        [ALIVE, CARRIER, TAKEN, SCORE].map(|key| field(entity, key));
    let public_values =
        [entity.kind as i32, entity.facing.to_bits() as i32, alive, carrier, taken, score];
    Observation { time: entity.time, position: entity.position, public_values }
}
