//! An instance's login in the forms that test tools read.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use setpiece_api::routes::deployments::Deployment;
use setpiece_api::view::Instance;
use setpiece_common::json::plain as text;
use setpiece_common::text::{shell_quoted, variable_name};
use tempfile::NamedTempFile;
use url::Url;

use crate::client::{Answer, Client, RESTART};

/// An instance as a command is given it: in files that only their owner can read, and that go when this is dropped.
pub struct Handover {
    pub env: Vec<(&'static str, OsString)>,
    _files: [NamedTempFile; 2],
}

impl Handover {
    /// `cookie_host` is for a command that reaches the app under another name than its own.
    pub async fn write(
        client: &Client,
        instance: &Answer<Instance>,
        cookie_host: Option<&str>,
    ) -> Result<Self> {
        let mut state = storage_state(client, &instance.value).await?;
        if let (Some(host), Some(cookies)) = (cookie_host, state["cookies"].as_array_mut()) {
            cookies
                .iter_mut()
                .for_each(|cookie| cookie["domain"] = host.into());
        }
        let private_file = |content: &str| -> Result<_> {
            let mut file = tempfile::Builder::new()
                .prefix("setpiece-")
                .suffix(".json")
                .tempfile()?;
            file.write_all(content.as_bytes())?;
            Ok(file)
        };
        let files = [
            private_file(&instance.text)?,
            private_file(&state.to_string())?,
        ];
        let env = vec![
            ("SETPIECE_INSTANCE_ID", instance.value.id.to_string().into()),
            ("SETPIECE_INSTANCE_FILE", files[0].path().into()),
            ("SETPIECE_STORAGE_STATE", files[1].path().into()),
        ];
        Ok(Self { env, _files: files })
    }
}

pub fn parsed(part: &Option<Box<RawValue>>) -> Value {
    part.as_ref()
        .and_then(|part| setpiece_core::json::lenient(part.get()).ok())
        .unwrap_or_default()
}

fn cookies(auth: &Value) -> impl Iterator<Item = &Value> {
    auth["cookies"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|cookie| cookie["name"].is_string() && !cookie["value"].is_null())
}

pub fn cookie_pairs(auth: &Value) -> Vec<(String, String)> {
    cookies(auth)
        .map(|cookie| (text(&cookie["name"]), text(&cookie["value"])))
        .collect()
}

/// The value of a `Cookie` header that holds them all.
pub fn cookie_header(auth: &Value) -> Option<String> {
    setpiece_common::http::cookie_header(None, &cookie_pairs(auth))
}

/// The URL of the instance's SDK endpoint.
pub async fn endpoint_url(client: &Client, instance: &Instance) -> Result<Option<Url>> {
    let deployments: Vec<Deployment> = client
        .get(&[&"apps", &instance.app, &"deployments"])
        .patience(RESTART)
        .value()
        .await?;
    Ok(deployments
        .iter()
        .find(|deployment| deployment.name == instance.deployment)
        .and_then(|deployment| deployment.url.parse().ok()))
}

pub async fn storage_state(client: &Client, instance: &Instance) -> Result<Value> {
    let auth = parsed(&instance.auth);
    let app_url = if cookies(&auth).next().is_some() {
        endpoint_url(client, instance).await?
    } else {
        None
    };
    let now = instance
        .up_at
        .unwrap_or(instance.requested_at)
        .0
        .timestamp();
    let cookies: Vec<_> = cookies(&auth)
        .map(|cookie| playwright_cookie(cookie, app_url.as_ref(), now))
        .collect();
    Ok(
        json!({ "cookies": cookies, "origins": auth.get("origins").filter(|origins| origins.is_array()).unwrap_or(&json!([])) }),
    )
}

fn playwright_cookie(cookie: &Value, app_url: Option<&Url>, now: i64) -> Value {
    let given = |key: &str| cookie[key].as_str().filter(|text| !text.is_empty());
    let own_url = given("url").and_then(|url| url.parse::<Url>().ok());
    let domain = given("domain").or(own_url.as_ref().or(app_url).and_then(Url::host_str));
    let same_site = ["Strict", "Lax", "None"]
        .into_iter()
        .find(|known| given("sameSite").is_some_and(|given| known.eq_ignore_ascii_case(given)));
    let name = text(&cookie["name"]);
    // Browsers drop these unless they are secure.
    let must_be_secure =
        same_site == Some("None") || name.starts_with("__Secure-") || name.starts_with("__Host-");
    json!({
        "name": name,
        "value": text(&cookie["value"]),
        "domain": domain,
        "path": given("path").unwrap_or("/"),
        "expires": cookie["maxAge"].as_f64().map(|age| now + age as i64).or_else(|| expiry(&cookie["expires"])).unwrap_or(-1),
        "httpOnly": cookie["httpOnly"] == true,
        "secure": cookie["secure"] == true || must_be_secure,
        "sameSite": same_site.unwrap_or("Lax"),
    })
}

/// Seconds since 1970, from seconds, from JavaScript's milliseconds, or from a date.
fn expiry(expires: &Value) -> Option<i64> {
    // Playwright refuses anything after the year 9999.
    const LAST_SECOND: f64 = 253_402_300_799.0;
    let date = |text| {
        chrono::DateTime::parse_from_rfc3339(text)
            .or_else(|_| chrono::DateTime::parse_from_rfc2822(text))
            .ok()
    };
    match expires.as_f64() {
        Some(number) => {
            (number > 0.0).then(|| if number > LAST_SECOND { (number / 1e3).min(LAST_SECOND) } else { number } as i64)
        }
        None => expires.as_str().and_then(date).map(|date| date.timestamp()),
    }
}

/// Each value is single-quoted, so that `eval` takes it as text.
pub fn exports(instance: &Instance) -> Result<String> {
    let auth = parsed(&instance.auth);
    let mut variables = vec![("SETPIECE_INSTANCE_ID".to_owned(), instance.id.to_string())];
    variables.extend(cookie_header(&auth).map(|header| ("SETPIECE_COOKIE".into(), header)));
    for (prefix, values) in [
        ("HEADER", &auth["headers"]),
        ("LOGIN", &auth["credentials"]),
        ("VAR", &parsed(&instance.resolved_variables)),
    ] {
        for (key, value) in values.as_object().into_iter().flatten() {
            let name = format!("SETPIECE_{prefix}_{}", variable_name(key));
            anyhow::ensure!(
                variables.iter().all(|(taken, _)| *taken != name),
                "`{key}` and another value of instance {} would both be {name}; use `--json`",
                instance.id
            );
            variables.push((name, text(value)));
        }
    }
    Ok(variables
        .iter()
        .map(|(name, value)| format!("export {name}={}", shell_quoted(value)))
        .collect::<Vec<_>>()
        .join("\n"))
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
