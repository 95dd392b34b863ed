//! Runs over time: resuming, judging again, and history.

use setpiece_testing::model::Turn;
use setpiece_testing::process::Signal;
use setpiece_testing::until_true;

use super::*;

#[tokio::test]
async fn an_interrupted_run_cleans_up_and_resumes_without_repeating_itself() {
    let ((mut site, endpoint), app) = (Site::with_app(Engine::Sqlite).await, App::start().await);
    let model = Model::start(&mut site).await;
    story(&site, "look", "GET /a", &["shows /a"], "");
    let run = app.run("--runs 5 -j 1 --scenario standard --json");
    site.run(&format!("{run} --resume"))
        .await
        .exits(2)
        .says("no unfinished run");
    let hang_after = async |calls: usize, line: &str| {
        let before = model.transcript().requests.len();
        model
            .transcript()
            .script
            .extend(vec![Turn::Usual; calls].into_iter().chain([Turn::Hang]));
        let process = site.start(line);
        until_true("the model hangs", async || {
            model.transcript().requests.len() > before + calls
        })
        .await;
        process
    };

    // While the second trajectory is being acted out.
    let mut first = hang_after(4, &run).await;
    site.run(&format!("{run} --resume"))
        .await
        .exits(3)
        .says("still under way");
    let stopped = first
        .end_with(Signal::SIGINT)
        .await
        .exits(130)
        .says("--resume")
        .json();
    assert_eq!(
        (scores(&stopped), endpoint.live()),
        (vec!["look error 1/1".into()], vec![])
    );
    // While the third is being judged.
    hang_after(5, &format!("{run} --resume"))
        .await
        .end_with(Signal::SIGKILL)
        .await;
    for changed in [
        format!("{run} --require any"),
        run.replace("127.0.0.1", "localhost"),
    ] {
        site.run(&format!("{changed} --resume")).await.exits(2);
    }

    let resumed = site.ok(&format!("{run} --resume")).await.json();
    assert_eq!(
        (scores(&resumed), &resumed["run"]),
        (vec!["look passed 5/5".into()], &stopped["run"])
    );
    assert_eq!(
        (
            endpoint.calls("up").len(),
            endpoint.live(),
            &resumed["tokens"]["input"]
        ),
        (6, vec![], &json!(1_600))
    );
    assert_eq!(
        site.json("story history look")
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
    site.run(&format!("{run} --resume")).await.exits(2);
}

#[tokio::test]
async fn recorded_trajectories_are_judged_again_by_new_criteria_with_no_app() {
    let (site, model, app) = stage().await;
    story(&site, "look", "GET /a", &["shows /b"], "");
    std::fs::rename(
        site.path("work/.scenarios/catalog/shop"),
        site.path("work/elsewhere"),
    )
    .unwrap();
    let first = site
        .run(&app.run("elsewhere/look.scenario.yaml --runs 3 --json"))
        .await
        .exits(1)
        .json();
    assert_eq!(
        scores(&site.run("story judge --json").await.exits(1).json()),
        ["look failed 0/3"]
    );

    story(&site, "look", "GET /a", &["shows /a"], "");
    let again = site
        .run("story judge --json")
        .await
        .exits(0)
        .says("raise `version`")
        .json();
    assert_eq!(
        (
            scores(&again),
            app.requests().len(),
            model.heard("move").len()
        ),
        (vec!["look passed 3/3".into()], 3, 6)
    );
    assert_eq!(
        site.run(&format!(
            "story report {} --json",
            first["run"].as_str().unwrap()
        ))
        .await
        .exits(1)
        .json(),
        first
    );
    site.ok("story report --html out/page.html")
        .await
        .says("3 of 3 satisfactory");
    assert!(
        std::fs::read_to_string(site.path("work/out/page.html"))
            .unwrap()
            .contains("Looked for /a")
    );

    edit(&site, "look", "GET /a", "GET /c");
    site.run("story judge").await.exits(2).says("run it anew");
}

#[tokio::test]
async fn only_a_significant_drop_within_one_version_is_a_regression() {
    let (site, _model, _) = stage().await;
    story(&site, "pay", "Pay", &["shows paid"], "");
    site.write(
        ".scenarios/config.json",
        r#"{"thresholds": {"global_minimum": 0.5}, "defaults": {"trajectories_per_scenario": 20}}"#,
    );
    let script = r#"n=$(sed 's/.*"number":\([0-9]*\).*/\1/'); [ "$n" -gt "$(cat failures)" ] && echo '["paid"]' || echo '["no"]'"#;
    let run = async |failures: u32| {
        site.write("failures", failures.to_string());
        site.run(&format!("story run -j 4 {}", actor(&site, script)))
            .await
    };
    run(0).await.exits(0);
    run(2)
        .await
        .exits(0)
        .says("18 of 20 satisfactory, 90% (likely 70 to 97)");
    site.ok("story judge").await;
    run(8)
        .await
        .exits(1)
        .says("a regression from 95% (38 of 40)");
    run(8).await.exits(1).says("(38 of 40)");

    edit(
        &site,
        "pay",
        "version: 1",
        "version: 2\nchangelog: [{ version: 2, date: 2027-01-02, changes: Cards may be declined }]",
    );
    run(8).await.exits(0);
    site.ok("story history pay")
        .await
        .says("Cards may be declined");
    assert_eq!(
        site.json("story ls").await[0]["last"]["satisfaction"]["value"],
        0.6
    );
}

#[tokio::test]
async fn every_recorded_trajectory_is_judged_again_even_after_gaps() {
    let (site, _model, _) = stage().await;
    story(&site, "pay", "Pay", &["shows paid"], "");
    let script = r#"grep -q '"number":[123],' || echo '["paid"]'"#;
    site.run(&format!("story run --runs 6 -j 6 {}", actor(&site, script)))
        .await
        .exits(3);
    assert_eq!(
        scores(&site.run("story judge -j 1 --json").await.exits(3).json()),
        ["pay error 3/3"]
    );
}

#[tokio::test]
async fn a_failed_teardown_fails_an_embedded_run() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let _model = Model::start(&mut site).await;
    let refusal = setpiece_testing::Act::error(403, "INVALID_REFS_TOKEN", "Invalid");
    endpoint.script("down", [refusal]);
    story(&site, "pay", "Pay", &["shows paid"], "");
    let actor = actor(&site, r#"echo '["paid"]'"#);
    let line = format!("story run --runs 1 --scenario standard {actor}");
    let output = site.run(&line).await.exits(1);
    output.says("1 of 1").says("data was not removed");
}
