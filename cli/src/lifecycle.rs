//! Bringing an instance up and tearing it down from the caller's side, whatever interrupts it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::value::RawValue;
use setpiece_api::problem::Problem;
use setpiece_api::provision::InstanceRequest;
use setpiece_api::routes::apps::{App, NewApp};
use setpiece_api::view::Instance;
use setpiece_core::lifecycle::{Fault, Status};
use setpiece_core::settings::{HEARTBEAT_INTERVAL, variable};
use setpiece_core::{InstanceId, clock};
use tokio_util::task::AbortOnDropHandle;

use crate::args::UpArgs;
use crate::client::{Answer, Client, RESTART};
use crate::context::{Context, repository, repository_app};
use crate::exit::usage;
use crate::signals::Signals;
use crate::{input, output};

const DEFAULT_RECIPES: &str = "autonoma/scenario-recipes.json";
/// Short, so that the id is known, and a teardown can be asked for, soon after a signal.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONG_WAIT: Duration = Duration::from_secs(20);
pub const TEARDOWN_WAIT: Duration = Duration::from_secs(30);

/// A request that is ready to be sent.
pub struct Order {
    pub app: String,
    pub request: InstanceRequest,
}

/// An instance that is up. Its heartbeats, if any, stop when this is dropped.
pub struct Provisioned {
    pub instance: Answer<Instance>,
    _heartbeats: Option<AbortOnDropHandle<()>>,
}

impl Order {
    /// Reads the recipe file, and makes this repository's app if it needs one.
    pub async fn prepare(context: &Context, args: UpArgs, heartbeat: bool) -> Result<Self> {
        let headers = args.headers.read()?;
        if !headers.is_empty() && args.url.is_none() {
            return Err(usage(
                "headers go with `--url`; a stored deployment has its own",
            ));
        }
        let is_own_app =
            args.url.is_some() && context.app.is_none() && context.client.is_embedded();
        let recipes = match args.recipes {
            None if args.url.is_some() && args.snapshot.is_none() => default_recipes(is_own_app)?,
            named => named,
        };
        let recipes = recipes
            .map(|path| only_recipe(&path, &args.scenario))
            .transpose()?;

        let mut secret = args.url.as_ref().and_then(|_| input::secret_from_env());
        let app = match &args.url {
            Some(url) if is_own_app => {
                let name = repository_app()?;
                if is_refused(
                    context.client.get(&[&"apps", &name]).value::<App>().await,
                    "app_not_found",
                )? {
                    let secret = secret.insert(input::secret()?).clone();
                    let new = NewApp {
                        name: name.clone(),
                        url: url.clone(),
                        secret,
                        headers: headers.clone(),
                        max_concurrent: None,
                        max_live: None,
                    };
                    // Another command may have been quicker.
                    is_refused(
                        context
                            .client
                            .post(&[&"apps"])
                            .json(&new)
                            .value::<App>()
                            .await,
                        "app_exists",
                    )?;
                }
                name
            }
            _ => context.app_within(RESTART).await?,
        };
        let ttl_seconds = args
            .ttl
            .map(|ttl| ttl.as_secs().try_into().unwrap_or(u32::MAX));
        let UpArgs {
            scenario,
            deployment,
            snapshot,
            subject,
            url,
            ..
        } = args;
        Ok(Self {
            app,
            request: InstanceRequest {
                scenario,
                deployment,
                snapshot,
                ttl_seconds,
                subject,
                heartbeat,
                url,
                secret,
                headers,
                recipes,
            },
        })
    }

    /// The key makes it safe to send again across a server's restart.
    pub async fn place(&self, client: &Client, wait: Duration) -> Result<Answer<Instance>> {
        let call = client
            .post(&[&"apps", &self.app, &"instances"])
            .json(&self.request)
            .patience(RESTART);
        // A new URL is asked for its models first, which may take a cold start.
        let call = if self.request.url.is_some() {
            call.wait(wait)
        } else {
            call.answered_within(wait)
        };
        call.header("idempotency-key", Some(&uuid::Uuid::new_v4().to_string()))
            .header("traceparent", variable("TRACEPARENT").as_deref())
            .send()
            .await
    }

    /// Waits until `up` has ended, well or not. After a signal it tears down and returns `None`.
    pub async fn bring_up(
        &self,
        client: &Client,
        signals: &mut Signals,
    ) -> Result<Option<Provisioned>> {
        let first = self.try_once(client, signals).await?;
        let Some(lost) = first.as_ref().map(|up| &up.instance.value).filter(|up| {
            up.last_error
                .as_ref()
                .is_some_and(|error| error.code == Fault::WORKER_LOST.code)
        }) else {
            return Ok(first);
        };
        output::warn(format_args!(
            "a worker died while bringing up instance {}, which `setpiece leaks` may list. Asking once more",
            lost.id
        ));
        self.try_once(client, signals).await
    }

    async fn try_once(
        &self,
        client: &Client,
        signals: &mut Signals,
    ) -> Result<Option<Provisioned>> {
        let spinner = output::spinner(format_args!("Bringing up {}", self.request.scenario));
        let mut placing = std::pin::pin!(self.place(client, FIRST_WAIT));
        let mut instance = match signals.unless_interrupted(&mut placing).await {
            Some(placed) => placed?,
            None => match tokio::time::timeout(3 * FIRST_WAIT, placing).await {
                Ok(Ok(placed)) => placed,
                _ => return Ok(None),
            },
        };
        let id = instance.value.id;
        let heartbeats = self
            .request
            .heartbeat
            .then(|| AbortOnDropHandle::new(tokio::spawn(send_heartbeats(client.clone(), id))));
        while signals.first.is_none() && (instance.value.status == Status::Requested) {
            if let Some(newer) = signals
                .unless_interrupted(watch(client, id, LONG_WAIT))
                .await
            {
                instance = newer?;
            }
        }
        drop(spinner);
        if signals.first.is_some() {
            output::note(format_args!("Interrupted: tearing down instance {id}."));
            clean_up(client, id, signals).await;
            return Ok(None);
        }
        if instance.value.status == Status::UpFailed && instance.value.tearing_down {
            clean_up(client, id, signals).await;
        }
        Ok(Some(Provisioned {
            instance,
            _heartbeats: heartbeats,
        }))
    }
}

impl Provisioned {
    pub fn check(&self) -> Result<()> {
        let instance = &self.instance.value;
        if instance.status == Status::UpSuccess && !instance.tearing_down {
            return Ok(());
        }
        let cause = instance
            .last_error
            .as_ref()
            .map_or("it was torn down".into(), |error| {
                format!("{} ({})", error.message, error.code)
            });
        let leak = if instance.possible_leak {
            "\nIt may have left rows: see `setpiece leaks`."
        } else {
            ""
        };
        Err(anyhow!(
            "`{}` did not come up: {cause}{leak}\n`setpiece calls {}` shows what was sent and answered.",
            instance.scenario,
            instance.id
        ))
    }
}

/// `false` for a success, and an error for any other refusal.
fn is_refused<T>(result: Result<T>, code: &str) -> Result<bool> {
    match result {
        Err(error)
            if error
                .downcast_ref::<Problem>()
                .is_some_and(|problem| problem.code == code) =>
        {
            Ok(true)
        }
        result => result.map(|_| false),
    }
}

/// An app that was set up may have its recipes stored instead.
fn default_recipes(is_required: bool) -> Result<Option<PathBuf>> {
    let found = [
        PathBuf::from(DEFAULT_RECIPES),
        repository()?.join(DEFAULT_RECIPES),
    ]
    .into_iter()
    .find(|path| path.exists());
    if found.is_none() && is_required {
        return Err(usage(format!(
            "there is no {DEFAULT_RECIPES} here; name the recipe file with `--recipes`"
        )));
    }
    Ok(found)
}

/// Checks the whole file, and keeps the one recipe that is needed.
fn only_recipe(path: &Path, scenario: &str) -> Result<Box<RawValue>> {
    Ok(RawValue::from_string(format!(
        "[{}]",
        input::recipe_file(path)?.recipe(scenario)?.source
    ))?)
}

async fn watch(client: &Client, id: InstanceId, wait: Duration) -> Result<Answer<Instance>> {
    client
        .get(&[&"instances", &id])
        .answered_within(wait)
        .patience(RESTART)
        .send()
        .await
}

async fn send_heartbeats(client: Client, id: InstanceId) {
    let interval = clock::duration(HEARTBEAT_INTERVAL);
    loop {
        tokio::time::sleep(interval).await;
        let beat = client
            .post(&[&"instances", &id, &"heartbeat"])
            .patience(Duration::ZERO)
            .value::<Instance>();
        if let Ok(Ok(instance)) = tokio::time::timeout(2 * interval, beat).await
            && instance.expired_at.is_some()
        {
            return output::warn(format_args!(
                "instance {id} has expired, and its data is being removed"
            ));
        }
    }
}

pub async fn ask_down(client: &Client, id: InstanceId, wait: Duration) -> Result<Answer<Instance>> {
    client
        .delete(&[&"instances", &id])
        .answered_within(wait)
        .patience(RESTART)
        .send()
        .await
}

/// Returns the instance once its teardown has ended, or as it stands after 30 s of trying. An
/// embedded command first sees an `up` in flight through, since no one else would tear it down.
pub async fn tear_down(client: &Client, id: InstanceId) -> Result<Answer<Instance>> {
    let mut deadline = Instant::now() + TEARDOWN_WAIT;
    let mut instance = ask_down(client, id, FIRST_WAIT).await?;
    while instance.value.tearing_down && Instant::now() < deadline {
        if client.is_embedded() && instance.value.status == Status::Requested {
            deadline = Instant::now() + LONG_WAIT + TEARDOWN_WAIT;
        }
        instance = watch(
            client,
            id,
            LONG_WAIT.min(deadline.saturating_duration_since(Instant::now())),
        )
        .await?;
    }
    Ok(instance)
}

/// Why a teardown has not succeeded, if it has not.
pub fn teardown_trouble(instance: &Instance) -> Option<String> {
    let cause = instance
        .last_error
        .as_ref()
        .map(|error| format!(": {}", error.message))
        .unwrap_or_default();
    match instance.status {
        Status::DownSuccess => None,
        _ if instance.tearing_down => Some(format!(
            "the teardown of instance {} has not succeeded yet, and stays queued{cause}",
            instance.id
        )),
        _ if instance.possible_leak => Some(format!(
            "instance {0} has no teardown token, since its `up` failed. Remove any rows by hand (see `setpiece leaks`), then run `setpiece leaks dismiss {0}`",
            instance.id
        )),
        _ => Some(format!(
            "instance {} could not be torn down, and `setpiece leaks` lists it{cause}",
            instance.id
        )),
    }
}

/// Tears down, and only warns if that fails. With a server, a further signal ends the wait.
pub async fn clean_up(client: &Client, id: InstanceId, signals: &mut Signals) {
    let spinner = output::spinner("Tearing down");
    let result = if client.is_embedded() {
        tear_down(client, id).await
    } else {
        match signals.unless_interrupted(tear_down(client, id)).await {
            Some(result) => result,
            None => tokio::time::timeout(3 * FIRST_WAIT, ask_down(client, id, Duration::ZERO))
                .await
                .unwrap_or_else(|_| Err(anyhow!("the server is not answering"))),
        }
    };
    drop(spinner);
    match result {
        Ok(instance) => teardown_trouble(&instance.value)
            .into_iter()
            .for_each(output::warn),
        Err(error) => output::warn(format_args!(
            "the teardown of instance {id} could not be asked for, so it is left to expire: {error}"
        )),
    }
}
