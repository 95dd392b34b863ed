//! One run of the fault suite, from set-up to verdict.

use std::time::Instant;

use tokio::time::timeout;

use super::cluster::Cluster;
use super::flaky_endpoint::{Stalls, misbehave};
use super::plan::{BEHIND_NGINX, DEPLOYMENTS, HEARTBEAT_TIMEOUT, Plan, Progress};
use super::schedule::inject_faults;
use super::verdict::Verdict;
use super::{live_runs, load, settle};
use crate::nginx::Nginx;
use crate::{Act, Endpoint, Engine, PATIENCE, Site};

pub async fn run(engine: Engine, plan: Plan) -> Verdict {
    let started = Instant::now();
    let (mut site, endpoint) = Site::with_app(engine).await;
    let nginx = Nginx::in_front_of(endpoint.port).await;
    let clock = site.fake_clock().await;
    set_up(&mut site, &endpoint, &nginx).await;
    let postgres = site.postgres.take();
    let stalls = Stalls::default();
    let cluster = Cluster::start(&site, postgres, clock, stalls.clone()).await;
    let apis = &cluster.apis;

    endpoint.ledger().keeps_details = false;
    misbehave(&endpoint, plan.seed, stalls);
    let progress = Progress::default();
    let faults_under_load = async {
        let (mut callers, ()) = tokio::join!(
            load::run(apis, &endpoint, plan, &progress),
            inject_faults(&cluster, engine, plan, &progress)
        );
        endpoint.rule(|_| Act::Answer);
        // The live runs go on until heartbeats have been judged after the last fault.
        let expiry = settle::until_expiry_works(apis);
        if timeout(PATIENCE, expiry).await.is_err() {
            callers.stalled += 1;
        }
        progress.live_runs_end.cancel();
        callers
    };
    let (mut callers, live_runs) = tokio::join!(
        faults_under_load,
        live_runs::run(apis, &endpoint, plan, &progress)
    );
    let idle = settle::until_idle(&apis[0], &cluster.clock, &callers.left_to_expire);
    if timeout(PATIENCE, idle).await.is_err() {
        callers.stalled += 1;
    }

    let record = cluster.record.take();
    let mut verdict = Verdict::reach(&apis[0], &endpoint, &callers, live_runs, &record).await;
    verdict.error_pages = nginx.error_pages();
    // PostgreSQL ends before the clock that it reads does, and its files stay to be searched.
    let mut postgres = cluster.database.lock().await.take();
    if let Some(postgres) = &mut postgres {
        postgres.crash();
    }
    drop(cluster);
    site.postgres = postgres;
    verdict.files_with_secrets = site.files_with_secrets().len();
    verdict.seconds = started.elapsed().as_secs();
    verdict
}

async fn set_up(site: &mut Site, endpoint: &Endpoint, nginx: &Nginx) {
    let heartbeat_timeout = format!("{}s", HEARTBEAT_TIMEOUT.as_secs());
    site.set("SETPIECE_LOG", "info")
        .set("SETPIECE_UP_TIMEOUT", "2s")
        .set("SETPIECE_LATE_REPLY_WINDOW", "10s")
        .set("SETPIECE_DOWN_TIMEOUT", "2s")
        .set("SETPIECE_HEARTBEAT_TIMEOUT", heartbeat_timeout);
    for (name, limit) in DEPLOYMENTS {
        let url = if name == BEHIND_NGINX {
            nginx.url(name)
        } else {
            endpoint.url(name)
        };
        site.ok(&format!(
            "deployment add {name} --url {url} --max-concurrent {limit} --header-env x-bypass=BYPASS"
        ))
        .await;
    }
    site.ok("pool set standard --deployment middle --size 20 --max-age 20s")
        .await;
}
