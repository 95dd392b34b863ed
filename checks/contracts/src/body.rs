//! What a step sends as its body, with the files that it names read in.

use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use setpiece_checks::http::BODY_BYTES;
use setpiece_checks::value::Json;
use setpiece_checks::wording::explain;
use setpiece_checks::yaml::{self, At, Yaml, YamlError};
use setpiece_common::text::tokens;

use crate::file;
use crate::literal::{AmbiguousNumber, json_literal};

const UNKNOWN_TYPE: &str = "application/octet-stream";

/// All text in it may hold tokens. A file's content is sent as it is.
pub(crate) enum Body {
    Text(String),
    Json(Json),
    /// The step's `form`.
    Form,
    File(Attachment),
    Multipart(Vec<Field>),
}

pub(crate) struct Attachment {
    pub path: String,
    pub content: Bytes,
    /// As its name suggests.
    pub content_type: &'static str,
}

/// One part of a `multipart` body.
pub(crate) struct Field {
    pub name: String,
    pub content: Content,
    pub file_name: Option<String>,
    pub content_type: Option<String>,
}

pub(crate) enum Content {
    Text(String),
    File(Attachment),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("a step has only one of `body`, `bodyFile`, `form` and `multipart`")]
    Several,
    #[error("cannot read {path}")]
    Unreadable {
        path: String,
        source: std::io::Error,
    },
    #[error("{0} is over the limit of {limit} MiB", limit = BODY_BYTES >> 20)]
    TooLarge(String),
    #[error("a file's path takes no tokens")]
    TokenInPath,
    #[error("a part has either a `file` or a `text`")]
    FileOrText,
    #[error("{}", explain(&.0.message))]
    Part(YamlError),
    #[error(transparent)]
    Number(#[from] AmbiguousNumber),
}

/// Files are looked for from `folder`. Both the body and an error come with their line.
pub(crate) fn read(step: &file::Step, folder: &Path) -> Result<Option<At<Body>>, At<BodyError>> {
    let mut bodies = Vec::new();
    if let Some(body) = &step.body {
        bodies.push((body.line, written_body(body)));
    }
    if let Some(path) = &step.body_file {
        bodies.push((path.line, attach(folder, path).map(Body::File)));
    }
    if let Some((_, first)) = step.form.0.first() {
        bodies.push((first.line, Ok(Body::Form)));
    }
    if let Some((_, first)) = step.multipart.0.first() {
        bodies.push((first.line, Ok(Body::Multipart(multipart(step, folder)?))));
    }
    if bodies.len() > 1 {
        bodies = vec![(bodies[0].0, Err(BodyError::Several))];
    }
    match bodies.pop() {
        Some((line, Ok(value))) => Ok(Some(At { line, value })),
        Some((line, Err(value))) => Err(At { line, value }),
        None => Ok(None),
    }
}

fn written_body(body: &At<Yaml>) -> Result<Body, BodyError> {
    match body.to_json() {
        Json::String(text) => Ok(Body::Text(text)),
        _ => Ok(Body::Json(json_literal(body)?)),
    }
}

/// A list repeats its field.
fn multipart(step: &file::Step, folder: &Path) -> Result<Vec<Field>, At<BodyError>> {
    let mut fields = Vec::new();
    for (name, written) in &step.multipart.0 {
        let all = match &written.value {
            Yaml::List(items) => &items[..],
            _ => std::slice::from_ref(written),
        };
        for one in all {
            let line = one.line;
            fields.push(field(name, one, folder).map_err(|value| At { line, value })?);
        }
    }
    Ok(fields)
}

fn field(name: &str, written: &At<Yaml>, folder: &Path) -> Result<Field, BodyError> {
    let mut part = match written.text() {
        Some(text) => file::FormPart {
            text: Some(text.to_owned()),
            ..file::FormPart::default()
        },
        None => yaml::deserialize(written.clone()).map_err(BodyError::Part)?,
    };
    let content = match (part.file, part.text) {
        (Some(path), None) => {
            let own_name = path.rsplit('/').next().unwrap_or_default();
            part.filename.get_or_insert_with(|| own_name.to_owned());
            Content::File(attach(folder, &path)?)
        }
        (None, Some(text)) => Content::Text(text),
        _ => return Err(BodyError::FileOrText),
    };
    let guessed_type = part
        .filename
        .as_deref()
        .map(|name| guess_type(name).to_owned());
    Ok(Field {
        name: name.to_owned(),
        content,
        file_name: part.filename,
        content_type: part.content_type.or(guessed_type),
    })
}

fn attach(folder: &Path, written: &str) -> Result<Attachment, BodyError> {
    // A token's value may come from the app, which must not choose what file is sent to it.
    if tokens(written).next().is_some() {
        return Err(BodyError::TokenInPath);
    }
    let path = folder.join(written).display().to_string();
    let mut content = Vec::new();
    let read = std::fs::File::open(&path)
        .and_then(|file| file.take(BODY_BYTES as u64 + 1).read_to_end(&mut content));
    match read {
        Err(source) => Err(BodyError::Unreadable { path, source }),
        Ok(length) if length > BODY_BYTES => Err(BodyError::TooLarge(path)),
        Ok(_) => Ok(Attachment {
            path,
            content: content.into(),
            content_type: guess_type(written),
        }),
    }
}

fn guess_type(file_name: &str) -> &'static str {
    mime_guess::from_path(file_name)
        .first_raw()
        .unwrap_or(UNKNOWN_TYPE)
}
