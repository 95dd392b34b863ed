//! Settings from the environment, checked once at start-up.

use std::path::PathBuf;

use crate::clock::{self, DAY, MINUTE, Millis, SECOND};
use crate::home::Home;
use crate::vault::{MasterKey, Secret, Vault};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Settings {
    pub database: Database,
    pub vault: Vault,
    /// Set when the master key is the one that Setpiece keeps in this home.
    pub key_home: Option<Home>,
    pub timings: Timings,
}

#[derive(Clone, Debug)]
pub enum Database {
    Postgres(Secret),
    Sqlite(PathBuf),
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// For `discover` and `up`.
    pub up_timeout: Millis,
    /// How long after its time-out an `up` is still listened to.
    pub late_reply: Millis,
    pub down_timeout: Millis,
    pub down_patience: Millis,
    pub start_timeout: Millis,
    pub heartbeat_timeout: Millis,
    pub retention: Millis,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            up_timeout: 90 * SECOND,
            late_reply: 2 * MINUTE,
            down_timeout: MINUTE,
            down_patience: DAY,
            start_timeout: 5 * MINUTE,
            heartbeat_timeout: 30 * SECOND,
            retention: 7 * DAY,
        }
    }
}

/// How often `run` says that it is alive.
pub const HEARTBEAT_INTERVAL: Millis = 2 * SECOND;

impl Timings {
    fn from_env() -> Result<Self> {
        let default = Self::default();
        Ok(Self {
            up_timeout: span("SETPIECE_UP_TIMEOUT", default.up_timeout, SECOND)?,
            late_reply: span("SETPIECE_LATE_REPLY_WINDOW", default.late_reply, 0)?,
            down_timeout: span("SETPIECE_DOWN_TIMEOUT", default.down_timeout, SECOND)?,
            down_patience: span("SETPIECE_DOWN_PATIENCE", default.down_patience, 0)?,
            start_timeout: span("SETPIECE_START_TIMEOUT", default.start_timeout, SECOND)?,
            heartbeat_timeout: span(
                "SETPIECE_HEARTBEAT_TIMEOUT",
                default.heartbeat_timeout,
                3 * HEARTBEAT_INTERVAL,
            )?,
            retention: span("SETPIECE_RETENTION", default.retention, SECOND)?,
        })
    }
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let timings = Timings::from_env()?;
        let database = match variable("SETPIECE_DATABASE_URL") {
            Some(url) => Database::parse(&url)?,
            None => Database::Sqlite(Home::from_env()?.database()),
        };
        let (vault, key_home) = match (variable("SETPIECE_MASTER_KEY"), &database) {
            (Some(key), _) => {
                let parse = |name, text| {
                    MasterKey::parse(text).map_err(|rule| Error::Setting(format!("{name} {rule}")))
                };
                let others = variable("SETPIECE_OTHER_MASTER_KEYS").unwrap_or_default();
                let others = others
                    .split(',')
                    .filter(|key| !key.trim().is_empty())
                    .map(|key| parse("each key in SETPIECE_OTHER_MASTER_KEYS", key));
                (
                    Vault::new(
                        parse("SETPIECE_MASTER_KEY", &key)?,
                        others.collect::<Result<Vec<_>>>()?,
                    ),
                    None,
                )
            }
            (None, Database::Postgres(_)) => {
                return Err(Error::Setting(
                    "SETPIECE_MASTER_KEY is required with PostgreSQL; `setpiece key generate` makes one".into(),
                ));
            }
            (None, Database::Sqlite(file)) => {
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

impl Database {
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = |rule| Err(Error::Setting(format!("SETPIECE_DATABASE_URL {rule}")));
        match url
            .split_once(':')
            .map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest))
        {
            Some((scheme, _)) if scheme == "postgres" || scheme == "postgresql" => {
                Ok(Self::Postgres(url.into()))
            }
            Some((scheme, rest)) if scheme == "sqlite" => {
                let options =
                    format!("sqlite:{rest}").parse::<sqlx::sqlite::SqliteConnectOptions>();
                match options.map(|options| options.get_filename().to_owned()) {
                    Ok(file)
                        if !file.as_os_str().is_empty()
                            && !rest.contains(":memory:")
                            && !rest.contains("mode=memory") =>
                    {
                        Ok(Self::Sqlite(file))
                    }
                    _ => wrong(
                        "must name a SQLite file, as in `sqlite:/var/lib/setpiece/setpiece.db`",
                    ),
                }
            }
            _ => wrong("must start with `postgres://` or `sqlite:`"),
        }
    }
}

/// A variable's value, without the line end that a file or a secret store tends to add.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn span(name: &str, default: Millis, least: Millis) -> Result<Millis> {
    let Some(text) = variable(name) else {
        return Ok(default);
    };
    let span = setpiece_common::text::duration(&text)
        .map(clock::millis)
        .filter(|span| (least..=3_650 * DAY).contains(span));
    span.ok_or_else(|| {
        Error::Setting(format!(
            "{name} must be a duration such as `30s` or `2h`, from {} s to ten years; it is `{text}`",
            least / SECOND
        ))
    })
}
