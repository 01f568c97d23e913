//! The lines of every scene: which shard has each, and how many of its places are taken.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{SceneId, Time, ZoneId};

use super::shards::{Known, LINE_LOAD, PLAYER_LOAD, least_loaded};
use crate::channel::ToShard;
use crate::config::{SceneSettings, SceneTable};
use crate::scene::Instance;
use crate::timing::Timers;

/// How long an empty line stays open.
const GRACE: Duration = Duration::from_secs(10);

struct Line {
    shard: usize,
    taken: u32,
    /// When it last became empty.
    emptied: Time,
}

/// The line that a player asked for: any, where `line` is 0.
#[derive(Clone, Copy)]
pub struct Wish {
    pub zone: ZoneId,
    pub scene: SceneId,
    pub line: u32,
}

pub struct Lines {
    table: SceneTable,
    lines: BTreeMap<Instance, Line>,
    graces: Timers<Instance>,
}

impl Lines {
    pub fn new(table: SceneTable) -> Self {
        Self { table, lines: BTreeMap::new(), graces: Timers::default() }
    }

    /// Reads a login's scene and line, and checks that the table has them.
    pub fn wish(&self, zone: ZoneId, scene: u32, line: u32) -> Result<Wish, Refusal> {
        let scene = if scene == 0 { self.table.first() } else { SceneId(scene) };
        let wish = Wish { zone, scene, line };
        self.settings(wish).map(|_| wish)
    }

    /// Takes a place in the line asked for, else the fullest with room, else a new one.
    pub fn take_place(
        &mut self,
        wish: Wish,
        shards: &mut [Known],
    ) -> Result<(Instance, usize), Refusal> {
        let settings = self.settings(wish)?;
        let overloaded = || Refusal::new(Reason::Overloaded, "try again shortly");
        let instance = self.choose(wish, None)?;
        let shard = match self.lines.get(&instance) {
            Some(line) if shards[line.shard].is_congested() => return Err(overloaded()),
            Some(line) => line.shard,
            None => {
                let shard = least_loaded(shards).ok_or_else(overloaded)?;
                shards[shard].orders.push_back(ToShard::OpenScene(instance, Box::new(settings)));
                shards[shard].load += LINE_LOAD;
                shard
            }
        };
        self.lines
            .entry(instance)
            .or_insert(Line { shard, taken: 0, emptied: Time::ZERO })
            .taken += 1;
        shards[shard].load += PLAYER_LOAD;
        Ok((instance, shard))
    }

    pub fn free_place(&mut self, now: Time, instance: Instance, shards: &mut [Known]) {
        let line = self.lines.get_mut(&instance).expect("a line with a place taken stays open");
        line.taken -= 1;
        shards[line.shard].load -= PLAYER_LOAD;
        if line.taken == 0 {
            line.emptied = now;
            self.graces.set(now + GRACE, instance);
        }
    }

    /// Closes the lines whose grace has passed.
    pub fn run(&mut self, now: Time, shards: &mut [Known]) {
        while let Some((_, instance)) = self.graces.take_due(now) {
            let idle = |line: &&Line| line.taken == 0 && now - line.emptied >= GRACE;
            if let Some(&Line { shard, .. }) = self.lines.get(&instance).filter(idle) {
                self.lines.remove(&instance);
                shards[shard].orders.push_back(ToShard::CloseScene(instance));
                shards[shard].load -= LINE_LOAD;
            }
        }
    }

    fn settings(&self, Wish { zone, scene, line }: Wish) -> Result<SceneSettings, Refusal> {
        let detail = match self.table.get(zone, scene) {
            Some(settings) if line <= settings.max_lines => return Ok(*settings),
            Some(settings) => format!("scene {scene} has lines 1 to {}", settings.max_lines),
            None => format!("there is no scene {scene}"),
        };
        Err(Refusal::new(Reason::NotFound, detail))
    }

    /// The line for a wish, counting a place in `leaving` as free.
    pub fn choose(&self, wish: Wish, leaving: Option<Instance>) -> Result<Instance, Refusal> {
        let settings = self.settings(wish)?;
        let Wish { zone, scene, line: asked } = wish;
        let instance = |line| Instance { zone, scene, line };
        let (first, last) = if asked == 0 { (1, settings.max_lines) } else { (asked, asked) };
        let open = self.lines.range(instance(first)..=instance(last)).rev();
        let with_room =
            open.filter(|(it, line)| line.taken < settings.capacity || leaving == Some(**it));
        let fullest = with_room.max_by_key(|(_, line)| line.taken).map(|(&instance, _)| instance);
        let new = || (first..=last).map(instance).find(|it| !self.lines.contains_key(it));
        fullest.or_else(new).ok_or_else(|| {
            let which = if asked == 0 { "every line".into() } else { format!("line {asked}") };
            Refusal::new(Reason::Full, format!("{which} of scene {scene} is full"))
        })
    }
}
