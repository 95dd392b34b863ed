//! Having an earlier release store one of everything, and keeping that as fixtures.

use std::collections::BTreeMap;
use std::path::Path;

use axum::Router;
use chrono::Utc;
use serde_json::{Value, json};

use super::fixture::{
    ChecksFixture, DatabaseFixture, ENDPOINT_URL, Instances, PREVIEW_SECRET, Tokens, start_endpoint,
};
use crate::api::id;
use crate::model::Model;
use crate::process::Signal;
use crate::site::recipe;
use crate::{Act, Api, Endpoint, Engine, Site, free_port, serve, until_true};

/// Runs the binaries in the folder `binaries`, and replaces the folder `release` with what they
/// stored.
pub async fn record(binaries: &Path, release: &Path) {
    if release.exists() {
        assert!(
            release.join("checks.json").exists(),
            "{} holds something other than a recording",
            release.display()
        );
        std::fs::remove_dir_all(release).unwrap();
    }
    std::fs::create_dir_all(release).unwrap();
    record_checks(binaries, release).await;
    for engine in [Engine::Sqlite, Engine::Postgres] {
        record_database(binaries, release, engine).await;
    }
}

async fn record_database(binaries: &Path, release: &Path, engine: Engine) {
    let mut site = Site::new(engine).await;
    site.binaries = Some(binaries.to_owned());
    let endpoint = start_endpoint(&mut site).await;
    set_up_app(&site).await;
    let tokens = make_tokens(&site).await;

    let flags = "--no-worker --no-scheduler";
    let mut server = site.serve_at(free_port(), &tokens.admin, flags).await;
    let api = &server.api;
    let pattern = json!({
        "pattern": "http://pr-*.setpiece.invalid",
        "secret": PREVIEW_SECRET,
        "headers": { "x-preview": "PLANTED-preview-header" },
        "maxConcurrent": 3,
    });
    api.post("/v1/apps/shop/patterns", pattern).await;
    let instances = make_instances(&site, api, &endpoint).await;
    let answers = read_everything(api).await;
    server.process.end_with(Signal::SIGTERM).await.exits(0);

    let mut live_at_endpoint = endpoint.live();
    live_at_endpoint.sort();
    let fixture = DatabaseFixture {
        recorded_at: Utc::now(),
        key_file: std::fs::read_to_string(site.path("home/master.key")).ok(),
        tokens,
        instances,
        live_at_endpoint,
        answers,
    };
    fixture.save(&site, release, engine).await;
}

/// The app `shop`, with two deployments, an active snapshot, and the pending snapshot `next`.
async fn set_up_app(site: &Site) {
    site.add_app(ENDPOINT_URL).await;
    site.ok("app set --max-live 50").await;
    let staging = format!("deployment add staging --url {ENDPOINT_URL}/staging --max-concurrent 2");
    site.ok(&staging).await;
    let recipes = json!([recipe("standard"), recipe("warm")]);
    site.push("", &recipes).await.exits(0);

    site.ok("snapshot begin next").await;
    let changed = json!([{ "name": "standard", "create": { "Shop": [{ "name": "Next" }] } }]);
    site.push("--snapshot next", &changed).await.exits(0);
}

async fn make_tokens(site: &Site) -> Tokens {
    let revoked = site.json("token create --role admin --name gone").await;
    site.ok(&format!("token revoke {}", id(&revoked))).await;
    Tokens {
        admin: site.token("--role admin --name operator").await,
        ci: site.token("--role ci --name pipeline").await,
        revoked: revoked["token"].as_str().unwrap().to_owned(),
    }
}

async fn make_instances(site: &Site, api: &Api, endpoint: &Endpoint) -> Instances {
    let mut worker = site.worker("").await;

    site.ok("pool set warm --size 1").await;
    until_true("the pool is full", async || {
        api.get("/v1/apps/shop/pools").await[0]["state"] == "full"
    })
    .await;
    let pooled = endpoint.live().remove(0);

    let path = "/v1/apps/shop/instances?wait=60";
    let key = [("idempotency-key", "first")];
    let body = json!({ "scenario": "standard" }).to_string();
    let live = api.try_send("POST", path, &key, body).await.unwrap().ok();
    let subject = json!({ "subject": { "kind": "run", "id": "4711" }, "ttlSeconds": 7_200 });
    let live_with_subject = api.ask(60, subject).await.ok();

    let torn_down = api.down(&api.up().await).await;
    let refusal = Act::error(403, "INVALID_REFS_TOKEN", "Invalid refs token");
    endpoint.script("down", [refusal]);
    let leaked = api.down(&api.up().await).await;
    endpoint.script("up", [Act::error(500, "INTERNAL_ERROR", "a factory threw")]);
    let possibly_leaked = api.up().await;
    let down_queued = api.up().await;

    // With no worker, what is asked for from here on stays in the queue.
    worker.end_with(Signal::SIGTERM).await.exits(0);
    api.ask_down(&down_queued, 0).await;
    let up_queued = api.queue_up().await;

    Instances {
        live: id(&live).to_owned(),
        live_with_subject: id(&live_with_subject).to_owned(),
        pooled,
        torn_down: id(&torn_down).to_owned(),
        leaked: id(&leaked).to_owned(),
        possibly_leaked: id(&possibly_leaked).to_owned(),
        up_queued: id(&up_queued).to_owned(),
        down_queued: id(&down_queued).to_owned(),
    }
}

async fn read_everything(api: &Api) -> BTreeMap<String, Value> {
    let mut paths = Vec::new();
    for list in ["apps", "tokens", "instances", "leaks"] {
        paths.push(format!("/v1/{list}"));
    }
    for part in [
        "deployments",
        "deployments/default/calls",
        "patterns",
        "pools",
        "scenarios",
        "scenarios?snapshot=next",
        "snapshots",
        "snapshots/next/diff",
    ] {
        paths.push(format!("/v1/apps/shop/{part}"));
    }
    for instance in api.list("/v1/instances").await {
        paths.push(format!("/v1/instances/{}", id(&instance)));
        paths.push(format!("/v1/instances/{}/calls", id(&instance)));
    }

    let mut answers = BTreeMap::new();
    for path in paths {
        let answer = api.get(&path).await;
        answers.insert(path, answer);
    }
    // The rest of the status is about the running processes, and not about what is stored.
    let mut status = api.get("/v1/status").await;
    let stored = ["queuedUps", "queuedDowns", "teardowns", "leaks", "keyId"];
    let fields = status.as_object_mut().unwrap();
    fields.retain(|name, _| stored.contains(&name.as_str()));
    answers.insert("/v1/status".to_owned(), status);
    answers
}

async fn record_checks(binaries: &Path, release: &Path) {
    let mut site = Site::new(Engine::Sqlite).await;
    site.binaries = Some(binaries.to_owned());
    run_stories(&mut site).await;
    run_drill(&site).await;

    let mut outputs = BTreeMap::new();
    for line in [
        "story ls",
        "story history look",
        "story report",
        "drill report drill-results.json",
    ] {
        outputs.insert(line.to_owned(), site.json(line).await);
    }
    ChecksFixture { outputs }.save(&site, release);
}

/// Runs two versions of the story `look`. The first fails, and the second passes.
async fn run_stories(site: &mut Site) {
    let _model = Model::start(site).await;
    let app = serve(Router::new().fallback(async || "two unpaid orders")).await;
    site.ok("story init --storage in-repo").await;
    for (version, criterion, code) in [(1, "shows refunds", 1), (2, "shows unpaid", 0)] {
        let story = format!(
            "id: look\ndomain: shop\nversion: {version}\npersona: {{ role: owner }}\ncontext: {{}}\n\
             intent: GET /orders\nsatisfaction_criteria: [{criterion}]\n"
        );
        site.write(".scenarios/catalog/shop/look.scenario.yaml", story);
        let line = format!("story run --base-url {app} --runs 2");
        site.run(&line).await.exits(code);
    }
    // This file would keep the runs out of the repository.
    std::fs::remove_file(site.path("work/.scenarios/runs/.gitignore")).unwrap();
}

/// Stores the results of one repair that works, and of one that does nothing.
async fn run_drill(site: &Site) {
    site.ok("drill new first --pack pack").await;
    let mut command = site.command("drill run first --pack pack --output drill-results.json");
    let repair = "echo SITE=www >etc/web.env; service restart web";
    command.args(["--repair", repair, "--label", "careful"]);
    command.args(["--repair", "true", "--label", "idle"]);
    site.spawn(&mut command).output().await.exits(1);
    std::fs::remove_dir_all(site.path("work/pack")).unwrap();
}
