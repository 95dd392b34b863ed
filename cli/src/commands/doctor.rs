//! `doctor`.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use setpiece_api::routes::apps::App;
use setpiece_api::routes::deployments::Deployment;
use setpiece_api::routes::operations::Status;
use setpiece_core::sdk::Schema;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::output::{self, count};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize)]
pub struct Finding {
    check: String,
    ok: bool,
    detail: String,
}

impl Finding {
    fn new(check: &str, ok: bool, detail: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            ok,
            detail: detail.into(),
        }
    }

    /// For an error that kept all other checks from running.
    pub fn of_start(error: &anyhow::Error) -> Self {
        let detail = format!("{error:#}");
        let check = match () {
            () if setpiece_core::settings::variable("SETPIECE_URL").is_some() => "server",
            () if detail.to_lowercase().contains("key") => "key",
            () => "database",
        };
        Self::new(check, false, detail)
    }
}

pub async fn examine(context: &Context) -> Result<Vec<Finding>> {
    let client = &context.client;
    let status: Status = client
        .get(&[&"status"])
        .query("app", context.app.as_ref())
        .value()
        .await?;
    let has_workers = status.up_workers > 0 && status.down_workers > 0;
    let workers = match has_workers {
        true => format!(
            "{} for ups, {} for downs",
            status.up_workers, status.down_workers
        ),
        false if client.is_embedded() && status.up_workers + status.down_workers == 0 => {
            "none is running, so each command works its own jobs".into()
        }
        false => format!(
            "{} for ups, {} for downs: start `setpiece-worker`",
            status.up_workers, status.down_workers
        ),
    };
    let is_stuck = status
        .oldest_teardown_at
        .is_some_and(|asked| chrono::Utc::now() - asked.0 > chrono::Duration::minutes(10));
    let stuck = status
        .oldest_teardown_at
        .map(|asked| format!("; the oldest teardown has waited since {asked}"))
        .unwrap_or_default();
    let mut findings = vec![
        Finding::new(
            "database",
            true,
            format!(
                "{}, with the schema of Setpiece {}",
                status.database, status.version
            ),
        ),
        Finding::new(
            "key",
            true,
            format!(
                "matches the database{}",
                status
                    .key_id
                    .map(|id| format!(" (id {id})"))
                    .unwrap_or_default()
            ),
        ),
        Finding::new("workers", has_workers || client.is_embedded(), workers),
        Finding::new(
            "queue",
            !is_stuck,
            format!(
                "{} and {} waiting{stuck}",
                count(status.queued_ups, "up"),
                count(status.queued_downs, "down")
            ),
        ),
        Finding::new(
            "leaks",
            status.leaks == 0,
            if status.leaks == 0 {
                "none".into()
            } else {
                format!("{} open: see `setpiece leaks`", status.leaks)
            },
        ),
    ];

    let mut endpoints = Vec::new();
    for app in client
        .get(&[&"apps"])
        .value::<Vec<App>>()
        .await?
        .into_iter()
        .filter(|app| {
            context
                .app
                .as_ref()
                .is_none_or(|wanted| *wanted == app.name)
        })
    {
        let deployments: Vec<Deployment> = client
            .get(&[&"apps", &app.name, &"deployments"])
            .value()
            .await?;
        // Previews come and go, so one that is gone is no fault.
        endpoints.extend(
            deployments
                .into_iter()
                .filter(|it| !it.closed && !it.preview)
                .map(|deployment| (app.name.clone(), deployment)),
        );
    }
    let ask = async |(app, deployment): (String, Deployment)| {
        let check = format!("{app}/{}", deployment.name);
        match tokio::time::timeout(
            ENDPOINT_TIMEOUT,
            client
                .post(&[&"apps", &app, &"deployments", &deployment.name, &"discover"])
                .value::<Schema>(),
        )
        .await
        {
            Ok(Ok(schema)) => Finding::new(
                &check,
                true,
                format!(
                    "{} knows {}",
                    deployment.url,
                    count(schema.models.len(), "model")
                ),
            ),
            Ok(Err(error)) => Finding::new(&check, false, error.to_string()),
            Err(_) => Finding::new(
                &check,
                false,
                format!(
                    "{} did not answer within {} s",
                    deployment.url,
                    ENDPOINT_TIMEOUT.as_secs()
                ),
            ),
        }
    };
    findings.extend(
        output::while_waiting(
            "Asking each endpoint",
            stream::iter(endpoints)
                .map(ask)
                .buffered(16)
                .collect::<Vec<_>>(),
        )
        .await,
    );
    Ok(findings)
}

pub fn report(findings: &[Finding], as_json: bool) -> Code {
    if as_json {
        output::print_exactly(setpiece_core::json::text(&findings));
    } else {
        output::table(
            ["RESULT", "CHECK", "DETAIL"],
            findings.iter().map(|it| {
                [
                    if it.ok { "ok" } else { "FAILED" }.into(),
                    it.check.clone(),
                    it.detail.clone(),
                ]
            }),
            "",
        );
    }
    exit::unless(findings.iter().all(|finding| finding.ok))
}
