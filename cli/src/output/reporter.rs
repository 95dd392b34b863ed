//! Shows the client's progress and warnings on standard error.

use std::sync::Arc;

use setpiece_client::{Reporter, Waiting};

use super::{print, progress};

struct StandardError;

pub fn reporter() -> Arc<dyn Reporter> {
    Arc::new(StandardError)
}

impl Reporter for StandardError {
    fn note(&self, message: &str) {
        print::note(message);
    }

    fn warn(&self, message: &str) {
        print::warn(message);
    }

    fn start_waiting(&self, activity: &str) -> Waiting {
        Box::new(progress::spinner(activity))
    }
}
