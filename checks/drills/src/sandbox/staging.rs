//! Preparing the machine's files for the sandbox, in the attempt's mount namespace.
//!
//! Each is mounted on the drill's disk, and bubblewrap takes it from there. That is where the
//! answers are covered up, and where `nobody` can reach a file from inside root's home.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::kernel;

pub struct Staging {
    /// An empty folder on the drill's disk.
    pub folder: PathBuf,
    /// Folders that must look empty.
    pub hidden: Vec<PathBuf>,
    /// The paths that will be mounted in the sandbox, perhaps inside a hidden folder.
    pub mount_points: Vec<PathBuf>,
    /// Where this program is installed, and its copy with no answers.
    pub own_program: PathBuf,
    pub own_copy: PathBuf,
    pub is_root: bool,
}

impl Staging {
    /// `source` has no links in it. Gives the path to mount in its place.
    pub fn stage(&self, source: &Path, is_writable: bool) -> io::Result<PathBuf> {
        if source == self.own_program {
            return Ok(self.own_copy.clone());
        }
        let staged = self.folder.join(uuid::Uuid::new_v4().simple().to_string());
        if self.is_root && !is_writable && is_private_file(source)? {
            std::fs::copy(source, &staged)?;
            std::fs::set_permissions(&staged, PermissionsExt::from_mode(0o755))?;
            return Ok(staged);
        }
        make_mount_point(source, &staged)?;
        kernel::bind(source, &staged)?;

        if let Ok(rest) = self.own_program.strip_prefix(source) {
            kernel::bind(&self.own_copy, &staged.join(rest))?;
        }
        for hidden in &self.hidden {
            if let Ok(rest) = hidden.strip_prefix(source)
                && hidden != source
            {
                self.cover(hidden, &staged.join(rest))?;
            }
        }
        Ok(staged)
    }

    fn cover(&self, hidden: &Path, staged: &Path) -> io::Result<()> {
        // It may be inside a folder that is covered already.
        if !staged.is_dir() {
            return Ok(());
        }
        kernel::mount_memory(staged, None)?;
        for path in &self.mount_points {
            if let Ok(rest) = path.strip_prefix(hidden) {
                make_mount_point(path, &staged.join(rest))?;
            }
        }
        Ok(())
    }
}

/// Whether others may do less with it than read it and, if its owner may, run it.
fn is_private_file(path: &Path) -> io::Result<bool> {
    let metadata = path.metadata()?;
    let mode = metadata.permissions().mode();
    let owners = (mode >> 6) & 0o5;
    Ok(metadata.is_file() && mode & owners != owners)
}

/// Makes an empty folder or file at `path`, whichever `source` is.
pub fn make_mount_point(source: &Path, path: &Path) -> io::Result<()> {
    if source.is_dir() {
        return std::fs::create_dir_all(path);
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)?;
    Ok(())
}
