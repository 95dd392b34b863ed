//! Sorts the engines' many types into the few kinds that are filled and printed differently.

use crate::check::{Token, tokenize};
use crate::sql::Engine;

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Boolean,
    Integer {
        most: i64,
    },
    /// `most` is the largest whole number that fits.
    Decimal {
        most: i64,
    },
    Float,
    Text {
        length: Option<usize>,
        is_fixed: bool,
    },
    Bytes {
        length: Option<usize>,
        is_fixed: bool,
    },
    Bits(usize),
    Uuid,
    Date,
    Time,
    Timestamp,
    Json,
    Enum(Vec<String>),
    Array(Box<Kind>),
    /// Any other type, by its name without modifiers.
    Other(String),
}

impl Kind {
    /// `declared` is the type as the catalog prints it, and `labels` are a PostgreSQL enum's.
    pub fn of(engine: Engine, declared: &str, labels: Vec<String>) -> Self {
        if let Some(element) = declared.strip_suffix("[]") {
            return Self::Array(Box::new(Self::of(engine, element, labels)));
        }
        if !labels.is_empty() {
            return Self::Enum(labels);
        }
        if declared.starts_with("enum(") {
            return Self::Enum(strings_in(engine, declared));
        }

        let declared = declared.to_lowercase();
        let first_word = declared.split(['(', ' ']).next().unwrap_or_default();
        // A type from an extension may have its schema before it.
        let name = first_word.rsplit('.').next().unwrap_or_default();
        let modifiers = declared.split(['(', ')']).nth(1).unwrap_or_default();
        let mut numbers = modifiers
            .split(',')
            .filter_map(|number| number.trim().parse::<usize>().ok());
        let (length, scale) = (numbers.next(), numbers.next());
        let is_fixed = length.is_some() && !declared.contains("var");
        let integer = |bits: u32| Self::Integer {
            most: i64::MAX >> (64 - bits),
        };

        match name {
            "bool" | "boolean" => Self::Boolean,
            "tinyint" if length == Some(1) => Self::Boolean,
            _ if engine == Engine::Sqlite && declared.contains("int") => integer(64),
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" | "integer" | "oid" => integer(32),
            "bigint" => integer(64),
            "numeric" | "decimal" => {
                let digits = length.unwrap_or(18).saturating_sub(scale.unwrap_or(0));
                Self::Decimal {
                    most: 10_i64.pow(digits.min(18) as u32) - 1,
                }
            }
            "real" | "float" | "double" => Self::Float,
            "char" | "character" | "varchar" | "nchar" | "nvarchar" | "bpchar" => {
                Self::Text { length, is_fixed }
            }
            "tinytext" | "name" => Self::Text {
                length: Some(63),
                is_fixed: false,
            },
            "text" | "mediumtext" | "longtext" | "citext" | "clob" => Self::Text {
                length: None,
                is_fixed: false,
            },
            "binary" | "varbinary" => Self::Bytes { length, is_fixed },
            "bytea" | "blob" | "tinyblob" | "mediumblob" | "longblob" => Self::Bytes {
                length: None,
                is_fixed: false,
            },
            "bit" => Self::Bits(length.unwrap_or(1)),
            "uuid" => Self::Uuid,
            "date" => Self::Date,
            "time" => Self::Time,
            "timestamp" | "timestamptz" | "datetime" => Self::Timestamp,
            "json" | "jsonb" => Self::Json,
            // SQLite stores text in a column of any other type, or of none.
            _ if engine == Engine::Sqlite => Self::Text {
                length,
                is_fixed: false,
            },
            _ => Self::Other(name.to_owned()),
        }
    }

    pub fn is_numeric(&self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Decimal { .. } | Self::Float
        )
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. })
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Timestamp)
    }
}

fn strings_in(engine: Engine, sql: &str) -> Vec<String> {
    let mut strings = Vec::new();
    for token in tokenize(engine, sql) {
        if let Token::Text(text) = token {
            strings.push(text);
        }
    }
    strings
}
