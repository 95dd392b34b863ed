//! Parsing a page, or a fragment of one, so that a selector finds every element that was sent.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use scraper::Html;
use setpiece_common::json::regex;

/// The parser's time grows with the square of the depth.
pub(super) const DEEPEST: usize = 1_000;
const WITHOUT_CONTENT: [&str; 14] = [
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source",
    "track", "wbr",
];
/// The elements that need no end tag, since the next of their kind ends them.
const ENDED_BY_NEXT: [&str; 9] = ["a", "dd", "dt", "li", "option", "p", "td", "th", "tr"];
/// The elements that start a new row or list, in which the next of a kind ends nothing outside.
const CONTAINERS: [&str; 5] = ["dl", "ol", "select", "table", "ul"];

/// Gives `None` if the elements nest too deep.
pub(super) fn parse(text: &str) -> Option<Html> {
    if is_too_deep(text) {
        return None;
    }
    let mut page = Html::parse_document(&with_table(text));
    parse_noscript(&mut page);
    Some(page)
}

/// Follows the tags roughly as the parser will, which is enough to tell a page that would stall it.
fn is_too_deep(text: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?is)<!--.*?-->|<script\b.*?</script>|<(/?)([a-z][^\s/<>]*)[^<>]*>")
    });
    let mut open: Vec<String> = Vec::new();
    for tag in TAG.captures_iter(text) {
        let Some(name) = tag.get(2) else {
            continue;
        };
        let name = name.as_str().to_ascii_lowercase();
        let is_end_tag = &tag[1] == "/";
        if (is_end_tag || ENDED_BY_NEXT.contains(&name.as_str()))
            && let Some(position) = open.iter().rposition(|it| *it == name)
            && (is_end_tag
                || !open[position..]
                    .iter()
                    .any(|it| CONTAINERS.contains(&it.as_str())))
        {
            open.truncate(position);
        }
        // Only in SVG and MathML does `/>` end an element.
        let ends_itself = tag[0].ends_with("/>")
            && open
                .iter()
                .chain([&name])
                .any(|it| it == "svg" || it == "math");
        if !is_end_tag && !ends_itself && !WITHOUT_CONTENT.contains(&name.as_str()) {
            open.push(name);
        }
        if open.len() > DEEPEST {
            return true;
        }
    }
    false
}

/// The parser drops rows and cells that are outside a table, and a fragment may be just those.
fn with_table(text: &str) -> Cow<'_, str> {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?is)<!--.*?-->|<(?:(html|script|table|template|textarea)|(caption|col|colgroup|tbody|td|tfoot|th|thead|tr))[\s/>]",
        )
    });
    for tag in FIRST.captures_iter(text) {
        if tag.get(1).is_some() {
            break;
        }
        if let Some(name) = tag.get(2) {
            let (before, rest) = text.split_at(name.start() - 1);
            return format!("{before}<table>{rest}").into();
        }
    }
    text.into()
}

/// The parser keeps what is in `<noscript>` as text, as a browser that runs scripts does. We run none.
fn parse_noscript(page: &mut Html) {
    let mut unparsed = Vec::new();
    for element in page.root_element().descendent_elements() {
        if element.value().name() == "noscript"
            && let Some(child) = element.first_child()
            && let Some(text) = child.value().as_text()
        {
            unparsed.push((child.id(), Html::parse_fragment(text)));
        }
    }
    for (text_id, fragment) in unparsed {
        let root = page.tree.extend_tree(fragment.tree).id();
        // A fragment's nodes are under an `<html>` element of its own.
        let wrapper = page.tree.get(root).and_then(|it| it.first_child());
        let children = wrapper.iter().flat_map(|it| it.children());
        let ids: Vec<_> = children.map(|child| child.id()).collect();
        if let Some(mut text) = page.tree.get_mut(text_id) {
            for id in ids {
                text.insert_id_before(id);
            }
            text.detach();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_that_really_nests_too_deep_is_refused() {
        for (piece, is_refused) in [
            ("<div>", true),
            ("<div/>", true),
            ("<ul><li>", true),
            ("<div><b>a</div>", false),
            ("<li><a href=x>a<br>", false),
            ("<tr><td>1<td>2", false),
            ("<svg><path/><path/></svg>", false),
            ("<script>'<div>'</script><!-- <div> -->", false),
        ] {
            assert_eq!(
                is_too_deep(&piece.repeat(DEEPEST + 1)),
                is_refused,
                "{piece}"
            );
        }
    }
}
