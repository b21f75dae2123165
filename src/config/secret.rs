//! Passwords and tokens, in a type that cannot be printed by accident.

/// It has neither `Debug` nor `Display`.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A server's `text`, fit to show even if it echoes the secret.
    pub fn hidden_in(&self, text: &str) -> String {
        if self.0.is_empty() { text.into() } else { text.replace(&self.0, "<hidden>") }
    }
}
