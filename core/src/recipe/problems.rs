//! Gathers what is wrong with a recipe file, each problem with its place.

use std::fmt;

use crate::error::RecipeProblem;

/// A place in a file. It lives on the stack and becomes text only when something is wrong there.
#[derive(Clone, Copy)]
pub enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Key(parent, _) | Self::Index(parent, _) => parent.depth() + 1,
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("$"),
            Self::Key(parent, key)
                if !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_') =>
            {
                write!(f, "{parent}.{key}")
            }
            Self::Key(parent, key) => write!(f, "{parent}[{}]", crate::json::text(key)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Beyond this many, a list of problems is no longer read.
const LISTED: usize = 200;

#[derive(Default)]
pub struct Problems {
    listed: Vec<RecipeProblem>,
    count: usize,
}

impl Problems {
    pub fn add(&mut self, path: impl fmt::Display, message: impl Into<String>) {
        self.add_with(path, || message.into());
    }

    /// For a message that is costly to make.
    pub fn add_with(&mut self, path: impl fmt::Display, message: impl FnOnce() -> String) {
        self.count += 1;
        if self.count <= LISTED {
            self.listed.push(RecipeProblem {
                path: path.to_string(),
                message: message(),
            });
        }
    }

    pub fn refuse<T>(&mut self, path: impl fmt::Display, message: impl Into<String>) -> Option<T> {
        self.add(path, message);
        None
    }

    pub fn into_list(mut self) -> Vec<RecipeProblem> {
        if self.count > LISTED {
            self.listed.push(RecipeProblem {
                path: "$".into(),
                message: format!("and {} more", self.count - LISTED),
            });
        }
        self.listed
    }

    /// `value`, unless something was wrong.
    pub fn or<T>(self, value: Option<T>) -> crate::Result<T> {
        value
            .filter(|_| self.count == 0)
            .ok_or_else(|| crate::Error::Recipes(self.into_list()))
    }
}
