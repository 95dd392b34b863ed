//! The parts of an instance that only the caller who uses it gets: its login, its rows and its values.

use std::sync::Arc;

use serde_json::value::RawValue;
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::offload::offload;
use setpiece_core::sdk::{Login, Reply};
use setpiece_core::{Error, Refusal, Result, json};
use setpiece_store::Store;

use super::view::Instance;
use crate::command::Goal;

/// What a caller gets who has waited for an instance.
pub enum Awaited {
    /// The work that was waited for has ended, well or not.
    Ended(Instance),
    /// The wait is over, and the work goes on.
    Pending(Instance),
}

impl Awaited {
    pub(super) async fn new(
        store: &Store,
        instance: &lifecycle::Instance,
        goal: Goal,
    ) -> Result<Self> {
        let view = with_credentials(store, instance).await?;
        Ok(if goal.is_met(instance) {
            Self::Ended(view)
        } else {
            Self::Pending(view)
        })
    }
}

/// The instance with its credentials, for as long as a caller has it.
pub(super) async fn with_credentials(
    store: &Store,
    instance: &lifecycle::Instance,
) -> Result<Instance> {
    let origin = &instance.origin;
    let recipe = store.recipe(origin.recipe_id).await?;
    let values = store.values(instance, &recipe)?;
    let reply = reply_for_caller(store, instance).await?;
    let or_null = |part: Option<&RawValue>| Some(part.unwrap_or(RawValue::NULL).to_owned());
    let mut view = Instance {
        auth: or_null(reply.as_ref().and_then(|reply| reply.auth())),
        refs: or_null(reply.as_ref().and_then(|reply| reply.refs())),
        metadata: or_null(reply.as_ref().and_then(|reply| reply.metadata())),
        records: or_null(None),
        storage_state: or_null(None),
        resolved_variables: Some(json::raw(&recipe.named(&values))),
        login: recipe.login.clone(),
        ..Instance::summary(store, instance).await?
    };
    if instance.status == Status::DownSuccess {
        return Ok(view);
    }

    let (_, deployment) = store
        .app_and_deployment(origin.app_id, origin.deployment_id, 0)
        .await?;
    view.warnings = deployment.schema(&store.vault)?.warnings(&recipe);
    // A caller who brought the recipe has seen these, with their lines.
    if instance.request.snapshot.is_some() {
        let of_recipe = recipe.warnings.iter().map(ToString::to_string);
        view.warnings.extend(of_recipe);
    }
    let Some(reply) = reply else {
        return Ok(view);
    };

    let url = &deployment.endpoint.target(instance.target).url;
    // The built-in endpoint's URL is not that of a web app, so it has no origin.
    if url.origin().is_tuple() {
        view.origin = Some(url.origin().ascii_serialization());
    }
    let auth = reply.auth().map(|auth| json::lenient(auth.get()));
    let issued_at = view.up_at.unwrap_or(view.requested_at).0.timestamp();
    let login = Login::from_auth(
        &auth.and_then(|it| it.ok()).unwrap_or_default(),
        url,
        issued_at,
    );
    view.storage_state = Some(json::raw(&login.storage_state()));

    let naming = offload(reply.size() + recipe.size(), move || {
        let refs = reply.refs().unwrap_or(RawValue::NULL);
        recipe.name_rows(&values, refs, reply.row_order)
    });
    let named = naming.await;
    view.records = Some(named.rows);
    view.uncertain_records = named.uncertain;
    Ok(view)
}

/// One record's row over the values that the recipe sent for it.
pub(super) async fn whole_record(
    store: &Store,
    instance: &lifecycle::Instance,
    alias: String,
) -> Result<Box<RawValue>> {
    let Some(reply) = reply_for_caller(store, instance).await? else {
        return Err(not_up(instance));
    };
    let recipe = store.recipe(instance.origin.recipe_id).await?;
    let values = store.values(instance, &recipe)?;
    let finding = offload(reply.size() + recipe.size(), move || {
        let refs = reply.refs().unwrap_or(RawValue::NULL);
        recipe.whole_record(&alias, &values, refs, reply.row_order)
    });
    finding.await
}

pub(super) fn not_up(instance: &lifecycle::Instance) -> Error {
    let message = format!("instance {} is not up, or is being torn down", instance.id);
    Refusal::Conflict.because("instance_not_up", message)
}

async fn reply_for_caller(
    store: &Store,
    instance: &lifecycle::Instance,
) -> Result<Option<Arc<Reply>>> {
    if instance.request.pooled || instance.status == Status::DownSuccess {
        return Ok(None);
    }
    match store.reply(instance).await.map_err(Error::from) {
        // The teardown is stored all the same, and its job tells what is wrong.
        Err(error) if !error.is_transient() && instance.down_asked_at.is_some() => Ok(None),
        result => result,
    }
}
