//! All that changes a record's content on its way: the job's edits, and then the ids of its schemas.

use std::cell::Cell;
use std::sync::Arc;

use super::mending::{Change, Edits, MendingBuffers, PlainEdit, Soundness};
use super::schema_ids::{SchemaIdBuffers, SchemaIdMap};
use crate::Record;
use crate::choose::Undecided;
use crate::decode::{Decoder, Side};

/// For the records of one source topic.
pub struct Rewriter {
    pub edits: Arc<Edits>,
    pub decoder: Arc<Decoder>,
    pub schema_ids: Option<SchemaIdMap>,
}

#[derive(Default)]
struct Buffers {
    mending: MendingBuffers,
    /// For the key, and for the value.
    schema_ids: [SchemaIdBuffers; 2],
}

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

impl Rewriter {
    /// Shows `take` the record as it will be written, and the first reason why a change could not be made.
    ///
    /// If an edit fails, the record gets none of them. It still gets the destination's schema ids.
    pub fn rewrite<T>(&self, source: &Record<'_>, take: impl FnOnce(&Record<'_>, Option<Undecided>) -> T) -> T {
        self.rewrite_as(Soundness::Unknown, source, take)
    }

    /// The only change that it makes, if that is a plain edit.
    #[inline]
    pub fn plain_edit(&self) -> Option<PlainEdit<'_>> {
        self.edits.plain(&self.decoder).filter(|_| self.schema_ids.is_none())
    }

    /// Whether the copy would have a key, and the first reason why a change could not be made.
    pub fn check(&self, source: &Record<'_>) -> (bool, Option<Undecided>) {
        if self.schema_ids.is_some() {
            return self.rewrite(source, |copy, failure| (copy.key().is_some(), failure));
        }
        let mut buffers = BUFFERS.take().unwrap_or_default();
        let has_key = self.edits.check(source, &self.decoder, &mut buffers.mending);
        BUFFERS.set(Some(buffers));
        has_key.map_or_else(|reason| (source.key().is_some(), Some(reason)), |has_key| (has_key, None))
    }

    /// As [`Self::rewrite`], for a caller that may know the edits to succeed.
    #[inline(always)]
    pub fn rewrite_as<T>(
        &self,
        soundness: Soundness,
        source: &Record<'_>,
        take: impl FnOnce(&Record<'_>, Option<Undecided>) -> T,
    ) -> T {
        let mut buffers = BUFFERS.take().unwrap_or_default();
        let mut failure = None;
        let mut copy = *source;
        match self.edits.apply(source, soundness, &self.decoder, &mut buffers.mending) {
            Ok(mended) => copy = mended,
            Err(reason) => failure = Some(reason),
        }
        if let Some(schema_ids) = &self.schema_ids {
            for (side, buffers) in Side::BOTH.into_iter().zip(&mut buffers.schema_ids) {
                match schema_ids.apply(&copy, side, &self.decoder, buffers) {
                    Ok(rewritten) => copy = rewritten,
                    Err(reason) => failure = failure.or(Some(reason)),
                }
            }
        }
        let taken = take(&copy, failure);
        BUFFERS.set(Some(buffers));
        taken
    }

    /// Shows `take` the mended record, still with the source's schema ids so that it can be decoded, and its changes.
    pub fn explain<T>(&self, source: &Record<'_>, take: impl FnOnce(&Record<'_>, &[Change]) -> T) -> T {
        let mut buffers = MendingBuffers::default();
        let mended = self.edits.apply(source, Soundness::Unknown, &self.decoder, &mut buffers).unwrap_or(*source);
        take(&mended, &self.edits.changes(source, &mended, &self.decoder))
    }
}
