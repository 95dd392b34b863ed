//! `meta.json`: a drill's page, hints and faults.

use std::collections::HashSet;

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
    pub injection: Injection,
    pub hints: Vec<String>,
    pub solve: String,
}

/// How a fault is put into the system.
#[derive(Clone)]
pub enum Injection {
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

impl BreakStep {
    fn service(&self) -> &str {
        match self {
            Self::Cp { service, .. } | Self::Exec { service, .. } | Self::Restart { service } => {
                service
            }
        }
    }
}

impl Fault {
    fn steps(&self) -> &[BreakStep] {
        if let Injection::Steps(steps) = &self.injection {
            steps
        } else {
            &[]
        }
    }

    /// The services that its steps name.
    pub fn services(&self) -> impl Iterator<Item = &str> {
        self.steps().iter().map(BreakStep::service)
    }
}

impl Meta {
    pub fn read(source: &Source) -> Result<Self, Invalid> {
        let meta: Self = source.json()?;
        let mut problems = Vec::new();
        let mut refuse = |key: &str, message: &str| {
            let line = source.line_of(&format!("\"{key}\""));
            problems.push(source.problem(line, message));
        };

        let target = meta.success_target.as_deref().unwrap_or_default();
        if meta.success_condition == Success::Http200 && target.is_empty() {
            refuse("success_condition", "`http_200` needs a `success_target`");
        }
        let faults = &meta.faults;
        if meta.steps.is_some() && !faults.is_empty() {
            refuse("faults", "give `break` or `faults`, not both");
        }
        if faults
            .iter()
            .any(|fault| fault.steps.is_some() == fault.script.is_some())
        {
            refuse("faults", "each fault has either `break` or `script`");
        }
        let names: HashSet<_> = faults.iter().map(|fault| &fault.name).collect();
        if names.len() < faults.len() {
            refuse("faults", "two faults have the same name");
        }
        let steps_of_faults = faults.iter().flat_map(|fault| &fault.steps);
        if steps_of_faults.chain(&meta.steps).any(Vec::is_empty) {
            refuse("break", "an empty `break` breaks nothing");
        }
        Invalid::if_any(problems)?;
        Ok(meta)
    }

    /// At least one. `solve` is the repair of those that name none.
    pub fn faults(&self, solve: &str) -> Vec<Fault> {
        if self.faults.is_empty() {
            let only = WrittenFault {
                name: "default".into(),
                steps: self.steps.clone(),
                script: None,
                hints: Vec::new(),
                solve: None,
            };
            return vec![self.with_defaults(&only, solve)];
        }
        self.faults
            .iter()
            .map(|written| self.with_defaults(written, solve))
            .collect()
    }

    fn with_defaults(&self, written: &WrittenFault, solve: &str) -> Fault {
        let injection = match &written.steps {
            Some(steps) => Injection::Steps(steps.clone()),
            None => Injection::Script(written.script.clone().unwrap_or("break.sh".into())),
        };
        let hints = if written.hints.is_empty() {
            &self.hints
        } else {
            &written.hints
        };
        Fault {
            name: written.name.clone(),
            injection,
            hints: hints.clone(),
            solve: written.solve.clone().unwrap_or(solve.into()),
        }
    }

    /// The files that it needs. A drill that is only played may do without the usual `solve.sh`.
    pub fn files(&self, faults: &[Fault]) -> Vec<String> {
        let mut files = Vec::new();
        for written in &self.faults {
            files.extend(written.solve.clone());
        }
        if self.success_condition == Success::ExitZero {
            files.push("check.sh".into());
        }
        for fault in faults {
            for step in fault.steps() {
                if let BreakStep::Cp { src, .. } = step {
                    files.push(src.clone());
                }
            }
            if let Injection::Script(script) = &fault.injection {
                files.push(script.clone());
            }
        }
        files
    }
}
