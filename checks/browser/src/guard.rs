//! The browser pauses each request of a tab. This lets it go on with the login, or stops it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    ContinueRequestParams, FailRequestParams, FulfillRequestParams, HeaderEntry,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use serde_json::Value;
use setpiece_checks::http::Actor;
use setpiece_common::json::plain;
use url::Url;

use crate::access::Access;
use crate::connection::{Session, lock};

/// The guard answers this path itself, so that a tab can be at the app's origin before the app is called.
pub(crate) const EMPTY_PAGE: &str = "/.setpiece-empty-page";

pub(crate) struct Guard {
    pub access: Access,
    login_headers: Vec<(String, String)>,
    blocked_origins: Arc<Mutex<BTreeSet<String>>>,
}

enum Decision {
    SendWithLogin,
    Send,
    Answer(i64, HeaderEntry),
    Stop(String),
}

impl Guard {
    pub fn new(
        access: Access,
        actor: &Actor,
        blocked_origins: Arc<Mutex<BTreeSet<String>>>,
    ) -> Self {
        // The browser keeps the cookies itself.
        let mut login_headers = actor.headers.clone();
        login_headers.retain(|(name, _)| !name.eq_ignore_ascii_case("cookie"));
        Self {
            access,
            login_headers,
            blocked_origins,
        }
    }

    /// Acts on a `Fetch.requestPaused` event. If it stops the tab from going to a page, it says why.
    pub fn handle(&self, session: &Session, paused: &Value, main_frame: &str) -> Option<String> {
        let id = plain(&paused["requestId"]);
        let is_page = paused["resourceType"] == "Document" && paused["frameId"] == main_frame;
        match self.decide(paused, is_page) {
            Decision::SendWithLogin => {
                let mut command = ContinueRequestParams::new(id);
                command.headers = Some(self.with_login(&paused["request"]["headers"]));
                session.send(command);
            }
            Decision::Send => {
                session.send(ContinueRequestParams::new(id));
            }
            Decision::Answer(status, header) => {
                let mut command = FulfillRequestParams::new(id, status);
                command.response_headers = Some(vec![header]);
                command.body = Some(String::new().into());
                session.send(command);
            }
            Decision::Stop(reason) => {
                // With any other reason, the browser would replace the page with an error page.
                session.send(FailRequestParams::new(id, ErrorReason::Aborted));
                return is_page.then_some(reason);
            }
        }
        None
    }

    fn decide(&self, paused: &Value, is_page: bool) -> Decision {
        let Ok(url) = Url::parse(&plain(&paused["request"]["url"])) else {
            return Decision::Stop("the address cannot be read".into());
        };
        if let Some(reason) = self.harm(paused, &url) {
            return Decision::Stop(reason.into());
        }
        if self.access.is_app(&url) {
            if url.path() == EMPTY_PAGE {
                return Decision::Answer(200, HeaderEntry::new("content-type", "text/html"));
            }
            if self.login_headers.is_empty() {
                return Decision::Send;
            }
            return Decision::SendWithLogin;
        }
        if let Some(proxied) = self.access.through_proxy(&url) {
            return Decision::Answer(307, HeaderEntry::new("location", proxied));
        }
        let origin = url.origin().ascii_serialization();
        if is_page {
            return Decision::Stop(format!("it leads to {origin}, which is outside the app"));
        }
        if self.access.is_other_origin(&url) {
            return Decision::Send;
        }
        lock(&self.blocked_origins).insert(origin.clone());
        Decision::Stop(origin)
    }

    /// Why a tab that only reads must not make this request, which a redirect or a script may have asked for.
    fn harm(&self, paused: &Value, url: &Url) -> Option<&'static str> {
        self.access.read_only_skips.as_ref()?;
        match paused["resourceType"].as_str() {
            Some("Document") if paused["request"]["method"] != "GET" => Some("it sends a form"),
            // A file such as `logout-button.js` signs nobody out.
            Some("Script" | "Stylesheet") => None,
            _ => self.access.reason_to_avoid(url),
        }
    }

    /// A header that the page has set itself stays, since the user may have logged in as someone else.
    fn with_login(&self, own: &Value) -> Vec<HeaderEntry> {
        let mut headers = Vec::new();
        for (name, value) in own.as_object().into_iter().flatten() {
            headers.push(HeaderEntry::new(name, plain(value)));
        }
        for (name, value) in &self.login_headers {
            if !headers.iter().any(|it| it.name.eq_ignore_ascii_case(name)) {
                headers.push(HeaderEntry::new(name, value));
            }
        }
        headers
    }
}
