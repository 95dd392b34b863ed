//! Warm pools.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use setpiece_core::{Refusal, Result, limits, names};
use setpiece_store::queue::{POOL_LEAKS, PoolCounters};
use setpiece_store::{AllPoolCounters, App, DEFAULT};
use utoipa::ToSchema;

use super::audit;
use super::session::{Admin, Session};

const DEFAULT_MAX_AGE_SECONDS: u32 = 30 * 60;

/// Instances of one scenario that are kept up ahead of requests.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    /// The app's name.
    pub app: String,
    /// The deployment's name.
    pub deployment: String,
    /// The scenario's name.
    pub scenario: String,
    /// How many should be ready.
    pub size: i32,
    /// How long an instance may wait in it.
    pub max_age_seconds: i64,
    /// How many are ready.
    pub ready: i64,
    /// How many are on their way.
    pub filling: i64,
    /// `full`, `filling`, `backing-off` after a failed refill, or `stopped` until its leaks are settled.
    pub state: String,
}

/// What a pool should be like.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PoolSettings {
    /// How many instances should be ready. 0 removes the pool.
    pub size: i32,
    /// The deployment's name. By default, `default`.
    pub deployment: Option<String>,
    /// How long an instance may wait in it. By default, 30 minutes.
    pub max_age_seconds: Option<u32>,
}

/// An app's pools.
pub async fn list(session: &Session, app: &str) -> Result<Vec<Pool>> {
    let app = session.app(app).await?;
    Ok(pools_of(&app, &session.store().pool_counters().await?))
}

/// The pools of every app that the caller may see.
pub async fn list_all(session: &Session) -> Result<Vec<Pool>> {
    let store = session.store();
    let mut revisions = BTreeMap::new();
    for lane in store.pooled_lanes().await? {
        if session.may_see(lane.app_id) {
            revisions.insert(lane.app_id, lane.revision);
        }
    }
    let counters = store.pool_counters().await?;
    let mut all = Vec::new();
    for (app_id, revision) in revisions {
        let app = store.app_since(app_id, revision).await?;
        all.extend(pools_of(&app, &counters));
    }
    Ok(all)
}

/// Makes, changes or removes a scenario's pool. Returns all of the app's pools.
pub async fn set(
    admin: &Admin,
    app_name: &str,
    scenario: &str,
    wanted: PoolSettings,
) -> Result<Vec<Pool>> {
    let app = admin.app(app_name).await?;
    let deployment = app.deployment(wanted.deployment.as_deref().unwrap_or(DEFAULT))?;
    let max_age = wanted.max_age_seconds.unwrap_or(DEFAULT_MAX_AGE_SECONDS);
    names::check_range("`maxAgeSeconds`", max_age, 1, limits::TTL_SECONDS)?;
    names::check_range("`size`", wanted.size, 0, limits::POOL_SIZE)?;
    if wanted.size > 0 {
        let recipe_id = admin.store().scenario_version(&app, None, scenario).await?;
        if admin.store().recipe(recipe_id).await?.has_dates() {
            let message = format!(
                "`{scenario}` has dates, which are fixed when an instance is asked for, so it cannot be made ahead"
            );
            return Err(Refusal::Conflict.because("recipe_has_dates", message));
        }
        if deployment.closed || deployment.preview {
            let message = "a pool needs a deployment that stays: not a preview, nor one that is being removed";
            return Err(Refusal::Conflict.because("deployment_not_lasting", message));
        }
    }
    admin
        .store()
        .set_pool(
            deployment,
            scenario,
            wanted.size,
            Duration::from_secs(max_age.into()),
        )
        .await?;
    let detail = format!("{scenario} at {}: size {}", deployment.name, wanted.size);
    audit::record(admin, "pool.set", Some(app_name), &detail).await;
    list(admin, app_name).await
}

fn pools_of(app: &App, all_counters: &AllPoolCounters) -> Vec<Pool> {
    let mut pools = Vec::new();
    for pool in &app.pools {
        let Some(deployment) = app.deployment_by_id(pool.deployment_id) else {
            continue;
        };
        let counters = all_counters.of(pool.deployment_id, &pool.scenario);
        pools.push(Pool {
            app: app.info.name.clone(),
            deployment: deployment.name.clone(),
            scenario: pool.scenario.clone(),
            size: pool.size,
            max_age_seconds: pool.max_age.as_secs() as i64,
            ready: counters.ready,
            filling: counters.filling,
            state: state_of(&counters, pool.size).into(),
        });
    }
    pools.sort_by(|a, b| (&a.deployment, &a.scenario).cmp(&(&b.deployment, &b.scenario)));
    pools
}

fn state_of(counters: &PoolCounters, size: i32) -> &'static str {
    if counters.ready >= i64::from(size) {
        "full"
    } else if counters.leaks >= POOL_LEAKS {
        "stopped"
    } else if counters.streak < 0 {
        "backing-off"
    } else {
        "filling"
    }
}
