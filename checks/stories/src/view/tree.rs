//! A browser's accessibility tree as text.

use setpiece_browser::{Access, Flow, Node};

use super::writer::{Writer, attribute};

/// The roles that help a reader to find their way. Any other that is no control gets no tag.
const LANDMARKS: [&str; 11] = [
    "alert",
    "alertdialog",
    "deletion",
    "dialog",
    "form",
    "heading",
    "main",
    "navigation",
    "row",
    "status",
    "table",
];

pub(crate) fn text_of_tree(root: &Node, access: &Access) -> String {
    let mut page = TreeWriter {
        writer: Writer::default(),
        access,
    };
    page.node(root);
    page.writer.finish()
}

struct TreeWriter<'a> {
    writer: Writer,
    access: &'a Access,
}

/// The options of a `<select>`, which are not shown until it is opened.
fn options_of(node: &Node) -> Vec<&str> {
    let mut options = Vec::new();
    for child in &node.children {
        if child.role == "option" {
            options.push(child.name.as_str());
        }
        options.extend(options_of(child));
    }
    options
}

impl TreeWriter<'_> {
    fn node(&mut self, node: &Node) {
        self.writer.boundary(node.flow);
        match (node.role.as_str(), node.reference) {
            (_, Some(reference)) => self.control(node, reference),
            ("statictext", _) => self.writer.lines(&node.name),
            ("linebreak", _) => self.writer.boundary(Flow::Block),
            ("listmarker", _) => {}
            ("image" | "progressbar", _) if !node.name.is_empty() => {
                self.writer.open(&node.role, &[]);
                self.writer.text(&node.name);
                self.writer.close(&node.role);
            }
            (role, _) if LANDMARKS.contains(&role) && !node.children.is_empty() => {
                self.writer.open(role, &node.states);
                self.children(node);
                self.writer.close(role);
            }
            _ => self.children(node),
        }
        self.writer.boundary(node.flow);
    }

    fn children(&mut self, node: &Node) {
        for child in &node.children {
            self.node(child);
        }
    }

    /// Between its tags is what the user sees in it: a field's value, or else its text or its name.
    fn control(&mut self, node: &Node, reference: u32) {
        let has_text = !node.text().trim().is_empty();
        let is_name_apart = node.value.is_some() || (has_text && !node.is_named_by_text());
        let mut attributes = vec![format!("ref={reference}")];
        if is_name_apart && !node.name.is_empty() {
            attributes.push(attribute("name", &node.name));
        }
        if let Some(link) = &node.link {
            attributes.push(attribute("href", &self.access.shown(link)));
        }
        let popup = node.children.iter().find(|it| it.role == "menulistpopup");
        if let Some(popup) = popup {
            attributes.push(attribute("options", &options_of(popup).join(" | ")));
        }
        attributes.extend(node.states.iter().cloned());

        self.writer.open_control(&node.role, &attributes);
        match &node.value {
            // A list that the page has built itself holds its options, and often a field to search them.
            _ if popup.is_none() && node.role == "combobox" && has_controls(node) => {
                self.children(node);
            }
            Some(value) => self.writer.text(value),
            None if !has_text && !has_controls(node) => self.writer.text(&node.name),
            None => self.children(node),
        }
        self.writer.close_control(&node.role);
    }
}

fn has_controls(node: &Node) -> bool {
    let mut children = node.children.iter();
    children.any(|child| child.reference.is_some() || has_controls(child))
}
