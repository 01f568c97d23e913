//! Writing one client's send: the difference between its view and what it has been told.
//!
//! Nothing is queued per move, so a client that misses sends costs nothing and then gets the newest.

use prost::Message;
use tickshard_proto::framing::BatchWriter;
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, server_message::Body};

use super::members::{Changes, Member};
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
    fn all_of(member: &Member) -> Self {
        Self { position: member.motion.position, changes: member.changes }
    }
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

    fn appear(&mut self, id: MemberId, member: &Member, entered: bool) {
        let mut motion = Vec::new();
        member.motion.pack(id.0, Point::default(), &mut motion);
        self.message(Body::Appear(wire::Appear {
            player: member.character.player.0,
            profile: Some(member.character.profile.shown().clone()),
            motion: motion.into(),
            entered,
        }));
    }

    fn changes(&mut self, id: MemberId, member: &Member, told: Told) {
        if told.changes.profiles != member.changes.profiles {
            let profile = Some(member.character.profile.shown().clone());
            self.message(Body::Profile(wire::ProfileChange { entity: id.0, profile }));
        }
        let mut from = told.position;
        if told.changes.stops != member.changes.stops && !member.motion.stopped {
            member.last_stop.pack(id.0, from, &mut self.scratch.moves);
            from = member.last_stop.position;
        }
        if told.changes.motions != member.changes.motions {
            member.motion.pack(id.0, from, &mut self.scratch.moves);
        }
        if self.scratch.moves.len() >= RUN_BYTES {
            self.end_run();
        }
    }
}

impl Scene {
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

    fn write_view(&mut self, id: MemberId, writer: &mut Writer<'_>) {
        let member = &mut self.members[id];
        if let Some(reason) = member.correction.take() {
            writer.message(Body::Correction(wire::Correction {
                reason: reason.into(),
                position: Some(member.motion.position.into()),
                facing: member.motion.facing.degrees(),
            }));
        }
        // Leaves go first, since a newcomer may have the entity of someone who has gone.
        let view = self.views.view_mut(id);
        for leave in view.leaves.drain(..) {
            writer.message(Body::Leave(leave));
        }
        for sight in &mut view.sights {
            let other = &self.members[sight.other];
            match sight.told {
                Some(told) if told.changes == other.changes => continue,
                told if writer.bytes > PROFILE_BYTES
                    && told.is_none_or(|it| it.changes.profiles != other.changes.profiles) =>
                {
                    continue;
                }
                Some(told) => writer.changes(sight.other, other, told),
                None => writer.appear(sight.other, other, sight.entered),
            }
            sight.told = Some(Told::all_of(other));
        }
        writer.end_run();
        if self.members[id].arriving && view.sights.iter().all(|sight| sight.told.is_some()) {
            self.members[id].arriving = false;
            writer.message(Body::Arrived(wire::Arrived {}));
        }
    }
}
