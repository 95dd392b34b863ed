//! What the model and the judge are shown of the browser after each action, without its credentials.

use std::collections::HashMap;

use serde_json::{Value, json};
use setpiece_browser::{BrowserError, Effects, Node, Tab};
use setpiece_common::text::{shortened, variable_name};

use super::exchange::{Body, Exchange};
use crate::redactor::ModelRedactor;
use crate::trajectory::{PAGE, Screenshot};
use crate::view::text_of_tree;

/// A page that replaces itself while it is read is read again, up to this many times.
const MOST_REREADS: usize = 2;
/// If more characters than this have changed, the whole page is easier to read than its changes.
const LONGEST_CHANGES: usize = 1_000;
const NAME_CHARACTERS: usize = 200;

#[derive(PartialEq)]
pub(super) enum Show {
    Page,
    /// Only the lines that have changed, if they are few and the page is still the same one.
    Changes,
}

pub(super) struct Observer {
    page_limit: usize,
    /// The last page that was seen, masked.
    page: String,
    controls: HashMap<u32, Control>,
}

struct Control {
    role: String,
    name: String,
    is_concealed: bool,
}

impl Observer {
    pub fn new(page_limit: usize) -> Self {
        Self {
            page_limit,
            page: String::new(),
            controls: HashMap::new(),
        }
    }

    /// Such as `the button “Save”`.
    pub fn describe(&self, reference: u32) -> String {
        match self.controls.get(&reference) {
            Some(Control { role, name, .. }) => format!("the {role} “{name}”"),
            None => format!("ref={reference}"),
        }
    }

    /// What the model has typed, masked. A password that it has made up is a credential too.
    pub fn mask_typed(&self, reference: u32, text: &str, redactor: &mut ModelRedactor) -> Value {
        let label = match self.controls.get(&reference) {
            Some(control) if control.is_concealed => "password",
            Some(control) => &control.name,
            None => "",
        };
        mask_field(label, text, redactor)
    }

    /// Adds the action's effects, the page and a screenshot to the exchange.
    pub async fn observe(
        &mut self,
        tab: &Tab,
        effects: Effects,
        show: Show,
        exchange: &mut Exchange,
        redactor: &mut ModelRedactor,
    ) -> Result<(), BrowserError> {
        for (name, value) in tab.cookies().await? {
            redactor.learn_cookies(&format!("{name}={value}"));
        }
        let url = tab.access.shown(&tab.url());
        redactor.learn(url.as_str().into());
        let mut rereads = 0;
        let (tree, screenshot) = loop {
            match self.read(tab, redactor).await {
                Err(error) if error.is_recoverable() && rereads < MOST_REREADS => rereads += 1,
                result => break result?,
            }
        };
        exchange.screenshot = Some(screenshot);

        // The browser's own error page is not the app's, and `error` says what it would.
        let is_apps_page = tab.status().is_some();
        let mut page = String::new();
        if is_apps_page {
            page = redactor.mask_text(&text_of_tree(&tree, &tab.access));
        }
        let is_same_page = effects.status.is_none();
        exchange.answer("url", redactor.text(&url));
        add_effects(effects, exchange, redactor);
        let before = std::mem::replace(&mut self.page, page.clone());
        if show == Show::Changes
            && is_same_page
            && let Some(changes) = changes(&before, &page)
        {
            exchange.answered.extend(changes);
        } else if is_apps_page {
            exchange.answer("title", redactor.mask_text(&tree.name));
            exchange.answer_with_body(PAGE, Body::new(page.into(), self.page_limit));
        }
        Ok(())
    }

    async fn read(
        &mut self,
        tab: &Tab,
        redactor: &mut ModelRedactor,
    ) -> Result<(Node, Screenshot), BrowserError> {
        let tree = tab.tree().await?;
        // All credentials are learnt first, since the end of a page may show what at its start is one.
        learn_fields(&tree, redactor);
        redactor.learn(text_of_tree(&tree, &tab.access).into());
        let taken = tab
            .screenshot(|text| redactor.mask_text(text) != text)
            .await?;
        self.controls.clear();
        self.note_controls(&tree, redactor);
        let screenshot = Screenshot {
            jpeg_base64: taken.jpeg_base64,
            texts: taken.texts,
        };
        Ok((tree, screenshot))
    }

    fn note_controls(&mut self, node: &Node, redactor: &ModelRedactor) {
        if let Some(reference) = node.reference {
            let mut name = node.name.trim().trim_end_matches(':').to_owned();
            if name.is_empty() && node.value.is_none() {
                name = node.text();
            }
            let control = Control {
                role: node.role.clone(),
                name: shortened(&redactor.text(&name), NAME_CHARACTERS),
                is_concealed: node.is_concealed,
            };
            self.controls.insert(reference, control);
        }
        for child in &node.children {
            self.note_controls(child, redactor);
        }
    }
}

fn add_effects(effects: Effects, exchange: &mut Exchange, redactor: &mut ModelRedactor) {
    if let Some(status) = effects.status {
        exchange.answer("status", status);
    }
    if let Some(error) = effects.error {
        exchange.answer("error", redactor.text(&error));
    }
    for (key, texts) in [
        ("dialogs_accepted", effects.dialogs),
        ("downloads", effects.downloads),
    ] {
        if !texts.is_empty() {
            exchange.answer(key, redactor.mask(texts.into()));
        }
    }
    if effects.is_waiting {
        exchange.answer("is_still_loading", true);
    }
}

fn learn_fields(node: &Node, redactor: &mut ModelRedactor) {
    if let Some(value) = &node.value
        && !node.is_concealed
    {
        mask_field(&node.name, value, redactor);
    }
    for child in &node.children {
        learn_fields(child, redactor);
    }
}

/// A field's label, such as `API token`, gives its value away as a key in JSON does.
fn mask_field(label: &str, value: &str, redactor: &mut ModelRedactor) -> Value {
    let name = variable_name(label);
    let field = json!({ "name": name.trim_matches('_'), "value": value });
    redactor.mask(field)["value"].take()
}

/// The stretch of lines that differs between two pages, or `None` if it is long.
fn changes(before: &str, after: &str) -> Option<Vec<(String, Value)>> {
    let mut old: &[&str] = &Vec::from_iter(before.lines());
    let mut new: &[&str] = &Vec::from_iter(after.lines());
    while !old.is_empty() && old.first() == new.first() {
        (old, new) = (&old[1..], &new[1..]);
    }
    while !old.is_empty() && old.last() == new.last() {
        (old, new) = (&old[..old.len() - 1], &new[..new.len() - 1]);
    }
    let (old, new) = (old.join("\n"), new.join("\n"));
    if old.len() + new.len() > LONGEST_CHANGES {
        return None;
    }
    if old == new {
        return Some(vec![("page_is_unchanged".into(), true.into())]);
    }
    Some(vec![
        ("changed_lines_were".into(), old.into()),
        ("changed_lines_are".into(), new.into()),
    ])
}
