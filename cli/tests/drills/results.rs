//! What is stored of attempts, the reports on them, and going on after an interruption.

use serde_json::{Value, json};
use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, until_true};

use crate::harness::{
    REPAIR, edit, processes, read, run, site_with_drill, start_run, unique_sleep, verdicts,
};

#[tokio::test]
async fn a_run_ignores_edits_to_its_pack_and_revisions_stay_apart() {
    let site = site_with_drill().await;
    let repair = format!("echo 'exit 1' >\"$OUTSIDE/pack/first/break.sh\"; {REPAIR}");
    let whole = read(&site, "pack/first/break.sh");
    let results = start_run(
        &site,
        "--pack pack --no-sandbox --repeat 2 --label mine --output a.json",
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
    start_run(
        &site,
        "--pack pack --no-sandbox --label mine --output b.json",
        &[REPAIR],
    )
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
async fn a_failed_teardown_fails_a_drill_command_and_leaves_the_verdict() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    endpoint.script("down", [Act::error(403, "INVALID_REFS_TOKEN", "Invalid")]);
    let mut run = start_run(&site, "pack/first --scenario standard", &[REPAIR]);
    let output = run.output().await.exits(1).says("data was not removed");
    assert_eq!(verdicts(&output.json()), ["passed"]);
}

#[tokio::test]
async fn an_attempt_keeps_its_transcript_and_diff_and_the_page_shows_them_as_text() {
    let mut site = site_with_drill().await;
    site.set("MODEL", "words-of-the-user");
    let repair = format!("echo \"<script>$MODEL\" | tee data/note /dev/stderr; {REPAIR}");
    let line = "pack/first --allow-env MODEL --label <b> --output out.json";
    let results = run(&site, line, &[&repair], 0).await;
    let attempt = &results["attempts"][0];
    let transcript = attempt["transcript"].as_str().unwrap();
    assert_eq!(transcript.matches("<script>").count(), 2, "{transcript}");
    let diff = attempt["diff"].as_str().unwrap();
    let change = "--- a/etc/web.env\n+++ b/etc/web.env\n@@ -1 +1 @@\n-SITE=public\n+SITE=www\n";
    assert!(
        diff.contains(change) && diff.contains("+<script>"),
        "{diff}"
    );
    assert!(!read(&site, "out.json").contains("words-of-the-user"));

    site.ok("drill report out.json --html page.html").await;
    let page = read(&site, "page.html");
    assert!(
        page.contains("+SITE=www") && page.contains("&#60;script&#62;"),
        "{page}"
    );
    assert!(!page.contains("<script") && !page.contains("<b>"), "{page}");
}

#[tokio::test]
async fn an_interrupted_run_goes_on_with_what_it_lacks_and_the_same_faults() {
    let site = site_with_drill().await;
    let faults: Vec<_> = (0..50)
        .map(|number| json!({ "name": number.to_string(), "script": "break.sh" }))
        .collect();
    let setting = format!("\"faults\": {},\n\"tags\"", json!(faults));
    edit(&site, "pack/first/meta.json", "\"tags\"", &setting);
    let line = "pack/first --label quick --label slow --output out.json";
    let sleep = unique_sleep();
    let mut first = start_run(&site, line, &[REPAIR, &sleep]);
    let pattern = format!("^{sleep}");
    until_true("the second repair runs", async || {
        !processes(&pattern).is_empty()
    })
    .await;
    first
        .end_with(Signal::SIGTERM)
        .await
        .says("--resume out.json");
    let before: Value = read(&site, "out.json").parse().unwrap();
    assert_eq!(verdicts(&before), ["passed", "interrupted in attempt"]);

    let line = format!("{line} --resume out.json");
    let after = run(&site, &line, &["false", REPAIR], 0).await;
    assert_eq!(verdicts(&after), ["passed"; 2]);
    let attempts = &after["attempts"];
    assert_eq!(attempts[0], before["attempts"][0]);
    assert_eq!(attempts[0]["fault"], attempts[1]["fault"]);

    edit(&site, "pack/first/instruction.md", "Get", "Have");
    let refused = start_run(&site, &line, &[REPAIR, REPAIR]).output().await;
    refused.exits(2).says("has changed");
    assert_eq!(read(&site, "out.json").parse::<Value>().unwrap(), after);
}
