//! Makes a string that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::sql::{Cell, digest};

/// `repeats` is how often to repeat what may be repeated. `random` picks among characters.
pub fn matching(pattern: &str, repeats: u32, random: u128) -> Option<String> {
    let tree = regex_syntax::parse(pattern).ok()?;
    let mut text = String::new();
    write(&tree, repeats, random, &mut text)?;
    Some(text)
}

fn write(tree: &Hir, repeats: u32, random: u128, text: &mut String) -> Option<()> {
    const LONGEST: usize = 10_000;
    match tree.kind() {
        _ if text.len() > LONGEST => return None,
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(class) => {
            let choices = choices(class)?;
            let choice =
                digest(&[Cell::number(random), Cell::number(text.len())]) % choices.len() as u128;
            text.push(choices[choice as usize]);
        }
        HirKind::Repetition(repetition) => {
            for _ in 0..repeats.clamp(repetition.min, repetition.max.unwrap_or(u32::MAX)) {
                write(&repetition.sub, repeats, random, text)?;
            }
        }
        HirKind::Capture(capture) => write(&capture.sub, repeats, random, text)?,
        HirKind::Alternation(branches) => write(branches.first()?, repeats, random, text)?,
        HirKind::Concat(parts) => {
            for part in parts {
                write(part, repeats, random, text)?;
            }
        }
    }
    Some(())
}

/// The class's characters from the plainest group of which it has any.
fn choices(class: &Class) -> Option<Vec<char>> {
    let Class::Unicode(class) = class else {
        return None;
    };
    let is_in_class = |character: &char| {
        class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(character))
    };
    for group in ['a'..='z', 'A'..='Z', '0'..='9', ' '..='~'] {
        let choices: Vec<char> = group.filter(is_in_class).collect();
        if !choices.is_empty() {
            return Some(choices);
        }
    }
    Some(vec![class.iter().next()?.start()])
}
