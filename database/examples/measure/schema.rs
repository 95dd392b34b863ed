//! Gives each table of a schema one empty record, in two instances at once, and tears both down.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use serde_json::json;
use setpiece_database::{Database, Engine, Result};
use url::Url;

use crate::app::{App, try_up};

/// It fails if less than this percentage of the tables work.
pub async fn try_each_table(app: &App, file: &Path, percent: usize) -> ExitCode {
    load(app, file);
    let database = app.database(json!({})).await;
    database.allow().await.unwrap();
    let tables = database.summary().await.unwrap().tables;
    let reader = app.another().await;
    let mut before = reader.contents().await;
    let mut working = 0;
    for (number, table) in tables.iter().enumerate() {
        let outcome = two_instances(&database, number, &table.name).await;
        let after = reader.contents().await;
        let changed: Vec<&String> = after
            .keys()
            .filter(|name| after[*name] != before[*name])
            .collect();
        match outcome {
            Err(error) => println!("  {}: {error}", table.name),
            Ok(()) if !changed.is_empty() => {
                println!("  {}: not as before: {changed:?}", table.name)
            }
            Ok(()) => working += 1,
        }
        before = after;
    }
    let name = file.file_stem().unwrap_or_default().display();
    println!("{name}: {working} of {} tables", tables.len());
    if working > 0 && working * 100 >= tables.len() * percent {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn two_instances(database: &Database, number: usize, table: &str) -> Result<()> {
    let (first, second) = (format!("first-{number}"), format!("second-{number}"));
    let create = json!({table: [{}]});
    let ups = tokio::join!(
        try_up(database, &first, create.clone()),
        try_up(database, &second, create)
    );
    let downs = tokio::join!(database.down(&first), database.down(&second));
    for refs in [ups.0?, ups.1?] {
        assert!(refs[table][0].is_object(), "{table} gave no row");
    }
    downs.0.and(downs.1).map(drop)
}

/// Each engine's own client reads the file, since it may use that client's commands.
fn load(app: &App, file: &Path) {
    let url = Url::parse(&app.url).unwrap();
    let mut client = match app.engine {
        Engine::Postgres => Command::new("psql"),
        Engine::MySql => Command::new("mariadb"),
        Engine::Sqlite => Command::new("sqlite3"),
    };
    match app.engine {
        Engine::Postgres => client.args(["-Xq", "-v", "ON_ERROR_STOP=1", &app.url]).env(
            "PGOPTIONS",
            "-c client_min_messages=error -c synchronous_commit=off",
        ),
        Engine::MySql => client.args([
            "--no-defaults",
            "--host=127.0.0.1",
            &format!("--port={}", url.port().unwrap()),
            &url.path()[1..],
        ]),
        Engine::Sqlite => client.args(["-bail", "-cmd", "PRAGMA synchronous = OFF", url.path()]),
    };
    let status = client
        .stdin(File::open(file).unwrap())
        .stdout(Stdio::null())
        .status()
        .unwrap();
    assert!(status.success(), "cannot load {}", file.display());
}
