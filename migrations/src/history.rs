//! The record of which migrations a database has. Other apps may keep theirs in the same database.

use std::time::{SystemTime, UNIX_EPOCH};

use sea_orm::DbBackend;
use sea_orm_migration::{prelude::*, schema::*};

use crate::builders::{key, table};

/// Where sea-orm keeps the record by default, for every app that uses it.
const USUAL_TABLE: &str = "seaql_migrations";
/// Used if another app had the usual table first, since that app would refuse our rows in it.
const OWN_TABLE: &str = "setpiece_migrations";
const FIRST_MIGRATION: &str = "m0001_catalog";

pub struct History {
    table: &'static str,
    /// The names of Setpiece's migrations that were applied, known to this release or not.
    pub applied: Vec<String>,
}

impl History {
    pub async fn read(db: &impl ConnectionTrait) -> Result<Self, DbErr> {
        let Some(mut names) = names_in(db, USUAL_TABLE).await? else {
            return Ok(match names_in(db, OWN_TABLE).await? {
                Some(applied) => Self {
                    table: OWN_TABLE,
                    applied,
                },
                None => Self {
                    table: USUAL_TABLE,
                    applied: Vec::new(),
                },
            });
        };
        if names.iter().any(|name| name == FIRST_MIGRATION) {
            names.retain(|name| is_ours(name));
            return Ok(Self {
                table: USUAL_TABLE,
                applied: names,
            });
        }
        let applied = names_in(db, OWN_TABLE).await?.unwrap_or_default();
        Ok(Self {
            table: OWN_TABLE,
            applied,
        })
    }

    pub async fn create_table(&self, db: &impl ConnectionTrait) -> Result<(), DbErr> {
        let mut create = table(
            self.table,
            [key(string("version")), big_integer("applied_at")],
        );
        db.execute(create.if_not_exists()).await?;
        Ok(())
    }

    pub async fn add(&self, db: &impl ConnectionTrait, name: &str) -> Result<(), DbErr> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let mut insert = Query::insert();
        insert
            .into_table(self.table)
            .columns(["version", "applied_at"])
            .values_panic([name.into(), (now.as_secs() as i64).into()]);
        db.execute(&insert).await?;
        Ok(())
    }
}

/// Our names begin with `m` and four digits. Those that sea-orm's tool makes begin with a date.
fn is_ours(name: &str) -> bool {
    let number = name.strip_prefix('m').and_then(|rest| rest.split_once('_'));
    number.is_some_and(|(number, _)| number.len() == 4 && number.parse::<u16>().is_ok())
}

/// Gives `None` if there is no such table.
async fn names_in(
    db: &impl ConnectionTrait,
    table: &'static str,
) -> Result<Option<Vec<String>>, DbErr> {
    let exists = match db.get_database_backend() {
        DbBackend::Postgres => format!("to_regclass('{table}') IS NOT NULL"),
        _ => format!("EXISTS (SELECT 1 FROM sqlite_master WHERE name = '{table}')"),
    };
    let answer = db
        .query_one(Query::select().expr(Expr::cust(exists)))
        .await?;
    if !answer.map_or(Ok(false), |row| row.try_get_by_index(0))? {
        return Ok(None);
    }
    let mut names = Vec::new();
    for row in db
        .query_all(Query::select().column("version").from(table))
        .await?
    {
        names.push(row.try_get_by_index(0)?);
    }
    Ok(Some(names))
}
