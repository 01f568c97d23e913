//! A script as the rules of a scene. This is the way in, and `calls` is the way back out.
//!
//! A scene's players decide how many calls there are between two ticks. So each call that a player or
//! the backend causes has a budget of its own, and only those of the tick itself share one.

pub(crate) mod calls;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tickshard_rules::backend::{BackendError, Event, Question};
use tickshard_rules::scene::{Message, Order, Passage, Report, Scene, SceneRules};
use tickshard_rules::{NpcId, PlayerId, Position, SceneId};

use crate::data::{Args, Data, Reply, object, values};
use crate::instance::Instance;
use crate::place;
use crate::script::Script;

/// The script of one copy of a scene.
pub struct ScriptedScene {
    instance: Instance,
    /// The next version, and the scene's time from which it is to run.
    next: Option<(Arc<Script>, Duration)>,
}

impl ScriptedScene {
    pub(crate) fn start(instance: Instance, scene: &mut Scene<'_>) -> Self {
        let mut rules = Self { instance, next: None };
        rules.enter(scene, "prepare", &[]);
        rules.enter(scene, "start", &[]);
        rules
    }

    /// Goes on with another version of the script, from the first tick or call that is `after` so long.
    pub fn reload(&mut self, scene: &Scene<'_>, script: Arc<Script>, after: Duration) {
        self.next = Some((script, scene.time() + after));
    }

    /// Answers a call that a test makes of the scene.
    pub(crate) fn answer(&mut self, scene: &mut Scene<'_>, name: &str, args: &mut Args) -> Reply {
        self.instance
            .answer(scene.time(), name, args, &mut |name, args| calls::answer(scene, name, args))
    }

    /// Starts another budget, in the next version if its time has come.
    fn begin(&mut self, scene: &mut Scene<'_>) -> &mut Self {
        self.instance.refill();
        if let Some((script, _)) = self.next.take_if(|(_, from)| *from <= scene.time()) {
            let has_reloaded = self.instance.reload(scene.time(), &script);
            self.instance.take_log().iter().for_each(|line| scene.log(line));
            if has_reloaded {
                self.tell(scene, "reloaded", || []);
                self.instance.refill();
            }
        }
        self
    }

    /// Calls a callback, if the script has it.
    fn tell<const N: usize>(
        &mut self,
        scene: &mut Scene<'_>,
        callback: &str,
        arguments: impl FnOnce() -> [Data; N],
    ) -> Data {
        if self.instance.has(callback) {
            self.enter(scene, callback, &arguments())
        } else {
            Data::Undefined
        }
    }

    fn enter(&mut self, scene: &mut Scene<'_>, entry: &str, arguments: &[Data]) -> Data {
        let now = scene.time();
        let reply = self
            .instance
            .call(now, entry, arguments, &mut |name, args| calls::answer(scene, name, args));
        self.instance.take_log().iter().for_each(|line| scene.log(line));
        reply.unwrap_or_else(|why| self.instance.fail(why))
    }
}

impl SceneRules for ScriptedScene {
    // The script keeps the list of players, so it hears of these two even with no callback.

    fn entered(&mut self, scene: &mut Scene<'_>, player: PlayerId) {
        self.begin(scene).enter(scene, "entered", &values![player.0]);
    }

    /// No reload begins here, since the script would list a player who is gone.
    fn exited(&mut self, scene: &mut Scene<'_>, player: PlayerId) {
        self.instance.refill();
        self.enter(scene, "exited", &values![player.0]);
    }

    fn judge(&mut self, scene: &mut Scene<'_>, report: &Report) -> bool {
        if !self.instance.has("judge") {
            return report.is_sound();
        }
        let arguments = || {
            let found = object! {
                "from": report.from,
                "to": report.to,
                "offMap": report.is_off_map,
                "tooFast": report.is_too_fast,
                "sound": report.is_sound(),
            };
            values![report.player.0, found]
        };
        self.begin(scene).tell(scene, "judge", arguments).parse().unwrap_or(report.is_sound())
    }

    fn message(&mut self, scene: &mut Scene<'_>, message: &Message<'_>) -> Passage {
        let mut passage = self.begin(scene).tell(scene, "message", || {
            let to = match (message.to, message.to_npc) {
                (Some(player), _) => player.0.into(),
                (_, Some(npc)) => npc.0.into(),
                _ => Data::from(if message.to_scene { "scene" } else { "view" }),
            };
            values![message.sender.0, to, message.kind, message.data]
        });
        match (passage.property("refused"), passage.property("keep")) {
            (Ok(why), _) => Passage::Veto(why),
            (_, Ok(true)) => Passage::Keep,
            _ => Passage::Deliver,
        }
    }

    fn transfer(
        &mut self,
        scene: &mut Scene<'_>,
        player: PlayerId,
        to: SceneId,
    ) -> Result<(), String> {
        let refusal = self.begin(scene).tell(scene, "transfer", || values![player.0, to.0]);
        refusal.parse::<Option<String>>()?.map_or(Ok(()), Err)
    }

    fn tick(&mut self, scene: &mut Scene<'_>) {
        for timer in self.begin(scene).instance.take_due_timers(scene.time()) {
            self.enter(scene, "timer", &values![timer as f64]);
        }
        self.tell(scene, "tick", || []);
    }

    fn arrived(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
        self.tell(scene, "arrived", || values![npc.0]);
    }

    fn unreachable(&mut self, scene: &mut Scene<'_>, npc: NpcId) {
        self.tell(scene, "unreachable", || values![npc.0]);
    }

    fn path_found(&mut self, scene: &mut Scene<'_>, token: u64, path: Option<&[Position]>) {
        self.tell(scene, "pathFound", || values![token as f64, place::path(path)]);
    }

    fn refused(&mut self, scene: &mut Scene<'_>, order: &Order, why: &str) {
        self.begin(scene).tell(scene, "refused", || values![calls::order(order), why]);
    }

    fn stored(&mut self, scene: &mut Scene<'_>, event: &Event) {
        self.begin(scene).tell(scene, "stored", || [place::event(event)]);
    }

    fn not_stored(&mut self, scene: &mut Scene<'_>, event: &Event, why: BackendError) {
        self.begin(scene)
            .tell(scene, "notStored", || [place::event(event), place::backend_error(&why)]);
    }

    fn answered(
        &mut self,
        scene: &mut Scene<'_>,
        question: &Question,
        answer: Result<Value, BackendError>,
    ) {
        self.begin(scene)
            .tell(scene, "answered", || [place::question(question), place::answer(answer)]);
    }

    fn called(&mut self, scene: &mut Scene<'_>, kind: &str, data: &Value) -> Result<Value, String> {
        place::call_reply(self.begin(scene).tell(scene, "called", || values![kind, data]))
    }

    fn settings_changed(&mut self, scene: &mut Scene<'_>) {
        self.begin(scene).enter(scene, "settingsChanged", &[]);
    }
}
