//! Who requests are sent as.

use setpiece_common::http::cookie_header;
use setpiece_common::json;
use setpiece_common::redact::Redactor;

use crate::scope::Scope;

/// Someone's login, and what is known about their data.
#[derive(Debug, Default, Clone, serde::Serialize, serde::Deserialize)]
pub struct Actor {
    pub headers: Vec<(String, String)>,
    pub cookies: Vec<(String, String)>,
    /// What a browser is to have in the local storage of the app's origin.
    #[serde(default)]
    pub local_storage: Vec<(String, String)>,
    /// For tokens: `records`, `refs`, `auth`, `testRunId` and the resolved variables.
    pub values: Scope,
}

impl Actor {
    /// Tells `redactor` each of the actor's credentials, so that it masks them wherever they show.
    pub fn register_secrets(&self, redactor: &mut Redactor) {
        for (_, value) in self
            .headers
            .iter()
            .chain(&self.cookies)
            .chain(&self.local_storage)
        {
            redactor.learn_text(value);
        }
        redactor.learn(json::text(&self.values).as_bytes());
    }
}

/// The headers of a login, with all its cookies in one `Cookie` header at the end.
pub fn login_headers(
    headers: &[(String, String)],
    cookies: &[(String, String)],
) -> Vec<(String, String)> {
    let mut merged = Vec::new();
    let mut given_cookies = None;
    for (name, value) in headers {
        if name.eq_ignore_ascii_case("cookie") {
            given_cookies = Some(value.as_str());
        } else {
            merged.push((name.clone(), value.clone()));
        }
    }
    if let Some(value) = cookie_header(given_cookies, cookies) {
        merged.push(("cookie".into(), value));
    }
    merged
}
