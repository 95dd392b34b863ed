//! The handle through which everything stored is reached.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use sea_orm::ConnectionTrait;
use sea_orm::sea_query::Query;
use setpiece_core::Timestamp;
use setpiece_core::settings::Timings;
use setpiece_core::time::Clock;
use setpiece_core::vault::Vault;

use crate::caches::Caches;
use crate::database::Database;
use crate::error::{Result, corrupt};
use crate::life_marks::LifeMarks;
use crate::settings::Settings;

/// An open database with its keys and caches. Cloning it is cheap.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

/// What the clones of a [`Store`] share.
pub struct Shared {
    /// Encrypts and decrypts stored values.
    pub vault: Vault,
    /// The operator's time limits.
    pub timings: Timings,
    pub(crate) clock: Clock,
    pub(crate) db: Database,
    pub(crate) caches: Caches,
    /// Shows which embedded commands are alive.
    pub life_marks: LifeMarks,
}

impl Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Store {
    pub(crate) fn new(settings: &Settings, db: Database) -> Self {
        Self(Arc::new(Shared {
            vault: settings.vault.clone(),
            timings: settings.timings,
            clock: Clock::starting_at(Timestamp::default()),
            db,
            caches: Caches::new(),
            life_marks: LifeMarks::new(&settings.database),
        }))
    }

    /// The present time on the database's clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Which kind of database it is, for people.
    pub fn describe(&self) -> &'static str {
        match self.db.postgres() {
            Some(postgres) if postgres.behind_pooler => "PostgreSQL, behind a transaction pooler",
            Some(_) => "PostgreSQL",
            None => "SQLite",
        }
    }

    /// Corrects this process's clock by the database's.
    pub async fn set_clock(&self) -> Result<()> {
        let asked = Instant::now();
        let row = self
            .db
            .read()
            .query_one(Query::select().expr(self.db.now()))
            .await?;
        let reading = row
            .ok_or_else(|| corrupt("the database has no clock"))?
            .try_get_by_index(0)?;
        self.clock.correct(Timestamp::from_millis(reading), asked);
        Ok(())
    }
}
