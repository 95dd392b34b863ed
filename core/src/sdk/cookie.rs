//! A cookie as an endpoint describes it, and as Playwright needs it.

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Host, Url};

use crate::json::plain;

/// Playwright's `expires` for a cookie that lasts as long as the browser is open.
const SESSION_COOKIE: i64 = -1;
/// The end of the year 9999, in seconds since 1970. Playwright refuses anything later.
const LAST_SECOND: f64 = 253_402_300_799.0;

/// A cookie with each attribute that Playwright's `storageState` requires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// With a dot in front, it also goes to the hosts under this one.
    pub domain: String,
    path: String,
    expires: i64,
    http_only: bool,
    secure: bool,
    same_site: String,
}

impl Cookie {
    /// Reads an item of `auth.cookies`, unless it lacks a name or a value. `app` is where the
    /// browser goes, and `issued_at` is in seconds since 1970.
    pub fn from_description(cookie: &Value, app: &Url, issued_at: i64) -> Option<Self> {
        let name = cookie["name"].as_str()?;
        if cookie["value"].is_null() {
            return None;
        }
        let same_site = same_site(cookie);
        // Browsers drop these unless they are secure.
        let must_be_secure =
            same_site == "None" || name.starts_with("__Secure-") || name.starts_with("__Host-");
        let expires = match cookie["maxAge"].as_f64() {
            Some(seconds) if seconds > 0.0 => (issued_at as f64 + seconds).min(LAST_SECOND) as i64,
            // Java's frameworks write -1 for a cookie that has no age of its own.
            _ => seconds_since_1970(&cookie["expires"]).unwrap_or(SESSION_COOKIE),
        };
        Some(Self {
            name: name.to_owned(),
            value: plain(&cookie["value"]),
            domain: domain(cookie, app),
            path: attribute(cookie, "path").unwrap_or("/").to_owned(),
            expires,
            http_only: cookie["httpOnly"] == true,
            secure: cookie["secure"] == true || must_be_secure,
            same_site: same_site.to_owned(),
        })
    }
}

/// An attribute that is empty counts as missing.
fn attribute<'a>(cookie: &'a Value, name: &str) -> Option<&'a str> {
    cookie[name].as_str().filter(|text| !text.is_empty())
}

/// The cookie's own domain, or else the host of its URL, or else the app's host.
fn domain(cookie: &Value, app: &Url) -> String {
    let Some(domain) = attribute(cookie, "domain") else {
        let own_url = attribute(cookie, "url").and_then(|url| Url::parse(url).ok());
        let host = own_url.as_ref().unwrap_or(app).host_str();
        return host.unwrap_or_default().to_owned();
    };
    // In HTTP a domain covers the hosts under it, but to Playwright only with a dot in front.
    let dotted = format!(".{}", domain.to_ascii_lowercase());
    match app.host() {
        Some(Host::Domain(host)) if host.ends_with(&dotted) => dotted,
        _ => domain.to_owned(),
    }
}

fn same_site(cookie: &Value) -> &'static str {
    let given = attribute(cookie, "sameSite").unwrap_or_default();
    match given.to_ascii_lowercase().as_str() {
        "strict" => "Strict",
        "none" => "None",
        _ => "Lax",
    }
}

/// Reads a time that is given in seconds, in JavaScript's milliseconds, or as a date.
fn seconds_since_1970(time: &Value) -> Option<i64> {
    if let Some(text) = time.as_str() {
        let date = DateTime::parse_from_rfc3339(text)
            .or_else(|_| DateTime::parse_from_rfc2822(text))
            .ok()?;
        return Some(date.timestamp());
    }
    let number = time.as_f64()?;
    if number <= 0.0 {
        return None;
    }
    let is_milliseconds = number > LAST_SECOND;
    let seconds = if is_milliseconds {
        number / 1_000.0
    } else {
        number
    };
    Some(seconds.min(LAST_SECOND) as i64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn convert(mut cookie: Value) -> Value {
        cookie["name"] = "sid".into();
        cookie["value"] = 7.into();
        let app = "https://shop.example.test/".parse().unwrap();
        json!(Cookie::from_description(&cookie, &app, 1_000))
    }

    #[test]
    fn a_cookie_gets_what_playwright_requires() {
        assert_eq!(
            convert(json!({"sameSite": "none", "maxAge": 60, "expires": 5, "httpOnly": true})),
            json!({"name": "sid", "value": "7", "domain": "shop.example.test", "path": "/", "expires": 1_060, "httpOnly": true, "secure": true, "sameSite": "None"})
        );
        for (given, domain) in [
            (json!({"url": "http://other.test/x"}), "other.test"),
            (json!({"domain": "Example.test"}), ".example.test"),
            (json!({"domain": ".example.test"}), ".example.test"),
            (json!({"domain": "shop.example.test"}), "shop.example.test"),
        ] {
            assert_eq!(convert(given)["domain"], domain);
        }
        for expires in [
            json!(1_800_000_000),
            json!(1_800_000_000_000_i64),
            json!("2027-01-15T08:00:00.000Z"),
            json!("Fri, 15 Jan 2027 08:00:00 GMT"),
        ] {
            assert_eq!(
                convert(json!({"expires": expires}))["expires"],
                1_800_000_000
            );
        }
        assert_eq!(convert(json!({"maxAge": -1}))["expires"], -1);
    }
}
