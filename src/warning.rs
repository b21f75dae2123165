//! What is said without stopping the work.

/// Something that the operator should know, and that does not stop the work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Warning {
    /// A short, stable name for it.
    pub code: &'static str,
    /// The facts, for a person.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}
