//! Whether anything at all was left.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::load::Callers;
use super::rig::Rig;

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub lifecycles: usize,
    pub kills: BTreeMap<String, usize>,
    pub seconds: u64,
    /// By the error's code. A kill that meets an `up` gives `worker_lost` or `connection_lost`.
    pub failed_ups: BTreeMap<String, usize>,
    /// The failed ups that had committed their rows, which a `down` then deleted.
    pub failed_ups_with_rows: usize,
    pub rows_added_by_callers: usize,
    /// The instances whose `down` found nothing. The journal refuses their `up` for a day.
    pub ended_in_journal: usize,

    // Each of these must be none.
    pub rows_left: usize,
    pub older_rows_lost: usize,
    pub live_in_journal: usize,
    pub leaks_listed: usize,
    pub wrong_hand_overs: usize,
}

impl Verdict {
    /// What the app's database and the list of leaks hold now.
    pub async fn of(rig: &Rig) -> Self {
        let rows = rig.app.rows().await;
        Self {
            rows_left: rows.difference(&rig.older_rows).count(),
            older_rows_lost: rig.older_rows.difference(&rows).count(),
            live_in_journal: rig.app.in_journal("state <> 'ended'").await,
            ended_in_journal: rig.app.in_journal("state = 'ended'").await,
            leaks_listed: rig.server.api.list("/v1/leaks?limit=1000").await.len(),
            ..Self::default()
        }
    }

    pub(super) async fn add_callers(&mut self, rig: &Rig, callers: Callers) {
        self.lifecycles = callers.lifecycles;
        self.rows_added_by_callers = callers.rows_added;
        self.wrong_hand_overs = callers.wrong_hand_overs;
        for (id, mut code) in callers.failed_ups {
            let calls = rig
                .server
                .api
                .list(&format!("/v1/instances/{id}/calls"))
                .await;
            // By the time that the caller looked, the error may have been that of a `down`. An `up`
            // with no entry is one whose worker did not live to write it.
            match calls.iter().find(|call| call["action"] == "up") {
                Some(up) => code = up["error"]["code"].as_str().unwrap_or(&code).to_owned(),
                None if calls.iter().any(|call| call["action"] == "down") => {
                    code = "worker_lost".into()
                }
                None => {}
            }
            *self.failed_ups.entry(code).or_default() += 1;
            if calls.iter().any(has_deleted_rows) {
                self.failed_ups_with_rows += 1;
            }
        }
    }

    pub fn is_clean(&self) -> bool {
        let breaches = [
            self.rows_left,
            self.older_rows_lost,
            self.live_in_journal,
            self.leaks_listed,
            self.wrong_hand_overs,
        ];
        breaches == [0; 5]
    }
}

fn has_deleted_rows(call: &Value) -> bool {
    call["response"]["teardown"]["deleted"]["shops"] == 1
}
