//! Reading the lists of instances and of leaks, which come a page at a time.

use anyhow::Result;
use serde::de::DeserializeOwned;
use setpiece_client::Answer;
use setpiece_core::{InstanceId, limits};

use crate::args::ListArgs;
use crate::context::Context;
use crate::input;

/// Reads pages until there are `limit` items or no more. The id of an item is the cursor for the
/// page that follows it.
pub async fn read_pages<T: DeserializeOwned>(
    context: &Context,
    route: &str,
    args: &ListArgs,
    limit: usize,
    id_of: fn(&T) -> InstanceId,
) -> Result<Vec<Answer<T>>> {
    let deployment = input::deployment_filter(context, &args.filter).await?;
    // Deployments and subjects have a meaning only within one app.
    let app = if deployment.is_some() || args.subject.is_some() {
        Some(context.app().await?)
    } else {
        context.named_app()?
    };
    let status = args.status.as_ref();
    let status = status.map(|status| status.to_ascii_uppercase().replace('-', "_"));

    let mut items: Vec<Answer<T>> = Vec::new();
    while items.len() < limit {
        let page_size = (limit - items.len()).min(limits::PAGE as usize);
        let cursor = items.last().map(|last| id_of(&last.value));
        let page = context
            .client
            .get(&[&route])
            .query("app", app.as_ref())
            .query("status", status.as_ref())
            .query("deployment", deployment.as_ref())
            .query("scenario", args.scenario.as_ref())
            .query("subject", args.subject.as_ref())
            .query("limit", Some(page_size))
            .query("cursor", cursor)
            .items()
            .await?;
        let is_last_page = page.len() < page_size;
        items.extend(page);
        if is_last_page {
            break;
        }
    }
    Ok(items)
}
