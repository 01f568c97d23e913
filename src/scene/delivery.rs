//! Writing one client's send: the difference between its view and what it has been told.
//!
//! Nothing is queued per move, so a client that misses sends costs nothing and then gets the newest.

use prost::Message;
use tickshard_proto::NpcId;
use tickshard_proto::framing::BatchWriter;
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, server_message::Body};

use super::figure::{Changes, Figure, Glimpse};
use super::members::Member;
use super::npcs::FIRST_NPC_ENTITY;
use super::views::Sight;
use super::{MemberId, Scene};

/// Packed moves go out in runs of about this size, so that a run always fits a batch.
const RUN_BYTES: usize = 16 * 1024;
/// One send brings about this much of appears and profiles. The rest wait for the next.
const PROFILE_BYTES: usize = 32 * 1024;

/// What a viewer's client knows of one other member.
#[derive(Clone, Copy)]
pub struct Told {
    position: Point,
    changes: Changes,
}

impl Told {
    fn all_of(figure: &Figure) -> Self {
        Self { position: figure.motion.position, changes: figure.changes }
    }
}

/// The NPCs that a viewer's client knows.
#[derive(Default)]
pub struct NpcSights {
    /// In the order of their ids.
    told: Vec<(NpcId, Told)>,
    /// The newest that there was at the last send. A later one has joined the scene since.
    newest: Option<NpcId>,
    /// The NPCs' changes and the viewer's position at the last send, if that left nothing out.
    settled: Option<(u64, Point)>,
}

/// The buffers that sends are put together in. One serves every scene of a shard.
#[derive(Default)]
pub struct Scratch {
    batch: BatchWriter,
    moves: Vec<u8>,
    message: Vec<u8>,
}

struct Writer<'a> {
    scratch: &'a mut Scratch,
    out: &'a mut Vec<u8>,
    tick: u64,
    /// Of the messages other than moves.
    bytes: usize,
}

impl Writer<'_> {
    fn message(&mut self, body: Body) {
        let Scratch { batch, message, .. } = self.scratch;
        message.clear();
        wire::ServerMessage { body: Some(body) }.encode(message).expect("a Vec grows as needed");
        batch.push(self.out, self.tick, message);
        self.bytes += message.len();
    }

    fn end_run(&mut self) {
        let Scratch { batch, moves, .. } = self.scratch;
        if !moves.is_empty() {
            batch.push_moves(self.out, self.tick, moves);
            moves.clear();
        }
    }

    /// Whether this send has room for what a viewer lacks of someone.
    fn has_room(&self, told: Option<Told>, figure: &Figure) -> bool {
        self.bytes <= PROFILE_BYTES
            || told.is_some_and(|it| it.changes.profiles == figure.changes.profiles)
    }

    fn appear(&mut self, entity: u32, figure: &Figure, profile: &wire::Profile, who: wire::Appear) {
        let Scratch { batch, message: motion, .. } = self.scratch;
        motion.clear();
        figure.motion.pack(entity, Point::default(), motion);
        self.bytes += batch.push_appear(self.out, self.tick, &who, profile, motion);
    }

    /// The short way for a viewer who lacks only someone's latest step.
    #[inline]
    fn step(&mut self, glimpse: &Glimpse, told: &mut Told) -> bool {
        let is_all = glimpse.put_step(told.changes, &mut self.scratch.moves);
        if is_all {
            *told = Told { position: glimpse.position, changes: glimpse.changes };
            if self.scratch.moves.len() >= RUN_BYTES {
                self.end_run();
            }
        }
        is_all
    }

    fn changes(
        &mut self,
        entity: u32,
        figure: &Figure,
        profile: &wire::Profile,
        told: Told,
    ) -> Told {
        if told.changes.profiles != figure.changes.profiles {
            self.message(Body::Profile(wire::ProfileChange {
                entity,
                profile: Some(profile.clone()),
            }));
        }
        let mut from = told.position;
        if told.changes.stops != figure.changes.stops && !figure.motion.stopped {
            figure.last_stop.pack(entity, from, &mut self.scratch.moves);
            from = figure.last_stop.position;
        }
        if told.changes.motions != figure.changes.motions {
            figure.motion.pack(entity, from, &mut self.scratch.moves);
            from = figure.motion.position;
        }
        if self.scratch.moves.len() >= RUN_BYTES {
            self.end_run();
        }
        Told { position: from, changes: figure.changes }
    }
}

impl Scene {
    /// False only if [`write`](Self::write) would append nothing.
    pub(super) fn may_have_news(&self, id: MemberId) -> bool {
        let Member { mail, correction, arriving, npcs, .. } = &self.members[id];
        !self.views.is_settled(id)
            || *arriving
            || correction.is_some()
            || !mail.is_empty()
            || npcs.settled != self.npc_state(id)
    }

    /// All that decides which NPCs a member sees, and how.
    fn npc_state(&self, id: MemberId) -> Option<(u64, Point)> {
        Some((self.npcs.changes, self.views.spot(id).position))
    }

    /// Appends what is new for a member to `out`, which may be nothing. While its client is `behind`
    /// with reading, it gets only its messages, and its view waits.
    pub fn write(&mut self, id: MemberId, behind: bool, scratch: &mut Scratch, out: &mut Vec<u8>) {
        let mut writer = Writer { scratch, out, tick: self.ticks.step(), bytes: 0 };
        if self.members[id].ready && !behind {
            self.write_view(id, &mut writer);
        }
        for encoded in self.members[id].mail.drain(..) {
            writer.scratch.batch.push(writer.out, writer.tick, &encoded);
        }
        writer.scratch.batch.finish(writer.out, writer.tick);
    }

    /// Appends only its messages.
    pub fn write_mail(&mut self, id: MemberId, scratch: &mut Scratch, out: &mut Vec<u8>) {
        self.write(id, true, scratch, out);
    }

    fn write_view(&mut self, id: MemberId, writer: &mut Writer<'_>) {
        let member = &mut self.members[id];
        if let Some(reason) = member.correction.take() {
            writer.message(Body::Correction(wire::Correction {
                reason: reason.into(),
                position: Some(member.figure.motion.position.into()),
                facing: member.figure.motion.facing.degrees(),
            }));
        }
        let has_players = self.views.is_settled(id) || self.write_players(id, writer);
        let has_npcs = self.write_npcs(id, writer);
        writer.end_run();
        if has_players && has_npcs && std::mem::take(&mut self.members[id].arriving) {
            writer.message(Body::Arrived(wire::Arrived {}));
        }
    }

    /// True unless some have yet to appear.
    fn write_players(&mut self, id: MemberId, writer: &mut Writer<'_>) -> bool {
        let (epoch, view, mut all) = (self.views.epoch, self.views.view_mut(id), true);
        view.settled = Some(epoch);
        // Leaves go first, since a newcomer may have the entity of someone who has gone.
        for leave in view.leaves.drain(..) {
            writer.message(Body::Leave(leave));
        }
        let has_changed = |sight: &Sight| {
            sight.told.is_none_or(|told| {
                told.changes.bits() != self.members.glimpse(sight.other).changes.bits()
            })
        };
        for sight in picked(&mut view.sights, has_changed) {
            if let Some(told) = &mut sight.told
                && writer.step(self.members.glimpse(sight.other), told)
            {
                continue;
            }
            let other = &self.members[sight.other];
            if !writer.has_room(sight.told, &other.figure) {
                (view.settled, all) = (None, all && sight.told.is_some());
                continue;
            }
            let (entity, profile) = (sight.other.0, other.character.profile.shown());
            sight.told = Some(match sight.told {
                Some(told) => writer.changes(entity, &other.figure, profile, told),
                None => {
                    let who = wire::Appear {
                        id: other.character.player.0,
                        entered: sight.entered,
                        ..Default::default()
                    };
                    writer.appear(entity, &other.figure, profile, who);
                    Told::all_of(&other.figure)
                }
            });
        }
        all
    }

    /// True unless some have yet to appear.
    fn write_npcs(&mut self, id: MemberId, writer: &mut Writer<'_>) -> bool {
        let (state, spot, sights) =
            (self.npc_state(id), self.views.spot(id), &mut self.members[id].npcs);
        if sights.settled == state {
            return true;
        }
        let mut is_whole = true;
        sights.told.retain_mut(|(id, told)| {
            let (entity, npc) = (FIRST_NPC_ENTITY + id.0, self.npcs.get(*id));
            let Some(npc) = npc.filter(|npc| self.views.range.keeps(spot, &npc.spot)) else {
                writer.message(Body::Leave(wire::Leave { entity, exited: npc.is_none() }));
                return false;
            };
            if told.changes != npc.figure.changes && writer.has_room(Some(*told), &npc.figure) {
                *told = writer.changes(entity, &npc.figure, &npc.profile, *told);
            }
            is_whole &= told.changes == npc.figure.changes;
            true
        });

        let (newest, mut all) = (sights.newest.replace(self.npcs.last_id), true);
        self.npcs.reached_from(spot, |npc| {
            let Err(place) = sights.told.binary_search_by_key(&npc.id, |told| told.0) else {
                return;
            };
            all &= writer.has_room(None, &npc.figure);
            if all {
                let entered = newest.is_some_and(|newest| npc.id > newest);
                let who =
                    wire::Appear { id: npc.id.0.into(), npc: true, entered, ..Default::default() };
                writer.appear(FIRST_NPC_ENTITY + npc.id.0, &npc.figure, &npc.profile, who);
                sights.told.insert(place, (npc.id, Told::all_of(&npc.figure)));
            }
        });
        sights.settled = state.filter(|_| all && is_whole);
        all
    }
}

/// Like `filter`, but it tests 64 at a time with no branch. Who has moved is a coin toss, and each wrong
/// guess of the processor would also keep it from fetching the next glimpses.
fn picked<T>(items: &mut [T], test: impl Fn(&T) -> bool) -> impl Iterator<Item = &mut T> {
    items.chunks_mut(u64::BITS as usize).flat_map(move |chunk| {
        let mut bits = chunk.iter().rfold(0_u64, |bits, item| bits << 1 | u64::from(test(item)));
        let mut rest = chunk.iter_mut();
        std::iter::from_fn(move || {
            let skipped = bits.trailing_zeros();
            bits = bits.checked_shr(skipped + 1).unwrap_or(0);
            rest.nth(skipped as usize)
        })
    })
}
