//! Keeps `docs/flags.md` equal to the definitions of the flags. `UPDATE_DOCS=1 scripts/test flags_page` rewrites it.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

const OPENING: &str = "\
# Commands and flags

This page is made from the same definitions as `--help`. With no command, kreplay runs `replay`.
[Reference](reference.md) has the forms of times, the exit codes and the JSON.
";

fn row(flag: &Arg) -> String {
    let aliases = flag.get_visible_aliases().into_iter().flatten();
    let longs = flag.get_long().into_iter().chain(aliases).map(|long| format!("--{long}"));
    let mut names: Vec<_> = longs.chain(flag.get_short().map(|short| format!("-{short}"))).collect();
    let mut meaning = flag.get_help().expect("every flag has its help").to_string();
    if flag.get_action().takes_values() {
        let value = flag.get_value_names().map_or(flag.get_id().as_str().to_uppercase(), |names| names[0].to_string());
        match names.first_mut() {
            Some(name) => *name += &format!(" {value}"),
            None => names.push(value),
        }
        let choices: Vec<_> =
            flag.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        if !choices.is_empty() {
            meaning += &format!(": {}", choices.join(", "));
        }
        meaning.extend(flag.get_default_values().iter().map(|default| format!(" [default: {}]", default.display())));
    }
    format!("| `{}` | {} |\n", names.join("`, `"), meaning.replace('|', "\\|"))
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let mut flags: Vec<_> = flags.filter(|flag| !flag.is_hide_set()).collect();
    flags.sort_by_key(|flag| (!flag.is_positional(), flag.get_help_heading().is_some()));
    let rows: String = flags.into_iter().map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Flag | Meaning |\n|---|---|\n{rows}") }
}

/// `tables` has each earlier command's table, so that a command with all of another's flags can point to it.
fn describe(page: &mut String, name: &str, command: &Command, tables: &mut Vec<(String, String)>) {
    for command in command.get_subcommands() {
        let name = format!("{name} {}", command.get_name());
        let flags = table(command.get_arguments());
        write!(page, "\n## `{name}`\n\n{}.\n", command.get_about().expect("every command has its help")).unwrap();
        let is_included =
            |earlier: &str| earlier.lines().count() > 10 && earlier.lines().all(|row| flags.contains(row));
        match tables.iter().find(|(_, earlier)| is_included(earlier)) {
            Some((other, earlier)) => {
                let more = table(command.get_arguments().filter(|flag| !earlier.contains(&row(flag))));
                write!(page, "\nIt takes the flags of `{other}`, and:\n{more}").unwrap();
            }
            None => *page += &flags,
        }
        tables.push((name.clone(), flags));
        describe(page, &name, command, tables);
    }
}

#[test]
fn the_page_lists_every_command_and_flag() {
    let root = super::Cli::command();
    let mut page =
        format!("{OPENING}\n## Every command\n{}", table(root.get_arguments().filter(|flag| flag.is_global_set())));
    describe(&mut page, "kreplay", &root, &mut Vec::new());
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run: UPDATE_DOCS=1 scripts/test flags_page");
}
