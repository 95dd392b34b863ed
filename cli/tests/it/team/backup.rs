//! `setpiece backup`.

use std::os::unix::fs::PermissionsExt;

use setpiece_testing::api::id;
use setpiece_testing::{Engine, Site};

use crate::serving;

#[tokio::test]
async fn a_backup_of_a_busy_home_works_as_it_is() {
    let (mut site, endpoint, mut server) = serving(Engine::Sqlite, &[]).await;
    std::fs::create_dir_all(site.path("home/packs/mine")).unwrap();
    std::fs::write(site.path("home/packs/mine/drill.yaml"), "name: mine").unwrap();
    let instance = server.api.up().await;
    let load = async {
        loop {
            server.api.down(&server.api.up().await).await;
        }
    };
    tokio::select! {
        output = site.ok("backup copies/first") => { output.says("holds the master key"); }
        () = load => {}
    }
    site.run("backup copies/first")
        .await
        .exits(2)
        .says("not empty");
    server.process.kill_group();

    let copy = site.path("work/copies/first");
    for file in ["setpiece.db", "master.key"] {
        let mode = copy.join(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "others can read {file}");
    }
    assert!(copy.join("packs/mine/drill.yaml").exists());
    site.set("SETPIECE_HOME", copy.display());
    let restored = site.json(&format!("show {}", id(&instance))).await;
    assert_eq!(restored["auth"], instance["auth"]);
    site.ok(&format!("down {}", id(&instance))).await;
    assert!(!endpoint.has_rows_of(id(&instance)));
}

#[tokio::test]
async fn a_backup_says_what_it_cannot_copy() {
    let mut site = Site::new(Engine::Sqlite).await;
    site.set("SETPIECE_MASTER_KEY", "a1".repeat(32));
    site.run("backup copy").await.exits(1).says("no database");
    site.token("--role admin").await;
    site.ok("backup copy")
        .await
        .says("needs the present SETPIECE_MASTER_KEY");
    assert!(!site.path("work/copy/master.key").exists());

    site.set("SETPIECE_DATABASE_URL", "postgres://127.0.0.1/unused");
    site.run("backup other").await.exits(2).says("pg_dump");
    site.set("SETPIECE_URL", "http://127.0.0.1");
    site.run("backup other")
        .await
        .exits(2)
        .says("server's machine");
}
