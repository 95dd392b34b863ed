//! Which records an alias names.

use std::ops::Range;

use setpiece_common::text::suggest;

pub struct Alias {
    pub name: String,
    pub model: String,
    /// The place of its first record among the model's.
    pub first: usize,
    /// With a `_count`, it names a list of this many.
    pub copies: Option<usize>,
}

impl Alias {
    pub fn places(&self) -> Range<usize> {
        self.first..self.first + self.copies.unwrap_or(1)
    }
}

pub fn copy_name(list: &str, number: usize) -> String {
    format!("{list}[{number}]")
}

/// Splits a name such as `orders[2]`.
pub fn split_copy_name(name: &str) -> Option<(&str, usize)> {
    let (list, number) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((list, number.trim().parse().ok()?))
}

/// The alias and the place of the one record that a name such as `owner` or `clerks[0]` stands for.
pub fn find_one<'a>(aliases: &'a [Alias], name: &str) -> Result<(&'a Alias, usize), String> {
    let named = |name: &str| aliases.iter().find(|alias| alias.name == name);
    if let Some(alias) = named(name) {
        return match alias.copies {
            None => Ok((alias, alias.first)),
            Some(_) => Err(format!(
                "`{name}` has a `_count`, so name one of its records, such as `{name}[0]`"
            )),
        };
    }
    if let Some((list, number)) = split_copy_name(name)
        && let Some(alias) = named(list)
        && let Some(count) = alias.copies
    {
        if number >= count {
            return Err(format!("there is no `{name}`: its `_count` is {count}"));
        }
        return Ok((alias, alias.first + number));
    }
    let hint = suggest(name, aliases.iter().map(|alias| alias.name.as_str()));
    Err(format!("no record has the `_alias` `{name}`{hint}"))
}
