//! Finding the rows that a run has added to the app's database, and left there.

use chrono::{DateTime, Utc};
use serde_json::Value;
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Status;
use setpiece_database::{Baseline, Circumstances, Database, Residue};
use setpiece_queue::use_cases::view::{Instance, Subject};

use crate::api::Client;
use crate::error::Result;
use crate::instance::parse_part;
use crate::request::Source;

/// The rows of more live instances than this are not looked up, and the report is then unsure.
const MOST_OTHERS: usize = 200;

/// What the app's database held before a run.
pub struct ResidueCheck {
    app: String,
    database: Database,
    is_built_in: bool,
    baseline: Baseline,
    started_at: DateTime<Utc>,
}

impl ResidueCheck {
    /// Notes what is there now. Gives `None` if the caller has named no database.
    pub async fn start(source: &Source) -> Result<Option<Self>> {
        let Some(database) = source.database.clone() else {
            return Ok(None);
        };
        Ok(Some(Self {
            app: source.app.clone(),
            is_built_in: source.is_built_in,
            started_at: Utc::now(),
            baseline: database.baseline().await?,
            database,
        }))
    }

    /// Names what has been added since. `own` are the run's instances, which have been torn down.
    pub async fn finish(&self, client: &Client, own: &[InstanceId]) -> Result<Residue> {
        let mut circumstances = Circumstances {
            is_built_in: self.is_built_in,
            ..Circumstances::default()
        };
        // Most runs leave nothing, and then need not ask who else was there.
        let residue = self
            .database
            .residue(&self.baseline, &circumstances)
            .await?;
        if residue.is_empty() {
            return Ok(residue);
        }
        for other in self.instances(client, None).await? {
            let ended_before = other.finished_at.is_some_and(|end| end.0 < self.started_at);
            circumstances.had_other_writers |= !ended_before && !own.contains(&other.id);
        }
        if !self.is_built_in {
            circumstances.live_refs = self.live_refs(client, own).await?;
        }
        Ok(self
            .database
            .residue(&self.baseline, &circumstances)
            .await?)
    }

    /// The same for one of the processes of a run, which all have the same subject. It gives `None`
    /// while the run has an instance left, since the rows of its other tests still come and go.
    pub async fn finish_if_last(&self, client: &Client, run: &Subject) -> Result<Option<Residue>> {
        let call = client.get(&[&"instances"]).query("app", Some(&self.app));
        let call = call.query("subject", Some(run));
        let of_run: Vec<Instance> = call.query("limit", Some(MOST_OTHERS)).value().await?;
        let mut own = Vec::new();
        for instance in of_run {
            if instance.finished_at.is_none() {
                return Ok(None);
            }
            own.push(instance.id);
        }
        Ok(Some(self.finish(client, &own).await?))
    }

    async fn instances(&self, client: &Client, status: Option<&str>) -> Result<Vec<Instance>> {
        let call = client.get(&[&"instances"]).query("app", Some(&self.app));
        call.query("status", status)
            .query("limit", Some(MOST_OTHERS))
            .value()
            .await
    }

    async fn live_refs(&self, client: &Client, own: &[InstanceId]) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for listed in self.instances(client, Some("UP_SUCCESS")).await? {
            if !own.contains(&listed.id) {
                let other: Instance = client.get(&[&"instances", &listed.id]).value().await?;
                if other.status == Status::UpSuccess {
                    all.push(parse_part(&other.refs));
                }
            }
        }
        Ok(all)
    }
}
