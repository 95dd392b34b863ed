//! The app's own database from the command line: the built-in endpoint, `init`, and residue.

use std::process::Command;

use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::postgres::{self, Postgres};
use setpiece_testing::process::{Process, Signal};
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Act, Endpoint, Engine, Site, free_port, until_true};

const SCHEMA: &str = "
    CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL UNIQUE, password TEXT NOT NULL);
    CREATE TABLE posts (id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users);
    CREATE TABLE likes (id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL);
    INSERT INTO users (email, password) VALUES ('older@example.com', 'x')";

/// Runs the statements in its argument on `app.db`, and prints how many rows each table has.
const SQL: &str = "
import sqlite3, sys
db = sqlite3.connect('app.db', timeout=10)
db.executescript(sys.argv[1])
print(*(db.execute(f'SELECT count(*) FROM {table}').fetchone()[0] for table in ['users', 'posts', 'likes']))";

/// A test that adds a row to this table for the newest user.
fn adds_to(table: &str) -> String {
    format!("python3 sql.py 'INSERT INTO {table} (user_id) SELECT max(id) FROM users'")
}

async fn sql(site: &Site, statements: &str) -> String {
    let mut python = Command::new("python3");
    python
        .args(["sql.py", statements])
        .current_dir(site.path("work"));
    site.spawn(&mut python)
        .output()
        .await
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

async fn app() -> Site {
    let mut site = Site::new(Engine::Sqlite).await;
    site.set("SETPIECE_LOG", "warn")
        .env
        .remove("SETPIECE_SDK_SECRET");
    site.write("sql.py", SQL);
    sql(&site, SCHEMA).await;
    site.ok("init --database app.db")
        .await
        .says("Wrote scenarios/standard.yaml");
    site
}

async fn holding_run(site: &Site) -> Process {
    let mut run = site.start("run standard -- echo running; sleep 600");
    run.until_logged("running").await;
    run
}

#[tokio::test]
async fn from_init_to_a_run_whose_own_rows_go_too_and_whose_residue_is_named() {
    let site = app().await;
    site.run("init --database app.db")
        .await
        .exits(2)
        .says("is there already");
    site.ok("discover").await.says("id, user_id");
    site.ok("dry-run").await;
    let run = site
        .ok(&format!(
            "run standard --fail-on-residue -- {}",
            adds_to("posts")
        ))
        .await;
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("2 1 0\n", ""));
    assert_eq!(sql(&site, "").await, "1 0 0");

    let likes = format!("run standard -- {}", adds_to("likes"));
    site.ok(&likes)
        .await
        .says("likes: 1 row")
        .says("likes.user_id: users.id");
    site.run(&likes.replace(" --", " --fail-on-residue --"))
        .await
        .exits(1);
    let project = std::fs::read_to_string(site.path("work/setpiece.yaml")).unwrap();
    site.write(
        "setpiece.yaml",
        project + "teardown: { links: { likes.user_id: users.id } }",
    );
    site.ok(&likes.replace(" --", " --fail-on-residue --"))
        .await;
    assert_eq!(sql(&site, "").await, "1 0 2");
}

#[tokio::test]
async fn init_writes_a_record_on_one_line_whatever_its_names_and_an_address_under_example_com() {
    let site = Site::new(Engine::Sqlite).await;
    site.write("sql.py", SQL);
    let odd = r#"ALTER TABLE users RENAME email TO "e, {mail}"; ALTER TABLE users RENAME password TO "pass: word""#;
    sql(&site, &format!("{SCHEMA}; {odd}")).await;
    site.ok("init --database app.db").await;
    let recipe = std::fs::read_to_string(site.path("work/scenarios/standard.yaml")).unwrap();
    assert_eq!(recipe.lines().count(), 7, "{recipe}");

    let user = site.json("up standard").await["records"]["user"].take();
    let [address, hash] = ["e, {mail}", "pass: word"].map(|name| user[name].as_str().unwrap());
    assert!(
        address.ends_with("@example.com") && hash.starts_with("$2"),
        "{user}"
    );
}

#[tokio::test]
async fn a_failed_up_is_no_leak_and_a_row_that_must_stay_fails_the_teardown_at_once() {
    let site = app().await;
    site.write(
        "scenarios/bad.yaml",
        "[{ name: bad, create: { users: [{}, { email: older@example.com }] } }]",
    );
    site.run("run bad -- true").await.exits(1).says("email");
    assert_eq!(
        (site.json("leaks").await, sql(&site, "").await.as_str()),
        (json!([]), "1 0 0")
    );

    sql(&site, "INSERT INTO posts (user_id) VALUES (1)").await;
    let repoint = "python3 sql.py 'UPDATE posts SET user_id = (SELECT max(id) FROM users)'";
    site.run(&format!("run standard -- {repoint}"))
        .await
        .exits(1)
        .says("posts");
    let leak = site.json("leaks").await[0].take();
    assert_eq!(leak["lastError"]["code"], "row_kept");
    assert_eq!(sql(&site, "UPDATE posts SET user_id = 1").await, "2 1 0");
    site.ok(&format!("leaks retry {}", id(&leak))).await;
    assert_eq!(sql(&site, "").await, "1 1 0");
}

/// A test that leaves its user with none of the values that the journal knows it by.
const RENAME: &str =
    "python3 sql.py \"UPDATE users SET email = 'new' || id, password = '' WHERE id > 1\"";

#[tokio::test]
async fn a_run_says_which_row_its_teardown_kept_in_doubt() {
    let mut site = app().await;
    site.env.remove("SETPIECE_LOG");
    site.ok(&format!("run standard -- {RENAME}"))
        .await
        .says("was kept")
        .says("users: 1 row");
    site.run(&format!("run standard --fail-on-residue -- {RENAME}"))
        .await
        .exits(1);
    assert_eq!(sql(&site, "").await, "3 0 0");
}

#[tokio::test]
async fn another_machine_removes_what_is_past_its_deadline_and_nothing_that_is_wanted() {
    let mut site = app().await;
    site.set("SETPIECE_HEARTBEAT_TIMEOUT", "6s");
    let _alive = holding_run(&site).await;
    site.ok("up standard --ttl 1h").await;
    site.run("run standard --keep-on-failure -- false")
        .await
        .exits(1);
    let lost = site.json("up standard --ttl 1s").await;
    assert_eq!(sql(&site, "").await, "5 0 0");

    site.set("SETPIECE_HOME", site.path("another-home").display());
    until_true("the last one is removed", async || {
        site.ok("sweep").await.stderr.contains(id(&lost))
    })
    .await;
    assert_eq!(sql(&site, "").await, "4 0 0");
}

#[tokio::test]
async fn the_home_keeps_the_url_secret_and_a_teardown_needs_no_flag() {
    let mut site = Site::new(Engine::Sqlite).await;
    let database = Postgres::start().await;
    database
        .sql("CREATE TABLE users (id serial PRIMARY KEY, email text NOT NULL)")
        .await;
    let mut url: url::Url = postgres::url(database.port).parse().unwrap();
    url.set_password(Some("PLANTED-password")).unwrap();
    site.set("TEST_DATABASE_URL", &url);
    site.ok("init").await;
    let project = std::fs::read_to_string(site.path("work/setpiece.yaml")).unwrap();
    assert!(project.contains("${TEST_DATABASE_URL}"), "{project}");
    site.ok("database allow").await;
    let instance = site.json("up standard").await;
    let mut killed = holding_run(&site).await;
    let users = async || {
        database
            .sql("SELECT count(*) FROM users")
            .await
            .trim()
            .to_owned()
    };
    assert_eq!(users().await, "2");

    std::fs::remove_file(site.path("work/setpiece.yaml")).unwrap();
    killed.signal(Signal::SIGKILL);
    until_true("the watcher has removed its row", async || {
        users().await == "1"
    })
    .await;
    let shown = site.ok(&format!("down {}", id(&instance))).await.stdout
        + &site.ok("deployment ls --json").await.stdout;
    assert_eq!(users().await, "0");
    assert!(!shown.contains("PLANTED"), "{shown}");
    assert_eq!(site.files_with_secrets(), [""; 0]);
}

#[tokio::test]
async fn a_server_reaches_the_database_through_the_endpoint_and_never_takes_its_url() {
    let mut site = app().await;
    let port = free_port();
    site.set("SETPIECE_SDK_SECRET", "shared")
        .set("SETPIECE_LOG", "info");
    let mut endpoint = site.start(&format!("endpoint --listen 127.0.0.1:{port}"));
    endpoint.until_logged("is listening").await;
    site.ok(&format!("app add blog --url http://127.0.0.1:{port}"))
        .await;
    let server = site.serve("").await;
    site.set("SETPIECE_URL", &server.api.base)
        .set("SETPIECE_TOKEN", server.api.token.clone().unwrap());
    site.ok(&format!(
        "run standard --fail-on-residue -- {}",
        adds_to("posts")
    ))
    .await
    .says("2 1 0");
    assert_eq!(sql(&site, "").await, "1 0 0");

    // A row that is kept in doubt shows in the endpoint's log, and in the instance's calls.
    let instance = site.json("up standard").await;
    sql(
        &site,
        "UPDATE users SET email = 'new', password = '' WHERE id > 1",
    )
    .await;
    site.ok(&format!("down {}", id(&instance))).await;
    endpoint.until_logged("was kept").await;
    let path = format!("/v1/instances/{}/calls", id(&instance));
    let calls = server.api.get(&path).await.to_string();
    assert!(calls.contains("was kept"), "{calls}");

    let body = json!({ "url": "app.db", "database": "{}" });
    server
        .api
        .send("PUT", "/v1/apps/blog/previews", body)
        .await
        .is_refused(422, "invalid_request");
    endpoint.end_with(Signal::SIGTERM).await.exits(0);
}

#[tokio::test]
async fn with_an_sdk_endpoint_the_database_is_only_read_and_a_dry_run_fails_on_residue() {
    let mut site = app().await;
    let endpoint = Endpoint::start().await;
    site.set("SETPIECE_SDK_SECRET", setpiece_testing::endpoint::SECRET);
    endpoint.ledger().models = vec!["users"];
    let line = format!("dry-run --url {} --json", endpoint.url("sdk"));
    assert_eq!(
        site.ok(&line).await.json()[0]["residue"]["tables"],
        json!([])
    );

    // A factory with no teardown.
    endpoint.script("up", [Act::Hold]);
    let mut dry_run = site.start(&line);
    endpoint.until_called("up", 2).await;
    sql(&site, "INSERT INTO posts (user_id) VALUES (1)").await;
    endpoint.release();
    let result = dry_run.output().await.exits(1).json();
    let left =
        json!([{ "table": "posts", "rows": 1, "foreignKeys": ["posts.user_id -> users.id"] }]);
    assert_eq!(
        json!([result[0]["ok"], result[0]["residue"]["tables"]]),
        json!([false, left])
    );
    assert_eq!(
        sql(&site, "CREATE TABLE _setpiece_journal (never_made)").await,
        "1 1 0"
    );
}

#[tokio::test]
async fn init_writes_a_recipe_that_each_real_sdk_takes() {
    for sdk in [Sdk::Python, Sdk::Node] {
        let site = Site::new(Engine::Sqlite).await;
        let shop = Shop::start(&site, sdk, &[]).await;
        site.ok(&format!("init --url {}", shop.url())).await;
        let instance = site.json("up standard").await;
        let records = &instance["records"];
        assert_eq!(records["user"]["shopId"], records["shop"]["id"]);
        site.ok(&format!("down {}", id(&instance))).await;
        assert_eq!(shop.rows().await, 0);
    }
}
