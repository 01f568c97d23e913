//! The running copies of every scene: which shard has each, who has a place in it, and when it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, SceneId, Time, ZoneId};

use super::shards::{INSTANCE_LOAD, Known, LINE_PLAYERS, least_loaded};
use crate::base::stats::{Load, PLAYER_LOAD};
use crate::base::timing::{Bucket, Timers};
use crate::config::{SceneKind, SceneSettings, Tables};
use crate::messages::{Instance, ToShard, congested};
use crate::scene::TeamId;

/// How long each kind stays open once it is empty.
const LINE_GRACE: Duration = Duration::from_secs(10);
const GUILD_GRACE: Duration = Duration::from_secs(30 * 60);
pub const REENTRY: Duration = Duration::from_secs(5 * 60);
/// The most that are open at once.
const MOST: usize = 100_000;

/// What tells one copy of a scene from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Line(u32),
    Guild(u64),
    Team(TeamId),
    Player(PlayerId),
    /// The backend's own name for it.
    Key(String),
    /// Opened for one request, and reached by no other.
    Single(InstanceId),
}

/// The copy that a transfer or a login is after.
#[derive(Clone)]
pub enum Wanted {
    /// The first of these lines that is open and has room, else the fullest with room, else a new one.
    /// A line on a full shard comes after all of those.
    AnyLine(Vec<u32>),
    Labelled(Label),
    New,
}

#[derive(Clone)]
pub enum Found {
    Open(InstanceId),
    ToOpen(SceneId, Label, Arc<SceneSettings>),
}

pub struct Entry {
    pub instance: Instance,
    pub label: Label,
    pub shard: usize,
    /// As they were when it was opened.
    pub settings: Arc<SceneSettings>,
    pub tables: Arc<Tables>,
    /// Those who are in it, and those for whom a place is held.
    pub places: BTreeSet<PlayerId>,
    /// It takes nobody new, and ends with its last place.
    pub closing: bool,
    /// A phase whose owner is logged in.
    owned: bool,
    ends: Option<Time>,
    /// Its earliest timer. One that comes before `ends` sets the next, so emptying often adds none.
    timer: Option<Time>,
    /// The backend's announcements.
    pub announced: Bucket,
}

pub struct Instances {
    pub tables: Arc<Tables>,
    entries: BTreeMap<InstanceId, Entry>,
    /// All but those that are closing.
    by_label: BTreeMap<(ZoneId, SceneId, Label), InstanceId>,
    ends: Timers<InstanceId>,
    pub last_id: InstanceId,
}

impl Instances {
    pub fn new(tables: Arc<Tables>) -> Self {
        let (entries, by_label) = (BTreeMap::new(), BTreeMap::new());
        Self { tables, entries, by_label, ends: Timers::default(), last_id: InstanceId(0) }
    }

    pub fn get(&self, id: InstanceId) -> Option<&Entry> {
        self.entries.get(&id)
    }

    pub fn get_mut(&mut self, id: InstanceId) -> Option<&mut Entry> {
        self.entries.get_mut(&id)
    }

    /// One in which somebody has a place.
    pub fn held(&self, id: InstanceId) -> &Entry {
        self.get(id).expect("an instance with a place taken stays open")
    }

    /// In the order of their opening.
    pub fn after(&self, id: InstanceId) -> impl Iterator<Item = &Entry> {
        self.entries.range(InstanceId(id.0.saturating_add(1))..).map(|(_, entry)| entry)
    }

    pub fn settings(&self, zone: ZoneId, scene: SceneId) -> Result<&Arc<SceneSettings>, Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("there is no scene {scene}"));
        self.tables.scene(zone, scene).ok_or_else(missing)
    }

    /// A reload may have removed a scene that a player remembers, or changed its kind.
    pub fn is_main(&self, zone: ZoneId, scene: SceneId) -> bool {
        self.tables.scene(zone, scene).is_some_and(|it| it.kind == SceneKind::Main)
    }

    /// A copy with a place for each of `players`, or none. It changes nothing.
    pub fn find(
        &self,
        zone: ZoneId,
        scene: SceneId,
        wanted: &Wanted,
        players: &[PlayerId],
        shards: &[Known],
    ) -> Result<Found, Refusal> {
        let open = |label: &Label| self.by_label.get(&(zone, scene, label.clone())).copied();
        let fits = |&id: &InstanceId| {
            let Entry { places, settings, .. } = &self.entries[&id];
            let new = players.iter().filter(|player| !places.contains(player)).count();
            places.len() + new <= settings.capacity as usize
        };
        let full =
            |what: &str| Refusal::new(Reason::Full, format!("{what} of scene {scene} is full"));
        let label = match wanted {
            Wanted::Labelled(label) => match open(label) {
                Some(id) => {
                    return Some(id).filter(fits).map(Found::Open).ok_or_else(|| full("that copy"));
                }
                None => label.clone(),
            },
            Wanted::New => Label::Single(InstanceId(self.last_id.0 + 1)),
            Wanted::AnyLine(preferred) => {
                let best = |may_be_full: bool| {
                    let will_do = |id: &InstanceId| {
                        let Entry { places, shard, .. } = &self.entries[id];
                        let is_own = places.contains(&players[0]);
                        fits(id) && (may_be_full || is_own || !shards[*shard].is_full())
                    };
                    let preferred =
                        preferred.iter().filter_map(|&line| open(&Label::Line(line))).find(will_do);
                    let lines =
                        (zone, scene, Label::Line(0))..=(zone, scene, Label::Line(u32::MAX));
                    let lines = self.by_label.range(lines).map(|(_, &id)| id).rev().filter(will_do);
                    preferred.or_else(|| lines.max_by_key(|id| self.entries[id].places.len()))
                };
                if let Some(id) = best(shards.iter().all(Known::is_full)) {
                    return Ok(Found::Open(id));
                }
                let mut lines = (1..=self.settings(zone, scene)?.max_lines).map(Label::Line);
                match lines.find(|label| open(label).is_none()) {
                    Some(label) => label,
                    None => return best(true).map(Found::Open).ok_or_else(|| full("every line")),
                }
            }
        };
        let settings = self.settings(zone, scene)?;
        if matches!(label, Label::Line(line) if line > settings.max_lines) {
            let detail = format!("scene {scene} has lines 1 to {}", settings.max_lines);
            return Err(Refusal::new(Reason::NotFound, detail));
        }
        let fits = players.len() <= settings.capacity as usize;
        fits.then(|| Found::ToOpen(scene, label, settings.clone())).ok_or_else(|| full("any copy"))
    }

    /// The shard that has what was found, or would open it.
    pub fn shard_of(&self, found: &Found, shards: &[Known]) -> usize {
        match found {
            Found::Open(id) => self.entries[id].shard,
            Found::ToOpen(..) => least_loaded(shards),
        }
    }

    /// Opens what was found if need be, and holds a place in it for each of `players`. An `urgent` one is not
    /// refused for congestion, since that would cost a player its login.
    pub fn hold(
        &mut self,
        zone: ZoneId,
        found: Found,
        players: &[PlayerId],
        urgent: bool,
        shards: &mut [Known],
    ) -> Result<InstanceId, Refusal> {
        let shard = self.shard_of(&found, shards);
        let too_many = matches!(found, Found::ToOpen(..)) && self.entries.len() >= MOST;
        if !urgent && (too_many || shards[shard].is_congested()) {
            return Err(congested());
        }
        let id = match found {
            Found::Open(id) => id,
            Found::ToOpen(scene, label, settings) => {
                self.last_id.0 += 1;
                let line = if let Label::Line(line) = label { line } else { 0 };
                let instance = Instance { id: self.last_id, zone, scene, line };
                shards[shard].orders.push_back(ToShard::OpenScene(instance, settings.clone()));
                let expected = if line == 0 { 0 } else { settings.capacity.min(LINE_PLAYERS) };
                shards[shard].estimate += INSTANCE_LOAD + PLAYER_LOAD * Load::from(expected);
                self.by_label.insert((zone, scene, label.clone()), instance.id);
                let (tables, places) = (self.tables.clone(), BTreeSet::new());
                let entry = Entry {
                    instance,
                    label,
                    shard,
                    settings,
                    tables,
                    places,
                    closing: false,
                    owned: false,
                    ends: None,
                    timer: None,
                    announced: Bucket::default(),
                };
                self.entries.insert(instance.id, entry);
                instance.id
            }
        };
        let entry = self.entry(id);
        entry.places.extend(players);
        entry.ends = None;
        shards[entry.shard].estimate += PLAYER_LOAD * players.len() as Load;
        Ok(id)
    }

    pub fn free(&mut self, now: Time, id: InstanceId, player: PlayerId) {
        assert!(self.entry(id).places.remove(&player), "a place is freed once");
        self.schedule(now, id);
    }

    /// Gives a phase an owner, unless it has one. True if it had none.
    pub fn own(&mut self, id: InstanceId) -> bool {
        let entry = self.entry(id);
        entry.settings.kind == SceneKind::Phase && !std::mem::replace(&mut entry.owned, true)
    }

    /// A phase's owner has logged out.
    pub fn disown(&mut self, now: Time, id: InstanceId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.owned = false;
            self.schedule(now, id);
        }
    }

    /// From now on its label means a new copy.
    pub fn close(&mut self, now: Time, id: InstanceId) {
        let Entry { instance, label, closing, .. } = self.entry(id);
        let key = (instance.zone, instance.scene, label.clone());
        if !std::mem::replace(closing, true) {
            self.by_label.remove(&key);
            self.schedule(now, id);
        }
    }

    /// Destroys those whose time has come.
    pub fn run(&mut self, now: Time, shards: &mut [Known]) {
        while let Some((due, id)) = self.ends.take_due(now) {
            let Some(entry) = self.entries.get_mut(&id).filter(|it| it.timer == Some(due)) else {
                continue;
            };
            entry.timer = entry.ends;
            if let Some(later) = entry.ends.filter(|&ends| ends > now) {
                self.ends.set(later, id);
            } else if entry.ends.is_some() {
                let Entry { instance, label, shard, closing, .. } =
                    self.entries.remove(&id).expect("it was found");
                if !closing {
                    self.by_label.remove(&(instance.zone, instance.scene, label));
                }
                shards[shard].orders.push_back(ToShard::CloseScene(id));
            }
        }
    }

    fn schedule(&mut self, now: Time, id: InstanceId) {
        let entry = self.entry(id);
        let grace = match entry.settings.kind {
            _ if !entry.places.is_empty() => return,
            _ if entry.closing => Duration::ZERO,
            SceneKind::Main => LINE_GRACE,
            SceneKind::Guild => GUILD_GRACE,
            SceneKind::Instance => REENTRY,
            SceneKind::Phase if entry.owned => return,
            SceneKind::Phase => Duration::ZERO,
        };
        entry.ends = Some(now + grace);
        if entry.timer.is_none_or(|timer| now + grace < timer) {
            entry.timer = entry.ends;
            self.ends.set(now + grace, id);
        }
    }

    fn entry(&mut self, id: InstanceId) -> &mut Entry {
        self.entries.get_mut(&id).expect("only an open instance is changed")
    }
}
