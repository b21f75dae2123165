//! The flags that choose records within a slice.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use kreplay::choose::{Filter, IdSet, IdSource, ListFormat};
use kreplay::replay::Observer;
use kreplay::replay::survey::{IfOvertaken, IfRepeated, IfUndecided, Selection};
use kreplay::{Code, Error, Result, text_file};
use twox_hash::XxHash3_64;

use super::{one_of, parse_span};

const HEADING: &str = "Choosing records";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = HEADING, group = clap::ArgGroup::new("lists").multiple(true))]
pub struct ChoosingFlags {
    /// What identifies a record: key, offset, header:NAME or value:PATH (dotted, into JSON); for replayed records, original-offset or own-offset
    #[arg(long, value_name = "ID")]
    id: Option<IdSource>,

    /// Leave out the ids in this file; `-` is stdin. Repeatable
    #[arg(long, value_name = "FILE", group = "lists")]
    skip_ids: Vec<String>,

    /// Keep only the ids in this file; `-` is stdin. Repeatable
    #[arg(long, value_name = "FILE", group = "lists")]
    only_ids: Vec<String>,

    /// The files are CSV, TSV or JSON Lines; take this column or field. With --id offset, give two: partition, offset
    #[arg(long, value_name = "NAME", requires = "lists")]
    ids_column: Vec<String>,

    /// The files are logs; take the first capture group of each match. With --id offset, two: partition, offset
    #[arg(long, value_name = "REGEX", requires = "lists", conflicts_with = "ids_column")]
    ids_pattern: Option<String>,

    /// Refuse unless the lists hold the ids that have this digest. The frozen command carries it
    #[arg(long, value_name = "HEX", requires = "lists")]
    ids_digest: Option<IdsDigest>,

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
        long, value_name = "POLICY", default_value = "refuse",
        value_parser = one_of([
            ("warn", IfOvertaken::Warn),
            ("refuse", IfOvertaken::Refuse),
            ("skip", IfOvertaken::Skip),
            ("ignore", IfOvertaken::Ignore),
        ]),
    )]
    overtaken: IfOvertaken,

    /// For chosen records that share an id, with a skip list; `first` takes them for one event and keeps the earliest
    #[arg(
        long, value_name = "POLICY", default_value = "refuse", requires = "skip_ids",
        value_parser = one_of([("refuse", IfRepeated::Refuse), ("first", IfRepeated::First), ("all", IfRepeated::All)]),
    )]
    repeated: IfRepeated,

    /// How many records should be chosen: N or MIN-MAX
    #[arg(long, value_name = "COUNT", value_parser = parse_expected)]
    expect: Option<RangeInclusive<u64>>,
}

impl ChoosingFlags {
    pub fn has_lists(&self) -> bool {
        self.files().next().is_some()
    }

    pub fn is_pinned(&self) -> bool {
        self.ids_digest.is_some()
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
        let format = match (&self.id, &self.ids_pattern) {
            (Some(id), Some(pattern)) => ListFormat::pattern(pattern, id)?,
            (Some(id), None) if !self.ids_column.is_empty() => ListFormat::columns(&self.ids_column, id)?,
            _ => ListFormat::Plain,
        };
        let load = |files: &[String]| -> Result<_> {
            let mut ids = IdSet::default();
            for file in files {
                ids.load(Path::new(file), &format)?.into_iter().for_each(|warning| observer.pass_on(warning));
            }
            Ok((!files.is_empty()).then(|| Arc::new(ids)))
        };
        let selection = Selection {
            id: self.id.clone(),
            skip_ids: load(&self.skip_ids)?,
            skip_ids_saved_ms: self
                .skip_ids
                .iter()
                .map(|file| saved_ms(file))
                .max_by_key(|saved| saved.unwrap_or(i64::MAX))
                .flatten(),
            only_ids: load(&self.only_ids)?,
            filter,
            predicate: None,
            undecided: self.undecided,
            overtaken: self.overtaken,
            repeated: self.repeated,
            expect: self.expect.clone(),
        };
        self.check_digest(&selection)?;
        Ok(selection)
    }

    fn check_digest(&self, selection: &Selection) -> Result<()> {
        let Some(expected) = self.ids_digest else { return Ok(()) };
        let found = IdsDigest::of(selection);
        if found == expected {
            return Ok(());
        }
        let files: Vec<_> = self.files().map(|file| text_file::name(Path::new(file))).collect();
        let message = format!(
            "the ids in {} are not those that this command was frozen with: their digest is {found}, not {expected}",
            files.join(" and ")
        );
        Err(Error::refused(Code::OtherList, message)
            .with_hint("give the original files or input again, or drop --ids-digest to take the new list on purpose"))
    }

    fn validate(&self) -> Result<()> {
        if self.has_lists() && self.id.is_none() {
            return Err(Error::invalid(Code::Usage, "a list of ids needs --id, which says what identifies a record")
                .with_hint(
                    "give --id value:PATH, header:NAME, offset or key; a key often names a customer, not an event",
                ));
        }
        if self.files().filter(|file| *file == "-").count() > 1 {
            return Err(
                Error::invalid(Code::Usage, "stdin can be read as one list only").with_hint("put the other in a file")
            );
        }
        if !self.has_lists() && self.overtaken == IfOvertaken::Skip {
            return Err(Error::invalid(Code::Usage, "--overtaken needs a list, which shows what was processed")
                .with_hint("add --skip-ids or --only-ids"));
        }
        Ok(())
    }
}

/// Stands for the ids of the skip list and of the keep list, whatever their order, repeats and format.
///
/// Users keep it in frozen commands, so the way that it is computed must never change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct IdsDigest(u64);

impl IdsDigest {
    pub fn of(selection: &Selection) -> Self {
        let mut summary = Vec::new();
        for list in [&selection.skip_ids, &selection.only_ids] {
            // An empty keep list keeps nothing, and an absent one keeps everything.
            summary.push(u8::from(list.is_some()));
            summary.extend(list.as_ref().map_or(0, |ids| ids.digest()).to_le_bytes());
        }
        Self(XxHash3_64::oneshot(&summary))
    }
}

impl fmt::Display for IdsDigest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for IdsDigest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digest = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        digest.map(Self).ok_or("copy all 16 hexadecimal digits from the frozen command")
    }
}

/// When a file was last written, in epoch milliseconds. Stdin and pipes have no such time.
fn saved_ms(file: &str) -> Option<i64> {
    let metadata = std::fs::metadata(file).ok().filter(|metadata| metadata.is_file() && file != "-")?;
    Some(metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as i64)
}

fn parse_expected(text: &str) -> Result<RangeInclusive<u64>, String> {
    parse_span(text).ok_or("write a count as 120, or a span as 100-150".into())
}

#[test]
fn the_digest_never_changes_and_tells_lists_apart() {
    let list = |ids: &str| {
        let mut set = IdSet::default();
        for id in ids.split_whitespace() {
            set.insert(id.as_bytes()).unwrap();
        }
        Arc::new(set)
    };
    let digest = |skip: Option<&str>, keep: Option<&str>| {
        IdsDigest::of(&Selection { skip_ids: skip.map(list), only_ids: keep.map(list), ..Selection::default() })
            .to_string()
    };
    assert_eq!(digest(Some("pay-1 pay-2"), Some("café")), "d68ca1314a6d9de5");
    assert_eq!(digest(Some("b a b"), None), digest(Some("a b"), None));
    let different = [
        digest(Some("a b"), None),
        digest(Some("ab"), None),
        digest(Some("a"), None),
        digest(None, Some("a b")),
        digest(Some("a"), Some("b")),
        digest(Some("b"), Some("a")),
        digest(Some("a b"), Some("")),
    ];
    assert_eq!(std::collections::HashSet::from(different).len(), 7);
}
