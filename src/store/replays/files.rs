//! Where the replays are in a data folder. Each is a file in `replays/`, named after its room.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tickshard_proto::RoomId;

pub fn folder(data: &Path) -> PathBuf {
    data.join("replays")
}

/// Returns where a room's replay is, if the room has one.
pub fn path(data: &Path, room: RoomId) -> PathBuf {
    folder(data).join(format!("{room}.replay"))
}

/// Returns where an open room's checkpoint is, if the room has one.
pub fn checkpoint_path(data: &Path, room: RoomId) -> PathBuf {
    checkpoints_folder(data).join(room.to_string())
}

pub fn checkpoints_folder(data: &Path) -> PathBuf {
    data.join("checkpoints")
}

/// Lists the replays. A file that is not named as a replay is left out, and so is never removed.
pub fn list(data: &Path) -> io::Result<Vec<(RoomId, PathBuf)>> {
    let mut replays = Vec::new();
    if folder(data).exists() {
        for entry in std::fs::read_dir(folder(data))? {
            let file = entry?.path();
            let room = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok()).map(RoomId);
            replays.extend(room.filter(|&room| path(data, room) == file).map(|room| (room, file)));
        }
    }
    Ok(replays)
}

/// Returns true if a server still appends to this file. Hosts on one machine may share a data
/// folder, so the writer can be another process.
pub fn is_being_written(replay: &Path) -> bool {
    File::open(replay)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
