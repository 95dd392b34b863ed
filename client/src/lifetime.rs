//! Letting an instance live longer.

use std::time::Duration;

use setpiece_core::InstanceId;
use setpiece_queue::use_cases::instances::Lifetime;
use setpiece_queue::use_cases::view::Instance;

use crate::api::{Answer, Client};
use crate::error::Result;
use crate::request::whole_seconds;

/// How long the data of a failed test is kept, unless the caller says.
pub const KEPT_BY_DEFAULT: &str = "1h";

/// Has an instance live for this long from now. With `keep`, it outlives its heartbeats too.
pub async fn extend(
    client: &Client,
    id: InstanceId,
    ttl: Duration,
    keep: bool,
) -> Result<Answer<Instance>> {
    let lifetime = Lifetime {
        ttl_seconds: whole_seconds(ttl),
        keep,
    };
    let call = client
        .put(&[&"instances", &id, &"lifetime"])
        .json(&lifetime);
    let extended = call.send().await?;
    client.renew_deadline(id).await;
    Ok(extended)
}

/// Keeps the data of a run that has failed. Returns what to tell the person who is to look at it.
pub async fn keep_for_debugging(client: &Client, id: InstanceId, ttl: Duration) -> Result<String> {
    let kept = extend(client, id, ttl, true).await?.value;
    let until = kept.expires_at.unwrap_or(kept.requested_at);
    let end = if client.is_embedded() {
        format!("the first `setpiece` command after {until}")
    } else {
        until.to_string()
    };
    Ok(format!(
        "Kept the data of `{}` until {end}.\n  Use it:     setpiece run --instance {id} -- COMMAND\n  Remove it:  setpiece down {id}",
        kept.scenario
    ))
}
