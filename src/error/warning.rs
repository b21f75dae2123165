//! What is said without stopping the work.

use super::{Code, Text};

/// Something that the operator should know, and that does not stop the work.
#[derive(Clone, Debug)]
pub struct Warning {
    /// A short, stable name for it.
    pub code: &'static str,
    /// The facts, for a person.
    pub message: String,
    text: Text,
}

impl Warning {
    /// A warning with this code and message.
    pub fn new(code: Code, message: impl Into<Text>) -> Self {
        let text = message.into();
        Self { code: code.as_str(), message: text.to_string(), text }
    }

    /// The message, for a front end that has names of its own for this library's options.
    pub fn message_text(&self) -> &Text {
        &self.text
    }
}
