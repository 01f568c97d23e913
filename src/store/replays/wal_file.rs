//! The files of the shards' write-ahead logs, and what a start does with those that a crash has left.
//!
//! They are in shared memory, and not in the data folder. A write to a mapped file on a disk waits
//! for as long as that disk hangs, and is killed by `SIGBUS` if it fails.
//!
//! A file has a header, and then [`SEGMENTS`] of one size. The header has the inode and the path of the
//! data folder, when its server was last alive, and the rooms to blame if that has died. A segment is a length, and that many bytes of [entries](WalEntry).

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{DirEntry, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::{Buf, Bytes};
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use tempfile::NamedTempFile;
use tickshard_proto::RoomId;

use super::roll_forward::WalTrace;
use crate::room::WalEntry;

const SHARED_MEMORY: &str = "/dev/shm";
/// The number is that of the format, since an upgrade can follow a crash.
const PREFIX: &str = "tickshard-wal1-";
const PAGE_BYTES: usize = 4096;
/// This holds the longest path.
const HEADER_BYTES: usize = 2 * PAGE_BYTES;
/// The header's numbers begin here: the time in seconds since 1970, and then a room or 0 for each thread
/// that runs rules.
const NUMBERS_OFFSET: usize = PAGE_BYTES + 512;
/// A server that has been down for longer does not go on with its rooms. Their clients are giving up.
const LONGEST_DOWN: Duration = Duration::from_secs(90);
/// Starting a segment again discards this share of the log.
pub const SEGMENTS: usize = 8;
/// All segments but one hold about three seconds of a full shard's rooms.
const SEGMENT_BYTES: usize = 1 << 20;
pub const LENGTH_BYTES: usize = size_of::<u32>();

/// The file is locked while its server lives. It stays until it is removed, or recovered.
pub struct WalFile {
    file: File,
    path: PathBuf,
    segment_bytes: usize,
}

impl WalFile {
    /// Creates one for each shard. Together they take at most half of the shared memory that is free.
    pub fn create_all(data: &Path, shards: usize) -> io::Result<Vec<Self>> {
        let memory = statvfs(SHARED_MEMORY)?;
        let share = memory.f_bavail.saturating_mul(memory.f_frsize) as usize / 2 / shards;
        let segment_bytes = (share / SEGMENTS).clamp(PAGE_BYTES, SEGMENT_BYTES);
        (0..shards).map(|_| Self::create(data, segment_bytes / PAGE_BYTES * PAGE_BYTES)).collect()
    }

    pub fn create(data: &Path, segment_bytes: usize) -> io::Result<Self> {
        let (inode, folder) = (data.metadata()?.ino(), data.canonicalize()?);
        let mut file = NamedTempFile::with_prefix_in(PREFIX, SHARED_MEMORY)?;
        file.as_file().lock()?;
        file.write_all(&[&inode.to_ne_bytes(), folder.as_os_str().as_bytes()].concat())?;
        // With all its pages, the file cannot fail a write later.
        let bytes = HEADER_BYTES + SEGMENTS * segment_bytes;
        fallocate(&file, FallocateFlags::empty(), 0, bytes as u64)?;
        let (file, path) = file.keep()?;
        Ok(Self { file, path, segment_bytes })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn bytes(&self) -> usize {
        HEADER_BYTES + SEGMENTS * self.segment_bytes
    }

    /// Where the segments are in the file.
    pub fn segments(&self) -> [Range<usize>; SEGMENTS] {
        let start = |index: usize| HEADER_BYTES + index * self.segment_bytes;
        std::array::from_fn(|index| start(index)..start(index + 1))
    }

    pub fn note_alive(&self, since_1970: Duration) {
        self.file.write_all_at(&since_1970.as_secs().to_ne_bytes(), NUMBERS_OFFSET as u64).ok();
    }

    /// Where the file has the room to blame that `thread` has run, as 8 bytes in this machine's order.
    pub fn blame_offset(thread: usize) -> u64 {
        (NUMBERS_OFFSET + size_of::<u64>() * (1 + thread)).min(HEADER_BYTES - size_of::<u64>())
            as u64
    }

    pub fn remove(&self) {
        std::fs::remove_file(&self.path).ok();
    }
}

/// All that the dead servers of a data folder have left in their logs.
#[derive(Default)]
pub struct LeftLogs {
    paths: Vec<PathBuf>,
    pub rooms: BTreeMap<RoomId, WalTrace>,
    /// A server was alive a short while ago, so its rooms can go on.
    pub is_recent: bool,
}

impl LeftLogs {
    /// This also removes the logs whose data folder is gone.
    pub fn find(data: &Path, since_1970: Duration) -> Self {
        let mut found = Self::default();
        for path in own_wals() {
            if let Err(error) = found.read(data, &path, since_1970)
                && error.kind() != io::ErrorKind::NotFound
            {
                tracing::warn!(file = %path.display(), %error, "cannot use a write-ahead log");
            }
        }
        found
    }

    /// Takes entries, as a segment has them.
    pub fn add_entries(&mut self, entries: &Bytes) {
        for entry in WalEntry::read_all(entries) {
            self.rooms.entry(entry.room).or_default().add(&entry, entries);
        }
    }

    /// Adds to the replays what the logs have, and removes the logs. None of their rooms goes on.
    pub fn give_up(mut self, data: &Path) {
        self.complete_replays(data);
        self.remove();
    }

    /// Takes the rooms out, and adds to their replays unless a living server writes those.
    pub fn complete_replays(&mut self, data: &Path) {
        for (room, mut trace) in std::mem::take(&mut self.rooms) {
            if !super::is_being_written(&super::path(data, room)) {
                trace.complete_replay(data, room);
            }
        }
    }

    /// Call this once the rooms that go on have entries in the new logs.
    pub fn remove(self) {
        self.paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }

    fn read(&mut self, data: &Path, path: &Path, since_1970: Duration) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let Header { inode, folder, mut numbers } = Header::read(&mut file)?;
        let has_our_path = folder == data.canonicalize()?;
        let is_abandoned = folder.try_exists().is_ok_and(|exists| !exists);
        if !(has_our_path || is_abandoned) || is_locked(&file) {
            return Ok(());
        } else if !has_our_path || inode != data.metadata()?.ino() {
            return std::fs::remove_file(path);
        }

        let segment_bytes = (file.metadata()?.len() - HEADER_BYTES as u64) / SEGMENTS as u64;
        for start in (0..SEGMENTS as u64).map(|index| HEADER_BYTES as u64 + index * segment_bytes) {
            self.add_entries(&read_and_trim(&file, start..start + segment_bytes)?);
        }
        self.is_recent |=
            since_1970.abs_diff(Duration::from_secs(numbers.get_u64_ne())) < LONGEST_DOWN;
        for room in std::iter::from_fn(|| numbers.try_get_u64_ne().ok()).filter(|&room| room > 0) {
            self.rooms.entry(RoomId(room)).or_default().is_to_blame = true;
        }
        self.paths.push(path.into());
        Ok(())
    }
}

struct Header {
    inode: u64,
    folder: PathBuf,
    numbers: Bytes,
}

impl Header {
    fn read(file: &mut File) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact(&mut header)?;
        let (mut names, numbers) = header.split_at(NUMBERS_OFFSET);
        let inode = names.get_u64_ne();
        let folder = OsStr::from_bytes(names.split(|&byte| byte == 0).next().unwrap_or_default());
        Ok(Self { inode, folder: folder.into(), numbers: Bytes::copy_from_slice(numbers) })
    }
}

/// Whether a living server writes a log for this data folder.
pub fn has_writer(data: &Path) -> bool {
    let Ok(data) = data.canonicalize() else { return false };
    own_wals().filter_map(|path| File::open(path).ok()).any(|mut file| {
        Header::read(&mut file).is_ok_and(|header| header.folder == data) && is_locked(&file)
    })
}

/// It takes a shared lock, so that two servers which start at once do not take each other for a writer.
fn is_locked(file: &File) -> bool {
    file.try_lock_shared().is_err()
}

fn own_wals() -> impl Iterator<Item = PathBuf> {
    let files = std::fs::read_dir(SHARED_MEMORY).into_iter().flatten().flatten();
    files.filter(is_own_wal).map(|file| file.path())
}

/// Any user can put a file in shared memory.
fn is_own_wal(file: &DirEntry) -> bool {
    let user = rustix::process::geteuid().as_raw();
    file.file_name().as_bytes().starts_with(PREFIX.as_bytes())
        && file
            .metadata()
            .is_ok_and(|it| it.is_file() && it.uid() == user && it.len() >= HEADER_BYTES as u64)
}

/// Returns a segment's entries, and frees the memory that they do not fill. A server that keeps dying as
/// it starts would otherwise fill the shared memory with logs that are nearly empty.
fn read_and_trim(file: &File, segment: Range<u64>) -> io::Result<Bytes> {
    let mut length = [0; LENGTH_BYTES];
    file.read_exact_at(&mut length, segment.start)?;
    let (length, start) = (u32::from_ne_bytes(length), segment.start + LENGTH_BYTES as u64);
    let Some(unused) = segment.end.checked_sub(start + u64::from(length)) else {
        return Ok(Bytes::new());
    };
    let mut entries = vec![0; length as usize];
    file.read_exact_at(&mut entries, start)?;
    let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    fallocate(file, hole, segment.end - unused, unused).ok();
    Ok(entries.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_removes_only_the_dead_logs_of_its_own_folder_and_of_folders_that_are_gone() {
        let [own, other, gone] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let logs = [&own, &own, &other, &gone].map(|data| WalFile::create(data.path(), PAGE_BYTES));
        let logs = logs.map(Result::unwrap);
        logs[1..].iter().for_each(|log| log.file().unlock().unwrap());
        drop(gone);
        LeftLogs::find(own.path(), Duration::ZERO).give_up(own.path());
        assert_eq!(logs.each_ref().map(|log| log.path.exists()), [true, false, true, false]);
        logs.iter().for_each(WalFile::remove);
    }

    #[test]
    fn a_dead_log_keeps_its_entries_and_gives_back_the_rest_of_its_memory() {
        let (data, mut entries) = (tempfile::tempdir().unwrap(), Vec::new());
        WalEntry { room: RoomId(7), position: 0, records: &[1; 5000] }.put(&mut entries);
        let log = WalFile::create(data.path(), SEGMENT_BYTES).unwrap();
        let segment = [&(entries.len() as u32).to_ne_bytes(), &entries[..]].concat();
        log.file().write_all_at(&segment, log.segments()[3].start as u64).unwrap();
        log.file().unlock().unwrap();
        for _ in 0..2 {
            assert!(LeftLogs::find(data.path(), Duration::ZERO).rooms[&RoomId(7)].has_entries());
        }
        let mut kept = vec![0; segment.len()];
        log.file().read_exact_at(&mut kept, log.segments()[3].start as u64).unwrap();
        assert_eq!(kept, segment);
        assert!(log.file().metadata().unwrap().blocks() * 512 <= 16 * PAGE_BYTES as u64);
        log.remove();
    }
}
