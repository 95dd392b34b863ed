//! How a parameter's value is written: `style` and `explode`, or Swagger's `collectionFormat`.

use serde::Serialize;
use setpiece_checks::value::Json;

#[derive(Clone, Copy, Serialize)]
pub struct Style<'a> {
    /// One of OpenAPI's styles, or the media type of a parameter that has `content`.
    #[serde(rename = "style")]
    name: &'a str,
    explode: bool,
}

/// How to escape a value for where it goes. What a style puts between values is not escaped.
pub(super) type Escape = fn(&str) -> String;

impl<'a> Style<'a> {
    /// That of a query, unless the document names another.
    pub(super) const FORM: Self = Self {
        name: "form",
        explode: true,
    };

    pub(super) fn of(parameter: &'a Json, place: &str) -> Self {
        let default = if matches!(place, "path" | "header") {
            "simple"
        } else {
            "form"
        };
        let name = parameter["style"].as_str().unwrap_or(default);
        let explode = parameter.get("explode").map(Json::is_true);
        Self {
            name,
            explode: explode.unwrap_or(matches!(name, "form" | "cookie")),
        }
    }

    pub(super) fn of_swagger(parameter: &'a Json, place: &str) -> Self {
        let name = match parameter["collectionFormat"].as_str().unwrap_or("csv") {
            "multi" => return Self::FORM,
            "csv" if matches!(place, "path" | "header") => "simple",
            "csv" => "form",
            "ssv" => "spaceDelimited",
            "pipes" => "pipeDelimited",
            "tsv" => "tabDelimited",
            unknown => unknown,
        };
        Self {
            name,
            explode: false,
        }
    }

    pub(super) fn of_content(content_type: &'a str) -> Self {
        Self {
            name: content_type,
            explode: false,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.name
    }

    /// Whether a step's `query` or `form` writes this value just as the style does.
    pub(super) fn is_usual_for(&self, value: &Json) -> bool {
        let is_form = self.name == "form";
        match value {
            Json::Array(items) => is_form && self.explode && items.iter().all(Json::is_scalar),
            Json::Object(_) => false,
            _ => is_form,
        }
    }

    /// The names and values for a query, a form or cookies. `None` if the style has no way to write the value.
    pub(super) fn pairs(
        &self,
        name: &str,
        value: &Json,
        escape: Escape,
    ) -> Option<Vec<(String, String)>> {
        let name = escape(name);
        if self.name == "deepObject" {
            value.as_object()?;
            let mut pairs = Vec::new();
            for (key, field) in value.entries() {
                pairs.push((format!("{name}[{}]", escape(key)), scalar(field, escape)?));
            }
            return Some(pairs);
        }
        if self.explode && value.is_array() {
            return value
                .items()
                .iter()
                .map(|item| Some((name.clone(), scalar(item, escape)?)))
                .collect();
        }
        if self.explode && value.is_object() {
            return value
                .entries()
                .map(|(key, field)| Some((escape(key), scalar(field, escape)?)))
                .collect();
        }
        Some(vec![(name, self.joined(value, escape)?)])
    }

    /// The text for a path or a header.
    pub(super) fn text(&self, name: &str, value: &Json, escape: Escape) -> Option<String> {
        let mut parts = Vec::new();
        for (key, text) in self.pairs(name, value, escape)? {
            if self.name == "matrix" || (self.explode && value.is_object()) {
                parts.push(format!("{key}={text}"));
            } else {
                parts.push(text);
            }
        }
        Some(match self.name {
            "matrix" => format!(";{}", parts.join(";")),
            "label" => format!(".{}", parts.join(".")),
            _ => parts.join(","),
        })
    }

    /// A whole value as one text.
    fn joined(&self, value: &Json, escape: Escape) -> Option<String> {
        let separator = match self.name {
            "form" | "cookie" | "simple" | "label" | "matrix" => ",".to_owned(),
            "spaceDelimited" => escape(" "),
            "pipeDelimited" => escape("|"),
            "tabDelimited" => escape("\t"),
            content_type if content_type.contains("json") => {
                return Some(escape(&value.to_string()));
            }
            content_type if content_type.starts_with("text/") => return scalar(value, escape),
            _ => return None,
        };
        if value.is_scalar() {
            return scalar(value, escape);
        }
        let mut parts = Vec::new();
        for item in value.items() {
            parts.push(scalar(item, escape)?);
        }
        for (key, field) in value.entries() {
            parts.extend([escape(key), scalar(field, escape)?]);
        }
        Some(parts.join(&separator))
    }
}

/// OpenAPI does not say how a list or an object inside another is written.
fn scalar(value: &Json, escape: Escape) -> Option<String> {
    match value {
        Json::Null => Some(String::new()),
        Json::Array(_) | Json::Object(_) => None,
        _ => Some(escape(&value.plain())),
    }
}
