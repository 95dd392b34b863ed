//! An instance that is up, with the logins that have been made for it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde_json::value::RawValue;
use setpiece_common::json;
use setpiece_core::InstanceId;
use setpiece_core::ids::short_id;
use setpiece_queue::use_cases::view::Instance;
use url::Url;

use super::protocol::{Data, LoginData};
use crate::acquire::Acquired;
use crate::api::Client;
use crate::error::Result;
use crate::instance::parse_part;
use crate::login::{Logins, request_headers};

pub struct Prepared {
    acquired: Acquired,
    /// By this machine's clock, which may differ from a server's.
    pub ready_at: DateTime<Utc>,
    base_url: Option<Url>,
    /// By alias. Each is made once, since some apps end a user's session at their next login.
    logins: RefCell<HashMap<Option<String>, LoginData>>,
}

impl Prepared {
    pub fn new(acquired: Acquired, logins: &Logins) -> Self {
        Self {
            base_url: logins.base_url(&acquired.instance.value),
            acquired,
            ready_at: Utc::now(),
            logins: RefCell::default(),
        }
    }

    pub fn instance(&self) -> &Instance {
        &self.acquired.instance.value
    }

    pub fn id(&self) -> InstanceId {
        self.instance().id
    }

    /// The login of the record with this alias, or with none the default one.
    pub async fn log_in(
        &self,
        client: &Client,
        logins: &Logins,
        alias: Option<String>,
    ) -> Result<LoginData> {
        let instance = self.instance();
        let key = alias.clone().or(instance.login.clone());
        if let Some(known) = self.logins.borrow().get(&key) {
            return Ok(known.clone());
        }
        let login = logins.log_in(client, instance, alias.as_deref()).await?;
        let origin = self.base_url.as_ref().map(Url::origin);
        let data = LoginData {
            headers: request_headers(&login),
            storage_state: json::raw(&login.storage_state()),
            extra_headers: BTreeMap::from_iter(login.headers.clone()),
            origin: origin.map(|origin| origin.ascii_serialization()),
        };
        if !login.is_empty() {
            self.logins.borrow_mut().insert(key, data.clone());
        }
        Ok(data)
    }

    /// The instance as its test gets it.
    pub fn data(&self) -> Box<RawValue> {
        let instance = self.instance();
        json::raw(&Data {
            id: instance.id,
            short_id: short_id(&instance.id.to_string()),
            scenario: &instance.scenario,
            base_url: self.base_url.as_ref().map(without_lone_slash),
            records: &instance.records,
            uncertain_records: &instance.uncertain_records,
            unknown_record: known_aliases(instance),
            variables: &instance.resolved_variables,
            refs: &instance.refs,
            auth: &instance.auth,
            metadata: &instance.metadata,
            login: self.logins.borrow().get(&instance.login).cloned(),
        })
    }
}

/// Tests add a path that starts with a slash, so a bare origin is given without one.
fn without_lone_slash(url: &Url) -> &str {
    match url.path() {
        "/" => url.as_str().trim_end_matches('/'),
        _ => url.as_str(),
    }
}

fn known_aliases(instance: &Instance) -> String {
    let records = parse_part(&instance.records);
    let certain = records.as_object().into_iter().flat_map(|map| map.keys());
    let mut aliases = Vec::new();
    for alias in certain.chain(instance.uncertain_records.keys()) {
        aliases.push(format!("`{alias}`"));
    }
    let scenario = &instance.scenario;
    if aliases.is_empty() {
        return format!("no record of `{scenario}` has an `_alias`");
    }
    format!("the aliases of `{scenario}` are {}", aliases.join(", "))
}
