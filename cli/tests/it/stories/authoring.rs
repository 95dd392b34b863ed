//! From an empty repository to an active story.

use super::*;

fn git(site: &Site, words: &str) -> String {
    let output = std::process::Command::new("git")
        .args(words.split(' '))
        .current_dir(site.path("work"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_draft_becomes_active_and_git_sees_what_the_storage_allows() {
    let (site, model, app) = stage().await;
    git(&site, "init -q");
    site.ok("story new shop/123 --intent é\"x\":#{{y}}").await;
    assert_eq!(site.json("story ls").await[0]["intent"], "é\"x\":#{{y}}");
    site.run("story new other/123")
        .await
        .exits(2)
        .says("has that id already");
    site.run("story new ../x").await.exits(2);
    site.ok("story check")
        .await
        .says("`satisfaction_criteria` is missing or empty");
    site.run(&app.run("123"))
        .await
        .exits(2)
        .says("`satisfaction_criteria` is missing or empty");

    story(&site, "123", "GET /a", &["shows /a"], "status: Review");
    site.run(&app.run(""))
        .await
        .exits(2)
        .says("no story is active");
    assert!(model.transcript().requests.is_empty());
    site.ok(&app.run("shop/123 --runs 1")).await;
    story(&site, "123", "GET /b", &["shows /b"], "status: active");
    assert!(
        !site
            .ok(&app.run("SHOP --runs 1"))
            .await
            .stderr
            .contains("warning")
    );
    site.ok("story init").await;
    assert_eq!(git(&site, "status --porcelain"), "");

    site.ok("story init --storage in-repo").await;
    let seen = git(&site, "status --porcelain -uall");
    let folders: Vec<_> = seen
        .lines()
        .map(|line| line.split('/').nth(1).unwrap())
        .collect();
    assert_eq!(folders, ["catalog", "config.json", "history", "history"]);
    git(&site, "add .");
    site.ok("story init --storage holdout")
        .await
        .says("git rm -r --cached");
}

#[tokio::test]
async fn a_broken_file_stops_only_what_needs_it() {
    let (site, _model, app) = stage().await;
    story(&site, "good", "GET /a", &["shows /a"], "");
    story(
        &site,
        "bad",
        "GET /a",
        &["shows /a"],
        "anti_pattern: [shows x]",
    );
    let cause = "bad.scenario.yaml:8: unknown key `anti_pattern`; did you mean `anti_patterns`?";
    for line in [
        app.run(""),
        app.run("shop"),
        app.run("bad"),
        app.run(".scenarios/catalog"),
        "story ls".into(),
    ] {
        site.run(&line).await.exits(2).says(cause);
    }
    assert_eq!(
        site.run("story check --json").await.exits(2).json()["problems"][0]["line"],
        8
    );
    site.ok(&app.run("good .scenarios/catalog/shop/good.scenario.yaml --runs 1"))
        .await;
    assert_eq!(app.requests().len(), 1);
}

#[tokio::test]
async fn the_examples_are_valid() {
    let mut site = Site::new(Engine::Sqlite).await;
    site.set(
        "SETPIECE_STORIES",
        setpiece_testing::repository()
            .join("examples/stories")
            .display(),
    );
    assert!(
        site.ok("story check")
            .await
            .says("No problem in 2")
            .stderr
            .is_empty()
    );
}
