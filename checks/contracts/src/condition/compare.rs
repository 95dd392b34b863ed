//! Whether one value equals or contains another.

use setpiece_checks::value::Json;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Holds,
    Fails,
    /// The condition says nothing about such a value, for this reason. Its opposite does not hold either.
    DoesNotApply(&'static str),
}

const OTHER_TYPE: &str = "the types differ";
const NEARLY: &str = "it differs only in a type, in spaces around it or in fields left out";

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

pub(super) fn equals(actual: &Json, wanted: &Json) -> Verdict {
    if actual == wanted {
        return Verdict::Holds;
    }
    if actual.is_null() || wanted.is_null() {
        return Verdict::Fails;
    }
    let are_comparable =
        (actual.is_scalar() && wanted.is_scalar()) || actual.type_name() == wanted.type_name();
    if !are_comparable {
        return Verdict::DoesNotApply(OTHER_TYPE);
    }
    if actual.is_scalar() && looks_like(actual, wanted) {
        return Verdict::DoesNotApply(NEARLY);
    }
    Verdict::Fails
}

/// Part of a text, an item of a list, or some of an object's fields.
pub(super) fn contains(whole: &Json, part: &Json) -> Verdict {
    match whole {
        Json::String(_) if *part == "" => Verdict::DoesNotApply("any text contains empty text"),
        Json::String(text) if part.is_scalar() => text.contains(&part.plain()).into(),
        Json::Array(items) => list_contains(items, part),
        Json::Object(_) if part.is_object() => {
            if has_fields(whole, part) {
                Verdict::Holds
            } else if looks_like(whole, part) {
                Verdict::DoesNotApply(NEARLY)
            } else {
                Verdict::Fails
            }
        }
        _ => Verdict::DoesNotApply(OTHER_TYPE),
    }
}

fn list_contains(items: &[Json], part: &Json) -> Verdict {
    if items
        .iter()
        .any(|item| item == part || has_fields(item, part))
    {
        return Verdict::Holds;
    }
    if items.iter().any(|item| looks_like(item, part)) {
        return Verdict::DoesNotApply(NEARLY);
    }
    // That a list of objects has no item "Teapot" does not show that no object names a Teapot.
    let mut present = items.iter().filter(|item| !item.is_null()).peekable();
    let has_items = present.peek().is_some();
    if has_items && !part.is_null() && present.all(|item| item.type_name() != part.type_name()) {
        return Verdict::DoesNotApply("the list's items are of another type");
    }
    Verdict::Fails
}

fn has_fields(whole: &Json, part: &Json) -> bool {
    whole.is_object()
        && part.is_object()
        && part
            .entries()
            .all(|(name, value)| whole.get(name) == Some(value))
}

/// Whether a person would take `actual` for `wanted`, as they would `5` for `"5"`.
fn looks_like(actual: &Json, wanted: &Json) -> bool {
    match (actual, wanted) {
        (Json::Object(_), Json::Object(fields)) => fields
            .iter()
            .all(|(name, value)| actual.get(name).is_some_and(|own| looks_like(own, value))),
        (Json::Array(own), Json::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(a, b)| looks_like(a, b))
        }
        _ if actual == wanted => true,
        _ => {
            actual.is_scalar()
                && wanted.is_scalar()
                && actual.plain().trim() == wanted.plain().trim()
        }
    }
}
