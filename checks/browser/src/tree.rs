//! The page as the browser describes it to a screen reader, with a reference for each control.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use chromiumoxide_cdp::cdp::browser_protocol::dom::BackendNodeId;
use serde::Deserialize;
use serde_json::Value;
use setpiece_common::json::plain;

use crate::connection::{Session, lock};
use crate::error::BrowserError;
use crate::layout::Layout;
use crate::node::Node;
use crate::references::References;
use crate::tab::Tab;

/// The roles of what holds a value, in lower case. Some are Chromium's own.
const FIELDS: [&str; 9] = [
    "colorwell",
    "combobox",
    "date",
    "datetime",
    "inputtime",
    "searchbox",
    "slider",
    "spinbutton",
    "textbox",
];
const OTHER_CONTROLS: [&str; 13] = [
    "button",
    "checkbox",
    "disclosuretriangle",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "switch",
    "tab",
    "treeitem",
];
const STATES: [&str; 8] = [
    "checked", "disabled", "expanded", "invalid", "pressed", "readonly", "required", "selected",
];

/// A node as the browser sends it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RawNode {
    node_id: String,
    pub ignored: bool,
    role: Value,
    name: Value,
    value: Value,
    properties: Vec<Value>,
    child_ids: Vec<String>,
    #[serde(rename = "backendDOMNodeId")]
    pub element: BackendNodeId,
}

/// The nodes of the main frame, or of the one with this id. The first is the root.
pub(crate) async fn raw_nodes(
    session: &Session,
    frame: Option<&String>,
) -> Result<Vec<RawNode>, BrowserError> {
    #[derive(Deserialize)]
    struct Answer {
        nodes: Vec<RawNode>,
    }
    let get = GetFullAxTreeParams {
        frame_id: frame.cloned().map(Into::into),
        depth: None,
    };
    Ok(session.call_as::<Answer>(get).await?.nodes)
}

fn text_of(value: &Value) -> String {
    value.get("value").map(plain).unwrap_or_default()
}

impl RawNode {
    pub fn role(&self) -> String {
        text_of(&self.role).to_lowercase()
    }

    pub fn name(&self) -> String {
        text_of(&self.name)
    }

    fn property(&self, name: &str) -> Option<String> {
        let property = self.properties.iter().find(|it| it["name"] == name)?;
        Some(text_of(&property["value"]))
    }

    fn states(&self) -> Vec<String> {
        let mut states = Vec::new();
        for state in STATES {
            match self.property(state).as_deref() {
                None | Some("false") => {}
                Some("mixed") => states.push(format!("partly-{state}")),
                Some(_) => states.push(state.to_owned()),
            }
        }
        states
    }
}

struct TreeBuilder<'a> {
    layout: &'a Layout,
    /// The nodes of each frame, by its `<iframe>` element.
    frames: &'a HashMap<BackendNodeId, Vec<RawNode>>,
    references: &'a mut References,
}

impl TreeBuilder<'_> {
    fn frame(&mut self, nodes: &[RawNode]) -> Node {
        let by_id = nodes.iter().map(|it| (it.node_id.as_str(), it)).collect();
        match nodes.first() {
            Some(root) => self.node(root, &by_id, false),
            None => Node::default(),
        }
    }

    fn node(
        &mut self,
        raw: &RawNode,
        by_id: &HashMap<&str, &RawNode>,
        is_in_control: bool,
    ) -> Node {
        let style = self.layout.styles.get(&raw.element);
        let style = style.copied().unwrap_or_default();
        let mut node = Node {
            role: raw.role(),
            name: raw.name(),
            is_concealed: style.is_concealed,
            states: raw.states(),
            flow: style.flow,
            ..Node::default()
        };
        let is_editor = raw.property("editable").is_some() && raw.property("focusable").is_some();
        if is_editor && node.role == "generic" {
            node.role = "textbox".into();
        }
        if let Some(written) = self.layout.written_texts.get(&raw.element) {
            node.name = written.clone();
        }
        let value = text_of(&raw.value);
        let is_file_field = node.role == "button" && !value.is_empty();
        if is_file_field || FIELDS.contains(&node.role.as_str()) {
            node.value = Some(value);
        }
        if node.role == "link" {
            node.link = raw.property("url");
        }
        let mut is_control = node.value.is_some() || OTHER_CONTROLS.contains(&node.role.as_str());
        let may_be_clicked = style.has_pointer && !raw.ignored && node.role != "statictext";
        if may_be_clicked && !is_control && !is_in_control {
            node.role = "clickable".into();
            is_control = true;
        }
        if is_control {
            node.reference = Some(self.references.of(raw.element));
        }

        for child in raw.child_ids.iter().filter_map(|id| by_id.get(id.as_str())) {
            let child = self.node(child, by_id, is_in_control || is_control);
            node.children.push(child);
        }
        // A name that comes from the control's text must be in the same letter case as that.
        if is_control && node.is_named_by_text() {
            node.name = node.text();
        }
        if let Some(nodes) = self.frames.get(&raw.element) {
            node.children.push(self.frame(nodes));
        }
        node
    }
}

impl Tab {
    /// The whole page, also what is scrolled out of view. The root's name is the page's title.
    pub async fn tree(&self) -> Result<Node, BrowserError> {
        let page_number = self.activity().page_number;
        let layout = Layout::capture(&self.session).await?;
        let nodes = raw_nodes(&self.session, None).await?;
        let mut frames = HashMap::new();
        for (element, frame) in &layout.frames {
            frames.insert(*element, raw_nodes(&self.session, Some(frame)).await?);
        }
        let mut references = lock(&self.references);
        references.keep_only_page(page_number);
        let mut builder = TreeBuilder {
            layout: &layout,
            frames: &frames,
            references: &mut references,
        };
        Ok(builder.frame(&nodes))
    }

    pub(crate) fn element(&self, reference: u32) -> Result<BackendNodeId, BrowserError> {
        let mut references = lock(&self.references);
        references.keep_only_page(self.activity().page_number);
        references.element(reference).ok_or_else(|| {
            BrowserError::NotPossible(format!("this page has no element with ref={reference}"))
        })
    }
}
