//! Naming the run and the test that an instance is for.

use setpiece_core::limits::NAME_BYTES;
use setpiece_queue::use_cases::view::{Subject, SubjectKind};

const OVERRIDE: &str = "SETPIECE_SUBJECT";

/// Each CI system, with the variable that holds the id of its job, or else of its run.
const CI_SYSTEMS: [(&str, &str); 8] = [
    ("github", "GITHUB_RUN_ID"),
    ("gitlab", "CI_JOB_ID"),
    ("buildkite", "BUILDKITE_JOB_ID"),
    ("circleci", "CIRCLE_WORKFLOW_JOB_ID"),
    ("azure", "BUILD_BUILDID"),
    ("bitbucket", "BITBUCKET_BUILD_NUMBER"),
    ("travis", "TRAVIS_JOB_ID"),
    ("jenkins", "BUILD_TAG"),
];

/// The subject of this run's instances. `local_id` names a run outside CI.
pub fn of_run(
    variable: impl Fn(&str) -> Option<String>,
    local_id: &str,
) -> Result<Subject, String> {
    if let Some(text) = variable(OVERRIDE) {
        return text.parse().map_err(|rule| format!("{OVERRIDE}: {rule}"));
    }
    let mut id = format!("local-{local_id}");
    for (system, name) in CI_SYSTEMS {
        if let Some(value) = variable(name) {
            id = format!("{system}-{value}");
            break;
        }
    }
    Ok(Subject::new(SubjectKind::Run, label(&id).unwrap_or(id)))
}

/// The text as a subject may hold it: on one line, and not too long. A long name keeps its end,
/// since that is where two tests of one file differ.
pub fn label(text: &str) -> Option<String> {
    let one_line = text.replace(char::is_control, " ");
    let mut label = one_line.trim().to_owned();
    if label.len() > NAME_BYTES {
        let start = label.ceil_char_boundary(label.len() - NAME_BYTES + '…'.len_utf8());
        label = format!("…{}", &label[start..]);
    }
    Some(label).filter(|label| !label.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject_with(variables: &[(&str, &str)]) -> Result<String, String> {
        let variable = |wanted: &str| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some((*value).to_owned())
        };
        Ok(of_run(variable, "laptop-7")?.to_string())
    }

    #[test]
    fn the_override_wins_over_the_ci_system_and_that_over_the_machine() {
        let github = ("GITHUB_RUN_ID", "42");
        assert_eq!(subject_with(&[]).unwrap(), "run:local-laptop-7");
        assert_eq!(subject_with(&[github]).unwrap(), "run:github-42");
        assert_eq!(subject_with(&[("CI_JOB_ID", "9")]).unwrap(), "run:gitlab-9");
        assert_eq!(
            subject_with(&[github, (OVERRIDE, "run:mine")]).unwrap(),
            "run:mine"
        );
        let error = subject_with(&[(OVERRIDE, "mine")]).unwrap_err();
        assert!(error.starts_with("SETPIECE_SUBJECT: a subject is `run:ID`"));
    }

    #[test]
    fn any_name_of_a_test_becomes_a_valid_label() {
        assert_eq!(label("two\nlines").unwrap(), "two lines");
        assert_eq!(label(" \t"), None);
        let long = label(&format!("{} › pays", "店".repeat(300))).unwrap();
        assert_eq!(setpiece_core::names::label(&long), Ok(()));
        assert!(long.starts_with("…店") && long.ends_with(" › pays"));
    }
}
