//! A page's elements, and the choice of a selector for each.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use setpiece_common::json;
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;

use super::listing::{Details, Element, Page};
use crate::access::Access;
use crate::error::BrowserError;
use crate::tab::Tab;
use crate::tree::raw_nodes;

/// A longer name makes a selector that nobody wants to read.
const NAME_CHARACTERS: usize = 80;

/// An element as `scripts/elements.js` describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Found {
    pub kind: Kind,
    role: String,
    pub name: String,
    is_visible: bool,
    /// The position of its form among all the page's elements.
    form_position: Option<usize>,
    by_test_id: Option<String>,
    by_attribute: Option<String>,
    by_position: String,
    pub details: Details,
    /// Its role and name in the browser's accessibility tree, if it is in there.
    #[serde(skip)]
    in_browser: Option<Label>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Link,
    Form,
    Field,
    Button,
}

/// A role and a name, in a form that can be compared.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Label(String, String);

impl Label {
    fn new(role: &str, name: &str) -> Self {
        let words: Vec<_> = name.split_whitespace().collect();
        Self(role.to_owned(), words.join(" ").to_lowercase())
    }
}

/// Gives the page's title and its elements.
pub(super) async fn find(tab: &Tab) -> Result<(String, Vec<Found>), BrowserError> {
    const SCRIPT: &str = "listElements";
    let described = tab.scripts.described_elements(SCRIPT).await?;
    let nodes = raw_nodes(&tab.session, None).await?;
    let mut labels = HashMap::new();
    for node in nodes.iter().filter(|node| !node.ignored) {
        labels.insert(node.element, Label::new(&node.role(), &node.name()));
    }

    let mut all = Vec::new();
    for (element, description) in described {
        let mut found: Found = json::lenient(&description)
            .and_then(serde_json::from_value)
            .map_err(|source| BrowserError::Unreadable {
                method: SCRIPT.into(),
                source,
            })?;
        found.in_browser = labels.get(&element).cloned();
        all.push(found);
    }
    let title = nodes.first().map(|root| root.name()).unwrap_or_default();
    Ok((title, all))
}

impl Found {
    /// Each role and name under which a selector might find it.
    fn labels(&self) -> HashSet<Label> {
        let mut labels = HashSet::new();
        if self.is_visible {
            labels.insert(Label::new(&self.role, &self.name));
        }
        if let Some(label) = &self.in_browser {
            labels.insert(label.clone());
            labels.insert(Label::new(&self.role, &label.1));
        }
        labels
    }

    /// Playwright works roles and names out for itself, and in odd cases not as the browser does. So
    /// they are used only where the browser agrees with the plain rules, and no other element has them by either.
    fn by_role(&self, label_counts: &HashMap<Label, usize>) -> Option<String> {
        let label = Label::new(&self.role, &self.name);
        let is_certain = self.is_visible && self.in_browser.as_ref() == Some(&label);
        let is_usable = (1..=NAME_CHARACTERS).contains(&self.name.chars().count());
        if !is_certain || !is_usable || label_counts[&label] > 1 {
            return None;
        }
        let name = self.name.replace('\\', r"\\").replace('"', r#"\""#);
        Some(format!(r#"role={}[name="{name}"]"#, self.role))
    }

    /// A selector with a credential in it is passed over, since it would find nothing once it was masked.
    fn selector(&self, label_counts: &HashMap<Label, usize>, redactor: &Redactor) -> String {
        let by_role = self.by_role(label_counts);
        let choices = [&self.by_test_id, &by_role, &self.by_attribute];
        let mut choices = choices.into_iter().flatten();
        let best = choices.find(|selector| redactor.text(selector) == **selector);
        redactor.text(best.unwrap_or(&self.by_position))
    }

    fn shown_details(&self, access: &Access, redactor: &Redactor) -> Details {
        let mut details = self.details.clone();
        details.url = details.url.map(|url| access.shown(&url));
        let texts = details.url.iter_mut().chain(&mut details.parameter);
        for text in texts.chain(&mut details.options) {
            *text = redactor.text(text);
        }
        details
    }
}

/// Puts the elements on the page, each with its best selector and with credentials masked.
pub(super) fn add_to(page: &mut Page, all: &[Found], access: &Access, redactor: &Redactor) {
    let mut label_counts = HashMap::new();
    for label in all.iter().flat_map(Found::labels) {
        *label_counts.entry(label).or_default() += 1;
    }
    for found in all {
        let form = found.form_position.and_then(|position| all.get(position));
        let element = Element {
            selector: found.selector(&label_counts, redactor),
            position: redactor.text(&found.by_position),
            name: shortened(&redactor.text(&found.name), NAME_CHARACTERS),
            is_hidden: !found.is_visible,
            form: form.map(|form| form.selector(&label_counts, redactor)),
            details: found.shown_details(access, redactor),
        };
        match found.kind {
            Kind::Link => page.links.push(element),
            Kind::Form => page.forms.push(element),
            Kind::Field => page.fields.push(element),
            Kind::Button => page.buttons.push(element),
        }
    }
}
