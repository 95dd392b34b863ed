//! Finding text and attributes in a page.

use scraper::{ElementRef, Html, Node, Selector};

use crate::condition::Gap;

/// The elements that a browser sets apart from the text around them.
const SET_APART: &str = "address article aside blockquote br button caption dd details dialog div dl dt \
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre \
    section summary table tbody td tfoot th thead tr ul";

/// `SELECTOR`, or `SELECTOR@attribute`.
pub(crate) struct Css {
    pub written: String,
    selector: Selector,
    pub attribute: Option<String>,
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

    /// Whether elements that match lack the attribute.
    pub fn find_gap(&self, page: &Html) -> Option<Gap> {
        self.attribute.as_ref()?;
        let elements = page.root_element().descendent_elements();
        let matched = elements.filter(|it| self.selector.matches(it)).count();
        match self.select(page).len() {
            found if found == matched => None,
            0 => Some(Gap::AllItems),
            _ => Some(Gap::SomeItems),
        }
    }
}

fn is_set_apart(node: &Node) -> bool {
    node.as_element()
        .is_some_and(|element| SET_APART.split(' ').any(|name| name == element.name()))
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
        let follows_block = node
            .prev_sibling()
            .is_some_and(|it| is_set_apart(it.value()));
        if follows_block || is_set_apart(node.value()) {
            text.push(' ');
        }
        if let Node::Text(part) = node.value()
            && !is_code
        {
            text.push_str(part);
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
