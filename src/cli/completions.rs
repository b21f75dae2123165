//! `kreplay completions` and `kreplay man`, both made from the definitions of the flags.

use std::path::PathBuf;

use clap::CommandFactory;
use kreplay::{Code, Error, Result};

use super::{Cli, Context, Exit};

#[derive(clap::Args)]
pub struct Flags {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManFlags {
    /// The directory, such as /usr/local/share/man/man1
    directory: PathBuf,
}

pub fn run(context: &Context, flags: Flags) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut Cli::command(), "kreplay", &mut script);
    context.ui.raw(&script);
    Ok(context.after_printing())
}

pub fn write_man_pages(ManFlags { directory }: ManFlags) -> Result<Exit> {
    let written =
        std::fs::create_dir_all(&directory).and_then(|()| clap_mangen::generate_to(Cli::command(), &directory));
    written.map_err(|cause| {
        Error::invalid(Code::File, format!("cannot write the man pages into {}: {cause}", directory.display()))
    })?;
    Ok(Exit::Done)
}
