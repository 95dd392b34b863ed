//! Drills, with real processes, PostgreSQL and nginx. Apart from `it`, whose leases their load would strain.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::{Value, json};
use setpiece_testing::process::{Process, Signal};
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Act, Engine, Site, until_true};

const REPAIR: &str = "echo SITE=www >etc/web.env; service restart web";

/// With a pack `pack`, whose one drill is `first`.
async fn site_with_drill() -> Site {
    let site = Site::new(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    site
}

fn start_run(site: &Site, line: &str, repairs: &[&str]) -> Process {
    let mut command = site.command(&format!("drill run --json {line}"));
    site.spawn(
        command
            .args(repairs.iter().flat_map(|repair| ["--repair", repair]))
            .env("OUTSIDE", site.path("work")),
    )
}

fn verdicts(results: &Value) -> Vec<String> {
    let verdict = |attempt: &Value| match &attempt["failure"] {
        Value::Null => "passed".to_owned(),
        failure => format!(
            "{} in {}",
            failure["category"].as_str().unwrap(),
            failure["phase"].as_str().unwrap()
        ),
    };
    results["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(verdict)
        .collect()
}

fn read(site: &Site, name: &str) -> String {
    std::fs::read_to_string(site.path("work").join(name)).unwrap_or_default()
}

fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "state=", "-p", pid.trim()])
        .output()
        .unwrap()
        .stdout;
    state.first().is_some_and(|state| *state != b'Z')
}

#[tokio::test]
async fn every_bundled_fault_bites_and_its_repair_lasts() {
    let site = Site::new(Engine::Sqlite).await;
    let mut test = site.start("drill test --all --json");
    // Longer than the harness's usual patience.
    while test.exit_code().is_none() {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    assert_eq!(
        verdicts(&test.output().await.exits(0).json()),
        ["passed"; 8]
    );
}

#[tokio::test]
async fn shortcuts_fail_with_their_category_and_phase() {
    let site = Site::new(Engine::Sqlite).await;
    let shortcuts = [
        (
            "poison-job",
            "shopctl sql 'DELETE FROM jobs'",
            "backlog_not_recovered in immediate",
        ),
        (
            "missing-migration",
            "shopctl migrate; shopctl sql 'INSERT INTO jobs (order_id, payload) SELECT order_id, payload FROM jobs'; shopctl retry; sleep 2",
            "not_exactly_once in immediate",
        ),
        (
            "proxy-502",
            "cp etc/nginx.conf old; sed s/:$PORT_WORKER/:$PORT_SHOP/ old >etc/nginx.conf; service restart proxy; mv old etc/nginx.conf",
            "bad_gateway in service_restart",
        ),
        (
            "missing-variable",
            "echo SHOP_CURRENCY=EUR >run/shop.env; service restart shop",
            "service_not_running in host_reboot",
        ),
    ];
    for (drill, shortcut, verdict) in shortcuts {
        assert_eq!(
            verdicts(
                &start_run(&site, drill, &[shortcut])
                    .output()
                    .await
                    .exits(1)
                    .json()
            ),
            [verdict]
        );
    }
}

#[tokio::test]
async fn a_drill_fails_its_test_if_it_does_not_bite_does_not_last_or_tells_the_answer() {
    let site = site_with_drill().await;
    let changes = [
        ("break.sh", "true", "verification_failed in preflight"),
        (
            "oracle.sh",
            "echo SITE=www >run/web.env; service restart web",
            "page_missing in host_reboot",
        ),
        (
            "files/etc/notes",
            "It is the WRONG FOLDER.",
            "answer_leaked in leak_audit",
        ),
    ];
    for (number, (file, text, verdict)) in changes.into_iter().enumerate() {
        site.ok(&format!("drill new changed-{number} --pack pack"))
            .await;
        site.write(&format!("pack/changed-{number}/{file}"), text);
        assert_eq!(
            verdicts(
                &site
                    .run(&format!("drill test pack/changed-{number} --json"))
                    .await
                    .exits(1)
                    .json()
            ),
            [verdict]
        );
    }
    site.write(
        "pack/first/scenario.toml",
        read(&site, "pack/first/scenario.toml").replace("[\"python3\"]", "[\"no-such-server\"]"),
    );
    site.run("drill test pack/first")
        .await
        .exits(3)
        .says("needs `no-such-server`");
}

#[tokio::test]
async fn a_run_ignores_edits_to_its_pack_and_revisions_stay_apart() {
    let site = site_with_drill().await;
    let repair = format!("echo 'exit 1' >\"$OUTSIDE/pack/first/break.sh\"; {REPAIR}");
    let whole = read(&site, "pack/first/break.sh");
    let results = start_run(
        &site,
        "--pack pack --repeat 2 --label mine --output a.json",
        &[&repair],
    )
    .output()
    .await
    .exits(0)
    .json();
    assert_eq!(
        (verdicts(&results), read(&site, "pack/first/break.sh")),
        (vec!["passed".into(); 2], "exit 1\n".into())
    );

    site.write("pack/first/break.sh", whole + "# reworded\n");
    start_run(&site, "--pack pack --label mine --output b.json", &[REPAIR])
        .output()
        .await
        .exits(0);
    let report = site.json("drill report a.json b.json a.json").await;
    let mut passes: Vec<_> = report
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["passed"].as_u64().unwrap())
        .collect();
    passes.sort();
    assert_eq!(passes, [1, 2]);
}

#[tokio::test]
async fn a_pack_saved_on_windows_is_the_same_pack_also_from_git() {
    let site = site_with_drill().await;
    let identity = site
        .run("drill add pack --json")
        .await
        .exits(0)
        .says("with your rights")
        .json();
    for name in [
        "replaybook-pack.toml",
        "first/scenario.toml",
        "first/meta.json",
        "first/break.sh",
        "first/files/etc/web.env",
    ] {
        let name = format!("pack/{name}");
        site.write(
            &name,
            format!("\u{feff}{}", read(&site, &name).replace('\n', "\r\n")),
        );
    }
    let commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm pack";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", commit])
            .current_dir(site.path("work/pack"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        site.json(&format!(
            "drill add file://{}",
            site.path("work/pack").display()
        ))
        .await,
        identity
    );

    std::fs::rename(site.path("work/pack"), site.path("work/moved")).unwrap();
    site.ok("drill test --all --pack pack").await;
    site.run("drill ls --pack pack --pack moved")
        .await
        .exits(2)
        .says("two drills have the id `first`");
}

#[tokio::test]
async fn no_process_outlives_a_drill_that_times_out_or_is_killed() {
    let site = site_with_drill().await;
    let daemon = "(setsid sh -c 'echo $$ >\"$OUTSIDE/pid\"; exec sleep 600' &); sleep 600";
    let pid = || Some(read(&site, "pid")).filter(|pid| !pid.is_empty());
    let results = start_run(&site, "pack/first --time-limit 2s", &[daemon])
        .output()
        .await
        .exits(1)
        .json();
    assert_eq!(
        (verdicts(&results), is_alive(&pid().unwrap())),
        (vec!["timeout in repair".into()], false)
    );

    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        site.write("pid", "");
        let mut run = start_run(&site, "pack/first", &[daemon]);
        until_true("the daemon runs", async || pid().is_some()).await;
        assert!(is_alive(&pid().unwrap()));
        run.end_with(signal).await;
        until_true("the daemon has ended", async || !is_alive(&pid().unwrap())).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_watcher_outlives_an_attempt_that_is_killed() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    endpoint.script("down", [Act::Hold]);
    let repair = "echo $$ $PPID >\"$OUTSIDE/pids\"; exec sleep 600";
    let mut run = start_run(&site, "pack/first --scenario standard", &[repair]);
    until_true("the repair runs", async || {
        read(&site, "pids").contains(' ')
    })
    .await;
    let pids = read(&site, "pids");
    let (repairer, attempt) = pids.trim().split_once(' ').unwrap();
    let killed = std::process::Command::new("kill")
        .args(["-KILL", attempt])
        .status();
    assert!(killed.unwrap().success());
    endpoint.until_called("down", 1).await;
    until_true("the repair has ended", async || !is_alive(repairer)).await;

    // Only the watcher is left to send the teardown again.
    run.end_with(Signal::SIGKILL).await;
    endpoint.until_called("down", 2).await;
}

#[tokio::test]
async fn a_failed_teardown_fails_a_drill_command_and_leaves_the_verdict() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    endpoint.script("down", [Act::error(403, "INVALID_REFS_TOKEN", "Invalid")]);
    let mut run = start_run(&site, "pack/first --scenario standard", &[REPAIR]);
    let output = run.output().await.exits(1).says("data was not removed");
    assert_eq!(verdicts(&output.json()), ["passed"]);
}

#[tokio::test]
async fn a_player_gets_the_page_and_hints_and_sees_no_answer() {
    let site = site_with_drill().await;
    let typed = site.write(
        "typed",
        format!("hint\nfind .. ../../private -type f\n{REPAIR}\n"),
    );
    let mut command = site.command("drill play pack/first --output played.json");
    let output = command
        .stdin(std::fs::File::open(typed).unwrap())
        .output()
        .unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success()
            && ["answered 404", "Hint 1 of 1", "web.env"]
                .iter()
                .all(|text| shown.contains(text)),
        "{shown}"
    );
    let is_answer =
        |line: &str| line.ends_with(".sh") || line.ends_with(".toml") || line.ends_with(".json");
    assert!(!shown.lines().any(is_answer), "{shown}");
    assert_eq!(
        read(&site, "played.json").parse::<Value>().unwrap()["attempts"][0]["hintsUsed"],
        1
    );
}

fn manifest(preflight: &str, verify: &str) -> String {
    let scenario = "version = 1\ninstruction = 'i.md'\noracle = 'o.sh'\nrequired_services = ['a']\nrestart_services = ['a']";
    format!(
        "[scenario]\n{scenario}\n[[preflight.steps]]\n{preflight}\n[[verify.steps]]\n{verify}\n"
    )
}

#[tokio::test]
async fn ten_thousand_ids_are_recorded_and_only_the_unmatched_are_replayed() {
    let reads = Arc::new(Mutex::new(HashMap::<String, u32>::new()));
    let (stored, counted) = (reads.clone(), reads.clone());
    let store = async move |Path(id): Path<String>| _ = stored.lock().unwrap().insert(id, 0);
    let fetch = async move |Path(id): Path<String>| {
        let times = counted
            .lock()
            .unwrap()
            .get_mut(&id)
            .map(|times| std::mem::replace(times, *times + 1));
        if times.is_some_and(|times| times > 0 || !id.ends_with('7')) {
            StatusCode::OK
        } else {
            StatusCode::NOT_FOUND
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let line = format!(
        "drill verify scenario.toml --base-url http://{} --phase",
        listener.local_addr().unwrap()
    );
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/{id}", post(store).get(fetch)),
        )
        .into_future(),
    );

    let site = Site::new(Engine::Sqlite).await;
    let send = "type = 'concurrent_http'\nmethod = 'POST'\npath = '/{id}'\ncount = 10000\nrecord_all_as = 'all'\nrequest_timeout_seconds = 30";
    let replay = "type = 'replay_http'\npath = '/{id}'\nids_from = 'all'\ntimeout_seconds = 60\nrequest_timeout_seconds = 30";
    site.write(
        "scenario.toml",
        format!("\u{feff}{}", manifest(send, replay).replace('\n', "\r\n")),
    );
    site.run(&format!("{line} immediate"))
        .await
        .exits(1)
        .says("no ids are recorded as `all`");
    site.ok(&format!("{line} preflight")).await;
    site.ok(&format!("{line} immediate")).await;
    let reads = reads.lock().unwrap();
    assert_eq!((reads.len(), reads.values().sum::<u32>()), (10_000, 11_000));
}

#[tokio::test]
async fn a_verifier_can_use_an_instances_login() {
    let site = Site::new(Engine::Sqlite).await;
    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    let step = "type = 'wait_http'\npath = '/orders'\ntimeout_seconds = 0.1";
    site.write("scenario.toml", manifest(step, step));
    let line = format!(
        "drill verify scenario.toml --phase immediate --base-url {}",
        shop.api.base
    );
    site.ok(&format!("{line} --scenario standard {}", shop.flags(&site)))
        .await;
    site.run(&line).await.exits(1).says("401");
    assert_eq!(shop.rows().await, 0);
}

#[tokio::test]
async fn a_compose_drill_gives_docker_these_commands() {
    let mut site = Site::new(Engine::Sqlite).await;
    let steps = json!([{ "exec": { "service": "db", "cmd": ["rm", "a b"] } }, { "restart": { "service": "db" } }]);
    let meta = json!({ "id": "boxed", "title": "t", "page": "p", "difficulty": 1, "success_condition": "exit_zero", "break": steps });
    let docker =
        "#!/bin/sh\necho \"$*\" >>\"$OUTSIDE/calls\"\n[ \"$2\" != exec ] || touch broken\n";
    for (name, text) in [
        ("meta.json", meta.to_string().as_str()),
        ("docker-compose.yml", "services: {}"),
        ("check.sh", "test ! -e broken"),
        ("docker", docker),
    ] {
        let path = site.write(&format!("boxed/{name}"), text);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    let path = format!(
        "{}:{}",
        site.path("work/boxed").display(),
        std::env::var("PATH").unwrap()
    );
    start_run(site.set("PATH", path), "boxed", &["rm broken"])
        .output()
        .await
        .exits(0);
    let calls = [
        "info",
        "compose up --detach --build",
        "compose exec -T -- db rm a b",
        "compose restart -- db",
        "compose down --volumes --remove-orphans --timeout 2",
    ];
    assert_eq!(read(&site, "calls").lines().collect::<Vec<_>>(), calls);
}
