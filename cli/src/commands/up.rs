//! `up`.

use std::time::Duration;

use anyhow::Result;
use setpiece_client::{acquire, release};

use super::instance_view::Printer;
use super::no_wait::require_worker;
use crate::args::{OutputArgs, UpArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::input;
use crate::signals::Signals;

pub async fn up(
    context: &Context,
    scenario: &str,
    args: &UpArgs,
    output: OutputArgs,
) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let printer = Printer::new(context, output)?;
    let preparing = input::up_request(context, scenario, args);
    let Some(request) = signals.unless_interrupted(preparing).await else {
        return Ok(signals.exit_code());
    };
    let Some(acquired) = acquire(&context.client, &request?, &mut signals).await? else {
        return Ok(signals.exit_code());
    };

    let instance = &acquired.instance;
    if let Err(error) = acquired.ensure_up() {
        // A program that reads JSON also gets an instance that has failed, with its error in it.
        if printer.prints_json() {
            crate::output::print_exactly(&instance.text);
        }
        return Err(error.into());
    }
    let printed = signals.unless_interrupted(printer.print(instance)).await;
    if let Some(Ok(())) = printed {
        return Ok(exit::DONE);
    }
    // The caller has not learnt the id, so no one else would remove the data.
    release(&context.client, instance.value.id, &mut signals).await;
    printed.transpose()?;
    Ok(signals.exit_code())
}

/// `up --no-wait`.
pub async fn queue_up(
    context: &Context,
    scenario: &str,
    args: &UpArgs,
    output: OutputArgs,
) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let printer = Printer::new(context, output)?;
    require_worker(context, |status| status.up_workers).await?;
    let preparing = input::up_request(context, scenario, args);
    let Some(request) = signals.unless_interrupted(preparing).await else {
        return Ok(signals.exit_code());
    };
    let instance = request?.submit(&context.client, Duration::ZERO).await?;
    printer.print(&instance).await?;
    Ok(exit::DONE)
}
