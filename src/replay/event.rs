//! What a run tells its caller while it works.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Code, Text, Warning};

/// News from a running replay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// Something to know about; the run goes on.
    Warning(Warning),
    /// The run has moved on. This comes often.
    Progress(Progress),
}

/// How far one stage of a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The stage.
    pub stage: Stage,
    /// Offsets that it has dealt with.
    pub done: u64,
    /// Offsets that it has to deal with.
    pub total: u64,
    /// Records that it has written.
    pub written: u64,
}

/// A part of a run that reads a range of offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Reading the destination, to learn what the job has written before.
    Resume,
    /// Reading the source, to choose and check records.
    Survey,
    /// Writing.
    Copy,
    /// Reading both sides, to compare them.
    Verify,
}

#[derive(Clone)]
pub struct Observer(Arc<dyn Fn(&Event) + Send + Sync>);

impl Default for Observer {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Observer {
    pub fn new(observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observer))
    }

    pub fn warn(&self, code: Code, message: impl Into<Text>) {
        self.pass_on(Warning::new(code, message));
    }

    pub fn pass_on(&self, warning: Warning) {
        (self.0)(&Event::Warning(warning));
    }

    pub fn pass_on_all(&self, warnings: impl IntoIterator<Item = Warning>) {
        warnings.into_iter().for_each(|warning| self.pass_on(warning));
    }

    pub fn begin(&self, stage: Stage, total: u64) -> Tracker {
        let tracker =
            Tracker { observer: self.clone(), progress: Mutex::new(Progress { stage, done: 0, total, written: 0 }) };
        tracker.advance(0, 0);
        tracker
    }
}

pub struct Tracker {
    observer: Observer,
    progress: Mutex<Progress>,
}

impl Tracker {
    pub fn advance(&self, offsets: u64, written: u64) {
        let mut progress = self.progress.lock();
        progress.done += offsets;
        progress.written += written;
        (self.observer.0)(&Event::Progress(*progress));
    }
}
