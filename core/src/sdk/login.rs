//! What it takes to act as one user of the app.

use serde::Serialize;
use serde_json::{Value, json};
use setpiece_common::http::cookie_header;
use url::Url;

use super::cookie::Cookie;
use crate::json::plain;

/// A user's cookies, headers and local storage.
#[derive(Debug, Clone, Default)]
pub struct Login {
    /// The cookies, with those of a `Cookie` header among them.
    pub cookies: Vec<Cookie>,
    /// The name and value of each other header to send, such as `Authorization`.
    pub headers: Vec<(String, String)>,
    /// Local storage by origin, as Playwright lists it.
    origins: Vec<Value>,
}

impl Login {
    /// Reads the `auth` that an endpoint returned. `app` is where the login is going to be used,
    /// and `issued_at` is in seconds since 1970.
    pub fn from_auth(auth: &Value, app: &Url, issued_at: i64) -> Self {
        let mut login = Self::default();
        let mut add_cookie = |described: &Value| {
            login
                .cookies
                .extend(Cookie::from_description(described, app, issued_at));
        };
        let described = auth["cookies"].as_array().map_or(&[][..], Vec::as_slice);
        for (name, value) in auth["headers"].as_object().into_iter().flatten() {
            if !name.eq_ignore_ascii_case("cookie") {
                login.headers.push((name.clone(), plain(value)));
                continue;
            }
            for pair in cookie::Cookie::split_parse(plain(value)).flatten() {
                if !described.iter().any(|cookie| cookie["name"] == pair.name()) {
                    add_cookie(&json!({ "name": pair.name(), "value": pair.value() }));
                }
            }
        }
        for cookie in described {
            add_cookie(cookie);
        }
        login.origins = auth["origins"].as_array().cloned().unwrap_or_default();
        login
    }

    /// Whether there is nothing in it to tell a user by.
    pub fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.headers.is_empty() && self.origins.is_empty()
    }

    /// The name and value of each cookie.
    pub fn cookie_pairs(&self) -> Vec<(String, String)> {
        let pair = |cookie: &Cookie| (cookie.name.clone(), cookie.value.clone());
        self.cookies.iter().map(pair).collect()
    }

    /// The value of a `Cookie` header that holds all the cookies, or `None` if there are none.
    pub fn cookie_header(&self) -> Option<String> {
        cookie_header(None, &self.cookie_pairs())
    }

    /// The name and value of each item in the local storage of this URL's origin.
    pub fn local_storage(&self, app: &Url) -> Vec<(String, String)> {
        let mut items = Vec::new();
        for origin in &self.origins {
            if origin["origin"] == app.origin().ascii_serialization() {
                for item in origin["localStorage"].as_array().into_iter().flatten() {
                    items.push((plain(&item["name"]), plain(&item["value"])));
                }
            }
        }
        items
    }

    /// What Playwright takes as `storageState`. It has no place for the headers.
    pub fn storage_state(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct StorageState<'a> {
            cookies: &'a [Cookie],
            origins: &'a [Value],
        }
        StorageState {
            cookies: &self.cookies,
            origins: &self.origins,
        }
    }
}
