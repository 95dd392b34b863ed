//! All the stories at hand, with their settings.

use std::collections::{BTreeMap, BTreeSet};

use setpiece_common::text::{closest, suggest};

use super::Story;
use super::config::{Config, names};
use setpiece_checks::source::{Invalid, Problem, Source};

#[derive(Default)]
pub struct Catalog {
    pub config: Config,
    stories: BTreeMap<String, Story>,
    /// Of files that could not be taken in. They matter only to those who need these files.
    pub problems: Vec<Problem>,
    /// Of the settings.
    pub warnings: Vec<Problem>,
}

impl Catalog {
    pub fn new(
        sources: impl IntoIterator<Item = Result<Source, Invalid>>,
        config: Option<&Source>,
    ) -> Result<Self, Invalid> {
        let mut catalog = Self {
            config: config.map(Source::json).transpose()?.unwrap_or_default(),
            ..Self::default()
        };
        for story in sources.into_iter().map(|source| Story::parse(&source?)) {
            match story {
                Err(invalid) => catalog.problems.extend(invalid.0),
                Ok(story) => match catalog.stories.get(&*story.id) {
                    Some(first) => catalog.problems.push(
                        story.problem(story.id.line, format!("{} has the same `id`", first.file)),
                    ),
                    None => _ = catalog.stories.insert(story.id.clone(), story),
                },
            }
        }
        if let Some(config) = config.filter(|_| !catalog.stories.is_empty()) {
            catalog.warnings = catalog.stray_keys(config)?;
        }
        Ok(catalog)
    }

    pub fn stories(&self) -> impl Iterator<Item = &Story> {
        self.stories.values()
    }

    /// By `id` or `domain/id`.
    pub fn find(&self, name: &str) -> Option<&Story> {
        self.stories
            .get(&name.rsplit('/').next()?.trim().to_lowercase())
            .filter(|story| names(name, story))
    }

    /// The end of a sentence about a name that is no story's.
    pub fn suggest(&self, name: &str) -> String {
        let as_written = |story: &Story| {
            if name.contains('/') {
                format!("{}/{}", *story.domain, *story.id)
            } else {
                story.id.clone()
            }
        };
        suggest(
            name,
            self.stories()
                .map(as_written)
                .collect::<Vec<_>>()
                .iter()
                .map(String::as_str),
        )
    }

    /// A misspelt name would leave a story with a lower threshold than was meant, so it is an error. A name that
    /// is like none may be of stories still to be written, and gives a warning.
    fn stray_keys(&self, source: &Source) -> Result<Vec<Problem>, Invalid> {
        let Config {
            thresholds,
            judge_overrides,
            ..
        } = &self.config;
        let domains: BTreeSet<_> = self.stories().map(|story| story.domain.as_str()).collect();
        let domain_keys = thresholds.domains.keys().chain(judge_overrides.keys());
        let stray_domains = domain_keys.filter(|key| !domains.contains(&*key.to_lowercase()));
        let stray_domains =
            stray_domains.map(|key| (key, "domain", closest(key, domains.iter().copied())));
        let stray_stories = thresholds
            .scenarios
            .keys()
            .filter(|key| self.find(key).is_none());
        let ids = || self.stories.keys().map(String::as_str);
        let stray_stories = stray_stories.map(|key| {
            (
                key,
                "story",
                closest(key.rsplit('/').next().unwrap_or(key), ids()),
            )
        });

        let (mut errors, mut warnings) = (Vec::new(), Vec::new());
        for (key, kind, meant) in stray_domains.chain(stray_stories) {
            let line = source.line_of(&format!("\"{key}\""));
            let is_of_broken_file = self
                .problems
                .iter()
                .any(|problem| problem.file.contains(key.as_str()));
            match meant.filter(|_| !is_of_broken_file) {
                Some(meant) => errors.push(source.problem(
                    line,
                    format!("there is no {kind} `{key}`; did you mean `{meant}`?"),
                )),
                None => warnings.push(source.problem(line, format!("there is no {kind} `{key}`"))),
            }
        }
        if errors.is_empty() {
            Ok(warnings)
        } else {
            Err(Invalid(errors))
        }
    }
}
