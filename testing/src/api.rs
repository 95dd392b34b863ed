//! A plain client for the public API.

use reqwest::Method;
use serde_json::{Value, json};
use setpiece_common::http::Clients;

use crate::until;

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

impl Api {
    pub fn new(port: u16, token: Option<&str>) -> Self {
        let base = format!("http://127.0.0.1:{port}");
        Self {
            http: Clients::default()
                .for_url(&base.parse().unwrap())
                .unwrap()
                .clone(),
            base,
            token: token.map(str::to_owned),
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
        let request = self
            .http
            .request(
                Method::from_bytes(method.as_bytes()).unwrap(),
                format!("{}{path}", self.base),
            )
            .body(body);
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let response = self
            .token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token))
            .timeout(crate::PATIENCE)
            .send()
            .await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Reply {
            status,
            headers,
            body: setpiece_core::json::lenient(&text).unwrap_or_default(),
            text,
        })
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        self.try_send(
            method,
            path,
            &[],
            if body.is_null() {
                String::new()
            } else {
                body.to_string()
            },
        )
        .await
        .unwrap()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send("GET", path, Value::Null).await.ok()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body).await.ok()
    }

    /// Asks for `standard`, with these fields added, and waits `wait` seconds.
    pub async fn ask(&self, wait: u32, mut fields: Value) -> Reply {
        fields["scenario"] = fields.get("scenario").cloned().unwrap_or(json!("standard"));
        self.send(
            "POST",
            &format!("/v1/apps/shop/instances?wait={wait}"),
            fields,
        )
        .await
    }

    pub async fn up(&self) -> Value {
        self.ask(60, json!({})).await.ok()
    }

    pub async fn queue_up(&self) -> Value {
        self.ask(0, json!({})).await.ok()
    }

    pub async fn ask_down(&self, instance: &Value, wait: u32) -> Value {
        self.send(
            "DELETE",
            &format!("/v1/instances/{}?wait={wait}", id(instance)),
            Value::Null,
        )
        .await
        .ok()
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
            Some(
                self.try_send("GET", &path, &[], String::new())
                    .await
                    .ok()?
                    .body,
            )
            .filter(|now| now["status"] == status)
        };
        until(&format!("{} is {status}", id(instance)), probe).await
    }

    /// Every page of a list, by its `Link` headers.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next {
            let page = self.send("GET", &path, Value::Null).await;
            next = page.headers.get("link").and_then(|link| {
                Some(
                    link.to_str()
                        .ok()?
                        .strip_prefix('<')?
                        .split_once('>')?
                        .0
                        .to_owned(),
                )
            });
            items.append(page.ok().as_array_mut().unwrap());
        }
        items
    }
}

impl Reply {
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
