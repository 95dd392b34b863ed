//! `drill verify`, against systems that the tests run themselves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Engine, Site};

use crate::harness::read;

fn manifest(preflight: &str, verify: &str) -> String {
    let scenario = "version = 1\ninstruction = 'i.md'\noracle = 'o.sh'\nrequired_services = ['a']\nrestart_services = ['a']";
    format!(
        "[scenario]\n{scenario}\n[[preflight.steps]]\n{preflight}\n[[verify.steps]]\n{verify}\n"
    )
}

#[tokio::test]
async fn ten_thousand_ids_are_recorded_and_only_the_unmatched_are_replayed() {
    let reads = Arc::new(Mutex::new(HashMap::<String, u32>::new()));
    let (stored, counted) = (reads.clone(), reads.clone());
    let store = async move |Path(id): Path<String>| _ = stored.lock().unwrap().insert(id, 0);
    let fetch = async move |Path(id): Path<String>| {
        let times = counted
            .lock()
            .unwrap()
            .get_mut(&id)
            .map(|times| std::mem::replace(times, *times + 1));
        if times.is_some_and(|times| times > 0 || !id.ends_with('7')) {
            StatusCode::OK
        } else {
            StatusCode::NOT_FOUND
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let line = format!(
        "drill verify scenario.toml --base-url http://{} --phase",
        listener.local_addr().unwrap()
    );
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/{id}", post(store).get(fetch)),
        )
        .into_future(),
    );

    let site = Site::new(Engine::Sqlite).await;
    let send = "type = 'concurrent_http'\nmethod = 'POST'\npath = '/{id}'\ncount = 10000\nrecord_all_as = 'all'\nrequest_timeout_seconds = 30";
    let replay = "type = 'replay_http'\npath = '/{id}'\nids_from = 'all'\ntimeout_seconds = 60\nrequest_timeout_seconds = 30";
    site.write(
        "scenario.toml",
        format!("\u{feff}{}", manifest(send, replay).replace('\n', "\r\n")),
    );
    site.run(&format!("{line} immediate"))
        .await
        .exits(1)
        .says("no ids are recorded as `all`");
    site.ok(&format!("{line} preflight")).await;
    site.ok(&format!("{line} immediate")).await;
    let reads = reads.lock().unwrap();
    assert_eq!((reads.len(), reads.values().sum::<u32>()), (10_000, 11_000));
}

#[tokio::test]
async fn a_verifier_can_use_an_instances_login() {
    let site = Site::new(Engine::Sqlite).await;
    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    let step = "type = 'wait_http'\npath = '/orders'\ntimeout_seconds = 0.1";
    site.write("scenario.toml", manifest(step, step));
    let line = format!(
        "drill verify scenario.toml --phase immediate --base-url {}",
        shop.api.base
    );
    site.ok(&format!("{line} --scenario standard {}", shop.flags(&site)))
        .await;
    site.run(&line).await.exits(1).says("401");
    assert_eq!(shop.rows().await, 0);
}

#[tokio::test]
async fn a_scenario_conf_has_its_scripts_called_as_replaybook_calls_them() {
    let site = Site::new(Engine::Sqlite).await;
    let settings = "# Older.\nSCENARIO_VERSION=1\nPREFLIGHT=\"before.sh\"\nVERIFY='after.sh'\nRESTART_SERVICES=\"a b\"\n";
    site.write("old/scenario.conf", settings);
    site.write("old/before.sh", "#!/bin/sh\necho \"$1\" >\"$2/seen\"");
    let after = "echo \"$1 $2\" >>\"$3/seen\"\n[[ $2 == immediate ]] || { echo gone; exit 20; }";
    site.write("old/after.sh", after);

    // The scripts only write the address down.
    let line = "drill verify old --base-url http://shop.invalid --state state --phase";
    site.ok(&format!("{line} preflight")).await;
    site.ok(&format!("{line} immediate")).await;
    let failed = site
        .run(&format!("{line} host_reboot --json"))
        .await
        .exits(1);
    assert_eq!(
        failed.says("gone").json()["failure"]["category"],
        "backlog_not_recovered"
    );
    let calls =
        "http://shop.invalid\nhttp://shop.invalid immediate\nhttp://shop.invalid host_reboot\n";
    assert_eq!(read(&site, "state/seen"), calls);

    site.write(
        "old/scenario.conf",
        "VERIFI=after.sh\nPREFLIGHT=$(touch ran)\n",
    );
    let refused = site.run(&format!("{line} preflight")).await.exits(2);
    refused
        .says("did you mean `VERIFY`")
        .says("scenario.conf:2");
    assert!(!site.path("work/ran").exists());
}
