//! Whether one value equals or contains another.

use std::sync::LazyLock;

use regex::Regex;
use setpiece_checks::value::Json;
use setpiece_common::json::regex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Holds,
    Fails,
    /// The condition says nothing about such a value, for this reason. Its opposite does not hold either.
    DoesNotApply(&'static str),
}

const OTHER_TYPE: &str = "the types differ";
const NEARLY: &str = "it differs only in a type, in spaces or in what is left out";
const NO_SUCH_FIELD: &str = "there is no field of such a name";

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

/// It fails only on a real difference. `"0.00"` is not `0`, but it does not show that a sum is not zero.
pub(super) fn equals(actual: &Json, wanted: &Json) -> Verdict {
    if actual == wanted {
        return Verdict::Holds;
    }
    match (actual, wanted) {
        (Json::String(text), Json::Null) if text.eq_ignore_ascii_case("null") => {
            Verdict::DoesNotApply(NEARLY)
        }
        (Json::Null, _) | (_, Json::Null) => Verdict::Fails,
        _ if actual.type_name() != wanted.type_name() => Verdict::DoesNotApply(OTHER_TYPE),
        (Json::String(own), Json::String(text))
            if own.split_whitespace().eq(text.split_whitespace()) =>
        {
            Verdict::DoesNotApply(NEARLY)
        }
        (Json::Array(own), Json::Array(items)) if own.len() == items.len() => {
            all(own.iter().zip(items).map(|(a, b)| equals(a, b)))
        }
        (Json::Object(own), Json::Object(fields))
            if own.len() == fields.len() && fields.keys().all(|name| own.contains_key(name)) =>
        {
            all(fields
                .iter()
                .map(|(name, value)| equals(&actual[name], value)))
        }
        _ => Verdict::Fails,
    }
}

/// Part of a text, an item of a list, or some of an object's fields.
pub(super) fn contains(whole: &Json, part: &Json) -> Verdict {
    match whole {
        Json::String(text) if part.is_scalar() && !part.is_null() => {
            text_contains(text, &part.plain())
        }
        Json::Array(items) => list_contains(items, part),
        Json::Object(_) if part.is_object() => list_contains(std::slice::from_ref(whole), part),
        _ => Verdict::DoesNotApply(OTHER_TYPE),
    }
}

fn text_contains(text: &str, part: &str) -> Verdict {
    static SPACES: LazyLock<Regex> = LazyLock::new(|| regex(r"\s+"));
    if part.is_empty() {
        return Verdict::DoesNotApply("any text contains empty text");
    }
    if text.contains(part) {
        return Verdict::Holds;
    }
    let has_several_words = part.trim().contains(char::is_whitespace);
    if has_several_words
        && SPACES
            .replace_all(text, " ")
            .contains(&*SPACES.replace_all(part.trim(), " "))
    {
        return Verdict::DoesNotApply(NEARLY);
    }
    Verdict::Fails
}

fn list_contains(items: &[Json], part: &Json) -> Verdict {
    let mut verdict = Verdict::Fails;
    for item in items {
        let of_item = if item.is_object() && part.is_object() {
            has_fields(item, part)
        } else {
            equals(item, part)
        };
        match of_item {
            Verdict::Holds => return Verdict::Holds,
            Verdict::Fails => {}
            does_not_apply => verdict = does_not_apply,
        }
    }
    if names_unknown_field(&items.iter().collect::<Vec<_>>(), part) {
        return Verdict::DoesNotApply(NO_SUCH_FIELD);
    }
    verdict
}

/// Whether `part` has a field that none of these objects has, which is most likely misspelt.
fn names_unknown_field(values: &[&Json], part: &Json) -> bool {
    if !values.iter().any(|value| value.is_object()) {
        return false;
    }
    for (name, inner) in part.entries() {
        let fields: Vec<_> = values.iter().filter_map(|value| value.get(name)).collect();
        if fields.is_empty() || names_unknown_field(&fields, inner) {
            return true;
        }
    }
    false
}

fn has_fields(whole: &Json, part: &Json) -> Verdict {
    all(part.entries().map(|(name, wanted)| match whole.get(name) {
        Some(own) => field_equals(own, wanted),
        None => Verdict::Fails,
    }))
}

/// A field has to be equal. But a reader may expect `contains` to look inside a list or an object too.
fn field_equals(own: &Json, wanted: &Json) -> Verdict {
    let verdict = equals(own, wanted);
    let is_inside = match (own, wanted) {
        (Json::Object(_), Json::Object(fields)) if !fields.is_empty() => {
            has_fields(own, wanted) != Verdict::Fails
        }
        (Json::Array(own), Json::Array(items)) if !items.is_empty() => items
            .iter()
            .all(|item| list_contains(own, item) != Verdict::Fails),
        _ => false,
    };
    if verdict == Verdict::Fails && is_inside {
        return Verdict::DoesNotApply(NEARLY);
    }
    verdict
}

/// One real difference settles it, whatever the other parts are like.
fn all(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let mut result = Verdict::Holds;
    for verdict in verdicts {
        match verdict {
            Verdict::Holds => {}
            Verdict::Fails => return Verdict::Fails,
            does_not_apply => result = does_not_apply,
        }
    }
    result
}
