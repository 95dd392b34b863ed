//! From a tree to Rust's types. The type that is asked for decides what a scalar means.
//!
//! Serde has no way to pass on a line number, or that a scalar had no quotes. So `At` and `Yaml`
//! each ask for a newtype struct of a special name, which `Reader` knows and answers in its own way.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{StrDeserializer, U64Deserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use setpiece_common::text::shortened;

use super::error::YamlError;
use super::tree::{At, Yaml};
use crate::value::{Json, Rounding};

/// It is answered with a map of one entry, from the line to the value.
const WITH_LINE: &str = "$WithLine";
/// It is answered as `deserialize_any` is, but with a plain scalar as its bytes.
const AS_TYPED: &str = "$AsTyped";

pub fn deserialize<T: DeserializeOwned>(tree: At<Yaml>) -> Result<T, YamlError> {
    Reader {
        node: tree,
        key: None,
    }
    .read(PhantomData)
}

struct Reader<'a> {
    node: At<Yaml>,
    /// The key that the value is under, for messages.
    key: Option<&'a str>,
}

impl Reader<'_> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, YamlError> {
        let line = self.node.line;
        seed.deserialize(self).map_err(|error| error.or_on(line))
    }

    fn mismatch(&self, wanted: &str) -> YamlError {
        let found = match &self.node.value {
            Yaml::Plain(text) if text.is_empty() => "nothing",
            Yaml::Plain(_) | Yaml::Quoted(_) => "text",
            Yaml::List(_) => "a list",
            Yaml::Map(_) => "a map",
        };
        self.refusal(wanted, found)
    }

    fn refusal(&self, wanted: &str, found: &str) -> YamlError {
        let message = match self.key {
            Some(key) => format!("`{key}` takes {wanted}, not {found}"),
            None => format!("expected {wanted}, not {found}"),
        };
        YamlError::new(self.node.line, message)
    }

    fn parsed<T: std::str::FromStr>(&self, wanted: &str) -> Result<T, YamlError> {
        let Some(text) = self.node.text().filter(|text| !text.is_empty()) else {
            return Err(self.mismatch(wanted));
        };
        let refused = |_| self.refusal(wanted, &format!("`{}`", shortened(text, 20)));
        text.trim().to_ascii_lowercase().parse().map_err(refused)
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = YamlError;

    /// A number that would be printed in another way, such as `1.10`, stays the text that was typed.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        let text = match self.node.value {
            Yaml::List(_) => return self.deserialize_seq(visitor),
            Yaml::Map(_) => return self.deserialize_map(visitor),
            Yaml::Plain(ref text) | Yaml::Quoted(ref text) => text,
        };
        let json = self.node.to_json();
        let value = json.to_value(Rounding::KeepDigits);
        if matches!(json, Json::Number(_))
            && serde_json::to_string(&value).ok().as_ref() != Some(text)
        {
            return visitor.visit_str(text);
        }
        value.deserialize_any(visitor).map_err(YamlError::custom)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        match self.node.value {
            Yaml::Quoted(text) => visitor.visit_string(text),
            Yaml::Plain(text) if !text.is_empty() => visitor.visit_string(text),
            _ => Err(self.mismatch("text")),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        visitor.visit_bool(self.parsed("true or false")?)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        visitor.visit_u64(self.parsed("a whole number")?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        visitor.visit_f64(self.parsed("a number such as 0.5")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        let items = match self.node.value {
            Yaml::List(items) => items,
            _ if self.node.is_null() => Vec::new(),
            _ => return Err(self.mismatch("a list with `- ` before each item")),
        };
        visitor.visit_seq(Items(items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, YamlError> {
        let entries = match self.node.value {
            Yaml::Map(entries) => entries,
            _ if self.node.is_null() => Vec::new(),
            _ => return Err(self.mismatch("a map with lines such as `key: value`")),
        };
        visitor.visit_map(Entries {
            rest: entries.into_iter(),
            current: None,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, YamlError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, YamlError> {
        match (name, &self.node.value) {
            (WITH_LINE, _) => visitor.visit_map(LineAndValue(Some(self))),
            (AS_TYPED, Yaml::Plain(text)) => visitor.visit_bytes(text.as_bytes()),
            (AS_TYPED, _) => self.deserialize_any(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct enum
        identifier ignored_any
    }
}

struct Items(std::vec::IntoIter<At<Yaml>>);

impl<'de> SeqAccess<'de> for Items {
    type Error = YamlError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, YamlError> {
        match self.0.next() {
            Some(node) => Reader { node, key: None }.read(seed).map(Some),
            None => Ok(None),
        }
    }
}

struct Entries {
    rest: std::vec::IntoIter<(At<String>, At<Yaml>)>,
    /// The entry whose key has been read, and whose value is next.
    current: Option<(At<String>, At<Yaml>)>,
}

impl<'de> MapAccess<'de> for Entries {
    type Error = YamlError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, YamlError> {
        self.current = self.rest.next();
        let Some((key, _)) = &self.current else {
            return Ok(None);
        };
        seed.deserialize(StrDeserializer::new(key))
            .map(Some)
            .map_err(|error: YamlError| error.or_on(key.line))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, YamlError> {
        let (key, node) = self.current.take().expect("serde reads a key first");
        Reader {
            node,
            key: Some(&key),
        }
        .read(seed)
    }
}

struct LineAndValue<'a>(Option<Reader<'a>>);

impl<'de> MapAccess<'de> for LineAndValue<'_> {
    type Error = YamlError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, YamlError> {
        match &self.0 {
            Some(reader) => seed
                .deserialize(U64Deserializer::new(reader.node.line))
                .map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, YamlError> {
        self.0.take().expect("serde reads a key first").read(seed)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(WITH_LINE, AtVisitor(PhantomData))
    }
}

struct AtVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AtVisitor<T> {
    type Value = At<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value in a YAML file")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<At<T>, A::Error> {
        match map.next_entry()? {
            Some((line, value)) => Ok(At { line, value }),
            None => Err(A::Error::invalid_length(0, &self)),
        }
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(AS_TYPED, YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value in a YAML file")
    }

    fn visit_bytes<E: Error>(self, text: &[u8]) -> Result<Yaml, E> {
        Ok(Yaml::Plain(String::from_utf8_lossy(text).into_owned()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Quoted(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    /// Serde passes a key on with no line, so it gets that of its value.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, At<Yaml>>()? {
            entries.push((
                At {
                    line: value.line,
                    value: key,
                },
                value,
            ));
        }
        Ok(Yaml::Map(entries))
    }
}
