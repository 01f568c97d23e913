//! Keeps the machine's other users out of a folder. The data folder needs that, because it holds
//! seats' tokens and replays.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const STICKY: u32 = 0o1000;
const GROUP_AND_OTHERS: u32 = 0o077;

/// Creates a folder if it is missing, and removes every permission but its owner's.
///
/// It leaves alone a folder that another user owns, such as a container's volume, and one that all
/// users are meant to share, such as `/tmp`.
pub fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let metadata = folder.metadata()?;
    let (mode, is_own) = (metadata.mode(), metadata.uid() == rustix::process::geteuid().as_raw());
    if is_own && mode & STICKY == 0 && mode & GROUP_AND_OTHERS != 0 {
        let private = Permissions::from_mode(mode & !GROUP_AND_OTHERS);
        // Some file systems have no modes to change.
        if let Err(error) = std::fs::set_permissions(folder, private) {
            tracing::warn!(folder = %folder.display(), %error, "other users can look into this folder");
        }
    }
    Ok(())
}
