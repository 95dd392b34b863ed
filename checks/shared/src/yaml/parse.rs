//! From the parser's events to a tree, with aliases and merge keys resolved.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::error::YamlError;
use super::tree::{At, Yaml};
use crate::value::DEEPEST;

/// How much anchors and aliases may copy in all. A few lines of them can multiply without end.
const COPIED_BYTES: usize = 256 << 20;

type Entry = (At<String>, At<Yaml>);

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Yaml>,
    copied_bytes: usize,
}

pub fn parse(text: &str) -> Result<At<Yaml>, YamlError> {
    let mut reader = Reader {
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied_bytes: 0,
    };
    let mut document = None;
    loop {
        let (event, line) = reader.next()?;
        if matches!(event, Event::StreamEnd { .. }) {
            return document.ok_or_else(|| YamlError::new(1, "the file is empty"));
        }
        if !event.is_node() {
            continue;
        }
        let node = reader.node(event, line, 0)?;
        if !node.is_null() && document.replace(node).is_some() {
            let message = "a second document starts here, after `---`; give each its own file";
            return Err(YamlError::new(line, message));
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, u64), YamlError> {
        match self.parser.next() {
            Some(Ok((mut event, span))) => {
                // The parser gives a missing value as `~`, and we tell it from a `~` that was typed.
                if let Event::Scalar { value, style, .. } = &mut event
                    && matches!(style, ScalarStyle::Plain { .. })
                    && value == "~"
                    && span.slice(self.text) != Some("~")
                {
                    *value = "".into();
                }
                Ok((event, span.start.line() as u64))
            }
            Some(Err(error)) => Err(YamlError::new(error.marker().line() as u64, error.info())),
            None => Ok((Event::stream_end(), 1)),
        }
    }

    /// Reads the value that starts with `event`.
    fn node(&mut self, event: Event, line: u64, depth: usize) -> Result<At<Yaml>, YamlError> {
        let tag = checked_tag(event.tag(), line)?;
        let is_tagged_as_text = tag == Some("str");
        let is_tagged_as_other = matches!(tag, Some("int" | "float" | "bool" | "null"));
        let anchor = event.anchor_id();
        let value = match event {
            _ if depth > DEEPEST => return Err(too_deep(line)),
            Event::Scalar { value, style, .. } => {
                if is_tagged_as_other
                    || (matches!(style, ScalarStyle::Plain { .. }) && !is_tagged_as_text)
                {
                    Yaml::Plain(value.into_owned())
                } else {
                    Yaml::Quoted(value.into_owned())
                }
            }
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            Event::Alias { anchor_id, .. } => {
                let Some(value) = self.anchors.get(&anchor_id) else {
                    return Err(YamlError::new(
                        line,
                        "an alias stands inside its own anchor",
                    ));
                };
                count_copy(value, depth, line, &mut self.copied_bytes)?;
                value.clone()
            }
            _ => return Err(YamlError::new(line, "the file ends too soon")),
        };
        if let Some(anchor) = anchor {
            count_copy(&value, depth, line, &mut self.copied_bytes)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(At { line, value })
    }

    fn list(&mut self, depth: usize) -> Result<Yaml, YamlError> {
        let mut items = Vec::new();
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok(Yaml::List(items));
            }
            items.push(self.node(event, line, depth + 1)?);
        }
    }

    fn map(&mut self, depth: usize) -> Result<Yaml, YamlError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Yaml::Map(combined(entries, merged)?));
            }
            let key = self.node(event, line, depth + 1)?;
            let (event, value_line) = self.next()?;
            let mut value = self.node(event, value_line, depth + 1)?;
            // The parser places a missing value at whatever comes next.
            if value.is_blank() {
                value.line = line;
            }
            match key.value {
                Yaml::Plain(name) if name == "<<" => merge(value, &mut merged)?,
                Yaml::Plain(name) if name.starts_with(is_odd_space) => {
                    return Err(YamlError::new(line, "this key starts with a space"));
                }
                Yaml::Plain(name) | Yaml::Quoted(name) => {
                    entries.push((At { line, value: name }, value));
                }
                Yaml::List(_) | Yaml::Map(_) => {
                    return Err(YamlError::new(
                        line,
                        "a list or a map stands where a key should",
                    ));
                }
            }
        }
    }
}

/// A space that looks like any other, but that YAML does not take for one.
fn is_odd_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

/// The name of a tag such as `!!str`. Any tag that would change the value's meaning is refused.
fn checked_tag(tag: Option<&Tag>, line: u64) -> Result<Option<&str>, YamlError> {
    let Some(tag) = tag else {
        return Ok(None);
    };
    let message = match tag.suffix() {
        "binary" => "`!!binary` is not read; a contract sends bytes with `bodyFile`".into(),
        "timestamp" => return Ok(Some("str")),
        _ if tag.core_suffix().is_some() => return Ok(tag.core_suffix()),
        _ => format!(
            "the tag `{}` means nothing here; put quotes around a value that starts with `!`",
            tag.original()
        ),
    };
    Err(YamlError::new(line, message))
}

/// Adds the entries that a merge key (`<<`) names.
fn merge(node: At<Yaml>, merged: &mut Vec<Entry>) -> Result<(), YamlError> {
    match node.value {
        Yaml::Map(entries) => merged.extend(entries),
        Yaml::List(maps) => {
            for map in maps {
                merge(map, merged)?;
            }
        }
        _ => return Err(YamlError::new(node.line, "`<<` takes a map to merge in")),
    }
    Ok(())
}

/// A map's own entries, and then those of the merged ones that it does not have.
fn combined(mut own: Vec<Entry>, merged: Vec<Entry>) -> Result<Vec<Entry>, YamlError> {
    let mut seen = HashSet::with_capacity(own.len());
    for (key, _) in &own {
        if !seen.insert(key.as_str()) {
            let message = format!("the key `{}` is given twice", key.value);
            return Err(YamlError::new(key.line, message));
        }
    }
    let mut added = Vec::new();
    for entry in &merged {
        if seen.insert(entry.0.as_str()) {
            added.push(entry.clone());
        }
    }
    own.extend(added);
    Ok(own)
}

/// Adds a value's size to `bytes`, and fails if a copy of it at this depth would be over a limit.
fn count_copy(value: &Yaml, depth: usize, line: u64, bytes: &mut usize) -> Result<(), YamlError> {
    if depth > DEEPEST {
        return Err(too_deep(line));
    }
    *bytes += size_of::<Entry>();
    match value {
        Yaml::Plain(text) | Yaml::Quoted(text) => *bytes += text.len(),
        Yaml::List(items) => {
            for item in items {
                count_copy(item, depth + 1, line, bytes)?;
            }
        }
        Yaml::Map(entries) => {
            for (key, value) in entries {
                *bytes += key.len();
                count_copy(value, depth + 1, line, bytes)?;
            }
        }
    }
    if *bytes > COPIED_BYTES {
        let message = format!("aliases make the file over {} MiB", COPIED_BYTES >> 20);
        return Err(YamlError::new(line, message));
    }
    Ok(())
}

fn too_deep(line: u64) -> YamlError {
    YamlError::new(
        line,
        format!("lists and maps are nested more than {DEEPEST} deep"),
    )
}
