//! HTML as text. Links and forms stay, since an actor with no browser has to send them itself.
//!
//! It goes through the tags one by one and builds no tree, so no nesting can slow it down.

use std::cell::{Cell, RefCell};

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer,
};
use setpiece_browser::Flow;

use super::writer::{Writer, attribute};
use crate::quote::is_inline;

/// The tags that stay, with those of their attributes that stay.
const KEPT: [(&str, &[&str]); 8] = [
    ("a", &["href"]),
    ("button", &["name", "value", "disabled"]),
    ("del", &[]),
    ("form", &["method", "action"]),
    ("input", &["type", "name", "value", "checked", "disabled"]),
    ("option", &["value", "selected"]),
    ("select", &["name"]),
    ("textarea", &["name"]),
];
/// What is in these is not shown to a user.
const UNSEEN: [&str; 3] = ["script", "style", "template"];

pub(crate) fn text_of_html(html: &str) -> String {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(HtmlWriter::default(), Default::default());
    _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.writer.take().finish()
}

#[derive(Default)]
struct HtmlWriter {
    writer: RefCell<Writer>,
    /// How many of the `UNSEEN` elements are open.
    open_unseen: Cell<usize>,
    is_preformatted: Cell<bool>,
}

impl TokenSink for HtmlWriter {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        match token {
            Token::TagToken(tag) => {
                self.tag(&tag);
                // In these, `<` starts no tag.
                if tag.kind == TagKind::StartTag && !tag.self_closing {
                    match &*tag.name {
                        "script" => return TokenSinkResult::RawData(RawKind::ScriptData),
                        "style" => return TokenSinkResult::RawData(RawKind::Rawtext),
                        "textarea" | "title" => return TokenSinkResult::RawData(RawKind::Rcdata),
                        _ => {}
                    }
                }
            }
            Token::CharacterTokens(_) if self.open_unseen.get() > 0 => {}
            Token::CharacterTokens(text) if self.is_preformatted.get() => {
                self.writer.borrow_mut().lines(&text);
            }
            Token::CharacterTokens(text) => self.writer.borrow_mut().text(&text),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl HtmlWriter {
    fn tag(&self, tag: &Tag) {
        let name = &*tag.name;
        let is_start = tag.kind == TagKind::StartTag;
        if UNSEEN.contains(&name) && !tag.self_closing {
            let change = if is_start { 1 } else { -1 };
            self.open_unseen
                .update(|open| open.saturating_add_signed(change));
            return;
        }
        if self.open_unseen.get() > 0 {
            return;
        }
        if name == "pre" {
            self.is_preformatted.set(is_start);
        }

        let mut writer = self.writer.borrow_mut();
        writer.boundary(flow_of(name));
        let kept = KEPT.iter().find(|(kept, _)| *kept == name);
        match kept {
            Some(_) if !is_start => writer.close(name),
            Some(("input", names)) => writer.single(name, &attributes(tag, names)),
            Some((_, names)) => writer.open(name, &attributes(tag, names)),
            None if name == "img" => writer.text(value_of(tag, "alt").unwrap_or_default()),
            // Rails and Laravel want this token back in a header.
            None if name == "meta" && value_of(tag, "name") == Some("csrf-token") => {
                writer.single(name, &attributes(tag, &["name", "content"]));
            }
            None => {}
        }
    }
}

fn flow_of(name: &str) -> Flow {
    match name {
        "td" | "th" => Flow::Cell,
        "button" | "img" | "input" | "label" | "option" | "path" | "select" | "svg" | "time" => {
            Flow::Spaced
        }
        _ if is_inline(name) => Flow::Inline,
        _ => Flow::Block,
    }
}

fn value_of<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    let found = tag.attrs.iter().find(|it| &*it.name.local == name)?;
    Some(&found.value)
}

fn attributes(tag: &Tag, names: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    for name in names {
        match value_of(tag, name) {
            Some("") => kept.push((*name).to_owned()),
            Some(value) => kept.push(attribute(name, value)),
            None => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_links_and_forms_stay_and_the_rest_goes() {
        let html = r#"<title>Orders</title><style>p > b {}</style><script>if (a<b) x("</p>")</script>
            <h1 class=big>Your   <b>un</b>paid orders</h1><template><p>Unseen</p></template><!-- unseen -->
            <table><tr><td><a class=x href="/o?a=1&amp;b=2">Tea&nbsp;pot</a><td>$5<tr><td>Kettle<td>&lt;a href="/x"&gt;</table>
            <form method=post action=/pay><input type=hidden name=n value=7 id=n><button>Pay</button></form><pre>one
            two</pre>"#;
        let expected = r#"Orders
Your unpaid orders
<a href="/o?a=1&b=2">Tea pot</a> | $5
Kettle | &lt;a href="/x"&gt;
<form method="post" action="/pay"><input type="hidden" name="n" value="7"> <button>Pay</button></form>
one
two"#;
        assert_eq!(text_of_html(html), expected);
    }

    #[test]
    fn nesting_of_any_depth_is_read() {
        assert_eq!(text_of_html(&("<div>".repeat(50_000) + "deep")), "deep");
    }
}
