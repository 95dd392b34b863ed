//! The journal's table. Each entry belongs to an instance, and has a kind and a name.

use std::time::Duration;

use sea_query::{
    ColumnDef, Expr, ExprTrait, Index, InsertStatement, IntoTableRef, MysqlQueryBuilder,
    OnConflict, PostgresQueryBuilder, Query, SelectStatement, SqliteQueryBuilder, Table, TableRef,
};

use crate::error::Result;
use crate::sql::{Cell, Engine, Session};

/// The instance itself. It has no name, and is the entry that holds the deadline.
pub const INSTANCE: &str = "instance";
/// A row that the instance made, named by a hash of its table and key.
pub const ROW: &str = "row";
/// What a table held before the instance, named by a hash of the table.
pub const MARK: &str = "mark";
/// The entry that `database allow` writes. It belongs to no instance.
const ALLOWED: &str = "allowed";

pub const LONGEST_ID: usize = 128;

/// Every entry of an instance has its state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// The journal did not know it. This is never committed.
    New,
    Live,
    /// Its teardown was asked for, and could not be finished yet.
    Going,
    /// Its `down` came first, so its `up` must make nothing.
    Ended,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Live => "live",
            Self::Going => "going",
            Self::Ended => "ended",
        }
    }

    /// A state that this release does not know counts as live, which keeps rows.
    pub fn read(cell: &Cell) -> Self {
        match cell.as_str() {
            Some("new") => Self::New,
            Some("going") => Self::Going,
            Some("ended") => Self::Ended,
            _ => Self::Live,
        }
    }
}

pub fn journal(engine: Engine) -> TableRef {
    match engine {
        Engine::Postgres => ("setpiece", "journal").into_table_ref(),
        Engine::MySql | Engine::Sqlite => "_setpiece_journal".into_table_ref(),
    }
}

/// Selects these columns of the entries of one kind.
pub fn entries(engine: Engine, kind: &str, columns: &[&'static str]) -> SelectStatement {
    let mut select = Query::select();
    select
        .from(journal(engine))
        .columns(columns.iter().copied());
    select.and_where(Expr::col("kind").eq(kind));
    select
}

/// An insert that is still to be given its values.
pub fn new_entries(engine: Engine) -> InsertStatement {
    let mut insert = Query::insert();
    insert
        .into_table(journal(engine))
        .columns(["instance", "kind", "name", "state", "body"]);
    insert
}

/// Adds the entry if it is missing, and locks it either way.
pub fn add_or_lock(engine: Engine, instance: &str, kind: &str, state: State) -> String {
    let mut insert = new_entries(engine);
    insert.values_panic([instance, kind, "", state.name(), "null"].map(Expr::val));
    insert.on_conflict(
        OnConflict::columns(["instance", "kind", "name"])
            .value("name", "")
            .to_owned(),
    );
    engine.render(&insert)
}

/// That long from now, on the database's clock.
pub fn after(engine: Engine, duration: Duration) -> Expr {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    engine.now().add(duration.min(CENTURY).as_millis() as i64)
}

/// Makes the table if it is missing. On MySQL this commits the transaction.
pub async fn create(session: &mut Session, engine: Engine) -> Result<()> {
    const ACTION: &str = "cannot create the journal";
    let mut table = Table::create();
    table
        .table(journal(engine))
        .if_not_exists()
        .col(
            ColumnDef::new("instance")
                .string_len(LONGEST_ID as u32)
                .not_null(),
        )
        .col(ColumnDef::new("kind").string_len(16).not_null())
        .col(ColumnDef::new("name").string_len(32).not_null())
        .col(ColumnDef::new("state").string_len(16).not_null())
        .col(ColumnDef::new("deadline").big_integer())
        .col(
            ColumnDef::new("body")
                .custom(if engine == Engine::MySql {
                    "longtext"
                } else {
                    "text"
                })
                .not_null(),
        )
        .primary_key(Index::create().col("instance").col("kind").col("name"));
    let mut index = Index::create();
    index.name("_setpiece_journal_name").col("kind").col("name");

    let mut statements = Vec::new();
    match engine {
        Engine::Postgres => {
            // `IF NOT EXISTS` is not safe against another process that does the same, and for a
            // schema it needs the right to make one even if it exists.
            let lock = "SELECT pg_advisory_xact_lock(hashtext('setpiece.journal'))";
            let look = "SELECT count(*) FROM pg_namespace WHERE nspname = 'setpiece'";
            if !session.run(ACTION, &[lock.into(), look.into()]).await?[1]
                .value()
                .is_true()
            {
                statements.push("CREATE SCHEMA IF NOT EXISTS setpiece".into());
            }
            statements.push(table.to_string(PostgresQueryBuilder));
            statements.push(
                index
                    .table(journal(engine))
                    .if_not_exists()
                    .to_string(PostgresQueryBuilder),
            );
        }
        Engine::MySql => {
            table
                .index(&mut index)
                .engine("InnoDB")
                .character_set("utf8mb4")
                .collate("utf8mb4_bin");
            statements.push(table.to_string(MysqlQueryBuilder));
        }
        Engine::Sqlite => {
            statements.push(table.to_string(SqliteQueryBuilder));
            statements.push(
                index
                    .table(journal(engine))
                    .if_not_exists()
                    .to_string(SqliteQueryBuilder),
            );
        }
    }
    session.run(ACTION, &statements).await?;
    Ok(())
}

pub async fn allow(session: &mut Session, engine: Engine) -> Result<()> {
    session
        .run_one(
            "cannot write to the journal",
            add_or_lock(engine, "", ALLOWED, State::Live),
        )
        .await?;
    Ok(())
}

pub async fn is_allowed(session: &mut Session, engine: Engine) -> Result<bool> {
    let select = engine.render(&entries(engine, ALLOWED, &["kind"]));
    Ok(!session
        .run_one("cannot read the journal", select)
        .await?
        .rows
        .is_empty())
}
