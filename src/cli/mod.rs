//! The command line: flags in, text and JSON out. Each command has a file, and none knows the wire.

mod arguments;
mod completions;
mod connect;
mod examples;
mod flags;
#[cfg(test)]
mod flags_page;
mod group;
mod offsets;
mod remedies;
mod replay;
mod report;
mod scan;
mod secrets;
mod signals;
mod table;
mod text;
mod times;
mod ui;
mod verify;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgMatches, Parser, Subcommand};
use kreplay::error::Allowed;
use kreplay::{Client, Code, Config, Error, ErrorKind, Result, Risk};
use tokio::runtime::{Builder, Runtime};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use connect::ConnectFlags;
use flags::JobFlags;
use signals::Signals;
use ui::Ui;

const OUTPUT: &str = "Output";
const USAGE: &str = "kreplay [replay] --source <TOPIC> --destination <TOPIC> <SLICE> [OPTIONS]
       kreplay <COMMAND> [OPTIONS]";
/// A connection that takes longer than this is mentioned, so that the wait does not look like a hang.
const SILENT_WAIT: Duration = Duration::from_secs(2);

/// Replay a bounded slice of a Kafka topic exactly once, prove it, and rewind consumer groups safely.
#[derive(Parser)]
#[command(name = "kreplay", version, max_term_width = 100, override_usage = USAGE)]
#[command(before_help = examples::REPLAY, after_help = examples::EXIT_CODES)]
#[command(subcommand_negates_reqs = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    replay: JobFlags,

    #[command(flatten, next_help_heading = None)]
    connect: ConnectFlags,

    /// Go past these refusals, by their codes
    #[arg(value_parser = flags::one_of(Risk::ALL.map(|risk| (risk.code().as_str(), risk))))]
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
    /// Copy a bounded slice of a topic into another topic (the default)
    #[command(before_help = examples::REPLAY, after_help = examples::EXIT_CODES)]
    Replay(JobFlags),
    /// Read a slice and write nothing: find, count or list records
    #[command(before_help = examples::SCAN)]
    Scan(scan::Flags),
    /// Prove that a replay is complete, in order, and holds nothing twice
    #[command(before_help = examples::VERIFY)]
    Verify(JobFlags),
    /// Show a topic's watermarks and times, and the offset for a time
    Offsets(offsets::Flags),
    /// List, describe, reset and restore consumer groups
    Group(group::Flags),
    /// Print the completion script for a shell
    Completions(completions::Flags),
    /// Write the man pages into a directory
    Man(completions::ManFlags),
}

/// What every command is given.
struct Context {
    ui: Arc<Ui>,
    signals: Signals,
    connect: ConnectFlags,
    allow: Vec<Risk>,
    /// The command's flags as they were typed.
    typed: ArgMatches,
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
        self.connect_to(self.connect.config()?).await
    }

    async fn connect_to(&self, config: Config) -> Result<Client> {
        let brokers = config.brokers();
        let ui = self.ui.clone();
        let config = config.on_warning(move |warning| ui.warning(warning));
        let mut connecting = std::pin::pin!(self.signals.interruptible(Client::connect(config)));
        if let Ok(outcome) = tokio::time::timeout(SILENT_WAIT, &mut connecting).await {
            return outcome;
        }
        self.ui.status(format!("Still connecting to {}", brokers.join(", ")));
        connecting.await
    }

    fn allowed(&self) -> Allowed {
        Allowed(self.allow.iter().copied().collect())
    }

    /// Fails if output was lost. A reader that has seen enough is no failure; a full disk is.
    ///
    /// A command that writes to Kafka calls this between showing its plan and its first write.
    fn check_output(&self) -> Result<()> {
        let is_reader_gone = self.ui.stdout_failure().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe);
        if is_reader_gone { Ok(()) } else { self.ui.check_stdout() }
    }

    /// How a command ends whose only work is to print.
    fn after_printing(&self) -> Exit {
        let Err(error) = self.check_output() else { return Exit::Done };
        self.ui.error(&error);
        Exit::Ended(error.kind())
    }

    /// How a command ends that has written all that it should to Kafka. If its output was lost, `essentials` go to
    /// stderr, even with `-q`: what was done, and the command that goes on from there.
    fn after_writing(&self, essentials: &str) -> Exit {
        let Err(error) = self.check_output() else { return Exit::Done };
        let error = error.with_hint(essentials);
        self.ui.error(&error);
        Exit::EndedAfterWriting(error.kind())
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
            Exit::Ended(_) => 1,
        }
    }
}

/// The whole of the `kreplay` binary.
pub fn main() -> ExitCode {
    let (cli, typed) = match arguments::parse(&Vec::from_iter(std::env::args_os())) {
        Ok(parsed) => parsed,
        Err(error) if error.use_stderr() => {
            let wants_json = std::env::args_os().any(|word| word == "--json");
            Ui::new(wants_json, false).usage_error(&error.render().to_string());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    start_logging(cli.verbose);
    let ui = Arc::new(Ui::new(cli.json, cli.quiet));
    match runtime_for(&cli) {
        Ok(runtime) => {
            let code = runtime.block_on(run(cli, typed, ui));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            code.into()
        }
        Err(cause) => {
            ui.error(&Error::failed(Code::Internal, format!("cannot start: {cause}")));
            ExitCode::FAILURE
        }
    }
}

/// A replay is fastest with its sockets on the thread that decides what to send. Any command that lists records can
/// wait for hours on a pager, and its connections must be served meanwhile.
fn runtime_for(cli: &Cli) -> io::Result<Runtime> {
    let only_writes = match &cli.command {
        Some(Command::Replay(flags)) => !flags.dry_run,
        Some(_) => false,
        None => !cli.replay.dry_run,
    };
    let mut builder = if only_writes { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(1).enable_all().build()
}

async fn run(cli: Cli, typed: ArgMatches, ui: Arc<Ui>) -> u8 {
    let context = Context { signals: Signals::listen(ui.clone()), ui, connect: cli.connect, allow: cli.allow, typed };
    context.connect.warnings().for_each(|warning| context.ui.warning(&warning));
    let outcome = match cli.command.unwrap_or(Command::Replay(cli.replay)) {
        Command::Replay(flags) => replay::run(&context, flags).await,
        Command::Scan(flags) => scan::run(&context, flags).await,
        Command::Verify(flags) => verify::run(&context, flags).await,
        Command::Offsets(flags) => offsets::run(&context, flags).await,
        Command::Group(flags) => group::run(&context, flags).await,
        Command::Completions(flags) => completions::run(&context, flags),
        Command::Man(flags) => completions::write_man_pages(flags),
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
