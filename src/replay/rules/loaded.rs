//! The rules with their lists in memory, and their filter compiled.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::{IdList, IfOvertaken, IfRepeated, Rules};
use crate::choose::{Filter, IdForm, IdSet, IdSource, Identity, ListFormat};
use crate::decode::Decoder;
use crate::error::text;
use crate::registry::SchemaRegistry;
use crate::replay::caller::{Caller, Event};
use crate::replay::decoding::Decoding;
use crate::replay::pinned::{PinnedChoice, PinnedTopic};
use crate::{Client, Code, Error, Record, Remedy, Result, Warning, text_file};

pub type Predicate = Arc<dyn Fn(&Record<'_>) -> bool + Send + Sync>;

/// [`Rules`] with their lists read and their filter compiled. Clones share the lists.
#[derive(Clone, Default)]
pub struct LoadedRules {
    pub(in crate::replay) asked: Rules,
    pub(in crate::replay) skip_ids: Option<Arc<IdSet>>,
    /// When the newest file of the skip list was saved, in epoch milliseconds. `None` if a part of it is no file.
    pub(in crate::replay) skip_ids_saved_ms: Option<i64>,
    pub(in crate::replay) only_ids: Option<Arc<IdSet>>,
    pub(in crate::replay) filter: Option<Arc<Filter>>,
    pub(in crate::replay) predicate: Option<Predicate>,
    /// The choice of a saved plan, which takes the place of all other rules.
    pub(in crate::replay) pinned: Option<Arc<PinnedChoice>>,
    /// Set by [`Self::for_run`], as is `identity`.
    pub(in crate::replay) decoding: Decoding,
    pub(in crate::replay) identity: Option<Identity>,
    /// About doubtful lines in the lists. A run passes them on.
    pub(in crate::replay) warnings: Vec<Warning>,
}

impl std::fmt::Debug for LoadedRules {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("LoadedRules").finish_non_exhaustive()
    }
}

impl Rules {
    /// Reads the lists and compiles the filter. It needs no cluster, and does not block the runtime.
    pub async fn load(self) -> Result<LoadedRules> {
        self.validate()?;
        if self.files().next().is_none() {
            return self.load_now();
        }
        tokio::task::spawn_blocking(move || self.load_now()).await?
    }

    fn load_now(self) -> Result<LoadedRules> {
        let filter = self.filter.as_deref().map(|filter| Filter::compile(filter, &self.decode)).transpose()?;
        let format = match &self.ids_pattern {
            Some(pattern) => ListFormat::pattern(pattern, &self.id)?,
            None if !self.ids_columns.is_empty() => ListFormat::columns(&self.ids_columns, &self.id)?,
            None => ListFormat::Plain,
        };
        let forms = self.form_of_each_part();
        let mut warnings = Vec::new();
        let saved_times: Option<Vec<i64>> = self.skip_ids.iter().map(IdList::saved_ms).collect();
        let loaded = LoadedRules {
            skip_ids: read_lists(&self.skip_ids, &format, &forms, &mut warnings)?,
            skip_ids_saved_ms: saved_times.and_then(|times| times.into_iter().max()),
            only_ids: read_lists(&self.only_ids, &format, &forms, &mut warnings)?,
            filter: filter.map(Arc::new),
            warnings,
            asked: self,
            ..LoadedRules::default()
        };
        loaded.check_digest()?;
        Ok(loaded)
    }
}

fn read_lists(
    lists: &[IdList],
    format: &ListFormat,
    forms: &[IdForm],
    warnings: &mut Vec<Warning>,
) -> Result<Option<Arc<IdSet>>> {
    let mut set = IdSet::with_forms(forms);
    for list in lists {
        match list {
            IdList::File(path) => warnings.extend(set.load(path, format)?),
            IdList::Ids(ids) => ids.iter().try_for_each(|id| set.add(id))?,
        }
    }
    Ok((!lists.is_empty()).then(|| Arc::new(set)))
}

impl IdList {
    /// When its file was last written, in epoch milliseconds. Standard input and pipes have no such time.
    fn saved_ms(&self) -> Option<i64> {
        let Self::File(path) = self else { return None };
        let metadata = std::fs::metadata(path).ok().filter(|metadata| metadata.is_file() && path.as_os_str() != "-")?;
        Some(metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as i64)
    }
}

impl LoadedRules {
    /// Stands for the ids of the skip list and of the keep list, whatever their order, repeats and format.
    ///
    /// Users keep it in frozen commands, so the way that it is computed must never change.
    pub fn ids_digest(&self) -> u64 {
        let mut summary = Vec::new();
        for list in [&self.skip_ids, &self.only_ids] {
            // An empty keep list keeps nothing, and an absent one keeps everything.
            summary.push(u8::from(list.is_some()));
            summary.extend(list.as_ref().map_or(0, |ids| ids.digest()).to_le_bytes());
        }
        XxHash3_64::oneshot(&summary)
    }

    fn check_digest(&self) -> Result<()> {
        let Some(expected) = self.asked.ids_digest else { return Ok(()) };
        let found = self.ids_digest();
        if found == expected {
            return Ok(());
        }
        let files: Vec<_> = self.asked.files().map(text_file::name).collect();
        let lists = if files.is_empty() { "the lists".into() } else { files.join(" and ") };
        let message = format!(
            "the ids in {lists} are not those that this command was frozen with: their digest is {found:016x}, not {expected:016x}"
        );
        let hint = text![
            "give the original files or input again, or drop ",
            Remedy::IdsDigest,
            " to take the new list on purpose"
        ];
        Err(Error::refused(Code::OtherList, message).with_hint(hint))
    }

    pub(in crate::replay) fn check_clusters(&self, source: &Client, destination: Option<&Client>) -> Result<()> {
        self.pinned.as_ref().map_or(Ok(()), |pinned| pinned.check_clusters(source, destination))
    }

    /// What a saved plan says of a source topic, if these are the rules of one.
    pub(in crate::replay) fn pinned_in(&self, topic: &str) -> Option<&PinnedTopic> {
        self.pinned.as_ref()?.topics.get(topic)
    }

    /// Fails if other rules or topics were added to a saved plan, which would make it another plan.
    pub(in crate::replay) fn check_plan_is_unchanged<'a>(
        &self,
        mut topics: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let Some(pinned) = &self.pinned else { return Ok(()) };
        // A plan has these two of its own, for its edits.
        let of_plan = Rules { decode: self.asked.decode.clone(), undecided: self.asked.undecided, ..Rules::default() };
        if self.asked == of_plan && self.predicate.is_none() && topics.all(|topic| pinned.topics.contains_key(topic)) {
            return Ok(());
        }
        Err(Error::invalid(Code::Usage, "a saved plan has chosen its records, and takes no further rule or slice"))
    }

    /// The rules with all that they need to decode records. It reads the schema files, and asks `registry` nothing yet.
    pub(in crate::replay) fn for_run(&self, given: Option<&SchemaRegistry>, source: &Client) -> Result<Self> {
        let registry = given.cloned().map(Ok).or_else(|| source.config().schema_registry().transpose());
        let decoder = Arc::new(Decoder::new(&self.asked.decode, registry)?);
        let mut decoding = Decoding { decoder: decoder.clone(), ..Decoding::default() };
        for part in self.asked.id.iter().filter_map(|source| source.decoded_part(&decoder)) {
            decoding.purpose.add(&part);
        }
        self.filter.iter().for_each(|filter| filter.add_schema_use(&mut decoding.purpose));
        let id = &self.asked.id;
        let identity = (!id.is_empty()).then(|| Identity::new(id, &self.asked.form_of_each_part(), decoder));
        Ok(Self { decoding, identity, ..self.clone() })
    }

    pub(in crate::replay) fn check_has_letters_if_read(&self) -> Result<()> {
        let are_read =
            self.filter.as_ref().is_some_and(|filter| filter.reads_letters()) || self.decoding.edits.read_letters();
        if are_read && self.decoding.redrive.is_none() {
            let message = text!["the variables origin, cause and redrives exist only in ", Remedy::Redrive];
            return Err(
                Error::invalid(Code::Filter, message).with_hint("a JSON field is value.NAME, and text needs quotes")
            );
        }
        Ok(())
    }

    /// Takes `other`'s lists and filter in place of these.
    pub(in crate::replay) fn replace_with(&mut self, other: Self) {
        *self = Self { predicate: self.predicate.take(), pinned: self.pinned.take(), ..other };
    }

    pub(in crate::replay) fn pass_on_warnings(&self, caller: &Caller) {
        self.warnings.iter().for_each(|warning| caller.tell(Event::Warning(warning.clone())));
    }

    /// Whether they can leave any record out.
    pub(in crate::replay) fn can_leave_out(&self) -> bool {
        self.asked.has_lists() || self.filter.is_some() || self.predicate.is_some() || self.pinned.is_some()
    }

    /// Whether the slice has to be read before anything is written.
    pub(in crate::replay) fn need_survey(&self) -> bool {
        self.can_leave_out() || self.asked.expect.is_some() || self.decoding.changes_records()
    }

    /// Whether they come from a frozen job, whose choice has been checked before.
    pub(in crate::replay) fn are_frozen(&self) -> bool {
        self.asked.ids_digest.is_some() || self.pinned.is_some()
    }

    /// Whether chosen records that share an id are looked for. No two records share an offset.
    pub(in crate::replay) fn look_for_repeats(&self) -> bool {
        self.skip_ids.is_some()
            && self.asked.repeated != IfRepeated::All
            && !matches!(self.asked.id[..], [IdSource::Offset | IdSource::OwnOffset])
    }

    /// Whether overtaken records are looked for. Where the key is the id there are none, since the records of a key
    /// are then all processed or all missed.
    pub(in crate::replay) fn look_for_overtaken(&self) -> bool {
        self.asked.has_lists() && self.asked.overtaken != IfOvertaken::Ignore && self.asked.id != [IdSource::Key]
    }

    /// Whether a record that was chosen can still be left out, for what a later record shows.
    pub(in crate::replay) fn decide_late(&self) -> bool {
        (self.look_for_overtaken() && self.asked.overtaken == IfOvertaken::Skip)
            || (self.look_for_repeats() && self.asked.repeated == IfRepeated::First)
    }

    pub(in crate::replay) fn id_of<'a>(&self, record: &Record<'_>, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        self.identity.as_ref()?.extract(record, scratch).ok()
    }

    pub(in crate::replay) fn skip_list_has(&self, record: &Record<'_>) -> bool {
        let Some(list) = &self.skip_ids else { return false };
        self.id_of(record, &mut Vec::new()).is_some_and(|id| list.index_of(id).is_some())
    }
}
