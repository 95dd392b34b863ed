//! What a `down` deletes, and what it never does.

use serde_json::json;
use setpiece_database::{Engine, Error};

use crate::app::App;
use crate::shop::{self, assert_says, in_journal, up, up_user};

on_each_engine!(
    what_the_test_made_goes_too,
    an_older_row_is_never_deleted,
    a_teardown_waits_for_an_instance_that_needs_its_rows,
    links_and_owns_take_what_the_schema_does_not_say,
    equal_rows_with_no_key_are_counted,
    more_rows_than_fit_in_one_statement_come_and_go,
    a_child_is_found_by_its_parents_collation,
);

async fn what_the_test_made_goes_too(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let user = up_user(&database, "a").await;
    app.run(&format!(
        "UPDATE users SET name = 'Renamed' WHERE id = {user};
        INSERT INTO orders (user_id) VALUES ({user}); INSERT INTO items VALUES ('new', 2);
        INSERT INTO follows VALUES (1, {user}), (1, {user}), ({user}, {user});
        INSERT INTO users (email, name, password, is_active, invited_by) VALUES ('new', '', '', true, {user});
        INSERT INTO reviews (user_id) VALUES ({user})"
    ))
    .await;

    let report = database.down("a").await.unwrap();
    assert_eq!(
        json!(report),
        json!({"deleted": {"follows": 3, "items": 1, "orders": 1, "users": 2}, "setToNull": {"reviews": 1}, "warnings": []})
    );
    assert_eq!(app.lines("SELECT * FROM reviews").await, ["1|null"]);
    app.run("DELETE FROM reviews").await;
    assert_eq!(app.contents().await, before);
    assert!(in_journal(&app).await.is_empty());
}

async fn an_older_row_is_never_deleted(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let refs = up(&database, "a", json!({"orders": [{}]})).await;
    let (user, order) = (&refs["orders"][0]["user_id"], &refs["orders"][0]["id"]);
    app.run(&format!(
        "UPDATE users SET invited_by = {user} WHERE id = 1"
    ))
    .await;

    // These are tables with a serial key and a cascade, with another key, and with none.
    for (table, column, new) in [
        ("orders", "user_id", user),
        ("items", "order_id", order),
        ("follows", "followed", user),
    ] {
        app.run(&format!(
            "UPDATE {table} SET {column} = {new} WHERE {column} = 1"
        ))
        .await;
        let repointed = app.contents().await;
        let error = database.down("a").await.unwrap_err();
        assert!(matches!(error, Error::Kept(_)), "{error}");
        assert_says(error, &format!("by `{table}.{column}`"));
        assert_eq!(app.contents().await, repointed);
        let only_older = if table == "orders" {
            "WHERE id = 1"
        } else {
            ""
        };
        app.run(&format!("UPDATE {table} SET {column} = 1 {only_older}"))
            .await;
    }
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
}

async fn a_teardown_waits_for_an_instance_that_needs_its_rows(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let first = up(&database, "a", json!({"orders": [{}]})).await["orders"][0].clone();
    let second = up(&database, "b", json!({"orders": [{}]})).await["orders"][0].clone();
    for (order, other) in [(&first, &second), (&second, &first)] {
        app.run(&format!(
            "UPDATE orders SET user_id = {} WHERE id = {}",
            other["user_id"], order["id"]
        ))
        .await;
    }
    let entangled = app.contents().await;

    let error = database.down("b").await.unwrap_err();
    assert!(matches!(error, Error::Waiting(_)), "{error}");
    assert_says(error, "the live instance a");
    assert_eq!(app.contents().await, entangled);
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
    assert!(in_journal(&app).await.is_empty());
    database.down("b").await.unwrap();
}

async fn links_and_owns_take_what_the_schema_does_not_say(app: App) {
    if app.engine == Engine::MySql {
        app.run("ALTER DATABASE COLLATE utf8mb4_unicode_ci").await;
    }
    shop::open(&app).await;
    let links = json!({"comments.author_id": "users.id", "reviews.user_id": "users.id"});
    let database = app
        .database(json!({"teardown": {"links": links, "owns": ["orders.address_id"]}}))
        .await;
    let user = up_user(&database, "a").await;
    app.run(&format!(
        "INSERT INTO comments (author_id) VALUES ('{user}'), ('{user}x'); INSERT INTO reviews (user_id) VALUES ({user});
        INSERT INTO addresses (street, country) VALUES ('Own', 'fr'), ('Shared', 'fr');
        INSERT INTO orders (user_id, address_id) VALUES ({user}, 1), ({user}, 2), ({user}, 3), (1, 3)"
    ))
    .await;

    database.down("a").await.unwrap();
    assert_eq!(
        app.lines("SELECT author_id FROM comments").await,
        [format!("{user}x")]
    );
    assert_eq!(app.lines("SELECT count(*) FROM reviews").await, ["0"]);
    assert_eq!(
        app.lines("SELECT street FROM addresses ORDER BY id").await,
        ["Old Street", "Shared"]
    );

    let misspelt = app
        .database(json!({"teardown": {"owns": ["orders.adress_id"]}}))
        .await;
    assert_says(
        misspelt.discover().await.unwrap_err(),
        "`teardown.owns`: the table `orders` has no column `adress_id`",
    );
}

async fn equal_rows_with_no_key_are_counted(app: App) {
    app.run("CREATE TABLE events (name varchar(9), note text); INSERT INTO events VALUES ('a', NULL), ('A', NULL), ('a', '')").await;
    let database = app.database(json!({})).await;
    let before = app.contents().await;
    up(
        &database,
        "a",
        json!({"events": [{"name": "a"}, {"name": "a"}]}),
    )
    .await;
    up(&database, "b", json!({"events": [{"name": "a"}, {}]})).await;
    database.down("a").await.unwrap();
    assert_eq!(app.lines("SELECT count(*) FROM events").await, ["5"]);
    database.down("b").await.unwrap();
    assert_eq!(app.contents().await, before);
}

async fn a_child_is_found_by_its_parents_collation(app: App) {
    let text = match app.engine {
        Engine::Postgres => {
            app.run("CREATE EXTENSION citext").await;
            "citext"
        }
        Engine::MySql => "varchar(20)",
        Engine::Sqlite => "text COLLATE NOCASE",
    };
    app.run(&format!(
        "CREATE TABLE tags (name {text} PRIMARY KEY);
        CREATE TABLE posts (id SERIAL KEY, tag {text} REFERENCES tags (name) ON DELETE CASCADE);
        INSERT INTO posts (tag) VALUES (NULL)"
    ))
    .await;
    let database = app.database(json!({})).await;
    up(&database, "a", json!({"tags": [{"name": "rust"}]})).await;
    app.run("UPDATE posts SET tag = 'RUST'; INSERT INTO posts (tag) VALUES ('Rust')")
        .await;
    database.down("a").await.unwrap();
    assert_eq!(app.lines("SELECT * FROM posts").await, ["1|null"]);
}

async fn more_rows_than_fit_in_one_statement_come_and_go(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let create = json!({"items": vec![json!({}); 600], "follows": vec![json!({}); 300]});
    up(&database, "a", create).await;
    app.run("INSERT INTO orders (user_id) SELECT id FROM users WHERE id > 1")
        .await;
    let report = database.down("a").await.unwrap();
    assert_eq!(
        json!(report.deleted),
        json!({"follows": 300, "items": 600, "orders": 1800, "users": 1200})
    );
    assert_eq!(app.contents().await, before);
}
