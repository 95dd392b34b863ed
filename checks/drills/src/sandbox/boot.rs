//! One boot's namespaces, and the commands that bubblewrap runs in them.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{fchown, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::unistd::Pid;
use setpiece_checks::process_tree;

use super::access::Access;
use super::forward::Forwarder;
use super::host::{NOBODY, SandboxPlan, bubblewrap};
use super::view::{FOLDER, HOME, USER, VOLATILE, View};
use super::{kernel, repair_file};
use crate::manifest::Manifest;

/// The first process of a boot. It keeps the namespaces, and its waiting reaps the orphans.
const INIT: &str = "echo ready; while :; do sleep 86400; done";

pub struct Sandbox {
    pub view: View,
    pub forwarder: Forwarder,
    /// The user's file that the repair command names.
    pub repair_file: Option<PathBuf>,
    bubblewrap: PathBuf,
    is_root: bool,
    has_network_admin: bool,
    folder: PathBuf,
    volatile: PathBuf,
    boot: RefCell<Option<Boot>>,
}

struct Boot {
    _init: Child,
    /// bubblewrap inherits these two.
    user_namespace: OwnedFd,
    process_namespace: OwnedFd,
}

/// Where a command runs.
#[derive(Default)]
pub struct Placement<'a> {
    /// It shares only the network and the drill's folder with the system, which cannot see it.
    pub is_apart: bool,
    /// Folders on the drill's disk that this command alone gets.
    pub own_folders: &'a [&'a Path],
    /// One of those, to start in. By default it starts in the drill's folder.
    pub start: Option<&'a Path>,
}

impl Sandbox {
    /// `folder` is the drill's, and is still empty. `tools` is for every command to read.
    pub fn prepare(
        plan: &SandboxPlan,
        access: &Access,
        manifest: &Manifest,
        repair_line: Option<&str>,
        folder: &Path,
        tools: &Path,
    ) -> io::Result<Self> {
        for volume in &manifest.volumes {
            let path = folder.join(&volume.path);
            std::fs::create_dir_all(&path)?;
            kernel::mount_memory(&path, Some(volume.size_mb.get()))?;
        }
        let private = tools.parent().unwrap_or(tools);
        let repair_file = repair_line.and_then(repair_file::named_by);
        let bin = tools.join("bin");
        let mut view = View::prepare(access, repair_file.as_deref(), plan.is_root, private, &bin)?;
        let inside = Self::path_inside(tools);
        view.system
            .extend(["--ro-bind".into(), tools.into(), inside.into()]);
        Ok(Self {
            view,
            forwarder: Forwarder::new(&access.hosts)?,
            repair_file,
            bubblewrap: bubblewrap().map_err(io::Error::other)?,
            is_root: plan.is_root,
            has_network_admin: manifest.scenario.network_admin,
            folder: folder.into(),
            volatile: private.join("volatile"),
            boot: RefCell::default(),
        })
    }

    /// Where the tools, or one of a command's own folders, are mounted.
    pub fn path_inside(folder: &Path) -> PathBuf {
        Path::new("/run").join(folder.file_name().unwrap_or_default())
    }

    /// Makes new namespaces, and moves this thread into their network. Every process of the last
    /// boot must have ended.
    pub fn boot(&self) -> io::Result<()> {
        self.renew_volatile_folders()?;
        let mut command = self.bubblewrap();
        command
            .args(["--unshare-all", "--unshare-user", "--hostname", "drill"])
            .args(["--as-pid-1", "--die-with-parent"])
            // No process can debug one that has a capability that it lacks. This one is harmless.
            .args(["--cap-add", "CAP_LEASE"])
            .args(["--", "/bin/sh", "-c", INIT])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut init = command.spawn()?;
        let pid = wait_until_ready(&mut init)?;

        let namespace = |kind: &str| File::open(format!("/proc/{pid}/ns/{kind}"));
        for kind in ["net", "ipc", "uts"] {
            kernel::join_namespace(&namespace(kind)?)?;
        }
        // Unlike the original, a duplicate stays open in a child.
        self.boot.replace(Some(Boot {
            _init: init,
            user_namespace: rustix::io::dup(namespace("user")?)?,
            process_namespace: rustix::io::dup(namespace("pid")?)?,
        }));
        Ok(())
    }

    fn renew_volatile_folders(&self) -> io::Result<()> {
        if self.boot.take().is_some() {
            kernel::unmount(&self.volatile)?;
        }
        std::fs::create_dir_all(&self.volatile)?;
        kernel::mount_memory(&self.volatile, None)?;
        for folder in VOLATILE {
            std::fs::create_dir_all(self.volatile.join(&folder[1..]))?;
        }
        self.hand_over(&self.volatile)
    }

    fn bubblewrap(&self) -> Command {
        let mut command = Command::new(&self.bubblewrap);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        // A group of its own keeps a Ctrl-C from it, and a new session keeps it from the terminal.
        command.env_clear().current_dir("/").process_group(0);
        command
            .args(["--new-session", "--cap-drop", "ALL"])
            .args(["--uid", USER, "--gid", USER])
            .args(&self.view.system);
        command
    }

    /// The caller may add arguments and variables. None of the user's variables is set.
    pub fn command(&self, placement: &Placement, program: &OsStr) -> Command {
        let mut command = self.bubblewrap();
        // With no boot, bubblewrap is given a file that is not open, and so runs nothing.
        let (users, processes) = match &*self.boot.borrow() {
            Some(boot) => (
                boot.user_namespace.as_raw_fd(),
                boot.process_namespace.as_raw_fd(),
            ),
            None => (i32::MAX, i32::MAX),
        };
        command.args(["--userns", &users.to_string()]);
        if placement.is_apart {
            command.args(["--unshare-pid", "--die-with-parent"]);
        } else {
            command.args(["--pidns", &processes.to_string()]);
        }
        if self.has_network_admin {
            command.args(["--cap-add", "CAP_NET_ADMIN"]);
        }

        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for folder in VOLATILE {
            if placement.is_apart {
                command.args(["--tmpfs", folder]);
            } else {
                let shared = self.volatile.join(&folder[1..]);
                command.arg("--bind").arg(shared).arg(folder);
            }
        }
        command.args(&self.view.allowed);
        command.arg("--bind").arg(&self.folder).arg(FOLDER);
        for folder in placement.own_folders {
            command.arg("--bind").arg(folder);
            command.arg(Self::path_inside(folder));
        }

        let start = placement.start.map_or(FOLDER.into(), Self::path_inside);
        command.args(["--remount-ro", "/", "--chdir"]).arg(start);
        command.envs([("HOME", HOME), ("USER", "oncall"), ("LANG", "C.UTF-8")]);
        command.arg("--").arg(program);
        command
    }

    /// Makes the sandbox's user the owner of a file, or of a folder and all that is in it. Nothing
    /// of the machine's may be mounted there, and no repairer may have had it yet.
    pub fn hand_over(&self, path: &Path) -> io::Result<()> {
        if !self.is_root {
            return Ok(());
        }
        if path.symlink_metadata()?.is_dir() {
            for entry in std::fs::read_dir(path)? {
                self.hand_over(&entry?.path())?;
            }
        }
        lchown(path, Some(NOBODY), Some(NOBODY))
    }

    /// A command can open `/dev/stderr` only if it owns what that leads to.
    pub fn hand_over_open(&self, file: impl AsFd) -> io::Result<()> {
        if !self.is_root {
            return Ok(());
        }
        fchown(file, Some(NOBODY), Some(NOBODY))
    }
}

/// Gives the id of the process inside the new namespaces.
fn wait_until_ready(bubblewrap: &mut Child) -> io::Result<Pid> {
    let mut line = String::new();
    if let Some(stdout) = bubblewrap.stdout.take() {
        BufReader::new(stdout).read_line(&mut line)?;
    }
    let inside = process_tree::descendants(Pid::from_raw(bubblewrap.id() as i32));
    if let Some(pid) = inside.first()
        && line == "ready\n"
    {
        return Ok(*pid);
    }
    let mut said = String::new();
    _ = bubblewrap.kill();
    if let Some(mut stderr) = bubblewrap.stderr.take() {
        stderr.read_to_string(&mut said)?;
    }
    Err(io::Error::other(said.trim().to_owned()))
}
