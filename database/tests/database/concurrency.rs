//! Calls that overtake each other, are cut off, or deadlock.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use setpiece_database::{Engine, Error};
use setpiece_testing::until_true;

use crate::app::{App, try_up};
use crate::shop::{self, in_journal, up_user};

on_each_engine!(
    a_down_before_or_during_its_up_leaves_nothing,
    an_up_that_is_cut_off_leaves_nothing,
    entangled_instances_are_torn_down_in_parallel,
);

async fn a_down_before_or_during_its_up_leaves_nothing(app: App) {
    let database = shop::open(&app).await;
    let other_process = app.database(json!({})).await;
    let before = app.contents().await;
    let create = json!({"items": [{}, {}]});
    other_process.down("late").await.unwrap();
    assert!(matches!(
        try_up(&database, "late", create.clone()).await,
        Err(Error::Ended(_))
    ));

    for round in 0..12 {
        let id = format!("race-{round}");
        let down = async {
            tokio::time::sleep(Duration::from_millis(round)).await;
            other_process.down(&id).await.unwrap();
        };
        let (made, ()) = tokio::join!(try_up(&database, &id, create.clone()), down);
        assert!(matches!(made, Ok(_) | Err(Error::Ended(_))), "{made:?}");
    }
    assert_eq!(app.contents().await, before);
}

async fn an_up_that_is_cut_off_leaves_nothing(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    for round in 0..12 {
        let id = format!("cut-{round}");
        let making = try_up(&database, &id, json!({"items": [{}, {}]}));
        _ = tokio::time::timeout(Duration::from_millis(round), making).await;
        database.down(&id).await.unwrap();
    }
    assert_eq!(app.contents().await, before);
}

async fn entangled_instances_are_torn_down_in_parallel(app: App) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let ids: Vec<String> = (0..6).map(|number| format!("ring-{number}")).collect();
    let users = join_all(ids.iter().map(|id| up_user(&database, id))).await;
    for (number, user) in users.iter().enumerate() {
        let next = &users[(number + 1) % users.len()];
        app.run(&format!("UPDATE users SET invited_by = {next} WHERE id = {user}; INSERT INTO follows VALUES ({user}, {next})")).await;
    }

    for outcome in join_all(ids.iter().map(|id| database.down(id))).await {
        assert!(
            matches!(outcome, Ok(_) | Err(Error::Waiting(_))),
            "{outcome:?}"
        );
    }
    assert_eq!(app.contents().await, before);
    assert!(in_journal(&app).await.is_empty());
}

/// The app locks an order and then its user, while the teardown locks them the other way round.
async fn deadlock_with_the_app(app: App, waiters: &str) {
    let database = shop::open(&app).await;
    let before = app.contents().await;
    let user = up_user(&database, "a").await;
    app.run(&format!("INSERT INTO orders (user_id) VALUES ({user})"))
        .await;
    let watcher = app.another().await;
    // MariaDB gives up the transaction that has written less, and PostgreSQL the one that looks first.
    let sessions: Vec<String> = (0..100).map(|number| format!("('{number}')")).collect();
    app.run(&format!(
        "BEGIN; INSERT INTO sessions VALUES {}; UPDATE orders SET cents = 1 WHERE id = 2",
        sessions.join(", ")
    ))
    .await;

    let the_app = async {
        until_true("the teardown waits", async || {
            watcher.lines(waiters).await != ["0"]
        })
        .await;
        app.run(&format!(
            "UPDATE users SET name = 'x' WHERE id = {user}; ROLLBACK"
        ))
        .await;
    };
    let (outcome, ()) = tokio::join!(database.down("a"), the_app);
    assert_eq!(outcome.unwrap().deleted["orders"], 1);
    assert_eq!(app.contents().await, before);
}

#[tokio::test]
async fn a_deadlocks_victim_is_run_again_on_postgres() {
    let waiters = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    deadlock_with_the_app(App::new(Engine::Postgres).await, waiters).await;
}

#[tokio::test]
async fn a_deadlocks_victim_is_run_again_on_mariadb() {
    let waiters = "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND info LIKE 'SELECT `orders`%'";
    deadlock_with_the_app(App::new(Engine::MySql).await, waiters).await;
}
