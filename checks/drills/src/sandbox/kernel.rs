//! The system calls that only Linux has. Elsewhere `probe` finds no sandbox, so none is reached.

#[cfg(target_os = "linux")]
pub use linux::{bind, join_namespace, mount_memory, unmount};
#[cfg(not(target_os = "linux"))]
pub use other::{bind, join_namespace, mount_memory, unmount};

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsFd;
    use std::path::Path;

    use rustix::mount::{self, MountFlags, UnmountFlags};

    /// Mounts an empty tmpfs. With no size, it may take half of the machine's memory.
    pub fn mount_memory(folder: &Path, megabytes: Option<u32>) -> io::Result<()> {
        let mut options = "mode=0755".to_owned();
        if let Some(megabytes) = megabytes {
            options += &format!(",size={megabytes}m");
        }
        let options = CString::new(options)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        Ok(mount::mount("disk", folder, "tmpfs", flags, &*options)?)
    }

    pub fn bind(source: &Path, target: &Path) -> io::Result<()> {
        Ok(mount::mount_bind_recursive(source, target)?)
    }

    /// Also unmounts all that is mounted under it.
    pub fn unmount(folder: &Path) -> io::Result<()> {
        Ok(mount::unmount(folder, UnmountFlags::DETACH)?)
    }

    /// Moves the calling thread, and with it the threads and processes that it starts later.
    pub fn join_namespace(namespace: &File) -> io::Result<()> {
        rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?;
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    use std::fs::File;
    use std::io::{self, ErrorKind::Unsupported};
    use std::path::Path;

    pub fn mount_memory(_: &Path, _: Option<u32>) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn bind(_: &Path, _: &Path) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn unmount(_: &Path) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn join_namespace(_: &File) -> io::Result<()> {
        Err(Unsupported.into())
    }
}
