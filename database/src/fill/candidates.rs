//! Values worth trying for a column whose first value breaks a check. The checks suggest them.

use chrono::{NaiveDate, NaiveDateTime, TimeDelta};

use super::patterns::matching;
use super::plan::Source;
use super::values::{Generator, first_day};
use crate::check::{Term, Value, pattern_of};
use crate::schema::{Check, Kind};
use crate::sql::Cell;

/// The constants that a column's checks mention, and the values that they compare it with.
#[derive(Default)]
pub struct Hints {
    numbers: Vec<f64>,
    texts: Vec<String>,
    patterns: Vec<String>,
}

impl Hints {
    pub fn gather(checks: &[Check], column: usize, row: &[Value]) -> Self {
        let mut hints = Self::default();
        for check in checks
            .iter()
            .filter(|check| check.columns.contains(&column))
        {
            for part in check.term.parts() {
                match part {
                    Term::Number(number) => hints.numbers.push(*number),
                    Term::Text(text) => hints.add_text(text),
                    Term::Column(other) if *other != column => match &row[*other] {
                        Value::Number(number) => hints.numbers.push(*number),
                        Value::Text(text) => hints.add_text(text),
                        _ => {}
                    },
                    Term::Call(operator, arguments) => {
                        if let [_, Term::Text(pattern)] = &arguments[..] {
                            hints.patterns.extend(pattern_of(operator, pattern));
                        }
                    }
                    _ => {}
                }
            }
        }
        hints
    }

    /// PostgreSQL prints a negative or a large number in quotes.
    fn add_text(&mut self, text: &str) {
        self.numbers
            .extend(text.parse::<f64>().ok().filter(|number| number.is_finite()));
        self.texts.push(text.to_owned());
    }
}

/// The values to try, the better ones first.
pub fn candidates(generator: &Generator<'_>, hints: &Hints, is_unique: bool) -> Vec<Source> {
    let filled = |texts: &[&str]| {
        texts
            .iter()
            .map(|&text| Source::Filled(Cell::text(text)))
            .collect()
    };
    match &generator.column.kind {
        Kind::Boolean => vec![
            Source::Filled(Cell::number(0)),
            Source::Filled(Cell::number(1)),
        ],
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float => {
            numbers(generator, hints, is_unique)
        }
        Kind::Text { length, .. } => texts(generator, hints, length.unwrap_or(usize::MAX)),
        Kind::Bytes { .. } => lengths(hints)
            .map(|length| Source::Generated(generator.bytes(length)))
            .collect(),
        Kind::Date | Kind::Timestamp => days(generator, hints, is_unique),
        Kind::Time => filled(&["00:00:00", "09:00:00", "13:00:00", "23:59:59"]),
        Kind::Json => filled(&["{}", "[]"]),
        Kind::Enum(labels) => labels
            .iter()
            .map(|label| Source::Filled(Cell::text(label)))
            .collect(),
        Kind::Array(element) => {
            let one = generator
                .ordinary(element)
                .map(|cell| Cell::Text(format!("{{\"{cell}\"}}")));
            one.into_iter().map(Source::Filled).collect()
        }
        Kind::Bits(_) | Kind::Uuid | Kind::Other(_) => Vec::new(),
    }
}

fn numbers(generator: &Generator<'_>, hints: &Hints, is_unique: bool) -> Vec<Source> {
    let mut sources = Vec::new();
    let mut bounds = hints.numbers.clone();
    bounds.sort_by(f64::total_cmp);
    bounds.dedup();
    if is_unique {
        // A unique value is drawn from the whole of a range, where its ends would soon be taken.
        let mut ends: Vec<i64> = bounds.iter().map(|&bound| bound as i64).collect();
        ends.insert(
            0,
            ends.first().map_or(0, |&lowest| {
                if lowest > 1 {
                    0
                } else {
                    lowest.saturating_sub(10_000)
                }
            }),
        );
        ends.push(ends[ends.len() - 1].saturating_add(10_000));
        for range in ends
            .windows(2)
            .filter(|range| range[1].saturating_sub(range[0]) > 2)
        {
            sources.push(Source::Generated(Cell::number(
                generator.between(range[0] + 1, range[1] - 1),
            )));
        }
    }

    let mut numbers = Vec::new();
    for &number in &hints.numbers {
        numbers.extend([number.floor(), number.floor() + 1.0, number.floor() - 1.0]);
    }
    numbers.extend([0.0, 1.0, 2.0]);
    if !matches!(generator.column.kind, Kind::Integer { .. }) {
        numbers.extend(&bounds);
        numbers.extend(bounds.windows(2).map(|range| range[0].midpoint(range[1])));
    }
    sources.extend(
        numbers
            .into_iter()
            .map(|number| Source::Filled(Cell::number(number))),
    );
    sources
}

fn lengths(hints: &Hints) -> impl Iterator<Item = usize> {
    let likely = hints
        .numbers
        .iter()
        .filter(|number| (0.0..=10_000.0).contains(*number));
    likely.flat_map(|&number| {
        [
            number as usize,
            number as usize + 1,
            (number as usize).saturating_sub(1),
        ]
    })
}

fn texts(generator: &Generator<'_>, hints: &Hints, longest: usize) -> Vec<Source> {
    let mut generated = Vec::new();
    for pattern in &hints.patterns {
        for repeats in [8, 3, 1, 0] {
            generated.extend(matching(pattern, repeats, generator.random));
        }
    }
    generated.extend(lengths(hints).map(|length| generator.letters(length)));
    generated.push(generator.letters(longest.min(12)));
    let in_upper_case: Vec<String> = generated.iter().map(|text| text.to_uppercase()).collect();
    generated.extend(in_upper_case);
    generated.push(generator.email());

    let mut sources: Vec<Source> = generated
        .into_iter()
        .map(|text| Source::Generated(Cell::Text(text)))
        .collect();
    sources.extend(
        hints
            .texts
            .iter()
            .map(|text| Source::Filled(Cell::text(text))),
    );
    sources.retain(|source| {
        source
            .cell()
            .and_then(Cell::as_str)
            .is_some_and(|text| text.chars().count() <= longest)
    });
    sources
}

fn days(generator: &Generator<'_>, hints: &Hints, is_unique: bool) -> Vec<Source> {
    let mut days = Vec::new();
    for text in &hints.texts {
        if let Ok((day, _)) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d") {
            days.push(day);
        }
    }
    days.push(first_day().date());

    let mut shifts = vec![0, 1, -1];
    if is_unique {
        // The shortest month is the likeliest range to have to stay within.
        shifts.insert(0, generator.between(0, 27));
    }
    let mut sources = Vec::new();
    for day in days {
        for day in shifts
            .iter()
            .filter_map(|&shift| day.checked_add_signed(TimeDelta::days(shift)))
        {
            sources.push(Source::Filled(Cell::Text(match generator.column.kind {
                Kind::Date => day.to_string(),
                _ => NaiveDateTime::from(day).to_string(),
            })));
        }
    }
    sources
}
