//! One node of a page's accessibility tree.

use crate::layout::Flow;

#[derive(Debug, Default)]
pub struct Node {
    /// In lower case. It is `clickable` for an element that has no role, and looks as if it can be clicked.
    pub role: String,
    pub name: String,
    /// What a field holds. Only fields have this.
    pub value: Option<String>,
    /// Whether its text is drawn as dots, as a password's is.
    pub is_concealed: bool,
    /// Where a link leads.
    pub link: Option<String>,
    pub states: Vec<String>,
    /// The number by which an action names it. Only controls have one.
    pub reference: Option<u32>,
    pub flow: Flow,
    pub children: Vec<Node>,
}

impl Node {
    /// The text that is shown in it.
    pub fn text(&self) -> String {
        if matches!(self.role.as_str(), "statictext" | "image") {
            return self.name.clone();
        }
        self.children.iter().map(Node::text).collect()
    }

    /// Whether its name only repeats its text.
    pub fn is_named_by_text(&self) -> bool {
        let letters = |text: &str| String::from_iter(text.to_lowercase().split_whitespace());
        letters(&self.name) == letters(&self.text())
    }
}
