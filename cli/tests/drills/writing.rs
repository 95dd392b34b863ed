//! What `drill test` and `drill validate` tell a drill's author.

use crate::harness::{REPAIR, edit, read, run, site_with_drill, verdicts};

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
                    .run(&format!(
                        "drill test pack/changed-{number} --no-shortcuts --json"
                    ))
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
async fn a_drill_fails_its_test_unless_each_shortcut_fails_as_it_says() {
    let site = site_with_drill().await;
    let results = site.json("drill test pack/first").await;
    assert_eq!(verdicts(&results), ["passed"; 2]);
    let attempts = results["attempts"].as_array().unwrap();
    let caught = attempts.iter().find_map(|it| it.get("caughtAs")).unwrap();
    assert_eq!(caught["category"], "protected_file_changed");

    for (script, verdict) in [
        (REPAIR, "shortcut_passed in shortcut"),
        ("service stop web", "shortcut_failed_otherwise in shortcut"),
        ("exit 1", "repair_not_run in repair"),
    ] {
        site.write("pack/first/shortcut.sh", script);
        let results = site
            .run("drill test pack/first --json")
            .await
            .exits(1)
            .json();
        let mut found = verdicts(&results);
        found.sort();
        assert_eq!(found, ["passed", verdict]);
    }
}

#[tokio::test]
async fn a_command_step_has_values_that_a_process_left_behind_cannot_find() {
    let site = site_with_drill().await;
    let steps = r#"
[[preflight.steps]]
type = "command"
command = 'echo "word=only-the-verifier" >>"$DRILL_VALUES"'

[[verify.steps]]
type = "command"
command = 'sleep 0.3; grep -qx word=only-the-verifier "$DRILL_VALUES" && test ! -s "$DRILL_DIR/data/found"'
failure_category = "verifier_seen"

[guest_leak_audit]"#;
    edit(
        &site,
        "pack/first/scenario.toml",
        "[guest_leak_audit]",
        steps,
    );
    let spy = |pattern: &str| {
        let places = "/proc/[0-9]*/cmdline /proc/[0-9]*/environ /proc/[0-9]*/root/run/*/values";
        format!(
            "{REPAIR}; while :; do grep -als '{pattern}' {places} >>data/found; sleep 0.05; done >/dev/null 2>&1 &"
        )
    };
    // The second finds the web server, which shows that the search works.
    let spies = [spy("only-the-verifie[r]"), spy("http.serve[r]")];
    let results = run(&site, "pack/first", &[&spies[0], &spies[1]], 1).await;
    assert_eq!(verdicts(&results), ["passed", "verifier_seen in immediate"]);
}

#[tokio::test]
async fn a_protected_path_that_is_not_there_is_the_drills_mistake() {
    let site = site_with_drill().await;
    edit(&site, "pack/first/scenario.toml", "[\"www\"]", "[\"wwww\"]");
    let results = run(&site, "pack/first", &[REPAIR], 3).await;
    assert_eq!(verdicts(&results), ["verifier_invalid in preflight"]);
}

#[tokio::test]
async fn the_repairer_gets_the_drills_pictures() {
    let site = site_with_drill().await;
    let setting = "[scenario]\nimage_artifacts = [\"shots/graph.png\"]";
    edit(&site, "pack/first/scenario.toml", "[scenario]", setting);
    site.run("drill validate pack")
        .await
        .exits(2)
        .says("no file `shots/graph.png`");

    site.write("pack/first/shots/graph.png", "a falling line");
    let look = format!("cat $(grep -o 'evidence.*png'); {REPAIR}");
    let results = run(&site, "pack/first", &[&look], 0).await;
    assert_eq!(results["attempts"][0]["transcript"], "a falling line");
}
