//! `drill new`.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use setpiece_drills::META;
use setpiece_drills::pack::{Files, PACK_FILE, is_name};

use crate::exit::usage;
use crate::output;

pub fn new(name: &str, pack: &Path) -> Result<()> {
    let folder = pack.join(name);
    if !is_name(name) || name == "shared" {
        return Err(usage(
            "a drill's name has letters, digits, `-`, `_` and `.`, and is not `shared`",
        ));
    }
    if folder.exists() {
        return Err(usage(format!("{} exists already", folder.display())));
    }
    let mut files = Files::template();
    let mut meta: Value = serde_json::from_slice(files.get(META).unwrap_or_default())?;
    meta["id"] = name.into();
    for (key, question) in [
        ("title", "Title"),
        ("page", "The alert's text"),
        ("difficulty", "Difficulty, from 1 to 5"),
    ] {
        if let Some(answer) = ask(question, &setpiece_core::json::plain(&meta[key]))? {
            meta[key] = answer
                .parse::<u8>()
                .ok()
                .filter(|_| key == "difficulty")
                .map_or(answer.into(), Value::from);
        }
    }
    files
        .0
        .insert(META.into(), format!("{meta:#}\n").into_bytes());
    files
        .write_to(&folder)
        .with_context(|| format!("cannot write {}", folder.display()))?;

    if !pack.join(PACK_FILE).exists() {
        let folder_name = pack
            .canonicalize()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        std::fs::write(
            pack.join(PACK_FILE),
            format!(
                "[pack]\nid = \"{}\"\nversion = \"0.1.0\"\n",
                if is_name(&folder_name) {
                    &folder_name
                } else {
                    "drills"
                }
            ),
        )?;
    }
    output::print(format_args!(
        "Wrote {0}. Try it with `setpiece drill test {0}`; `setpiece drill playbook` says how to make it yours.",
        folder.display()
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
