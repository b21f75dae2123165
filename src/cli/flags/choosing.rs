//! The flags that choose records within a slice.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::{one_of, parse_span};
use crate::choose::{Filter, IdSet, IdSource, ListFormat};
use crate::replay::Observer;
use crate::replay::survey::{IfOvertaken, IfUndecided, Selection};
use crate::{Error, Result};

const HEADING: &str = "Choosing records";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = HEADING, group = clap::ArgGroup::new("lists").multiple(true))]
pub struct ChoosingFlags {
    /// What identifies a record: key, offset, header:NAME or value:PATH (dotted, into JSON)
    #[arg(long, value_name = "ID")]
    id: Option<IdSource>,

    /// Leave out the ids in this file; `-` is stdin. Repeatable
    #[arg(long, value_name = "FILE", group = "lists")]
    skip_ids: Vec<String>,

    /// Keep only the ids in this file; `-` is stdin. Repeatable
    #[arg(long, value_name = "FILE", group = "lists")]
    only_ids: Vec<String>,

    /// The files are CSV, TSV or JSON Lines; take this column or field
    #[arg(long, value_name = "NAME", requires = "lists")]
    ids_column: Option<String>,

    /// The files are logs; take the first capture group of each match
    #[arg(long, value_name = "REGEX", requires = "lists", conflicts_with = "ids_column")]
    ids_pattern: Option<String>,

    /// Keep records for which this CEL holds, over key, value, text, headers, partition, offset, timestamp
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// For a record that lacks the id, or on which the filter fails
    #[arg(
        long, value_name = "POLICY", default_value = "refuse",
        value_parser = one_of([("refuse", IfUndecided::Refuse), ("skip", IfUndecided::Skip), ("keep", IfUndecided::Keep)]),
    )]
    undecided: IfUndecided,

    /// For a chosen record whose key has a later record that was processed
    #[arg(
        long, value_name = "POLICY", default_value = "warn",
        value_parser = one_of([
            ("warn", IfOvertaken::Warn),
            ("refuse", IfOvertaken::Refuse),
            ("skip", IfOvertaken::Skip),
            ("ignore", IfOvertaken::Ignore),
        ]),
    )]
    overtaken: IfOvertaken,

    /// How many records should be chosen: N or MIN-MAX
    #[arg(long, value_name = "COUNT", value_parser = parse_expected)]
    expect: Option<RangeInclusive<u64>>,
}

impl ChoosingFlags {
    pub fn has_lists(&self) -> bool {
        self.files().next().is_some()
    }

    fn files(&self) -> impl Iterator<Item = &String> {
        self.skip_ids.iter().chain(&self.only_ids)
    }

    /// Reads the lists on a thread of their own, so that a signal is heard while stdin is silent.
    pub async fn selection(&self, observer: &Observer) -> Result<Selection> {
        if !self.has_lists() {
            return self.resolve(observer);
        }
        let (flags, observer) = (self.clone(), observer.clone());
        let reading = tokio::task::spawn_blocking(move || flags.resolve(&observer));
        reading.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
    }

    fn resolve(&self, observer: &Observer) -> Result<Selection> {
        self.validate()?;
        let filter = self.filter.as_deref().map(Filter::compile).transpose()?.map(Arc::new);
        let format = match (&self.ids_column, &self.ids_pattern) {
            (Some(column), _) => ListFormat::Column(column.clone()),
            (_, Some(pattern)) => ListFormat::pattern(pattern)?,
            _ => ListFormat::Plain,
        };
        let load = |files: &[String]| -> Result<_> {
            let mut ids = IdSet::default();
            for file in files {
                ids.load(Path::new(file), &format)?.into_iter().for_each(|warning| observer.pass_on(warning));
            }
            Ok((!files.is_empty()).then(|| Arc::new(ids)))
        };
        Ok(Selection {
            id: self.id.clone(),
            skip_ids: load(&self.skip_ids)?,
            only_ids: load(&self.only_ids)?,
            filter,
            predicate: None,
            undecided: self.undecided,
            overtaken: self.overtaken,
            expect: self.expect.clone(),
        })
    }

    fn validate(&self) -> Result<()> {
        if self.has_lists() && self.id.is_none() {
            return Err(Error::invalid("usage", "a list of ids needs --id, which says what identifies a record")
                .with_hint(
                    "give --id value:PATH, header:NAME, offset or key; a key often names a customer, not an event",
                ));
        }
        if self.files().filter(|file| *file == "-").count() > 1 {
            return Err(
                Error::invalid("usage", "stdin can be read as one list only").with_hint("put the other in a file")
            );
        }
        if !self.has_lists() && matches!(self.overtaken, IfOvertaken::Refuse | IfOvertaken::Skip) {
            return Err(Error::invalid("usage", "--overtaken needs a list, which shows what was processed")
                .with_hint("add --skip-ids or --only-ids"));
        }
        Ok(())
    }
}

fn parse_expected(text: &str) -> Result<RangeInclusive<u64>, String> {
    parse_span(text).ok_or("write a count as 120, or a span as 100-150".into())
}
