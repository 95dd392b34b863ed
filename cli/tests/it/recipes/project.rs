//! What `setpiece.yaml` says, and what wins over it.

use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::{Endpoint, Engine, Site};

use super::{SHOP, project};
use crate::serving;

#[tokio::test]
async fn each_command_reads_the_project_file_from_any_folder_and_a_flag_wins() {
    let (site, endpoint) = project(Engine::Sqlite, "headers: { X-Bypass: 'a ${BYPASS}' }").await;
    let below = site.write("tests/deep/a.txt", "").with_file_name("");
    for line in [
        "discover",
        "dry-run",
        "recipes check",
        "recipes resolve shop",
        "run shop -- true",
    ] {
        let mut command = site.command(line);
        site.spawn(command.current_dir(&below))
            .output()
            .await
            .exits(0);
    }
    assert_eq!((endpoint.calls("up").len(), endpoint.live().len()), (2, 0));
    assert_eq!(
        endpoint.calls("up")[0].headers["x-bypass"],
        "a PLANTED-bypass"
    );

    let other = Endpoint::start().await;
    let flags = format!("--url {} --header x-bypass:typed", other.url("sdk"));
    site.ok(&format!("discover {flags}")).await;
    site.ok(&format!("dry-run shop --set seats=9 {flags}"))
        .await;
    let sent = &other.calls("up")[0];
    assert_eq!(sent.headers["x-bypass"], "typed");
    assert_eq!(sent.body["create"]["Shop"][0]["seats"], 9);

    site.ok("up shop").await;
    site.ok(&format!("up shop {flags}")).await;
    site.ok(&format!("down --url {}", other.url("sdk"))).await;
    assert_eq!((endpoint.live().len(), other.live().len()), (1, 0));
    assert_eq!(site.files_with_secrets(), [""; 0]);
}

#[tokio::test]
async fn a_mistake_in_the_project_file_has_its_line_and_blocks_no_teardown() {
    let (site, endpoint) = project(Engine::Sqlite, "").await;
    let instance = site.json("up shop").await;
    for (text, message) in [
        (
            "recipes: scenarios\nurl: ${NO_SUCH}",
            "setpiece.yaml:2: the environment variable NO_SUCH is not set",
        ),
        (
            "url: http://localhost:${PORT:-1}",
            "setpiece.yaml:1: write a variable as `${NAME}`",
        ),
        (
            "url: http://localhost\ndeployment: a",
            "setpiece.yaml:2: give `url` or `deployment`",
        ),
        ("\nrecipe: scenarios", "did you mean `recipes`"),
    ] {
        site.write("setpiece.yaml", text);
        site.run("up shop").await.exits(2).says(message);
    }
    site.ok(&format!("down {}", id(&instance))).await;
    assert!(endpoint.live().is_empty());

    // A setting that a flag replaces needs no variable.
    site.write("setpiece.yaml", "recipes: scenarios\nurl: ${NO_SUCH}");
    site.ok(&format!("run shop --url {} -- true", endpoint.url("sdk")))
        .await;
}

#[tokio::test]
async fn with_a_server_run_says_when_it_does_not_use_the_recipes_beside_it() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let ci = Site::remote(&server.api).await;
    ci.write(
        "autonoma/scenario-recipes.json",
        json!([{ "name": "standard", "create": {} }]).to_string(),
    );
    ci.ok("run standard -- true")
        .await
        .says("Using the server's recipes, and not autonoma/");

    ci.write(
        "shop.yaml",
        SHOP.replace("name: shop", "name: shop\n    lgoin: owner"),
    );
    ci.write("setpiece.yaml", "recipes: shop.yaml\napp: shop");
    let run = ci
        .ok("run shop -- true")
        .await
        .says("shop.yaml:6: $.recipes[0].lgoin");
    assert!(!run.stderr.contains("server's recipes"), "{run:?}");
    assert_eq!(
        endpoint.calls("up")[1].body["create"]["Shop"][0]["seats"],
        5
    );

    // The stored recipe's warning reaches a run too.
    ci.ok("recipes push").await.says("shop.yaml:6:");
    ci.write("setpiece.yaml", "# Nothing yet.\n");
    ci.ok("run shop -- true").await.says("did you mean `login`");
}
