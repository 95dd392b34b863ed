//! What all requests share.

use std::sync::Arc;

use setpiece_queue::use_cases::Service;
use tokio_util::sync::CancellationToken;

pub struct Api {
    pub service: Arc<Service>,
    /// Cancelled once the process has been told to stop.
    pub stopping: CancellationToken,
}
