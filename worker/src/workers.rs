//! Starting and stopping a process's workers.

use std::sync::Arc;

use apalis::prelude::*;
use futures_util::{FutureExt, StreamExt, stream};
use setpiece_core::{Result, sdk};
use setpiece_queue::{Claim, Queue, Role, Salvage, Work};
use setpiece_store::Store;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinHandle;
use tracing::{Instrument, Span};

use crate::backend::Claimed;
use crate::context::Context;
use crate::{down, up};

/// Calls in flight in one process. Waiting on an endpoint costs little more than a socket.
pub const DEFAULT_CONCURRENCY: u32 = 512;

/// A process's queue, with the workers that do what it claims.
pub struct Workers {
    pub queue: Queue,
    working: JoinHandle<()>,
    salvaging: JoinHandle<()>,
}

impl Workers {
    pub async fn start(store: Store, role: Role, work: Work) -> Result<Self> {
        let (queue, jobs) = Queue::start(store.clone(), role, work).await?;
        let context = Arc::new(Context {
            store,
            sdk: sdk::Client::default(),
        });
        Ok(Self {
            working: tokio::spawn(work_jobs(
                queue.clone(),
                context.clone(),
                jobs.ups,
                jobs.downs,
            )),
            salvaging: tokio::spawn(salvage(context, jobs.salvage)),
            queue,
        })
    }

    /// Claims no more, and returns once every call in flight has ended.
    pub async fn drain(&mut self) {
        self.queue.stop_claiming();
        if !self.working.is_finished() {
            _ = (&mut self.working).await;
        }
    }

    /// Drains, stores the last outcomes and gives up the lease.
    pub async fn stop(mut self) {
        self.drain().await;
        self.queue.close().await;
        _ = self.salvaging.await;
    }
}

async fn work_jobs(
    queue: Queue,
    context: Arc<Context>,
    ups: UnboundedReceiver<Claim>,
    downs: UnboundedReceiver<Claim>,
) {
    let for_ups = context.clone();
    let ups = WorkerBuilder::new("scenario-up")
        .backend(Claimed(ups))
        .catch_panic()
        .build(move |claim: Claim| {
            let span = job_span(&claim);
            up::work(for_ups.clone(), claim).instrument(span)
        });
    let downs = WorkerBuilder::new("scenario-down")
        .backend(Claimed(downs))
        .catch_panic()
        .build(move |claim: Claim| {
            let span = job_span(&claim);
            down::work(context.clone(), claim).instrument(span)
        });
    let check = |result: std::result::Result<(), WorkerError>| {
        if let Err(error) = result {
            queue.fail(&format!("worker ({error})"));
        }
    };
    tokio::join!(ups.run().boxed().map(check), downs.run().boxed().map(check));
}

fn job_span(claim: &Claim) -> Span {
    tracing::debug_span!("job", instance = %claim.instance.id)
}

async fn salvage(context: Arc<Context>, mut replies: UnboundedReceiver<Salvage>) {
    let replies = stream::poll_fn(|waker| replies.poll_recv(waker));
    replies
        .for_each_concurrent(None, |salvage| down::from_memory(&context, salvage))
        .await;
}
