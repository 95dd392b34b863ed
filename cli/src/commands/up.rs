//! `up`.

use std::time::Duration;

use anyhow::Result;
use setpiece_client::{Lifetime, acquire};

use super::instance_view::print_instance;
use super::no_wait::require_worker;
use crate::args::{Format, UpArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::input;
use crate::signals::Signals;

pub async fn up(context: &Context, args: UpArgs, format: Option<Format>) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let preparing = input::up_request(context, args, Lifetime::UntilExpiry);
    let Some(request) = signals.unless_interrupted(preparing).await else {
        return Ok(signals.exit_code());
    };
    let Some(acquired) = acquire(&context.client, &request?, &mut signals).await? else {
        return Ok(signals.exit_code());
    };

    // A program that reads JSON also gets an instance that has failed, with its error in it.
    let outcome = acquired.ensure_up();
    let wants_json = context.json || matches!(format, Some(Format::Json));
    if outcome.is_ok() || wants_json {
        print_instance(context, &acquired.instance, format).await?;
    }
    outcome?;
    Ok(exit::DONE)
}

/// `up --no-wait`.
pub async fn queue_up(context: &Context, args: UpArgs, format: Option<Format>) -> Result<Code> {
    let mut signals = Signals::catch()?;
    require_worker(context, |status| status.up_workers).await?;
    let preparing = input::up_request(context, args, Lifetime::UntilExpiry);
    let Some(request) = signals.unless_interrupted(preparing).await else {
        return Ok(signals.exit_code());
    };
    let instance = request?.submit(&context.client, Duration::ZERO).await?;
    print_instance(context, &instance, format).await?;
    Ok(exit::DONE)
}
