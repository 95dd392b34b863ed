//! All the stories at hand, with their settings.

use std::collections::BTreeMap;

use setpiece_common::text::suggest;

use super::Story;
use super::config::{Config, names};
use crate::source::{Invalid, Problem, Source};

#[derive(Default)]
pub struct Catalog {
    pub config: Config,
    stories: BTreeMap<String, Story>,
    /// Of files that could not be taken in. They matter only to those who need these files.
    pub problems: Vec<Problem>,
}

impl Catalog {
    pub fn new(
        sources: impl IntoIterator<Item = Result<Source, Invalid>>,
        config: Option<&Source>,
    ) -> Result<Self, Invalid> {
        let mut catalog = Self { config: config.map(Source::json).transpose()?.unwrap_or_default(), ..Self::default() };
        for story in sources.into_iter().map(|source| Story::parse(&source?)) {
            match story {
                Err(invalid) => catalog.problems.extend(invalid.0),
                Ok(story) => match catalog.stories.get(&*story.id) {
                    Some(first) => {
                        catalog.problems.push(story.problem(story.id.line, format!("{} has the same `id`", first.file)))
                    }
                    None => _ = catalog.stories.insert(story.id.clone(), story),
                },
            }
        }
        let stray = config.filter(|_| catalog.problems.is_empty()).map(|config| catalog.stray_keys(config));
        stray.filter(|stray| !stray.is_empty()).map_or(Ok(catalog), |stray| Err(Invalid(stray)))
    }

    pub fn stories(&self) -> impl Iterator<Item = &Story> {
        self.stories.values()
    }

    /// By `id` or `domain/id`.
    pub fn find(&self, name: &str) -> Option<&Story> {
        self.stories.get(&name.rsplit('/').next()?.trim().to_lowercase()).filter(|story| names(name, story))
    }

    /// The end of a sentence about a name that is no story's.
    pub fn suggest(&self, name: &str) -> String {
        let as_written = |story: &Story| {
            if name.contains('/') { format!("{}/{}", *story.domain, *story.id) } else { story.id.clone() }
        };
        suggest(name, self.stories().map(as_written).collect::<Vec<_>>().iter().map(String::as_str))
    }

    /// A misspelt name would leave a story with a lower threshold than was meant.
    fn stray_keys(&self, source: &Source) -> Vec<Problem> {
        if self.stories.is_empty() {
            return Vec::new();
        }
        let Config { thresholds, judge_overrides, .. } = &self.config;
        let domains: std::collections::BTreeSet<_> = self.stories().map(|story| story.domain.as_str()).collect();
        let stray_domains = thresholds
            .domains
            .keys()
            .chain(judge_overrides.keys())
            .filter(|key| !domains.contains(&*key.to_lowercase()));
        let stray_domains = stray_domains
            .map(|key| (key, format!("no story has the domain `{key}`{}", suggest(key, domains.iter().copied()))));
        let stray_stories = thresholds.scenarios.keys().filter(|key| self.find(key).is_none());
        let stray_stories = stray_stories.map(|key| (key, format!("there is no story `{key}`{}", self.suggest(key))));
        stray_domains
            .chain(stray_stories)
            .map(|(key, message)| source.problem(source.line_of(&format!("\"{key}\"")), message))
            .collect()
    }
}
