//! Running this program's own command for a tool.

use std::process::{Output, Stdio};

use tokio::io::AsyncWriteExt;

/// A tool's text for the agent, of a success or of a failure.
pub type Answer = Result<String, String>;

/// `--name=value`, so that a value can never be read as another flag.
pub fn flags<const N: usize>(flags: [(&str, Option<String>); N]) -> Vec<String> {
    flags
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
        .collect()
}

/// Runs `setpiece` with these arguments, and gives what it printed.
pub async fn command(
    words: &str,
    flags: Vec<String>,
    operand: Option<String>,
    input: Option<String>,
) -> Answer {
    let mut arguments: Vec<_> = words.split(' ').map(String::from).collect();
    arguments.extend(flags);
    if let Some(operand) = operand {
        arguments.push("--".into());
        arguments.push(operand);
    }
    let output = run_self(&arguments, input)
        .await
        .map_err(|error| format!("cannot run setpiece: {error}"))?;
    let printed = if output.stdout.is_empty() {
        &output.stderr
    } else {
        &output.stdout
    };
    let text = String::from_utf8_lossy(printed).into_owned();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

async fn run_self(arguments: &[String], input: Option<String>) -> std::io::Result<Output> {
    let mut child = tokio::process::Command::new(std::env::current_exe()?)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let stdin = child.stdin.take();
    let feed = async move {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // If it stops reading, its own error says why.
            _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let ((), output) = tokio::join!(feed, child.wait_with_output());
    output
}
