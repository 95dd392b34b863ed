//! Adding packs, and the drills in them that run through Docker Compose.

use serde_json::json;
use setpiece_testing::{Engine, Site};

use crate::harness::{put_on_path, read, run, site_with_drill, start_run, write_script};

fn commit(site: &Site, folder: &str) {
    let line = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm pack";
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", line])
        .current_dir(site.path("work").join(folder));
    assert!(shell.status().unwrap().success());
}

/// A drill `boxed` in a folder, with a stand-in for `docker` beside it.
fn write_compose_drill(site: &Site, folder: &str) {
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
        write_script(site, &format!("{folder}/boxed/{name}"), text);
    }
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
    commit(&site, "pack");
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
async fn a_pack_with_no_manifest_is_named_after_where_it_came_from() {
    let mut site = Site::new(Engine::Sqlite).await;
    write_compose_drill(&site, "hub/someone/incidents.git");
    write_compose_drill(&site, "bare");
    commit(&site, "hub/someone/incidents.git");
    // git takes what it would get from GitHub from that folder.
    let stand_in = format!("url.file://{}/.insteadOf", site.path("work/hub").display());
    site.set("GIT_CONFIG_COUNT", 1)
        .set("GIT_CONFIG_KEY_0", stand_in)
        .set("GIT_CONFIG_VALUE_0", "https://github.com/");

    for source in ["someone/incidents", "bare"] {
        let added = site.json(&format!("drill add {source}")).await;
        assert_eq!(added["id"], source);
        _ = std::fs::remove_dir_all(site.path("work").join(source));
        let listed = site.json(&format!("drill ls --pack {source}")).await;
        assert_eq!(
            (&listed[0]["id"], &listed[0]["pack"]),
            (&json!("boxed"), &added)
        );
    }
    site.run("drill add someone/else")
        .await
        .exits(1)
        .says("from GitHub");
    site.run("drill add hub")
        .await
        .exits(2)
        .says("holds no drill");
}

#[tokio::test]
async fn a_compose_drill_needs_consent_and_gives_docker_these_commands() {
    let mut site = Site::new(Engine::Sqlite).await;
    write_compose_drill(&site, ".");
    put_on_path(&mut site, "boxed");
    let refused = start_run(&site, "boxed", &["rm broken"]).output().await;
    refused.exits(3).says("--no-sandbox");
    assert_eq!(read(&site, "calls"), "");

    run(&site, "boxed --no-sandbox", &["rm broken"], 0).await;
    let calls = [
        "info",
        "compose up --detach --build",
        "compose exec -T -- db rm a b",
        "compose restart -- db",
        "compose down --volumes --remove-orphans --timeout 2",
    ];
    assert_eq!(read(&site, "calls").lines().collect::<Vec<_>>(), calls);
}
