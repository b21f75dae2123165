//! Warnings and progress, on their way from the engine to the operator.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use serde_json::json;

use crate::Warning;
use crate::cli::text::count;
use crate::cli::ui::Ui;
use crate::replay::{Event, Observer, Progress, Stage};
use crate::sync::Lock;

const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Holds warnings back while the plan is made, so that they follow it on the screen and in JSON. Dropping it, as a
/// failed plan does, lets them out too.
pub struct Reporter(Arc<Shared>);

struct Shared {
    ui: Arc<Ui>,
    line_every: Option<NonZeroU64>,
    can_draw: bool,
    /// `None` once the plan is out.
    held: Mutex<Option<Vec<Warning>>>,
    stage: Mutex<Option<Current>>,
}

struct Current {
    stage: Stage,
    bar: Option<ProgressBar>,
    began: Instant,
    last_line: Instant,
    /// The count of written records that the last line of `--progress-every` had.
    announced: u64,
}

impl Reporter {
    pub fn new(ui: &Arc<Ui>, line_every: Option<NonZeroU64>) -> Self {
        let (can_draw, held) = (ui.can_draw() && line_every.is_none(), Mutex::new(Some(Vec::new())));
        Self(Arc::new(Shared { ui: ui.clone(), line_every, can_draw, held, stage: Mutex::default() }))
    }

    pub fn observer(&self) -> Observer {
        let shared = self.0.clone();
        Observer::new(move |event| match event {
            Event::Warning(warning) => shared.warn(warning),
            Event::Progress(progress) => shared.advance(progress),
        })
    }

    pub fn release_warnings(&self) {
        self.0.ui.clear_bar();
        self.0.held.locked().take().iter().flatten().for_each(|warning| self.0.ui.warning(warning));
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.release_warnings();
    }
}

impl Shared {
    fn warn(&self, warning: &Warning) {
        match &mut *self.held.locked() {
            Some(held) => held.push(warning.clone()),
            None => self.ui.warning(warning),
        }
    }

    fn advance(&self, progress: &Progress) {
        let (mut current, now) = (self.stage.locked(), Instant::now());
        current.take_if(|current| current.stage != progress.stage || progress.done == 0);
        let current = current.get_or_insert_with(|| {
            let bar = self.can_draw.then(|| self.ui.bar(names(progress.stage).1, progress.total));
            Current { stage: progress.stage, bar, began: now, last_line: now, announced: 0 }
        });
        if let Some(bar) = &current.bar {
            bar.set_position(progress.done);
        }
        match self.line_every.filter(|_| progress.stage == Stage::Copy) {
            Some(every) => {
                while progress.written - current.announced >= every.get() {
                    current.announced += every.get();
                    self.line(&Progress { written: current.announced, ..*progress }, current, now);
                }
            }
            None if now - current.last_line >= LINE_INTERVAL => {
                current.last_line = now;
                self.line(progress, current, now);
            }
            None => {}
        }
    }

    fn line(&self, progress: &Progress, current: &Current, now: Instant) {
        let (Progress { stage, done, total, written }, (name, label)) = (*progress, names(progress.stage));
        if self.held.locked().is_none() {
            self.ui
                .event(json!({ "type": "progress", "stage": name, "done": done, "total": total, "written": written }));
        }
        if current.bar.is_some() {
            return;
        }
        let rate = done as f64 / (now - current.began).as_secs_f64().max(0.001);
        let left = crate::time::show_span((total.saturating_sub(done) as f64 / rate.max(0.001)) as i64 * 1000);
        let written = if stage == Stage::Copy { format!("{} written, ", count(written)) } else { String::new() };
        let (done, total, rate) = (count(done), count(total), count(rate as u64));
        self.ui.status(format!("{label}: {written}{done} of {total} offsets, {rate}/s, {left} left"));
    }
}

/// In JSON, and for a person.
fn names(stage: Stage) -> (&'static str, &'static str) {
    match stage {
        Stage::Resume => ("resume", "Resuming"),
        Stage::Survey => ("survey", "Reading"),
        Stage::Copy => ("copy", "Replaying"),
        Stage::Verify => ("verify", "Verifying"),
    }
}
