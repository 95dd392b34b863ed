//! Which of the rows that an endpoint returned belongs to which alias.
//!
//! The SDKs drop aliases, and return each model's rows in the order in which they made them. That
//! order follows from the recipe. It is believed only if the fields that came back agree with it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::aliases::find_one;
use super::checked::Recipe;
use super::likeness::{Signatures, fields_of, has_no_other_value};
use super::variables::Values;
use crate::error::{Refusal, Result};
use crate::json;

/// In which order an endpoint lists each model's rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RowOrder {
    /// As the SDKs make them: each record after those that it refers to, and otherwise as written.
    Creation,
    /// As the recipe lists the records.
    Written,
    /// The endpoint is not one whose order is known.
    Unknown,
}

/// An instance's rows by alias.
pub struct NamedRows {
    /// A JSON object with each alias's row, or its list of rows if it has a `_count`.
    pub rows: Box<RawValue>,
    /// The aliases that are left out of it, each with the reason.
    pub uncertain: BTreeMap<String, String>,
}

type Models<'a> = HashMap<String, &'a RawValue>;
/// For each record of a model, its row if that is certain. The error is about all of them.
type Matched<'a> = std::result::Result<Vec<Option<&'a RawValue>>, String>;

impl Recipe {
    /// Finds each alias's row in `refs`, which is what the endpoint returned for these values.
    pub fn name_rows(&self, values: &Values, refs: &RawValue, order: RowOrder) -> NamedRows {
        let payload = self.payload(values);
        let mut matcher = Matcher::new(self, &payload, refs, order);
        let mut rows = Vec::new();
        let mut uncertain = BTreeMap::new();
        for alias in &self.aliases {
            match matcher.rows(&alias.model, alias.places()) {
                Ok(found) if alias.copies.is_some() => rows.push((&alias.name, Named::List(found))),
                Ok(found) => rows.push((&alias.name, Named::One(found[0]))),
                Err(reason) => _ = uncertain.insert(alias.name.clone(), reason),
            }
        }
        NamedRows {
            rows: json::raw(&ByAlias(rows)),
            uncertain,
        }
    }

    /// One record's row over the values that were sent for it. `name` is `owner` or `clerks[0]`.
    pub fn whole_record(
        &self,
        name: &str,
        values: &Values,
        refs: &RawValue,
        order: RowOrder,
    ) -> Result<Box<RawValue>> {
        let (alias, place) = find_one(&self.aliases, name)
            .map_err(|message| Refusal::NotFound.because("alias_not_found", message))?;
        let payload = self.payload(values);
        let mut matcher = Matcher::new(self, &payload, refs, order);
        let row = matcher
            .rows(&alias.model, place..place + 1)
            .map_err(|reason| {
                let message = format!("the row of `{name}` is not certain: {reason}");
                Refusal::Conflict.because("alias_uncertain", message)
            })?[0];
        let mut fields = fields_of(matcher.sent[&alias.model][place]);
        fields.remove("_alias");
        fields.extend(fields_of(row));
        Ok(json::raw(&fields))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Named<'a> {
    One(&'a RawValue),
    List(Vec<&'a RawValue>),
}

/// An object whose keys stay in the recipe's order.
struct ByAlias<'a>(Vec<(&'a String, Named<'a>)>);

impl Serialize for ByAlias<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(alias, rows)| (alias, rows)))
    }
}

struct Matcher<'a> {
    recipe: &'a Recipe,
    refs: Models<'a>,
    order: RowOrder,
    sent: HashMap<String, Vec<&'a RawValue>>,
    matched: HashMap<&'a str, Matched<'a>>,
}

impl<'a> Matcher<'a> {
    fn new(recipe: &'a Recipe, payload: &'a str, refs: &'a RawValue, order: RowOrder) -> Self {
        Self {
            recipe,
            refs: serde_json::from_str(refs.get()).unwrap_or_default(),
            order,
            sent: serde_json::from_str(payload).expect("the payload has been checked"),
            matched: HashMap::default(),
        }
    }

    /// The rows of the model's records at these places, or why one of them is not certain.
    fn rows(
        &mut self,
        model: &'a str,
        places: std::ops::Range<usize>,
    ) -> std::result::Result<Vec<&'a RawValue>, String> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        if !self.matched.contains_key(model) {
            self.matched.insert(model, self.match_model(model));
        }
        let matched = self.matched[model].as_ref().map_err(String::clone)?;
        let rows: Option<Vec<_>> = matched[places].iter().copied().collect();
        rows.ok_or_else(|| {
            format!(
                "the order of the endpoint's `{model}` rows is not known, and their fields do not tell them apart"
            )
        })
    }

    fn match_model(&self, model: &str) -> Matched<'a> {
        let creation_places = &self.recipe.creation_places[model];
        let rows: Vec<&RawValue> = match self.refs.get(model) {
            Some(rows) => serde_json::from_str(rows.get()).unwrap_or_else(|_| vec![*rows]),
            None => Vec::new(),
        };
        if rows.len() != creation_places.len() {
            return Err(format!(
                "the recipe has {} of `{model}`, and the endpoint returned {}",
                creation_places.len(),
                rows.len()
            ));
        }
        if rows.len() == 1 {
            return Ok(vec![Some(rows[0])]);
        }

        let records = &self.sent[model];
        let expected = match self.order {
            RowOrder::Creation => Some(creation_places.clone()),
            RowOrder::Written => Some((0..rows.len()).collect()),
            RowOrder::Unknown if creation_places.is_sorted() => Some(creation_places.clone()),
            RowOrder::Unknown => None,
        };
        // Most factories return each field as it came, which takes far less work to see.
        let signatures = std::cell::LazyCell::new(|| Signatures::new(records, &rows));
        if let Some(places) = expected {
            let in_order: Vec<&RawValue> = places.iter().map(|place| rows[*place]).collect();
            let mut pairs = records.iter().zip(&in_order);
            if pairs.all(|(record, row)| has_no_other_value(row, record))
                || signatures.agree_with(&places)
            {
                return Ok(in_order.into_iter().map(Some).collect());
            }
        }
        if self.order != RowOrder::Unknown {
            return Err(format!(
                "the endpoint's `{model}` rows do not have the fields that their order implies"
            ));
        }

        // With no order to go by, a row is certain only if no other looks the same.
        let places = signatures.only_matches();
        Ok(places.into_iter().map(|place| Some(rows[place?])).collect())
    }
}
