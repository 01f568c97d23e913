//! The files of the shards' write-ahead logs, and what a start does with those that a crash has left.
//!
//! They are in shared memory, and not in the data folder. A write to a mapped file on a disk waits
//! for as long as that disk hangs, and is killed by `SIGBUS` if it fails.
//!
//! A file has a header, which is the inode and the path of its data folder, and then [`SEGMENTS`] of
//! one size. A segment is a length, and that many bytes of [entries](WalEntry).

use std::ffi::OsStr;
use std::fs::{DirEntry, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use tempfile::NamedTempFile;

use super::roll_forward::roll_forward;
use crate::room::WalEntry;

const SHARED_MEMORY: &str = "/dev/shm";
/// The number is that of the format, since an upgrade can follow a crash.
const PREFIX: &str = "tickshard-wal1-";
const PAGE_BYTES: usize = 4096;
/// This holds the longest path.
const HEADER_BYTES: usize = 2 * PAGE_BYTES;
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

    pub fn remove(self) {
        std::fs::remove_file(self.path).ok();
    }
}

/// Completes the replays in `data` from the logs of its dead servers, and removes those logs. It
/// also removes any whose data folder is gone.
pub fn recover(data: &Path) {
    let files = std::fs::read_dir(SHARED_MEMORY).into_iter().flatten().flatten();
    for path in files.filter(is_own_wal).map(|file| file.path()) {
        if let Err(error) = recover_file(data, &path)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(file = %path.display(), %error, "cannot use a write-ahead log");
        }
    }
}

/// Any user can put a file in shared memory.
fn is_own_wal(file: &DirEntry) -> bool {
    let user = rustix::process::geteuid().as_raw();
    file.file_name().as_bytes().starts_with(PREFIX.as_bytes())
        && file.metadata().is_ok_and(|it| it.is_file() && it.uid() == user && it.len() > 0)
}

fn recover_file(data: &Path, path: &Path) -> io::Result<()> {
    let mut file = File::open(path)?;
    let (inode, folder) = read_header(&file)?;
    let has_our_path = folder == data.canonicalize()?;
    let is_abandoned = folder.try_exists().is_ok_and(|exists| !exists);
    // The lock is shared, so that two servers which start at once do not take each other for its writer.
    if !(has_our_path || is_abandoned) || file.try_lock_shared().is_err() {
        return Ok(());
    }
    if has_our_path && inode == data.metadata()?.ino() {
        let mut segments = Vec::new();
        file.read_to_end(&mut segments)?;
        let segments = segments.chunks((segments.len() / SEGMENTS).max(1));
        roll_forward(data, segments.filter_map(used_part).flat_map(WalEntry::read_all).collect());
    }
    std::fs::remove_file(path)
}

fn read_header(mut file: &File) -> io::Result<(u64, PathBuf)> {
    let (mut inode, mut path) = ([0; size_of::<u64>()], Vec::new());
    file.read_exact(&mut inode)?;
    file.take((HEADER_BYTES - inode.len()) as u64).read_to_end(&mut path)?;
    let path = OsStr::from_bytes(path.split(|&byte| byte == 0).next().unwrap_or_default());
    Ok((u64::from_ne_bytes(inode), path.into()))
}

fn used_part(segment: &[u8]) -> Option<&[u8]> {
    let (length, entries) = segment.split_first_chunk::<LENGTH_BYTES>()?;
    entries.get(..u32::from_ne_bytes(*length) as usize)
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
        recover(own.path());
        assert_eq!(logs.each_ref().map(|log| log.path.exists()), [true, false, true, false]);
        logs.into_iter().for_each(WalFile::remove);
    }
}
