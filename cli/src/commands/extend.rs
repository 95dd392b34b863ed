//! `extend`.

use std::time::Duration;

use anyhow::Result;

use super::ids;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn extend(context: &Context, id: &str, ttl: Duration) -> Result<Code> {
    let id = ids::resolve(&context.client, id).await?;
    let instance = setpiece_client::extend(&context.client, id, ttl, false).await?;
    context.show(&instance, |instance| {
        let until = output::or_blank(instance.expires_at);
        output::print(format_args!("Instance {id} expires at {until}."));
    });
    Ok(exit::DONE)
}
