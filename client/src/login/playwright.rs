//! An instance's login as Playwright's `storageState`.

use chrono::DateTime;
use serde_json::{Value, json};
use setpiece_common::json::plain;
use setpiece_queue::use_cases::view::Instance;
use url::Url;

use super::auth::Login;
use crate::api::Client;
use crate::error::Result;
use crate::instance::endpoint_url;

/// Playwright's `expires` for a cookie that lasts as long as the browser is open.
const SESSION_COOKIE: i64 = -1;
/// The end of the year 9999, in seconds since 1970. Playwright refuses anything later.
const LAST_SECOND: f64 = 253_402_300_799.0;

/// Returns the JSON that Playwright takes as `storageState`. A browser that loads it is logged in
/// as the instance's user.
pub async fn storage_state(client: &Client, instance: &Instance) -> Result<Value> {
    let login = Login::of(instance);
    let given_cookies = login.cookie_objects();

    let mut cookies = Vec::new();
    if !given_cookies.is_empty() {
        let app_url = endpoint_url(client, instance).await?;
        let issued_at = instance.up_at.unwrap_or(instance.requested_at).0;
        for cookie in given_cookies {
            cookies.push(playwright_cookie(
                cookie,
                app_url.as_ref(),
                issued_at.timestamp(),
            ));
        }
    }
    let origins = login.auth["origins"].as_array().cloned();
    Ok(json!({ "cookies": cookies, "origins": origins.unwrap_or_default() }))
}

/// Fills in each attribute that Playwright requires. `issued_at` is in seconds since 1970.
fn playwright_cookie(cookie: &Value, app_url: Option<&Url>, issued_at: i64) -> Value {
    let name = plain(&cookie["name"]);
    let same_site = same_site(cookie);
    // Browsers drop these unless they are secure.
    let must_be_secure =
        same_site == "None" || name.starts_with("__Secure-") || name.starts_with("__Host-");
    let expires = match cookie["maxAge"].as_f64() {
        Some(max_age) => issued_at + max_age as i64,
        None => seconds_since_1970(&cookie["expires"]).unwrap_or(SESSION_COOKIE),
    };
    json!({
        "name": name,
        "value": plain(&cookie["value"]),
        "domain": domain(cookie, app_url),
        "path": attribute(cookie, "path").unwrap_or("/"),
        "expires": expires,
        "httpOnly": cookie["httpOnly"] == true,
        "secure": cookie["secure"] == true || must_be_secure,
        "sameSite": same_site,
    })
}

/// An attribute that is empty counts as missing.
fn attribute<'a>(cookie: &'a Value, name: &str) -> Option<&'a str> {
    cookie[name].as_str().filter(|text| !text.is_empty())
}

/// The cookie's own domain, or else the host of its URL, or else the app's host.
fn domain(cookie: &Value, app_url: Option<&Url>) -> Option<String> {
    if let Some(domain) = attribute(cookie, "domain") {
        return Some(domain.to_owned());
    }
    let own_url = attribute(cookie, "url").and_then(|url| Url::parse(url).ok());
    let url = own_url.as_ref().or(app_url)?;
    url.host_str().map(str::to_owned)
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
    use super::*;

    #[test]
    fn a_cookie_gets_what_playwright_requires() {
        let app = "https://shop.example.test/api/autonoma".parse().ok();
        let convert = |cookie| playwright_cookie(&cookie, app.as_ref(), 1_000);
        assert_eq!(
            convert(
                json!({"name": "sid", "value": 7, "sameSite": "none", "maxAge": 60, "expires": 5, "httpOnly": true})
            ),
            json!({"name": "sid", "value": "7", "domain": "shop.example.test", "path": "/", "expires": 1_060, "httpOnly": true, "secure": true, "sameSite": "None"})
        );
        assert_eq!(
            convert(json!({"name": "a", "value": "b", "url": "http://other.test/x"}))["domain"],
            "other.test"
        );
        for expires in [
            json!(1_800_000_000),
            json!(1_800_000_000_000_i64),
            json!("2027-01-15T08:00:00.000Z"),
            json!("Fri, 15 Jan 2027 08:00:00 GMT"),
        ] {
            assert_eq!(
                convert(json!({"name": "a", "value": "b", "expires": expires}))["expires"],
                1_800_000_000
            );
        }
    }
}
