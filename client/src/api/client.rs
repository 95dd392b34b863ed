//! The handle from which calls to the API are made.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::http::{HeaderValue, Method};
use setpiece_common::http::Clients;
use setpiece_core::InstanceId;
use setpiece_core::endpoint::parse_url;
use setpiece_core::settings::variable;
use url::Url;

use super::call::Call;
use super::transport::Transport;
use crate::database::Deadlines;
use crate::error::{Error, Result};
use crate::reporter::Reporter;
use crate::watcher::{Watch, Watcher, WatcherCommand};

/// Makes calls to Setpiece's API, which is on a server or in this process. It is cheap to clone.
///
/// A route is given as the segments of its path after `/v1`, so `client.get(&[&"apps", &name])`
/// is `GET /v1/apps/{name}`.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    base: Url,
    reporter: Arc<dyn Reporter>,
    warnings_given: Arc<Mutex<HashSet<String>>>,
    watcher: Option<Arc<Watcher>>,
    /// Only an embedded service has the built-in endpoint.
    pub(crate) deadlines: Option<Deadlines>,
}

impl Client {
    /// A client for the server in `SETPIECE_URL`, with the token in `SETPIECE_TOKEN`. Returns
    /// `None` if `SETPIECE_URL` is not set.
    pub fn remote_from_env(reporter: Arc<dyn Reporter>) -> Result<Option<Self>> {
        let Some(url) = variable("SETPIECE_URL") else {
            return Ok(None);
        };
        let base = parse_url(&url).map_err(|_| Error::InvalidServerUrl)?;
        let mut authorization = None;
        if let Some(token) = variable("SETPIECE_TOKEN") {
            let value = HeaderValue::try_from(format!("Bearer {token}"));
            authorization = Some(value.map_err(|_| Error::InvalidToken)?);
        }
        let transport = Transport::Remote {
            http: Clients::default().for_url(&base)?.clone(),
            authorization,
        };
        Ok(Some(Self {
            transport,
            base,
            reporter,
            warnings_given: Arc::default(),
            watcher: None,
            deadlines: None,
        }))
    }

    pub(crate) fn embedded(
        router: Router,
        deadlines: Deadlines,
        reporter: Arc<dyn Reporter>,
    ) -> Self {
        Self {
            transport: Transport::Embedded(router),
            base: Url::parse("http://embedded").expect("the URL is a constant"),
            reporter,
            warnings_given: Arc::default(),
            watcher: None,
            deadlines: Some(deadlines),
        }
    }

    /// Has a second process clean up at once if this one is killed. It covers each instance that is
    /// asked for with heartbeats, and all
    /// [`InstanceFiles`](crate::InstanceFiles). The process runs only while there are any.
    pub fn with_watcher(mut self, command: WatcherCommand) -> Self {
        self.watcher = Some(Arc::new(Watcher::new(command)));
        self
    }

    pub(crate) fn watch(&self) -> Watch {
        let Some(watcher) = &self.watcher else {
            return Watch::default();
        };
        watcher.watch().unwrap_or_else(|error| {
            self.reporter.warn(&format!(
                "the process that would clean up after a SIGKILL could not be started: {error}"
            ));
            Watch::default()
        })
    }

    /// Whether the API runs in this process, so that its work stops when this process does.
    pub fn is_embedded(&self) -> bool {
        matches!(self.transport, Transport::Embedded(_))
    }

    pub(crate) fn reporter(&self) -> &dyn Reporter {
        self.reporter.as_ref()
    }

    /// Tells the app's database how long an instance of the built-in endpoint is wanted.
    pub(crate) async fn renew_deadline(&self, id: InstanceId) {
        if let Some(deadlines) = &self.deadlines
            && let Err(error) = deadlines.renew(id).await
        {
            self.warn_once(format!("the deadline of instance {id} could not be renewed, so another run may remove its data: {error}"));
        }
    }

    /// For a warning that each instance of a recipe would give again.
    pub(crate) fn warn_once(&self, warning: String) {
        let mut given = self
            .warnings_given
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if given.insert(warning.clone()) {
            self.reporter.warn(&warning);
        }
    }

    /// Begins a `GET` request for this route.
    pub fn get(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::GET, segments)
    }

    /// Begins a `POST` request for this route.
    pub fn post(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::POST, segments)
    }

    /// Begins a `PUT` request for this route.
    pub fn put(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::PUT, segments)
    }

    /// Begins a `DELETE` request for this route.
    pub fn delete(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::DELETE, segments)
    }

    /// Each segment is escaped, so that a name can never become another route.
    fn call(&self, method: Method, segments: &[&dyn Display]) -> Call<'_> {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1");
            for segment in segments {
                path.push(&quote_dots(segment.to_string()));
            }
        }
        Call::new(&self.transport, self.reporter(), method, url)
    }
}

/// URLs drop a segment of `.` or `..`, after which `deployment rm ..` would name the app's route.
fn quote_dots(segment: String) -> String {
    if matches!(segment.as_str(), "" | "." | "..") {
        format!("'{segment}'")
    } else {
        segment
    }
}
