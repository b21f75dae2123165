//! `kreplay group`.

mod commit;
mod describe;
mod follow;
mod list;
mod preview;
mod reset;
mod saved_undo;
mod undo;

use kreplay::Result;

use super::{Context, Exit};

const RESET_EXAMPLES: &str = "\
Examples:
  # Preview a rewind of the whole group to when the fault began
  kreplay group reset billing --to-datetime 2026-04-28T14:03Z

  # Rewind one partition to an exact offset, once the consumers have stopped
  kreplay group reset billing --topic orders:3 --to-offset 1500 \\
    --wait 5m --execute";

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List every group with its state, type, members and lag
    List(list::Flags),
    /// Show where a group stands, and where its consumers would start
    #[command(visible_alias = "offsets")]
    Describe(describe::Flags),
    /// Move a group's committed offsets; a preview unless --execute
    #[command(before_help = RESET_EXAMPLES)]
    Reset(Box<reset::Flags>),
    /// Restore the offsets that a reset saved; a preview unless --execute
    Undo(undo::Flags),
}

pub async fn run(context: &Context, flags: Flags) -> Result<Exit> {
    match flags.command {
        Command::List(flags) => list::run(context, flags).await,
        Command::Describe(flags) => describe::run(context, flags).await,
        Command::Reset(flags) => reset::run(context, *flags).await,
        Command::Undo(flags) => undo::run(context, flags).await,
    }
}

/// A cell of a table.
fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
