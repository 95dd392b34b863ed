//! What a crawl has found, for programs and for people.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::activity::ApiCall;

/// It holds no credentials. Addresses within the app start at their path.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub origin: String,
    pub pages: Vec<Page>,
    pub skipped: Vec<Skipped>,
    /// How many more addresses were known when a limit ended the crawl.
    pub not_visited: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub url: String,
    pub status: u16,
    pub title: String,
    pub links: Vec<Element>,
    pub forms: Vec<Element>,
    pub fields: Vec<Element>,
    pub buttons: Vec<Element>,
    pub api_calls: Vec<ApiCall>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub url: String,
    pub reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Element {
    /// In Playwright's syntax. It finds this element, and no other on the page.
    pub selector: String,
    /// Another selector for it, which goes by its place in the page.
    pub position: String,
    pub name: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
    /// The selector of the form that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<String>,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Where a link leads, or where a form is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The name under which a form sends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_required: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  {}  {}", self.url, self.status, self.title)?;
        for (label, elements) in [
            ("link", &self.links),
            ("form", &self.forms),
            ("field", &self.fields),
            ("button", &self.buttons),
        ] {
            for element in elements {
                writeln!(f, "  {label:<8}{element}")?;
            }
        }
        for call in &self.api_calls {
            let status = call.status.map_or("no answer".into(), |it| it.to_string());
            writeln!(f, "  {:<8}{} {}  ({status})", "call", call.method, call.url)?;
        }
        Ok(())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &self.details;
        let mut facts = Vec::new();
        if !self.name.is_empty() && !self.selector.starts_with("role=") {
            facts.push(format!("“{}”", self.name));
        }
        facts.extend(details.method.clone());
        facts.extend(details.url.clone());
        facts.extend(details.kind.clone());
        if let Some(parameter) = &details.parameter {
            facts.push(format!("sent as {parameter}"));
        }
        if details.is_required {
            facts.push("required".into());
        }
        if self.is_hidden && details.kind.as_deref() != Some("hidden") {
            facts.push("hidden".into());
        }
        write!(f, "{}", self.selector)?;
        if !facts.is_empty() {
            write!(f, "  ({})", facts.join(", "))?;
        }
        Ok(())
    }
}
