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

pub fn all() -> Vec<Playbook> {
    FILES
        .iter()
        .map(|text| {
            Source {
                name: "playbook".into(),
                text: text.to_string(),
            }
            .yaml()
            .expect("the playbooks are tested")
        })
        .collect()
}

pub fn get(id: &str) -> Result<Playbook, String> {
    let found = all()
        .into_iter()
        .find(|playbook| playbook.id.eq_ignore_ascii_case(&id.replace('-', "_")));
    found.ok_or_else(|| {
        format!(
            "there is no playbook `{id}`{}",
            suggest(id, all().iter().map(|playbook| playbook.id.as_str()))
        )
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
    ) -> Result<Self, String> {
        for (name, value) in given {
            let known = suggest(&name, self.parameters.keys().map(String::as_str));
            // They land in YAML and in shell commands, where no other character is sure to stay text.
            if value.is_empty()
                || !value
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_./:".contains(c))
            {
                return Err(format!(
                    "the parameter `{name}` may have letters, digits and - _ . / : only"
                ));
            }
            *self
                .parameters
                .get_mut(&name)
                .ok_or_else(|| format!("the playbook has no parameter `{name}`{known}"))? = value;
        }
        for text in self.steps.iter_mut().chain(&mut self.artifact_template) {
            *text = self
                .parameters
                .iter()
                .fold(text.clone(), |text, (name, value)| {
                    text.replace(&format!("<{name}>"), value)
                });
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
