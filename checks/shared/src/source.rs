//! Reading the files that people write. Each problem points at a line.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::value::{self, Json};
use crate::wording::{self, explain};
use crate::yaml::{self, Yaml, YamlError};

pub use crate::yaml::At;

pub const FILE_BYTES: usize = 64 << 20;

/// One mistake in a file.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: u64,
    pub message: String,
}

/// All the mistakes that were found, shown one to a line.
#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Invalid(pub Vec<Problem>);

impl Invalid {
    /// All the values if none is invalid, or else the problems of all that are.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut values = Vec::new();
        let mut problems = Vec::new();
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(invalid) => problems.extend(invalid.0),
            }
        }
        Self::if_any(problems)?;
        Ok(values)
    }

    /// Fails with these problems, unless there is none.
    pub fn if_any(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self(problems))
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// The text of one file.
#[derive(Debug, Clone)]
pub struct Source {
    /// As it is shown in messages.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn decode(name: impl ToString, bytes: &[u8]) -> Result<Self, Invalid> {
        let (text, _, is_damaged) =
            encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(FILE_BYTES)]);
        let source = Self {
            name: name.to_string(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
        };
        if bytes.len() > FILE_BYTES {
            return Err(source.invalid(
                1,
                format!("the file is over the limit of {} MiB", FILE_BYTES >> 20),
            ));
        }
        if is_damaged && let Some(at) = source.text.find('\u{fffd}') {
            return Err(source.invalid(
                source.line_at(at),
                "this is not UTF-8; save the file as UTF-8",
            ));
        }
        Ok(source)
    }

    /// The number of the line that a byte is on, from 1.
    pub fn line_at(&self, offset: usize) -> u64 {
        let before = self.text.bytes().take(offset);
        before.filter(|byte| *byte == b'\n').count() as u64 + 1
    }

    /// The first line with this text, or else line 1.
    pub fn line_of(&self, text: &str) -> u64 {
        self.line_at(self.text.find(text).unwrap_or(0))
    }

    pub fn problem(&self, line: u64, message: impl Into<String>) -> Problem {
        Problem {
            file: self.name.clone(),
            line,
            message: message.into(),
        }
    }

    pub fn invalid(&self, line: u64, message: impl Into<String>) -> Invalid {
        Invalid(vec![self.problem(line, message)])
    }

    fn line(&self, number: u64) -> &str {
        let index = (number as usize).saturating_sub(1);
        self.text.lines().nth(index).unwrap_or_default()
    }

    /// YAML 1.2, in which `no` and `on` are text.
    pub fn yaml<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        let tree = yaml::parse(&self.text).map_err(|error| self.yaml_problem(error))?;
        if let Some(line) = find_false_space(&tree) {
            return Err(self.unreadable(line, "there is an invisible character here".into()));
        }
        yaml::deserialize(tree).map_err(|error| self.yaml_problem(error))
    }

    /// Any JSON or YAML, with its numbers as they are written.
    pub fn document(&self) -> Result<Json, Invalid> {
        let as_yaml = || yaml::parse(&self.text).map(|tree| tree.to_json());
        if !self.text.trim_start().starts_with(['{', '/']) {
            return as_yaml().map_err(|error| self.yaml_problem(error));
        }
        let error = match value::parse(&self.text) {
            Ok(document) => return Ok(document),
            Err(error) => error,
        };
        // YAML may start with a brace too, but would take a comment in JSON for part of a key.
        let has_comment = wording::json_cause(self.line(error.line())).is_some();
        if !has_comment
            && !self.name.to_lowercase().ends_with(".json")
            && let Ok(document) = as_yaml()
        {
            return Ok(document);
        }
        Err(self.json_problem(error.line(), error.to_string()))
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        toml::from_str(&self.text).map_err(|error| {
            let line = self.line_at(error.span().map_or(0, |span| span.start));
            self.unreadable(line, explain(error.message()))
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        serde_json::from_str(&self.text).map_err(|error| {
            let line = error.line().max(1) as u64;
            let message = explain(&error.to_string());
            if error.is_syntax() {
                self.json_problem(line, message)
            } else {
                self.invalid(line, message)
            }
        })
    }

    /// The places in these values where YAML has taken a ` #` for the start of a comment.
    pub fn cut_values(&self, values: &[&At<Yaml>]) -> Vec<Problem> {
        let lines: Vec<_> = self.text.lines().collect();
        let mut cut_lines = BTreeSet::new();
        for value in values {
            value.each_node(&mut |node| {
                let line = lines.get((node.line as usize).saturating_sub(1));
                if line.is_some_and(|line| is_cut(node, line)) {
                    cut_lines.insert(node.line);
                }
            });
        }
        let message = "YAML drops the rest of this text from ` #` on; put quotes around it, or a space after the `#` of a comment";
        cut_lines
            .into_iter()
            .map(|line| self.problem(line, message))
            .collect()
    }

    fn yaml_problem(&self, error: YamlError) -> Invalid {
        let line = error.line.unwrap_or(1).max(1);
        let mut message = explain(&error.message);
        if let Some(hint) = wording::yaml_hint(self.line(line), &message) {
            message += &format!("; {hint}");
        }
        // A no-break space in the indentation or after a key is often noticed only on a later line.
        let earlier_lines = self.text.lines().take(line as usize + 1);
        for (index, text) in earlier_lines.enumerate() {
            let rest = text.trim_start_matches([' ', '-']);
            let after_key = rest.split_once(':').map_or("", |(_, after)| after);
            if [rest, after_key]
                .iter()
                .any(|it| it.starts_with(wording::is_invisible))
            {
                return self.unreadable(index as u64 + 1, message);
            }
        }
        self.unreadable(line, message)
    }

    fn json_problem(&self, line: u64, message: String) -> Invalid {
        if let Some(cause) = wording::json_cause(self.line(line)) {
            return self.invalid(line, cause);
        }
        // The parser stops at the bracket, which may be some lines after the comma.
        let read_so_far: String = self.text.lines().take(line as usize).collect();
        if wording::has_trailing_comma(&read_so_far) {
            return self.invalid(line, wording::TRAILING_COMMA);
        }
        self.unreadable(line, message)
    }

    /// A parser's complaint, or in its place the trace of copying and pasting that has caused it.
    fn unreadable(&self, line: u64, message: String) -> Invalid {
        if let Some(index) = self.text.lines().position(|text| text.starts_with("```")) {
            return self.invalid(index as u64 + 1, wording::FENCE);
        }
        match wording::invisible_character(self.line(line)) {
            Some(cause) => self.invalid(line, format!("{cause} ({message})")),
            None => self.invalid(line, message),
        }
    }
}

fn is_cut(node: &Yaml, line: &str) -> bool {
    let Yaml::Plain(text) = node else {
        return false;
    };
    if node.is_blank() || matches!(node.to_json(), Json::String(_)) {
        return is_cut_by_comment(text, line);
    }
    // After a number or a boolean, `#words` is a comment, but `404 #2` is text.
    text_after_hash(text, line).is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether the quotes around `text` were forgotten, as in `Order #2`. A real comment has a space after `#`.
pub fn is_cut_by_comment(text: &str, line: &str) -> bool {
    text_after_hash(text, line).is_some_and(|after| after.starts_with(|c: char| !c.is_whitespace()))
}

/// The comment that follows `text` on its line, if one does. Empty text stands after a key or a dash.
pub fn text_after_hash<'a>(text: &str, line: &'a str) -> Option<&'a str> {
    for (at, _) in line.match_indices('#') {
        let before = line[..at].trim_end_matches([' ', '\t']);
        let is_after_text = if text.is_empty() {
            before.ends_with([':', '-'])
        } else {
            before.ends_with(text)
        };
        if is_after_text && before.len() < at {
            return Some(&line[at + 1..]);
        }
    }
    None
}

/// The line on which something that only looks like a space has become part of a key or a value.
fn find_false_space(tree: &At<Yaml>) -> Option<u64> {
    let mut lines = Vec::new();
    tree.each_node(&mut |node| match &node.value {
        Yaml::Plain(text)
            if text
                .trim_start_matches('-')
                .starts_with(wording::is_invisible) =>
        {
            lines.push(node.line);
        }
        Yaml::Map(entries) => {
            for (key, value) in entries {
                if key.ends_with(wording::is_invisible)
                    || (value.is_blank() && key.contains(wording::is_invisible))
                {
                    lines.push(key.line);
                }
            }
        }
        _ => {}
    });
    lines.first().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[expect(dead_code, reason = "only the errors are looked at")]
    struct Settings {
        port: u16,
        inner: Option<Box<Settings>>,
    }

    fn source(text: &str) -> Source {
        Source::decode("f", text.as_bytes()).unwrap()
    }

    #[test]
    fn a_problem_is_named_by_its_cause_and_never_by_a_rust_type() {
        let yaml = |text| source(text).yaml::<Settings>().unwrap_err().to_string();
        let json = |text| source(text).json::<Settings>().unwrap_err().to_string();
        let toml = |text| source(text).toml::<Settings>().unwrap_err().to_string();
        let document = |text| source(text).document().unwrap_err().to_string();
        for (message, start) in [
            (
                yaml("port:\u{a0}80\ninner:"),
                "f:1: there is a no-break space",
            ),
            (json("{\"port\": 80,\n\n}"), "f:3: JSON takes no comma"),
            (json("{\"port\": \",}\"}"), "f:1: found the text"),
            (json("{\"port\": NaN}"), "f:1: JSON has no NaN"),
            (
                yaml("port: eighty"),
                "f:1: `port` takes a whole number, not `eighty`",
            ),
            (
                yaml("port: 70000"),
                "f:1: found the number `70000`, expected a whole number from 0 to 65535",
            ),
            (
                yaml("port:\u{a0}80"),
                "f:1: there is a no-break space (U+00A0) in column 6",
            ),
            (
                yaml("port: 1\ninner:\n\u{a0}\u{a0}port: 2"),
                "f:3: there is a no-break space",
            ),
            (
                yaml("port: 1\ninner: { port:\u{a0}2 }"),
                "f:2: there is a no-break space",
            ),
            (
                yaml("Here it is:\n```yaml\nport: 1\n```"),
                "f:2: this is a Markdown fence",
            ),
            (yaml("port: 1\n---\nport: 2"), "f:3: a second document"),
            (yaml("port: !!binary AA=="), "f:1: `!!binary` is not read"),
            (
                json("{\n\"port\": 80 // web\n}"),
                "f:2: JSON has no comments",
            ),
            (
                json("{\"port\": \"80\"}"),
                "f:1: found the text \"80\", expected a whole number from 0",
            ),
            (
                json("{\"port\": 1, \"inner\": 5}"),
                "f:1: found the number `5`, expected a map",
            ),
            (json("```json\n{}\n```"), "f:1: this is a Markdown fence"),
            (
                json("{“port”: 1}"),
                "f:1: JSON takes straight double quotes",
            ),
            (
                toml("port = -1"),
                "f:1: found the number `-1`, expected a whole number from 0",
            ),
            (toml("port\u{a0}= 1"), "f:1: there is a no-break space"),
            (
                document("{\n/* old */ \"a\": 1}"),
                "f:2: JSON has no comments",
            ),
        ] {
            assert!(message.starts_with(start), "{message}");
        }
    }
}
