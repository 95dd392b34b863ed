//! Whether the guarantees held.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::Value;

use super::faults::Record;
use super::load::Callers;
use super::plan::DEPLOYMENTS;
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
    pub unasked_exits: Vec<String>,
    pub lists_with_secrets: usize,
    pub files_with_secrets: usize,
}

impl Verdict {
    pub(super) async fn reach(
        api: &Api,
        endpoint: &Endpoint,
        callers: &Callers,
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
            peaks: peaks(&calls, record),
            leaks_listed: leaks.len(),
            listed_needlessly,
            ups_sent_twice: endpoint.repeated_ups(),
            requests_lost: lost.count(),
            handed_out_twice: accepted.len() - distinct.len(),
            stalled: callers.stalled,
            wrong_hand_overs: callers.wrong_hand_overs,
            live_but_not_listed: unlisted.count(),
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
            self.unasked_exits.len(),
            self.lists_with_secrets,
            self.files_with_secrets,
        ];
        breaches == [0; 9] && self.peaks.values().all(|(peak, limit)| peak <= limit)
    }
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
