//! Results go to standard output, and everything else to standard error.
//!
//! A closed pipe or terminal is no error: a teardown must go on after either.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use comfy_table::Table;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use setpiece_api::view::Time;

/// Text from recipes and endpoints stays text: no escape sequences for a terminal, and no commands
/// for a CI runner.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() && c != '\n';
    if !text.contains(is_active) && !text.contains("##[") && !text.contains("::") {
        return text.into();
    }
    let lines = text.split('\n').map(|line| {
        if line.trim_start().starts_with("::") {
            line.replacen("::", ": :", 1)
        } else {
            line.to_owned()
        }
    });
    lines
        .collect::<Vec<_>>()
        .join("\n")
        .replace(is_active, " ")
        .replace("##[", "## [")
        .into()
}

/// For programs to read, so exactly as it is.
pub fn print_exactly(text: impl Display) {
    write_line(std::io::stdout(), text);
}

fn write_line(mut stream: impl Write, text: impl Display) {
    let mut write = || _ = writeln!(stream, "{text}");
    match current_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

pub fn print(text: impl Display) {
    print_exactly(inert(&text.to_string()));
}

pub fn note(text: impl Display) {
    write_line(std::io::stderr(), inert(&text.to_string()));
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header);
    table.add_rows(
        rows.into_iter()
            .map(|row| row.map(|cell| inert(&cell).replace('\n', " "))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() {
        note(if_empty)
    } else {
        print(table.trim_fmt())
    }
}

/// Labelled lines. Those with no value are left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) {
    for (label, value) in fields
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
    {
        print(format_args!(
            "{label:<12}{}",
            value.replace('\n', "\n            ")
        ));
    }
}

/// While there is a bar, no spinner is drawn over it.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Like a spinner, for work whose size is known.
pub fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos} of {len}, {eta} left  {msg}")
        .expect("the template is a constant");
    let bar = ticking(ProgressBar::new(length).with_style(style));
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
    bar
}

fn current_bar() -> Option<ProgressBar> {
    BAR.lock()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()?
        .upgrade()
        .filter(|bar| !bar.is_finished())
}

fn ticking(bar: ProgressBar) -> ProgressBar {
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// Shown on a terminal only, and gone when it is dropped.
pub fn spinner(message: impl Display) -> ProgressBar {
    if current_bar().is_some() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
        .expect("the template is a constant");
    ticking(
        ProgressBar::new_spinner()
            .with_style(style)
            .with_message(inert(&message.to_string()).into_owned()),
    )
}

pub async fn while_waiting<T>(message: impl Display, work: impl Future<Output = T>) -> T {
    let _spinner = spinner(message);
    work.await
}

pub fn time(time: Option<Time>) -> String {
    time.map(|time| time.to_string()).unwrap_or_default()
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_a_terminal_or_a_runner() {
        assert_eq!(
            inert("a\u{1b}[2J\rb\n  ::add-mask::x ##[error] std::fmt"),
            "a [2J b\n  : :add-mask::x ## [error] std::fmt"
        );
    }
}
