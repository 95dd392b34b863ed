//! `down`.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use setpiece_client::{
    Answer, RESTART_PATIENCE, TEARDOWN_WAIT, choose_app, request_teardown, tear_down,
    teardown_failure,
};
use setpiece_queue::use_cases::teardown::Teardown;
use setpiece_queue::use_cases::view::Instance;

use super::ids;
use super::instance_view::print_table;
use super::no_wait::require_worker;
use crate::args::DownArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::{input, output};

const TEARDOWNS_AT_ONCE: usize = 128;

pub async fn down(context: &Context, args: DownArgs) -> Result<Code> {
    if args.no_wait {
        require_worker(context, |status| status.down_workers).await?;
    }
    let mut code = exit::DONE;
    let mut instances = Vec::new();
    if args.ids.is_empty() {
        instances = output::while_waiting("Tearing down", by_filter(context, &args)).await?;
    } else {
        for result in output::while_waiting("Tearing down", by_id(context, &args)).await {
            match result {
                Ok(instance) => instances.push(instance),
                Err(error) => {
                    output::note(format_args!("error: {error}"));
                    code = exit::FAILED;
                }
            }
        }
    }

    print_instances(context, &args, &instances);
    for instance in &instances {
        let is_queued_as_asked = args.no_wait && instance.value.tearing_down;
        if !is_queued_as_asked && let Some(failure) = teardown_failure(&instance.value) {
            output::note(format_args!("error: {failure}"));
            code = exit::FAILED;
        }
    }
    Ok(code)
}

/// Tears down all instances of `--subject` and `--deployment`.
async fn by_filter(context: &Context, args: &DownArgs) -> Result<Vec<Answer<Instance>>> {
    let client = &context.client;
    let app = choose_app(client, context.named_app()?.as_deref(), RESTART_PATIENCE).await?;
    let filter = Teardown {
        subject: args.subject.clone(),
        deployment: input::deployment_filter(context, &args.filter).await?,
    };
    let wait = if args.no_wait {
        Duration::ZERO
    } else {
        TEARDOWN_WAIT
    };
    let call = client
        .post(&[&"apps", &app, &"teardowns"])
        .json(&filter)
        .wait(wait)
        .retry_for(RESTART_PATIENCE);
    Ok(call.items().await?)
}

/// Each id has a result of its own, so that a wrong one does not keep the others up.
async fn by_id(context: &Context, args: &DownArgs) -> Vec<Result<Answer<Instance>>> {
    let tear_down_one = async |id: &String| {
        let id = ids::resolve(&context.client, id).await?;
        if args.no_wait {
            Ok(request_teardown(&context.client, id, Duration::ZERO).await?)
        } else {
            Ok(tear_down(&context.client, id).await?)
        }
    };
    stream::iter(&args.ids)
        .map(tear_down_one)
        .buffered(TEARDOWNS_AT_ONCE)
        .collect()
        .await
}

fn print_instances(context: &Context, args: &DownArgs, instances: &[Answer<Instance>]) {
    let has_every_id_failed = !args.ids.is_empty() && instances.is_empty();
    if has_every_id_failed {
        return;
    }
    let for_people = |instances: &[&Instance]| print_table(instances, "Nothing to tear down.");
    // The JSON for a single id is an object, and for anything else a list.
    if args.ids.len() == 1 {
        context.show(&instances[0], |instance| for_people(&[instance]));
    } else {
        context.show_all(instances, for_people);
    }
}
