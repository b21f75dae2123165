//! Record batches (message format 2) and their compression, as pure functions over bytes.
//!
//! Nothing here builds an owned record: a [`Record`] borrows from its batch, and [`BatchBuilder::splice`] copies its
//! bytes straight into the next one. That is several times as fast as `kafka-protocol`'s record codec, which also drops
//! repeated header names, misreads LogAppendTime and sizes allocations by counts from the wire.

mod batch;
mod builder;
mod compression;
mod dead_letter;
mod kept;
pub(crate) mod prefetch;
mod subset;
mod varint;
mod view;

pub use batch::{BATCH_HEADER_BYTES, Batch, Framed, Producer, frame};
pub use builder::{BatchBuilder, ExtraHeaders, MAX_RUN, Replacement, Run, SealedBatch};
use compression::Frame;
pub use compression::{Codecs, Compression, Hints, MAX_BATCH_BYTES};
pub use dead_letter::{DeadLetter, LetterRoute};
pub use kept::KeptRecord;
pub use view::{Header, Record, Records};

use crate::{Code, Error};

/// Why bytes are not a batch that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Corrupt(&'static str),
    OldFormat { magic: u8 },
    TooLarge,
}

impl From<Unreadable> for Error {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Corrupt(what) => Error::failed(Code::Corrupt, format!("a record batch is damaged: {what}"))
                .with_hint("check the partition with kafka-dump-log, and take the ranges on either side of the batch"),
            Unreadable::OldFormat { magic } => Error::failed(
                Code::OldFormat,
                format!("the records are in message format {magic}, from before Kafka 0.11, which has no headers"),
            )
            .with_hint("only message format 2 can be read: start at a later offset"),
            Unreadable::TooLarge => Error::failed(
                Code::BatchTooLarge,
                format!("a record batch is over the limit of {} MiB, stored or unpacked", MAX_BATCH_BYTES >> 20),
            ),
        }
    }
}
