//! The instance that a person means by a whole id, its start, or its short form.

use anyhow::{Result, bail};
use setpiece_client::Client;
use setpiece_core::InstanceId;

use crate::exit::usage;

pub async fn resolve(client: &Client, given: &str) -> Result<InstanceId> {
    if let Ok(id) = given.trim().parse() {
        return Ok(id);
    }
    let found: Vec<InstanceId> = client.get(&[&"instance-ids", &given]).value().await?;
    match found[..] {
        [id] => Ok(id),
        [] => {
            bail!("no open, failed or recent instance has an id like `{given}`; give the whole id")
        }
        _ => {
            let ids: Vec<String> = found.iter().take(5).map(ToString::to_string).collect();
            let (count, ids) = (found.len(), ids.join(", "));
            Err(usage(format!(
                "`{given}` could be any of {count} instances, such as {ids}"
            )))
        }
    }
}
