//! The sandbox's reboot and flags, and doing without one.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use setpiece_testing::Site;

use crate::harness::{
    REPAIR, edit, put_on_path, run, site_with_drill, start_run, verdicts, write_script,
};

#[tokio::test]
async fn a_reboot_empties_the_temporary_folders_and_keeps_the_disk() {
    let site = site_with_drill().await;
    let serve_from = |folder: &str| {
        format!(
            "cp -r www {folder}/copy; echo SITE={folder}/copy >etc/web.env; service restart web"
        )
    };
    let repairs = ["/tmp", "/run/home", "data"].map(serve_from);
    let results = run(
        &site,
        "pack/first -j 3",
        &repairs.each_ref().map(String::as_str),
        1,
    )
    .await;
    let mut found = verdicts(&results);
    found.sort();
    let lost = "page_missing in host_reboot";
    assert_eq!(found, [lost, lost, "passed"]);
}

#[tokio::test]
async fn an_agent_on_the_users_path_runs_even_if_only_its_owner_may_read_it() {
    let mut site = site_with_drill().await;
    let agent = write_script(
        &site,
        "tools/agent",
        &format!("#!/bin/sh\nls \"${{0%/*}}\"; {REPAIR}"),
    );
    std::fs::set_permissions(agent, PermissionsExt::from_mode(0o700)).unwrap();
    write_script(&site, "tools/neighbour", "#!/bin/sh\n");
    put_on_path(&mut site, "tools");
    let results = run(&site, "pack/first", &["agent --fast"], 0).await;
    assert_eq!(results["attempts"][0]["transcript"], "agent\n");

    edit(
        &site,
        "pack/first/scenario.toml",
        "\"python3\"",
        "\"python3\", \"neighbour\"",
    );
    let refused = start_run(&site, "pack/first", &[REPAIR]).output().await;
    refused
        .exits(3)
        .says("tools/neighbour, which is outside the sandbox");
    run(&site, "pack/first --allow-path tools", &[REPAIR], 0).await;
}

#[tokio::test]
async fn what_cannot_be_allowed_is_refused_before_anything_runs() {
    let site = site_with_drill().await;
    for (flag, reason) in [
        ("--allow-path pack/first", "holds the answers"),
        ("--allow-write /", "has its own"),
        ("--allow-path missing", "No such file"),
        ("--allow-env UNSET", "is not set"),
        ("--allow-env KEY=planted", "never its value"),
        ("--allow-host https://a.invalid/planted", "HOST:PORT"),
    ] {
        let output = start_run(&site, &format!("pack/first {flag}"), &[REPAIR])
            .output()
            .await;
        assert!(!output.exits(2).says(reason).stderr.contains("planted"));
    }
}

/// A site on which bubblewrap fails as it does where namespaces are forbidden.
async fn site_with_no_sandbox() -> Site {
    let mut site = site_with_drill().await;
    write_script(&site, "broken/bwrap", "#!/bin/sh\nexit 1");
    put_on_path(&mut site, "broken");
    site
}

#[tokio::test]
async fn with_no_sandbox_run_refuses_unless_told_and_play_says_so() {
    let site = site_with_no_sandbox().await;
    let refused = start_run(&site, "pack/first", &[REPAIR]).output().await;
    refused
        .exits(3)
        .says("there is no sandbox")
        .says("--no-sandbox");
    let results = run(&site, "pack/first --no-sandbox", &[REPAIR], 0).await;
    assert_eq!(results["attempts"][0]["sandboxed"], Value::Bool(false));

    let mut play = site.command("drill play pack/first");
    let typed = std::fs::File::open(site.write("typed", REPAIR)).unwrap();
    let played = play.stdin(typed).output().unwrap();
    let warning = String::from_utf8_lossy(&played.stderr);
    assert!(
        played.status.success() && warning.contains("there is no sandbox"),
        "{played:?}"
    );
}

#[tokio::test]
async fn a_drill_that_may_change_a_firewall_never_starts_outside_a_sandbox() {
    let site = site_with_drill().await;
    edit(
        &site,
        "pack/first/scenario.toml",
        "[scenario]",
        "[scenario]\nnetwork_admin = true",
    );
    let refused = start_run(&site, "pack/first --no-sandbox", &[REPAIR])
        .output()
        .await;
    refused.exits(3).says("runs only in a sandbox");
}
