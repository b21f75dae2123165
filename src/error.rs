//! The one error type of the library.

use std::fmt;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with a stable [`code`](Error::code) and, where there is one, a way out.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    code: &'static str,
    message: String,
    hint: Option<String>,
    transient: bool,
}

/// Who has to act on an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, or a file that it names, is wrong.
    Invalid,
    /// A safety check said no, and nothing was written.
    Refused,
    /// The cluster or the network failed.
    Failed,
    /// The data is not what it should be, and a person must look.
    Difference,
    /// The caller asked to stop.
    Interrupted,
}

impl Error {
    fn new(kind: ErrorKind, code: &'static str, message: String) -> Self {
        Self(Box::new(Details { kind, code, message, hint: None, transient: false }))
    }

    pub(crate) fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, code, message.into())
    }

    pub(crate) fn refused(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, code, message.into())
    }

    pub(crate) fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, code, message.into())
    }

    pub(crate) fn difference(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Difference, code, message.into())
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted", "interrupted".into())
    }

    /// A failure that another attempt may get past.
    pub(crate) fn transient(code: &'static str, message: impl Into<String>) -> Self {
        let mut error = Self::failed(code, message);
        error.0.transient = true;
        error
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.0.transient
    }

    /// The same failure once its retries are used up, so that no outer loop starts them again.
    pub(crate) fn given_up(mut self, after: std::time::Duration) -> Self {
        self.0.transient = false;
        self.0.message = format!("{} (gave up after {:.1}s)", self.0.message, after.as_secs_f64());
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Says where the error arose, ahead of its message.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Who has to act.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// A short name for the cause, such as `past-end`. Codes are stable; messages are not.
    pub fn code(&self) -> &'static str {
        self.0.code
    }

    /// A way out, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}
