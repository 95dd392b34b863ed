//! A small shop in memory, with an SDK endpoint and a page that needs a login.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use ring::hmac;
use serde_json::{Value, json};
use uuid::Uuid;

const MODELS: [&str; 3] = ["Shop", "User", "Order"];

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
    (
        status,
        Json(json!({ "error": code.to_lowercase().replace('_', " "), "code": code })),
    )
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
            json!({ "version": "1.0", "schema": { "models": MODELS.map(|name| json!({ "name": name, "fields": [] })) } })
        }
        Some("up") => data.create(call["create"].clone()),
        Some("down") => match call["refsToken"]
            .as_str()
            .and_then(|token| data.tokens.get(token).cloned())
        {
            Some(ids) => {
                data.rows.retain(|id, _| !ids.contains(id));
                json!({ "ok": true })
            }
            None => return refuse(StatusCode::FORBIDDEN, "INVALID_REFS_TOKEN"),
        },
        _ => return refuse(StatusCode::BAD_REQUEST, "INVALID_BODY"),
    };
    (StatusCode::OK, Json(reply))
}

impl Data {
    /// The demo's recipe lists each record after those that it refers to.
    fn create(&mut self, mut refs: Value) -> Value {
        let (session, token) = (
            Uuid::new_v4().simple().to_string(),
            Uuid::new_v4().to_string(),
        );
        let mut aliases = HashMap::new();
        for (model, records) in refs.as_object_mut().into_iter().flatten() {
            for record in records
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                self.last_id += 1;
                aliases.extend(
                    record
                        .shift_remove("_alias")
                        .map(|alias| (alias, self.last_id)),
                );
                record.values_mut().for_each(|value| {
                    aliases
                        .get(&value["_ref"])
                        .into_iter()
                        .for_each(|id| *value = json!(id))
                });
                record.shift_insert(0, "id".into(), self.last_id.into());
                self.rows
                    .insert(self.last_id, (model.clone(), record.clone().into()));
                self.tokens
                    .entry(token.clone())
                    .or_default()
                    .push(self.last_id);
            }
        }
        self.sessions.extend(
            refs["User"][0]["id"]
                .as_u64()
                .map(|user| (format!("session={session}"), user)),
        );
        json!({ "version": "1.0", "auth": { "cookies": [{ "name": "session", "value": session }] }, "refs": refs, "refsToken": token })
    }
}

async fn orders(State(shop): State<Shop>, headers: HeaderMap) -> Reply {
    let data = shop.data();
    let user = headers
        .get(header::COOKIE)
        .and_then(|cookie| data.rows.get(data.sessions.get(cookie.to_str().ok()?)?));
    let Some((_, user)) = user else {
        return refuse(StatusCode::UNAUTHORIZED, "NOT_LOGGED_IN");
    };
    let unpaid = data.rows.values().filter(|(model, row)| {
        model == "Order" && row["shopId"] == user["shopId"] && row["paid"] == false
    });
    (
        StatusCode::OK,
        Json(
            json!({ "user": user["email"], "unpaid": unpaid.map(|(_, order)| &order["item"]).collect::<Vec<_>>() }),
        ),
    )
}
