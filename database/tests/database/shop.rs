//! A small shop's schema, and what most tests do with it.

use serde_json::{Value, json};
use setpiece_database::{Database, Engine};

use crate::app::{App, try_up};

const SHOP: &str = "
    CREATE TABLE countries (code varchar(2) PRIMARY KEY, name text NOT NULL);
    CREATE TABLE users (
        id SERIAL KEY, email varchar(100) NOT NULL UNIQUE, name text NOT NULL, password varchar(100) NOT NULL,
        is_active boolean NOT NULL, invited_by integer REFERENCES users (id));
    CREATE TABLE addresses (id SERIAL KEY, street text NOT NULL, country varchar(2) NOT NULL REFERENCES countries (code));
    CREATE TABLE orders (
        id SERIAL KEY, user_id integer NOT NULL REFERENCES users (id) ON DELETE CASCADE,
        address_id integer REFERENCES addresses (id), cents integer NOT NULL DEFAULT 100);
    CREATE TABLE items (id varchar(40) PRIMARY KEY, order_id integer NOT NULL REFERENCES orders (id));
    CREATE TABLE reviews (id SERIAL KEY, user_id integer REFERENCES users (id) ON DELETE SET NULL);
    CREATE TABLE follows (follower integer NOT NULL REFERENCES users (id), followed integer NOT NULL REFERENCES users (id));
    CREATE TABLE comments (id SERIAL KEY, author_id varchar(20));
    CREATE TABLE sessions (token varchar(40) PRIMARY KEY);
    INSERT INTO countries VALUES ('fr', 'France');
    INSERT INTO users (email, name, password, is_active) VALUES ('old@example.test', 'Old', 'x', true);
    INSERT INTO addresses (street, country) VALUES ('Old Street', 'fr');
    INSERT INTO orders (user_id) VALUES (1);
    INSERT INTO items VALUES ('old', 1);
    INSERT INTO follows VALUES (1, 1)";

/// Makes the shop, with one older user, address, order, item and follow, whose ids are 1.
pub async fn open(app: &App) -> Database {
    app.run(SHOP).await;
    app.database(json!({})).await
}

pub async fn up(database: &Database, id: &str, create: Value) -> Value {
    try_up(database, id, create).await.unwrap()
}

/// Makes an instance of one user, and gives the user's id.
pub async fn up_user(database: &Database, id: &str) -> Value {
    up(database, id, json!({"users": [{}]})).await["users"][0]["id"].clone()
}

/// The instances that the journal has any entry of.
pub async fn in_journal(app: &App) -> Vec<String> {
    let journal = if app.engine == Engine::Postgres {
        "setpiece.journal"
    } else {
        "_setpiece_journal"
    };
    app.lines(&format!(
        "SELECT DISTINCT instance FROM {journal} WHERE instance <> '' ORDER BY 1"
    ))
    .await
}

#[track_caller]
pub fn assert_says(error: impl ToString, expected: &str) {
    let error = error.to_string();
    assert!(error.contains(expected), "`{expected}` is not in: {error}");
}
