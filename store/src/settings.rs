//! Which database to open, and with which keys.

use std::path::PathBuf;

use setpiece_core::home::Home;
use setpiece_core::settings::{Timings, variable};
use setpiece_core::vault::{MasterKey, Secret, Vault};
use setpiece_core::{Error, Result};
use sqlx::sqlite::SqliteConnectOptions;

/// All that is needed to open the store.
#[derive(Clone)]
pub struct Settings {
    /// Where the data is.
    pub database: DatabaseUrl,
    /// The master keys.
    pub vault: Vault,
    /// Set when the master key is the one that Setpiece keeps in this home.
    pub key_home: Option<Home>,
    /// The operator's time limits.
    pub timings: Timings,
}

/// Where a database is.
#[derive(Clone, Debug)]
pub enum DatabaseUrl {
    /// A PostgreSQL URL, which may hold a password.
    Postgres(Secret),
    /// A SQLite file.
    Sqlite(PathBuf),
}

impl Settings {
    /// Reads and checks the `SETPIECE_…` variables.
    pub fn from_env() -> Result<Self> {
        let timings = Timings::from_env()?;
        let database = match variable("SETPIECE_DATABASE_URL") {
            Some(url) => DatabaseUrl::parse(&url)?,
            None => DatabaseUrl::Sqlite(Home::from_env()?.database()),
        };
        let (vault, key_home) = match (variable("SETPIECE_MASTER_KEY"), &database) {
            (Some(key), _) => (vault_from_env(&key)?, None),
            (None, DatabaseUrl::Postgres(_)) => {
                return Err(Error::Setting(
                    "SETPIECE_MASTER_KEY is required with PostgreSQL; `setpiece key generate` makes one".into(),
                ));
            }
            (None, DatabaseUrl::Sqlite(file)) => {
                let home = Home::from_env()?;
                (home.vault(file)?, Some(home))
            }
        };
        Ok(Self {
            database,
            vault,
            key_home,
            timings,
        })
    }
}

fn vault_from_env(current: &str) -> Result<Vault> {
    let parse = |name, text| {
        MasterKey::parse(text).map_err(|rule| Error::Setting(format!("{name} {rule}")))
    };
    let current = parse("SETPIECE_MASTER_KEY", current)?;
    let listed = variable("SETPIECE_OTHER_MASTER_KEYS").unwrap_or_default();
    let mut others = Vec::new();
    for key in listed.split(',') {
        if !key.trim().is_empty() {
            others.push(parse("each key in SETPIECE_OTHER_MASTER_KEYS", key)?);
        }
    }
    Ok(Vault::new(current, others))
}

impl DatabaseUrl {
    /// Reads a value of `SETPIECE_DATABASE_URL`.
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = |rule| Error::Setting(format!("SETPIECE_DATABASE_URL {rule}"));
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Ok(Self::Postgres(url.into())),
            "sqlite" => sqlite_file(rest).map(Self::Sqlite).ok_or_else(|| {
                wrong("must name a SQLite file, as in `sqlite:/var/lib/setpiece/setpiece.db`")
            }),
            _ => Err(wrong("must start with `postgres://` or `sqlite:`")),
        }
    }
}

fn sqlite_file(address: &str) -> Option<PathBuf> {
    let options: SqliteConnectOptions = format!("sqlite:{address}").parse().ok()?;
    let file = options.get_filename();
    let is_in_memory = address.contains(":memory:") || address.contains("mode=memory");
    if is_in_memory || file.as_os_str().is_empty() {
        return None;
    }
    Some(file.to_owned())
}
