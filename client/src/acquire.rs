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
use crate::release::release;
use crate::request::UpRequest;

/// An instance whose data the endpoint has made, or has failed to make.
/// [`ensure_up`](Self::ensure_up) says which.
///
/// Dropping this stops the instance's heartbeats. It does not remove the data: [`release`] does.
pub struct Acquired {
    /// The instance, with its credentials.
    pub instance: Answer<Instance>,
    _heartbeats: Option<Heartbeats>,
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

    fn lost_its_worker(&self) -> bool {
        match &self.instance.value.last_error {
            Some(error) => error.code == FailureCode::WorkerLost.as_str(),
            None => false,
        }
    }
}

/// Asks for an instance, and waits until the endpoint has made its data or has failed to.
///
/// If a worker dies in the middle of that, a second instance is asked for. After an interrupt,
/// the instance is torn down and the result is `None`.
pub async fn acquire(
    client: &Client,
    request: &UpRequest,
    interrupt: &mut impl Interrupt,
) -> Result<Option<Acquired>> {
    let Some(first) = acquire_once(client, request, interrupt).await? else {
        return Ok(None);
    };
    if !first.lost_its_worker() {
        return Ok(Some(first));
    }
    client.reporter().warn(&format!(
        "a worker died while bringing up instance {}, which `setpiece leaks` may list. Asking once more",
        first.instance.value.id
    ));
    acquire_once(client, request, interrupt).await
}

async fn acquire_once(
    client: &Client,
    request: &UpRequest,
    interrupt: &mut impl Interrupt,
) -> Result<Option<Acquired>> {
    let reporter = client.reporter();
    let waiting = reporter.start_waiting(&format!("Bringing up {}", request.body.scenario));
    let Some(mut instance) = submit(client, request, interrupt).await? else {
        return Ok(None);
    };
    let id = instance.value.id;

    let mut heartbeats = None;
    if request.body.heartbeat {
        heartbeats = Some(Heartbeats::start(client, id));
    }
    while instance.value.status == Status::Requested && !interrupt.was_requested() {
        if let Some(newer) = unless_interrupted(interrupt, poll(client, id, POLL_WAIT)).await {
            instance = newer?;
        }
    }
    drop(waiting);

    if interrupt.was_requested() {
        reporter.note(&format!("Interrupted: tearing down instance {id}."));
        release(client, id, interrupt).await;
        return Ok(None);
    }
    // An `up` that failed may have made some rows, whose removal is under way.
    if instance.value.status == Status::UpFailed && instance.value.tearing_down {
        release(client, id, interrupt).await;
    }
    Ok(Some(Acquired {
        instance,
        _heartbeats: heartbeats,
    }))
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
