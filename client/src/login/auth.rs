//! The `auth` object that an endpoint returns with an instance's data.

use serde_json::Value;
use setpiece_common::json::plain;
use setpiece_queue::use_cases::view::Instance;

use crate::instance::parse_part;

/// What it takes to act as an instance's user: the cookies and headers that the endpoint returned.
pub struct Login {
    pub(super) auth: Value,
}

impl Login {
    /// Reads the login of an instance. It is empty if the endpoint returned none.
    pub fn of(instance: &Instance) -> Self {
        Self {
            auth: parse_part(&instance.auth),
        }
    }

    /// The name and value of each header to send, such as `Authorization`.
    pub fn headers(&self) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        if let Some(headers) = self.auth["headers"].as_object() {
            for (name, value) in headers {
                pairs.push((name.clone(), plain(value)));
            }
        }
        pairs
    }

    /// The name and value of each cookie to send.
    pub fn cookies(&self) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        for cookie in self.cookie_objects() {
            pairs.push((plain(&cookie["name"]), plain(&cookie["value"])));
        }
        pairs
    }

    /// The value of a `Cookie` header that holds all the cookies, or `None` if there are none.
    pub fn cookie_header(&self) -> Option<String> {
        setpiece_common::http::cookie_header(None, &self.cookies())
    }

    /// The cookies with all their attributes. One that lacks a name or a value is left out.
    pub(super) fn cookie_objects(&self) -> Vec<&Value> {
        let Some(cookies) = self.auth["cookies"].as_array() else {
            return Vec::new();
        };
        cookies
            .iter()
            .filter(|cookie| cookie["name"].is_string() && !cookie["value"].is_null())
            .collect()
    }
}
