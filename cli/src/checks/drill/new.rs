//! `drill new`.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::Result;
use setpiece_common::json::plain;
use setpiece_drills::template::NewDrill;

use crate::output;

pub fn new(name: &str, pack: &Path) -> Result<()> {
    let mut drill = NewDrill::new(name, pack)?;
    for (key, question) in [
        ("title", "Title"),
        ("page", "The alert's text"),
        ("difficulty", "Difficulty, from 1 to 5"),
    ] {
        let Some(answer) = ask(question, &plain(&drill.meta[key]))? else {
            continue;
        };
        drill.meta[key] = match answer.parse::<u8>() {
            Ok(number) if key == "difficulty" => number.into(),
            _ => answer.into(),
        };
    }
    drill.write()?;
    output::print(format_args!(
        "Wrote {0}. Try it with `setpiece drill test {0}`; `setpiece drill playbook` says how to make it yours.",
        drill.folder.display()
    ));
    Ok(())
}

/// `None` keeps the default, as does the lack of a terminal.
fn ask(question: &str, default: &str) -> Result<Option<String>> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        write!(std::io::stderr(), "{question} [{default}]: ")?;
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
}
