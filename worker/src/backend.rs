//! Our queue as an apalis backend. Claiming, leases and results belong to the queue, so all that is
//! left here is to hand over what it has claimed.

use std::convert::Infallible;
use std::task::{Context, Poll};

use apalis::prelude::{Task, TaskBuilder, WorkerContext};
use apalis_core::backend::finalize::Ephemeral;
use apalis_core::backend::{Backend, BackendConfig};
use setpiece_core::InstanceId;
use setpiece_queue::Claim;
use tokio::sync::mpsc::UnboundedReceiver;
use tower::layer::util::Identity;

/// Ends when the queue stops claiming, upon which apalis lets the running jobs finish.
pub struct Claimed(pub UnboundedReceiver<Claim>);

impl Backend for Claimed {
    type Task = Task<Claim>;
    type Error = Infallible;

    fn poll_ready(
        &mut self,
        _: &mut Context<'_>,
        _: &WorkerContext,
    ) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn poll_next(
        &mut self,
        context: &mut Context<'_>,
        worker: &WorkerContext,
    ) -> Poll<Option<Result<Self::Task, Infallible>>> {
        let claim = std::task::ready!(self.0.poll_recv(context));
        if claim.is_none() {
            // The end of a backend does not end its worker. This fails only if it has stopped already.
            _ = worker.stop();
        }
        Poll::Ready(claim.map(|claim| Ok(TaskBuilder::new(claim).build())))
    }

    fn poll_close(
        &mut self,
        _: &mut Context<'_>,
        _: &WorkerContext,
    ) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }
}

impl BackendConfig for Claimed {
    type Args = Claim;
    type Id = InstanceId;
    type Kind = Ephemeral;
    type Config = ();
    type Layer = Identity;

    fn config(&self) -> &() {
        &()
    }

    fn middleware(&mut self, _: &mut WorkerContext) -> Identity {
        Identity::new()
    }
}
