//! Keeps the journal's deadlines in step with an embedded home. Past its deadline, an instance is
//! removed by any later run on that database, even one from another machine.

use std::time::Duration;

use setpiece_core::InstanceId;
use setpiece_store::Store;

use super::endpoints::Endpoints;
use crate::error::Result;

#[derive(Clone)]
pub struct Deadlines {
    pub store: Store,
    pub endpoints: &'static Endpoints,
}

impl Deadlines {
    /// How often a run renews its instances' deadlines.
    pub fn interval(&self) -> Duration {
        self.endpoints.deadline / 4
    }

    /// Sets the deadline to a little after the instance's end, or after its next heartbeats.
    pub async fn renew(&self, id: InstanceId) -> Result<()> {
        let store = &self.store;
        let instance = store
            .instance(id, None)
            .await
            .map_err(setpiece_core::Error::from)?;
        if !instance.origin.down_by_id || !instance.is_up() {
            return Ok(());
        }
        let deployment = store
            .current_deployment(&instance)
            .await
            .map_err(setpiece_core::Error::from)?;
        let target = deployment.endpoint.for_down(instance.target);
        let Some(described) = target.database() else {
            return Ok(());
        };
        let mut from_now = self.endpoints.deadline;
        if let (None, Some(end)) = (instance.heartbeat_at, instance.expires_at) {
            from_now += end.since(store.now());
        }
        let database = self.endpoints.database(described).await?;
        database.renew(&[id.to_string()], from_now).await?;
        Ok(())
    }
}
