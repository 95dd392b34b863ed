//! Which of the machine's files the sandbox sees, as arguments for bubblewrap.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::access::{Access, AllowedHost};
use super::staging::{Staging, make_mount_point};
use super::{kernel, own_program};
use crate::programs;

/// Where the drill's folder is, inside.
pub const FOLDER: &str = "/drill";
pub const HOME: &str = "/run/home";
/// The user and the group inside. It is not 0, since PostgreSQL refuses to run as root.
pub const USER: &str = "1000";
/// The folders that all of a boot's commands share, and that a reboot empties.
pub const VOLATILE: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", HOME];

const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const USUAL_PATH: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
/// The parts of `/etc` that programs need, and that hold no secrets.
const SETTINGS: [&str; 14] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
];
/// The programs that come with this one. They hold no answers.
const COMPANIONS: [&str; 2] = ["setpiece-scheduler", "setpiece-worker"];

pub struct View {
    /// The machine's programs and their settings.
    pub system: Vec<OsString>,
    /// What the user has let in. It is mounted last, since it may be under `/tmp`.
    pub allowed: Vec<OsString>,
    /// The machine's files and folders that are there, each at its own path.
    visible: Vec<PathBuf>,
}

impl View {
    /// `private` is a folder on the drill's disk. Setpiece's programs are put into `bin`.
    /// `repair_file` is let in as the readable paths are.
    pub fn prepare(
        access: &Access,
        repair_file: Option<&Path>,
        is_root: bool,
        private: &Path,
        bin: &Path,
    ) -> io::Result<Self> {
        let allowed = allowed_paths(access, repair_file)?;
        let staging = Staging {
            folder: private.join("mounts"),
            hidden: hidden_folders(access),
            mount_points: allowed.keys().cloned().collect(),
            own_program: std::env::current_exe()?,
            own_copy: bin.join("setpiece"),
            is_root,
        };
        std::fs::create_dir(&staging.folder)?;
        own_program::copy_without_answers(&staging.own_copy)?;
        for name in COMPANIONS {
            if let Some(program) = programs::find(name, &programs::search_path()) {
                let staged = staging.stage(&program.canonicalize()?, false)?;
                make_mount_point(&staged, &bin.join(name))?;
                kernel::bind(&staged, &bin.join(name))?;
            }
        }

        let mut visible = Vec::from(SYSTEM_FOLDERS.map(PathBuf::from));
        visible.extend(allowed.keys().cloned());
        Ok(Self {
            system: system_arguments(&staging, &access.hosts)?,
            allowed: allowed_arguments(&staging, &allowed)?,
            visible,
        })
    }

    /// Whether a file or a folder of the machine is there, and also what it links to.
    pub fn shows(&self, path: &Path) -> bool {
        let is_visible = |path: &Path| self.visible.iter().any(|it| path.starts_with(it));
        is_visible(path) && path.canonicalize().is_ok_and(|real| is_visible(&real))
    }

    /// The folders of the user's path that are there, and then the usual ones.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let mut folders = programs::search_path();
        folders.retain(|folder| self.shows(folder));
        folders.extend(USUAL_PATH.map(PathBuf::from));
        folders
    }
}

/// Whether a program would be found in any sandbox, with nothing let in.
pub fn is_system_program(path: &Path) -> bool {
    let is_system = |path: &Path| SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
    is_system(path) && path.canonicalize().is_ok_and(|real| is_system(&real))
}

/// Each path to mount, with whether it is writable. A folder sorts before what is in it.
fn allowed_paths(
    access: &Access,
    repair_file: Option<&Path>,
) -> io::Result<BTreeMap<PathBuf, bool>> {
    let mut named = Vec::new();
    named.extend(access.readable.iter().map(|it| (it.as_path(), false)));
    named.extend(access.writable.iter().map(|it| (it.as_path(), true)));
    named.extend(repair_file.map(|it| (it, false)));

    let mut paths = BTreeMap::new();
    for (path, is_writable) in &named {
        paths.insert(path.canonicalize()?, *is_writable);
    }
    // A path that leads through a link is mounted under that name too, unless the link is there.
    for (path, is_writable) in named {
        let path = std::path::absolute(path)?;
        let is_there = paths.keys().any(|other| path.starts_with(other))
            || SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
        if !is_there && !path.components().any(|it| it == Component::ParentDir) {
            paths.insert(path, is_writable);
        }
    }
    Ok(paths)
}

/// The packs, and the user's own folders, in case one of them is inside a folder that is mounted.
fn hidden_folders(access: &Access) -> Vec<PathBuf> {
    let mut hidden = access.hidden.clone();
    for variable in ["HOME", "SETPIECE_HOME"] {
        // Some system users have a folder of programs as their home.
        if let Some(Ok(folder)) = std::env::var_os(variable).map(std::fs::canonicalize)
            && !USUAL_PATH
                .iter()
                .any(|it| Path::new(it).starts_with(&folder))
        {
            hidden.push(folder);
        }
    }
    hidden
}

fn system_arguments(staging: &Staging, hosts: &[AllowedHost]) -> io::Result<Vec<OsString>> {
    let mut arguments = Vec::new();
    for folder in SYSTEM_FOLDERS.map(Path::new) {
        if let Ok(target) = folder.read_link() {
            arguments.extend(["--symlink".into(), target.into(), folder.into()]);
        } else if folder.is_dir() {
            let staged = staging.stage(folder, false)?;
            arguments.extend(["--ro-bind".into(), staged.into(), folder.into()]);
        }
    }
    for name in SETTINGS {
        let path = Path::new("/etc").join(name);
        if path.exists() {
            arguments.extend(["--ro-bind".into(), path.clone().into(), path.into()]);
        }
    }

    let mut addresses = "127.0.0.1 localhost drill\n".to_owned();
    for host in hosts {
        addresses += &format!("{} {}\n", host.address_inside(hosts), host.host);
    }
    let users = format!(
        "oncall:x:{USER}:{USER}::{HOME}:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n"
    );
    let groups = format!("oncall:x:{USER}:\nnogroup:x:65534:\n");
    for (name, content) in [("hosts", addresses), ("passwd", users), ("group", groups)] {
        let file = staging.folder.join(name);
        std::fs::write(&file, content)?;
        let inside = Path::new("/etc").join(name);
        arguments.extend(["--ro-bind".into(), file.into(), inside.into()]);
    }
    Ok(arguments)
}

fn allowed_arguments(
    staging: &Staging,
    allowed: &BTreeMap<PathBuf, bool>,
) -> io::Result<Vec<OsString>> {
    let mut arguments = Vec::new();
    // Each command gets its own folders on the way from `/tmp` to a mount. In shared ones, the
    // repairer could put a link for the next command's bubblewrap to follow.
    let mut on_the_way = BTreeSet::new();
    for path in allowed.keys() {
        for folder in path.ancestors().skip(1) {
            if VOLATILE
                .iter()
                .any(|it| folder.parent() == Some(it.as_ref()))
            {
                on_the_way.insert(folder);
            }
        }
    }
    for folder in on_the_way {
        arguments.extend(["--tmpfs".into(), folder.into()]);
    }
    for (path, &is_writable) in allowed {
        let staged = staging.stage(&path.canonicalize()?, is_writable)?;
        let option = if is_writable { "--bind" } else { "--ro-bind" };
        arguments.extend([option.into(), staged.into(), path.into()]);
    }
    Ok(arguments)
}
