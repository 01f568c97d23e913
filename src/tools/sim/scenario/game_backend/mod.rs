//! The backend that the rules talk to. It is slow, fails, and answers twice. It also calls the rules
//! and reloads their settings and the scripts.

mod talker;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use tickshard_proto::{InstanceId, RoomId, Time};

use super::outcome::CheckResult;
use super::room_backend::Replies;
use crate::messages::CallId;
use crate::room::RulesCall;
use crate::rules::backend::BackendError;
use crate::tools::sim::Sim;
use crate::world::QuestionKey;
use crate::world::command::{Command, Reply};
pub use talker::{Remark, SharedLedger, Talker};

/// This is well over the world's `ask_timeout_ms`.
const SLOWEST_ANSWER_MS: u64 = 2500;

/// What the ledger calls the rules of the one arena that talks.
pub const ARENA_NAME: &str = "the arena";

pub fn scene_name(instance: InstanceId) -> String {
    format!("instance {instance}")
}

struct Answer {
    due: Time,
    key: QuestionKey,
    content: Result<String, BackendError>,
}

pub struct GameBackend {
    pub ledger: SharedLedger,
    arena: RoomId,
    answers: Vec<Answer>,
    /// The data of each call that has no reply yet.
    calls: Vec<(CallId, String)>,
    pub settings_version: u32,
    /// The data of every question so far.
    asked: BTreeSet<String>,
}

impl GameBackend {
    pub fn new(ledger: SharedLedger, arena: RoomId) -> Self {
        Self {
            ledger,
            arena,
            answers: Vec::new(),
            calls: Vec::new(),
            settings_version: 0,
            asked: BTreeSet::new(),
        }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        replies: &Replies,
        random: &mut Rng,
        is_chaos: bool,
    ) -> CheckResult {
        self.take_replies(replies)?;
        self.answer_questions(sim, random)?;
        match random.u32(..400) {
            0 if is_chaos => self.reload(sim),
            1..=8 if is_chaos => self.call(sim, random),
            _ => {}
        }
        self.check_ledger(sim)
    }

    /// The requests that were under way went with the process.
    pub fn on_restart(&mut self) {
        (self.answers, self.calls) = Default::default();
    }

    /// Checks that nobody waits for anything. That can hold only once things are quiet.
    pub fn check_settled(&self, sim: &Sim) -> CheckResult {
        let ledger = self.ledger.lock();
        let names = sim.instances().map(|open| open.instance.id).map(scene_name);
        for name in names.chain([ARENA_NAME.into()]) {
            let Some(rules) = ledger.running.get(&name) else { continue };
            if let Some(number) = rules.waiting.first() {
                return Err(format!("the rules of {name} heard no outcome of number {number}"));
            } else if rules.settings_version != u64::from(self.settings_version) {
                return Err(format!("the rules of {name} have old settings"));
            }
        }
        self.calls.first().map_or(Ok(()), |(_, data)| Err(format!("call {data} has no reply")))
    }

    fn answer_questions(&mut self, sim: &mut Sim, random: &mut Rng) -> CheckResult {
        while let Some(asked) = sim.world.poll_question() {
            if !self.asked.insert(asked.question.data.clone()) {
                return Err(format!("{} was asked twice", asked.question.data));
            }
            for _ in 0..random.u32(1..=2) {
                let slowest = if random.u32(..4) == 0 { SLOWEST_ANSWER_MS } else { 50 };
                let due = sim.now + Duration::from_millis(random.u64(..slowest));
                let content = match random.u32(..5) {
                    0 => Err(BackendError::Failed("the backend is down".into())),
                    _ => Ok(asked.question.data.clone()),
                };
                self.answers.push(Answer { due, key: asked.key, content });
            }
        }
        for answer in self.answers.extract_if(.., |answer| answer.due <= sim.now) {
            sim.world.handle_answer(answer.key, answer.content);
        }
        Ok(())
    }

    fn reload(&mut self, sim: &mut Sim) {
        self.settings_version += 1;
        sim.reload(&super::yard::config(self.settings_version));
    }

    fn call(&mut self, sim: &mut Sim, random: &mut Rng) {
        let data = random.u32(..).to_string();
        let call = RulesCall { kind: "echo".into(), data: data.clone() };
        let instances = Vec::from_iter(sim.instances().map(|open| open.instance.id));
        let command = match random.choice(instances).filter(|_| random.bool()) {
            Some(instance) => Command::CallScene(instance, call),
            None => Command::CallRoom(self.arena, call),
        };
        // Only a refusal comes at once.
        if sim.backend().send(command).is_none() {
            self.calls.push((sim.last_call, data));
        }
    }

    /// Any refusal may be right, since a scene may have no rules, or be closing.
    fn take_replies(&mut self, replies: &Replies) -> CheckResult {
        for (call, reply) in replies {
            let Some(at) = self.calls.iter().position(|(own, _)| own == call) else { continue };
            let (_, data) = self.calls.remove(at);
            if reply.is_ok() && !matches!(reply, Ok(Reply::Rules(json)) if json.0 == data) {
                return Err(format!("call {data} has a wrong reply"));
            }
        }
        Ok(())
    }

    fn check_ledger(&self, sim: &Sim) -> CheckResult {
        let mut ledger = self.ledger.lock();
        for event in ledger.told_stored.drain(..) {
            let stored = sim.store.game_events.get(&event.key).map(|stored| &stored.content.data);
            if stored != Some(&event.data.to_string()) {
                return Err(format!("rules were told that {event:?} is stored, and it is not"));
            }
        }
        ledger.problem.take().map_or(Ok(()), Err)
    }
}
