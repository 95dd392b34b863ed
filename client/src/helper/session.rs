//! The instances of one test process, from its first test to its last.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::value::RawValue;
use setpiece_core::InstanceId;
use setpiece_core::settings::variable;
use setpiece_queue::use_cases::view::Subject;

use super::prepared::Prepared;
use super::protocol::{LoginData, Report, Up, Wanted};
use super::spare::{Spare, take_for_test};
use super::teardowns::{NoInterrupt, Teardowns};
use super::{keep, subject};
use crate::acquire::acquire;
use crate::api::Client;
use crate::error::{Error, Result};
use crate::lifetime::keep_for_debugging;
use crate::login::Logins;
use crate::project::Project;
use crate::request::Source;
use crate::residue::ResidueCheck;
use crate::watcher::Watch;

/// Makes instances for the tests of one process, and sees to it that they are removed.
pub struct Session {
    client: Client,
    source: Source,
    logins: Logins,
    subject: Subject,
    keep_on_failure: Option<Duration>,
    /// `None` leaves it to the number of the runner's workers.
    look_ahead: Cell<Option<bool>>,
    in_use: RefCell<HashMap<InstanceId, InUse>>,
    spare: RefCell<Option<Spare>>,
    teardowns: Teardowns,
    residue_check: Option<ResidueCheck>,
    /// This keeps one watcher process running, in place of a new one for each instance.
    _watch: Watch,
}

struct InUse {
    prepared: Rc<Prepared>,
    /// The next test need not wait until this one's data is gone.
    looks_ahead: bool,
}

impl Session {
    /// Begins a session, before its first instance. `local_id` names a run outside CI.
    pub async fn start(
        client: &Client,
        project: &Project,
        source: Source,
        local_id: &str,
    ) -> Result<Self, String> {
        let residue_check = ResidueCheck::start(&source).await;
        Ok(Self {
            client: client.clone(),
            source,
            residue_check: residue_check.map_err(|error| error.to_string())?,
            logins: Logins::of(project, None).map_err(|error| error.to_string())?,
            subject: subject::of_run(variable, local_id)?,
            keep_on_failure: keep::keep_on_failure()?,
            look_ahead: Cell::new(project.look_ahead()),
            in_use: RefCell::default(),
            spare: RefCell::default(),
            teardowns: Teardowns::new(client),
            _watch: client.watch(),
        })
    }

    /// Ends the session: removes all that it holds, and reports the data that is still there.
    pub(super) async fn finish(&self) -> Report {
        if let Some(spare) = self.spare.take() {
            self.teardowns.discard(spare);
        }
        for (_, in_use) in self.in_use.take() {
            self.teardowns.start(in_use.prepared);
        }
        let failures = self.teardowns.finish().await;
        Report {
            notes: self.residue().await.into_iter().collect(),
            failures,
        }
    }

    /// Names the rows that the tests have left in the app's database, if there are any.
    async fn residue(&self) -> Option<String> {
        let check = self.residue_check.as_ref()?;
        match check.finish_if_last(&self.client, &self.subject).await {
            Ok(Some(residue)) if !residue.is_empty() => Some(residue.to_string()),
            Ok(_) => None,
            Err(error) => Some(format!("The residue could not be checked: {error}")),
        }
    }

    /// No test is going to follow those that have asked already.
    pub(super) fn stop_looking_ahead(&self) {
        self.look_ahead.set(Some(false));
    }

    pub(super) async fn up(self: &Rc<Self>, up: Up) -> Result<Box<RawValue>, String> {
        let prepared = self.take_spare_or_make(&up).await;
        let prepared = Rc::new(prepared.map_err(|error| error.to_string())?);
        let (id, data) = (prepared.id(), prepared.data());
        let in_use = InUse {
            prepared,
            looks_ahead: self.looks_ahead(&up),
        };
        self.in_use.borrow_mut().insert(id, in_use);
        Ok(data)
    }

    pub(super) async fn log_in(
        &self,
        id: InstanceId,
        alias: Option<String>,
    ) -> Result<LoginData, String> {
        let prepared = match self.in_use.borrow().get(&id) {
            Some(in_use) => in_use.prepared.clone(),
            None => return Err(format!("instance {id} has been torn down")),
        };
        let logging_in = prepared.log_in(&self.client, &self.logins, alias);
        logging_in.await.map_err(|error| error.to_string())
    }

    /// It is no error to give an instance back twice.
    pub(super) async fn down(&self, id: InstanceId, has_failed: bool) -> Report {
        let mut report = Report::default();
        let Some(in_use) = self.in_use.borrow_mut().remove(&id) else {
            return report;
        };
        if has_failed && let Some(ttl) = self.keep_on_failure {
            match keep_for_debugging(&self.client, id, ttl).await {
                Ok(note) => {
                    report.notes.push(note);
                    return report;
                }
                Err(error) => {
                    let note = format!("The data of instance {id} could not be kept: {error}");
                    report.notes.push(note);
                }
            }
        }
        if in_use.looks_ahead {
            self.teardowns.start(in_use.prepared);
        } else {
            report.failures.extend(self.teardowns.remove(id).await);
        }
        report
    }

    /// Only an `up` that has succeeded leads to a new spare, so a broken recipe does not leak twice.
    async fn take_spare_or_make(self: &Rc<Self>, up: &Up) -> Result<Prepared> {
        let test = up.test.as_deref().and_then(subject::label);
        let Some(spare) = self.spare_for(&up.wanted).await? else {
            let prepared = self.make(&up.wanted, test).await?;
            self.start_spare(up);
            return Ok(prepared);
        };
        // The next one is started first, so that it comes up while this one is being named.
        self.start_spare(up);
        if take_for_test(&self.client, &spare, test.clone()).await {
            return Ok(spare);
        }
        self.teardowns.start(Rc::new(spare));
        self.make(&up.wanted, test).await
    }

    /// Waits for the spare, if there is one and it is what is wanted.
    async fn spare_for(&self, wanted: &Wanted) -> Result<Option<Prepared>> {
        let Some(spare) = self.spare.take() else {
            return Ok(None);
        };
        if spare.wanted != *wanted {
            self.teardowns.discard(spare);
            return Ok(None);
        }
        match spare.outcome().await {
            Ok(prepared) => Ok(Some(prepared)),
            // This was the test's own `up`, sent early. A second one could leave rows again.
            Err(error @ Error::NotUp { .. }) => Err(error),
            // Nothing was left, and the cause may have passed, as a full `--max-live` does.
            Err(_) => Ok(None),
        }
    }

    fn looks_ahead(&self, up: &Up) -> bool {
        match &up.suite {
            Some(suite) => self.look_ahead.get().unwrap_or(suite.workers > 1),
            None => false,
        }
    }

    fn start_spare(self: &Rc<Self>, up: &Up) {
        let next = up.suite.as_ref().and_then(|suite| suite.next.clone());
        let Some(wanted) = next.filter(|_| self.looks_ahead(up)) else {
            return;
        };
        let session = self.clone();
        let spare = Spare::start(
            wanted.clone(),
            async move { session.make(&wanted, None).await },
        );
        if let Some(earlier) = self.spare.replace(Some(spare)) {
            self.teardowns.discard(earlier);
        }
    }

    /// Brings an instance up, and makes its default login.
    async fn make(&self, wanted: &Wanted, test: Option<String>) -> Result<Prepared> {
        let mut request = self.source.request(&wanted.scenario, wanted.overrides())?;
        request.body.heartbeat = true;
        request.body.subject = Some(Subject {
            test,
            ..self.subject.clone()
        });
        let acquired = acquire(&self.client, &request, &mut NoInterrupt).await?;
        let acquired = acquired.expect("only an interrupt gives no instance");
        acquired.ensure_up()?;

        let prepared = Prepared::new(acquired, &self.logins);
        if let Err(error) = prepared.log_in(&self.client, &self.logins, None).await {
            self.teardowns.remove(prepared.id()).await;
            return Err(error);
        }
        Ok(prepared)
    }
}
