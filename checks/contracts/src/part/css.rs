//! Finding text and attributes in a page.

use scraper::{ElementRef, Html, Node, Selector};

/// `SELECTOR`, or `SELECTOR@attribute`.
pub(crate) struct Css {
    pub written: String,
    selector: Selector,
    attribute: Option<String>,
}

impl Css {
    pub fn parse(written: &str) -> Option<Self> {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_:".contains(c))
        };
        // An `@` inside the selector, as in `[href="mailto:a@b"]`, has more than a name after it.
        let (selector, attribute) = match written.rsplit_once('@') {
            Some((selector, name)) if is_name(name) => (selector, Some(name.to_owned())),
            _ => (written, None),
        };
        Some(Self {
            written: written.to_owned(),
            selector: Selector::parse(selector).ok()?,
            attribute,
        })
    }

    /// The attribute of each match that has it, or else the text of each match.
    pub fn select(&self, page: &Html) -> Vec<String> {
        let mut found = Vec::new();
        for element in page.root_element().descendent_elements() {
            if !self.selector.matches(&element) {
                continue;
            }
            match &self.attribute {
                Some(wanted) => {
                    let mut attributes = element.value().attrs();
                    let attribute = attributes.find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                    found.extend(attribute.map(|(_, value)| value.to_owned()));
                }
                None => found.push(text_of(element)),
            }
        }
        found
    }
}

/// The text much as a browser shows it: with no scripts, and with each run of spaces as one.
fn text_of(element: ElementRef) -> String {
    if matches!(
        element.value().name(),
        "pre" | "textarea" | "script" | "style"
    ) {
        return element.text().collect();
    }
    let mut text = String::new();
    for node in element.descendants() {
        let parent = node.parent().and_then(ElementRef::wrap);
        let is_code = parent.is_some_and(|it| matches!(it.value().name(), "script" | "style"));
        match node.value() {
            Node::Text(part) if !is_code => text.push_str(part),
            Node::Element(inner) if inner.name() == "br" => text.push(' '),
            _ => {}
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_gives_attributes_or_the_text_that_a_reader_sees() {
        let page = Html::parse_document(
            "<h1> Caf&eacute;\n <b>M&#252;ller</b><script>x()</script></h1>
             <a href='mailto:a@b.test'>Write</a><a>None</a><input name=csrf value='a&amp;b'>",
        );
        let select = |written| Css::parse(written).unwrap().select(&page);
        assert_eq!(select("h1"), ["Café Müller"]);
        assert_eq!(select("input[name=csrf]@value"), ["a&b"]);
        assert_eq!(select("a[href='mailto:a@b.test']"), ["Write"]);
        assert_eq!(select("a@href"), ["mailto:a@b.test"]);
        assert!(Css::parse("input[").is_none());
    }
}
