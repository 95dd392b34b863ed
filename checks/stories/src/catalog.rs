//! All the stories at hand, with their settings.

use std::collections::{BTreeMap, BTreeSet};

use setpiece_common::text::{closest, suggest};

use crate::config::Config;
use crate::story::Story;
use setpiece_checks::source::{Invalid, Problem, Source};

#[derive(Default)]
pub struct Catalog {
    pub config: Config,
    stories: BTreeMap<String, Story>,
    /// The problems of files that could not be taken in. They matter only to those who need these files.
    pub problems: Vec<Problem>,
    /// Warnings about the settings.
    pub warnings: Vec<Problem>,
}

impl Catalog {
    /// Only the settings can make it fail. A story that cannot be read is noted in `problems`.
    pub fn new(
        sources: impl IntoIterator<Item = Result<Source, Invalid>>,
        config: Option<&Source>,
    ) -> Result<Self, Invalid> {
        let mut catalog = Self {
            config: config.map(Source::json).transpose()?.unwrap_or_default(),
            ..Self::default()
        };
        for source in sources {
            match source.and_then(|source| Story::parse(&source)) {
                Ok(story) => catalog.add(story),
                Err(invalid) => catalog.problems.extend(invalid.0),
            }
        }
        if let Some(config) = config
            && !catalog.stories.is_empty()
        {
            catalog.warnings = catalog.check_config_keys(config)?;
        }
        Ok(catalog)
    }

    fn add(&mut self, story: Story) {
        if let Some(first) = self.stories.get(&*story.id) {
            let message = format!("{} has the same `id`", first.file);
            self.problems.push(story.problem(story.id.line, message));
        } else {
            self.stories.insert(story.id.value.clone(), story);
        }
    }

    pub fn stories(&self) -> impl Iterator<Item = &Story> {
        self.stories.values()
    }

    /// By `id` or `domain/id`.
    pub fn find(&self, name: &str) -> Option<&Story> {
        let id = name.rsplit('/').next()?.trim().to_lowercase();
        self.stories.get(&id).filter(|story| story.is_named(name))
    }

    /// The end of a sentence about a name that is no story's.
    pub fn suggest(&self, name: &str) -> String {
        let as_written = |story: &Story| {
            if name.contains('/') {
                format!("{}/{}", *story.domain, *story.id)
            } else {
                story.id.value.clone()
            }
        };
        let known: Vec<_> = self.stories().map(as_written).collect();
        suggest(name, known.iter().map(String::as_str))
    }

    /// A misspelt name would leave a story with a lower threshold than was meant, so it is an error. A name that
    /// is like none may be of stories still to be written, and gives a warning.
    fn check_config_keys(&self, source: &Source) -> Result<Vec<Problem>, Invalid> {
        let Config {
            thresholds,
            judge_overrides,
            ..
        } = &self.config;
        let domains: BTreeSet<_> = self.stories().map(|story| story.domain.as_str()).collect();
        // Each key that names nothing, with what it should name and the closest name there is.
        let mut unknown = Vec::new();
        for key in thresholds.domains.keys().chain(judge_overrides.keys()) {
            if !domains.contains(&*key.to_lowercase()) {
                unknown.push((key, "domain", closest(key, domains.iter().copied())));
            }
        }
        for key in thresholds.scenarios.keys() {
            if self.find(key).is_none() {
                let id = key.rsplit('/').next().unwrap_or(key);
                let ids = self.stories.keys().map(String::as_str);
                unknown.push((key, "story", closest(id, ids)));
            }
        }

        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        for (key, kind, meant) in unknown {
            let line = source.line_of(&format!("\"{key}\""));
            let is_of_broken_file = self
                .problems
                .iter()
                .any(|problem| problem.file.contains(key.as_str()));
            match meant {
                Some(meant) if !is_of_broken_file => errors.push(source.problem(
                    line,
                    format!("there is no {kind} `{key}`; did you mean `{meant}`?"),
                )),
                _ => warnings.push(source.problem(line, format!("there is no {kind} `{key}`"))),
            }
        }
        Invalid::if_any(errors)?;
        Ok(warnings)
    }
}
