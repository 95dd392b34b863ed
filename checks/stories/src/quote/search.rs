//! Finding a quote's phrases in an event, in their order and in places that belong together.

use std::collections::HashMap;

use super::words::{OUTSIDE, Word, Words, is_currency};

/// The search recurses for each phrase.
const MOST_PHRASES: usize = 1_000;
/// An event of like words has very many ways to place a quote, and we do not try them all.
const MOST_TRIES: usize = 10_000_000;
const MOST_WORDS_IN_KEY: usize = 10;

struct Search<'a> {
    event: &'a Words,
    /// The event's object for each of the quote's that has been placed.
    objects: HashMap<usize, usize>,
    tries: usize,
}

/// The positions in the event of the first and the last word that have been placed.
#[derive(Clone, Copy)]
struct Placed {
    first: usize,
    last: usize,
}

pub(super) fn is_in(quote: &Words, event: &Words) -> bool {
    let phrases: Vec<_> = quote.all.chunk_by(|_, next| !next.starts_phrase).collect();
    let mut search = Search {
        event,
        objects: HashMap::new(),
        tries: 0,
    };
    (1..=MOST_PHRASES).contains(&phrases.len()) && search.place(&phrases, None)
}

impl Search<'_> {
    /// Whether these phrases can all be placed after those that have been.
    fn place(&mut self, phrases: &[&[Word]], placed: Option<Placed>) -> bool {
        let Some((phrase, rest)) = phrases.split_first() else {
            return placed.is_some_and(|placed| !self.drops_value(placed));
        };
        let quoted_object = phrase[0].object;
        let known_object = self.objects.get(&quoted_object).copied();
        let mut starts = 0..self.event.all.len();
        if let Some(placed) = placed {
            starts = placed.last + 1..self.end_of_reach(placed.last);
        }
        if let Some(object) = known_object {
            starts.end = starts.end.min(self.event.objects[object].end);
        }

        for start in starts {
            self.tries += 1;
            if self.tries > MOST_TRIES {
                return false;
            }
            let Some(last) = self.match_at(phrase, start) else {
                continue;
            };
            if placed.is_some_and(|it| self.has_wordless_value(it.last)) && !self.starts_key(start)
            {
                continue;
            }
            let words = &self.event.all[start..=last];
            if quoted_object != OUTSIDE {
                // What the quote has in one pair of braces must be in one object.
                let object = known_object.unwrap_or(words[0].object);
                if words.iter().any(|word| word.object != object) {
                    continue;
                }
                self.objects.insert(quoted_object, object);
            } else if placed
                .is_some_and(|placed| self.takes_others_field(placed.last, start, words))
            {
                continue;
            }
            let first = placed.map_or(start, |placed| placed.first);
            if self.place(rest, Some(Placed { first, last })) {
                return true;
            }
        }
        if known_object.is_none() {
            self.objects.remove(&quoted_object);
        }
        false
    }

    /// The position of the phrase's last word, if the event has the phrase from `start` on.
    fn match_at(&mut self, phrase: &[Word], start: usize) -> Option<usize> {
        let all = &self.event.all;
        let mut at = start;
        for word in phrase {
            self.tries += 1;
            // A quote may leave a currency out, but not change it.
            let own = &all.get(at)?.text;
            if at > start && *own != word.text && is_currency(own) {
                at += 1;
            }
            if all.get(at)?.text != word.text {
                return None;
            }
            at += 1;
        }
        let splits_number = |at: usize| all.get(at).is_some_and(|word| word.continues_number);
        (!splits_number(start) && !splits_number(at)).then_some(at - 1)
    }

    /// Where the next phrase must start before. After a field's name, that is the end of its value.
    fn end_of_reach(&mut self, last: usize) -> usize {
        let all = &self.event.all;
        if all[last].key_start.is_none() || self.has_wordless_value(last) {
            return all.len();
        }
        let object = all[last].object;
        let end = self.event.objects[object].end.min(all.len());
        for word in &all[last + 1..end] {
            self.tries += 1;
            if word.object == object
                && let Some(next_key) = word.key_start
            {
                return next_key;
            }
        }
        end
    }

    /// Whether a field's name ends here and the next one's follows at once, as in `"url": "/", "status": 200`.
    fn has_wordless_value(&self, last: usize) -> bool {
        let all = &self.event.all;
        let is_in_same_object = all
            .get(last + 1)
            .is_some_and(|next| next.object == all[last].object);
        all[last].key_start.is_some() && is_in_same_object && self.starts_key(last + 1)
    }

    fn starts_key(&self, at: usize) -> bool {
        let mut words = self.event.all[at..].iter().take(MOST_WORDS_IN_KEY);
        words.any(|word| word.key_start == Some(at))
    }

    /// `"item": "Teapot", "paid": true` must not take the `paid` of the next item in a list.
    fn takes_others_field(&self, last: usize, start: usize, words: &[Word]) -> bool {
        let Words { all, objects, .. } = self.event;
        let is_nested = objects[all[last].object].contains(&start)
            || objects[all[start].object].contains(&last);
        !is_nested && words.iter().any(|word| word.key_start.is_some())
    }

    /// `Teapot, paid` reads as true of `{"item": "Teapot", "paid": false}`. A name alone says nothing.
    fn drops_value(&self, placed: Placed) -> bool {
        let last = &self.event.all[placed.last];
        let next = self.event.all.get(placed.last + 1);
        last.key_start.is_some_and(|start| placed.first < start)
            && next.is_some_and(|value| value.object == last.object)
            && !self.has_wordless_value(placed.last)
    }
}
