//! Saving the previous offsets before a commit, and saying how to restore them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use kreplay::{Client, Code, Error, ResetPlan, Result, Warning, time};
use serde_json::{Value, json};

use crate::cli::Context;
use crate::cli::files::{check_can_write, write_new};
use crate::cli::text::{command, escaped_json};

pub const STDOUT: &str = "-";

pub struct SavedUndo {
    /// The undo, program name first. Where no file was written, it reads one from stdin.
    pub command: Vec<String>,
    is_file: bool,
}

/// Finds the usual faults of `--undo-file` in a preview too, and before any wait.
pub fn check_path(path: &Path) -> Result<()> {
    if path == Path::new(STDOUT) {
        Ok(())
    } else if path.symlink_metadata().is_ok() {
        Err(Error::invalid(Code::UndoFile, format!("{} exists, and an undo file is never overwritten", path.display()))
            .with_hint("name a new file, or leave --undo-file out"))
    } else {
        check_can_write(path).map_err(|cause| cannot_write(path, &cause))
    }
}

impl SavedUndo {
    pub fn save(context: &Context, client: &Client, plan: &ResetPlan, named: Option<&Path>) -> Result<Self> {
        let text = plan.undo_file();
        let written = match named {
            Some(path) if path == Path::new(STDOUT) => {
                context.ui.result(print_event(context, &text));
                context.ui.check_stdout()?;
                return Ok(Self::new(context, client, None));
            }
            Some(path) => {
                write_new(path, &text).map_err(|cause| cannot_write(path, &cause))?;
                Ok(path.into())
            }
            None => write_default(&text),
        };
        let saved = Self::new(context, client, written.as_deref().ok());
        // The folder is read-only in many containers. That must not stop a recovery, so the file goes into a warning.
        if let Err(cause) = written {
            let printf = command(&["printf", "%s", &print_event(context, &text)]);
            let undo = command(&saved.command);
            let message = format!("cannot write an undo file here: {cause}. To undo, run:\n{printf} | {undo}");
            context.ui.warning(&Warning::new(Code::UndoFile, message));
        }
        Ok(saved)
    }

    fn new(context: &Context, client: &Client, path: Option<&Path>) -> Self {
        let path = path.map(|path| std::path::absolute(path).unwrap_or(path.into()));
        let file = path.as_ref().map_or("-".into(), |path| path.to_string_lossy());
        let mut command = ["kreplay", "group", "undo", &file, "--execute"].map(String::from).to_vec();
        command.extend(context.connect.words(client.config()));
        Self { command, is_file: path.is_some() }
    }

    pub fn hint(&self) -> String {
        let lead = if self.is_file { "to undo this" } else { "to undo this, pipe the JSON that was printed into" };
        format!("{lead}: {}", command(&self.command))
    }
}

/// With `--json`, prints an undo file that does not go to disk. Returns the file on one line.
fn print_event(context: &Context, undo_file: &str) -> String {
    let contents: Value = serde_json::from_str(undo_file).expect("an undo file is JSON");
    context.ui.event(json!({ "type": "undo", "file": contents }));
    escaped_json(&contents)
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::invalid(Code::UndoFile, format!("cannot write {}: {cause}", path.display()))
        .with_hint("name another file, or - for stdout")
}

/// Names the file after the time, or after the next millisecond that no other file has taken.
fn write_default(text: &str) -> io::Result<PathBuf> {
    let mut time_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    loop {
        let path = PathBuf::from(format!("kreplay-undo-{}.json", time::show(time_ms).replace(['-', ':'], "")));
        match write_new(&path, text) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => time_ms += 1,
            outcome => return outcome.map(|()| path),
        }
    }
}
