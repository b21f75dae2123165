//! What goes wrong: the one error type of the library, warnings, and the refusals that a caller may overrule.

mod code;
mod risk;
mod text;
mod warning;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use code::Code;
pub use risk::{Allowed, Risk};
pub(crate) use text::text;
pub use text::{Remedy, Text};
pub use warning::Warning;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and where, with a stable [`code`](Error::code) and, where there is one, a way out.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    code: Code,
    message: Text,
    /// The hint, and the same with Rust names for its remedies.
    hint: Option<(Text, String)>,
    is_transient: bool,
    topic: Option<String>,
    partition: Option<i32>,
    offset: Option<i64>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// What a higher layer has to tell of the work that failed, in a type of its own.
    attachment: Option<Arc<dyn Any + Send + Sync>>,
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
    /// Who has to act.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// A short name for the cause, such as `past-end`. Codes are stable; messages are not.
    pub fn code(&self) -> &'static str {
        self.0.code.as_str()
    }

    /// Whether the error has this code.
    pub fn is(&self, code: Code) -> bool {
        self.0.code == code
    }

    /// The topic that the error is about, if it is about one.
    pub fn topic(&self) -> Option<&str> {
        self.0.topic.as_deref()
    }

    /// The partition of [`Self::topic`], if the error is about one.
    pub fn partition(&self) -> Option<i32> {
        self.0.partition
    }

    /// The offset in [`Self::partition`] at which the trouble begins, if there is one.
    pub fn offset(&self) -> Option<i64> {
        self.0.offset
    }

    /// A way out, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_ref().map(|(_, in_rust)| in_rust.as_str())
    }

    /// The message, for a front end that has names of its own for this library's options.
    pub fn message_text(&self) -> &Text {
        &self.0.message
    }

    /// The hint, for such a front end.
    pub fn hint_text(&self) -> Option<&Text> {
        self.0.hint.as_ref().map(|(text, _)| text)
    }
}

/// Making errors, as a front end or a [`Collector`](crate::replay::Collector) has to.
impl Error {
    fn new(kind: ErrorKind, code: Code, message: Text) -> Self {
        Self(Box::new(Details {
            kind,
            code,
            message,
            hint: None,
            is_transient: false,
            topic: None,
            partition: None,
            offset: None,
            cause: None,
            attachment: None,
        }))
    }

    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(code: Code, message: impl Into<Text>) -> Self {
        Self::new(ErrorKind::Invalid, code, message.into())
    }

    /// An error of the kind [`ErrorKind::Refused`].
    pub fn refused(code: Code, message: impl Into<Text>) -> Self {
        Self::new(ErrorKind::Refused, code, message.into())
    }

    /// An error of the kind [`ErrorKind::Failed`].
    pub fn failed(code: Code, message: impl Into<Text>) -> Self {
        Self::new(ErrorKind::Failed, code, message.into())
    }

    /// An error of the kind [`ErrorKind::Difference`].
    pub fn difference(code: Code, message: impl Into<Text>) -> Self {
        Self::new(ErrorKind::Difference, code, message.into())
    }

    /// The error for work that the caller has stopped.
    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, Code::Interrupted, "interrupted".into())
    }

    /// Sets the way out, in place of any earlier one.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<Text>) -> Self {
        let hint = hint.into();
        let in_rust = hint.to_string();
        self.0.hint = Some((hint, in_rust));
        self
    }

    /// Puts `context`, such as a file's name, ahead of the message.
    #[must_use]
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = text![format!("{context}: "), self.0.message];
        self
    }

    /// A failure that another attempt may get past.
    pub(crate) fn transient(code: Code, message: impl Into<Text>) -> Self {
        let mut error = Self::failed(code, message);
        error.0.is_transient = true;
        error
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    /// The same failure once its retries are used up, so that no outer loop starts them again.
    pub(crate) fn given_up(mut self, after: Duration) -> Self {
        self.0.is_transient = false;
        self.0.message = text![self.0.message, format!(" (gave up after {:.1}s)", after.as_secs_f64())];
        self
    }

    pub(crate) fn with_attachment(mut self, attachment: impl Any + Send + Sync) -> Self {
        self.0.attachment = Some(Arc::new(attachment));
        self
    }

    pub(crate) fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachment.as_ref()?.downcast_ref()
    }

    /// Notes the topic that a step of the work was about, unless the error names one already.
    pub(crate) fn or_in_topic(self, topic: &str) -> Self {
        if self.0.topic.is_some() { self } else { self.in_topic(topic) }
    }

    // The next four set fields only. The message has to tell the same facts by itself.

    pub(crate) fn in_topic(mut self, topic: &str) -> Self {
        self.0.topic = Some(topic.into());
        self
    }

    pub(crate) fn in_partition(mut self, topic: &str, partition: i32) -> Self {
        self.0.partition = Some(partition);
        self.in_topic(topic)
    }

    pub(crate) fn at_offset(mut self, topic: &str, partition: i32, offset: i64) -> Self {
        self.0.offset = Some(offset);
        self.in_partition(topic, partition)
    }

    /// Sets what `source` returns. The cause must not hold a secret, since `Debug` shows it.
    pub(crate) fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.message.fmt(formatter)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

/// A task of this library has panicked.
impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::failed(Code::Internal, format!("an internal task failed: {cause}"))
    }
}
