//! All output: results on stdout as text or JSON Lines, everything else on stderr.
//!
//! Text is escaped here, on its way out. Neither stream's failure is an error for the caller, since a replay must
//! not stop halfway because its reader has gone.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use console::{Style, Term};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kreplay::{Code, Error, ErrorKind, Result, Risk, Text, Warning};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::remedies::{is_fixed_by_plan, spelled};
use super::table::table;
use super::text::{count, escaped, escaped_json};

/// The `version` of `plan` and `summary` events.
pub const JSON_VERSION: u32 = 1;

pub struct Ui {
    pub json: bool,
    quiet: bool,
    /// The command has `--plan`, beside which some of the flags that hints name cannot be given.
    pub has_saved_plan: AtomicBool,
    stdout_failure: OnceLock<io::Error>,
    bar: Mutex<Option<ProgressBar>>,
}

impl Ui {
    pub fn new(json: bool, quiet: bool) -> Self {
        Self { json, quiet, has_saved_plan: false.into(), stdout_failure: OnceLock::new(), bar: Mutex::default() }
    }

    /// A line of JSON, with `--json`.
    pub fn event(&self, event: Value) {
        if self.json {
            self.raw(format!("{}\n", escaped_json(&event)).as_bytes());
        }
    }

    /// Lines of the result, without `--json`.
    pub fn result(&self, lines: impl AsRef<str>) {
        if !self.json {
            self.raw(escaped_lines(lines.as_ref()).as_bytes());
        }
    }

    /// A table in the result, without `--json`.
    pub fn table(&self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        self.result(table(header, rows));
    }

    /// Bytes for stdout that the caller has made safe.
    pub fn raw(&self, bytes: &[u8]) {
        if self.stdout_failure.get().is_some() {
            return;
        }
        let mut stdout = io::stdout().lock();
        if let Err(cause) = self.above_bar(|| stdout.write_all(bytes).and_then(|()| stdout.flush())) {
            self.stdout_failure.get_or_init(|| cause);
        }
    }

    /// Why stdout takes no more, if it does not.
    pub fn stdout_failure(&self) -> Option<&io::Error> {
        self.stdout_failure.get()
    }

    pub fn check_stdout(&self) -> Result<()> {
        let Some(cause) = self.stdout_failure() else { return Ok(()) };
        Err(Error::failed(Code::Output, format!("cannot write to stdout, so the output is cut short: {cause}")))
    }

    /// What is going on. Dropped by `-q`.
    pub fn status(&self, lines: impl AsRef<str>) {
        if !self.quiet {
            self.stderr(&escaped_lines(lines.as_ref()));
        }
    }

    /// What to do next. Dropped by `-q`.
    pub fn hint(&self, lines: impl AsRef<str>) {
        if !self.quiet {
            self.way_out(lines);
        }
    }

    /// What to do after an error. Shown even with `-q`.
    pub fn way_out(&self, lines: impl AsRef<str>) {
        self.labelled("hint", Style::new().cyan(), lines.as_ref());
    }

    /// `text` with its flags, and with the way to give them if a saved plan stands in the way.
    fn advice(&self, text: &Text) -> String {
        if self.has_saved_plan.load(Ordering::Relaxed) && text.remedies().any(is_fixed_by_plan) {
            return spelled(text)
                + "\nthat flag cannot be added to --plan: give it to the command that made the plan, and save a new one";
        }
        spelled(text)
    }

    pub fn warning(&self, warning: &Warning) {
        let message = self.advice(warning.message_text());
        self.event(json!({ "type": "warning", "code": warning.code, "message": message }));
        self.labelled(&format!("warning[{}]", warning.code), Style::new().yellow(), &message);
    }

    pub fn error(&self, error: &Error) {
        let message = spelled(error.message_text());
        let mut hints = Vec::from_iter(error.hint_text().map(|hint| self.advice(hint)));
        if error.kind() != ErrorKind::Invalid && Risk::ALL.iter().any(|risk| error.is(risk.code())) {
            hints.push(format!("to go on all the same, add --allow {}", error.code()));
        }
        let hint = (!hints.is_empty()).then(|| hints.join("; "));
        self.event(json!({ "type": "error", "code": error.code(), "message": message, "hint": hint }));
        let label = if error.kind() == ErrorKind::Refused { "refused" } else { "error" };
        self.labelled(&format!("{label}[{}]", error.code()), Style::new().red(), &message);
        hints.iter().for_each(|hint| self.way_out(hint));
    }

    /// A complaint of clap's, which has its own label and layout.
    pub fn usage_error(&self, text: &str) {
        let message = text.trim_start_matches("error: ").split("\n\n").next();
        self.event(json!({ "type": "error", "code": "usage", "message": message, "hint": null }));
        self.stderr(&escaped_lines(text.trim_end()));
    }

    /// Lines after the first are indented, so that none can pass for a message of its own.
    fn labelled(&self, label: &str, style: Style, lines: &str) {
        let label = style.bold().for_stderr().apply_to(label);
        self.stderr(&format!("{label}: {}", escaped_lines(&lines.replace('\n', "\n  "))));
    }

    fn stderr(&self, text: &str) {
        let _ = self.above_bar(|| io::stderr().write_all(text.as_bytes()));
    }

    fn above_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        // The lock is not held during the write, so that a full stdout does not block messages on stderr.
        let bar = self.bar.lock().clone();
        match bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    /// Whether stderr is a terminal on which a bar may be drawn.
    pub fn can_draw(&self) -> bool {
        !self.quiet && Term::stderr().is_term() && std::env::var("TERM").is_ok_and(|term| term != "dumb")
    }

    /// Shows a bar with rate and time left, in place of any other, until [`Self::clear_bar`].
    pub fn bar(&self, label: &str, total: u64) -> ProgressBar {
        let template = "{prefix} [{wide_bar}] {human_pos}/{human_len} {outlook}";
        let write_outlook = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&outlook(state.per_sec(), state.eta()));
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let target = if self.can_draw() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(Some(total), target)
            .with_style(style.with_key("outlook", write_outlook).progress_chars("=> "))
            .with_prefix(escaped(label).into_owned());
        self.clear_bar();
        self.bar.lock().insert(bar).clone()
    }

    pub fn clear_bar(&self) {
        if let Some(bar) = self.bar.lock().take() {
            bar.finish_and_clear();
        }
    }
}

/// The rate and the time left. indicatif's estimate is zero before anything moves, and years once nothing does.
fn outlook(per_second: f64, left: Duration) -> String {
    if per_second < 0.01 {
        return "nothing is moving".into();
    }
    format!("{}/s, {:#} left", count(per_second as u64), indicatif::HumanDuration(left))
}

fn escaped_lines(lines: &str) -> String {
    lines.split('\n').flat_map(|line| [escaped(line), "\n".into()]).collect()
}

#[test]
fn a_bar_that_stands_still_promises_no_end() {
    assert_eq!(outlook(0.0, Duration::ZERO), "nothing is moving");
    assert_eq!(outlook(1500.0, Duration::from_secs(20)), "1,500/s, 20s left");
}
