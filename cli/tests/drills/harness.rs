//! What the tests of drills share.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use setpiece_testing::process::Process;
use setpiece_testing::{Engine, Site};

pub const REPAIR: &str = "echo SITE=www >etc/web.env; service restart web";

/// With a pack `pack`, whose one drill is `first`.
pub async fn site_with_drill() -> Site {
    let site = Site::new(Engine::Sqlite).await;
    site.ok("drill new first --pack pack").await;
    site
}

/// With `--no-sandbox`, a repair finds the site's files in `$OUTSIDE`.
pub fn start_run(site: &Site, line: &str, repairs: &[&str]) -> Process {
    let mut command = site.command(&format!("drill run --json {line}"));
    site.spawn(
        command
            .args(repairs.iter().flat_map(|repair| ["--repair", repair]))
            .env("OUTSIDE", site.path("work")),
    )
}

/// Runs to its end, which must be with this exit code, and gives the results.
pub async fn run(site: &Site, line: &str, repairs: &[&str], code: i32) -> Value {
    start_run(site, line, repairs)
        .output()
        .await
        .exits(code)
        .json()
}

pub fn verdicts(results: &Value) -> Vec<String> {
    let verdict = |attempt: &Value| match &attempt["failure"] {
        Value::Null => "passed".to_owned(),
        failure => format!(
            "{} in {}",
            failure["category"].as_str().unwrap(),
            failure["phase"].as_str().unwrap()
        ),
    };
    results["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(verdict)
        .collect()
}

pub fn read(site: &Site, name: &str) -> String {
    std::fs::read_to_string(site.path("work").join(name)).unwrap_or_default()
}

/// Replaces a text, which must be there, in one of the site's files.
pub fn edit(site: &Site, name: &str, old: &str, new: &str) {
    let text = read(site, name);
    assert!(text.contains(old), "{name} has no {old}");
    site.write(name, text.replacen(old, new, 1));
}

/// Gives its whole path.
pub fn write_script(site: &Site, name: &str, text: &str) -> String {
    let path = site.write(name, text);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.display().to_string()
}

/// Has the site's commands look for programs in one of its folders first.
pub fn put_on_path(site: &mut Site, folder: &str) {
    let folder = site.path("work").join(folder);
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    site.set("PATH", path);
}

/// The ids of the machine's processes whose command lines match a pattern.
pub fn processes(pattern: &str) -> Vec<String> {
    let mut pgrep = std::process::Command::new("pgrep");
    let found = pgrep.args(["-f", pattern]).output().unwrap().stdout;
    String::from_utf8(found)
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

/// A command that waits for long, and that no other process on the machine runs.
pub fn unique_sleep() -> String {
    format!("sleep 600.{}", uuid::Uuid::new_v4().as_u128() as u32)
}
