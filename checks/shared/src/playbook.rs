//! Playbooks: guided templates for a person or their agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setpiece_common::text::suggest;

use crate::source::Source;

const FILES: [&str; 4] = [
    include_str!("../playbooks/contract-anchor.yaml"),
    include_str!("../playbooks/access-rules.yaml"),
    include_str!("../playbooks/project-setup.yaml"),
    include_str!("../playbooks/drill-authoring.yaml"),
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Playbook {
    pub id: String,
    pub title: String,
    /// Words that someone who needs it might use.
    pub keywords: Vec<String>,
    pub steps: Vec<String>,
    /// Each `<name>` in the steps and the template, with its default.
    pub parameters: BTreeMap<String, String>,
    pub artifact_template: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlaybookError {
    #[error("there is no playbook `{id}`{suggestion}")]
    Unknown { id: String, suggestion: String },
    #[error("the playbook has no parameter `{name}`{suggestion}")]
    UnknownParameter { name: String, suggestion: String },
    #[error("the parameter `{name}` may have letters, digits and - _ . / : only")]
    UnsafeValue { name: String },
}

pub fn all() -> Vec<Playbook> {
    let mut playbooks = Vec::new();
    for text in FILES {
        let source = Source {
            name: "playbook".into(),
            text: text.into(),
        };
        playbooks.push(source.yaml().expect("the playbooks are tested"));
    }
    playbooks
}

/// Finds a playbook by its id, in any letter case and with `-` or `_`.
pub fn get(id: &str) -> Result<Playbook, PlaybookError> {
    let wanted = id.replace('-', "_");
    let mut known = Vec::new();
    for playbook in all() {
        if playbook.id.eq_ignore_ascii_case(&wanted) {
            return Ok(playbook);
        }
        known.push(playbook.id);
    }
    Err(PlaybookError::Unknown {
        id: id.into(),
        suggestion: suggest(id, known.iter().map(String::as_str)),
    })
}

/// The best match first. If none matches, all of them.
pub fn find(intent: &str) -> Vec<Playbook> {
    let intent = intent.to_lowercase();
    let words: Vec<_> = intent.split(|c: char| !c.is_alphanumeric()).collect();
    let score = |playbook: &Playbook| {
        playbook
            .keywords
            .iter()
            .filter(|keyword| words.iter().any(|word| word.starts_with(keyword.as_str())))
            .count()
    };
    let mut playbooks = all();
    playbooks.sort_by_key(|playbook| std::cmp::Reverse(score(playbook)));
    if score(&playbooks[0]) > 0 {
        playbooks.retain(|playbook| score(playbook) > 0);
    }
    playbooks
}

impl Playbook {
    /// Fills in these parameters, and the defaults of the others.
    pub fn instantiate(
        mut self,
        given: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, PlaybookError> {
        // Values land in YAML and in shell commands, where no other character is sure to stay text.
        let is_safe = |c: char| c.is_alphanumeric() || "-_./:".contains(c);
        for (name, value) in given {
            if value.is_empty() || !value.chars().all(is_safe) {
                return Err(PlaybookError::UnsafeValue { name });
            }
            if !self.parameters.contains_key(&name) {
                let suggestion = suggest(&name, self.parameters.keys().map(String::as_str));
                return Err(PlaybookError::UnknownParameter { name, suggestion });
            }
            self.parameters.insert(name, value);
        }
        for text in self.steps.iter_mut().chain(&mut self.artifact_template) {
            for (name, value) in &self.parameters {
                *text = text.replace(&format!("<{name}>"), value);
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intent_in_free_words_finds_its_playbook() {
        for (intent, id) in [
            ("Testing an API's contract", "CONTRACT_ANCHOR"),
            ("how do I set up my project?", "PROJECT_SETUP"),
            ("a viewer must be forbidden", "ACCESS_RULES"),
        ] {
            assert_eq!(find(intent)[0].id, id);
        }
    }
}
