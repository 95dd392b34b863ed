//! What the model is told of the API's operations.

use reqwest::Method;
use setpiece_checks::http::{Actor, Session};
use setpiece_checks::source::Source;
use setpiece_contracts::openapi::{Document, Outline};
use url::Url;

use crate::chat::quoted;

/// The limit on the API's outline, which goes with every call to the model.
const OUTLINE_BYTES: usize = 12_000;
const SEARCH_BYTES: usize = 6_000;

pub(super) async fn published_outline(app: &Url) -> Option<Outline> {
    let session = Session::new(app.clone(), &Actor::default());
    let request = session.request(Method::GET, "openapi.json").ok()?;
    let response = request.send().await.ok()?;
    let source = Source::decode("openapi.json", &response.body).ok()?;
    Some(Document::parse(&source).ok()?.outline())
}

/// The operations that the model starts with, which are those that bear most on `topic`.
pub(super) fn introduction(outline: &Outline, topic: &str) -> Option<String> {
    let lines = lines_about(outline, topic, OUTLINE_BYTES);
    if lines.is_empty() {
        return None;
    }
    let mut text = format!(
        "The app's API, in which * marks what is required:\n{}",
        lines.join("\n")
    );
    let left_out = outline.about("", usize::MAX).len() - lines.len();
    if left_out > 0 {
        text += &format!("\nIt has {left_out} more operations, which you can SEARCH.");
    }
    Some(text)
}

pub(super) fn search(outline: &Outline, words: &str) -> String {
    if outline.is_empty() {
        return "The app has no description of its API to search.".into();
    }
    let lines = lines_about(outline, words, SEARCH_BYTES);
    format!("The closest operations:\n{}", lines.join("\n"))
}

fn lines_about(outline: &Outline, topic: &str, bytes: usize) -> Vec<String> {
    outline.about(topic, bytes).iter().map(quoted).collect()
}
