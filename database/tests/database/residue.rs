//! The residue check.

use serde_json::json;
use setpiece_database::{Circumstances, Engine};

use crate::app::App;
use crate::shop::{self, up_user};

on_each_engine!(
    what_an_sdk_left_is_named_and_nothing_is_written,
    the_suggested_lines_remove_what_the_built_in_endpoint_left,
);

async fn what_an_sdk_left_is_named_and_nothing_is_written(app: App) {
    let database = shop::open(&app).await;
    let baseline = database.baseline().await.unwrap();
    let mut circumstances = Circumstances::default();
    assert_eq!(
        database
            .residue(&baseline, &circumstances)
            .await
            .unwrap()
            .to_string(),
        "No residue."
    );

    app.run(
        "INSERT INTO users (email, name, password, is_active) VALUES ('live', '', '', true);
        INSERT INTO orders (user_id) VALUES (1), (2); INSERT INTO items VALUES ('left', 2), ('live', 3);
        INSERT INTO follows VALUES (1, 1); INSERT INTO sessions VALUES ('a'), ('b')",
    )
    .await;
    let residue = database.residue(&baseline, &circumstances).await.unwrap();
    assert_eq!((residue.rows(), residue.is_sure()), (8, true));

    circumstances.live_refs.push(json!({"User": [{"id": 2}]}));
    let residue = database.residue(&baseline, &circumstances).await.unwrap();
    let counts: Vec<_> = residue
        .tables
        .iter()
        .map(|table| (table.table.as_str(), table.rows))
        .collect();
    assert_eq!(
        counts,
        [("follows", 1), ("items", 1), ("orders", 1), ("sessions", 2)]
    );
    assert!(!residue.is_sure());
    shop::assert_says(&residue, "\n  items: 1 row (items.order_id -> orders.id)\n");
    shop::assert_says(&residue, "\n    ignore: [sessions]");
    assert_eq!(
        database.summary().await.unwrap().tables.len(),
        app.contents().await.len()
    );
    assert_eq!(app.lines(journals(&app)).await, ["0"]);
}

fn journals(app: &App) -> &'static str {
    match app.engine {
        Engine::Postgres => "SELECT count(*) FROM pg_namespace WHERE nspname = 'setpiece'",
        Engine::MySql => {
            "SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE '%journal'"
        }
        Engine::Sqlite => "SELECT count(*) FROM sqlite_schema WHERE name LIKE '%journal'",
    }
}

async fn the_suggested_lines_remove_what_the_built_in_endpoint_left(app: App) {
    let mut database = shop::open(&app).await;
    let circumstances = Circumstances {
        is_built_in: true,
        ..Circumstances::default()
    };
    let mut rows_left = Vec::new();
    for id in ["first", "second"] {
        let baseline = database.baseline().await.unwrap();
        let user = up_user(&database, id).await;
        let neighbour = up_user(&database, &format!("beside-{id}")).await;
        app.run(&format!(
            "INSERT INTO comments (author_id) VALUES ('{user}'); INSERT INTO reviews (user_id) VALUES ({user}), ({neighbour});
            INSERT INTO addresses (street, country) VALUES ('New', 'fr'); INSERT INTO sessions VALUES ('{id}');
            INSERT INTO orders (user_id, address_id) SELECT {user}, max(id) FROM addresses"
        ))
        .await;
        database.down(id).await.unwrap();
        let residue = database.residue(&baseline, &circumstances).await.unwrap();
        rows_left.push(residue.rows());
        database = app.database(json!({"teardown": residue.suggested})).await;
    }
    assert_eq!(rows_left, [4, 0]);
}
