//! A `discriminator` names a field whose value says which of a schema's alternatives applies.

use setpiece_checks::value::{self, Json};

use super::document::Document;

/// A value of that field.
pub(super) struct Choice<'a> {
    pub value: Json,
    /// `None` if the document maps the value to a schema that is not among the alternatives.
    pub alternative: Option<&'a Json>,
}

/// The values that the mapping lists, and for any other alternative its name and those that it allows itself.
pub(super) fn choices<'a>(
    document: &Document,
    discriminator: &Json,
    alternatives: &'a [Json],
) -> Vec<Choice<'a>> {
    let mut choices = Vec::new();
    let mut mapped = Vec::new();
    for (key, target) in discriminator["mapping"].entries() {
        let name = schema_name(target);
        mapped.push(name);
        let by_reference = alternatives.iter().find(|it| it["$ref"] == *target);
        let alternative = by_reference.or(alternatives
            .iter()
            .find(|it| schema_name(&it["$ref"]) == name));
        choices.push(Choice {
            value: key.as_str().into(),
            alternative,
        });
        // A key is always text, even where the field is a number or a boolean.
        if let Ok(value) = value::parse(key) {
            choices.push(Choice { value, alternative });
        }
    }

    let field = discriminator["propertyName"].plain();
    for alternative in alternatives {
        let name = schema_name(&alternative["$ref"]);
        if mapped.contains(&name) {
            continue;
        }
        let mut values = own_values(document, alternative, &field);
        for part in document.resolve(alternative)["allOf"].items() {
            values.extend(own_values(document, part, &field));
        }
        // Alternatives may share an `enum`, so its values are allowed but choose nothing.
        for value in values {
            choices.push(Choice {
                value,
                alternative: None,
            });
        }
        if !name.is_empty() && discriminator["mapping"].get(name).is_none() {
            choices.push(Choice {
                value: name.into(),
                alternative: Some(alternative),
            });
        }
    }
    choices
}

fn own_values(document: &Document, schema: &Json, field: &str) -> Vec<Json> {
    let field = document.resolve(&document.resolve(schema)["properties"][field]);
    let mut values = field["enum"].items().to_vec();
    values.extend(field.get("const").cloned());
    values
}

/// `Cat` for `#/components/schemas/Cat`.
fn schema_name(reference: &Json) -> &str {
    let reference = reference.as_str().unwrap_or_default();
    reference.rsplit('/').next().unwrap_or_default()
}
