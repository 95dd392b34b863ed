//! One value of one row, in the form in which the database prints it.

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// Values stay text, so that any type of any engine can be read and written back unchanged.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cell {
    Null,
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
}

impl Cell {
    pub fn number(number: impl ToString) -> Self {
        Self::Number(number.to_string())
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Number(text) | Self::Text(text) => Some(text),
            Self::Null | Self::Bytes(_) => None,
        }
    }

    pub fn as_integer(&self) -> Option<i128> {
        self.as_str()?.parse().ok()
    }

    pub fn is_true(&self) -> bool {
        matches!(self.as_str(), Some("t" | "true" | "1"))
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Number(text) | Self::Text(text) => formatter.write_str(text),
            Self::Bytes(bytes) => write!(formatter, "\\x{}", hex::encode(bytes)),
        }
    }
}

/// A hash of the values that is the same on every machine. The journal stores these.
pub fn digest<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> u128 {
    let mut context = Context::new(&SHA256);
    for cell in cells {
        let (tag, bytes) = match cell {
            Cell::Null => (0, &[][..]),
            Cell::Number(text) | Cell::Text(text) => (1, text.as_bytes()),
            Cell::Bytes(bytes) => (2, &bytes[..]),
        };
        context.update(&[tag]);
        context.update(&(bytes.len() as u64).to_be_bytes());
        context.update(bytes);
    }
    let mut start = [0; 16];
    start.copy_from_slice(&context.finish().as_ref()[..16]);
    u128::from_be_bytes(start)
}
