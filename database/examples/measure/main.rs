//! Tries every table of a schema with one empty record. `scripts/schemas` runs it on real schemas.
//!
//! ```text
//! measure ENGINE FILE PERCENT
//! ```
//!
//! `ENGINE` is `postgres`, `mariadb` or `sqlite`. It starts a server of its own, and fails unless that
//! percentage of the tables work.

#[path = "../../tests/database/app.rs"]
mod app;
mod schema;

use std::path::Path;
use std::process::ExitCode;

use setpiece_database::Engine;

use app::App;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [engine, file, percent] = &arguments[..] else {
        return usage();
    };
    let engine = match engine.as_str() {
        "postgres" => Engine::Postgres,
        "mariadb" => Engine::MySql,
        "sqlite" => Engine::Sqlite,
        _ => return usage(),
    };
    let Ok(percent) = percent.parse() else {
        return usage();
    };
    schema::try_each_table(&App::new(engine).await, Path::new(file), percent).await
}

fn usage() -> ExitCode {
    eprintln!("usage: measure ENGINE FILE PERCENT, with postgres, mariadb or sqlite");
    ExitCode::from(2)
}
