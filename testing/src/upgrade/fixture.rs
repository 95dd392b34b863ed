//! What an earlier release stored, as files in the repository, and loading it again.
//!
//! Each release has a folder in `cli/tests/fixtures/upgrade/`, which `just upgrade-record` makes:
//!
//! - `sqlite.sql` and `postgres.sql` are dumps of its databases.
//! - `sqlite.json` and `postgres.json` say what is in them, and what its API showed.
//! - `work/` has the files that its stories and drills wrote.
//! - `checks.json` has what its commands printed about those.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::time_shift::TimeShift;
use crate::{Endpoint, Engine, Site, repository};

/// The stored address of the endpoint. It is encrypted, so it cannot be given a free port later.
/// This host does not exist, and Setpiece reaches it through `HTTP_PROXY`, on any port.
pub const ENDPOINT_URL: &str = "http://shop.setpiece.invalid/sdk";

/// The shared secret of the previews that the stored pattern allows.
pub const PREVIEW_SECRET: &str = "PLANTED-preview-secret";

/// A database that an earlier release filled, apart from its dump.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseFixture {
    pub recorded_at: DateTime<Utc>,
    /// The content of `master.key` in the home, if the key is kept there.
    pub key_file: Option<String>,
    pub tokens: Tokens,
    pub instances: Instances,
    /// The ids whose rows existed at the endpoint.
    pub live_at_endpoint: Vec<String>,
    /// What the release answered to `GET` on each path.
    pub answers: BTreeMap<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Tokens {
    pub admin: String,
    pub ci: String,
    pub revoked: String,
}

/// The id of one instance in each state that a database can be left in.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instances {
    /// It was asked for with the idempotency key `first`, and the body `{"scenario":"standard"}`.
    pub live: String,
    pub live_with_subject: String,
    pub pooled: String,
    pub torn_down: String,
    /// Its teardown was refused.
    pub leaked: String,
    /// Its `up` failed and gave no teardown token.
    pub possibly_leaked: String,
    pub up_queued: String,
    pub down_queued: String,
}

/// The stories and drill results of an earlier release, apart from their files.
#[derive(Serialize, Deserialize)]
pub struct ChecksFixture {
    /// What the release printed for each command, with `--json`.
    pub outputs: BTreeMap<String, Value>,
}

/// The folder of each release that has been recorded.
pub fn recorded_releases() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in std::fs::read_dir(repository().join("cli/tests/fixtures/upgrade")).unwrap() {
        folders.push(entry.unwrap().path());
    }
    assert!(!folders.is_empty(), "no release has been recorded");
    folders
}

/// Starts an endpoint, and has the site's processes reach it as [`ENDPOINT_URL`].
pub async fn start_endpoint(site: &mut Site) -> Endpoint {
    let endpoint = Endpoint::start().await;
    site.set("HTTP_PROXY", endpoint.url(""));
    endpoint
}

impl DatabaseFixture {
    /// Makes a site whose database is the recorded one, as if the release had stopped a moment ago.
    pub async fn load(release: &Path, engine: Engine) -> (Self, Site, Endpoint) {
        let mut site = Site::new(engine).await;
        let mut fixture: Self = read_json(&file_of(release, engine, "json"));
        let dump = std::fs::read_to_string(file_of(release, engine, "sql")).unwrap();

        let shift = TimeShift::since(fixture.recorded_at);
        for answer in fixture.answers.values_mut() {
            shift.apply_to_answer(answer);
        }
        std::fs::create_dir(site.path("home")).unwrap();
        restore(&site, &shift.apply_to_dump(&dump)).await;
        if let Some(key_file) = &fixture.key_file {
            std::fs::write(site.path("home/master.key"), key_file).unwrap();
        }

        let endpoint = start_endpoint(&mut site).await;
        endpoint.ledger().live = fixture.live_at_endpoint.iter().cloned().collect();
        (fixture, site, endpoint)
    }

    pub(super) async fn save(&self, site: &Site, release: &Path, engine: Engine) {
        write_json(&file_of(release, engine, "json"), self);
        std::fs::write(file_of(release, engine, "sql"), dump(site).await).unwrap();
    }
}

impl ChecksFixture {
    /// Makes a site whose working folder has the recorded files.
    pub async fn load(release: &Path) -> (Self, Site) {
        let site = Site::new(Engine::Sqlite).await;
        copy_folder(&release.join("work"), &site.path("work"), &|text| text);
        (read_json(&release.join("checks.json")), site)
    }

    pub(super) fn save(&self, site: &Site, release: &Path) {
        // A run stores the full path of each story. The recording machine's folder means nothing
        // anywhere else, so it gets a neutral name.
        let folder = site.path("work").canonicalize().unwrap();
        let neutral = |text: String| text.replace(folder.to_str().unwrap(), "/checkout");
        copy_folder(&folder, &release.join("work"), &neutral);
        write_json(&release.join("checks.json"), self);
    }
}

async fn dump(site: &Site) -> String {
    if let Some(postgres) = &site.postgres {
        return postgres.dump().await;
    }
    run_on_sqlite(site, "print(*db.iterdump(), sep='\\n')").await
}

async fn restore(site: &Site, dump: &str) {
    if let Some(postgres) = &site.postgres {
        postgres.restore(dump).await;
        return;
    }
    std::fs::write(site.path("dump.sql"), dump).unwrap();
    run_on_sqlite(site, "db.executescript(open('dump.sql').read())").await;
}

/// Runs a line of Python in which `db` is the site's database. The tests need Python anyway, and
/// it comes with SQLite.
async fn run_on_sqlite(site: &Site, line: &str) -> String {
    let script = format!("import sqlite3\ndb = sqlite3.connect('home/setpiece.db')\n{line}");
    let mut python = Command::new("python3");
    python.args(["-c", &script]).current_dir(site.path(""));
    site.spawn(&mut python).output().await.exits(0).stdout
}

fn file_of(release: &Path, engine: Engine, extension: &str) -> PathBuf {
    let name = match engine {
        Engine::Sqlite => "sqlite",
        Engine::Postgres => "postgres",
    };
    release.join(name).with_extension(extension)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn write_json(path: &Path, value: &impl Serialize) {
    let text = serde_json::to_string_pretty(value).unwrap();
    std::fs::write(path, text + "\n").unwrap();
}

/// Copies a folder of text files, each by way of `edit`.
fn copy_folder(from: &Path, to: &Path, edit: &dyn Fn(String) -> String) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy, edit);
        } else {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            std::fs::write(copy, edit(text)).unwrap();
        }
    }
}
