//! The file of an open room's checkpoint: the room's state, and where in its replay it had that.
//!
//! The file is written in place. One that a crash has torn fails its checksum, and the room is then
//! rebuilt from its first record.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use tickshard_proto::RoomId;
use tickshard_rules::engine::{Loader, Saver};

use super::files;
use super::intact::Bookmark;

pub struct Checkpoint {
    pub bookmark: Bookmark,
    pub state: Vec<u8>,
}

impl Checkpoint {
    pub fn read(data: &Path, room: RoomId) -> Option<Self> {
        let file = std::fs::read(files::checkpoint_path(data, room)).ok()?;
        let (checksum, bytes): (u32, &[u8]) = Loader(&file).take().ok()?;
        let mut from = Loader(Some(bytes).filter(|bytes| crc32fast::hash(bytes) == checksum)?);
        Some(Self { bookmark: from.take().ok()?, state: from.0.into() })
    }

    pub fn write(&self, data: &Path, room: RoomId) -> io::Result<()> {
        let (mut content, mut whole) = (Saver::default(), Saver::default());
        content.put(&self.bookmark);
        content.0.extend_from_slice(&self.state);
        whole.put(&(crc32fast::hash(&content.0), bytes::Bytes::from(content.0)));
        // Cutting the file short would have some file systems write it out at once.
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(false);
        options.open(files::checkpoint_path(data, room))?.write_all(&whole.0)
    }

    pub fn remove(data: &Path, room: RoomId) {
        std::fs::remove_file(files::checkpoint_path(data, room)).ok();
    }
}
