//! Writing a page's text and tags with no space or line to spare.

use setpiece_browser::Flow;

#[derive(Default, Clone, Copy, PartialEq, PartialOrd)]
enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
}

/// The page's own text is escaped, so that it cannot pass for a tag.
#[derive(Default)]
pub(super) struct Writer {
    written: String,
    /// What is to come before the next text or tag.
    gap: Gap,
    /// Whether the last thing written was an opening tag, after which no gap is needed.
    is_just_opened: bool,
    /// How many controls are open. A control stays on one line.
    open_controls: usize,
}

impl Writer {
    /// Marks the start or the end of an element.
    pub fn boundary(&mut self, flow: Flow) {
        match flow {
            Flow::Inline => {}
            _ if self.open_controls > 0 => self.widen_gap(Gap::Space),
            Flow::Spaced => self.widen_gap(Gap::Space),
            Flow::Cell => self.widen_gap(Gap::Cell),
            Flow::Block => self.widen_gap(Gap::Line),
        }
    }

    pub fn text(&mut self, text: &str) {
        for (position, word) in text.split(char::is_whitespace).enumerate() {
            if position > 0 {
                self.widen_gap(Gap::Space);
            }
            if !word.is_empty() {
                self.write(&html_escape::encode_text(word));
            }
        }
    }

    /// Text whose lines matter, as a log's do.
    pub fn lines(&mut self, text: &str) {
        for (position, line) in text.split('\n').enumerate() {
            if position > 0 {
                self.boundary(Flow::Block);
            }
            self.text(line);
        }
    }

    /// Each of `attributes` is a bare word, or comes from `attribute`.
    pub fn open(&mut self, tag: &str, attributes: &[String]) {
        let mut opening = format!("<{tag}");
        for attribute in attributes {
            opening += &format!(" {attribute}");
        }
        self.write(&format!("{opening}>"));
        self.is_just_opened = true;
    }

    pub fn close(&mut self, tag: &str) {
        self.written += &format!("</{tag}>");
        self.is_just_opened = false;
    }

    pub fn open_control(&mut self, tag: &str, attributes: &[String]) {
        self.open(tag, attributes);
        self.open_controls += 1;
    }

    pub fn close_control(&mut self, tag: &str) {
        self.open_controls -= 1;
        self.close(tag);
    }

    /// A tag that has no content and no end.
    pub fn single(&mut self, tag: &str, attributes: &[String]) {
        self.open(tag, attributes);
        self.is_just_opened = false;
    }

    pub fn finish(self) -> String {
        self.written
    }

    fn widen_gap(&mut self, gap: Gap) {
        if gap > self.gap {
            self.gap = gap;
        }
    }

    fn write(&mut self, piece: &str) {
        let gap = std::mem::take(&mut self.gap);
        if !self.written.is_empty() && !self.is_just_opened {
            self.written += match gap {
                Gap::None => "",
                Gap::Space => " ",
                Gap::Cell => " | ",
                Gap::Line => "\n",
            };
        }
        self.written += piece;
        self.is_just_opened = false;
    }
}

pub(super) fn attribute(name: &str, value: &str) -> String {
    let words: Vec<_> = value.split_whitespace().collect();
    let value = words.join(" ");
    // The redactor would take what follows `Password:"` for a password.
    let value = value.trim_end_matches(':');
    let mut escaped = html_escape::encode_double_quoted_attribute(value).into_owned();
    // The actor copies an address as it stands.
    if matches!(name, "href" | "action") {
        escaped = escaped.replace("&amp;", "&");
    }
    format!("{name}=\"{escaped}\"")
}
