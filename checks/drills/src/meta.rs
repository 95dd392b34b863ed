//! `meta.json`: a drill's page, hints and faults.

use serde::Deserialize;
use serde_json::Value;

use setpiece_checks::source::{Invalid, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meta {
    pub id: String,
    pub title: String,
    pub page: String,
    pub difficulty: Value,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub hints: Vec<String>,
    pub success_condition: Success,
    pub success_target: Option<String>,
    #[serde(rename = "break")]
    steps: Option<Vec<BreakStep>>,
    #[serde(default)]
    faults: Vec<WrittenFault>,
    pub source: Option<Value>,
    #[serde(default)]
    pub learning_objectives: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Success {
    #[serde(rename = "http_200")]
    Http200,
    /// Of `check.sh`.
    #[serde(rename = "exit_zero")]
    ExitZero,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum BreakStep {
    Cp {
        service: String,
        src: String,
        dest: String,
    },
    Exec {
        service: String,
        cmd: CommandLine,
    },
    Restart {
        service: String,
    },
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "`cmd` is a line for a shell, or a list of words"
)]
pub enum CommandLine {
    Line(String),
    Words(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFault {
    name: String,
    #[serde(rename = "break")]
    steps: Option<Vec<BreakStep>>,
    script: Option<String>,
    #[serde(default)]
    hints: Vec<String>,
    solve: Option<String>,
}

/// One cause of the incident, with every default filled in.
#[derive(Clone)]
pub struct Fault {
    pub name: String,
    pub breaking: Breaking,
    pub hints: Vec<String>,
    pub solve: String,
}

#[derive(Clone)]
pub enum Breaking {
    Steps(Vec<BreakStep>),
    Script(String),
}

impl CommandLine {
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Line(line) => vec!["sh".into(), "-c".into(), line.clone()],
            Self::Words(words) => words.clone(),
        }
    }
}

impl Fault {
    fn steps(&self) -> &[BreakStep] {
        if let Breaking::Steps(steps) = &self.breaking {
            steps
        } else {
            &[]
        }
    }

    pub fn services(&self) -> impl Iterator<Item = &str> {
        self.steps().iter().map(
            |(BreakStep::Cp { service, .. }
             | BreakStep::Exec { service, .. }
             | BreakStep::Restart { service })| { service.as_str() },
        )
    }
}

impl Meta {
    pub fn read(source: &Source) -> Result<Self, Invalid> {
        let meta: Self = source.json()?;
        let mut names = std::collections::HashSet::new();
        let rules = [
            (
                "\"success_condition\"",
                meta.success_condition == Success::Http200
                    && meta
                        .success_target
                        .as_deref()
                        .unwrap_or_default()
                        .is_empty(),
                "`http_200` needs a `success_target`",
            ),
            (
                "\"faults\"",
                meta.steps.is_some() && !meta.faults.is_empty(),
                "give `break` or `faults`, not both",
            ),
            (
                "\"faults\"",
                meta.faults
                    .iter()
                    .any(|fault| fault.steps.is_some() == fault.script.is_some()),
                "each fault has either `break` or `script`",
            ),
            (
                "\"faults\"",
                !meta.faults.iter().all(|fault| names.insert(&fault.name)),
                "two faults have the same name",
            ),
            (
                "\"break\"",
                meta.steps
                    .iter()
                    .chain(meta.faults.iter().flat_map(|fault| &fault.steps))
                    .any(Vec::is_empty),
                "an empty `break` breaks nothing",
            ),
        ];
        let broken = rules.into_iter().filter(|(_, is_broken, _)| *is_broken);
        let problems: Vec<_> = broken
            .map(|(word, _, message)| source.problem(source.line_of(word), message))
            .collect();
        if problems.is_empty() {
            Ok(meta)
        } else {
            Err(Invalid(problems))
        }
    }

    /// At least one. `solve` is the repair of those that name none.
    pub fn faults(&self, solve: &str) -> Vec<Fault> {
        let only = [WrittenFault {
            name: "default".into(),
            steps: self.steps.clone(),
            script: None,
            hints: Vec::new(),
            solve: None,
        }];
        let fault = |written: &WrittenFault| Fault {
            name: written.name.clone(),
            breaking: written.steps.clone().map_or_else(
                || Breaking::Script(written.script.clone().unwrap_or("break.sh".into())),
                Breaking::Steps,
            ),
            hints: if written.hints.is_empty() {
                &self.hints
            } else {
                &written.hints
            }
            .clone(),
            solve: written.solve.clone().unwrap_or(solve.into()),
        };
        if self.faults.is_empty() {
            &only[..]
        } else {
            &self.faults
        }
        .iter()
        .map(fault)
        .collect()
    }

    /// The files that it needs. A drill that is only played may do without the usual `solve.sh`.
    pub fn files(&self, faults: &[Fault]) -> Vec<String> {
        let mut files: Vec<_> = self
            .faults
            .iter()
            .filter_map(|fault| fault.solve.clone())
            .collect();
        files.extend((self.success_condition == Success::ExitZero).then(|| "check.sh".into()));
        for fault in faults {
            files.extend(fault.steps().iter().filter_map(|step| {
                if let BreakStep::Cp { src, .. } = step {
                    Some(src.clone())
                } else {
                    None
                }
            }));
            files.extend(if let Breaking::Script(script) = &fault.breaking {
                Some(script.clone())
            } else {
                None
            });
        }
        files
    }
}
