//! How a page is laid out, and which texts are drawn on it. The accessibility tree tells neither.

use std::collections::{BTreeMap, HashMap};

use chromiumoxide_cdp::cdp::browser_protocol::dom::BackendNodeId;
use chromiumoxide_cdp::cdp::browser_protocol::dom_snapshot::{
    CaptureSnapshotParams, DocumentSnapshot, StringIndex,
};

use crate::connection::Session;
use crate::error::BrowserError;

const STYLES: [&str; 3] = ["display", "cursor", "-webkit-text-security"];

/// How an element stands among its neighbours.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Flow {
    /// It may be in the middle of a word.
    #[default]
    Inline,
    /// It is set apart, but on the same line.
    Spaced,
    Cell,
    Block,
}

#[derive(Default, Clone, Copy)]
pub(crate) struct Style {
    pub flow: Flow,
    /// The mouse turns into a hand over it.
    pub has_pointer: bool,
    /// Its text is drawn as dots, as a password's is.
    pub is_concealed: bool,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub styles: HashMap<BackendNodeId, Style>,
    /// For each `<iframe>` that can be read, the id of its frame.
    pub frames: HashMap<BackendNodeId, String>,
    /// Each block and each field, with the text that can be read in it.
    pub texts: Vec<(BackendNodeId, String)>,
    /// The texts that a style shows in another letter case, as they were written. A credential would
    /// not be recognised in capitals.
    pub written_texts: HashMap<BackendNodeId, String>,
}

/// One frame of a snapshot. Its nodes are known by their positions in several lists.
struct Frame<'a> {
    document: &'a DocumentSnapshot,
    strings: &'a [String],
    styles: HashMap<usize, Style>,
}

impl Layout {
    pub async fn capture(session: &Session) -> Result<Self, BrowserError> {
        let capture = CaptureSnapshotParams::new(STYLES.map(String::from).into());
        let snapshot = session.call(capture).await?;
        let mut layout = Self::default();
        for document in &snapshot.documents {
            let frame = Frame::new(document, &snapshot.strings);
            for (&node, &style) in &frame.styles {
                layout.styles.insert(frame.id(node), style);
            }
            for (node, text) in frame.texts() {
                layout.texts.push((frame.id(node), text));
            }
            for (node, shown) in frame.drawn_texts() {
                if let Some(written) = frame.in_written_case(node, shown) {
                    let on_one_line = written.replace(char::is_whitespace, " ");
                    layout.written_texts.insert(frame.id(node), on_one_line);
                }
            }
            if let Some(inner) = &document.nodes.content_document_index {
                for (&node, &position) in inner.index.iter().zip(&inner.value) {
                    let id = frame.string(snapshot.documents[position as usize].frame_id);
                    layout.frames.insert(frame.id(node as usize), id.into());
                }
            }
        }
        Ok(layout)
    }
}

fn flow(display: &str) -> Flow {
    match display {
        "inline" | "ruby" => Flow::Inline,
        "table-cell" => Flow::Cell,
        _ if display.starts_with("inline") => Flow::Spaced,
        _ => Flow::Block,
    }
}

fn item<T: Copy + Default>(list: &Option<Vec<T>>, position: usize) -> T {
    let found = list.as_ref().and_then(|list| list.get(position));
    found.copied().unwrap_or_default()
}

impl<'a> Frame<'a> {
    fn new(document: &'a DocumentSnapshot, strings: &'a [String]) -> Self {
        let mut frame = Self {
            document,
            strings,
            styles: HashMap::new(),
        };
        let layout = &document.layout;
        for (&node, values) in layout.node_index.iter().zip(&layout.styles) {
            let node = node as usize;
            let [display, cursor, security] = values.inner()[..] else {
                continue;
            };
            let mut style = Style {
                flow: flow(frame.string(display)),
                has_pointer: frame.string(cursor) == "pointer",
                is_concealed: !matches!(frame.string(security), "none" | ""),
            };
            // A text has the style of its parent, and a `::before` is no element that a script could hide.
            if frame.name(node).starts_with(['#', ':']) {
                style.flow = Flow::Inline;
            }
            frame.styles.insert(node, style);
        }
        frame
    }

    /// The index -1 stands for an empty string.
    fn string(&self, index: StringIndex) -> &'a str {
        let found = self.strings.get(*index.inner() as usize);
        found.map_or("", String::as_str)
    }

    fn id(&self, node: usize) -> BackendNodeId {
        item(&self.document.nodes.backend_node_id, node)
    }

    fn name(&self, node: usize) -> &'a str {
        self.string(item(&self.document.nodes.node_name, node))
    }

    fn parent(&self, node: usize) -> Option<usize> {
        usize::try_from(item(&self.document.nodes.parent_index, node)).ok()
    }

    /// The node itself, or else the nearest one around it, that is not inline.
    fn block_of(&self, mut node: usize) -> usize {
        while self
            .styles
            .get(&node)
            .is_none_or(|it| it.flow == Flow::Inline)
            && let Some(parent) = self.parent(node)
        {
            node = parent;
        }
        node
    }

    fn is_readable(&self, node: usize) -> bool {
        self.styles.get(&node).is_some_and(|it| !it.is_concealed)
    }

    fn drawn_texts(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let layout = &self.document.layout;
        let texts = layout.node_index.iter().zip(&layout.text);
        texts.map(|(&node, &text)| (node as usize, self.string(text)))
    }

    /// The node's own text, if it differs only in letter case from what is shown.
    fn in_written_case(&self, node: usize, shown: &str) -> Option<&'a str> {
        let written = self.string(item(&self.document.nodes.node_value, node));
        (written != shown && written.to_lowercase() == shown.to_lowercase()).then_some(written)
    }

    /// The texts of a block are joined, since one word may be spread over several elements.
    fn texts(&self) -> BTreeMap<usize, String> {
        let mut texts = BTreeMap::<usize, String>::new();
        let nodes = &self.document.nodes;
        for (node, shown) in self.drawn_texts() {
            let text = self.in_written_case(node, shown).unwrap_or(shown);
            if self.is_readable(node) && !text.is_empty() {
                *texts.entry(self.block_of(node)).or_default() += text;
            }
        }
        for values in [&nodes.input_value, &nodes.text_value]
            .into_iter()
            .flatten()
        {
            for (&node, &value) in values.index.iter().zip(&values.value) {
                if self.is_readable(node as usize) {
                    texts.insert(node as usize, self.string(value).into());
                }
            }
        }
        // A `<select>` draws its options' texts, though they have no layout of their own.
        for (node, &value) in nodes.node_value.iter().flatten().enumerate() {
            if self
                .parent(node)
                .is_some_and(|it| self.name(it) == "OPTION")
                && self.is_readable(self.block_of(node))
            {
                let text = texts.entry(self.block_of(node)).or_default();
                *text += &format!(" {}", self.string(value));
            }
        }
        texts
    }
}
