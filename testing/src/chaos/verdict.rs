//! Whether the guarantees held.

use std::collections::{BTreeMap, HashMap, HashSet};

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
        let (instances, leaks) = (
            api.list("/v1/instances?limit=1000").await,
            api.list("/v1/leaks?limit=1000").await,
        );
        let finished: HashSet<_> = instances
            .iter()
            .filter(|instance| !instance["finishedAt"].is_null())
            .map(id)
            .collect();
        let listed: HashMap<_, _> = leaks.iter().map(|leak| (id(leak), leak)).collect();
        let live: HashSet<_> = endpoint.live().into_iter().collect();
        let mut listed_needlessly = BTreeMap::new();
        for leak in leaks.iter().filter(|leak| !live.contains(id(leak))) {
            *listed_needlessly
                .entry(
                    leak["lastError"]["code"]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                )
                .or_default() += 1;
        }
        let mut call_logs = Vec::new();
        for instance in leaks.iter().take(100).chain(instances.iter().take(100)) {
            call_logs.push(
                api.get(&format!("/v1/instances/{}/calls", id(instance)))
                    .await,
            );
        }
        let metrics = api.send("GET", "/metrics", Value::Null).await.text;

        let calls = endpoint.ledger().calls.clone();
        let counts = |call: &&Call| {
            !record.excused.iter().any(|time| {
                call.started < time.end && call.ended.is_none_or(|ended| ended > time.start)
            })
        };
        let peak_of = |name: &str| {
            peak(
                calls
                    .iter()
                    .filter(|call| call.path[1..] == *name)
                    .filter(counts)
                    .cloned(),
            )
        };
        Self {
            lifecycles: callers.accepted.len(),
            faults: record.faults.clone(),
            seconds: 0,
            calls: calls.len(),
            pool_hits: metrics
                .lines()
                .filter_map(|line| {
                    line.strip_prefix("setpiece_pool_hits_total")?
                        .rsplit(' ')
                        .next()?
                        .parse::<u64>()
                        .ok()
                })
                .sum(),
            peaks: DEPLOYMENTS
                .iter()
                .map(|(name, limit)| (*name, (peak_of(name), *limit)))
                .collect(),
            leaks_listed: leaks.len(),
            listed_needlessly,
            ups_sent_twice: endpoint.repeated_ups(),
            requests_lost: callers
                .accepted
                .iter()
                .filter(|id| !finished.contains(id.as_str()))
                .count(),
            handed_out_twice: callers.accepted.len()
                - callers.accepted.iter().collect::<HashSet<_>>().len(),
            stalled: callers.stalled,
            wrong_hand_overs: callers.wrong_hand_overs,
            live_but_not_listed: live
                .iter()
                .filter(|id| !listed.contains_key(id.as_str()))
                .count(),
            unasked_exits: record.unasked_exits.clone(),
            lists_with_secrets: instances
                .iter()
                .chain(&leaks)
                .chain(&call_logs)
                .filter(|item| item.to_string().contains(PLANTED))
                .count(),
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
