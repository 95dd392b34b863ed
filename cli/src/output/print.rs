//! Lines and tables.

use std::fmt::Display;
use std::io::Write;

use comfy_table::Table;

use super::inert::inert;
use super::progress::current_bar;

/// Prints a result for programs to read, so exactly as it is.
pub fn print_exactly(text: impl Display) {
    write_line(std::io::stdout(), text);
}

/// Prints a result for people to read.
pub fn print(text: impl Display) {
    print_exactly(inert(&text.to_string()));
}

/// Prints something that is not a result.
pub fn note(text: impl Display) {
    write_line(std::io::stderr(), inert(&text.to_string()));
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

fn write_line(mut stream: impl Write, text: impl Display) {
    // A closed pipe or terminal is no error, because a teardown must go on after either.
    let mut write = || {
        _ = writeln!(stream, "{text}");
    };
    match current_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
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
    for row in rows {
        table.add_row(row.map(|cell| inert(&cell).replace('\n', " ")));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if table.is_empty() {
        note(if_empty);
    } else {
        print(table.trim_fmt());
    }
}

/// Prints labelled lines. Those with no value are left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) {
    for (label, value) in fields {
        if let Some(value) = value {
            let indented = value.replace('\n', "\n            ");
            print(format_args!("{label:<12}{indented}"));
        }
    }
}

/// Prints each line with the same label.
pub fn labelled_lines(label: &str, lines: &[String]) {
    for line in lines {
        fields([(label, Some(line.clone()))]);
    }
}
