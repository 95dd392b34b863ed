//! Warm pools.

use axum::Json;
use serde::{Deserialize, Serialize};
use setpiece_core::clock::SECOND;
use setpiece_core::queue::{POOL_LEAKS, Tally};
use setpiece_core::store::catalog::{App, DEFAULT};
use setpiece_core::store::entity::lane;
use setpiece_core::{Refusal, limits, names};
use utoipa::ToSchema;

use crate::access::{Admin, Session};
use crate::extract::{Body, Path};
use crate::problem::Result;

const DEFAULT_MAX_AGE_SECONDS: u32 = 30 * 60;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub app: String,
    pub deployment: String,
    pub scenario: String,
    pub size: i32,
    pub max_age_seconds: i64,
    pub ready: i64,
    pub filling: i64,
    /// `full`, `filling`, `backing-off` after a failed refill, or `stopped` until its leaks are settled.
    pub state: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PoolSettings {
    /// 0 removes the pool.
    pub size: i32,
    pub deployment: Option<String>,
    /// How long an instance may wait in it. By default, 30 minutes.
    pub max_age_seconds: Option<u32>,
}

fn pools(app: &App, lanes: &[lane::Model]) -> Result<Vec<Pool>> {
    let mut pools = Vec::new();
    for (row, lane) in app
        .pools
        .iter()
        .filter_map(|row| Some((row, lanes.iter().find(|lane| lane.id == row.deployment_id)?)))
    {
        let tally = Tally::of(lane)?
            .pools
            .remove(&row.scenario)
            .unwrap_or_default();
        let state = match tally {
            _ if tally.ready >= row.size.into() => "full",
            _ if tally.leaks >= POOL_LEAKS => "stopped",
            _ if tally.failures > 0 => "backing-off",
            _ => "filling",
        };
        pools.push(Pool {
            app: app.row.name.clone(),
            deployment: app
                .deployment_by_id(lane.id)
                .map(|deployment| deployment.row.name.clone())
                .unwrap_or_default(),
            scenario: row.scenario.clone(),
            size: row.size,
            max_age_seconds: row.max_age_ms / SECOND,
            ready: tally.ready,
            filling: tally.filling,
            state: state.into(),
        });
    }
    pools.sort_by(|a, b| (&a.deployment, &a.scenario).cmp(&(&b.deployment, &b.scenario)));
    Ok(pools)
}

/// List an app's warm pools
#[utoipa::path(get, path = "/v1/apps/{app}/pools", tag = "pools", params(("app" = String, Path)), responses((status = 200, description = "The pools", body = Vec<Pool>)))]
pub async fn list_pools(session: Session, Path(app): Path<String>) -> Result<Json<Vec<Pool>>> {
    let app = session.app(&app).await?;
    pools(&app, &session.store().lanes(Some(app.row.id)).await?).map(Json)
}

/// Keep instances of a scenario up ahead of requests
#[utoipa::path(put, path = "/v1/apps/{app}/pools/{scenario}", tag = "pools", params(("app" = String, Path), ("scenario" = String, Path)), request_body = PoolSettings,
    responses((status = 200, description = "All of the app's pools", body = Vec<Pool>)))]
pub async fn set_pool(
    Admin(session): Admin,
    Path((name, scenario)): Path<(String, String)>,
    Body(wanted): Body<PoolSettings>,
) -> Result<Json<Vec<Pool>>> {
    let app = session.app(&name).await?;
    let deployment = app.deployment(wanted.deployment.as_deref().unwrap_or(DEFAULT))?;
    let max_age = names::check_range(
        "`maxAgeSeconds`",
        wanted.max_age_seconds.unwrap_or(DEFAULT_MAX_AGE_SECONDS),
        1,
        limits::TTL_SECONDS,
    )?;
    if names::check_range("`size`", wanted.size, 0, limits::POOL_SIZE)? > 0 {
        session
            .store()
            .scenario_version(&app, None, &scenario)
            .await?;
        if deployment.row.closed_at.is_some() || deployment.row.preview {
            return Err(Refusal::Conflict
                .because(
                    "deployment_not_lasting",
                    "a pool needs a deployment that stays: not a preview, nor one that is being removed",
                )
                .into());
        }
    }
    session
        .store()
        .set_pool(
            &deployment.row,
            &scenario,
            wanted.size,
            i64::from(max_age) * SECOND,
        )
        .await?;
    list_pools(session, Path(name)).await
}

/// The pools of every app that the caller may see.
pub async fn all_pools(session: &Session) -> Result<Vec<Pool>> {
    let lanes = session.store().pooled_lanes().await?;
    let revisions: std::collections::BTreeMap<_, _> = lanes
        .iter()
        .filter(|lane| session.may_see(lane.app_id))
        .map(|lane| (lane.app_id, lane.revision))
        .collect();
    let mut all = Vec::new();
    for (app_id, revision) in revisions {
        all.extend(pools(
            &*session.store().app_since(app_id, revision).await?,
            &lanes,
        )?);
    }
    Ok(all)
}
