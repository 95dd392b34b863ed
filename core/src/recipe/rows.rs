//! Which of the rows that an endpoint returned belongs to which alias.
//!
//! The SDKs drop aliases, and return each model's rows in the order in which they made them. That
//! order follows from the recipe. It is believed only if the fields that came back agree with it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::aliases::find_one;
use super::checked::Recipe;
use super::variables::{Values, plain};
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
type Fields<'a> = BTreeMap<String, &'a RawValue>;
/// For each record of a model, its row if that is certain. The error is about all of them.
type Matched<'a> = std::result::Result<Vec<Option<&'a RawValue>>, String>;

impl Recipe {
    /// Finds each alias's row in `refs`, which is what the endpoint returned for these values.
    pub fn name_rows(&self, values: &Values, refs: &RawValue, order: RowOrder) -> NamedRows {
        let mut matcher = Matcher::new(self, values, refs, order);
        let mut rows = Vec::new();
        let mut uncertain = BTreeMap::new();
        for alias in &self.aliases {
            let found = match matcher.rows(&alias.model, alias.places()) {
                Ok(found) => found,
                Err(reason) => {
                    uncertain.insert(alias.name.clone(), reason);
                    continue;
                }
            };
            let name = json::text(&alias.name);
            rows.push(match alias.copies {
                Some(_) => format!("{name}:{}", json::text(&found)),
                None => format!("{name}:{}", found[0]),
            });
        }
        let rows = RawValue::from_string(format!("{{{}}}", rows.join(",")));
        NamedRows {
            rows: rows.expect("an object of JSON values is JSON"),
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
        let mut matcher = Matcher::new(self, values, refs, order);
        let row = matcher
            .rows(&alias.model, place..place + 1)
            .map_err(|reason| {
                let message = format!("the row of `{name}` is not certain: {reason}");
                Refusal::Conflict.because("alias_uncertain", message)
            })?[0];
        let mut fields = fields_of(matcher.sent(&alias.model)[place]);
        fields.remove("_alias");
        fields.extend(fields_of(row));
        Ok(json::raw(&fields))
    }
}

struct Matcher<'a> {
    recipe: &'a Recipe,
    values: &'a Values,
    refs: Models<'a>,
    order: RowOrder,
    /// Made only if some model has several records.
    sent: OnceCell<HashMap<String, Vec<Box<RawValue>>>>,
    matched: HashMap<&'a str, Matched<'a>>,
}

impl<'a> Matcher<'a> {
    fn new(recipe: &'a Recipe, values: &'a Values, refs: &'a RawValue, order: RowOrder) -> Self {
        Self {
            recipe,
            values,
            refs: serde_json::from_str(refs.get()).unwrap_or_default(),
            order,
            sent: OnceCell::new(),
            matched: HashMap::default(),
        }
    }

    fn sent(&self, model: &str) -> Vec<&RawValue> {
        let all = self.sent.get_or_init(|| {
            serde_json::from_str(&self.recipe.payload(self.values)).unwrap_or_default()
        });
        let records = all.get(model).into_iter().flatten();
        records.map(|record| &**record).collect()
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

        let (of_records, of_rows) = signatures(&self.sent(model), &rows);
        let expected = match self.order {
            RowOrder::Creation => Some(creation_places.clone()),
            RowOrder::Written => Some((0..rows.len()).collect()),
            RowOrder::Unknown if creation_places.is_sorted() => Some(creation_places.clone()),
            RowOrder::Unknown => None,
        };
        if let Some(places) = expected
            && (0..rows.len()).all(|record| of_records[record] == of_rows[places[record]])
        {
            return Ok(places.iter().map(|place| Some(rows[*place])).collect());
        }
        if self.order != RowOrder::Unknown {
            return Err(format!(
                "the endpoint's `{model}` rows do not have the fields that their order implies"
            ));
        }

        // With no order to go by, a row is certain only if no other looks the same.
        let only_record = only_places(&of_records);
        let only_row = only_places(&of_rows);
        let row_of = |signature: &Signature| {
            only_record[signature]?;
            Some(rows[(*only_row.get(signature)?)?])
        };
        Ok(of_records.iter().map(row_of).collect())
    }
}

/// The values that a record or a row has in the fields that can be compared.
type Signature = Vec<Option<String>>;

/// Only fields whose values all came back are compared, since a factory may change any other.
fn signatures(records: &[&RawValue], rows: &[&RawValue]) -> (Vec<Signature>, Vec<Signature>) {
    let records: Vec<Fields> = records.iter().map(|record| fields_of(record)).collect();
    let rows: Vec<Fields> = rows.iter().map(|row| fields_of(row)).collect();
    let mut of_records = vec![Signature::new(); records.len()];
    let mut of_rows = of_records.clone();
    let names: BTreeSet<&String> = records.iter().flat_map(Fields::keys).collect();
    for name in names.into_iter().take(MOST_COMPARED) {
        let (sent, returned) = (column(&records, name), column(&rows, name));
        if sorted(&sent) != sorted(&returned) {
            continue;
        }
        for (signatures, values) in [(&mut of_records, sent), (&mut of_rows, returned)] {
            for (signature, value) in signatures.iter_mut().zip(values) {
                signature.push(value.map(Cow::into_owned));
            }
        }
    }
    (of_records, of_rows)
}

/// Each field is looked up in every record, so a model with ever new fields must not take long.
const MOST_COMPARED: usize = 200;

fn fields_of(object: &RawValue) -> Fields<'_> {
    serde_json::from_str(object.get()).unwrap_or_default()
}

/// A field's value in each object. A number and its text count as the same.
fn column<'a>(objects: &[Fields<'a>], name: &str) -> Vec<Option<Cow<'a, str>>> {
    let comparable = |value: &'a RawValue| match value.get() {
        text if text == "null" || text.starts_with(['{', '[']) => None,
        text if text.contains('\\') => Some(plain(value).into()),
        text => Some(text.trim_matches('"').into()),
    };
    let values = objects.iter().map(|fields| comparable(fields.get(name)?));
    values.collect()
}

fn sorted<T: Ord>(values: &[T]) -> Vec<&T> {
    let mut sorted: Vec<&T> = values.iter().collect();
    sorted.sort_unstable();
    sorted
}

/// For each signature, its place in the list, or `None` if it has several.
fn only_places(signatures: &[Signature]) -> HashMap<&Signature, Option<usize>> {
    let mut places = HashMap::default();
    for (place, signature) in signatures.iter().enumerate() {
        let entry = places.entry(signature);
        entry.and_modify(|only| *only = None).or_insert(Some(place));
    }
    places
}
