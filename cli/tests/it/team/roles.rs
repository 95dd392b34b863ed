//! Every route of the API against each role and an expired token. `access.rs` has strangers' tokens.

use serde_json::{Value, json};
use setpiece_testing::api::{Reply, id};
use setpiece_testing::endpoint::PLANTED;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Api, Engine, on_both_databases, until_true};

use crate::{UP, serving, state};

on_both_databases!(every_route_gives_each_role_what_the_manual_says);

const FOR_ADMINS: [&str; 18] = [
    "add_app",
    "add_deployment",
    "add_pattern",
    "create_token",
    "dismiss_leak",
    "list_audit_entries",
    "list_tokens",
    "remove_app",
    "remove_deployment",
    "remove_pattern",
    "reset_breakers",
    "reset_deployment",
    "revoke_token",
    "rotate_keys",
    "rotate_secret",
    "set_limits",
    "set_pool",
    "sweep",
];

struct Route {
    name: String,
    method: String,
    path: String,
    body: Value,
}

impl Route {
    async fn send(&self, api: &Api) -> Reply {
        api.send(&self.method, &self.path, self.body.clone()).await
    }

    fn is_for_admins(&self) -> bool {
        FOR_ADMINS.contains(&self.name.as_str())
    }

    async fn lets_in(&self, api: &Api) {
        let reply = self.send(api).await;
        let is_let_in = reply.status < 500 && ![401, 403].contains(&reply.status);
        assert!(is_let_in, "{}: {reply:?}", self.name);
    }
}

/// All that the server describes, and the planners' two routes that it does not.
async fn routes(api: &Api, instance: &str, url: &str) -> Vec<Route> {
    let mut paths = api.get("/openapi.json").await["paths"].take();
    paths["/setups/{app}"] = json!({ "patch": { "operationId": "planner_status" } });
    paths["/setups/{app}/artifacts"] = json!({ "post": { "operationId": "planner_files" } });
    let mut routes = Vec::new();
    for (template, methods) in paths.as_object().unwrap() {
        let path = template
            .replace("{app}", "shop")
            .replace("snapshots/{id}", "snapshots/default")
            .replace("{id}", instance)
            .replace("{name}", "default")
            .replace("{scenario}", "standard")
            .replace("{pattern}", "x")
            .replace("{alias}", "shop")
            .replace("{part}", instance);
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            let body = match name {
                "healthz" | "readyz" => continue,
                "create_instance" | "dry_run" => json!({ "scenario": "standard" }),
                "find_or_add_deployment" => json!({ "url": url }),
                _ => json!([recipe("standard")]),
            };
            routes.push(Route {
                name: name.into(),
                method: method.to_uppercase(),
                path: path.clone(),
                body,
            });
        }
    }
    assert!(routes.len() >= 45, "only {} are described", routes.len());
    routes
}

async fn every_route_gives_each_role_what_the_manual_says(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[]).await;
    let admin = &server.api;
    let with_token = async |terms| {
        let made = admin.post("/v1/tokens", terms).await;
        admin.with_token(made["token"].as_str())
    };
    let expired = with_token(json!({ "role": "admin", "expiresInSeconds": 1 })).await;
    let reader = with_token(json!({ "role": "read" })).await;
    let own_reader = with_token(json!({ "role": "read", "app": "shop" })).await;
    let ci = with_token(json!({ "role": "ci", "app": "shop" })).await;
    endpoint.script("up", [Act::Reset]);
    let (leak, instance) = (admin.up().await, admin.up().await);
    let routes = routes(admin, id(&instance), &endpoint.url("sdk")).await;
    until_true("the token has expired", async || {
        expired.send("GET", "/v1/apps", Value::Null).await.status == 401
    })
    .await;
    let audit_log = admin.get("/v1/audit").await;

    let logins = [&leak, &instance].map(|it| it["resolvedVariables"]["login"].as_str().unwrap());
    for route in &routes {
        let reply = route.send(&expired).await;
        reply.is_refused(401, "unauthorized");
        assert!(reply.text.contains("expired"), "{reply:?}");
        for api in [&reader, &own_reader] {
            let reply = route.send(api).await;
            if route.method != "GET" || route.name == "get_record" {
                reply.is_refused(403, "read_only_token");
            } else if route.is_for_admins() {
                reply.is_refused(403, "admin_required");
            } else {
                assert_eq!(reply.status, 200, "{}: {reply:?}", route.name);
                let parts = ["\"auth\"", "\"refs\"", "\"storageState\"", PLANTED];
                for hidden in parts.iter().chain(&logins) {
                    assert!(!reply.text.contains(hidden), "{}: {reply:?}", route.name);
                }
                assert!(reply.body["records"].is_null(), "{reply:?}");
            }
        }
    }
    assert_eq!(admin.get("/v1/audit").await, audit_log);
    assert_eq!(state(&admin.show(&instance).await), UP);
    assert_eq!(endpoint.calls("up").len(), 2);

    for route in &routes {
        if route.is_for_admins() {
            route.send(&ci).await.is_refused(403, "admin_required");
        } else {
            route.lets_in(&ci).await;
        }
    }
    for route in &routes {
        route.lets_in(admin).await;
    }
}
