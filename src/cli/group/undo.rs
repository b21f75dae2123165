//! `kreplay group undo`.

use std::path::PathBuf;

use kreplay::group::UndoFile;
use kreplay::{Result, text_file};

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
    let text = text_file::read(&flags.file, UndoFile::LIMIT_BYTES)?;
    let file = UndoFile::parse(&text).map_err(|error| error.within(text_file::name(&flags.file)))?;
    let intent =
        Intent { action: format!("Restore the offsets saved at {}", file.saved_at), time_ms: None, export: None };
    commit::run(context, &flags.commit, &intent, async |client| file.draft(client).await).await
}
