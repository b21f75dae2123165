//! The lines that tools print around their rows.
//!
//! A group may be named like any of these, so they are looked for only in lines that are not rows.

use std::sync::LazyLock;

use regex::Regex;

pub enum Remark {
    /// It says nothing about offsets.
    Note,
    /// The tool warned of something, which the operator should see.
    Warning,
    /// The tool failed, so rows may be missing.
    Failure,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A spreadsheet may have put the line in quotes, or empty cells around it.
fn unwrapped(line: &str) -> &str {
    line.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '"' | ',' | ';' | '\u{feff}'))
}

pub fn remark(line: &str) -> Option<Remark> {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x)^(
                (?i:sep)=.?                                             # Excel's note of the separator
                | ```[a-z]*                                             # The fence of a snippet from a ticket
                | Consumer\ group\ '.*'\ has\ no\ active\ members\.     # kafka-consumer-groups --describe
                | (COORDINATOR(-NODE|-PARTITION)?|STATE|BALANCER|MEMBERS|TOTAL-LAG) ([\s,;"]+[A-Za-z0-9_/-]+)?  # rpk
            )$"#,
        )
    });
    static WARNING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^((?i:warn|warning):|SLF4J|\[.*\] WARN )"));
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^((?i:error):|ERROR\s|\[.*\] ERROR )"));

    let line = unwrapped(line);
    let kinds = [(&NOTE, Remark::Note), (&WARNING, Remark::Warning), (&FAILURE, Remark::Failure)];
    kinds.into_iter().find(|(pattern, _)| pattern.is_match(line)).map(|(_, remark)| remark)
}

/// The group that a line above a table names, as rpk's `GROUP  audit` does.
pub fn group_heading(line: &str) -> Option<&str> {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(GROUP"?[\s,;]|(?i:(consumer[ _-]?)?group([ ._-]?(id|name))?)"?\s*[:=,;\t])"#));
    let line = unwrapped(line);
    LABEL.find(line).map(|label| unwrapped(&line[label.end()..]))
}
