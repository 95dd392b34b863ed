//! Running other programs beside Setpiece, such as those in `tests/programs`.

use std::process::Command;

use setpiece_testing::process::Process;
use setpiece_testing::{Site, repository};

/// The path of a file in `tests/programs`.
pub fn program(name: &str) -> String {
    let path = repository().join("cli/tests/programs").join(name);
    path.display().to_string()
}

/// Starts a program with the site's folder and settings. `$SETPIECE` is the path of `setpiece`.
pub fn start(site: &Site, words: &[&str]) -> Process {
    let setpiece = site.command("");
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", site.path("work"))
        .env("SETPIECE", setpiece.get_program())
        .envs(&site.env)
        .current_dir(site.path("work"));
    site.spawn(&mut command)
}
