//! The journal through resets, schema changes and dead owners.

use std::time::Duration;

use serde_json::json;
use setpiece_database::{Engine, Error};
use setpiece_testing::until;

use crate::app::{App, try_up};
use crate::shop::{self, assert_says, in_journal, up, up_user};

on_each_engine!(
    a_key_that_is_used_again_is_not_deleted,
    a_row_is_known_by_what_is_unique_to_its_instance,
    a_changed_schema_is_noticed,
    what_is_past_its_deadline_is_swept_by_any_run,
);

async fn a_key_that_is_used_again_is_not_deleted(app: App) {
    app.run("CREATE TABLE notes (id SERIAL KEY, body text NOT NULL)")
        .await;
    let reset = match app.engine {
        Engine::Postgres => "TRUNCATE notes RESTART IDENTITY",
        Engine::MySql => "TRUNCATE notes",
        Engine::Sqlite => "DELETE FROM notes; DELETE FROM sqlite_sequence",
    };
    let database = app.database(json!({})).await;

    up(&database, "a", json!({"notes": [{}]})).await;
    app.run(&format!(
        "{reset}; INSERT INTO notes (body) VALUES ('seeded')"
    ))
    .await;
    assert_says(
        &database.down("a").await.unwrap().warnings[0],
        "`notes` (id = 1) was kept",
    );
    assert_eq!(app.lines("SELECT * FROM notes").await, ["1|seeded"]);

    // Here even the values are the same, but a later `up` has got the key.
    for id in ["b", "c"] {
        app.run(reset).await;
        up(&database, id, json!({"notes": [{"body": "same"}]})).await;
    }
    database.down("b").await.unwrap();
    assert_eq!(app.lines("SELECT * FROM notes").await, ["1|same"]);
    database.down("c").await.unwrap();
    assert!(app.lines("SELECT * FROM notes").await.is_empty());
}

#[tokio::test]
async fn a_row_id_that_sqlite_gave_to_another_row_is_not_deleted() {
    let app = App::new(Engine::Sqlite).await;
    app.run("CREATE TABLE notes (id integer PRIMARY KEY, body text NOT NULL)")
        .await;
    let database = app.database(json!({})).await;
    up(&database, "a", json!({"notes": [{}, {}]})).await;
    app.run("DELETE FROM notes WHERE id = 2; INSERT INTO notes (body) VALUES ('another')")
        .await;
    database.down("a").await.unwrap();
    assert_eq!(app.lines("SELECT * FROM notes").await, ["2|another"]);
}

#[tokio::test]
async fn a_sqlite_file_that_is_replaced_is_opened_again() {
    let app = App::new(Engine::Sqlite).await;
    let database = shop::open(&app).await;
    up_user(&database, "a").await;
    std::fs::remove_file(database.place()).unwrap();
    std::fs::write(database.place(), "").unwrap();
    let reset = app.another().await;
    shop::open(&reset).await;
    up_user(&database, "b").await;
    assert_eq!(in_journal(&reset).await, ["b"]);
}

async fn a_row_is_known_by_what_is_unique_to_its_instance(app: App) {
    let database = shop::open(&app).await;
    up(&database, "a", json!({"countries": [{"code": "de"}]})).await;
    app.run(
        "DELETE FROM countries WHERE code = 'de'; INSERT INTO countries VALUES ('de', 'Seeded')",
    )
    .await;
    assert!(database.down("a").await.unwrap().deleted.is_empty());

    up(
        &database,
        "b",
        json!({"users": [{"email": "ada-3fa85f64@example.test"}]}),
    )
    .await;
    app.run("UPDATE users SET name = 'Changed', password = 'changed'")
        .await;
    assert_eq!(database.down("b").await.unwrap().deleted["users"], 1);
}

async fn a_changed_schema_is_noticed(app: App) {
    let database = shop::open(&app).await;
    let user = up_user(&database, "a").await;
    app.run(&format!(
        "CREATE TABLE pets (id SERIAL KEY, owner integer NOT NULL REFERENCES users (id)); INSERT INTO pets (owner) VALUES ({user});
        ALTER TABLE sessions ADD COLUMN note text"
    ))
    .await;
    assert_eq!(database.down("a").await.unwrap().deleted["pets"], 1);
    assert_eq!(
        up(&database, "b", json!({"sessions": [{"note": "x"}]})).await["sessions"][0]["note"],
        "x"
    );

    // A table that is new only in name may hold older rows.
    let user = up_user(&database, "c").await;
    app.run(&format!(
        "ALTER TABLE orders RENAME TO sales; UPDATE sales SET user_id = {user}"
    ))
    .await;
    assert!(matches!(database.down("c").await, Err(Error::Kept(_))));
}

async fn what_is_past_its_deadline_is_swept_by_any_run(app: App) {
    let database = shop::open(&app).await;
    assert!(database.sweep().await.unwrap().removed.is_empty());
    let create = json!({"users": [{}]});
    for id in ["dead", "renewed"] {
        database
            .up(id, create.as_object().unwrap(), Some(Duration::ZERO))
            .await
            .unwrap();
    }
    try_up(&database, "of-a-server", create).await.unwrap();
    let ids = ["renewed".to_owned(), "unknown".to_owned()];
    assert_eq!(
        database
            .renew(&ids, Duration::from_secs(600))
            .await
            .unwrap(),
        1
    );

    let later_run = app.database(json!({})).await;
    let removed = until("the deadline passes", async || {
        later_run.sweep().await.unwrap().removed.pop()
    })
    .await;
    assert_eq!(removed, "dead");
    assert_eq!(in_journal(&app).await, ["of-a-server", "renewed"]);
    assert_eq!(app.lines("SELECT count(*) FROM users").await, ["3"]);
}
