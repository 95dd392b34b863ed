//! `contract playbook` and `drill playbook`.

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::playbook::{self, Playbook};
use setpiece_common::json;

use crate::exit::usage;
use crate::output;

pub fn list(intent: &str, as_json: bool) {
    let found = playbook::find(intent);
    if as_json {
        let listed = found
            .iter()
            .map(|it| json!({ "id": it.id, "title": it.title }));
        output::print_exactly(listed.collect::<Value>());
    } else {
        let rows = found.into_iter().map(|it| [it.id, it.title]);
        output::table(["ID", "WHAT FOR"], rows, "");
    }
}

/// Each of `settings` is `NAME=VALUE`.
pub fn show(id: &str, settings: &[String], as_json: bool) -> Result<()> {
    let mut given = Vec::new();
    for setting in settings {
        let Some((name, value)) = setting.split_once('=') else {
            return Err(usage("`--set` takes NAME=VALUE"));
        };
        given.push((name.to_owned(), value.to_owned()));
    }
    let playbook = playbook::get(id)?.instantiate(given)?;
    if as_json {
        output::print_exactly(json::text(&playbook));
    } else {
        print(&playbook);
    }
    Ok(())
}

/// The guide is a comment, so that the output can be saved as the contract.
pub fn print(playbook: &Playbook) {
    output::print(format_args!("# {}\n#", playbook.title));
    for (step, number) in playbook.steps.iter().zip(1..) {
        output::print(format_args!("# {number}. {step}"));
    }
    let flags: Vec<_> = playbook
        .parameters
        .iter()
        .map(|(name, value)| format!("--set {name}={value}"))
        .collect();
    output::print(format_args!("#\n# Made with {}", flags.join(" ")));
    if let Some(template) = &playbook.artifact_template {
        output::print(template.trim_end());
    }
}
