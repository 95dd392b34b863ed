//! A small shop in memory, with an SDK endpoint and a page that needs a login.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use cookie::Cookie;
use ring::hmac;
use serde_json::{Map, Value, json};
use uuid::Uuid;

const MODELS: [&str; 3] = ["Shop", "User", "Order"];
const SESSION_COOKIE: &str = "session";

type Reply = (StatusCode, Json<Value>);

#[derive(Clone)]
pub struct Shop {
    key: hmac::Key,
    data: Arc<Mutex<Data>>,
}

#[derive(Default)]
struct Data {
    last_id: u64,
    rows: BTreeMap<u64, (String, Value)>,
    /// The id of each session's user.
    sessions: HashMap<String, u64>,
    /// The rows that each teardown token stands for.
    tokens: HashMap<String, Vec<u64>>,
}

impl Shop {
    pub fn new(shared_secret: &str) -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, shared_secret.as_bytes()),
            data: Arc::default(),
        }
    }

    pub fn router(&self) -> Router {
        Router::new()
            .route("/api/autonoma", post(sdk_endpoint))
            .route("/orders", get(orders))
            .with_state(self.clone())
    }

    pub fn rows(&self) -> Vec<(String, Value)> {
        self.data().rows.values().cloned().collect()
    }

    fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refuse(status: StatusCode, code: &str) -> Reply {
    let message = code.to_lowercase().replace('_', " ");
    (status, Json(json!({ "error": message, "code": code })))
}

async fn sdk_endpoint(State(shop): State<Shop>, headers: HeaderMap, body: Bytes) -> Reply {
    let signature = headers
        .get("x-signature")
        .and_then(|signature| hex::decode(signature).ok())
        .unwrap_or_default();
    if hmac::verify(&shop.key, &body, &signature).is_err() {
        return refuse(StatusCode::UNAUTHORIZED, "INVALID_SIGNATURE");
    }
    let call: Value = serde_json::from_slice(&body).unwrap_or_default();
    let mut data = shop.data();
    let reply = match call["action"].as_str() {
        Some("discover") => {
            let models = MODELS.map(|name| json!({ "name": name, "fields": [] }));
            json!({ "version": "1.0", "schema": { "models": models } })
        }
        Some("up") => data.create(call["create"].as_object().cloned().unwrap_or_default()),
        Some("down") => {
            let token = call["refsToken"].as_str().unwrap_or_default();
            let Some(ids) = data.tokens.get(token).cloned() else {
                return refuse(StatusCode::FORBIDDEN, "INVALID_REFS_TOKEN");
            };
            data.rows.retain(|id, _| !ids.contains(id));
            json!({ "ok": true })
        }
        _ => return refuse(StatusCode::BAD_REQUEST, "INVALID_BODY"),
    };
    (StatusCode::OK, Json(reply))
}

impl Data {
    /// Makes a row of each record, logs the first user in, and returns the reply to `up`.
    fn create(&mut self, mut records_by_model: Map<String, Value>) -> Value {
        let mut ids = Vec::new();
        let mut aliases = HashMap::new();
        for (model, records) in &mut records_by_model {
            let Some(records) = records.as_array_mut() else {
                continue;
            };
            for record in records.iter_mut().filter_map(Value::as_object_mut) {
                ids.push(self.insert(model, record, &mut aliases));
            }
        }
        let refs = Value::Object(records_by_model);

        let token = Uuid::new_v4().to_string();
        self.tokens.insert(token.clone(), ids);
        let session = Uuid::new_v4().simple().to_string();
        if let Some(user_id) = refs["User"][0]["id"].as_u64() {
            self.sessions.insert(session.clone(), user_id);
        }
        json!({
            "version": "1.0",
            "auth": { "cookies": [{ "name": SESSION_COOKIE, "value": session }] },
            "refs": refs,
            "refsToken": token,
        })
    }

    /// Gives the record an id, turns each `_ref` in it into an id, and stores it. The demo's recipe
    /// lists each record after those that it refers to, so their aliases are known by then.
    fn insert(
        &mut self,
        model: &str,
        record: &mut Map<String, Value>,
        aliases: &mut HashMap<Value, u64>,
    ) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        if let Some(alias) = record.shift_remove("_alias") {
            aliases.insert(alias, id);
        }
        for value in record.values_mut() {
            if let Some(target_id) = aliases.get(&value["_ref"]) {
                *value = json!(target_id);
            }
        }
        record.shift_insert(0, "id".into(), id.into());
        self.rows
            .insert(id, (model.to_owned(), record.clone().into()));
        id
    }

    fn logged_in_user(&self, headers: &HeaderMap) -> Option<&Value> {
        let header = headers.get(header::COOKIE)?.to_str().ok()?;
        let mut cookies = Cookie::split_parse(header).flatten();
        let session = cookies.find(|cookie| cookie.name() == SESSION_COOKIE)?;
        let user_id = self.sessions.get(session.value())?;
        let (_, user) = self.rows.get(user_id)?;
        Some(user)
    }
}

async fn orders(State(shop): State<Shop>, headers: HeaderMap) -> Reply {
    let data = shop.data();
    let Some(user) = data.logged_in_user(&headers) else {
        return refuse(StatusCode::UNAUTHORIZED, "NOT_LOGGED_IN");
    };
    let mut unpaid = Vec::new();
    for (model, row) in data.rows.values() {
        if model == "Order" && row["shopId"] == user["shopId"] && row["paid"] == false {
            unpaid.push(&row["item"]);
        }
    }
    let page = json!({ "user": user["email"], "unpaid": unpaid });
    (StatusCode::OK, Json(page))
}
