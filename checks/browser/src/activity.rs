//! What a tab is doing, as its events tell it.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;
use setpiece_common::json::plain;

use crate::connection::Event;

/// A page counts as settled once it has made no request for this long.
pub(crate) const QUIET_TIME: Duration = Duration::from_millis(150);
/// A page that polls never gets quiet, so its scripts' requests are waited for no longer than this.
const REQUEST_TIME: Duration = Duration::from_secs(5);

/// What has come of one action, beside the page's new content.
#[derive(Debug, Default)]
pub struct Effects {
    /// The status of the page that was loaded, if one was.
    pub status: Option<u16>,
    /// Why a page was not loaded.
    pub error: Option<String>,
    /// The texts of alerts and confirmations, which were all accepted.
    pub dialogs: Vec<String>,
    /// The names of the files that the app offered. They are not saved.
    pub downloads: Vec<String>,
    pub api_calls: Vec<ApiCall>,
    /// Whether the page is still waiting for an answer.
    pub is_waiting: bool,
}

/// A request that a page's script has made.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ApiCall {
    pub method: String,
    pub url: String,
    /// `None` if no answer came.
    pub status: Option<u16>,
}

pub(crate) struct Activity {
    pub main_frame: String,
    pub url: String,
    /// It goes up with each new page.
    pub page_number: u64,
    /// The page's status. It is `None` for the browser's own empty page and error pages.
    pub status: Option<u16>,
    /// The file field whose chooser has just been opened.
    pub file_chooser: Option<i64>,
    pub effects: Effects,
    is_loading: bool,
    /// The status of an answer that may become the next page.
    next_status: Option<u16>,
    page_request: String,
    open_requests: HashSet<String>,
    /// For each request of a script, its position in `effects.api_calls`.
    api_calls: HashMap<String, usize>,
    last_request: Instant,
    waiting_since: Instant,
}

impl Activity {
    pub fn new(main_frame: String) -> Self {
        Self {
            main_frame,
            url: "about:blank".into(),
            page_number: 0,
            status: None,
            file_chooser: None,
            effects: Effects::default(),
            is_loading: false,
            next_status: None,
            page_request: String::new(),
            open_requests: HashSet::new(),
            api_calls: HashMap::new(),
            last_request: Instant::now(),
            waiting_since: Instant::now(),
        }
    }

    /// Requests that are older than an action are not waited for.
    pub fn forget_requests(&mut self) {
        self.open_requests.clear();
    }

    pub fn start_waiting(&mut self) {
        self.waiting_since = Instant::now();
    }

    pub fn is_settled(&self) -> bool {
        let is_quiet = self.open_requests.is_empty() && self.last_request.elapsed() >= QUIET_TIME;
        !self.is_loading && (is_quiet || self.waiting_since.elapsed() >= REQUEST_TIME)
    }

    pub fn take_effects(&mut self) -> Effects {
        self.api_calls.clear();
        self.effects.is_waiting = !self.open_requests.is_empty();
        std::mem::take(&mut self.effects)
    }

    pub fn apply(&mut self, Event { method, params }: &Event) {
        let is_main_frame = params["frameId"] == self.main_frame;
        match method.as_str() {
            "Page.frameStartedLoading" if is_main_frame => self.is_loading = true,
            "Page.frameStoppedLoading" if is_main_frame => {
                self.is_loading = false;
                self.last_request = Instant::now();
                self.start_waiting();
            }
            "Page.frameNavigated" if params["frame"]["id"] == self.main_frame => {
                self.page_replaced(&params["frame"]);
            }
            "Page.navigatedWithinDocument" if is_main_frame => self.url = plain(&params["url"]),
            "Page.javascriptDialogOpening" if params["message"] != "" => {
                self.effects.dialogs.push(plain(&params["message"]));
            }
            "Page.downloadWillBegin" => {
                let name = plain(&params["suggestedFilename"]);
                self.effects.downloads.push(name);
            }
            "Page.fileChooserOpened" => self.file_chooser = params["backendNodeId"].as_i64(),
            "Network.requestWillBeSent" => self.request_started(params, is_main_frame),
            "Network.webSocketCreated" => self.add_api_call(params, "GET", &params["url"]),
            "Network.responseReceived" | "Network.webSocketHandshakeResponseReceived" => {
                self.request_answered(params);
            }
            "Network.loadingFinished" | "Network.loadingFailed" => self.request_ended(params),
            _ => {}
        }
    }

    fn page_replaced(&mut self, frame: &Value) {
        self.page_number += 1;
        self.forget_requests();
        self.effects.status = self.next_status.take();
        // The browser shows a page of its own for no answer, and for an error with no body.
        if let Some(url) = frame["unreachableUrl"].as_str() {
            self.url = url.to_owned();
            self.status = None;
        } else {
            let fragment = frame["urlFragment"].as_str().unwrap_or_default();
            self.url = plain(&frame["url"]) + fragment;
            self.status = self.effects.status;
        }
    }

    fn request_started(&mut self, params: &Value, is_main_frame: bool) {
        let id = plain(&params["requestId"]);
        let request = &params["request"];
        match params["type"].as_str() {
            Some("Document") if is_main_frame => {
                self.page_request = id.clone();
                self.next_status = None;
            }
            Some("XHR" | "Fetch" | "EventSource") => {
                self.add_api_call(params, &plain(&request["method"]), &request["url"]);
            }
            // A worker's script has no loader, and its end is not reported to the page.
            Some("Document" | "Script" | "Stylesheet") if params["loaderId"] != "" => {}
            _ => return,
        }
        self.open_requests.insert(id);
        self.last_request = Instant::now();
    }

    fn add_api_call(&mut self, params: &Value, method: &str, url: &Value) {
        let calls = &mut self.effects.api_calls;
        self.api_calls
            .insert(plain(&params["requestId"]), calls.len());
        calls.push(ApiCall {
            method: method.to_owned(),
            url: plain(url),
            status: None,
        });
    }

    fn request_answered(&mut self, params: &Value) {
        let id = plain(&params["requestId"]);
        let response = &params["response"];
        let status = response["status"].as_u64().map(|status| status as u16);
        if id == self.page_request {
            self.next_status = status;
        }
        if let Some(&position) = self.api_calls.get(&id) {
            self.effects.api_calls[position].status = status;
        }
        // A stream of events has no end to wait for.
        if response["mimeType"] == "text/event-stream" {
            self.request_ended(params);
        }
    }

    fn request_ended(&mut self, params: &Value) {
        let id = plain(&params["requestId"]);
        // A download is aborted too, and so is a request that the guard has stopped.
        if id == self.page_request
            && let Some(error) = params["errorText"].as_str()
            && error != "net::ERR_ABORTED"
        {
            self.effects.error = Some(format!("the page did not load ({error})"));
        }
        if self.open_requests.remove(&id) {
            self.last_request = Instant::now();
        }
    }
}
