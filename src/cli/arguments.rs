//! From the words of the command line to a [`Cli`]. It does not matter where a global flag stands.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};

use super::{Cli, examples, secrets};

/// `words` begins with the program's name.
pub fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&matches_of(words)?)
}

fn matches_of(words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let declared = Cli::command();
    let mut command = declared.clone().mut_args(allow_repeats);
    if words.iter().skip(1).all(|word| word == "-h") {
        command = command.help_template(examples::OVERVIEW);
    }
    let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    if let Some(message) = secrets::property_without_flag(&texts) {
        return Err(command.error(ErrorKind::UnknownArgument, message));
    }
    let matches = command.try_get_matches_from_mut(commands_first(&declared, words));
    let matches = matches.map_err(|error| secrets::hide_in(error, &texts, &mut command))?;
    if let Some(message) = contradiction(&declared, &matches).or_else(|| misplaced_flag(&command, &matches)) {
        return Err(command.error(ErrorKind::ArgumentConflict, message));
    }
    Ok(matches)
}

/// Moves the names of the commands ahead of the global flags that precede them.
///
/// Otherwise, of a flag that stands on both sides of a command's name, clap would keep only the later values.
fn commands_first(root: &Command, words: &[OsString]) -> Vec<OsString> {
    let (program, mut rest) = words.split_at(words.len().min(1));
    let mut names = program.to_vec();
    let mut flags = Vec::new();
    let mut command = root;
    while let Some(word) = rest.first() {
        if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
            names.push(word.clone());
            rest = &rest[1..];
        } else if let Some(length) = words_in_global_flag(root, &word.to_string_lossy()) {
            let (flag, behind) = rest.split_at(length.min(rest.len()));
            flags.extend_from_slice(flag);
            rest = behind;
        } else {
            break;
        }
    }
    [&names, &flags, rest].concat()
}

/// How many words a global flag takes up: two if its value is the next word. `word` may be several short flags.
fn words_in_global_flag(root: &Command, word: &str) -> Option<usize> {
    let globals = || root.get_arguments().filter(|flag| flag.is_global_set());
    if let Some(long) = word.strip_prefix("--") {
        let name = long.split('=').next()?;
        let flag = globals().find(|flag| flag.get_long_and_visible_aliases().is_some_and(|all| all.contains(&name)))?;
        return Some(if flag.get_action().takes_values() && !long.contains('=') { 2 } else { 1 });
    }
    let mut letters = word.strip_prefix('-').filter(|letters| !letters.is_empty())?.chars();
    while let Some(letter) = letters.next() {
        if globals().find(|flag| flag.get_short() == Some(letter))?.get_action().takes_values() {
            return Some(if letters.as_str().is_empty() { 2 } else { 1 });
        }
    }
    Some(1)
}

/// A shell alias and a pasted command may both give a global flag. That is sound unless it is a [`contradiction`].
fn allow_repeats(flag: Arg) -> Arg {
    let id = flag.get_id().clone();
    match flag.get_action() {
        ArgAction::Set if flag.is_global_set() => flag.action(ArgAction::Append),
        ArgAction::SetTrue if flag.is_global_set() => flag.overrides_with(id),
        _ => flag,
    }
}

/// The complaint about a global flag that takes one value, and was given different ones.
fn contradiction(declared: &Command, matches: &ArgMatches) -> Option<String> {
    let has_one_value = |flag: &&Arg| flag.is_global_set() && matches!(flag.get_action(), ArgAction::Set);
    let differs = |flag: &&Arg| {
        let mut values = matches.get_raw(flag.get_id().as_str()).into_iter().flatten();
        let first = values.next();
        values.any(|value| Some(value) != first)
    };
    let flag = declared.get_arguments().filter(has_one_value).find(differs)?;
    let name = flag.get_long().unwrap_or(flag.get_id().as_str());
    Some(format!("'--{name}' is given more than once, with different values; keep one"))
}

/// clap would silently drop a flag of the default command that stands ahead of another command, even `--dry-run`.
fn misplaced_flag(command: &Command, matches: &ArgMatches) -> Option<String> {
    let name = matches.subcommand_name()?;
    let is_typed = |flag: &&Arg| {
        let id = flag.get_id().as_str();
        matches.try_contains_id(id).is_ok() && matches.value_source(id) == Some(ValueSource::CommandLine)
    };
    let flag = command.get_arguments().filter(|flag| !flag.is_global_set()).find(is_typed)?;
    Some(format!("'{flag}' stands before the command '{name}'; put the command first"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use kreplay::Risk;

    fn parsed(line: &str) -> Result<(Cli, ArgMatches), String> {
        let words: Vec<_> = ["kreplay"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
        let matches = matches_of(&words).map_err(|error| error.render().to_string())?;
        let of_command = matches.subcommand().map_or(&matches, |(_, typed)| typed);
        Ok((Cli::from_arg_matches(&matches).unwrap(), of_command.clone()))
    }

    #[test]
    fn a_repeatable_flag_keeps_its_values_from_every_side_in_order() {
        let line = "--allow skip -vXa=1 group -X b=2 -v --allow=gaps reset g --to-end -Xc=3 --allow new-group -v";
        let (cli, typed) = parsed(line).unwrap();
        assert_eq!(cli.allow, [Risk::Skip, Risk::Gaps, Risk::NewGroup]);
        assert_eq!(cli.verbose, 3);
        assert_eq!(Vec::from_iter(typed.get_raw("properties").unwrap()), ["a=1", "b=2", "c=3"]);
    }

    #[test]
    fn a_value_is_not_taken_for_a_command() {
        let (_, typed) = parsed("--config group -b scan offsets replay").unwrap();
        for (id, value) in [("config", "group"), ("brokers", "scan"), ("topic", "replay")] {
            assert_eq!(Vec::from_iter(typed.get_raw(id).unwrap()), [value]);
        }
    }

    #[test]
    fn a_single_value_may_be_repeated() {
        assert!(parsed("--json -b a group list --bootstrap-server a --json").unwrap().0.json);
    }
}
