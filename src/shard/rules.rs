//! Calling a scene's rules, and passing on what they order.

use std::time::Duration;

use tickshard_proto::wire::{self, Reason, Refusal, post::Audience};
use tickshard_proto::{InstanceId, NpcId, PlayerId, SceneId, Time};

use super::Shard;
use super::scenes::{SceneKey, Standing};
use crate::base::stats::Fault;
use crate::base::timing::TICK_HZ;
use crate::messages::{BACKLOG, ToWorld};
use crate::rules::scene::{Message, Order, Passage, Scene, SceneContext, SceneRules};
use crate::rules::{Trouble, guarded};

/// The answer in place of rules that have panicked, since a failure never grants what was asked.
const CLOSING: &str = "the scene is closing";

/// The rules of one instance, until they panic.
pub struct RunningRules {
    /// `None` only while they are made.
    rules: Option<Box<dyn SceneRules>>,
    context: SceneContext,
}

impl Shard {
    pub(super) fn start_rules(&mut self, now: Time, key: SceneKey, name: &str) {
        let (make, hosted) = (self.rules.scenes[name].clone(), &mut self.scenes[key]);
        let seed = u64::from_le_bytes(self.rooms.endpoint.entropy.bytes());
        let context = SceneContext::new(now, hosted.instance.zone, hosted.instance.scene, seed);
        hosted.running = Some(Box::new(RunningRules { rules: None, context }));
        self.call_rules(now, key, |rules, scene| *rules = Some(make(scene)));
    }

    /// Calls a scene's rules, if it has any. `None` too if they panic.
    pub(super) fn consult<T>(
        &mut self,
        now: Time,
        key: SceneKey,
        call: impl FnOnce(&mut dyn SceneRules, &mut Scene<'_>) -> T,
    ) -> Option<T> {
        let mut answer = None;
        self.call_rules(now, key, |rules, scene| {
            answer = rules.as_deref_mut().map(|rules| call(rules, scene))
        });
        answer
    }

    /// The same for a call that one player has caused.
    pub(super) fn consult_about<T>(
        &mut self,
        now: Time,
        at: Standing,
        call: impl FnOnce(&mut dyn SceneRules, &mut Scene<'_>, PlayerId) -> T,
    ) -> Option<T> {
        self.consult(now, at.scene, |rules, scene| {
            scene.context.subject = Some(at.identity.player);
            call(rules, scene, at.identity.player)
        })
    }

    /// Takes a player's message as far as its limits and the rules let it go.
    pub(super) fn post(
        &mut self,
        now: Time,
        at: Standing,
        post: wire::Post,
    ) -> Result<(), Refusal> {
        let hosted = &mut self.scenes[at.scene];
        hosted.scene.charge_post(now, at.member, &post)?;
        if hosted.scene.settings().rules.is_some() {
            let (to, to_npc) = match post.audience {
                Some(Audience::Player(player)) => (Some(PlayerId(player)), None),
                Some(Audience::Npc(npc)) => (None, Some(NpcId(npc))),
                Some(Audience::Scene(_)) | None => (None, None),
            };
            let message = Message {
                sender: at.identity.player,
                to,
                to_npc,
                to_scene: matches!(post.audience, Some(Audience::Scene(true))),
                kind: post.kind,
                data: &post.data,
            };
            match self.consult_about(now, at, |rules, scene, _| rules.message(scene, &message)) {
                Some(Passage::Deliver) => {}
                Some(Passage::Keep) => {
                    self.scenes[at.scene].scene.send_receipt(at.member, post.number, None);
                    return Ok(());
                }
                Some(Passage::Veto(why)) => return Err(veto(&why)),
                None => return Err(veto(CLOSING)),
            }
        }
        self.scenes[at.scene].scene.post(now, at.member, post)
    }

    /// Asks the rules about a transfer that is not forced. If they veto it, the client is told.
    pub(super) fn may_go(&mut self, now: Time, at: Standing, to: Option<SceneId>) -> bool {
        let Some(veto) = to.and_then(|to| self.veto_of(now, at, to)) else { return true };
        self.resident(at).asking = false;
        self.refuse_transfer(now, at, veto);
        false
    }

    pub(super) fn veto_of(&mut self, now: Time, at: Standing, to: SceneId) -> Option<Refusal> {
        let answer =
            self.consult_about(now, at, |rules, scene, player| rules.transfer(scene, player, to));
        answer.unwrap_or_else(|| Err(CLOSING.into())).err().map(|why| veto(&why))
    }

    pub(super) fn order_refused(
        &mut self,
        now: Time,
        instance: InstanceId,
        order: &Order,
        why: &Refusal,
    ) {
        self.outbox.fault(
            now,
            Fault::OrderRefused(why.reason()),
            (None, None),
            format_args!("instance {instance}: {}", why.detail),
        );
        if let Some(&key) = self.instances.get(&instance) {
            self.consult(now, key, |rules, scene| rules.refused(scene, order, &why.detail));
        }
    }

    fn call_rules(
        &mut self,
        now: Time,
        key: SceneKey,
        call: impl FnOnce(&mut Option<Box<dyn SceneRules>>, &mut Scene<'_>),
    ) {
        let hosted = &mut self.scenes[key];
        let Some(RunningRules { rules, context }) = hosted.running.as_deref_mut() else { return };
        let (id, stopwatch) = (hosted.instance.id, &self.rooms.endpoint.stopwatch);
        let mut scene = Scene { now, scene: &mut hosted.scene, context };
        let outcome =
            guarded(stopwatch, Duration::from_secs(1) / TICK_HZ, || call(rules, &mut scene));
        let subject = context.subject.take();
        if !matches!(outcome, Err(Trouble::Panicked(_))) {
            // The rest go with later calls, and leave room for logins meanwhile.
            let count =
                (BACKLOG / 2).saturating_sub(self.outbox.messages.len()).min(context.orders.len());
            let orders = context.orders.drain(..count);
            orders.for_each(|order| self.outbox.send(ToWorld::RulesOrder(id, Box::new(order))));
        }
        match outcome {
            Ok(()) => {}
            Err(Trouble::Overran(took)) => self.outbox.fault(
                now,
                Fault::RulesOverran,
                (None, None),
                format_args!("instance {id}: a call took {took:.1?}"),
            ),
            Err(Trouble::Panicked(why)) => {
                self.outbox.fault(
                    now,
                    Fault::RulesPanicked,
                    (None, None),
                    format_args!("instance {id}: {why}"),
                );
                self.outbox.send(ToWorld::RulesFailed(id, subject));
                self.end_rules(key);
            }
        }
    }

    /// Dropping them runs their code too.
    pub(super) fn end_rules(&mut self, key: SceneKey) {
        let running = self.scenes[key].running.take();
        guarded(&self.rooms.endpoint.stopwatch, Duration::MAX, || drop(running)).ok();
    }
}

fn veto(why: &str) -> Refusal {
    Refusal::new(Reason::Vetoed, why.chars().take(200).collect::<String>())
}
