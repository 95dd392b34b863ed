//! Gathers what is wrong with a recipe file, each problem with its place.

use std::fmt;

use foldhash::HashMap;

use crate::error::RecipeProblem;

/// A place in a file. It lives on the stack and becomes text only when something is wrong there.
#[derive(Clone, Copy)]
pub enum Path<'a> {
    /// The whole file.
    Root,
    /// A key of an object.
    Key(&'a Path<'a>, &'a str),
    /// An item of a list.
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    /// The place of this key inside it.
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    /// The place of this item inside it.
    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    pub(super) fn depth(&self) -> usize {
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

/// A path in one of several files.
pub struct Place {
    file: Option<String>,
    path: String,
}

impl Place {
    pub fn new(file: Option<&str>, path: Path) -> Self {
        Self {
            file: file.map(str::to_owned),
            path: path.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{} in {file}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

/// Where the parts of a merged recipe were written, by the paths that they have in it.
#[derive(Default)]
pub struct Origins(HashMap<String, Place>);

impl Origins {
    pub fn note(&mut self, merged: Path, origin: Place) {
        self.0.insert(merged.to_string(), origin);
    }

    /// Points a problem at the place where the innermost part around it was written.
    fn trace(&self, problem: &mut RecipeProblem) {
        let traced = problem.enclosing_paths().find_map(|part| {
            let origin = self.0.get(part)?;
            let rest = &problem.path[part.len()..];
            Some((origin.file.clone(), format!("{}{rest}", origin.path)))
        });
        if let Some((file, path)) = traced {
            problem.file = file;
            problem.path = path;
        }
    }
}

/// Beyond this many, a list of problems is no longer read.
const LISTED: usize = 200;

#[derive(Default)]
pub struct Problems {
    listed: Vec<RecipeProblem>,
    count: usize,
    file: Option<String>,
}

impl Problems {
    /// The problems that follow are in this file.
    pub fn enter(&mut self, file: Option<&str>) {
        self.file = file.map(str::to_owned);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Takes over the problems of a merged recipe. One that several recipes inherit is listed once.
    pub fn absorb(&mut self, found: Vec<RecipeProblem>, file: Option<&str>, origins: &Origins) {
        for mut problem in found {
            problem.file = file.map(str::to_owned);
            origins.trace(&mut problem);
            if !self.listed.contains(&problem) {
                self.count += 1;
                if self.count <= LISTED {
                    self.listed.push(problem);
                }
            }
        }
    }

    pub fn add_on_line(&mut self, path: &Path, line: usize, message: String) {
        self.add(path, message);
        if let Some(added) = self.listed.get_mut(self.count - 1) {
            added.line = Some(line as u64);
        }
    }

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
                file: self.file.clone(),
                line: None,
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
                file: None,
                line: None,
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
