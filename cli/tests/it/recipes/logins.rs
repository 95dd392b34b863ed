//! Records and logins, in `run`'s files, in `--output` and in contracts.

use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::{Act, Endpoint, Engine, Site};

use super::{SHOP, project};

const LOGIN: &str = r#"
name: log in
steps:
  - path: /login
    method: POST
    body: { email: "{{user.email}}", password: "{{user.password}}" }
    extract: { token: $.token }
login:
  headers: { Authorization: "Bearer {{token}}" }
  localStorage: { session: { token: "{{token}}", shop: "{{records.shop.id}}" } }
"#;

/// An app whose session and token are the user's address, and a project that logs in to it.
async fn project_with_app() -> (Site, Endpoint, String) {
    let log_in = async |Json(body): Json<Value>| {
        if body["password"] != "PLANTED-password" {
            return Err((StatusCode::UNAUTHORIZED, body.to_string()));
        }
        let cookie = format!("sid={}; Path=/; HttpOnly", body["email"].as_str().unwrap());
        Ok((
            [(header::SET_COOKIE, cookie)],
            Json(json!({ "token": body["email"] })),
        ))
    };
    let me = async |headers: HeaderMap| {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap());
        Json(json!({ "cookie": text("cookie"), "bearer": text("authorization") }))
    };
    let app = Router::new()
        .route("/login", post(log_in))
        .route("/me", get(me));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    let (site, endpoint) = project(
        Engine::Sqlite,
        &format!("baseUrl: {base}\nlogin: login.yaml"),
    )
    .await;
    site.write("login.yaml", LOGIN);
    site.write(
        "scenarios/shop.yaml",
        SHOP.replace("name: shop", "name: shop\n    login: owner"),
    );
    (site, endpoint, base)
}

#[tokio::test]
async fn the_login_contract_logs_in_the_recipes_login_and_any_other_alias() {
    let (site, endpoint, base) = project_with_app().await;
    // A factory seldom returns the password, so the contract gets it from the recipe.
    let users = json!([{ "id": 1 }, { "id": 2 }, { "id": 3 }]);
    let reply = json!({ "refsToken": "$TOKEN", "refs": { "Shop": [{ "id": 7 }], "User": users } });
    endpoint.script("up", [Act::Reply(200, reply.to_string())]);
    let instance = site
        .ok("run shop -- cat $SETPIECE_INSTANCE_FILE")
        .await
        .json();
    let email = endpoint.calls("up")[0].body["create"]["User"][0]["email"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        instance["records"]["clerks"],
        json!([{ "id": 2 }, { "id": 3 }])
    );
    assert_eq!(
        instance["headers"],
        json!({ "Authorization": format!("Bearer {email}"), "Cookie": format!("sid={email}") })
    );
    let state = &instance["storageState"];
    assert_eq!(
        json!([
            state["cookies"][0]["value"],
            state["cookies"][0]["httpOnly"]
        ]),
        json!([email, true])
    );
    let item =
        json!({ "name": "session", "value": json!({ "token": email, "shop": 7 }).to_string() });
    assert_eq!(
        state["origins"],
        json!([{ "origin": base, "localStorage": [item] }])
    );

    let instance = site.json("up shop").await;
    let clerk = instance["records"]["clerks"][1]["email"].as_str().unwrap();
    let show = format!("show {} --output env --login", id(&instance));
    let exports = site.ok(&format!("{show} clerks[1]")).await;
    exports
        .says(&format!("SETPIECE_COOKIE='sid={clerk}'"))
        .says("SETPIECE_RECORD_SHOP_SEATS='5'");
    site.run(&format!("{show} clerks"))
        .await
        .exits(2)
        .says("such as `clerks[0]`");
    site.run(&format!("{show} onwer"))
        .await
        .exits(2)
        .says("did you mean `owner`");

    site.write("me.yaml", r#"{ name: me, steps: [{ path: /me, expectJson: { $.cookie: "sid={{records.owner.email}}", $.bearer: { not: "Bearer {{records.clerks[0].email}}" } } }] }"#);
    site.ok("contract run me.yaml --scenario shop").await;
    assert_eq!(endpoint.live(), [id(&instance)]);
}

#[tokio::test]
async fn a_login_that_fails_says_why_shows_no_password_and_leaves_no_data() {
    let (mut site, endpoint, _) = project_with_app().await;
    site.set("WRONG", "PLANTED-wrong");
    for line in [
        "run shop --set-env phrase=WRONG -- echo ran",
        "up shop --set-env phrase=WRONG -o env",
    ] {
        let failed = site
            .run(line)
            .await
            .exits(1)
            .says("cannot log `owner` in")
            .says("login.yaml:4");
        assert!(
            failed.stdout.is_empty() && !failed.stderr.contains("PLANTED"),
            "{failed:?}"
        );
    }
    site.write("login.yaml", "{ name: nothing, steps: [{ path: /me }] }");
    site.run("run shop -- true")
        .await
        .exits(1)
        .says("were given no cookie");
    assert!(endpoint.live().is_empty());
    assert_eq!(site.files_with_secrets(), [""; 0]);
}

#[tokio::test]
async fn with_no_contract_only_the_first_user_has_a_login_and_an_uncertain_alias_is_an_error() {
    let (site, endpoint) = project(Engine::Sqlite, "").await;
    site.ok("run shop --login owner -- cat $SETPIECE_INSTANCE_FILE")
        .await
        .says("Bearer PLANTED-login");
    site.run("run shop --login clerks[0] -- true")
        .await
        .exits(1)
        .says("that takes a contract");

    let reply =
        json!({ "refsToken": "$TOKEN", "refs": { "Shop": [{ "id": 7 }], "User": [{ "id": 1 }] } });
    endpoint.rule(move |call| match call.action.as_str() {
        "up" => Act::Reply(200, reply.to_string()),
        _ => Act::Answer,
    });
    let why = "the recipe has 3 of `User`, and the endpoint returned 1";
    let instance = site.json("up shop").await;
    assert_eq!(instance["records"], json!({ "shop": { "id": 7 } }));
    assert_eq!(instance["uncertainRecords"]["owner"], why);
    site.write(
        "a.yaml",
        "{ name: a, steps: [{ path: '/{{records.owner.id}}' }] }",
    );
    site.run("contract run a.yaml --scenario shop")
        .await
        .exits(3)
        .says(why);
}
