//! What only PostgreSQL has.

use std::path::Path;

use serde_json::json;
use setpiece_database::{Database, Engine, Settings};

use crate::app::{App, try_up};
use crate::shop::{self, assert_says, up, up_user};

#[tokio::test]
async fn its_own_types_partitions_and_schemas_are_filled() {
    let app = App::new(Engine::Postgres).await;
    app.run(
        r"CREATE SCHEMA billing; CREATE TYPE mood AS ENUM ('calm', 'cross');
        CREATE DOMAIN short AS varchar(8) NOT NULL; CREATE DOMAIN zip AS short CHECK (VALUE ~ '^\d{5}$');
        CREATE TABLE billing.accounts (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, main bigint NOT NULL REFERENCES billing.accounts,
            token uuid NOT NULL DEFAULT gen_random_uuid(), mood mood NOT NULL, moods mood[] NOT NULL CHECK (cardinality(moods) > 0),
            zip zip, tags text[] NOT NULL, ip inet NOT NULL, span interval NOT NULL, period tstzrange NOT NULL, spot point NOT NULL,
            bits bit(3) NOT NULL, price money NOT NULL, words tsvector NOT NULL, doc jsonb NOT NULL CHECK (jsonb_typeof(doc) = 'array'),
            email text NOT NULL DEFAULT '');
        CREATE UNIQUE INDEX ON billing.accounts (lower(email));
        CREATE TABLE events (id serial, day date NOT NULL, account bigint NOT NULL REFERENCES billing.accounts, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
        CREATE TABLE events_2030 PARTITION OF events FOR VALUES FROM ('2030-01-01') TO ('2031-01-01');
        CREATE TABLE animals (id integer PRIMARY KEY, name text NOT NULL); CREATE TABLE birds () INHERITS (animals);
        INSERT INTO birds VALUES (7, 'older')",
    )
    .await;
    let database = app.database(json!({})).await;
    let before = app.contents().await;
    let tags = json!(["a,b", "\"", "NULL", null, "", "{\\"]);
    let create =
        json!({"events": [{}, {}], "billing.accounts": [{"tags": tags}], "animals": [{"id": 7}]});
    let refs = up(&database, "a", create).await;
    assert_eq!(refs["billing.accounts"][0]["tags"], tags);
    assert_eq!(refs["billing.accounts"][0]["moods"], json!(["calm"]));
    assert_says(&refs["events"][0]["day"], "2030-");
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);

    let url = format!("{}?schema=billing&connection_limit=5", app.url);
    let as_prisma = Database::connect(&url, Path::new("."), Settings::default())
        .await
        .unwrap();
    up(&as_prisma, "b", json!({"accounts": [{}]})).await;
    as_prisma.down("b").await.unwrap();
    assert_eq!(app.contents().await, before);
}

#[tokio::test]
async fn a_row_that_survives_or_is_hidden_fails_the_teardown() {
    let app = App::new(Engine::Postgres).await;
    let database = shop::open(&app).await;
    let before = app.contents().await;
    up_user(&database, "a").await;

    app.run(
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER soft_delete BEFORE DELETE ON users FOR EACH ROW EXECUTE FUNCTION keep()",
    )
    .await;
    assert_says(
        database.down("a").await.unwrap_err(),
        "`users` (id = 2) is still there after its deletion",
    );
    app.run("DROP TRIGGER soft_delete ON users; ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY").await;
    assert_says(database.down("a").await.unwrap_err(), "row-level security");
    assert_says(
        try_up(&database, "b", json!({"users": [{}]}))
            .await
            .unwrap_err(),
        "cannot see all the rows of `orders`",
    );

    app.run("ALTER TABLE orders DISABLE ROW LEVEL SECURITY")
        .await;
    database.down("a").await.unwrap();
    assert_eq!(app.contents().await, before);
}

#[tokio::test]
async fn a_large_table_is_all_older_and_its_missing_index_is_named() {
    let app = App::new(Engine::Postgres).await;
    let database = shop::open(&app).await;
    app.run(
        "CREATE TABLE hits (n integer PRIMARY KEY, user_id integer REFERENCES users);
        INSERT INTO hits SELECT generate_series(1, 100001)",
    )
    .await;
    database.allow().await.unwrap();
    let baseline = database.baseline().await.unwrap();
    let user = up_user(&database, "a").await;
    app.run(&format!("INSERT INTO hits VALUES (0, {user})"))
        .await;

    let report = database.down("a").await.unwrap();
    assert_eq!(report.set_to_null["hits"], 1);
    assert_says(&report.warnings[0], "`hits.user_id` has no index");
    assert_eq!(database.missing_indexes().await.unwrap(), report.warnings);
    let residue = database
        .residue(&baseline, &Default::default())
        .await
        .unwrap();
    assert_eq!((residue.rows(), residue.is_sure()), (1, false));
}
