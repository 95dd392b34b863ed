//! The schema, for SQLite and PostgreSQL.

mod builders;
mod history;
mod m0001_catalog;
mod m0002_queue;
mod m0003_versioned_rows;
mod m0004_breakers;
mod m0005_team;

use sea_orm::DatabaseTransaction;
use sea_orm_migration::prelude::*;

use history::History;

/// How a database's schema compares with the one that this release uses.
pub enum SchemaState {
    /// It has none of Setpiece's tables.
    Empty,
    /// An older release made it.
    Older,
    /// It is this release's.
    Current,
    /// A newer release has applied the migration with this name.
    Newer(String),
}

fn migrations() -> Vec<Box<dyn MigrationTrait>> {
    vec![
        Box::new(m0001_catalog::Migration),
        Box::new(m0002_queue::Migration),
        Box::new(m0003_versioned_rows::Migration),
        Box::new(m0004_breakers::Migration),
        Box::new(m0005_team::Migration),
    ]
}

/// Finds out which schema a database has. It writes nothing.
pub async fn schema_state(db: &impl ConnectionTrait) -> Result<SchemaState, DbErr> {
    let known = migrations();
    let applied = History::read(db).await?.applied;
    for name in &applied {
        if !known.iter().any(|migration| migration.name() == name) {
            return Ok(SchemaState::Newer(name.clone()));
        }
    }
    Ok(if applied.is_empty() {
        SchemaState::Empty
    } else if applied.len() < known.len() {
        SchemaState::Older
    } else {
        SchemaState::Current
    })
}

/// Applies the migrations that the database does not have yet. sea-orm's own migrator is not used,
/// since it refuses a database that also holds another app's migrations.
pub async fn migrate(db: &DatabaseTransaction) -> Result<(), DbErr> {
    let history = History::read(db).await?;
    history.create_table(db).await?;
    for migration in migrations() {
        if !history.applied.iter().any(|name| name == migration.name()) {
            migration.up(&SchemaManager::new(db)).await?;
            history.add(db, migration.name()).await?;
        }
    }
    Ok(())
}
