//! Asking an endpoint for its models on a caller's behalf, and saving a deployment that answers.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use setpiece_core::endpoint::Target;
use setpiece_core::sdk::{Call, Exchange, Failure, Recorder, Schema};
use setpiece_core::{DeploymentId, Result};
use setpiece_store::{App, NewDeployment, UnstoredCalls};

use super::session::Session;

/// Who is waiting for the answer.
#[derive(Clone, Copy)]
pub enum Asker {
    /// Someone who may have mistyped a URL, and should hear of it sooner than a CI run gives up.
    Person,
    Run,
}

/// Lets each try of a `discover` add to the same list of calls.
struct SharedCalls<'a>(&'a Mutex<UnstoredCalls>);

impl Recorder for SharedCalls<'_> {
    fn record(&mut self, exchange: &Exchange) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .record(exchange);
    }
}

/// Sends `discover` for as long as its failures look like a cold start. Gives the calls too.
pub async fn discover(
    session: &Session,
    target: &Target,
    asker: Asker,
) -> (Result<Schema>, UnstoredCalls) {
    let started = Instant::now();
    let calls = Mutex::default();
    let ask = || async {
        let call = Call {
            target,
            timeout: session.store().timings.up_timeout,
            traceparent: None,
        };
        session
            .service
            .sdk
            .discover(call, &mut SharedCalls(&calls))
            .await
    };
    let may_pass = |failure: &Failure| {
        let patience = match asker {
            Asker::Person => failure.patience() / 5,
            Asker::Run => failure.patience(),
        };
        started.elapsed() < patience
    };
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_factor(1.5)
        .with_max_delay(Duration::from_secs(2))
        .without_max_times();
    let schema = ask.retry(pauses).when(may_pass).await;
    (
        schema.map_err(Into::into),
        calls.into_inner().unwrap_or_else(PoisonError::into_inner),
    )
}

/// Adds or changes a deployment. Nothing is saved unless its endpoint answers `discover`.
pub async fn save_deployment(
    session: &Session,
    app: &App,
    mut new: NewDeployment,
    asker: Asker,
) -> Result<DeploymentId> {
    let (schema, calls) = discover(session, &new.target, asker).await;
    new.schema = schema?;
    let id = session.store().put_deployment(app, new).await?;
    session.store().log_calls(id, calls).await;
    Ok(id)
}
