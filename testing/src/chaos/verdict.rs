//! Whether the guarantees held.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::Value;

use super::live_runs::LiveRuns;
use super::load::Callers;
use super::plan::DEPLOYMENTS;
use super::record::Record;
use crate::api::id;
use crate::endpoint::{Call, PLANTED, peak};
use crate::{Api, Endpoint};

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub lifecycles: usize,
    pub faults: BTreeMap<String, usize>,
    pub seconds: u64,
    pub calls: usize,
    pub pool_hits: u64,
    /// How many of its time-outs nginx hid behind each status.
    pub error_pages: BTreeMap<String, usize>,
    /// The runs that kept their data for longer than the heartbeats' time-out.
    pub live_runs: usize,
    /// Each deployment's most calls at once, and its limit.
    pub peaks: BTreeMap<&'static str, (i32, i32)>,
    pub leaks_listed: usize,
    /// Listed with no rows at the endpoint, by the error that made them suspect.
    pub listed_needlessly: BTreeMap<String, usize>,

    // Each of these must be none.
    pub ups_sent_twice: usize,
    pub requests_lost: usize,
    pub stalled: usize,
    pub handed_out_twice: usize,
    pub wrong_hand_overs: usize,
    pub live_but_not_listed: usize,
    pub live_runs_that_lost_data: Vec<String>,
    /// After the last fault, these had expired, gone silent or been asked to go, and were still
    /// there. They are counted by their status.
    pub overdue_not_torn_down: BTreeMap<String, usize>,
    pub unasked_exits: Vec<String>,
    pub lists_with_secrets: usize,
    pub files_with_secrets: usize,
}

impl Verdict {
    pub(super) async fn reach(
        api: &Api,
        endpoint: &Endpoint,
        callers: &Callers,
        live_runs: LiveRuns,
        record: &Record,
    ) -> Self {
        let instances = api.list("/v1/instances?limit=1000").await;
        let leaks = api.list("/v1/leaks?limit=1000").await;
        let finished: HashSet<&str> = instances
            .iter()
            .filter(|instance| !instance["finishedAt"].is_null())
            .map(id)
            .collect();
        let listed: HashSet<&str> = leaks.iter().map(id).collect();
        let live: HashSet<String> = endpoint.live().into_iter().collect();

        let mut listed_needlessly = BTreeMap::new();
        for leak in &leaks {
            if !live.contains(id(leak)) {
                let code = leak["lastError"]["code"].as_str().unwrap_or_default();
                *listed_needlessly.entry(code.to_owned()).or_default() += 1;
            }
        }
        let mut call_logs = Vec::new();
        for instance in leaks.iter().take(100).chain(instances.iter().take(100)) {
            let path = format!("/v1/instances/{}/calls", id(instance));
            call_logs.push(api.get(&path).await);
        }
        let metrics = api.send("GET", "/metrics", Value::Null).await.text;
        let calls = endpoint.ledger().calls.clone();

        let accepted = &callers.accepted;
        let distinct: HashSet<&String> = accepted.iter().collect();
        let lost = accepted.iter().filter(|id| !finished.contains(id.as_str()));
        let unlisted = live.iter().filter(|id| !listed.contains(id.as_str()));
        let shown = instances.iter().chain(&leaks).chain(&call_logs);
        let shown_with_secrets = shown.filter(|item| item.to_string().contains(PLANTED));
        Self {
            lifecycles: accepted.len(),
            faults: record.faults.clone(),
            seconds: 0,
            calls: calls.len(),
            pool_hits: pool_hits(&metrics),
            error_pages: BTreeMap::new(),
            live_runs: live_runs.outlasted_the_timeout,
            peaks: peaks(&calls, record),
            leaks_listed: leaks.len(),
            listed_needlessly,
            ups_sent_twice: endpoint.repeated_ups(),
            requests_lost: lost.count(),
            handed_out_twice: accepted.len() - distinct.len(),
            stalled: callers.stalled,
            wrong_hand_overs: callers.wrong_hand_overs,
            live_but_not_listed: unlisted.count(),
            live_runs_that_lost_data: live_runs.lost_their_data,
            overdue_not_torn_down: overdue(&instances),
            unasked_exits: record.unasked_exits.clone(),
            lists_with_secrets: shown_with_secrets.count(),
            files_with_secrets: 0,
        }
    }

    pub fn is_clean(&self) -> bool {
        let breaches = [
            self.ups_sent_twice,
            self.requests_lost,
            self.stalled,
            self.handed_out_twice,
            self.wrong_hand_overs,
            self.live_but_not_listed,
            self.live_runs_that_lost_data.len(),
            self.overdue_not_torn_down.len(),
            self.unasked_exits.len(),
            self.lists_with_secrets,
            self.files_with_secrets,
        ];
        breaches == [0; 11] && self.peaks.values().all(|(peak, limit)| peak <= limit)
    }
}

/// At the end no caller wants its data any more, and the endpoint has answered every `down` for a
/// while. So a teardown that was given up counts too.
fn overdue(instances: &[Value]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for instance in instances {
        let status = instance["status"].as_str().unwrap_or_default();
        // With no token there is nothing to try, and such an instance is listed as a leak.
        let was_given_up = status == "DOWN_FAILED" && instance["possibleLeak"] == false;
        if status == "UP_SUCCESS" || was_given_up || instance["tearingDown"] == true {
            *counts.entry(status.to_owned()).or_default() += 1;
        }
    }
    counts
}

fn pool_hits(metrics: &str) -> u64 {
    let mut hits = 0;
    for line in metrics.lines() {
        if line.starts_with("setpiece_pool_hits_total")
            && let Some((_, value)) = line.rsplit_once(' ')
        {
            hits += value.parse::<u64>().unwrap_or_default();
        }
    }
    hits
}

/// Each deployment's most calls at once, and its limit.
fn peaks(calls: &[Call], record: &Record) -> BTreeMap<&'static str, (i32, i32)> {
    let mut peaks = BTreeMap::new();
    for (name, limit) in DEPLOYMENTS {
        let path = format!("/{name}");
        let counted = calls
            .iter()
            .filter(|call| call.path == path && !record.excuses(call));
        peaks.insert(name, (peak(counted.cloned()), limit));
    }
    peaks
}
