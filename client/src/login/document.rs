//! An instance as JSON, with the login that its user is to start with.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use setpiece_common::json;
use setpiece_core::sdk::Login;
use setpiece_queue::use_cases::view::Instance;

use crate::api::Answer;

/// The API's JSON with this login as its `storageState`, and as `headers`.
pub fn with_login(instance: &Answer<Instance>, login: &Login) -> String {
    if instance.value.storage_state.is_none() {
        return instance.text.clone();
    }
    let state = json::raw(&login.storage_state());
    let headers = json::raw(&request_headers(login));
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_str(&instance.text).expect("it has been read as an instance");
    fields.insert("storageState".into(), &state);
    fields.insert("headers".into(), &headers);
    json::text(&fields)
}

/// The headers that log a request in, with the cookies as one of them.
pub fn request_headers(login: &Login) -> BTreeMap<String, String> {
    let mut headers = BTreeMap::from_iter(login.headers.clone());
    if let Some(cookies) = login.cookie_header() {
        headers.insert("Cookie".into(), cookies);
    }
    headers
}
