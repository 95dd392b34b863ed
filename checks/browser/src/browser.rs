//! One running browser.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use chromiumoxide_cdp::cdp::browser_protocol::browser::GetVersionParams;
use setpiece_checks::http::Actor;

use crate::access::Access;
use crate::connection::{Session, lock};
use crate::error::BrowserError;
use crate::guard::Guard;
use crate::process::{Process, find_program};
use crate::tab::Tab;

/// It ends when it is dropped.
pub struct Browser {
    session: Session,
    blocked_origins: Arc<Mutex<BTreeSet<String>>>,
    _process: Process,
}

impl Browser {
    /// Starts the program that `SETPIECE_BROWSER` names, or else the first one on the path.
    pub async fn start() -> Result<Self, BrowserError> {
        let program = find_program()?;
        let (process, socket) = Process::start(&program)?;
        let session = Session::connect(socket)?;
        if session.call(GetVersionParams {}).await.is_err() {
            let log = process.end_of_log();
            return Err(BrowserError::NotStarted { program, log });
        }
        Ok(Self {
            session,
            blocked_origins: Arc::default(),
            _process: process,
        })
    }

    /// Opens an empty tab that is logged in as `actor`, and shares nothing with any other.
    pub async fn open(&self, access: Access, actor: &Actor) -> Result<Tab, BrowserError> {
        let guard = Guard::new(access, actor, self.blocked_origins.clone());
        Tab::open(&self.session, guard, actor).await
    }

    /// The origins that pages have tried to load something from, and were kept from.
    pub fn blocked_origins(&self) -> Vec<String> {
        lock(&self.blocked_origins).iter().cloned().collect()
    }
}
