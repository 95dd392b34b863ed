//! A JSON tree that keeps what a general one loses: key order, repeated keys and long numbers.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::problems::{Path, Problems};
use crate::{json, limits};

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Object(Vec<(String, Node)>),
    List(Vec<Node>),
    Text(String),
    /// A number, `true`, `false` or `null`, as it is to be printed.
    Scalar(String),
}

impl Node {
    pub fn parse(text: &str, path: &Path, problems: &mut Problems) -> Option<Self> {
        match serde_json::from_str(text) {
            Ok(raw) => Some(Self::read(raw, path, problems)),
            Err(error) => {
                problems.add_on_line(path, error.line(), format!("not valid JSON: {error}"));
                None
            }
        }
    }

    fn read(raw: &RawValue, path: &Path, problems: &mut Problems) -> Self {
        let text = raw.get();
        let node = match text.as_bytes()[0] {
            b'{' | b'[' if path.depth() >= limits::NESTING => {
                problems.add(
                    path,
                    format!("nested deeper than the limit of {} levels", limits::NESTING),
                );
                Ok(Self::null())
            }
            b'{' => serde_json::from_str(text).map(|Entries::<String>(entries)| {
                let mut seen = foldhash::HashSet::default();
                for (key, _) in &entries {
                    if !seen.insert(key) {
                        problems.add(
                            path.key(key),
                            "this key appears twice, and one of its values would be lost",
                        );
                    }
                }
                let read = |(key, value): (String, _)| {
                    let value = Self::read(value, &path.key(&key), problems);
                    (key, value)
                };
                Self::Object(entries.into_iter().map(read).collect())
            }),
            b'[' => serde_json::from_str::<Vec<&RawValue>>(text).map(|items| {
                Self::List(
                    items
                        .iter()
                        .enumerate()
                        .map(|(at, item)| Self::read(item, &path.index(at), problems))
                        .collect(),
                )
            }),
            b'"' => serde_json::from_str(text).map(Self::Text),
            _ => Ok(Self::Scalar(as_javascript_prints(text))),
        };
        node.unwrap_or_else(|_| {
            problems.add(path, "holds half of a surrogate pair, which is not text");
            Self::null()
        })
    }

    pub fn null() -> Self {
        Self::Scalar("null".into())
    }

    /// One of the file format's own keys, in any letter case. `null` counts as absent.
    pub fn setting(&self, name: &str) -> Option<&Self> {
        let loosely = || {
            self.entries()
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        };
        self.field(name)
            .or_else(loosely)
            .filter(|value| !value.is_null())
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// A setting that is text, without the spaces around it.
    pub fn word(&self, name: &str) -> Option<&str> {
        self.setting(name)?.as_text().map(str::trim)
    }

    pub fn field_mut(&mut self, name: &str) -> Option<&mut Self> {
        let Self::Object(entries) = self else {
            return None;
        };
        let entry = entries.iter_mut().find(|(key, _)| key == name);
        entry.map(|(_, value)| value)
    }

    /// Replaces a field in its place, or adds it at the end.
    pub fn set(&mut self, name: &str, value: Self) {
        if let Some(present) = self.field_mut(name) {
            *present = value;
        } else if let Self::Object(entries) = self {
            entries.push((name.to_owned(), value));
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Self::Object(entries) = self {
            entries.retain(|(key, _)| key != name);
        }
    }

    pub fn set_setting(&mut self, name: &str, value: Self) {
        self.remove_setting(name);
        self.set(name, value);
    }

    pub fn remove_setting(&mut self, name: &str) {
        if let Self::Object(entries) = self {
            entries.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    /// Whether it is `{}` or `[]`.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Object(entries) => entries.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Text(_) | Self::Scalar(_) => false,
        }
    }

    /// Text without its quotes, and anything else as JSON.
    pub fn plain(&self) -> String {
        self.as_text().map_or_else(|| self.to_json(), str::to_owned)
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Self::Object(entries) = self {
            entries
        } else {
            &[]
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(text) if text == "null")
    }

    /// Visits this node and every node inside it.
    pub fn walk<'a>(&'a self, path: &Path, visit: &mut impl FnMut(&'a Self, &Path)) {
        visit(self, path);
        match self {
            Self::Object(entries) => {
                for (key, value) in entries {
                    value.walk(&path.key(key), visit);
                }
            }
            Self::List(items) => {
                for (at, item) in items.iter().enumerate() {
                    item.walk(&path.index(at), visit);
                }
            }
            Self::Text(_) | Self::Scalar(_) => {}
        }
    }

    /// The same, for a visitor that changes them.
    pub fn walk_mut(&mut self, path: &Path, visit: &mut impl FnMut(&mut Self, &Path)) {
        visit(self, path);
        match self {
            Self::Object(entries) => {
                for (key, value) in entries {
                    value.walk_mut(&path.key(key), visit);
                }
            }
            Self::List(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    item.walk_mut(&path.index(at), visit);
                }
            }
            Self::Text(_) | Self::Scalar(_) => {}
        }
    }

    pub fn to_json(&self) -> String {
        let mut out = String::new();
        self.print(&Path::Root, &mut out, &mut |text, _, out| {
            out.push_str(&json::text(&text))
        });
        out
    }

    /// Prints compact JSON that JavaScript would print the same way after reading it, since the
    /// Express adapter checks the signature against its own printing.
    pub fn print(
        &self,
        path: &Path,
        out: &mut String,
        print_text: &mut impl FnMut(&str, &Path, &mut String),
    ) {
        match self {
            Self::Object(entries) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| array_index(key).unwrap_or(u32::MAX));
                out.push('{');
                for (at, (key, value)) in entries.into_iter().enumerate() {
                    if at > 0 {
                        out.push(',');
                    }
                    out.push_str(&json::text(key));
                    out.push(':');
                    value.print(&path.key(key), out, print_text);
                }
                out.push('}');
            }
            Self::List(items) => {
                out.push('[');
                for (at, item) in items.iter().enumerate() {
                    if at > 0 {
                        out.push(',');
                    }
                    item.print(&path.index(at), out, print_text);
                }
                out.push(']');
            }
            Self::Text(text) => print_text(text, path, out),
            Self::Scalar(text) => out.push_str(text),
        }
    }
}

/// JavaScript puts such keys first, in rising order.
fn array_index(key: &str) -> Option<u32> {
    key.parse()
        .ok()
        .filter(|index: &u32| index.to_string() == key)
}

/// `1` for `1.0`. A number that JavaScript would round is left as it was written.
fn as_javascript_prints(scalar: &str) -> String {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa
            .replace(['.', '-'], "")
            .trim_matches('0')
            .to_owned()
    };
    let printed = scalar
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())
        .map(|number| ryu_js::Buffer::new().format(number).to_owned());
    printed
        .filter(|printed| digits(printed) == digits(scalar))
        .unwrap_or_else(|| scalar.to_owned())
}

/// An object's entries in their order, with the values not read yet.
pub struct Entries<'a, Key = String>(pub Vec<(Key, &'a RawValue)>);

impl<'de, Key: Deserialize<'de>> Deserialize<'de> for Entries<'de, Key> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, Key: Deserialize<'de>> Visitor<'de> for Entries<'de, Key> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
