//! `show`.

use anyhow::Result;
use setpiece_core::InstanceId;

use super::instance_view::print_instance;
use crate::args::Format;
use crate::context::Context;
use crate::exit::{self, Code};

pub async fn show(context: &Context, id: InstanceId, format: Option<Format>) -> Result<Code> {
    let instance = context.client.get(&[&"instances", &id]).send().await?;
    print_instance(context, &instance, format).await?;
    Ok(exit::DONE)
}
