//! The running copies of every scene: which shard has each, who has a place in it, and when it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, SceneId, Time, ZoneId};

use crate::base::stats::{Load, PLAYER_LOAD};
use crate::base::timing::{Bucket, Rate, Timers};
use crate::config::{GameSettings, RulesChoice, SceneKind, SceneSettings, Tables};
use crate::messages::{CallId, Instance, RulesId, ToShard, congested, reload_delays};
use crate::room::{Denied, RulesCall};
use crate::world::command::{CommandError, Field, InstanceDetails, Label, RoomError};
use crate::world::context::Context;
use crate::world::shards::{Pressure, Shards};

/// How long a line stays open once it is empty.
const LINE_GRACE: Duration = Duration::from_secs(10);
const GUILD_GRACE: Duration = Duration::from_secs(30 * 60);
/// How long a player who dropped out of an instance may return to it.
pub const REENTRY: Duration = Duration::from_secs(5 * 60);
const MOST_OPEN: usize = 100_000;
/// The load of an empty instance.
const INSTANCE_LOAD: Load = 1000;
/// A new line is expected to fill, up to this many players.
const LINE_PLAYERS: u32 = 500;
/// The bytes that the backend may announce to one instance. Every client there has to read them.
const ANNOUNCEMENTS: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };

/// Which copy of a scene a transfer or a login asks for.
#[derive(Clone)]
pub enum Selector {
    /// The first of these lines that is open and has room, else the fullest line that has room,
    /// else a new line. A line on a full shard comes after all of those.
    AnyLine(Vec<u32>),
    Labelled(Label),
    New,
}

/// A copy of a scene that has room for those who asked.
#[derive(Clone)]
pub struct Vacancy {
    /// `None` if the copy has yet to be opened.
    open: Option<InstanceId>,
    pub scene: SceneId,
    pub label: Label,
    pub settings: Arc<SceneSettings>,
    pub shard: usize,
}

pub struct OpenInstance {
    pub instance: Instance,
    pub label: Label,
    pub shard: usize,
    /// The settings and the portals stay as they were when the instance was opened.
    pub settings: Arc<SceneSettings>,
    pub tables: Arc<Tables>,
    /// The settings of the game that its rules were last given.
    game: GameSettings,
    /// Its rules, with the version of their script that they were last given.
    rules: Option<RulesChoice>,
    /// The players who are in the instance, and those for whom a place is held.
    pub places: BTreeSet<PlayerId>,
    life: Life,
    /// When the instance ends, if it is empty.
    ends: Option<Time>,
    /// The instance's earliest timer. A timer that fires before `ends` sets the next one, so an
    /// instance that empties often does not pile timers up.
    timer: Option<Time>,
    announcements: Bucket,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// A phase whose owner is logged in, which stays open even while it is empty.
    Owned,
    /// The instance takes nobody new, and ends when its last place is freed.
    Closing,
}

impl OpenInstance {
    pub fn is_closing(&self) -> bool {
        self.life == Life::Closing
    }

    pub fn details(&self) -> InstanceDetails {
        InstanceDetails {
            instance: self.instance,
            label: self.label.clone(),
            name: self.settings.name.clone(),
            kind: self.settings.kind.word().into(),
            shard: self.shard,
            places: self.places.len(),
            capacity: self.settings.capacity,
            is_closing: self.is_closing(),
        }
    }

    fn has_room_for(&self, players: &[PlayerId]) -> bool {
        let newcomers = players.iter().filter(|player| !self.places.contains(player)).count();
        self.places.len() + newcomers <= self.settings.capacity as usize
    }

    fn vacancy(&self) -> Vacancy {
        Vacancy {
            open: Some(self.instance.id),
            scene: self.instance.scene,
            label: self.label.clone(),
            settings: self.settings.clone(),
            shard: self.shard,
        }
    }

    fn key(&self) -> (ZoneId, SceneId, Label) {
        (self.instance.zone, self.instance.scene, self.label.clone())
    }
}

pub struct Instances {
    /// The tables that new instances are opened with.
    pub tables: Arc<Tables>,
    open: BTreeMap<InstanceId, OpenInstance>,
    /// All instances but those that are closing.
    by_label: BTreeMap<(ZoneId, SceneId, Label), InstanceId>,
    timers: Timers<InstanceId>,
    last_id: InstanceId,
}

/// Only for an instance in which somebody has a place, since such an instance stays open.
impl Index<InstanceId> for Instances {
    type Output = OpenInstance;

    fn index(&self, id: InstanceId) -> &OpenInstance {
        &self.open[&id]
    }
}

impl Instances {
    pub fn new(tables: Arc<Tables>) -> Self {
        let (open, by_label, timers, last_id) = Default::default();
        Self { tables, open, by_label, timers, last_id }
    }

    pub fn get(&self, id: InstanceId) -> Result<&OpenInstance, Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("there is no instance {id}"));
        self.open.get(&id).ok_or_else(missing)
    }

    /// The instances that were opened after `id`, in order.
    pub fn after(&self, id: InstanceId) -> impl Iterator<Item = &OpenInstance> {
        self.open.range(InstanceId(id.0.saturating_add(1))..).map(|(_, open)| open)
    }

    pub fn settings(
        &self,
        zone: ZoneId,
        scene: SceneId,
    ) -> Result<&Arc<SceneSettings>, CommandError> {
        self.tables.scene(zone, scene).ok_or_else(|| {
            let detail = format!("there is no scene {scene}");
            CommandError::refused(Reason::NotFound, Field::Scene, detail)
        })
    }

    /// Finds a copy that has a place for each of `players`. It changes nothing.
    pub fn find(
        &self,
        shards: &Shards,
        (zone, scene): (ZoneId, SceneId),
        selector: &Selector,
        players: &[PlayerId],
    ) -> Result<Vacancy, CommandError> {
        let full = |what: &str| {
            let detail = format!("{what} of scene {scene} is full");
            CommandError::refused(Reason::Full, Field::Scene, detail)
        };
        let label = match selector {
            Selector::Labelled(label) => match self.labelled(zone, scene, label) {
                Some(open) if open.has_room_for(players) => return Ok(open.vacancy()),
                Some(_) => return Err(full("that copy")),
                None => label.clone(),
            },
            Selector::New => Label::Single(InstanceId(self.last_id.0 + 1)),
            Selector::AnyLine(preferred) => {
                let has_room = |line: &OpenInstance| line.has_room_for(players);
                let least_pressure = shards.least_pressure();
                let is_good = |line: &OpenInstance| {
                    let is_own = line.places.contains(&players[0]);
                    has_room(line) && (is_own || shards.pressure(line.shard) == least_pressure)
                };
                if let Some(line) = self.best_line(zone, scene, preferred, is_good) {
                    return Ok(line);
                }
                let mut lines = (1..=self.settings(zone, scene)?.max_lines).map(Label::Line);
                match lines.find(|label| self.labelled(zone, scene, label).is_none()) {
                    Some(label) => label,
                    None => {
                        let is_not_full = |line: &OpenInstance| {
                            has_room(line) && shards.pressure(line.shard) != Pressure::Full
                        };
                        let line = self.best_line(zone, scene, preferred, is_not_full);
                        let line =
                            line.or_else(|| self.best_line(zone, scene, preferred, has_room));
                        return line.ok_or_else(|| full("every line"));
                    }
                }
            }
        };
        let settings = self.settings(zone, scene)?.clone();
        if matches!(label, Label::Line(line) if line > settings.max_lines) {
            let detail = format!("scene {scene} has lines 1 to {}", settings.max_lines);
            return Err(CommandError::refused(Reason::NotFound, Field::Line, detail));
        }
        if players.len() > settings.capacity as usize {
            return Err(full("any copy"));
        }
        Ok(Vacancy { open: None, scene, label, settings, shard: shards.least_loaded() })
    }

    /// Holds a place for each of `players`, opening the copy if need be. A request that `is_forced`
    /// is not refused for congestion, since that would cost a player its login.
    pub fn hold(
        &mut self,
        shards: &mut Shards,
        zone: ZoneId,
        vacancy: Vacancy,
        players: &[PlayerId],
        is_forced: bool,
    ) -> Result<InstanceId, Refusal> {
        let is_over_limit = vacancy.open.is_none() && self.open.len() >= MOST_OPEN;
        if !is_forced && (is_over_limit || shards.is_congested(vacancy.shard)) {
            return Err(congested());
        }
        shards.expect_load(vacancy.shard, PLAYER_LOAD * players.len() as Load);
        let id = vacancy.open.unwrap_or_else(|| self.open(shards, zone, vacancy));
        let open = self.get_mut(id);
        open.places.extend(players);
        open.ends = None;
        Ok(id)
    }

    pub fn free(&mut self, now: Time, id: InstanceId, player: PlayerId) {
        assert!(self.get_mut(id).places.remove(&player), "a place is freed once");
        self.schedule_end(now, id);
    }

    /// Gives a phase its owner. Returns false if the instance is no phase, or has an owner already.
    pub fn own_phase(&mut self, id: InstanceId) -> bool {
        let open = self.get_mut(id);
        let is_free = open.settings.kind == SceneKind::Phase && open.life == Life::Open;
        if is_free {
            open.life = Life::Owned;
        }
        is_free
    }

    /// Lets a phase end, now that its owner has logged out.
    pub fn disown_phase(&mut self, now: Time, id: InstanceId) {
        if let Some(open) = self.open.get_mut(&id).filter(|open| open.life == Life::Owned) {
            open.life = Life::Open;
            self.schedule_end(now, id);
        }
    }

    /// Lets nobody new into an instance. From now on its label means a new copy.
    pub fn close(&mut self, now: Time, id: InstanceId) {
        if std::mem::replace(&mut self.get_mut(id).life, Life::Closing) != Life::Closing {
            self.by_label.remove(&self.open[&id].key());
            self.schedule_end(now, id);
        }
    }

    /// Closes every instance, and has the ids of new ones count on from `last_id`.
    pub fn restart(&mut self, now: Time, last_id: InstanceId) {
        Vec::from_iter(self.open.keys().copied()).into_iter().for_each(|id| self.close(now, id));
        self.last_id = last_id;
    }

    /// Takes the tables that new instances are opened with. The rules of the open ones are told if
    /// their settings have changed, and are given the new version of their script.
    pub fn reload(&mut self, shards: &mut Shards, tables: Arc<Tables>) {
        let mut delays = reload_delays();
        for open in self.open.values_mut().filter(|open| open.settings.rules.is_some()) {
            let now = tables.scene(open.instance.zone, open.instance.scene);
            let rules = open.rules.as_mut().zip(now.and_then(|now| now.rules.as_ref()));
            if let Some(script) = rules.and_then(|(given, now)| given.update_script(now)) {
                shards.send(open.shard, ToShard::ReloadScript(open.instance.id, script, delays()));
            }
            if let Some(now) = now.filter(|now| now.game != open.game) {
                open.game = now.game.clone();
                let rules = RulesId::Scene(open.instance);
                shards.send(open.shard, ToShard::FromBackend(rules, vec![(&open.game).into()]));
            }
        }
        self.tables = tables;
    }

    /// Passes a call of the backend's to an instance's rules.
    pub fn call(
        &self,
        shards: &mut Shards,
        (caller, id): (CallId, InstanceId),
        call: RulesCall,
    ) -> Result<(), CommandError> {
        let open = self.get(id)?;
        if open.settings.rules.is_none() {
            return Err(RoomError::from(Denied::NoRules).into());
        } else if shards.is_congested(open.shard) {
            return Err(congested().into());
        }
        shards.send(open.shard, ToShard::CallScene(caller, id, call.into()));
        Ok(())
    }

    /// Sends a message of the backend's to everyone in an instance.
    pub fn announce(
        &mut self,
        cx: &mut Context,
        id: InstanceId,
        kind: u32,
        data: Bytes,
    ) -> Result<(), Refusal> {
        let (shard, cost) = (self.get(id)?.shard, data.len() + 128);
        let announcements = &mut self.get_mut(id).announcements;
        if cx.shards.is_congested(shard) || !announcements.take(cx.now, ANNOUNCEMENTS, cost) {
            return Err(Refusal::new(Reason::RateLimited, "over 16 KiB of announcements a second"));
        }
        cx.shards.send(shard, ToShard::Announce { instance: id, kind, data });
        Ok(())
    }

    /// Ends the instances that have been empty for long enough.
    pub fn handle_timeout(&mut self, now: Time, shards: &mut Shards) {
        while let Some((due, id)) = self.timers.take_due(now) {
            let Some(open) = self.open.get_mut(&id).filter(|open| open.timer == Some(due)) else {
                continue;
            };
            open.timer = open.ends;
            match open.ends {
                None => {}
                Some(later) if later > now => self.timers.set(later, id),
                Some(_) => {
                    if !open.is_closing() {
                        self.by_label.remove(&open.key());
                    }
                    shards.send(open.shard, ToShard::CloseScene(id));
                    self.open.remove(&id);
                }
            }
        }
    }

    /// Public for the simulator's tests, which falsify an instance to see the audits catch it.
    pub fn get_mut(&mut self, id: InstanceId) -> &mut OpenInstance {
        self.open.get_mut(&id).expect("only an open instance is changed")
    }

    fn labelled(&self, zone: ZoneId, scene: SceneId, label: &Label) -> Option<&OpenInstance> {
        self.by_label.get(&(zone, scene, label.clone())).map(|id| &self.open[id])
    }

    /// The first `preferred` line that will do, else the fullest, with the lowest number on a tie.
    fn best_line(
        &self,
        zone: ZoneId,
        scene: SceneId,
        preferred: &[u32],
        will_do: impl Fn(&OpenInstance) -> bool,
    ) -> Option<Vacancy> {
        let mut preferred =
            preferred.iter().filter_map(|&line| self.labelled(zone, scene, &Label::Line(line)));
        let all = (zone, scene, Label::Line(0))..=(zone, scene, Label::Line(u32::MAX));
        let all = self.by_label.range(all).rev().map(|(_, id)| &self.open[id]);
        let fullest = || all.filter(|line| will_do(line)).max_by_key(|line| line.places.len());
        preferred.find(|line| will_do(line)).or_else(fullest).map(OpenInstance::vacancy)
    }

    fn open(&mut self, shards: &mut Shards, zone: ZoneId, vacancy: Vacancy) -> InstanceId {
        let Vacancy { scene, label, settings, shard, .. } = vacancy;
        self.last_id.0 += 1;
        let line = if let Label::Line(line) = label { line } else { 0 };
        let instance = Instance { id: self.last_id, zone, scene, line };
        let expected = if line == 0 { 0 } else { settings.capacity.min(LINE_PLAYERS) };
        shards.expect_load(shard, INSTANCE_LOAD + PLAYER_LOAD * Load::from(expected));
        shards.send(shard, ToShard::OpenScene(instance, settings.clone()));
        let open = OpenInstance {
            instance,
            label,
            shard,
            game: settings.game.clone(),
            rules: settings.rules.clone(),
            settings,
            tables: self.tables.clone(),
            places: BTreeSet::new(),
            life: Life::Open,
            ends: None,
            timer: None,
            announcements: Bucket::default(),
        };
        self.by_label.insert(open.key(), instance.id);
        self.open.insert(instance.id, open);
        instance.id
    }

    fn schedule_end(&mut self, now: Time, id: InstanceId) {
        let open = self.get_mut(id);
        let grace = match (open.life, open.settings.kind) {
            _ if !open.places.is_empty() => return,
            (Life::Owned, _) => return,
            (Life::Closing, _) | (_, SceneKind::Phase) => Duration::ZERO,
            (_, SceneKind::Main | SceneKind::Lobby) => LINE_GRACE,
            (_, SceneKind::Guild) => GUILD_GRACE,
            (_, SceneKind::Instance) => REENTRY,
        };
        open.ends = Some(now + grace);
        if open.timer.is_none_or(|timer| now + grace < timer) {
            open.timer = open.ends;
            self.timers.set(now + grace, id);
        }
    }
}
