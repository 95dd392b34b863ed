//! Whether a recipe fits the models that an endpoint has named.

use setpiece_common::text::suggest;

use super::failure::{Failure, FailureCode, Reach};
use super::schema::{Model, Schema};
use crate::recipe::{FieldSet, Recipe};

/// No more than this many are named in one message.
const NAMED: usize = 20;

/// The required fields that a record lacks.
struct Gap<'a> {
    record: &'a FieldSet,
    fields: Vec<&'a str>,
    /// Whether the endpoint is sure to refuse the record.
    is_sure: bool,
}

impl Schema {
    fn model(&self, name: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.name == name)
    }

    /// Fails if the endpoint is sure to refuse one of the recipe's records, perhaps after it has
    /// made others. One that lists no models at all is trusted to know them.
    pub fn check(&self, recipe: &Recipe) -> Result<(), Failure> {
        let refusal = |code, cause: String| {
            let message = format!("nothing was sent, since {cause}");
            Err(Failure::new(code, Reach::TurnedAway, message))
        };
        let mut unknown = Vec::new();
        for name in self.unknown_models(recipe).take(NAMED) {
            let known = self.models.iter().map(|model| model.name.as_str());
            unknown.push(format!("`{name}`{}", suggest(name, known)));
        }
        if !unknown.is_empty() {
            let models = unknown.join(", nor for ");
            let cause = format!("the endpoint has no factory for the model {models}");
            return refusal(FailureCode::UnknownModel, cause);
        }
        let sure = self.gaps(recipe).filter(|gap| gap.is_sure);
        let missing: Vec<String> = sure.take(NAMED).map(|gap| gap.describe()).collect();
        if !missing.is_empty() {
            return refusal(FailureCode::MissingField, missing.join(", and "));
        }
        Ok(())
    }

    /// One line for each model or field that the endpoint does not list, and for each record that
    /// lacks a field which it calls required.
    pub fn warnings(&self, recipe: &Recipe) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in self.unknown_models(recipe) {
            warnings.push(format!("the endpoint lists no model `{name}`"));
        }
        for (name, shape) in &recipe.structure.models {
            let known = self.model(name).map(Model::field_names).unwrap_or_default();
            for field in &shape.fields {
                if !known.is_empty() && !known.contains(&field.as_str()) {
                    let hint = suggest(field, known.iter().copied());
                    warnings.push(format!(
                        "the endpoint lists no field `{name}.{field}`{hint}"
                    ));
                }
            }
        }
        warnings.extend(self.gaps(recipe).take(NAMED).map(|gap| gap.describe()));
        warnings
    }

    fn unknown_models<'a>(&self, recipe: &'a Recipe) -> impl Iterator<Item = &'a String> {
        let models = recipe.structure.models.keys();
        models.filter(|name| !self.models.is_empty() && self.model(name).is_none())
    }

    fn gaps<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = Gap<'a>> {
        recipe
            .field_sets
            .iter()
            .filter_map(|record| self.gap(record))
    }

    fn gap<'a>(&'a self, record: &'a FieldSet) -> Option<Gap<'a>> {
        let model = self.model(&record.model)?;
        let mut fields = model.required_fields();
        fields.retain(|required| {
            let mut given = record.fields.iter();
            !given.any(|given| given == required || self.may_be_alias(required, given))
        });
        if fields.is_empty() {
            return None;
        }
        let known = model.field_names();
        let is_listed = |given: &String| {
            let mut known = known.iter();
            known.any(|known| known == given || self.may_be_alias(known, given))
        };
        // The SDK for Python lists a field by its name and not by its alias, so a key that it does
        // not list may be the missing field. The one for Node calls a field required if it cannot
        // see into its type, as with `z.any()`, `.catch()` and `.optional().transform()`.
        let is_sure =
            self.is_built_in() || (self.is_python() && record.fields.iter().all(is_listed));
        Some(Gap {
            record,
            fields,
            is_sure,
        })
    }

    /// Pydantic models often take `shopId` for `shop_id`.
    fn may_be_alias(&self, known: &str, given: &str) -> bool {
        let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        self.is_python() && letters(known) == letters(given)
    }

    fn is_python(&self) -> bool {
        self.sdk["language"] == "python"
    }
}

impl Gap<'_> {
    fn describe(&self) -> String {
        format!(
            "the `{}` record {} lacks `{}`, which the endpoint lists as required",
            self.record.model,
            self.record.record,
            self.fields.join("`, `")
        )
    }
}
