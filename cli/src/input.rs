//! Secrets, headers and files, as people give them.

use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result};
use setpiece_api::onboarding::{HeaderFields, parse_headers};
use setpiece_core::limits;
use setpiece_core::recipe::RecipeFile;
use setpiece_core::settings::variable;
use setpiece_core::vault::Secret;

use crate::args::HeaderArgs;
use crate::exit::usage;

pub fn secret_from_env() -> Option<Secret> {
    variable("SETPIECE_SDK_SECRET")
        .or_else(|| variable("AUTONOMA_SHARED_SECRET"))
        .map(Secret::from)
}

/// Never from a flag, which other users of the machine could read.
pub fn secret() -> Result<Secret> {
    match secret_from_env() {
        Some(secret) => Ok(secret),
        None if std::io::stdin().is_terminal() => {
            Ok(rpassword::prompt_password("Shared secret (not shown): ")?
                .trim()
                .into())
        }
        None => Err(usage(
            "set SETPIECE_SDK_SECRET to the endpoint's shared secret (its AUTONOMA_SHARED_SECRET)",
        )),
    }
}

impl HeaderArgs {
    pub fn read(&self) -> Result<HeaderFields> {
        let from_env = self.header_env.iter().map(|header| {
            let (name, source) = header.split_once('=').ok_or_else(|| usage("`--header-env` takes Name=VARIABLE"))?;
            let unset = || {
                usage(format!(
                    "the variable named for the header `{name}` is not set; `--header-env` takes its name, without `$`"
                ))
            };
            Ok(format!("{name}: {}", variable(source.trim()).ok_or_else(unset)?))
        });
        let from_env = from_env.collect::<Result<Vec<_>>>()?;
        Ok(parse_headers(
            self.header.iter().chain(&from_env).map(String::as_str),
        )?)
    }
}

/// Reads no more than it takes to see that a file is over the limit. `-` is standard input.
pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        source
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    read().map_err(|error| usage(format!("cannot read {}: {error}", path.display())))
}

pub fn recipe_file(path: &Path) -> Result<RecipeFile> {
    RecipeFile::parse(&read_file(path, limits::FILE_BYTES)?)
        .with_context(|| path.display().to_string())
}
