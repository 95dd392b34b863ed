//! A decimal number of any length.

use std::cmp::Ordering;
use std::fmt;

/// The text of a JSON number. Numbers are compared by their exact values, so `1.0` equals `1`.
#[derive(Debug, Clone)]
pub struct Number(String);

/// A number as 0.DIGITS times ten to the power of `exponent`, with no zero at either end of the digits.
struct Scientific {
    /// -1, 0 or 1.
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Number {
    /// Gives `None` unless the text is a number as JSON spells it.
    pub fn parse(text: &str) -> Option<Self> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
        let (whole, fraction, exponent) = split(text);
        let is_valid = is_digits(whole)
            && (whole == "0" || !whole.starts_with('0'))
            && is_digits(fraction)
            && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent));
        is_valid.then(|| Self(text.to_owned()))
    }

    /// For text that a JSON parser has read or written as a number.
    pub(super) fn from_json(text: String) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_integer(&self) -> bool {
        let number = self.scientific();
        number.exponent >= number.digits.len() as i64
    }

    fn scientific(&self) -> Scientific {
        let (whole, fraction, exponent) = split(&self.0);
        let all = format!("{whole}{fraction}");
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Scientific {
                sign: 0,
                exponent: 0,
                digits: String::new(),
            };
        }
        let exponent = match exponent.parse::<i64>() {
            Ok(exponent) => exponent,
            Err(_) if exponent.starts_with('-') => i64::MIN,
            Err(_) => i64::MAX,
        };
        let shift = significant.len() as i64 - fraction.len() as i64;
        Scientific {
            sign: if self.0.starts_with('-') { -1 } else { 1 },
            exponent: exponent.saturating_add(shift),
            digits: significant.trim_end_matches('0').to_owned(),
        }
    }
}

/// The digits before the point, those after it, and the exponent. A missing part is `0`.
fn split(text: &str) -> (&str, &str, &str) {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    (whole, fraction, exponent)
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0 == other.0 {
            return Ordering::Equal;
        }
        let (a, b) = (self.scientific(), other.scientific());
        if a.sign != b.sign {
            return a.sign.cmp(&b.sign);
        }
        let by_size = (a.exponent, a.digits).cmp(&(b.exponent, b.digits));
        if a.sign < 0 {
            by_size.reverse()
        } else {
            by_size
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Ordering::Equal
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn numbers_are_ordered_by_value_however_they_are_spelt(a in -2000..2000_i32, b in -2000..2000_i32) {
            let with_point = number(&format!("{:.4}", f64::from(a) / 100.0));
            let with_exponent = number(&format!("{b}E-2"));
            prop_assert_eq!(with_point.cmp(&with_exponent), a.cmp(&b));
            prop_assert_eq!(&with_point, &number(&format!("{a}e-2")));
            prop_assert_eq!(with_point.is_integer(), a % 100 == 0);
        }
    }

    #[test]
    fn the_last_digit_counts_and_only_json_is_read() {
        assert!(number("123456789012345678901") < number("123456789012345678902"));
        assert!(number("0.1") < number("0.10000000000000000001"));
        assert!(number("-1e999") < number("-1e998"));
        assert_eq!(number("-0.0"), number("0"));
        for text in ["", "-", "01", "+1", "1.", ".5", "1e", "1.2.3", "0x1", "1_0"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }
}
