//! Tells whether two instances failed for the same reason.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use crate::recipe::Values;
use crate::{ids, json};

/// A short id that failures share if they differ only in what is particular to their instances:
/// ids, numbers, and the values of the recipe's tokens.
pub fn cause_id(code: &str, message: &str, values: &Values) -> String {
    // Pydantic quotes its input with the middle cut out, so those values cannot be recognised.
    static QUOTED_INPUT: LazyLock<Regex> =
        LazyLock::new(|| json::regex(r"input_value=.*?(input_type=|$)"));
    let texts: Vec<String> = values.texts().collect();
    let own_words: HashSet<&str> = texts.iter().flat_map(|text| words(text)).collect();
    let message = QUOTED_INPUT.replace_all(message, "");
    let mut kept = vec![code];
    for word in words(&message) {
        // An id in hex may happen to have no digit in one of its groups.
        let may_be_id = word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit());
        if !own_words.contains(word) && !may_be_id && !word.contains(char::is_numeric) {
            kept.push(word);
        }
    }
    ids::short_id(&kept.join(" "))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(message: &str, name: &str) -> String {
        let values = serde_json::from_str(&json::text(&[name])).unwrap();
        cause_id("endpoint_error", message, &values)
    }

    #[test]
    fn failures_are_alike_unless_they_differ_in_more_than_their_values() {
        assert_eq!(
            cause("Ada Byron (row 7, dead-12) is taken", "Ada Byron"),
            cause("Bo (row 12, 1f2e-beef) is taken", "Bo")
        );
        let missing =
            |field, input| format!("{field} required [input_value={input}, input_type=dict]");
        let of_email = cause(&missing("email", "{'n': 'Lari...sa'}"), "x");
        assert_eq!(of_email, cause(&missing("email", "{'n': 'To...m'}"), "x"));
        assert_ne!(of_email, cause(&missing("role", "{'n': 'To...m'}"), "x"));
    }
}
