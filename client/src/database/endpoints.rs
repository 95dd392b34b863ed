//! The built-in endpoint, in this process.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response};
use bytes::Bytes;
use setpiece_core::endpoint::Target;
use setpiece_core::sdk::{LocalAnswer, LocalEndpoints, serve_locally};
use setpiece_database::{Database, router};
use tokio::sync::Mutex;
use tower::ServiceExt;

use super::setting::AppDatabase;
use crate::error::Result;

/// The databases that this process has connected to.
pub struct Endpoints {
    /// By the JSON of their [`AppDatabase`].
    connected: Mutex<HashMap<String, Database>>,
    /// How long the journal keeps an instance whose owner renews nothing.
    pub deadline: Duration,
}

impl Endpoints {
    /// Lets this process's workers call the built-in endpoint.
    pub fn start(deadline: Duration) -> &'static Self {
        static ENDPOINTS: OnceLock<Endpoints> = OnceLock::new();
        let endpoints = ENDPOINTS.get_or_init(|| Self {
            connected: Mutex::default(),
            deadline,
        });
        serve_locally(endpoints);
        endpoints
    }

    /// `described` is the JSON of an [`AppDatabase`].
    pub async fn database(&self, described: &str) -> Result<Database> {
        let mut connected = self.connected.lock().await;
        if let Some(database) = connected.get(described) {
            return Ok(database.clone());
        }
        let named: AppDatabase =
            serde_json::from_str(described).map_err(setpiece_core::Error::from)?;
        let database = named.connect().await?;
        connected.insert(described.to_owned(), database.clone());
        Ok(database)
    }

    pub async fn close(&self) {
        for (_, database) in self.connected.lock().await.drain() {
            database.close().await;
        }
    }
}

impl LocalEndpoints for Endpoints {
    fn call<'a>(&'a self, target: &'a Target, request: Request<Bytes>) -> LocalAnswer<'a> {
        Box::pin(async move {
            let database = self.database(target.database().unwrap_or_default()).await;
            let database = database.map_err(|error| error.to_string())?;
            let endpoint = router(database, target.secret.expose(), Some(self.deadline));
            let Ok(response) = endpoint.oneshot(request.map(Body::from)).await;
            let (head, body) = response.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await;
            Ok(Response::from_parts(
                head,
                body.expect("the body is in memory"),
            ))
        })
    }
}
