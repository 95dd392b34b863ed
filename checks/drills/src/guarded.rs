//! Opening files in a folder that the repairer controls.
//!
//! This process sees the whole machine. If it followed a link that the repairer has made, it would
//! read or write outside the sandbox on their behalf.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat};

pub fn read(folder: &Path, path: &Path) -> io::Result<File> {
    open(folder, path, OFlags::RDONLY)
}

/// The file is made if need be.
pub fn append(folder: &Path, path: &Path) -> io::Result<File> {
    open(
        folder,
        path,
        OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE,
    )
}

/// A path that leads to an open file, whatever has happened to its name since.
pub fn path_of(file: &File) -> PathBuf {
    format!("/dev/fd/{}", file.as_raw_fd()).into()
}

/// `path` starts from `folder`. It must lead to a plain file, and through no link.
fn open(folder: &Path, path: &Path, access: OFlags) -> io::Result<File> {
    // Opening a named pipe would otherwise wait for its other end.
    let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut opened = OwnedFd::from(File::open(folder)?);
    for name in path.parent().unwrap_or(path) {
        opened = openat(&opened, name, careful | OFlags::DIRECTORY, Mode::empty())?;
    }
    let name = path.file_name().unwrap_or_default();
    let mode = Mode::from_raw_mode(0o644);
    let file = File::from(openat(&opened, name, careful | access, mode)?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Ok(file)
}
