//! A recipe names only what matters.

use serde_json::{Value, json};
use setpiece_database::Engine;

use crate::app::{App, try_up};
use crate::shop::{self, assert_says, up};

on_each_engine!(
    records_come_back_whole_and_in_order_with_their_parents_made,
    checks_and_unique_indexes_are_satisfied,
    composite_keys_and_cycles_are_filled,
    odd_names_and_values_stay_data,
    a_bad_recipe_names_its_place_and_leaves_nothing,
);

async fn records_come_back_whole_and_in_order_with_their_parents_made(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let create = json!({
        "orders": [{"cents": 1}, {"cents": 2, "user_id": {"_ref": "ada"}}],
        "users": [{"name": "{{cycle(a, b)}}{{index}}"}, {"_alias": "ada", "name": "{{cycle(a, b)}}{{index}}"}],
        "addresses": [{}],
        "reviews": [],
    });
    let refs = up(&database, "a", create.clone()).await;
    assert_eq!(
        refs.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["orders", "users", "addresses", "reviews"]
    );
    let users = refs["users"].as_array().unwrap();
    assert_eq!(
        users.iter().map(|user| &user["name"]).collect::<Vec<_>>(),
        ["a0", "b1"]
    );
    assert_eq!(
        (&users[0]["is_active"], &users[0]["invited_by"]),
        (&json!(false), &Value::Null)
    );
    assert!(
        users[0]["email"]
            .as_str()
            .unwrap()
            .ends_with("@example.com")
    );
    assert_eq!(
        (&refs["orders"][1]["cents"], &refs["orders"][1]["user_id"]),
        (&json!(2), &users[1]["id"])
    );
    assert_eq!(app.lines("SELECT count(*) FROM users").await, ["4"]);
    assert_ne!(refs["addresses"][0]["country"], "fr");

    // A second `up` makes nothing, and after a `down` the same id gives the same values.
    assert_eq!(up(&database, "a", create.clone()).await, refs);
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
    assert_eq!(
        up(&database, "a", create).await["users"][0]["email"],
        users[0]["email"]
    );

    let borrowing = app.database(json!({"lookups": ["countries"]})).await;
    assert_eq!(
        up(&borrowing, "b", json!({"addresses": [{}]})).await["addresses"][0]["country"],
        "fr"
    );
    borrowing.down("b").await.unwrap();
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
}

async fn checks_and_unique_indexes_are_satisfied(app: App) {
    app.run(
        "CREATE TABLE cats (id SERIAL KEY); CREATE TABLE dogs (id SERIAL KEY);
        CREATE TABLE visits (
            id bigint PRIMARY KEY,
            status varchar(10) NOT NULL CHECK (status IN ('open', 'closed')),
            age integer NOT NULL CHECK (age BETWEEN 18 AND 65),
            below integer NOT NULL CHECK (below < -5),
            seat integer NOT NULL UNIQUE CHECK (seat > 0 AND seat <= 40),
            share numeric(3, 2) NOT NULL CHECK (share > 0 AND share < 1),
            code varchar(20) NOT NULL CHECK (length(code) = 5 AND code = upper(code)),
            sku varchar(30) NOT NULL UNIQUE CHECK (sku LIKE 'SKU-%'),
            starts date NOT NULL, ends date NOT NULL,
            cat integer REFERENCES cats (id), dog integer REFERENCES dogs (id),
            host varchar(20) NOT NULL DEFAULT '', login varchar(20) NOT NULL DEFAULT '',
            twice integer GENERATED ALWAYS AS (age * 2) STORED,
            CHECK (ends > starts), CHECK ((cat IS NULL) <> (dog IS NULL)), UNIQUE (login, host))",
    )
    .await;
    let database = app.database(json!({})).await;
    let refs = up(
        &database,
        "a",
        json!({"visits": [{"age": 30, "starts": "2031-05-01"}, {}, {}]}),
    )
    .await;
    assert_eq!(refs["visits"][0]["twice"], 60);
    for id in ["b", "c", "d"] {
        up(&database, id, json!({"visits": [{}, {}]})).await;
    }
    assert_eq!(app.lines("SELECT count(*) FROM visits").await, ["9"]);
}

async fn composite_keys_and_cycles_are_filled(app: App) {
    app.run(
        "CREATE TABLE tenants (id SERIAL KEY);
        CREATE TABLE projects (tenant integer NOT NULL REFERENCES tenants (id), n integer NOT NULL, PRIMARY KEY (tenant, n));
        CREATE TABLE people (tenant integer NOT NULL REFERENCES tenants (id), n integer NOT NULL, PRIMARY KEY (tenant, n));
        CREATE TABLE tasks (
            id SERIAL KEY, tenant integer NOT NULL REFERENCES tenants (id), project integer NOT NULL, person integer NOT NULL,
            FOREIGN KEY (tenant, project) REFERENCES projects (tenant, n), FOREIGN KEY (tenant, person) REFERENCES people (tenant, n));
        CREATE TABLE folders (id SERIAL KEY, name text NOT NULL, parent integer NOT NULL REFERENCES folders (id) ON DELETE CASCADE);
        CREATE TABLE pairs (id SERIAL KEY, name text NOT NULL, other integer REFERENCES pairs (id))",
    )
    .await;
    let mut create = json!({
        "tasks": [{}, {"project": {"_ref": "p"}, "person": {"_ref": "q"}}],
        "projects": [{"_alias": "p"}],
        "people": [{"_alias": "q"}],
        "folders": [{}],
        "pairs": [{"_alias": "x", "other": {"_ref": "y"}}, {"_alias": "y", "other": {"_ref": "x"}}],
    });
    // MySQL checks each row at once, so no two rows can require each other there.
    let eggs = "CREATE TABLE eggs (id SERIAL KEY, name text NOT NULL, hen integer NOT NULL";
    let hens = "CREATE TABLE hens (id SERIAL KEY, egg integer NOT NULL REFERENCES eggs (id))";
    match app.engine {
        Engine::Postgres => {
            _ = app
                .run(&format!(
                    "{eggs}); {hens}; ALTER TABLE eggs ADD FOREIGN KEY (hen) REFERENCES hens"
                ))
                .await
        }
        Engine::Sqlite => _ = app.run(&format!("{eggs} REFERENCES hens); {hens}")).await,
        Engine::MySql => {}
    }
    if app.engine != Engine::MySql {
        create["eggs"] = json!([{}]);
    }
    let database = app.database(json!({})).await;
    let before = app.contents().await;

    let refs = up(&database, "a", create).await;
    assert_eq!(refs["projects"][0]["tenant"], refs["people"][0]["tenant"]);
    assert_eq!(refs["folders"][0]["parent"], refs["folders"][0]["id"]);
    assert_eq!(refs["pairs"][0]["other"], refs["pairs"][1]["id"]);
    assert_eq!(app.lines("SELECT count(*) FROM tenants").await, ["2"]);
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
}

async fn odd_names_and_values_stay_data(app: App) {
    let (time, bytes) = if app.engine == Engine::Postgres {
        ("timestamptz", "bytea")
    } else {
        ("datetime", "blob")
    };
    app.run(&format!(
        r#"CREATE TABLE "a ""b"" `c`; --?" ("the ' key $1" varchar(90) PRIMARY KEY, "select" bigint, "At" {time}, doc json, raw {bytes});
        CREATE TABLE "Order" ("x.y" varchar(90) NOT NULL REFERENCES "a ""b"" `c`; --?" ("the ' key $1"), doc json, ratio float, raw {bytes})"#
    ))
    .await;
    let database = app.database(json!({})).await;
    let before = app.contents().await;
    let (table, text) = (
        r#"a "b" `c`; --?"#,
        "it's \\' \"; DROP TABLE x; -- ? $1 \n é 🦀",
    );
    let row = json!({"the ' key $1": text, "select": "9007199254740993", "At": "2030-01-02T03:04:05Z", "doc": {"a": [text]}, "raw": "\\x00ff27"});
    let mut record = row.clone();
    record["_alias"] = "it".into();
    let child =
        json!({"x.y": {"_ref": "it"}, "doc": {"of": {"_ref": "it"}}, "ratio": 0.1, "raw": "text"});

    let refs = up(
        &database,
        "a",
        json!({table: [record], "Order": [child, child]}),
    )
    .await;
    assert_eq!(refs[table][0], row);
    assert_eq!(refs["Order"][1]["doc"], json!({"of": text}));
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
}

async fn a_bad_recipe_names_its_place_and_leaves_nothing(app: App) {
    let database = shop::open(&app).await;
    app.run("CREATE TABLE never (n integer NOT NULL CHECK (n > 5 AND n < 3))")
        .await;
    let before = app.contents().await;
    for (create, expected) in [
        (json!({"user": [{}]}), "no table `user`"),
        (
            json!({"orders": [{"user_id": 1}, {"user_id": 99}]}),
            "`orders[1]`: ",
        ),
        (json!({"users": {}}), "`users`: it must be a list"),
        (
            json!({"users": [{}, {"emial": "x"}]}),
            "`users[1].emial`: the table `users` has no column",
        ),
        (
            json!({"orders": [{"user_id": {"_ref": "x"}}]}),
            "no record has the alias `x`",
        ),
        (
            json!({"orders": [{"_alias": "x"}, {"user_id": {"_ref": "x"}}]}),
            "refers to `users`, but `x` is a record of `orders`",
        ),
        (
            json!({"users": [{}], "never": [{}]}),
            "no value for `never.n` that passes the check",
        ),
        (
            json!({"users": [{}, {"email": "old@example.test"}]}),
            "`users[1]`: the database refused this row",
        ),
    ] {
        assert_says(try_up(&database, "a", create).await.unwrap_err(), expected);
    }
    assert_eq!(app.contents().await, before);
    assert!(shop::in_journal(&app).await.is_empty());
}
