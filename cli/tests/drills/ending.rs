//! Nothing outlives a drill, however it ends.

use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, until_true};

use crate::harness::{processes, run, site_with_drill, start_run, unique_sleep, verdicts};

/// A repair that never ends and leaves a daemon, and the pattern that finds the daemon.
fn daemon() -> (String, String) {
    let sleep = unique_sleep();
    (
        format!("(setsid {sleep} &); sleep 600"),
        format!("^{sleep}"),
    )
}

#[tokio::test]
async fn no_process_outlives_a_drill_that_times_out_or_is_killed() {
    let site = site_with_drill().await;
    let (repair, pattern) = daemon();
    for line in ["pack/first", "pack/first --no-sandbox"] {
        let results = run(&site, &format!("{line} --time-limit 1s"), &[&repair], 1).await;
        assert_eq!(verdicts(&results), ["timeout in repair"]);
        assert_eq!(processes(&pattern), [""; 0]);

        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let mut run = start_run(&site, line, &[&repair]);
            until_true("the daemon runs", async || !processes(&pattern).is_empty()).await;
            run.end_with(signal).await;
            until_true("the daemon has ended", async || {
                processes(&pattern).is_empty()
            })
            .await;
        }
    }
}

#[tokio::test]
async fn the_clean_up_after_a_kill_leaves_an_allowed_folder_alone() {
    let site = site_with_drill().await;
    let kept = site.write("mine/kept", "");
    let (repair, pattern) = daemon();
    let mut run = start_run(&site, "pack/first --allow-write mine", &[&repair]);
    until_true("the daemon runs", async || !processes(&pattern).is_empty()).await;
    run.end_with(Signal::SIGKILL).await;
    let attempt = attempt_of(&site);
    until_true("the attempt has ended", async || {
        processes(&attempt).is_empty()
    })
    .await;
    assert!(kept.exists());
    assert_eq!(site.path("tmp").read_dir().unwrap().count(), 0);
}

/// The pattern that finds the processes of a site's attempts.
fn attempt_of(site: &Site) -> String {
    format!("drill attempt {}", site.path("tmp").display())
}

#[tokio::test]
async fn the_watcher_outlives_an_attempt_that_is_killed() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    endpoint.script("down", [Act::Hold]);
    let (repair, pattern) = daemon();
    let mut run = start_run(&site, "pack/first --scenario standard", &[&repair]);
    until_true("the daemon runs", async || !processes(&pattern).is_empty()).await;
    let killed = std::process::Command::new("kill")
        .arg("-KILL")
        .args(processes(&attempt_of(&site)))
        .status();
    assert!(killed.unwrap().success());
    endpoint.until_called("down", 1).await;
    until_true("the daemon has ended", async || {
        processes(&pattern).is_empty()
    })
    .await;

    // Only the watcher is left to send the teardown again.
    run.end_with(Signal::SIGKILL).await;
    endpoint.until_called("down", 2).await;
}
