//! `kreplay group undo`.

use std::path::PathBuf;

use kreplay::Result;
use kreplay::group::UndoFile;

use super::commit::{self, Intent};
use crate::cli::{Context, Exit};

#[derive(clap::Args)]
pub struct Flags {
    /// The file that the reset saved; - is stdin
    file: PathBuf,

    #[command(flatten)]
    commit: commit::Flags,
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let file = UndoFile::read(&flags.file)?;
    let action = format!("Restore the offsets saved at {}", file.saved_at());
    let intent = Intent { action, time_ms: None, export: None };
    commit::run(context, &flags.commit, &intent, async |client| file.preview(client).await).await
}
