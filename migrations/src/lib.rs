//! The schema, for SQLite and PostgreSQL.

mod builders;
mod m0001_catalog;
mod m0002_queue;
mod m0003_versioned_rows;

use sea_orm::{DbBackend, EntityTrait};
use sea_orm_migration::prelude::*;
use sea_orm_migration::seaql_migrations;

pub use sea_orm_migration::MigratorTrait;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_catalog::Migration),
            Box::new(m0002_queue::Migration),
            Box::new(m0003_versioned_rows::Migration),
        ]
    }
}

/// The names of the migrations that a database has, known here or not. It writes nothing.
pub async fn applied(db: &impl ConnectionTrait) -> Result<Vec<String>, DbErr> {
    let has_history = match db.get_database_backend() {
        DbBackend::Postgres => "to_regclass('seaql_migrations') IS NOT NULL",
        _ => "EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'seaql_migrations')",
    };
    let answer = db
        .query_one(Query::select().expr(Expr::cust(has_history)))
        .await?;
    if !answer.map_or(Ok(false), |row| row.try_get_by_index(0))? {
        return Ok(Vec::new());
    }
    let rows = seaql_migrations::Entity::find().all(db).await?;
    Ok(rows.into_iter().map(|row| row.version).collect())
}
