//! Getting an instance, in such a way that an interrupt leaves no data behind.

use std::pin::pin;

use setpiece_core::lifecycle::Status;
use setpiece_core::sdk::FailureCode;
use setpiece_queue::use_cases::view::Instance;
use tokio::time::timeout;

use crate::api::{Answer, Client};
use crate::error::{Error, Result};
use crate::heartbeat::Heartbeats;
use crate::instance::{FIRST_WAIT, POLL_WAIT, WAIT_AFTER_INTERRUPT, poll};
use crate::interrupt::{Interrupt, unless_interrupted};
use crate::no_worker::{Job, warning_of_no_worker};
use crate::rate_limit::RateLimitRetries;
use crate::release::release;
use crate::request::UpRequest;
use crate::watcher::{Held, Watch};

/// An instance whose data the endpoint has made, or has failed to make.
/// [`ensure_up`](Self::ensure_up) says which.
///
/// Dropping this stops the instance's heartbeats. It does not remove the data: [`release`] does.
pub struct Acquired {
    /// The instance, with its credentials.
    pub instance: Answer<Instance>,
    _heartbeats: Option<Heartbeats>,
    _watch: Watch,
}

impl Acquired {
    /// Returns an error that says what happened, unless the data is there to be used.
    pub fn ensure_up(&self) -> Result<()> {
        let instance = &self.instance.value;
        if instance.status == Status::UpSuccess && !instance.tearing_down {
            return Ok(());
        }
        let cause = match &instance.last_error {
            Some(error) => format!("{} ({})", error.message, error.code),
            None => "it was torn down".to_owned(),
        };
        Err(Error::NotUp {
            id: instance.id,
            scenario: instance.scenario.clone(),
            cause,
            may_have_left_rows: instance.possible_leak,
        })
    }

    fn has_failed_with(&self, code: FailureCode) -> bool {
        let instance = &self.instance.value;
        match &instance.last_error {
            Some(error) => instance.status != Status::UpSuccess && error.code == code.as_str(),
            None => false,
        }
    }
}

/// Asks for an instance, and waits until the endpoint has made its data or has failed to.
///
/// A new instance is asked for once if a worker dies in the middle of that, and a few times if the
/// endpoint answers 429. After an interrupt, the instance is torn down and the result is `None`.
pub async fn acquire(
    client: &Client,
    request: &UpRequest,
    interrupt: &mut impl Interrupt,
) -> Result<Option<Acquired>> {
    let mut has_lost_a_worker = false;
    let mut retries = RateLimitRetries::default();
    loop {
        let result = acquire_once(client, request, interrupt).await;
        if let Ok(Some(acquired)) = &result
            && acquired.has_failed_with(FailureCode::WorkerLost)
            && !has_lost_a_worker
        {
            has_lost_a_worker = true;
            client.reporter().warn(&format!(
                "a worker died while bringing up instance {}, which `setpiece leaks` may list. Asking once more",
                acquired.instance.value.id
            ));
            continue;
        }
        if !is_rate_limited(&result) {
            return result;
        }
        match unless_interrupted(interrupt, retries.wait_for_next(client)).await {
            Some(true) => {}
            Some(false) => return result,
            None => return Ok(None),
        }
    }
}

fn is_rate_limited(result: &Result<Option<Acquired>>) -> bool {
    match result {
        Ok(Some(acquired)) => acquired.has_failed_with(FailureCode::RateLimited),
        Ok(None) => false,
        // The endpoint at a new URL is asked for its models before any instance is stored.
        Err(error) => error.has_code(FailureCode::RateLimited.as_str()),
    }
}

async fn acquire_once(
    client: &Client,
    request: &UpRequest,
    interrupt: &mut impl Interrupt,
) -> Result<Option<Acquired>> {
    let reporter = client.reporter();
    let waiting = reporter.start_waiting(&format!("Bringing up {}", request.body.scenario));
    // The watcher starts first, so that it can be told the id the moment that it is known.
    let mut watch = Watch::default();
    if request.body.heartbeat {
        watch = client.watch();
    }
    let Some(submitted) = submit(client, request, interrupt).await? else {
        return Ok(None);
    };
    let id = submitted.value.id;
    watch.hold(Held::Instance(id));

    let mut heartbeats = None;
    if request.body.heartbeat {
        heartbeats = Some(Heartbeats::start(client, id));
    }
    let up = wait_for_up(client, submitted, interrupt);
    let instance = warning_of_no_worker(client, Job::Up, up).await?;
    drop(waiting);
    let found = &instance.value;
    for warning in &found.warnings {
        // The error of an `up` that was refused for this says the same.
        if !found
            .up_error
            .iter()
            .any(|error| error.message.contains(warning))
        {
            client.warn_once(format!("{}: {warning}", found.scenario));
        }
    }

    if interrupt.was_requested() {
        reporter.note(&format!("Interrupted: tearing down instance {id}."));
        release(client, id, interrupt).await;
        return Ok(None);
    }
    if !request.body.heartbeat {
        client.renew_deadline(id).await;
    }
    // An `up` that failed may have made some rows, whose removal is under way.
    if instance.value.status == Status::UpFailed && instance.value.tearing_down {
        release(client, id, interrupt).await;
    }
    Ok(Some(Acquired {
        instance,
        _heartbeats: heartbeats,
        _watch: watch,
    }))
}

/// Returns the instance when its `up` has ended, or as it was last seen if an interrupt comes.
async fn wait_for_up(
    client: &Client,
    mut instance: Answer<Instance>,
    interrupt: &mut impl Interrupt,
) -> Result<Answer<Instance>> {
    let id = instance.value.id;
    while instance.value.status == Status::Requested && !interrupt.was_requested() {
        if let Some(newer) = unless_interrupted(interrupt, poll(client, id, POLL_WAIT)).await {
            instance = newer?;
        }
    }
    Ok(instance)
}

/// Returns `None` if an interrupt came, and the instance's id could not be learnt soon after it.
async fn submit(
    client: &Client,
    request: &UpRequest,
    interrupt: &mut impl Interrupt,
) -> Result<Option<Answer<Instance>>> {
    let mut submission = pin!(request.submit(client, FIRST_WAIT));
    if let Some(result) = unless_interrupted(interrupt, &mut submission).await {
        return Ok(Some(result?));
    }
    // The request may have been stored, and only its answer says what there is to tear down.
    match timeout(WAIT_AFTER_INTERRUPT, submission).await {
        Ok(Ok(instance)) => Ok(Some(instance)),
        Ok(Err(_)) | Err(_) => Ok(None),
    }
}
