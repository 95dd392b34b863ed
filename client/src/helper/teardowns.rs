//! Removing a session's instances, and remembering those whose data is still there.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use setpiece_core::InstanceId;
use setpiece_queue::use_cases::view::Instance;
use tokio_util::task::TaskTracker;

use super::prepared::Prepared;
use super::spare::Spare;
use crate::api::Client;
use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::release::{release, teardown_failure};

#[derive(Clone)]
pub struct Teardowns {
    client: Client,
    in_background: TaskTracker,
    not_removed: Rc<RefCell<Vec<InstanceId>>>,
    /// The errors of the spares that may have left rows, and that no test has been told of.
    failed_spares: Rc<RefCell<Vec<String>>>,
}

impl Teardowns {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            in_background: TaskTracker::new(),
            not_removed: Rc::default(),
            failed_spares: Rc::default(),
        }
    }

    /// Waits until an instance's data is gone, or returns why it is not.
    pub async fn remove(&self, id: InstanceId) -> Option<String> {
        if release(&self.client, id, &mut NoInterrupt).await {
            return None;
        }
        self.not_removed.borrow_mut().push(id);
        self.failure(id).await
    }

    /// Removes an instance's data in the background. The watcher covers it until then.
    pub fn start(&self, prepared: Rc<Prepared>) {
        let teardowns = self.clone();
        self.in_background.spawn_local(async move {
            teardowns.remove(prepared.id()).await;
            drop(prepared);
        });
    }

    /// Removes a spare that no test wants, once it is up.
    pub fn discard(&self, spare: Spare) {
        let teardowns = self.clone();
        self.in_background.spawn_local(async move {
            match spare.outcome().await {
                Ok(prepared) => teardowns.start(Rc::new(prepared)),
                Err(
                    error @ Error::NotUp {
                        may_have_left_rows: true,
                        ..
                    },
                ) => teardowns.failed_spares.borrow_mut().push(error.to_string()),
                Err(_) => {}
            }
        });
    }

    /// Waits for all teardowns, and returns a message for each instance whose data is not gone.
    pub async fn finish(&self) -> Vec<String> {
        self.in_background.close();
        self.in_background.wait().await;
        let mut failures = self.failed_spares.take();
        // The queue tries a failed teardown again, so it may have succeeded since.
        for id in self.not_removed.take() {
            failures.extend(self.failure(id).await);
        }
        failures
    }

    async fn failure(&self, id: InstanceId) -> Option<String> {
        let reading = self.client.get(&[&"instances", &id]);
        match reading.retry_for(Duration::ZERO).value::<Instance>().await {
            Ok(instance) => teardown_failure(&instance),
            Err(error) => Some(format!(
                "the data of instance {id} may still be there: {error}"
            )),
        }
    }
}

/// A helper's work is never interrupted. It can outlive its test process, so no one has to wait for it.
pub struct NoInterrupt;

impl Interrupt for NoInterrupt {
    async fn requested(&mut self) {
        std::future::pending().await
    }

    fn was_requested(&self) -> bool {
        false
    }
}
