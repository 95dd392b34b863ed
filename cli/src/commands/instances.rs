//! `up`, `down`, `ls`, `show` and `calls`.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use setpiece_api::routes::instances::{Call, Teardown};
use setpiece_api::routes::operations;
use setpiece_api::view::Instance;
use setpiece_core::{InstanceId, limits};

use crate::args::{DownArgs, Format, ListArgs, UpArgs};
use crate::client::{Answer, RESTART};
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::lifecycle::{self, Order, TEARDOWN_WAIT};
use crate::signals::Signals;
use crate::{credentials, output};

pub async fn up(
    context: &Context,
    args: UpArgs,
    no_wait: bool,
    format: Option<Format>,
    signals: &mut Signals,
) -> Result<Code> {
    if no_wait {
        require_worker(context, |status| status.up_workers).await?;
    }
    let Some(order) = signals
        .unless_interrupted(Order::prepare(context, args, false))
        .await
        .transpose()?
    else {
        return Ok(signals.exit_code());
    };
    if no_wait {
        return print_instance(
            context,
            &order.place(&context.client, Duration::ZERO).await?,
            format,
        )
        .await;
    }
    let Some(provisioned) = order.bring_up(&context.client, signals).await? else {
        return Ok(signals.exit_code());
    };
    let is_json = context.json || matches!(format, Some(Format::Json));
    if is_json || provisioned.check().is_ok() {
        print_instance(context, &provisioned.instance, format).await?;
    }
    provisioned.check().map(|()| exit::DONE)
}

/// An embedded command's own worker ends with it.
async fn require_worker(
    context: &Context,
    workers: fn(&operations::Status) -> usize,
) -> Result<()> {
    if context.client.is_embedded()
        && workers(&context.client.get(&[&"status"]).value().await?) == 0
    {
        return Err(usage(
            "`--no-wait` needs a worker, and none is alive; start `setpiece serve` or `setpiece-worker`, or leave the flag out",
        ));
    }
    Ok(())
}

pub async fn show(context: &Context, id: InstanceId, format: Option<Format>) -> Result<Code> {
    print_instance(
        context,
        &context.client.get(&[&"instances", &id]).send().await?,
        format,
    )
    .await
}

async fn print_instance(
    context: &Context,
    answer: &Answer<Instance>,
    format: Option<Format>,
) -> Result<Code> {
    match format {
        Some(Format::Json) => output::print_exactly(&answer.text),
        Some(_) if context.json => return Err(usage("give `--json` or `--output`, not both")),
        Some(Format::Env) => output::print_exactly(credentials::exports(&answer.value)?),
        Some(Format::StorageState) => {
            output::print_exactly(credentials::storage_state(&context.client, &answer.value).await?)
        }
        None => context.show(answer, |instance| {
            let pretty = |part| {
                Some(credentials::parsed(part))
                    .filter(|value| !value.is_null() && *value != serde_json::json!({}))
                    .map(|value| format!("{value:#}"))
            };
            let refs = credentials::parsed(&instance.refs);
            let records = refs.as_object().map(|models| {
                models
                    .iter()
                    .map(|(model, records)| {
                        format!("{} {model}", records.as_array().map_or(1, Vec::len))
                    })
                    .collect::<Vec<_>>()
                    .join(", ")
            });
            output::fields([
                ("Instance", Some(instance.id.to_string())),
                ("Status", Some(state(instance))),
                (
                    "Scenario",
                    Some(format!(
                        "{} on {}/{}",
                        instance.scenario, instance.app, instance.deployment
                    )),
                ),
                ("Snapshot", instance.snapshot.clone()),
                (
                    "Subject",
                    instance.subject.as_ref().map(ToString::to_string),
                ),
                ("Requested", Some(instance.requested_at.to_string())),
                (
                    "Expires",
                    instance
                        .expires_at
                        .filter(|_| instance.finished_at.is_none())
                        .map(|time| time.to_string()),
                ),
                (
                    "Error",
                    instance
                        .last_error
                        .as_ref()
                        .map(|error| format!("{} ({})", error.message, error.code)),
                ),
                ("Records", records),
                ("Variables", pretty(&instance.resolved_variables)),
                ("Auth", pretty(&instance.auth)),
            ]);
        }),
    }
    Ok(exit::DONE)
}

fn state(instance: &Instance) -> String {
    [instance.status_name()]
        .into_iter()
        .chain(instance.flags().map(str::to_owned))
        .collect::<Vec<_>>()
        .join(", ")
}

pub async fn down(context: &Context, args: DownArgs) -> Result<Code> {
    if args.no_wait {
        require_worker(context, |status| status.down_workers).await?;
    }
    let client = &context.client;
    let spinner = output::spinner("Tearing down");
    let mut is_done = true;
    let mut instances = Vec::new();
    if args.ids.is_empty() {
        let which = Teardown {
            subject: args.subject,
            deployment: args.deployment,
        };
        let call = client
            .post(&[&"apps", &context.app_within(RESTART).await?, &"teardowns"])
            .json(&which)
            .patience(RESTART);
        instances = items(
            call.wait(if args.no_wait {
                Duration::ZERO
            } else {
                TEARDOWN_WAIT
            })
            .value()
            .await?,
        )?;
    } else {
        let tear_down = async |id| {
            if args.no_wait {
                lifecycle::ask_down(client, id, Duration::ZERO).await
            } else {
                lifecycle::tear_down(client, id).await
            }
        };
        // One wrong id must not keep the others up.
        for result in stream::iter(args.ids.iter().copied())
            .map(tear_down)
            .buffered(128)
            .collect::<Vec<_>>()
            .await
        {
            match result {
                Ok(instance) => instances.push(instance),
                Err(error) => {
                    spinner.suspend(|| output::note(format_args!("error: {error}")));
                    is_done = false;
                }
            }
        }
    }
    drop(spinner);

    let for_people = |instances: Vec<&Instance>| list(instances, "Nothing to tear down.");
    match &instances[..] {
        [only] if args.ids.len() == 1 => context.show(only, |only| for_people(vec![only])),
        [] if !args.ids.is_empty() => {}
        all => context.show_all(all, for_people),
    }
    for trouble in instances
        .iter()
        .filter(|instance| !(args.no_wait && instance.value.tearing_down))
        .filter_map(|instance| lifecycle::teardown_trouble(&instance.value))
    {
        output::note(format_args!("error: {trouble}"));
        is_done = false;
    }
    Ok(exit::unless(is_done))
}

fn items<T: DeserializeOwned>(raw: Vec<Box<RawValue>>) -> Result<Vec<Answer<T>>> {
    raw.iter()
        .map(|item| {
            Ok(Answer {
                value: serde_json::from_str(item.get())?,
                text: item.get().to_owned(),
                is_pending: false,
            })
        })
        .collect()
}

/// Follows the cursor until `limit` items are there.
pub async fn pages<T: DeserializeOwned>(
    context: &Context,
    route: &str,
    args: &ListArgs,
    limit: usize,
    id: fn(&T) -> InstanceId,
) -> Result<Vec<Answer<T>>> {
    let app = if args.deployment.is_some() || args.subject.is_some() {
        Some(context.app().await?)
    } else {
        context.app.clone()
    };
    let status = args
        .status
        .as_ref()
        .map(|status| status.to_ascii_uppercase().replace('-', "_"));
    let mut all: Vec<Answer<T>> = Vec::new();
    loop {
        let size = (limit - all.len()).min(limits::PAGE as usize);
        let call = context
            .client
            .get(&[&route])
            .query("app", app.as_ref())
            .query("status", status.as_ref())
            .query("deployment", args.deployment.as_ref());
        let call = call
            .query("scenario", args.scenario.as_ref())
            .query("subject", args.subject.as_ref())
            .query("limit", Some(size));
        let page = items(
            call.query("cursor", all.last().map(|last| id(&last.value)))
                .value()
                .await?,
        )?;
        let is_last = page.len() < size;
        all.extend(page);
        if is_last || all.len() == limit {
            return Ok(all);
        }
    }
}

pub async fn ls(context: &Context, args: ListArgs) -> Result<Code> {
    let limit = args.limit.unwrap_or(50) as usize;
    let instances =
        pages::<Instance>(context, "instances", &args, limit, |instance| instance.id).await?;
    context.show_all(&instances, |instances| list(instances, "No instances."));
    if args.limit.is_none() && instances.len() == limit {
        output::note(format_args!(
            "These are the newest {limit}; `--limit` lists more."
        ));
    }
    Ok(exit::DONE)
}

pub fn list(instances: Vec<&Instance>, if_empty: &str) {
    let row = |instance: &Instance| {
        let subject = instance
            .subject
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        [
            instance.id.to_string(),
            state(instance),
            instance.scenario.clone(),
            format!("{}/{}", instance.app, instance.deployment),
            subject,
            instance.requested_at.to_string(),
        ]
    };
    output::table(
        [
            "ID",
            "STATUS",
            "SCENARIO",
            "DEPLOYMENT",
            "SUBJECT",
            "REQUESTED",
        ],
        instances.into_iter().map(row),
        if_empty,
    );
}

pub async fn calls(context: &Context, id: InstanceId) -> Result<Code> {
    context.show(
        &context
            .client
            .get(&[&"instances", &id, &"calls"])
            .send::<Vec<Call>>()
            .await?,
        |calls| {
            for call in calls {
                let status = call
                    .status
                    .map_or("no answer".into(), |status| status.to_string());
                output::fields([
                    (
                        call.action.as_str(),
                        Some(format!(
                            "{status} in {:.1} ms, at {}",
                            call.duration_ms, call.started_at
                        )),
                    ),
                    ("  request", Some(call.request.to_string())),
                    (
                        "  response",
                        Some(call.response.to_string()).filter(|_| !call.response.is_null()),
                    ),
                    (
                        "  error",
                        call.error.as_ref().map(|error| error.message.clone()),
                    ),
                ]);
            }
            if calls.is_empty() {
                output::note("No call was made.");
            }
        },
    );
    Ok(exit::DONE)
}
