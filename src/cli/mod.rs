//! The command line: flags in, text and JSON out. Each command has a file, and none knows the wire.

mod connect;
mod offsets;
mod signals;
mod text;
mod times;
mod ui;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::PossibleValue;
use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Client, Error, ErrorKind, Result, Risk};
use connect::ConnectFlags;
use signals::Signals;
use ui::Ui;

const OUTPUT: &str = "Output";

/// Replay a bounded slice of a Kafka topic exactly once, prove it, and rewind consumer groups safely.
#[derive(Parser)]
#[command(name = "kreplay", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    connect: ConnectFlags,

    /// Go past these refusals, by their codes
    #[arg(long, value_name = "RISK", value_delimiter = ',', global = true, help_heading = "Safety")]
    allow: Vec<Risk>,

    /// Print JSON Lines on stdout
    #[arg(long, global = true, help_heading = OUTPUT)]
    json: bool,

    /// Log more on stderr; repeat for more still
    #[arg(short, long, action = clap::ArgAction::Count, global = true, help_heading = OUTPUT)]
    verbose: u8,

    /// Print only results, warnings and errors
    #[arg(short, long, conflicts_with = "verbose", global = true, help_heading = OUTPUT)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show a topic's watermarks and times, and the offset for a time
    Offsets(offsets::Flags),
}

impl clap::ValueEnum for Risk {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.code()))
    }
}

/// What every command is given.
struct Context {
    ui: Arc<Ui>,
    signals: Signals,
    connect: ConnectFlags,
    allow: Vec<Risk>,
}

/// How a command ended, once it has printed all that it has to say.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    /// Nothing was written.
    Ended(ErrorKind),
    /// A write was sent, so even a plain failure leaves work half done.
    EndedAfterWriting(ErrorKind),
}

impl Context {
    async fn client(&self) -> Result<Client> {
        self.signals.interruptible(Client::connect(self.connect.config()?)).await
    }

    fn exit_code(&self, exit: Exit) -> u8 {
        match exit {
            Exit::Done => 0,
            Exit::Ended(ErrorKind::Interrupted) | Exit::EndedAfterWriting(ErrorKind::Interrupted) => {
                self.signals.exit_code()
            }
            Exit::Ended(ErrorKind::Difference) | Exit::EndedAfterWriting(ErrorKind::Difference) => 5,
            Exit::EndedAfterWriting(_) => 4,
            Exit::Ended(ErrorKind::Refused) => 3,
            Exit::Ended(ErrorKind::Invalid) => 2,
            Exit::Ended(ErrorKind::Failed) => 1,
        }
    }
}

/// The whole of the `kreplay` binary.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.verbose);
    let ui = Arc::new(Ui::new(cli.json, cli.quiet));
    match tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build() {
        Ok(runtime) => {
            let code = runtime.block_on(run(cli, ui));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            code.into()
        }
        Err(cause) => {
            ui.error(&Error::failed("internal", format!("cannot start: {cause}")));
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli, ui: Arc<Ui>) -> u8 {
    let context = Context { signals: Signals::listen(ui.clone()), ui, connect: cli.connect, allow: cli.allow };
    let outcome = match cli.command {
        Command::Offsets(flags) => offsets::run(&context, flags).await,
    };
    context.ui.clear_bar();
    let exit = outcome.unwrap_or_else(|error| {
        context.ui.error(&error);
        Exit::Ended(error.kind())
    });
    context.exit_code(exit)
}

fn start_logging(verbosity: u8) {
    let level = [LevelFilter::WARN, LevelFilter::DEBUG].get(usize::from(verbosity)).unwrap_or(&LevelFilter::TRACE);
    let asked =
        std::env::var("RUST_LOG").ok().filter(|_| verbosity == 0).and_then(|directives| directives.parse().ok());
    let filter: Targets = asked.unwrap_or_else(|| Targets::new().with_target("kreplay", *level));
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(layer.with_filter(filter)).init();
}
