//! Stories made of stories.
//!
//! A sequential story is one trajectory with a leg for each part. A parallel or conditional one is a
//! group: its parts run as stories of their own.

use std::collections::HashSet;
use std::ops::Range;

use crate::catalog::Catalog;
use crate::story::{Composition, Story};
use setpiece_checks::source::{Invalid, Problem};

/// In one composed story, at all depths.
const MOST_PARTS: usize = 200;

/// What one run scores.
pub struct Plan<'a> {
    /// Those that no group of the run starts.
    pub roots: Vec<&'a Story>,
    /// The roots and the parts of groups, each once, and parts first.
    pub scored: Vec<&'a Story>,
    /// The roots and their parts at all depths, each once.
    pub stories: Vec<&'a Story>,
}

/// A story with no parts, and the composed stories around it.
pub(super) struct LeafStory<'a> {
    pub story: &'a Story,
    pub within: Vec<&'a Story>,
}

impl Catalog {
    pub(super) fn parts<'a>(&'a self, story: &'a Story) -> impl Iterator<Item = &'a Story> {
        story
            .composed_from
            .iter()
            .filter_map(|name| self.find(name))
    }

    /// The story and its parts at all depths, parts first. Its composition must have been checked.
    pub fn with_parts<'a>(&'a self, story: &'a Story) -> Vec<&'a Story> {
        self.spans(story)
            .into_iter()
            .map(|(story, _)| story)
            .collect()
    }

    /// The stories with no parts that a sequence acts out, in order.
    pub(super) fn leaves<'a>(&'a self, story: &'a Story) -> Vec<LeafStory<'a>> {
        if story.composed_from.is_empty() {
            return vec![LeafStory {
                story,
                within: Vec::new(),
            }];
        }
        let mut leaves: Vec<_> = self
            .parts(story)
            .flat_map(|part| self.leaves(part))
            .collect();
        for leaf in &mut leaves {
            leaf.within.push(story);
        }
        leaves
    }

    /// The story and its parts at all depths, each with the indexes of the leaves that it covers.
    pub(super) fn spans<'a>(&'a self, story: &'a Story) -> Vec<(&'a Story, Range<usize>)> {
        let mut spans = Vec::new();
        let mut end = 0;
        for part in self.parts(story) {
            let start = end;
            for (inner, range) in self.spans(part) {
                end = start + range.end;
                spans.push((inner, start + range.start..end));
            }
        }
        // A story with no parts is one leaf itself.
        spans.push((story, 0..end.max(1)));
        spans
    }

    pub fn check_composition(&self, story: &Story) -> Result<(), Problem> {
        self.check_parts(story, &mut Vec::new(), &mut 0)
    }

    fn check_parts<'a>(
        &'a self,
        story: &'a Story,
        around: &mut Vec<&'a str>,
        count: &mut usize,
    ) -> Result<(), Problem> {
        around.push(&story.id);
        let mut seen = HashSet::new();
        for name in &story.composed_from {
            let refuse = |message: String| Err(story.problem(name.line, message));
            let Some(part) = self.find(name) else {
                return refuse(format!(
                    "there is no valid story `{}`{}",
                    name.value,
                    self.suggest(name)
                ));
            };
            *count += 1;
            if around.contains(&part.id.as_str()) {
                return refuse(format!(
                    "a story cannot be a part of itself: {} > {}",
                    around.join(" > "),
                    *part.id
                ));
            } else if *count > MOST_PARTS {
                return refuse(format!(
                    "`{}` is over the limit of {MOST_PARTS} parts",
                    around[0]
                ));
            } else if part.is_group() && story.composition_type == Some(Composition::Sequential) {
                return refuse(format!(
                    "`{}` takes several instances, so it cannot be a part of a sequence",
                    *part.id
                ));
            } else if !seen.insert(&*part.id) && story.is_group() {
                return refuse(format!("`{}` is named twice, but would run once", *part.id));
            }
            self.check_parts(part, around, count)?;
        }
        around.pop();
        Ok(())
    }

    /// A part of a group runs there alone, even if it was also chosen itself.
    pub fn plan<'a>(&'a self, chosen: &[&'a Story]) -> Result<Plan<'a>, Invalid> {
        let broken: Vec<_> = chosen
            .iter()
            .filter_map(|story| self.check_composition(story).err())
            .collect();
        if !broken.is_empty() {
            return Err(Invalid([broken, self.problems.clone()].concat()));
        }
        let scored = once_each(chosen.iter().flat_map(|story| self.members(story)));
        let started: HashSet<_> = scored
            .iter()
            .filter(|story| story.is_group())
            .flat_map(|group| self.parts(group))
            .map(|part| &*part.id)
            .collect();
        let roots: Vec<_> = scored
            .iter()
            .copied()
            .filter(|story| !started.contains(&*story.id))
            .collect();
        let stories = once_each(roots.iter().flat_map(|story| self.with_parts(story)));
        let gaps: Vec<_> = stories
            .iter()
            .flat_map(|story| story.gaps.clone())
            .collect();
        Invalid::if_any(gaps)?;
        Ok(Plan {
            roots,
            scored,
            stories,
        })
    }

    /// The story, after the parts that run on their own.
    pub(super) fn members<'a>(&'a self, story: &'a Story) -> Vec<&'a Story> {
        let mut members = Vec::new();
        if story.is_group() {
            for part in self.parts(story) {
                members.extend(self.members(part));
            }
        }
        members.push(story);
        members
    }
}

pub(crate) fn once_each<'a>(stories: impl IntoIterator<Item = &'a Story>) -> Vec<&'a Story> {
    let mut seen = HashSet::new();
    stories
        .into_iter()
        .filter(|story| seen.insert(story.id.as_str()))
        .collect()
}
