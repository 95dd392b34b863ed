//! `doctor`.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use setpiece_client::Client;
use setpiece_core::sdk::Schema;
use setpiece_core::settings::variable;
use setpiece_queue::Role;
use setpiece_queue::use_cases::apps::App;
use setpiece_queue::use_cases::deployments::Deployment;
use setpiece_queue::use_cases::operations::Status;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output::{self, count};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(20);
const ENDPOINTS_AT_ONCE: usize = 16;
/// A teardown that has waited for longer than this is taken to be stuck.
const LONGEST_TEARDOWN_WAIT: Duration = Duration::from_mins(10);
/// The same for an `up` that waits for a worker, and for an expired instance that waits for a sweep.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

#[derive(Serialize)]
struct Finding {
    check: String,
    ok: bool,
    detail: String,
}

impl Finding {
    fn passed(check: &str, detail: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            ok: true,
            detail: detail.into(),
        }
    }

    fn failed(check: &str, detail: impl Into<String>) -> Self {
        Self {
            ok: false,
            ..Self::passed(check, detail)
        }
    }

    fn row(&self) -> [String; 3] {
        let result = if self.ok { "ok" } else { "FAILED" };
        [result.to_owned(), self.check.clone(), self.detail.clone()]
    }
}

pub async fn doctor(globals: &Globals) -> Code {
    let findings = match globals.connect(Role::Command, check_all).await {
        Ok(findings) => findings,
        Err(error) => vec![failure_to_start(&error)],
    };
    if globals.json {
        output::print_exactly(setpiece_common::json::text(&findings));
    } else {
        let rows = findings.iter().map(Finding::row);
        output::table(["RESULT", "CHECK", "DETAIL"], rows, "");
    }
    exit::unless(findings.iter().all(|finding| finding.ok))
}

/// The finding for an error that kept all the checks from running.
fn failure_to_start(error: &anyhow::Error) -> Finding {
    let detail = format!("{error:#}");
    let check = if variable("SETPIECE_URL").is_some() {
        "server"
    } else if detail.to_lowercase().contains("key") {
        "key"
    } else {
        "database"
    };
    Finding::failed(check, detail)
}

async fn check_all(context: &Context) -> Result<Vec<Finding>> {
    let client = &context.client;
    let call = client.get(&[&"status"]).query("app", context.app.as_ref());
    let status: Status = call.value().await?;
    let mut findings = vec![
        check_database(&status),
        check_key(&status),
        check_workers(client, &status),
        check_scheduler(client, &status),
        check_queue(&status),
        check_expiry(&status),
        check_leaks(&status),
    ];
    if status.open_breakers > 0 {
        let detail = format!("{} open: see `setpiece breaker ls`", status.open_breakers);
        findings.push(Finding::failed("breakers", detail));
    }

    let deployments = lasting_deployments(context).await?;
    let checking = stream::iter(&deployments)
        .map(|(app, deployment)| check_endpoint(client, app, deployment))
        .buffered(ENDPOINTS_AT_ONCE)
        .collect::<Vec<_>>();
    findings.extend(output::while_waiting("Asking each endpoint", checking).await);
    Ok(findings)
}

fn check_database(status: &Status) -> Finding {
    if status.cannot_write {
        let detail =
            "the server can read it, but its writes do not go through: see the server's log";
        return Finding::failed("database", detail);
    }
    let detail = format!(
        "{}, with the schema of Setpiece {}",
        status.database, status.version
    );
    Finding::passed("database", detail)
}

fn check_key(status: &Status) -> Finding {
    match &status.key_id {
        Some(id) => Finding::passed("key", format!("matches the database (id {id})")),
        None => Finding::passed("key", "matches the database"),
    }
}

fn check_workers(client: &Client, status: &Status) -> Finding {
    let counts = format!(
        "{} for ups, {} for downs",
        status.up_workers, status.down_workers
    );
    if status.up_workers > 0 && status.down_workers > 0 {
        return Finding::passed("workers", counts);
    }
    let advice = format!("{counts}: start `setpiece-worker`");
    if !client.is_embedded() {
        return Finding::failed("workers", advice);
    }
    if status.up_workers + status.down_workers > 0 {
        return Finding::passed("workers", advice);
    }
    let detail = "none is running, so each command works its own jobs";
    Finding::passed("workers", detail)
}

fn check_scheduler(client: &Client, status: &Status) -> Finding {
    if !status.lacks_scheduler {
        return Finding::passed("scheduler", "sweeps on time");
    }
    if client.is_embedded() {
        return Finding::passed(
            "scheduler",
            "none is running, so commands start a sweep when one is due",
        );
    }
    let advice = "none is sweeping, so nothing expires: start `setpiece-scheduler`, or `setpiece serve` without `--no-scheduler`";
    Finding::failed("scheduler", advice)
}

fn check_queue(status: &Status) -> Finding {
    let mut facts = vec![format!(
        "{} and {} waiting",
        count(status.queued_ups, "up"),
        count(status.queued_downs, "down")
    )];
    if let Some(asked_at) = status.oldest_up_at {
        facts.push(format!("the oldest up has waited since {asked_at}"));
    }
    if let Some(asked_at) = status.oldest_teardown_at {
        facts.push(format!("the oldest teardown has waited since {asked_at}"));
    }
    if status.failing_teardowns > 0 {
        let failing = count(status.failing_teardowns, "teardown");
        facts.push(format!("{failing} failing: `setpiece ls` shows which"));
    }
    let is_stuck = status.failing_teardowns > 0
        || status.age(status.oldest_up_at) > LONGEST_WAIT
        || status.age(status.oldest_teardown_at) > LONGEST_TEARDOWN_WAIT;
    if is_stuck {
        Finding::failed("queue", facts.join("; "))
    } else {
        Finding::passed("queue", facts.join("; "))
    }
}

fn check_expiry(status: &Status) -> Finding {
    match status.oldest_overdue_at {
        Some(time) if status.age(Some(time)) > LONGEST_WAIT => {
            let detail = format!("an instance has been overdue since {time}: run `setpiece sweep`");
            Finding::failed("expiry", detail)
        }
        _ => Finding::passed("expiry", "nothing is long overdue"),
    }
}

fn check_leaks(status: &Status) -> Finding {
    match status.leaks {
        0 => Finding::passed("leaks", "none"),
        open => Finding::failed("leaks", format!("{open} open: see `setpiece leaks`")),
    }
}

/// Each open deployment with its app's name. Previews come and go, so they are left out.
async fn lasting_deployments(context: &Context) -> Result<Vec<(String, Deployment)>> {
    let client = &context.client;
    let mut apps: Vec<App> = client.get(&[&"apps"]).value().await?;
    if let Some(wanted) = &context.app {
        apps.retain(|app| app.name == *wanted);
    }
    let mut lasting = Vec::new();
    for app in apps {
        let call = client.get(&[&"apps", &app.name, &"deployments"]);
        for deployment in call.value::<Vec<Deployment>>().await? {
            if !deployment.closed && !deployment.preview {
                lasting.push((app.name.clone(), deployment));
            }
        }
    }
    Ok(lasting)
}

async fn check_endpoint(client: &Client, app: &str, deployment: &Deployment) -> Finding {
    let Deployment { name, url, .. } = deployment;
    let check = format!("{app}/{name}");
    let call = client.post(&[&"apps", &app, &"deployments", name, &"discover"]);
    match tokio::time::timeout(ENDPOINT_TIMEOUT, call.value::<Schema>()).await {
        Ok(Ok(schema)) => {
            let models = count(schema.models.len(), "model");
            Finding::passed(&check, format!("{url} knows {models}"))
        }
        Ok(Err(error)) => Finding::failed(&check, error.to_string()),
        Err(_) => {
            let seconds = ENDPOINT_TIMEOUT.as_secs();
            Finding::failed(&check, format!("{url} did not answer within {seconds} s"))
        }
    }
}
