//! Finding any of many secrets in a text.
//!
//! A teardown token can be megabytes long, and a document can hold 50,000 passwords. A search
//! automaton takes hundreds of bytes for each byte of those, so they are kept in a sorted map.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

/// Shorter values would mask ordinary words.
pub const SHORTEST: usize = 4;
/// Eight bytes rule out many more places than four do.
const LONG_START: usize = 8;
/// A text that agrees with a secret for this many bytes is that secret, cut short. This also bounds
/// the comparing that is done at a place where nothing is found.
const TELLING_LENGTH: usize = 128;

/// The texts to look for, each with the number of its secret.
#[derive(Default, Clone)]
pub struct Spellings {
    numbers: BTreeMap<Box<[u8]>, usize>,
    /// How the spellings begin, so that most places in a text need no search of the map.
    long_starts: foldhash::HashSet<[u8; LONG_START]>,
    short_starts: foldhash::HashSet<[u8; SHORTEST]>,
}

/// A secret at the start of a text.
pub struct Found {
    pub length: usize,
    pub number: usize,
}

impl Spellings {
    /// A spelling of fewer than [`SHORTEST`] bytes is left out.
    pub fn insert(&mut self, spelling: &str, number: usize) {
        let bytes = spelling.as_bytes();
        if let Some(start) = bytes.first_chunk() {
            self.long_starts.insert(*start);
        } else if let Some(start) = bytes.first_chunk() {
            self.short_starts.insert(*start);
        } else {
            return;
        }
        self.numbers.insert(bytes.into(), number);
    }

    pub fn contains(&self, spelling: &str) -> bool {
        self.numbers.contains_key(spelling.as_bytes())
    }

    /// The longest secret that `text` begins with.
    pub fn find_at_start(&self, text: &str) -> Option<Found> {
        let bytes = text.as_bytes();
        if !self.may_begin(bytes) {
            return None;
        }
        let closest = self.closest(bytes)?;
        if closest.length >= TELLING_LENGTH {
            return Some(Found {
                length: text.floor_char_boundary(closest.length),
                number: closest.number,
            });
        }

        // The longest spelling that begins `rest` sorts at or before it. If another one lies between
        // them, the spelling also begins what that one and `rest` have in common.
        let mut rest = &bytes[..closest.length];
        loop {
            let (spelling, number) = self.at_or_before(rest)?;
            let length = common_length(spelling, rest);
            if length == spelling.len() {
                return Some(Found { length, number });
            }
            rest = &rest[..length];
        }
    }

    fn may_begin(&self, bytes: &[u8]) -> bool {
        if let Some(start) = bytes.first_chunk::<LONG_START>()
            && self.long_starts.contains(start)
        {
            return true;
        }
        match bytes.first_chunk::<SHORTEST>() {
            Some(start) => self.short_starts.contains(start),
            None => false,
        }
    }

    /// The spelling that agrees with `bytes` for longest, which is one of its two neighbours.
    fn closest(&self, bytes: &[u8]) -> Option<Found> {
        let mut closest: Option<Found> = None;
        for neighbour in [self.at_or_before(bytes), self.after(bytes)] {
            let Some((spelling, number)) = neighbour else {
                continue;
            };
            let length = common_length(spelling, bytes);
            if closest.as_ref().is_none_or(|found| length > found.length) {
                closest = Some(Found { length, number });
            }
        }
        closest
    }

    fn at_or_before(&self, bytes: &[u8]) -> Option<(&[u8], usize)> {
        let mut range = self.numbers.range::<[u8], _>((Unbounded, Included(bytes)));
        let (spelling, number) = range.next_back()?;
        Some((spelling, *number))
    }

    fn after(&self, bytes: &[u8]) -> Option<(&[u8], usize)> {
        let mut range = self.numbers.range::<[u8], _>((Excluded(bytes), Unbounded));
        let (spelling, number) = range.next()?;
        Some((spelling, *number))
    }
}

fn common_length(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_search_agrees_with_trying_every_secret(
            secrets in prop::collection::vec("[aéè]{4,9}", 0..60),
            text in "[aéè]{0,12}",
        ) {
            let mut spellings = Spellings::default();
            let mut longest = None;
            for secret in &secrets {
                spellings.insert(secret, 0);
                if text.starts_with(secret.as_str()) {
                    longest = longest.max(Some(secret.len()));
                }
            }
            let found = spellings.find_at_start(&text);
            prop_assert_eq!(found.map(|found| found.length), longest);
        }
    }
}
