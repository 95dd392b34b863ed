//! From a step to the request that it sends, with its tokens filled in.

use serde_json::Value;
use setpiece_checks::http::{Request, Session};
use setpiece_checks::scope::{Place, Scope, url_escaped, whole_token};
use setpiece_checks::source::At;
use setpiece_common::json::plain;

use crate::contract::Step;
use crate::failure::StepFailure;
use crate::file::Entries;

/// `shared_headers` are the contract's own. The step's headers win over them.
pub(crate) fn build<'a>(
    step: &'a Step,
    shared_headers: impl Iterator<Item = &'a (String, At<Value>)>,
    session: &Session,
    scope: &Scope,
) -> Result<Request, StepFailure> {
    let written = &step.written;
    let mut request = addressed(step, session, scope)?;
    request.timeout = step.timeout;

    if !written.query.0.is_empty() {
        let added = url_encode(&written.query, scope)?;
        let query = match request.url.query() {
            Some(in_path) => format!("{in_path}&{added}"),
            None => added,
        };
        request.url.set_query(Some(&query));
    }

    for (name, template) in shared_headers.chain(&written.headers.0) {
        let value = scope
            .fill(&plain(template), Place::Text)
            .map_err(StepFailure::at(template.line))?;
        request
            .set_header(name, &value)
            .map_err(StepFailure::at(template.line))?;
    }

    if let Some(body) = &written.body {
        if let Value::String(text) = &body.value {
            request
                .set_text_body(text, |text, place| scope.fill(text, place))
                .map_err(StepFailure::at(body.line))?;
        } else {
            let json = scope.fill_value(body).map_err(StepFailure::at(body.line))?;
            request.set_body(json.to_string(), "application/json");
        }
    } else if !written.form.0.is_empty() {
        let form = url_encode(&written.form, scope)?;
        request.set_body(form, "application/x-www-form-urlencoded");
    }
    Ok(request)
}

/// A request with the step's method and URL, and the session's login.
fn addressed(step: &Step, session: &Session, scope: &Scope) -> Result<Request, StepFailure> {
    let template = &step.written.path;
    let line = template.line;
    let method = step.method.clone();

    // A path that is one token and nothing else is a link that the app gave.
    if let Some(token) = whole_token(template) {
        let link = scope.get(token).map_err(StepFailure::at(line))?;
        return session
            .follow(method, &plain(link))
            .map_err(StepFailure::at(line));
    }

    // With an empty id, `DELETE /orders/{{id}}` would go to all orders.
    let before_query = template.split('?').next().unwrap_or_default();
    for token in before_query.split('/').filter_map(whole_token) {
        if scope.get(token).is_ok_and(|value| *value == "") {
            let message = format!("`{{{{{token}}}}}` is empty, which would make this another path");
            return Err(StepFailure::new(line, message));
        }
    }
    let path = scope
        .fill(template, Place::Url)
        .map_err(StepFailure::at(line))?;
    session
        .request(method, &path)
        .map_err(StepFailure::at(line))
}

/// Writes a query or a form. A list repeats its field.
fn url_encode(fields: &Entries<At<Value>>, scope: &Scope) -> Result<String, StepFailure> {
    let mut pairs = Vec::new();
    for (name, template) in &fields.0 {
        let filled = scope
            .fill_value(template)
            .map_err(StepFailure::at(template.line))?;
        let values = match filled {
            Value::Array(values) => values,
            value => vec![value],
        };
        for value in values {
            let text = if value.is_null() {
                String::new()
            } else {
                plain(&value)
            };
            pairs.push(format!("{}={}", url_escaped(name), url_escaped(&text)));
        }
    }
    Ok(pairs.join("&"))
}
