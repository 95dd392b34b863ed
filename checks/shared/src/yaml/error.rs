//! What is wrong with a YAML file, and on which line.

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct YamlError {
    /// Serde makes errors with no line. They get that of the value which was being read.
    pub line: Option<u64>,
    pub message: String,
}

impl YamlError {
    pub(super) fn new(line: u64, message: impl Into<String>) -> Self {
        Self {
            line: Some(line),
            message: message.into(),
        }
    }

    pub(super) fn or_on(mut self, line: u64) -> Self {
        self.line.get_or_insert(line);
        self
    }
}

impl serde::de::Error for YamlError {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self {
            line: None,
            message: message.to_string(),
        }
    }
}
