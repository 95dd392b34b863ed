//! A plain client for the public API.

use reqwest::Method;
use serde_json::{Value, json};
use setpiece_common::http::Clients;

use crate::{PATIENCE, until, until_true};

#[derive(Clone)]
pub struct Api {
    pub base: String,
    pub token: Option<String>,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
    pub body: Value,
}

pub fn id(instance: &Value) -> &str {
    instance["id"]
        .as_str()
        .unwrap_or_else(|| panic!("no id in {instance}"))
}

/// The text to send for a JSON body. `null` stands for no body.
pub(crate) fn body_text(body: &Value) -> String {
    if body.is_null() {
        String::new()
    } else {
        body.to_string()
    }
}

impl Api {
    pub fn new(port: u16, token: Option<&str>) -> Self {
        let base = format!("http://127.0.0.1:{port}");
        let clients = Clients::default();
        let http = clients.for_url(&base.parse().unwrap()).unwrap().clone();
        Self {
            base,
            token: token.map(str::to_owned),
            http,
        }
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self {
            token: token.map(str::to_owned),
            ..self.clone()
        }
    }

    pub async fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> reqwest::Result<Reply> {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let url = format!("{}{path}", self.base);
        let mut request = self.http.request(method, url).body(body).timeout(PATIENCE);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let text = response.text().await?;
        Ok(Reply {
            status,
            headers,
            body: setpiece_common::json::lenient(&text).unwrap_or_default(),
            text,
        })
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        let reply = self.try_send(method, path, &[], body_text(&body)).await;
        reply.unwrap()
    }

    /// The body of a `GET`, or `None` while the server is away.
    pub async fn try_get(&self, path: &str) -> Option<Value> {
        let reply = self.try_send("GET", path, &[], String::new()).await.ok()?;
        Some(reply.body)
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send("GET", path, Value::Null).await.ok()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body).await.ok()
    }

    /// Asks for `standard`, with these fields added, and waits `wait` seconds.
    pub async fn ask(&self, wait: u32, mut fields: Value) -> Reply {
        if fields.get("scenario").is_none() {
            fields["scenario"] = json!("standard");
        }
        let path = format!("/v1/apps/shop/instances?wait={wait}");
        self.send("POST", &path, fields).await
    }

    pub async fn up(&self) -> Value {
        self.ask(60, json!({})).await.ok()
    }

    pub async fn queue_up(&self) -> Value {
        self.ask(0, json!({})).await.ok()
    }

    pub async fn ask_down(&self, instance: &Value, wait: u32) -> Value {
        let path = format!("/v1/instances/{}?wait={wait}", id(instance));
        self.send("DELETE", &path, Value::Null).await.ok()
    }

    pub async fn down(&self, instance: &Value) -> Value {
        self.ask_down(instance, 60).await
    }

    pub async fn show(&self, instance: &Value) -> Value {
        self.get(&format!("/v1/instances/{}", id(instance))).await
    }

    pub async fn until_status(&self, instance: &Value, status: &str) -> Value {
        let path = format!("/v1/instances/{}", id(instance));
        let probe = async || {
            let current = self.try_get(&path).await;
            current.filter(|current| current["status"] == status)
        };
        until(&format!("{} is {status}", id(instance)), probe).await
    }

    /// Waits until `/readyz` answers with this status.
    pub async fn until_readyz(&self, status: u16) {
        until_true(&format!("/readyz answers {status}"), async || {
            self.readyz().await == status
        })
        .await;
    }

    pub async fn readyz(&self) -> u16 {
        self.send("GET", "/readyz", Value::Null).await.status
    }

    /// Every page of a list, by its `Link` headers.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut next = Some(path.to_owned());
        while let Some(path) = next {
            let page = self.send("GET", &path, Value::Null).await;
            next = page.next_page();
            items.append(page.ok().as_array_mut().unwrap());
        }
        items
    }
}

impl Reply {
    /// The path in a header such as `Link: </v1/instances?cursor=1>; rel="next"`.
    fn next_page(&self) -> Option<String> {
        let link = self.headers.get("link")?.to_str().ok()?;
        let (path, _) = link.strip_prefix('<')?.split_once('>')?;
        Some(path.to_owned())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.status < 300, "{} {}", self.status, self.text);
        self.body
    }

    #[track_caller]
    pub fn is_refused(&self, status: u16, code: &str) {
        assert_eq!(
            (self.status, self.body["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
    }
}
