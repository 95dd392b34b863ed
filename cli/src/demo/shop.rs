//! The sample shop's database, and what the shop's own code would do to it.

use std::path::Path;

use anyhow::Result;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

pub struct Shop(SqliteConnection);

impl Shop {
    pub async fn create(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true);
        let mut connection = SqliteConnection::connect_with(&options).await?;
        sqlx::raw_sql(include_str!("shop.sql"))
            .execute(&mut connection)
            .await?;
        Ok(Self(connection))
    }

    pub async fn pay(&mut self, order_id: i64) -> Result<()> {
        let payment = sqlx::query("INSERT INTO payments (order_id) VALUES (?)");
        payment.bind(order_id).execute(&mut self.0).await?;
        Ok(())
    }

    /// Such as `shops 1, users 0, orders 0, payments 0`.
    pub async fn rows(&mut self) -> Result<String> {
        let counts = sqlx::query_as(
            "SELECT (SELECT count(*) FROM shops), (SELECT count(*) FROM users),
                (SELECT count(*) FROM orders), (SELECT count(*) FROM payments)",
        );
        let (shops, users, orders, payments): (i64, i64, i64, i64) =
            counts.fetch_one(&mut self.0).await?;
        Ok(format!(
            "shops {shops}, users {users}, orders {orders}, payments {payments}"
        ))
    }
}
