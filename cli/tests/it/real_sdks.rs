//! The main job, against the example shops on the real SDKs.

use futures_util::future::join_all;
use serde_json::json;
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Engine, Site};

/// Logs in with the cookie from the storage state, and checks that it is the instance's own user.
const LOG_IN: &str = r#"
import json, os, sys, urllib.request
cookie = json.load(open(os.environ["SETPIECE_STORAGE_STATE"]))["cookies"][0]
assert (cookie["domain"], cookie["sameSite"]) == ("127.0.0.1", "Lax")
assert all(os.stat(os.environ[name]).st_mode & 0o077 == 0 for name in ["SETPIECE_STORAGE_STATE", "SETPIECE_INSTANCE_FILE"])
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
get = lambda path: json.load(opener.open(urllib.request.Request(sys.argv[1] + path, headers={"Cookie": cookie["name"] + "=" + cookie["value"]})))
assert get("/me")["email"] == json.load(open(os.environ["SETPIECE_INSTANCE_FILE"]))["auth"]["credentials"]["email"]
assert os.environ["SETPIECE_INSTANCE_ID"] in get("/me")["email"]
print([order["item"] for order in get("/orders")])
sys.exit(int(sys.argv[2]))
"#;

async fn ten_runs_at_once_on_an_empty_home(sdk: Sdk) {
    let mut site = Site::new(Engine::Sqlite).await;
    site.env.remove("SETPIECE_LOG");
    let shop = Shop::start(&site, sdk, &[]).await;
    site.write("log_in.py", LOG_IN);
    let flags = shop.flags(&site);
    let run = async |code| {
        site.run(&format!(
            "run standard {flags} -- python3 log_in.py {} {code}",
            shop.api.base
        ))
        .await
        .exits(code)
    };
    for output in join_all([0, 0, 0, 0, 0, 2, 3, 4, 7, 42].map(run)).await {
        assert_eq!(
            (output.stdout.as_str(), output.stderr.as_str()),
            ("['Teapot', 'Kettle']\n", "")
        );
    }
    assert_eq!(
        (
            shop.rows().await,
            site.json("app ls").await.as_array().unwrap().len()
        ),
        (0, 1)
    );
    assert_eq!(
        site.json("ls --status down_success")
            .await
            .as_array()
            .unwrap()
            .len(),
        10
    );
    site.run(&format!("run standard {flags} -- kill -9 $$"))
        .await
        .exits(137);
    site.spawn(
        site.command(&format!("run standard {flags}"))
            .args(["--", "no-such-program"]),
    )
    .output()
    .await
    .exits(127);
    assert_eq!(shop.rows().await, 0);
}

async fn bad_recipes_make_no_row(sdk: Sdk) {
    let mut site = Site::new(Engine::Sqlite).await;
    let shop = Shop::start(&site, sdk, &[]).await;
    site.set("SETPIECE_LOG", "warn");
    for (second, code, cause) in [
        (
            json!({ "Shpo": [{ "name": "x" }] }),
            1,
            "did you mean `Shop`",
        ),
        (
            json!({ "Order": [{ "item": "{{nope}}" }] }),
            2,
            "undefined token",
        ),
        (
            json!({ "Order": [{ "item": "{{a b}}" }] }),
            2,
            "is not a token",
        ),
        (
            json!({ "Order": [{ "shopId": { "_ref": "nope" } }] }),
            2,
            "no record has the `_alias`",
        ),
        (
            json!({ "Order": [{ "_alias": "shop" }] }),
            2,
            "already used",
        ),
        (
            json!({ "Order": [{ "_alias": "o", "shopId": { "_ref": "o" } }] }),
            2,
            "reference cycle",
        ),
    ] {
        let mut create = json!({ "Shop": [{ "_alias": "shop", "name": "made first" }] });
        create
            .as_object_mut()
            .unwrap()
            .extend(second.as_object().unwrap().clone());
        site.write(
            "bad.json",
            json!([{ "name": "bad", "create": create }]).to_string(),
        );
        site.run(&format!(
            "run bad --url {} --recipes bad.json -- echo ran",
            shop.url()
        ))
        .await
        .exits(code)
        .says(cause);
    }
    assert_eq!(
        (shop.rows().await, site.json("leaks").await),
        (0, json!([]))
    );

    site.write("odd.json", r#"[{"name": "odd", "create": {"Shop": [{"name": "Лавка 店 😀 \u0000 {{index}} {{cycle(a,b)}}"}]}}, {"name": "empty", "create": {}}]"#);
    site.ok(&format!("run odd --url {} --recipes odd.json -- python3 -c 'import json, sys; print(ascii(json.load(sys.stdin)[\"refs\"]))' <$SETPIECE_INSTANCE_FILE", shop.url()))
        .await
        .says(r"\u5e97 \U0001f600 \x00 0 a");
    site.run(&format!(
        "run empty --url {} --recipes odd.json -- true",
        shop.url()
    ))
    .await
    .exits(if sdk == Sdk::Python { 1 } else { 0 });
    assert_eq!(
        (shop.rows().await, site.json("leaks").await),
        (0, json!([]))
    );

    site.write("short.json", json!([{ "name": "short", "create": { "Shop": [{ "name": "left" }], "User": [{ "name": 1, "email": "a", "role": "a", "shopId": "a", "password": ["PLANTED-in-an-error"] }] } }]).to_string());
    let failed = site
        .run(&format!(
            "up short --url {} --recipes short.json",
            shop.url()
        ))
        .await
        .exits(1)
        .says("A factory threw")
        .says("may have left rows");
    assert!(!failed.stderr.contains("PLANTED"), "{failed:?}");
    assert_eq!(
        (
            shop.rows().await,
            site.json("leaks").await.as_array().unwrap().len()
        ),
        (1, 1)
    );
    site.set("SETPIECE_SDK_SECRET", "wrong")
        .run(&format!("up odd --url {} --recipes odd.json", shop.url()))
        .await
        .exits(1)
        .says("shared secret is wrong");
}

#[tokio::test]
async fn runs_on_the_python_sdk() {
    ten_runs_at_once_on_an_empty_home(Sdk::Python).await;
}

#[tokio::test]
async fn runs_on_the_npm_sdk() {
    ten_runs_at_once_on_an_empty_home(Sdk::Node).await;
}

#[tokio::test]
async fn bad_recipes_on_the_python_sdk() {
    bad_recipes_make_no_row(Sdk::Python).await;
}

#[tokio::test]
async fn bad_recipes_on_the_npm_sdk() {
    bad_recipes_make_no_row(Sdk::Node).await;
}

#[tokio::test]
async fn the_npm_sdks_production_guard_is_named() {
    let site = Site::new(Engine::Sqlite).await;
    let shop = Shop::start(&site, Sdk::Node, &[("NODE_ENV", "production")]).await;
    site.run(&format!("app add shop --url {}", shop.url()))
        .await
        .exits(1)
        .says("`allowProduction");
}

#[tokio::test]
async fn a_dry_run_tries_every_scenario() {
    let site = Site::new(Engine::Sqlite).await;
    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    site.ok(&format!("app add shop --url {}", shop.url())).await;
    site.ok("discover").await.says("item, cents, paid, shopId");
    site.push("", &json!([{ "name": "fine", "create": { "Shop": [{ "name": "a", "nmae": "b" }] } }, { "name": "wrong", "create": { "Nope": [] } }])).await.exits(0);
    site.ok("dry-run fine")
        .await
        .says("no field `Shop.nmae`; did you mean `name`");
    let results = site.run("dry-run --json").await.exits(1).json();
    assert_eq!(
        json!([
            results[0]["ok"],
            results[1]["ok"],
            results[1]["error"]["code"]
        ]),
        json!([true, false, "unknown_model"])
    );
    assert_eq!(shop.rows().await, 0);
}
