//! Connecting, the guard, and what `setpiece init` is told.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use setpiece_database::{Database, Engine, Error, Settings, absolute_url};
use setpiece_testing::free_port;
use setpiece_testing::mariadb::MariaDb;

use crate::app::{App, try_up};
use crate::shop::{self, assert_says, up, up_user};

on_each_engine!(
    a_large_database_is_written_to_only_once_allowed,
    the_first_recipe_has_a_user_with_a_password
);

async fn a_large_database_is_written_to_only_once_allowed(app: App) {
    let database = shop::open(&app).await;
    let rows: Vec<String> = (0..10_001).map(|number| format!("('{number}')")).collect();
    app.run(&format!("INSERT INTO sessions VALUES {}", rows.join(",")))
        .await;
    let error = try_up(&database, "a", json!({"users": [{}]}))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::NotAllowed(_)), "{error}");
    assert_says(error, "`sessions` has over 10,000 rows");
    assert_eq!(app.lines("SELECT count(*) FROM users").await, ["1"]);

    app.database(json!({})).await.allow().await.unwrap();
    database.check_allowed().await.unwrap();
    up_user(&database, "a").await;
}

async fn the_first_recipe_has_a_user_with_a_password(app: App) {
    let database = shop::open(&app).await;
    let summary = database.summary().await.unwrap();
    let login = json!({"table": "users", "nameColumn": "email", "passwordColumn": "users.password", "algorithm": "bcrypt"});
    assert_eq!(json!(summary.login), login);
    let create = summary.recipe_file.unwrap()["recipes"][0]["create"].clone();
    assert_eq!(
        up(&database, "a", create).await["users"][0]["is_active"],
        true
    );
}

#[tokio::test]
async fn the_first_recipe_gives_a_better_auth_user_an_account() {
    let app = App::new(Engine::Sqlite).await;
    app.run(
        "CREATE TABLE user (id text PRIMARY KEY, email text NOT NULL UNIQUE, emailVerified integer NOT NULL);
        CREATE TABLE account (id text PRIMARY KEY, accountId text NOT NULL, providerId text NOT NULL, userId text NOT NULL REFERENCES user, password text)",
    )
    .await;
    let database = app.database(json!({})).await;
    let summary = database.summary().await.unwrap();
    assert_eq!(summary.login.unwrap().algorithm, Some("better-auth"));
    let refs = up(
        &database,
        "a",
        summary.recipe_file.unwrap()["recipes"][0]["create"].clone(),
    )
    .await;
    assert_eq!(refs["account"][0]["accountId"], refs["user"][0]["id"]);
}

#[tokio::test]
async fn tables_whose_teardown_cannot_be_safe_are_refused_on_mariadb() {
    let server = Arc::new(MariaDb::start().await);
    server
        .sql("CREATE DATABASE app; CREATE DATABASE other")
        .await;
    let app = App::open(Engine::MySql, server.url("app"), server).await;
    app.run("CREATE TABLE logs (n integer) ENGINE = MyISAM; CREATE TABLE shared (id SERIAL KEY)")
        .await;
    app.run("CREATE TABLE other.outside (id integer REFERENCES app.shared (id) ON DELETE CASCADE)")
        .await;
    let database = app.database(json!({})).await;
    assert_says(
        try_up(&database, "a", json!({"logs": [{}]}))
            .await
            .unwrap_err(),
        "MyISAM, has no transactions",
    );
    assert_says(
        try_up(&database, "a", json!({"shared": [{}]}))
            .await
            .unwrap_err(),
        "refers to it",
    );
}

#[tokio::test]
async fn a_failed_connection_does_not_show_the_password() {
    for scheme in ["postgresql", "mariadb", "mysql+pymysql"] {
        let url = format!(
            "{scheme}://ada:hunter2@127.0.0.1:{}/shop?sslpassword=hunter2",
            free_port()
        );
        let error = Database::connect(&url, Path::new("."), Settings::default())
            .await
            .err()
            .unwrap();
        assert_says(&error, "/shop: ");
        assert!(
            !format!("{error} {error:?}").contains("hunter2"),
            "{error:?}"
        );
    }
}

#[test]
fn a_sqlite_file_is_found_as_each_framework_writes_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("prisma")).unwrap();
    for name in ["app.db", "prisma/dev.db"] {
        std::fs::write(folder.path().join(name), "").unwrap();
    }
    let found = |url: &str| absolute_url(url, folder.path());
    let path = folder.path().join("app.db").display().to_string();
    for url in [
        "app.db",
        "sqlite:app.db",
        "sqlite://app.db",
        "sqlite:///app.db",
        "file:./app.db?mode=rwc",
        &path,
        &format!("sqlite://{path}"),
        &format!("sqlite:///{path}"),
    ] {
        assert_eq!(Path::new(&found(url).unwrap()), Path::new(&path), "{url}");
    }
    assert!(found("file:./dev.db").unwrap().ends_with("prisma/dev.db"));
    assert_says(
        found("missing.db").unwrap_err(),
        "there is no SQLite file at",
    );
    assert_says(found("sqlite::memory:").unwrap_err(), "in memory");
}
