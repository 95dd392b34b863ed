//! An app of fixed pages, for the tests that use a browser.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};

pub struct WebApp {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebApp {
    /// Each page is a path and its HTML. One that starts with `-> ` is a redirect. `$AUTHORIZATION`
    /// stands for that header, and `$COUNT` for the number of requests for the path, in six digits.
    pub async fn start(pages: &[(&str, &str)]) -> Self {
        let pages: HashMap<String, String> = pages
            .iter()
            .map(|(path, html)| (path.to_string(), html.to_string()))
            .collect();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let noted = requests.clone();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let login = head.headers.get("authorization");
            let login = login.map_or("", |value| value.to_str().unwrap());
            let start = format!("{} {} ", head.method, head.uri);
            let mut noted = noted.lock().unwrap();
            noted.push(format!("{start}{login} {}", String::from_utf8_lossy(&body)));
            let count = noted.iter().filter(|it| it.starts_with(&start)).count();

            let Some(page) = pages.get(head.uri.path()) else {
                return StatusCode::NOT_FOUND.into_response();
            };
            if let Some(target) = page.strip_prefix("-> ") {
                return (StatusCode::FOUND, [("location", target)]).into_response();
            }
            let page = page.replace("$AUTHORIZATION", login);
            Html(page.replace("$COUNT", &format!("{count:06}"))).into_response()
        };
        Self {
            url: setpiece_testing::serve(Router::new().fallback(answer)).await,
            requests,
        }
    }

    /// Each request that starts so. A request is noted as its method, address, `Authorization` and body.
    pub fn requests(&self, start: &str) -> Vec<String> {
        let mut requests = self.requests.lock().unwrap().clone();
        requests.retain(|request| request.starts_with(start));
        requests
    }

    /// The start of a command that acts stories out in the browser.
    pub fn run(&self, rest: &str) -> String {
        format!("story run --browser --base-url {} {rest}", self.url)
    }
}
