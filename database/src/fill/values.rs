//! Valid values for each kind of column. They depend only on the instance's id and the row's place.

use chrono::{NaiveDate, NaiveDateTime, TimeDelta};
use uuid::Builder;

use super::plan::Source;
use crate::schema::{Column, Kind, Table};
use crate::sql::{Cell, Engine, digest};

/// Generated keys stay below this, so that they fit in 32 bits with room for the app to count on.
const LARGEST_KEY: i64 = 2_000_000_000;

/// What all of an `up`'s values are derived from.
pub struct Seed<'a> {
    pub id: &'a str,
    /// Counts the tries, since a value may turn out to be taken.
    pub attempt: u32,
}

/// Makes the values of one column of one row.
pub struct Generator<'a> {
    pub column: &'a Column,
    engine: Engine,
    /// It is the same for all the column's rows but for their ordinals, so small ranges do not repeat.
    pub counter: u128,
    pub random: u128,
}

pub fn can_fill(engine: Engine, table: &Table, column: usize) -> bool {
    Generator::new(&Seed { id: "", attempt: 0 }, engine, table, column, 0)
        .plain()
        .is_some()
}

impl<'a> Generator<'a> {
    pub fn new(
        seed: &Seed<'_>,
        engine: Engine,
        table: &'a Table,
        column: usize,
        ordinal: u64,
    ) -> Self {
        let column = &table.columns[column];
        let place = [
            Cell::text(seed.id),
            Cell::number(seed.attempt),
            Cell::text(&table.model),
            Cell::text(&column.name),
        ];
        let start = digest(&place);
        Self {
            column,
            engine,
            counter: (start >> 1) + u128::from(ordinal),
            random: digest(&[Cell::number(start), Cell::number(ordinal)]),
        }
    }

    /// A value for a required column. Text is always distinct, which lets a teardown recognise the row.
    pub fn plain(&self) -> Option<Source> {
        // A small number in a column such as `owner_id` would point at somebody's row.
        let is_id = self.column.name.to_lowercase().ends_with("id");
        let cell = match &self.column.kind {
            Kind::Text { .. } | Kind::Bytes { .. } | Kind::Uuid => return self.distinct(),
            Kind::Integer { .. } if is_id => return self.distinct(),
            kind => self.ordinary(kind)?,
        };
        Some(Source::Filled(cell))
    }

    /// A value that other rows are unlikely to have, as far as the type allows.
    pub fn distinct(&self) -> Option<Source> {
        let time = |seconds: u128| first_day() + TimeDelta::seconds(seconds as i64);
        let cell = match &self.column.kind {
            Kind::Integer { most } | Kind::Decimal { most } if *most > 1 => {
                // Low numbers are left to the app's own rows.
                let most = LARGEST_KEY.min(*most);
                Cell::number(self.between(most / 4, most))
            }
            Kind::Float => Cell::number(self.between(1, 999_999)),
            Kind::Text { length, is_fixed } => {
                Cell::Text(self.text(length.unwrap_or(usize::MAX), *is_fixed))
            }
            Kind::Bytes {
                length: Some(length),
                is_fixed: true,
            } => self.bytes(*length),
            Kind::Bytes { length, .. } => self.bytes(length.unwrap_or(16).min(16)),
            Kind::Uuid => Cell::Text(self.uuid()),
            Kind::Date => Cell::Text(time(self.counter % 3_650 * 86_400).date().to_string()),
            Kind::Time => Cell::Text(time(self.counter % 86_400).time().to_string()),
            Kind::Timestamp => Cell::Text(time(self.counter % (365 * 86_400)).to_string()),
            Kind::Enum(labels) => {
                Cell::text(labels.get((self.counter % labels.len().max(1) as u128) as usize)?)
            }
            Kind::Json => Cell::Text(format!("{{\"key\": \"{}\"}}", self.letters(12))),
            Kind::Other(name) if name == "inet" || name == "cidr" => Cell::Text(format!(
                "2001:db8::{:x}:{:x}",
                self.random as u16,
                (self.random >> 16) as u16
            )),
            kind => return self.ordinary(kind).map(Source::Filled),
        };
        Some(Source::Generated(cell))
    }

    pub fn ordinary(&self, kind: &Kind) -> Option<Cell> {
        Some(match kind {
            Kind::Boolean | Kind::Decimal { most: 0 } => Cell::number(0),
            Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float => Cell::number(1),
            Kind::Text { .. } | Kind::Bytes { .. } => Cell::text("a"),
            Kind::Bits(_) if self.engine == Engine::MySql => Cell::number(0),
            Kind::Bits(length) => Cell::Text("0".repeat(*length)),
            Kind::Uuid => Cell::Text(self.uuid()),
            Kind::Date => Cell::Text(first_day().date().to_string()),
            Kind::Time => Cell::text("12:00:00"),
            Kind::Timestamp => Cell::Text(first_day().to_string()),
            Kind::Json | Kind::Array(_) => Cell::text("{}"),
            Kind::Enum(labels) => Cell::text(labels.first()?),
            Kind::Other(name) => Cell::text(sample(self.engine, name)?),
        })
    }

    /// A whole number in this range, with its ends.
    pub fn between(&self, low: i64, high: i64) -> i64 {
        let size = u128::from(high.abs_diff(low)) + 1;
        low.saturating_add_unsigned((self.counter % size) as u64)
    }

    /// Exactly this many lower-case letters.
    pub fn letters(&self, length: usize) -> String {
        let mut number = if length < 12 {
            self.counter
        } else {
            self.random
        };
        let mut letters = String::new();
        for _ in 0..length {
            letters.push(char::from(b'a' + (number % 26) as u8));
            number /= 26;
        }
        letters
    }

    pub fn bytes(&self, length: usize) -> Cell {
        Cell::Bytes(
            self.counter
                .to_le_bytes()
                .into_iter()
                .cycle()
                .take(length)
                .collect(),
        )
    }

    pub fn email(&self) -> String {
        format!("{}@example.com", self.letters(12))
    }

    fn uuid(&self) -> String {
        Builder::from_random_bytes(self.random.to_be_bytes())
            .into_uuid()
            .to_string()
    }

    /// The app will read this, so it has the form that the column's name or length suggests.
    fn text(&self, length: usize, is_fixed: bool) -> String {
        let name = self.column.name.to_lowercase();
        let word: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(20)
            .collect();
        let text = match length {
            // Django keeps a UUID like this where the database has no type for it.
            32 if is_fixed => self.uuid().replace('-', ""),
            36 => self.uuid(),
            _ if is_fixed => self.letters(length),
            _ if name == "id" || name.ends_with("uuid") || name.ends_with("guid") => self.uuid(),
            _ if name.contains("email") => self.email(),
            _ if name.ends_with("url") => format!("https://example.com/{}", self.letters(12)),
            _ if word.is_empty() => self.letters(12),
            _ => format!("{word}-{}", self.letters(12)),
        };
        if text.len() <= length {
            text
        } else {
            self.letters(length.min(12))
        }
    }
}

/// A fixed day, so that the same id gives the same values whenever it is used.
pub fn first_day() -> NaiveDateTime {
    NaiveDate::from_ymd_opt(2024, 1, 1)
        .expect("it is a date")
        .into()
}

fn sample(engine: Engine, type_name: &str) -> Option<&'static str> {
    Some(match (engine, type_name) {
        (Engine::MySql, "year") => "2024",
        (Engine::MySql, "set") => "",
        (Engine::MySql, "inet4") => "192.0.2.1",
        (Engine::MySql, "inet6") => "2001:db8::1",
        (Engine::MySql, _) => return None,
        (_, "inet" | "cidr") => "192.0.2.1",
        (_, "macaddr" | "macaddr8") => "02:00:00:00:00:01",
        (_, "interval") => "1 hour",
        (_, "money") => "1",
        (_, "xml") => "<empty/>",
        (_, "tsvector" | "tsquery" | "hstore") => "",
        (_, "ltree" | "\"char\"") => "a",
        (_, "point") => "(0,0)",
        (_, "box" | "lseg" | "line" | "path" | "polygon") => "((0,0),(1,1))",
        (_, "circle") => "<(0,0),1>",
        (_, name) if name.ends_with("multirange") => "{}",
        (_, name) if name.ends_with("range") => "empty",
        _ => return None,
    })
}
