//! Encoding one send to one client: appearances, moves and other messages, in batches.

use prost::Message;
use tickshard_proto::framing::BatchWriter;
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_rules::engine::{TrackedMotion, Versions};

use super::cached_move::CachedMove;

/// Packed moves go out in runs of about this size, so that a run always fits a batch.
const RUN_BYTES: usize = 16 * 1024;
/// One send holds about this much of appearances and profiles. The rest wait for the next send.
const PROFILE_BYTES: usize = 32 * 1024;

/// What a viewer's client was last sent of another player or an NPC.
#[derive(Clone, Copy)]
pub struct Baseline {
    /// The next move is packed as a step from here.
    position: Point,
    versions: Versions,
}

impl Baseline {
    fn of(motion: &TrackedMotion) -> Self {
        Self { position: motion.current().position, versions: motion.versions() }
    }

    /// Whether the client lacks anything of someone who now has these versions.
    pub fn is_behind(self, versions: Versions) -> bool {
        self.versions.bits() != versions.bits()
    }
}

/// The buffers in which sends are put together. One set serves every scene of a shard.
#[derive(Default)]
pub struct SendBuffers {
    batch: BatchWriter,
    /// The run of packed moves that has yet to go into the batch.
    moves: Vec<u8>,
    message: Vec<u8>,
}

/// Appends one send to a stream's output.
pub struct SendWriter<'a> {
    buffers: &'a mut SendBuffers,
    out: &'a mut Vec<u8>,
    tick: u64,
    /// The size of the messages so far, not counting moves.
    bytes: usize,
}

impl<'a> SendWriter<'a> {
    pub fn new(buffers: &'a mut SendBuffers, out: &'a mut Vec<u8>, tick: u64) -> Self {
        Self { buffers, out, tick, bytes: 0 }
    }

    pub fn message(&mut self, body: Body) {
        let SendBuffers { batch, message, .. } = self.buffers;
        message.clear();
        wire::ServerMessage { body: Some(body) }.encode(message).expect("a Vec grows as needed");
        batch.push(self.out, self.tick, message);
        self.bytes += message.len();
    }

    /// Whether this send has room for what a viewer lacks of someone. Moves always have room.
    pub fn has_room(&self, baseline: Option<Baseline>, motion: &TrackedMotion) -> bool {
        self.bytes <= PROFILE_BYTES
            || baseline.is_some_and(|known| known.versions.profile == motion.versions().profile)
    }

    /// Writes all about someone who has come into view.
    pub fn appear(
        &mut self,
        entity: u32,
        motion: &TrackedMotion,
        profile: &wire::Profile,
        who: wire::Appear,
    ) -> Baseline {
        let SendBuffers { batch, message: packed, .. } = self.buffers;
        packed.clear();
        motion.current().pack(entity, Point::default(), packed);
        self.bytes += batch.push_appear(self.out, self.tick, &who, profile, packed);
        Baseline::of(motion)
    }

    /// Takes the short way for a viewer who lacks only someone's latest move. Returns false, having
    /// written nothing, if the viewer lacks more.
    #[inline]
    pub fn cached_move(&mut self, cached: &CachedMove, baseline: &mut Baseline) -> bool {
        let is_all = cached.append_if_next(baseline.versions, &mut self.buffers.moves);
        if is_all {
            *baseline = Baseline { position: cached.position, versions: cached.versions };
            if self.buffers.moves.len() >= RUN_BYTES {
                self.end_run();
            }
        }
        is_all
    }

    /// Writes what has changed about someone since the viewer's baseline, and returns the new one.
    pub fn changes(
        &mut self,
        entity: u32,
        motion: &TrackedMotion,
        profile: &wire::Profile,
        baseline: Baseline,
    ) -> Baseline {
        let (known, versions) = (baseline.versions, motion.versions());
        if known.profile != versions.profile {
            let profile = Some(profile.clone());
            self.message(Body::Profile(wire::ProfileChange { entity, profile }));
        }
        let mut position = baseline.position;
        // Of all the moves that the viewer has missed, it gets the last stop and the newest.
        if known.stop != versions.stop && !motion.current().stopped {
            motion.last_stop().pack(entity, position, &mut self.buffers.moves);
            position = motion.last_stop().position;
        }
        if known.motion != versions.motion {
            motion.current().pack(entity, position, &mut self.buffers.moves);
            position = motion.current().position;
        }
        if self.buffers.moves.len() >= RUN_BYTES {
            self.end_run();
        }
        Baseline { position, versions }
    }

    /// Puts the moves so far into the batch, so that they come before the next message.
    pub fn end_run(&mut self) {
        let SendBuffers { batch, moves, .. } = self.buffers;
        if !moves.is_empty() {
            batch.push_moves(self.out, self.tick, moves);
            moves.clear();
        }
    }

    /// Ends the send with messages that are encoded already.
    pub fn finish(self, encoded: impl Iterator<Item = impl AsRef<[u8]>>) {
        for message in encoded {
            self.buffers.batch.push(self.out, self.tick, message.as_ref());
        }
        self.buffers.batch.finish(self.out, self.tick);
    }
}
