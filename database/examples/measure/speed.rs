//! Times a lifecycle of ten records, before and after a million other rows are added.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::json;
use setpiece_database::Database;

use crate::app::{App, try_up};

const LIFECYCLES: usize = 200;

const SHOP: &str = "
    CREATE TABLE shops (id SERIAL KEY, name varchar(100) NOT NULL);
    CREATE TABLE users (id SERIAL KEY, email varchar(100) NOT NULL UNIQUE, shop_id integer NOT NULL REFERENCES shops (id));
    CREATE TABLE orders (id SERIAL KEY, cents integer NOT NULL, user_id integer NOT NULL REFERENCES users (id));
    CREATE TABLE items (id SERIAL KEY, name varchar(100) NOT NULL, order_id integer NOT NULL REFERENCES orders (id));
    CREATE INDEX users_shop ON users (shop_id);
    CREATE INDEX orders_user ON orders (user_id);
    CREATE INDEX items_order ON items (order_id)";

/// One shop, 100,000 users, 400,000 orders and 500,000 items.
const MILLION: &str = "
    CREATE TABLE digits (n integer);
    INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    INSERT INTO shops (name) VALUES ('older');
    INSERT INTO users (email, shop_id)
        SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n, shops.id FROM shops, digits a, digits b, digits c, digits d, digits e;
    INSERT INTO orders (cents, user_id) SELECT n, id FROM users, digits WHERE n < 4;
    INSERT INTO items (name, order_id) SELECT 'older', id FROM orders, digits WHERE n = 0 OR (n = 1 AND cents = 0)";

pub async fn time_lifecycles(app: &App) -> ExitCode {
    app.run(SHOP).await;
    let database = app.database(json!({})).await;
    database.allow().await.unwrap();
    print_medians(&database, "empty").await;
    app.run(MILLION).await;
    print_medians(&database, "million").await;
    println!(
        "missing indexes: {:?}",
        database.missing_indexes().await.unwrap()
    );
    ExitCode::SUCCESS
}

async fn print_medians(database: &Database, name: &str) {
    let order = |alias: &str, user: &str| json!({"_alias": alias, "user_id": {"_ref": user}});
    let item = |order: &str| json!({"order_id": {"_ref": order}});
    let create = json!({
        "shops": [{"_alias": "shop"}],
        "users": [{"_alias": "ada", "shop_id": {"_ref": "shop"}}, {"_alias": "bo", "shop_id": {"_ref": "shop"}}],
        "orders": [order("one", "ada"), order("two", "ada"), order("three", "bo")],
        "items": [item("one"), item("one"), item("two"), item("three")],
    });
    let (mut ups, mut downs) = (Vec::new(), Vec::new());
    for number in 0..LIFECYCLES {
        let id = format!("{name}-{number}");
        let started = Instant::now();
        try_up(database, &id, create.clone()).await.unwrap();
        ups.push(started.elapsed());
        let started = Instant::now();
        let report = database.down(&id).await.unwrap();
        downs.push(started.elapsed());
        assert_eq!(report.deleted.values().sum::<usize>(), 10);
    }
    println!("{name}: up {:.2?}, down {:.2?}", median(ups), median(downs));
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
