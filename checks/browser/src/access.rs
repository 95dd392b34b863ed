//! What a tab may reach.

use url::{Position, Url};

use crate::sign_out::is_sign_out;

/// A proxy that cannot be reached, since the browser is told that its name does not exist. All traffic
/// that is not allowed is sent to it, which also stops WebSockets, workers and prefetches.
pub(crate) const DEAD_PROXY: &str = "blocked.invalid";

#[derive(Clone)]
pub struct Access {
    /// Pages come from this URL's origin alone, and the login goes there alone.
    pub app: Url,
    /// The app's own address, if `app` is a proxy for it. Requests for it are redirected to `app`.
    pub behind_proxy: Option<Url>,
    /// Other origins that pages may load scripts, styles and data from.
    pub other_origins: Vec<Url>,
    /// If this is set, no form is sent, and no address is loaded that signs out or has one of these texts in it.
    pub read_only_skips: Option<Vec<String>>,
}

impl Access {
    /// The addresses that are reached directly, and not through the dead proxy, in Chromium's syntax.
    pub(crate) fn proxy_bypass_list(&self) -> String {
        // Without this rule, every port on loopback would be reached directly.
        let mut rules = vec!["<-loopback>".to_owned()];
        for url in self.other_origins.iter().chain([&self.app]) {
            let host = url.host_str().unwrap_or_default();
            let port = url.port_or_known_default().unwrap_or_default();
            let scheme = url.scheme();
            rules.push(format!("{scheme}://{host}:{port}"));
            rules.push(format!("{}://{host}:{port}", scheme.replace("http", "ws")));
        }
        rules.join(";")
    }

    pub(crate) fn is_app(&self, url: &Url) -> bool {
        url.origin() == self.app.origin()
    }

    pub(crate) fn is_other_origin(&self, url: &Url) -> bool {
        let mut allowed = self.other_origins.iter();
        allowed.any(|other| other.origin() == url.origin())
    }

    /// Where the proxy serves this address, if it is one of the app's own.
    pub(crate) fn through_proxy(&self, url: &Url) -> Option<Url> {
        if url.origin() != self.behind_proxy.as_ref()?.origin() {
            return None;
        }
        let proxy = &self.app[..Position::BeforePath];
        Url::parse(&format!("{proxy}{}", &url[Position::BeforePath..])).ok()
    }

    /// Why a tab that only reads must not load this address.
    pub(crate) fn reason_to_avoid(&self, url: &Url) -> Option<&'static str> {
        let avoided = self.read_only_skips.as_ref()?;
        let path = &url[Position::BeforePath..];
        if is_sign_out(path) {
            return Some("it signs out");
        }
        if avoided.iter().any(|text| path.contains(text)) {
            return Some("`--skip` names it");
        }
        None
    }

    /// An address as it is shown: from its path on if it is the app's, and otherwise whole.
    pub fn shown(&self, address: &str) -> String {
        match Url::parse(address) {
            Ok(url) if self.is_app(&url) || self.through_proxy(&url).is_some() => {
                url[Position::BeforePath..].to_owned()
            }
            _ => address.to_owned(),
        }
    }
}
