//! A scene together with its rules, as a shard drives it.
//!
//! The methods here are the events that the rules hear of or have a say in. After each of them, the
//! shard polls for the rules' orders, events and questions, and for a fault. Everything else goes
//! straight to the scene.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{SceneId, Time};
use tickshard_rules::engine::{
    Budget, CallReply, Outgoing, RulesFault, SceneFactory, SceneRunner, SceneSetup, Stopwatch,
};
use tickshard_rules::scene::{Order, Report};
use tickshard_script::{Script, ScriptedScene};
use tickshard_space::Pose;

use super::character::Character;
use super::members::MemberId;
use super::state::Scene;
use crate::base::timing::TICK_HZ;
use crate::config::SceneSettings;

pub struct RunningScene {
    scene: Scene,
    /// This is boxed, because a shard may hold thousands of scenes that have no rules.
    rules: Option<Box<SceneRunner>>,
}

impl RunningScene {
    /// An empty scene with no rules, whose first tick and send are due at `start`.
    pub fn new(settings: Arc<SceneSettings>, start: Time) -> Self {
        Self { scene: Scene::new(settings, start), rules: None }
    }

    /// Makes the scene's rules. Each call into them may take the time of one tick.
    pub fn start_rules(
        &mut self,
        now: Time,
        factory: &SceneFactory,
        setup: SceneSetup,
        stopwatch: Stopwatch,
    ) {
        let budget = Budget::new(stopwatch, Duration::from_secs(1) / TICK_HZ);
        let settings = self.scene.settings().game.clone();
        let runner =
            SceneRunner::start(now, &mut self.scene, factory, setup, settings.json(), budget);
        self.rules = Some(Box::new(runner));
    }

    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    pub fn scene_mut(&mut self) -> &mut Scene {
        &mut self.scene
    }

    /// Puts a player in. One whose stream dropped during its transfer enters with no client.
    pub fn enter(
        &mut self,
        now: Time,
        character: Character,
        pose: Pose,
        is_dropped: bool,
    ) -> MemberId {
        let (player, id) = (character.player, self.scene.enter(now, character, pose));
        if is_dropped {
            self.scene.detach(now, id);
        }
        if let Some(rules) = &mut self.rules {
            rules.entered(now, &mut self.scene, player);
        }
        id
    }

    pub fn exit(&mut self, now: Time, id: MemberId) -> (Character, Pose) {
        let (character, pose) = self.scene.exit(id);
        if let Some(rules) = &mut self.rules {
            rules.exited(now, &mut self.scene, character.player);
        }
        (character, pose)
    }

    /// Takes a client's report, as far as the checks and the rules let it stand. Returns whether the
    /// member has changed its position or walks a path.
    pub fn report(
        &mut self,
        now: Time,
        id: MemberId,
        report: wire::Report,
    ) -> Result<bool, Reason> {
        let outcome = self.scene.check_report(now, id, report).and_then(|checked| {
            let Some(checked) = checked else { return Ok(false) };
            let stands = self.rules.as_mut().map_or(checked.objection().is_none(), |rules| {
                let (from, to) = (self.scene.pose(id).position, checked.motion.position);
                let mut report = Report::new(self.scene.player(id), from.into(), to.into());
                (report.is_off_map, report.is_too_fast) = (checked.is_off_map, checked.is_too_fast);
                rules.judge(now, &mut self.scene, &report)
            });
            match stands {
                true => Ok(self.scene.accept_report(id, checked)),
                false => Err(checked.objection().unwrap_or(Reason::Vetoed)),
            }
        });
        outcome.inspect_err(|&reason| self.scene.refuse_report(id, reason))
    }

    /// Takes a player's post as far as its limits and the rules let it go.
    pub fn post(&mut self, now: Time, sender: MemberId, post: wire::Post) -> Result<(), Refusal> {
        self.scene.charge_post(now, sender, &post)?;
        let player = self.scene.player(sender);
        if let Some(rules) = &mut self.rules
            && !rules.check_post(now, &mut self.scene, player, &post)?
        {
            self.scene.send_receipt(sender, post.number, None);
            return Ok(());
        }
        self.scene.deliver_post(now, sender, post)
    }

    /// Asks the rules whether a member may be moved `to` a scene. Rules that have failed veto it.
    pub fn check_transfer(&mut self, now: Time, id: MemberId, to: SceneId) -> Result<(), Refusal> {
        let (player, Some(rules)) = (self.scene.player(id), &mut self.rules) else { return Ok(()) };
        rules.check_transfer(now, &mut self.scene, player, to)
    }

    /// Tells the rules that the world did not carry out one of their orders.
    pub fn order_refused(&mut self, now: Time, order: &Order, why: &str) {
        if let Some(rules) = &mut self.rules {
            rules.order_refused(now, &mut self.scene, order, why);
        }
    }

    /// Tells the rules of an input from the backend, and returns their reply if it is a call.
    pub fn deliver(&mut self, now: Time, input: &wire::BackendInput) -> Option<CallReply> {
        self.rules.as_mut()?.deliver(now, &mut self.scene, input)
    }

    /// The scene's rules must be a script.
    pub fn reload_script(&mut self, now: Time, script: Arc<Script>, after: Duration) {
        if let Some(rules) = &mut self.rules {
            rules.call_as(now, &mut self.scene, |rules: &mut ScriptedScene, scene| {
                rules.reload(scene, script, after)
            });
        }
    }

    /// Runs the tick if one is due, and returns when it was due.
    pub fn tick(&mut self, now: Time) -> Option<Time> {
        let due = self.scene.tick(now)?;
        if let Some(rules) = &mut self.rules {
            rules.tick(now, &mut self.scene);
        }
        Some(due)
    }

    /// Takes the oldest order of the rules. Orders that are not taken wait, up to a limit.
    pub fn poll_order(&mut self) -> Option<Order> {
        self.rules.as_mut()?.poll_order()
    }

    /// Takes the events and the questions that the rules have made.
    pub fn poll_outgoing(&mut self) -> Vec<Arc<Outgoing>> {
        self.rules.as_mut().map(|rules| rules.poll_outgoing()).unwrap_or_default()
    }

    /// Takes the lines that the rules have logged.
    pub fn poll_log(&mut self) -> Vec<String> {
        self.rules.as_mut().map(|rules| rules.poll_log()).unwrap_or_default()
    }

    /// Takes the fault of the last call into the rules.
    pub fn poll_fault(&mut self) -> Option<RulesFault> {
        self.rules.as_mut()?.poll_fault()
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::moves::Point;
    use tickshard_rules::scene::{self, Attribute, Profile, SceneRules, Trial};
    use tickshard_rules::{NpcId, PlayerId, Rules, ZoneId};

    use super::*;
    use crate::scene::profile::PlayerProfile;

    /// Rules that turn all that they can read of the scene into orders, where a test can compare
    /// it.
    struct Probe(NpcId);

    impl Probe {
        fn new(scene: &mut scene::Scene<'_>) -> Self {
            Self(scene.spawn_npc(Profile::named("Guard"), [9000.0, 0.0, 0.0], 0.0))
        }

        fn read(&self, scene: &mut scene::Scene<'_>) {
            let players = scene.players_near([0.0; 3], 50.0).into_iter().map(|player| {
                (scene.position(player), scene.profile(player), scene.signed(player, "level"))
            });
            let players = Vec::from_iter(players);
            let read = (scene.id(), scene.random(1000), scene.npc_position(self.0), players);
            scene.order(Order::open_room(format!("{read:?}"), []));
        }
    }

    impl SceneRules for Probe {
        fn entered(&mut self, scene: &mut scene::Scene<'_>, player: PlayerId) {
            scene.walk_npc(self.0, &Vec::from_iter(scene.position(player)), 4000.0);
            scene.set_timer(Duration::from_millis(900), 0);
            self.read(scene);
        }

        fn arrived(&mut self, scene: &mut scene::Scene<'_>, _: NpcId) {
            self.read(scene);
        }

        fn timer(&mut self, scene: &mut scene::Scene<'_>, _: u64) {
            self.read(scene);
        }
    }

    #[test]
    fn rules_read_the_same_in_a_trial_as_in_the_demo_city() {
        let (tables, zone) = (crate::Config::default().tables, ZoneId(1));
        let settings = tables.scene(zone, tables.first()).unwrap().clone();
        let map = settings.ground.map().unwrap().clone();
        let (mut real, mut trial) =
            (RunningScene::new(settings, Time::ZERO), Trial::on_map(&map, Probe::new));
        let rules = Rules::default().scene("probe", Probe::new);
        let factory = SceneFactory::find(&rules, "probe").unwrap();
        real.start_rules(
            Time::ZERO,
            factory,
            SceneSetup { zone, scene: tables.first(), seed: 1, ..Default::default() },
            Arc::new(|| Duration::ZERO),
        );

        for (player, x) in [(3, 50.0), (1, -20.004), (2, 50.01)] {
            let signed = Profile::named("Ann").with("level", Attribute::Integer(player as i64));
            trial.enter_as(PlayerId(player), [x, 1.0, 0.0], signed.clone());
            let profile = PlayerProfile::new(Default::default(), signed.into()).unwrap();
            let position = Point::round([x, 1.0, 0.0].into()).unwrap();
            let character = Character::new(PlayerId(player), profile, None);
            real.enter(Time::ZERO, character, Pose { position, ..Pose::default() }, false);
        }
        trial.advance(Duration::from_secs(1));
        (1..=30).for_each(|tick| _ = real.tick(Time::ZERO + Duration::from_millis(34 * tick)));

        let orders = Vec::from_iter(std::iter::from_fn(|| real.poll_order()));
        assert_eq!((orders.len(), real.poll_fault()), (7, None));
        assert_eq!(orders, trial.orders());
    }
}
