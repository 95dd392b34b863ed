//! The apalis workers `scenario-up` and `scenario-down`, which call customers' SDK endpoints.

mod backend;
mod down;
mod up;

use std::sync::Arc;

use apalis::prelude::*;
use futures_util::FutureExt;
use setpiece_core::clock::SECOND;
use setpiece_core::lifecycle::{Fault, Instance, Outcome};
use setpiece_core::queue::{Claim, Claims, Queue, Role, Salvage, Work};
use setpiece_core::sdk::{self, Failure};
use setpiece_core::store::Store;
use setpiece_core::store::calls::CallLog;

use setpiece_core::Result;
use tokio::task::JoinHandle;

use backend::Claimed;

/// Calls in flight in one process. Waiting on an endpoint costs little more than a socket.
pub const DEFAULT_CONCURRENCY: u32 = 512;

/// A process's queue, with the workers that do what it claims.
pub struct Workers {
    pub queue: Queue,
    context: Arc<Context>,
    running: JoinHandle<()>,
}

struct Context {
    store: Store,
    sdk: sdk::Client,
}

impl Workers {
    pub async fn start(store: Store, role: Role, work: Work) -> Result<Self> {
        let (queue, claims) = Queue::start(store.clone(), role, work).await?;
        let context = Arc::new(Context {
            store,
            sdk: sdk::Client::default(),
        });
        Ok(Self {
            queue,
            running: tokio::spawn(context.clone().run(claims)),
            context,
        })
    }

    /// Claims no more, and returns once every call in flight has ended.
    pub async fn drain(&mut self) {
        self.queue.stop_claiming();
        if !self.running.is_finished() {
            _ = (&mut self.running).await;
        }
    }

    /// Drains, stores the last outcomes and gives up the lease.
    pub async fn stop(mut self) {
        self.drain().await;
        let salvage = self.queue.close().await;
        futures_util::future::join_all(
            salvage
                .into_iter()
                .map(|salvage| self.context.tear_down_from_memory(salvage)),
        )
        .await;
    }
}

impl Context {
    async fn run(self: Arc<Self>, claims: Claims) {
        let (for_ups, for_downs) = (self.clone(), self);
        let ups = WorkerBuilder::new("scenario-up")
            .backend(Claimed(claims.ups))
            .catch_panic()
            .build(move |claim| for_ups.clone().work_up(claim));
        let downs = WorkerBuilder::new("scenario-down")
            .backend(Claimed(claims.downs))
            .catch_panic()
            .build(move |claim| for_downs.clone().work_down(claim));
        let (ups, downs) = tokio::join!(ups.run().boxed(), downs.run().boxed());
        if let Err(error) = ups.and(downs) {
            tracing::error!(%error, "a worker has stopped");
        }
    }

    /// The last resort of a process that must exit with a reply that the database never got.
    async fn tear_down_from_memory(
        &self,
        Salvage {
            instance,
            deployment,
            reply,
        }: Salvage,
    ) {
        match self
            .send_down(
                &instance,
                &deployment,
                &reply,
                &mut CallLog::new(&self.store, instance.id.key()),
            )
            .await
        {
            Ok(()) => {
                tracing::warn!(instance = %instance.id, "with no database, instance {} was torn down from memory", instance.id)
            }
            Err(failure) => {
                tracing::error!(instance = %instance.id, "instance {} is left at the endpoint: {}", instance.id, failure.message)
            }
        }
    }

    fn fault(&self, instance: &Instance, action: &str, failure: &Failure) -> Fault {
        tracing::info!(instance = %instance.id, code = failure.code, "`{action}` of instance {} failed", instance.id);
        Fault::new(
            &self.store.vault,
            instance.id,
            failure.code,
            &failure.message,
        )
    }
}

/// The outcome of a job whose recipe, reply or deployment could not be read.
fn postponed(claim: &Claim, error: &setpiece_core::Error) -> Outcome {
    tracing::warn!(instance = %claim.instance.id, %error, "a job of instance {} is put off", claim.instance.id);
    Outcome::NotSent {
        delay: if error.is_passing() {
            SECOND
        } else {
            30 * SECOND
        },
        fault: None,
    }
}
