//! Finds the troubles that have not been posted yet.

use std::time::Duration;

use setpiece_core::{Result, ids};
use setpiece_store::queue::POOL_LEAKS;
use setpiece_store::{Selection, Store, TroubleKind};
use uuid::Uuid;

/// Any more instances of one kind are left to the next message.
const MOST_INSTANCES: u64 = 5_000;
/// A teardown that succeeds at its second try, within this time, is not worth a message.
const TEARDOWN_GRACE: Duration = Duration::from_secs(5);

/// One thing that a person should hear of. It holds nothing that an endpoint has said.
pub struct Trouble {
    pub kind: TroubleKind,
    /// What it is marked under once it has been posted.
    pub key: Uuid,
    pub app: String,
    pub deployment: String,
    pub scenario: String,
    /// For an instance: its id, and the code of its error.
    pub instance: Option<(String, &'static str)>,
}

pub async fn unposted(store: &Store) -> Result<Vec<Trouble>> {
    let failing = Selection::failing_teardowns().down_asked_before(store.now() - TEARDOWN_GRACE);
    let mut troubles = of_instances(store, TroubleKind::Leak, Selection::leaks()).await?;
    troubles.extend(of_instances(store, TroubleKind::FailingTeardown, failing).await?);
    for (kind, mut current) in [
        (TroubleKind::StoppedPool, stopped_pools(store).await?),
        (TroubleKind::OpenBreaker, open_breakers(store).await?),
    ] {
        let keys = current.iter().map(|trouble| trouble.key).collect();
        let new_keys = store.unposted(kind, keys).await?;
        current.retain(|trouble| new_keys.contains(&trouble.key));
        troubles.extend(current);
    }
    Ok(troubles)
}

async fn of_instances(store: &Store, kind: TroubleKind, which: Selection) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    for instance in store
        .unposted_instances(kind, which, MOST_INSTANCES)
        .await?
    {
        let origin = &instance.origin;
        let (app, deployment) = store
            .app_and_deployment(origin.app_id, origin.deployment_id, 0)
            .await?;
        let error = instance.error.as_ref();
        let code = error.map_or("unknown", |error| error.code.as_str());
        troubles.push(Trouble {
            kind,
            key: instance.id.key(),
            app: app.info.name.clone(),
            deployment: deployment.name.clone(),
            scenario: origin.scenario.clone(),
            instance: Some((instance.id.to_string(), code)),
        });
    }
    Ok(troubles)
}

async fn stopped_pools(store: &Store) -> Result<Vec<Trouble>> {
    let counters = store.pool_counters().await?;
    let mut troubles = Vec::new();
    for lane in store.pooled_lanes().await? {
        let (app, deployment) = store
            .app_and_deployment(lane.app_id, lane.id, lane.revision)
            .await?;
        for pool in &app.pools {
            let leaks = counters.of(lane.id, &pool.scenario).leaks;
            if pool.deployment_id == lane.id && leaks >= POOL_LEAKS {
                troubles.push(Trouble {
                    kind: TroubleKind::StoppedPool,
                    key: ids::derived_id(lane.id.0, &[&pool.scenario]),
                    app: app.info.name.clone(),
                    deployment: deployment.name.clone(),
                    scenario: pool.scenario.clone(),
                    instance: None,
                });
            }
        }
    }
    Ok(troubles)
}

async fn open_breakers(store: &Store) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    for app in store.apps_with_open_breakers().await? {
        for breaker in app.open_breakers(store.now()) {
            if let Some(deployment) = app.deployment_by_id(breaker.deployment_id) {
                troubles.push(Trouble {
                    kind: TroubleKind::OpenBreaker,
                    key: ids::derived_id(deployment.id.0, &[&breaker.recipe_id.to_string()]),
                    app: app.info.name.clone(),
                    deployment: deployment.name.clone(),
                    scenario: breaker.scenario.clone(),
                    instance: None,
                });
            }
        }
    }
    Ok(troubles)
}
