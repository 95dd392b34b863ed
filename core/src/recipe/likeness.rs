//! Compares the records that were sent with the rows that came back.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::node::Entries;
use super::variables::plain;

/// Each field is looked up in every record, so a model with ever new fields must not take long.
const MOST_COMPARED: usize = 200;

type Fields<'a> = BTreeMap<String, &'a RawValue>;
/// The values that a record or a row has in the fields that can be compared.
type Signature = Vec<Option<String>>;

pub fn fields_of(object: &RawValue) -> Fields<'_> {
    serde_json::from_str(object.get()).unwrap_or_default()
}

/// Whether each plain field of the record is in the row as it was sent, or not there at all.
pub fn has_no_other_value(row: &RawValue, record: &RawValue) -> bool {
    let (Ok(Entries::<&str>(returned)), Ok(Entries::<&str>(sent))) = (
        serde_json::from_str(row.get()),
        serde_json::from_str(record.get()),
    ) else {
        return false;
    };
    for (name, value) in sent
        .iter()
        .take(MOST_COMPARED)
        .filter(|(_, value)| is_plain(value))
    {
        let came_back = returned.iter().find(|(other, _)| other == name);
        if came_back.is_some_and(|(_, other)| other.get() != value.get()) {
            return false;
        }
    }
    true
}

/// What one model's records and rows look like, in the order of each.
pub struct Signatures {
    of_records: Vec<Signature>,
    of_rows: Vec<Signature>,
}

impl Signatures {
    /// Only fields whose values all came back are compared, since a factory may change any other.
    pub fn new(records: &[&RawValue], rows: &[&RawValue]) -> Self {
        let records: Vec<Fields> = records.iter().map(|record| fields_of(record)).collect();
        let rows: Vec<Fields> = rows.iter().map(|row| fields_of(row)).collect();
        let mut of_records = vec![Signature::new(); records.len()];
        let mut of_rows = vec![Signature::new(); rows.len()];
        let names: BTreeSet<&String> = records.iter().flat_map(Fields::keys).collect();
        for name in names.into_iter().take(MOST_COMPARED) {
            let (sent, returned) = (column(&records, name), column(&rows, name));
            if sorted(&sent) != sorted(&returned) {
                continue;
            }
            for (signatures, values) in [(&mut of_records, sent), (&mut of_rows, returned)] {
                for (signature, value) in signatures.iter_mut().zip(values) {
                    signature.push(value);
                }
            }
        }
        Self {
            of_records,
            of_rows,
        }
    }

    /// Whether each record looks like the row at its place.
    pub fn agree_with(&self, places: &[usize]) -> bool {
        let mut pairs = self.of_records.iter().zip(places);
        pairs.all(|(of_record, place)| *of_record == self.of_rows[*place])
    }

    /// For each record, the place of its row, if no other record or row looks the same.
    pub fn only_matches(&self) -> Vec<Option<usize>> {
        let only_record = only_places(&self.of_records);
        let only_row = only_places(&self.of_rows);
        let place_of =
            |signature: &Signature| only_record[signature].and(*only_row.get(signature)?);
        self.of_records.iter().map(place_of).collect()
    }
}

fn is_plain(value: &RawValue) -> bool {
    value.get() != "null" && !value.get().starts_with(['{', '['])
}

/// A field's value in each object. A number and its text count as the same.
fn column(objects: &[Fields], name: &str) -> Vec<Option<String>> {
    let mut values = Vec::new();
    for fields in objects {
        let value = fields.get(name).filter(|value| is_plain(value));
        values.push(value.map(|value| plain(value)));
    }
    values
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
