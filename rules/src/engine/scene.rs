//! The rules of one copy of a scene, as the server's scene calls them.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{self, Reason, Refusal};

use super::boundary::{Boundary, Budget, Failure};
use crate::backend::exchange::{CallReply, Outgoing};
use crate::json::read_data;
use crate::registry::{MakeScene, SceneFactory};
use crate::scene::context::{SceneContext, SceneSetup};
use crate::scene::host::SceneHost;
use crate::scene::{Message, Order, Passage, Report, Scene, SceneRules};
use crate::{PlayerId, SceneId};

/// A player is told this when it asks something of rules that have failed.
const CLOSING: &str = "the scene is closing";
/// A client is sent so many characters of the reason for a veto.
const REASON_CHARS: usize = 200;

/// What went wrong in a call into a scene's rules.
#[derive(Debug, PartialEq, Eq)]
pub enum RulesFault {
    /// The call took this long, which is over its budget. The rules go on.
    Overran(Duration),
    /// The rules have ended, and this copy of the scene has to be closed.
    Failed {
        /// Why they ended.
        failure: Failure,
        /// The player whose entry, message or transfer the call was about.
        cause: Option<PlayerId>,
    },
}

/// A scene's rules, with their timers and the orders that they have given.
///
/// Each call is lent the scene as its `host`. After each, the owner polls for orders, for what
/// goes to the backend, and for a fault.
pub struct SceneRunner {
    rules: Boundary<MakeScene, dyn SceneRules>,
    context: SceneContext,
    fault: Option<RulesFault>,
}

impl SceneRunner {
    /// Makes the rules for a copy of a scene, with `settings` as JSON.
    pub fn start(
        now: Time,
        host: &mut dyn SceneHost,
        factory: &SceneFactory,
        setup: SceneSetup,
        settings: &str,
        budget: Budget,
    ) -> Self {
        let context = SceneContext::new(now, setup, read_data(settings));
        let mut runner = Self { rules: Boundary::new(budget), context, fault: None };
        runner.rules.set_factory(factory);
        runner.call(now, host, None, |_, _| ());
        runner
    }

    /// Calls rules that are known to be an `R`, unless they have failed.
    pub fn call_as<R: SceneRules>(
        &mut self,
        now: Time,
        host: &mut dyn SceneHost,
        call: impl FnOnce(&mut R, &mut Scene<'_>),
    ) {
        self.call(now, host, None, |rules, scene| {
            call((rules as &mut dyn Any).downcast_mut().expect("the rules are an `R`"), scene)
        });
    }

    /// Tells the rules that a player has been put in the scene.
    pub fn entered(&mut self, now: Time, host: &mut dyn SceneHost, player: PlayerId) {
        self.call(now, host, Some(player), |rules, scene| rules.entered(scene, player));
    }

    /// Tells the rules that a player has been taken out.
    pub fn exited(&mut self, now: Time, host: &mut dyn SceneHost, player: PlayerId) {
        self.call(now, host, None, |rules, scene| rules.exited(scene, player));
    }

    /// Asks the rules whether a report stands. Once they have failed, the server's checks decide.
    pub fn judge(&mut self, now: Time, host: &mut dyn SceneHost, report: &Report) -> bool {
        self.call(now, host, Some(report.player), |rules, scene| rules.judge(scene, report))
            .unwrap_or(report.is_sound())
    }

    /// Shows the rules a player's post. Returns whether it goes on to its audience, or their veto.
    pub fn check_post(
        &mut self,
        now: Time,
        host: &mut dyn SceneHost,
        sender: PlayerId,
        post: &wire::Post,
    ) -> Result<bool, Refusal> {
        let message = Message::of_post(sender, post);
        match self.call(now, host, Some(sender), |rules, scene| rules.message(scene, &message)) {
            Some(Passage::Deliver) => Ok(true),
            Some(Passage::Keep) => Ok(false),
            Some(Passage::Veto(why)) => Err(veto(&why)),
            None => Err(veto(CLOSING)),
        }
    }

    /// Asks the rules whether a player may be moved `to` a scene.
    pub fn check_transfer(
        &mut self,
        now: Time,
        host: &mut dyn SceneHost,
        player: PlayerId,
        to: SceneId,
    ) -> Result<(), Refusal> {
        self.call(now, host, Some(player), |rules, scene| rules.transfer(scene, player, to))
            .ok_or_else(|| veto(CLOSING))?
            .map_err(|why| veto(&why))
    }

    /// Tells the rules that the world did not carry out one of their orders.
    pub fn order_refused(&mut self, now: Time, host: &mut dyn SceneHost, order: &Order, why: &str) {
        self.call(now, host, None, |rules, scene| rules.refused(scene, order, why));
    }

    /// Tells the rules of an input from the backend. Only a call has a reply, and not even that if
    /// the rules fail.
    pub fn deliver(
        &mut self,
        now: Time,
        host: &mut dyn SceneHost,
        input: &wire::BackendInput,
    ) -> Option<CallReply> {
        self.call(now, host, None, |rules, scene| scene.deliver(rules, input))?
    }

    /// Moves the NPCs on, and tells the rules of arrivals and of the timers that are due.
    pub fn tick(&mut self, now: Time, host: &mut dyn SceneHost) {
        self.call(now, host, None, |rules, scene| scene.tick(rules));
    }

    /// Takes the oldest order that the rules have given.
    pub fn poll_order(&mut self) -> Option<Order> {
        self.context.orders.pop_front()
    }

    /// Takes the events and the questions that the rules have made since the last call of this.
    pub fn poll_outgoing(&mut self) -> Vec<Arc<Outgoing>> {
        std::mem::take(&mut self.context.exchange.unsent)
    }

    /// Takes the lines that the rules have logged.
    pub fn poll_log(&mut self) -> Vec<String> {
        self.context.logbook.take()
    }

    /// Takes the fault of the last call. A failure is returned once.
    pub fn poll_fault(&mut self) -> Option<RulesFault> {
        self.fault.take()
    }

    /// Returns `None` if the rules fail in this call, or have failed before.
    fn call<T>(
        &mut self,
        now: Time,
        host: &mut dyn SceneHost,
        cause: Option<PlayerId>,
        call: impl FnOnce(&mut dyn SceneRules, &mut Scene<'_>) -> T,
    ) -> Option<T> {
        if self.rules.has_failed() {
            return None;
        }
        let sent_before = self.context.exchange.unsent.len();
        let mut scene = Scene { now, host, context: &mut self.context };
        match self.rules.call(&mut scene, |rules, scene| call(rules, scene)) {
            Ok(answer) => {
                self.fault =
                    self.rules.take_overrun().map(RulesFault::Overran).or(self.fault.take());
                Some(answer)
            }
            Err(failure) => {
                // The call may have given only some of the orders that belong together.
                self.context.orders.clear();
                self.context.exchange.unsent.truncate(sent_before);
                self.fault = Some(RulesFault::Failed { failure, cause });
                None
            }
        }
    }
}

fn veto(why: &str) -> Refusal {
    Refusal::new(Reason::Vetoed, why.chars().take(REASON_CHARS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rules;
    use crate::scene::trial::TrialHost;

    const PLAYER: PlayerId = PlayerId(7);

    /// Rules that give an order at each transfer, and panic at one to scene 0.
    struct Fragile;

    impl SceneRules for Fragile {
        fn transfer(
            &mut self,
            scene: &mut Scene<'_>,
            player: PlayerId,
            to: SceneId,
        ) -> Result<(), String> {
            scene.order(Order::send_back(player));
            assert_ne!(to, SceneId(0));
            Ok(())
        }
    }

    fn start(host: &mut TrialHost, make: fn(&mut Scene<'_>) -> Fragile) -> SceneRunner {
        let rules = Rules::default().scene("test", make);
        let factory = SceneFactory::find(&rules, "test").unwrap();
        SceneRunner::start(Time::ZERO, host, factory, Default::default(), "{}", Budget::unlimited())
    }

    #[test]
    fn a_failure_grants_nothing_drops_the_orders_and_is_reported_once() {
        let (now, host) = (Time::ZERO, &mut TrialHost::new());
        let mut runner = start(host, |_| Fragile);
        assert_eq!(runner.check_transfer(now, host, PLAYER, SceneId(1)), Ok(()));
        assert_eq!(
            (runner.poll_order(), runner.poll_fault()),
            (Some(Order::send_back(PLAYER)), None)
        );

        assert_eq!(runner.check_transfer(now, host, PLAYER, SceneId(0)), Err(veto(CLOSING)));
        assert_eq!(runner.poll_order(), None);
        assert!(matches!(
            runner.poll_fault(),
            Some(RulesFault::Failed { cause: Some(PLAYER), .. })
        ));

        assert_eq!(runner.check_transfer(now, host, PLAYER, SceneId(1)), Err(veto(CLOSING)));
        assert_eq!(runner.check_post(now, host, PLAYER, &Default::default()), Err(veto(CLOSING)));
        assert_eq!(runner.poll_fault(), None);
    }

    #[test]
    fn rules_that_fail_while_they_are_made_blame_no_player() {
        let mut runner = start(&mut TrialHost::new(), |_| panic!("no rules"));
        assert!(matches!(runner.poll_fault(), Some(RulesFault::Failed { cause: None, .. })));
    }
}
