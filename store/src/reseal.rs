//! Encrypts stored values anew with the current master key. It takes no lock that outlasts one
//! statement, so the queue goes on working meanwhile.

use sea_orm::sea_query::{CaseStatement, Expr, ExprTrait, Func, Order, Query};
use sea_orm::{Condition, ConnectionTrait, QueryResult, Value};
use setpiece_core::vault::{self, Sealed};
use uuid::Uuid;

use crate::error::Result;
use crate::store::Store;

const ROWS_AT_ONCE: u64 = 200;
const BYTES_AT_ONCE: i64 = 1 << 20;

/// A column of sealed values.
struct SealedColumn {
    table: &'static str,
    column: &'static str,
    sealed: Sealed,
}

const COLUMNS: &[SealedColumn] = &[
    column("app", "secret", Sealed::APP_SECRET),
    column("deployment", "endpoint", Sealed::ENDPOINT),
    column("deployment", "schema", Sealed::SCHEMA),
    column("pattern", "access", Sealed::PATTERN),
    column("breaker", "message", Sealed::BREAKER),
    column("recipe", "body", Sealed::RECIPE),
    column("snapshot", "metadata", Sealed::SNAPSHOT),
    column("instance", "variables", Sealed::VARIABLES),
    column("instance", "error_message", Sealed::ERROR),
    column("instance", "up_error_message", Sealed::ERROR),
    column("call", "outcome", Sealed::CALL),
];

const fn column(table: &'static str, column: &'static str, sealed: Sealed) -> SealedColumn {
    SealedColumn {
        table,
        column,
        sealed,
    }
}

/// A row's id, and a call's number. The other tables have no number, which counts as 0.
type RowKey = (Uuid, i64);

impl SealedColumn {
    fn key_columns(&self) -> &'static [&'static str] {
        if self.table == "call" {
            &["owner_id", "number"]
        } else {
            &["id"]
        }
    }

    fn key(&self) -> Expr {
        Expr::tuple(self.key_columns().iter().map(|name| Expr::col(*name)))
    }

    fn key_value(&self, (id, number): RowKey) -> Expr {
        let parts = [Expr::value(id), Expr::value(number)];
        Expr::tuple(parts.into_iter().take(self.key_columns().len()))
    }

    fn is_one_of(&self, keys: &[RowKey]) -> Condition {
        let mut any = Condition::any();
        for key in keys {
            any = any.add(self.key().eq(self.key_value(*key)));
        }
        // This much can use the primary key on both databases.
        let ids = Expr::col(self.key_columns()[0]).is_in(keys.iter().map(|(id, _)| *id));
        Condition::all().add(ids).add(any)
    }

    fn key_of(&self, row: &QueryResult) -> Result<RowKey> {
        let id = row.try_get("", self.key_columns()[0])?;
        match self.key_columns().get(1) {
            Some(number) => Ok((id, row.try_get("", number)?)),
            None => Ok((id, 0)),
        }
    }

    /// Some bytes of the stored value.
    fn bytes(&self, range: std::ops::Range<usize>) -> Expr {
        let start = range.start as i32 + 1;
        let length = range.len() as i32;
        Func::cust("substr")
            .args([Expr::col(self.column), start.into(), length.into()])
            .into()
    }
}

impl Store {
    /// Returns how many values it sealed anew.
    pub(crate) async fn reseal_all(&self) -> Result<u64> {
        let mut count = 0;
        loop {
            // A value that changes while it is being sealed is left, so a pass has to find none.
            let mut found = 0;
            for column in COLUMNS {
                found += self.reseal_column(column).await?;
            }
            if found == 0 {
                return Ok(count);
            }
            count += found;
        }
    }

    async fn reseal_column(&self, column: &SealedColumn) -> Result<u64> {
        let mut count = 0;
        let mut after = None;
        loop {
            let keys = self.next_with_old_key(column, after).await?;
            let Some(last) = keys.last() else {
                return Ok(count);
            };
            after = Some(*last);
            self.reseal_rows(column, &keys).await?;
            count += keys.len() as u64;
        }
    }

    async fn next_with_old_key(
        &self,
        column: &SealedColumn,
        after: Option<RowKey>,
    ) -> Result<Vec<RowKey>> {
        let length = Func::cust("length")
            .arg(Expr::col(column.column))
            .cast_as("bigint");
        let mut select = Query::select();
        select
            .columns(column.key_columns().iter().copied())
            .expr_as(length, "length")
            .from(column.table)
            .and_where(
                column
                    .bytes(vault::KEY_ID)
                    .ne(self.vault.current_key_bytes().to_vec()),
            )
            .and_where_option(after.map(|key| column.key().gt(column.key_value(key))))
            .order_by_columns(column.key_columns().iter().map(|name| (*name, Order::Asc)))
            .limit(ROWS_AT_ONCE);
        let mut keys = Vec::new();
        let mut bytes = 0;
        for row in self.db.long_read().query_all(&select).await? {
            keys.push(column.key_of(&row)?);
            bytes += row.try_get::<i64>("", "length")?;
            if bytes >= BYTES_AT_ONCE {
                break;
            }
        }
        Ok(keys)
    }

    async fn reseal_rows(&self, column: &SealedColumn, keys: &[RowKey]) -> Result<()> {
        let mut select = Query::select();
        select
            .columns(column.key_columns().iter().copied())
            .column(column.column)
            .from(column.table)
            .cond_where(column.is_one_of(keys))
            .and_where(Expr::col(column.column).is_not_null());
        let rows = self.db.long_read().query_all(&select).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let mut new_value = CaseStatement::new();
        for row in rows {
            let (id, number) = column.key_of(&row)?;
            let cell = column.sealed.of_part(id, number);
            let old: Vec<u8> = row.try_get("", column.column)?;
            let new = self.vault.seal(cell, &self.vault.open(cell, &old)?);
            // The header holds a random nonce, so it tells this value from any other.
            let is_unchanged = column
                .bytes(0..vault::HEADER_LEN)
                .eq(old[..vault::HEADER_LEN].to_vec());
            new_value = new_value.case(is_unchanged, Value::from(new));
        }
        let mut update = Query::update();
        update
            .table(column.table)
            .value(column.column, new_value.finally(Expr::col(column.column)))
            .cond_where(column.is_one_of(keys));
        if column.table == "instance" {
            // This keeps the queue from writing the old value back from its memory.
            update.value("version", Expr::col("version").add(1));
        }
        self.db.long_write().execute(&update).await?;
        Ok(())
    }
}
