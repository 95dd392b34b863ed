//! The app's database: a small shop on a PostgreSQL of its own, with rows that must stay.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::postgres::{self, Postgres};

const TABLES: [&str; 3] = ["shops", "users", "orders"];

/// The triggers make each `up` last long enough for a kill to meet it. The deferred one runs during
/// the commit, so a kill then leaves rows that no process of Setpiece has heard of.
const SCHEMA: &str = "
    CREATE TABLE shops (id serial PRIMARY KEY, name text NOT NULL);
    CREATE TABLE users (
        id uuid PRIMARY KEY, email text NOT NULL UNIQUE, shop_id integer NOT NULL REFERENCES shops);
    CREATE TABLE orders (id serial PRIMARY KEY, user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE);
    INSERT INTO shops (name) VALUES ('older');
    INSERT INTO users VALUES (gen_random_uuid(), 'older@example.com', 1);
    INSERT INTO orders (user_id) SELECT id FROM users;

    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END $$;
    CREATE TRIGGER halfway AFTER INSERT ON shops FOR EACH ROW EXECUTE FUNCTION pause();
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON shops INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pause()";

pub fn recipes() -> Value {
    json!([{ "name": "standard", "create": {
        "shops": [{ "_alias": "shop" }],
        "users": [{ "_alias": "owner", "shop_id": { "_ref": "shop" } }, { "shop_id": { "_ref": "shop" } }],
        "orders": [{ "_count": 3, "user_id": { "_ref": "owner" } }],
    }}])
}

pub struct App(Postgres);

impl App {
    pub async fn start() -> Self {
        let postgres = Postgres::start().await;
        postgres.sql(SCHEMA).await;
        Self(postgres)
    }

    pub fn url(&self) -> String {
        postgres::url(self.0.port)
    }

    pub async fn sql(&self, statement: &str) -> String {
        self.0.sql(statement).await
    }

    /// Every row of every table, as text.
    pub async fn rows(&self) -> BTreeSet<String> {
        let selects = TABLES.map(|table| format!("SELECT '{table} ' || it::text FROM {table} it"));
        let rows = self.sql(&selects.join(" UNION ALL ")).await;
        rows.lines().map(str::to_owned).collect()
    }

    /// Adds a row as a test would, and says whether the user was there.
    pub async fn place_order(&self, user: &str) -> bool {
        let insert =
            format!("INSERT INTO orders (user_id) SELECT id FROM users WHERE id = '{user}'");
        self.sql(&insert).await.trim() == "INSERT 0 1"
    }

    pub async fn is_an_up_under_way(&self) -> bool {
        self.count("pg_stat_activity WHERE wait_event = 'PgSleep'")
            .await
            > 0
    }

    /// How many instances the journal has any entry of, in the states that fit this condition.
    pub async fn in_journal(&self, condition: &str) -> usize {
        let instances = format!(
            "SELECT DISTINCT instance FROM setpiece.journal WHERE instance <> '' AND {condition}"
        );
        self.count(&format!("({instances}) it")).await
    }

    async fn count(&self, rows: &str) -> usize {
        let count = self.sql(&format!("SELECT count(*) FROM {rows}")).await;
        count.trim().parse().unwrap()
    }
}
