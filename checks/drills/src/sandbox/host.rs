//! The machine's side: whether it can make a sandbox, and the attempt's own mount namespace.

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::kernel;
use crate::programs;

/// Even with no capabilities, root owns the machine's devices and kernel settings. So root's
/// sandbox runs as this user and group.
pub const NOBODY: u32 = 65_534;
const MOUNT_NAMESPACE: &str = "/proc/self/ns/mnt";

/// What an attempt's process needs to know to make its sandbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct SandboxPlan {
    /// The attempt's process cannot tell, since it is root in its own namespace in any case.
    pub is_root: bool,
    machines_mounts: PathBuf,
}

/// Why this machine cannot make a sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("a sandbox needs Linux")]
    NotLinux,
    #[error("a sandbox needs `{program}`, from the package {package}")]
    NotInstalled {
        program: &'static str,
        package: &'static str,
    },
    #[error("this machine does not let you make the namespaces of a sandbox ({0})")]
    Refused(String),
}

pub(super) fn bubblewrap() -> Result<PathBuf, Unavailable> {
    programs::find("bwrap", &programs::search_path()).ok_or(Unavailable::NotInstalled {
        program: "bwrap",
        package: "bubblewrap",
    })
}

/// Finds out by making one, with the same layers as a drill's.
pub fn probe() -> Result<(), Unavailable> {
    if !cfg!(target_os = "linux") {
        return Err(Unavailable::NotLinux);
    }
    let bubblewrap = bubblewrap()?;
    if programs::find("unshare", &programs::search_path()).is_none() {
        return Err(Unavailable::NotInstalled {
            program: "unshare",
            package: "util-linux",
        });
    }
    let plan = SandboxPlan::for_this_user();
    let mut inner = if plan.is_root {
        must_succeed(&mut plan.command(Path::new("true")))?;
        let mut command = Command::new(bubblewrap);
        command.uid(NOBODY).gid(NOBODY);
        command
    } else {
        plan.command(&bubblewrap)
    };
    inner.args(["--unshare-all", "--unshare-user", "--ro-bind", "/", "/"]);
    must_succeed(inner.args(["--proc", "/proc", "--chdir", "/", "true"]))
}

fn must_succeed(command: &mut Command) -> Result<(), Unavailable> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Unavailable::Refused(error.to_string()))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Unavailable::Refused(match said.trim() {
        "" => output.status.to_string(),
        said => said.to_owned(),
    }))
}

impl SandboxPlan {
    pub fn for_this_user() -> Self {
        Self {
            is_root: nix::unistd::geteuid().is_root(),
            machines_mounts: std::fs::read_link(MOUNT_NAMESPACE).unwrap_or_default(),
        }
    }

    /// Runs a program in a mount namespace of its own, where it may mount what it likes.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("unshare");
        if !self.is_root {
            command.args(["--user", "--map-root-user"]);
        }
        command.args(["--mount", "--propagation", "private", "--"]);
        command.arg(program);
        command
    }

    /// Mounts the drill's disk on an empty folder. The machine still sees that folder as empty,
    /// and the disk is gone when this process is.
    pub fn make_disk(&self, folder: &Path) -> io::Result<()> {
        if std::fs::read_link(MOUNT_NAMESPACE)? == self.machines_mounts {
            return Err(io::Error::other(
                "the attempt has no mount namespace of its own",
            ));
        }
        close_inherited_files()?;
        // The user's own mask could shut `nobody` out of the folders that lead to the drill's.
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        kernel::mount_memory(folder, None)
    }
}

/// The machine's own folders are mounted under the disk, so it must never be deleted recursively.
pub fn remove_disk(folder: &Path) -> io::Result<()> {
    // This fails if the disk was never made.
    _ = kernel::unmount(folder);
    std::fs::remove_dir(folder)
}

/// A file that the user's shell has left open would be open in the sandbox too.
fn close_inherited_files() -> io::Result<()> {
    let close_on_exec = rustix::fs::OFlags::CLOEXEC.bits();
    for entry in std::fs::read_dir("/proc/self/fdinfo")? {
        let entry = entry?;
        let Ok(number @ 3..) = entry.file_name().to_string_lossy().parse::<RawFd>() else {
            continue;
        };
        let details = std::fs::read_to_string(entry.path()).unwrap_or_default();
        let flags = details.lines().find_map(|it| it.strip_prefix("flags:"));
        // All that this program has opened itself has the flag.
        if let Some(Ok(flags)) = flags.map(|octal| u32::from_str_radix(octal.trim(), 8))
            && flags & close_on_exec == 0
        {
            nix::unistd::close(number)?;
        }
    }
    Ok(())
}
