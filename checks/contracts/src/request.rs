//! From a step to the request that it sends, with its tokens filled in.

use setpiece_checks::http::{FormPart, Request, Session};
use setpiece_checks::scope::{Place, url_escaped, whole_token};
use setpiece_checks::value::Json;
use setpiece_checks::yaml::{At, Yaml};

use crate::body::{Body, Content, Field};
use crate::contract::Step;
use crate::failure::StepFailure;
use crate::file::Entries;
use crate::values::{FillError, Values};

/// `shared_headers` are the contract's own. The step's headers win over them.
pub(crate) fn build<'a>(
    step: &'a Step,
    shared_headers: impl Iterator<Item = &'a (String, At<Yaml>)>,
    session: &Session,
    values: &Values,
) -> Result<Request, StepFailure> {
    let written = &step.written;
    let mut request = addressed(step, session, values)?;
    request.timeout = step.timeout;

    if !written.query.0.is_empty() {
        let added = url_encode(&written.query, values)?;
        let query = match request.url.query() {
            Some(in_path) => format!("{in_path}&{added}"),
            None => added,
        };
        request.url.set_query(Some(&query));
    }

    for (name, template) in shared_headers.chain(&written.headers.0) {
        let value = values
            .fill(template.text().unwrap_or_default(), Place::Text)
            .map_err(StepFailure::at(template.line))?;
        request
            .set_header(name, &value)
            .map_err(StepFailure::at(template.line))?;
    }

    if let Some(body) = &step.body {
        set_body(&mut request, body, step, values)?;
    }
    Ok(request)
}

fn set_body(
    request: &mut Request,
    body: &At<Body>,
    step: &Step,
    values: &Values,
) -> Result<(), StepFailure> {
    let line = body.line;
    match &body.value {
        Body::Text(text) => request
            .set_text_body(text, |text, place| match place {
                Place::Json => Ok(values.scope.fill(text, place)?),
                _ => values.fill(text, place),
            })
            .map_err(StepFailure::at(line))?,
        Body::Json(template) => {
            let json = values
                .scope
                .fill_value(template)
                .map_err(StepFailure::at(line))?;
            request.set_body(json.to_string(), "application/json");
        }
        Body::Form => {
            let form = url_encode(&step.written.form, values)?;
            request.set_body(form, "application/x-www-form-urlencoded");
        }
        Body::File(file) => {
            request.set_file_body(&file.path, file.content.clone(), file.content_type)
        }
        Body::Multipart(fields) => {
            let mut parts = Vec::new();
            for field in fields {
                parts.push(form_part(field, values).map_err(StepFailure::at(line))?);
            }
            request
                .set_multipart_body(parts)
                .map_err(StepFailure::at(line))?;
        }
    }
    Ok(())
}

fn form_part(field: &Field, values: &Values) -> Result<FormPart, FillError> {
    let fill = |text: &String| values.fill(text, Place::Text);
    let (content, path) = match &field.content {
        Content::Text(text) => (fill(text)?.into(), None),
        Content::File(file) => (file.content.clone(), Some(file.path.clone())),
    };
    Ok(FormPart {
        name: field.name.clone(),
        content,
        file_name: field.file_name.as_ref().map(fill).transpose()?,
        content_type: field.content_type.as_ref().map(fill).transpose()?,
        path,
    })
}

/// A request with the step's method and URL, and the session's login.
fn addressed(step: &Step, session: &Session, values: &Values) -> Result<Request, StepFailure> {
    let template = &step.written.path;
    let line = template.line;
    let method = step.method.clone();

    // A path that is one token and nothing else is a link that the app gave.
    if let Some(token) = whole_token(template) {
        let link = values
            .fill(template, Place::Text)
            .map_err(StepFailure::at(line))?;
        // Such a link leads back to the answer that had it, so a DELETE would go to the whole list.
        if link.trim().is_empty() || link.trim().starts_with('#') {
            let message = format!("`{{{{{token}}}}}` is an empty link, which leads nowhere new");
            return Err(StepFailure::new(line, message));
        }
        return session
            .follow(method, &link, values.source_of(token))
            .map_err(StepFailure::at(line));
    }

    // With an empty id, `DELETE /orders/{{id}}` would go to all orders.
    let before_query = template.split('?').next().unwrap_or_default();
    for token in before_query.split('/').filter_map(whole_token) {
        if values.scope.get(token).is_ok_and(|value| *value == "") {
            let message = format!("`{{{{{token}}}}}` is empty, which would make this another path");
            return Err(StepFailure::new(line, message));
        }
    }
    let path = values
        .fill(template, Place::Url)
        .map_err(StepFailure::at(line))?;
    session
        .request(method, &path)
        .map_err(StepFailure::at(line))
}

/// Writes a query or a form.
fn url_encode(fields: &Entries<At<Yaml>>, values: &Values) -> Result<String, StepFailure> {
    let mut pairs = Vec::new();
    for (name, template) in &fields.0 {
        for text in field_texts(template, values).map_err(StepFailure::at(template.line))? {
            pairs.push(format!("{}={}", url_escaped(name), url_escaped(&text)));
        }
    }
    Ok(pairs.join("&"))
}

/// A scalar goes as it was typed, and a map as JSON. A list, or a token for one, repeats its field.
fn field_texts(template: &Yaml, values: &Values) -> Result<Vec<String>, FillError> {
    match template {
        Yaml::Plain(text) | Yaml::Quoted(text) => {
            if let Some(token) = whole_token(text)
                && let Json::Array(items) = values.scope.get(token)?
            {
                if items.iter().any(Json::is_null) {
                    return Err(FillError::NullItem(token.into()));
                }
                return Ok(items.iter().map(Json::plain).collect());
            }
            Ok(vec![values.fill(text, Place::Text)?])
        }
        Yaml::List(items) => {
            let mut texts = Vec::new();
            for item in items {
                texts.extend(field_texts(item, values)?);
            }
            Ok(texts)
        }
        Yaml::Map(_) => Ok(vec![
            values.scope.fill_value(&template.to_json())?.to_string(),
        ]),
    }
}
