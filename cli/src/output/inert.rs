//! Making untrusted text safe to print.

/// Text from recipes and endpoints must stay text. This takes out escape sequences for a terminal,
/// and breaks up the commands that CI runners look for in a log.
pub fn inert(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let mut line = line.to_owned();
        if line.trim_start().starts_with("::") {
            line = line.replacen("::", ": :", 1);
        }
        lines.push(line.replace(char::is_control, " ").replace("##[", "## ["));
    }
    lines.join("\n")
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
