//! The thread that leaves the next start what no shard can: when the server was last alive, and which
//! room a shard hangs in.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use super::blame::Suspect;
use super::since_1970;
use crate::store::replays::wal_file::{LeftLogs, WalFile};

const PERIOD: Duration = Duration::from_millis(250);
/// A shard that is found in the same room so many times in a row hangs there.
const HUNG_ROUNDS: u32 = 8;
/// So many rounds after the last room was rebuilt, each has written to its new log.
const ADOPTION_ROUNDS: u32 = 8;

pub struct Witness {
    pub wal_files: Arc<Vec<WalFile>>,
    pub shards: Vec<Arc<Suspect>>,
    /// These are needed for as long as a second crash would find a room in no other log.
    pub left_logs: LeftLogs,
    pub rebuilders: Vec<JoinHandle<()>>,
}

impl Witness {
    /// The thread runs until `is_done`. It leaves the old logs if the rooms are `suspended` by then.
    pub fn spawn(
        self,
        is_done: Arc<AtomicBool>,
        suspended: Arc<AtomicBool>,
    ) -> io::Result<JoinHandle<()>> {
        let Self { wal_files, shards, left_logs, rebuilders } = self;
        std::thread::Builder::new().name("witness".into()).spawn(move || {
            let (mut left_logs, mut rounds_rebuilt) = (Some(left_logs), 0);
            let mut seen = vec![(0, 0); shards.len()];
            while !is_done.load(Ordering::Acquire) {
                wal_files.iter().for_each(|file| file.note_alive(since_1970()));
                for (shard, (last_room, rounds)) in shards.iter().zip(&mut seen) {
                    let (room, was_hung) =
                        (shard.room.load(Ordering::Relaxed), *rounds >= HUNG_ROUNDS);
                    *rounds = if room > 0 && room == *last_room { *rounds + 1 } else { 0 };
                    *last_room = room;
                    if was_hung != (*rounds >= HUNG_ROUNDS) {
                        shard.blame(if was_hung { 0 } else { room });
                    }
                }
                rounds_rebuilt += u32::from(
                    left_logs.is_some() && rebuilders.iter().all(JoinHandle::is_finished),
                );
                left_logs
                    .take_if(|_| rounds_rebuilt > ADOPTION_ROUNDS)
                    .into_iter()
                    .for_each(LeftLogs::remove);
                std::thread::park_timeout(PERIOD);
            }
            left_logs
                .filter(|_| !suspended.load(Ordering::Relaxed))
                .into_iter()
                .for_each(LeftLogs::remove);
        })
    }
}
