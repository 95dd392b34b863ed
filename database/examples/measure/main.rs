//! Measurements that take too long for the tests. `scripts/schemas` runs the first.
//!
//! ```text
//! measure schema ENGINE FILE PERCENT   every table of this schema, with one empty record
//! measure speed ENGINE                 a lifecycle of ten records, without and with a million other rows
//! ```
//!
//! `ENGINE` is `postgres`, `mariadb` or `sqlite`. It starts a server of its own.

#[path = "../../tests/database/app.rs"]
mod app;
mod schema;
mod speed;

use std::path::Path;
use std::process::ExitCode;

use setpiece_database::Engine;

use app::App;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let engine = match arguments.get(1) {
        Some(&"postgres") => Engine::Postgres,
        Some(&"mariadb") => Engine::MySql,
        Some(&"sqlite") => Engine::Sqlite,
        _ => return usage(),
    };
    match arguments[..] {
        ["schema", _, file, percent] => match percent.parse() {
            Ok(percent) => {
                schema::try_each_table(&App::new(engine).await, Path::new(file), percent).await
            }
            Err(_) => usage(),
        },
        ["speed", _] => speed::time_lifecycles(&App::new(engine).await).await,
        _ => usage(),
    }
}

fn usage() -> ExitCode {
    eprintln!(
        "usage: measure schema ENGINE FILE PERCENT, or measure speed ENGINE, with postgres, mariadb or sqlite"
    );
    ExitCode::from(2)
}
