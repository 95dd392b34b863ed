//! What the user lets into the sandbox, beyond the machine's own programs.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Host;

/// The sandbox has its own of these, so neither they nor a folder around them can be let in.
const OWN_FOLDERS: [&str; 3] = ["/run/drill", "/tmp", "/var/tmp"];
/// The same goes for these, and for anything in them.
const OWN_TREES: [&str; 4] = ["/dev", "/drill", "/proc", "/sys"];

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Access {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Only their names. The attempt's process inherits their values.
    pub variables: Vec<String>,
    pub hosts: Vec<AllowedHost>,
    /// The packs' folders. They look empty, even inside a folder that is let in.
    pub hidden: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("cannot let {} into the sandbox", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("cannot let {} into the sandbox, which has its own; name a folder inside it, or another", .0.display())]
    Reserved(PathBuf),
    #[error("cannot let {} into the sandbox, since it is part of a pack and holds the answers", .0.display())]
    InPack(PathBuf),
    #[error("`--allow-env` takes a variable's name, and never its value")]
    NotAName,
    #[error("the variable `{0}` is not set")]
    Unset(String),
    #[error("the sandbox has its own PATH. Those of your PATH's folders that are let in are on it")]
    Path,
    #[error("a host is written as HOST or HOST:PORT, with no scheme and no path")]
    Host,
}

impl Access {
    pub fn check(&self) -> Result<(), AccessError> {
        for path in self.readable.iter().chain(&self.writable) {
            self.check_path(path)?;
        }
        for name in &self.variables {
            if name.is_empty() || name.contains('=') {
                return Err(AccessError::NotAName);
            }
            if name == "PATH" {
                return Err(AccessError::Path);
            }
            if std::env::var_os(name).is_none() {
                return Err(AccessError::Unset(name.clone()));
            }
        }
        Ok(())
    }

    fn check_path(&self, path: &Path) -> Result<(), AccessError> {
        let real = path.canonicalize().map_err(|source| {
            let path = path.to_owned();
            AccessError::Unreadable { path, source }
        })?;
        let is_around = |own: &&str| Path::new(own).starts_with(&real);
        let is_inside = |own: &&str| real.starts_with(own);
        if OWN_FOLDERS.iter().any(is_around) || OWN_TREES.iter().any(is_inside) {
            return Err(AccessError::Reserved(path.into()));
        }
        if self.hidden.iter().any(|pack| real.starts_with(pack)) {
            return Err(AccessError::InPack(path.into()));
        }
        Ok(())
    }
}

/// A server outside the sandbox that the repairer may connect to.
#[derive(Clone, Serialize, Deserialize)]
pub struct AllowedHost {
    /// A name, or an IP address.
    pub host: String,
    pub port: u16,
}

impl std::str::FromStr for AllowedHost {
    type Err = AccessError;

    fn from_str(text: &str) -> Result<Self, AccessError> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port),
            _ => (text, "443"),
        };
        let host = match Host::parse(host).map_err(|_| AccessError::Host)? {
            Host::Domain(name) if name.contains('*') => return Err(AccessError::Host),
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        match port.parse() {
            Ok(port) if port > 0 => Ok(Self { host, port }),
            _ => Err(AccessError::Host),
        }
    }
}

impl AllowedHost {
    /// Where it answers inside the sandbox. Each name among `all` gets a loopback address.
    pub(super) fn address_inside(&self, all: &[Self]) -> IpAddr {
        if let Ok(address) = self.host.parse() {
            return address;
        }
        if self.host == "localhost" {
            return Ipv4Addr::LOCALHOST.into();
        }
        let index = all.iter().position(|other| other.host == self.host);
        let first = Ipv4Addr::new(127, 1, 0, 1).to_bits();
        Ipv4Addr::from_bits(first + index.unwrap_or_default() as u32).into()
    }
}
