//! `show`.

use anyhow::Result;

use super::ids;
use super::instance_view::Printer;
use crate::args::OutputArgs;
use crate::context::Context;
use crate::exit::{self, Code};

pub async fn show(context: &Context, id: &str, output: OutputArgs) -> Result<Code> {
    let printer = Printer::new(context, output)?;
    let id = ids::resolve(&context.client, id).await?;
    let instance = context.client.get(&[&"instances", &id]).send().await?;
    printer.print(&instance).await?;
    Ok(exit::DONE)
}
