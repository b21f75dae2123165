//! Where in a file the ids are.

use regex::Regex;

use crate::choose::{IdSource, shown};
use crate::{Code, Error, Result};

#[derive(Clone, Debug)]
pub enum ListFormat {
    /// An id on each line.
    Plain,
    /// Columns of a table, or fields of JSON Lines: the id's, or the partition's and then the offset's.
    Columns(Vec<String>),
    /// The matches in a log.
    Pattern(Pattern),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub(super) regex: Regex,
    /// Whether two groups of one match are a partition and an offset.
    pub(super) finds_offsets: bool,
}

impl ListFormat {
    pub fn columns(names: &[String], id: &IdSource) -> Result<Self> {
        let is_about = |name: &str, word: &str| name.to_lowercase().contains(word);
        let problem = match names {
            [_] => return Ok(Self::Columns(names.into())),
            [first, second] if is_offset(id) => {
                let seems_swapped = (is_about(first, "offset") && !is_about(second, "offset"))
                    || (is_about(second, "part") && !is_about(first, "part"));
                if first != second && !seems_swapped {
                    return Ok(Self::Columns(names.into()));
                }
                format!("{} and {} do not seem to be the partition and then the offset", shown(first), shown(second))
            }
            _ => format!("--ids-column is given {} times, and an id is in one column", names.len()),
        };
        Err(Error::invalid(Code::Usage, problem)
            .with_hint("only --id offset takes two, in this order: --ids-column PARTITION --ids-column OFFSET"))
    }

    pub fn pattern(text: &str, id: &IdSource) -> Result<Self> {
        let invalid =
            |problem: &str| Error::invalid(Code::IdsPattern, format!("the pattern {} {problem}", shown(text)));
        let regex = Regex::new(text).map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(&format!("is not a regular expression: {cause}"))
        })?;
        let groups = regex.captures_len() - 1;
        if groups == 0 {
            return Err(
                invalid("has no capture group").with_hint(r"put parentheses around the id, as in 'processed id=(\S+)'")
            );
        }
        let pattern = Pattern { regex, finds_offsets: is_offset(id) && groups > 1 };
        if pattern.finds_offsets && pattern.named_groups().is_none() && mentions_offset_first(text) {
            return Err(invalid("seems to take the offset before the partition")
                .with_hint(r"name the groups, as in 'offset=(?<offset>\d+) partition=(?<partition>\d+)'"));
        }
        Ok(Self::Pattern(pattern))
    }
}

impl Pattern {
    /// The numbers of the groups named `partition` and `offset`.
    pub(super) fn named_groups(&self) -> Option<[usize; 2]> {
        let number = |name| self.regex.capture_names().position(|group| group == Some(name));
        Some([number("partition")?, number("offset")?])
    }
}

/// Whether the id is `PARTITION:OFFSET`, and so not something that the record holds as one value.
fn is_offset(id: &IdSource) -> bool {
    !matches!(id, IdSource::Key | IdSource::Header(_) | IdSource::Value(_))
}

fn mentions_offset_first(pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    pattern.rfind("offset").zip(pattern.find("part")).is_some_and(|(offset, partition)| offset < partition)
}
