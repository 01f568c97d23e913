//! Keeping a folder from the machine's other users.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const STICKY: u32 = 0o1000;
const GROUP_AND_OTHERS: u32 = 0o077;

/// Makes a folder if it is not there, and takes all rights to it from all but its owner.
///
/// A folder of another user's, such as a container's volume, is not this process's to change. Nor is one that all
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
