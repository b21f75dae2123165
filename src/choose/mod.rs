//! What decides about one record: its id, the lists of ids, and the filter.
//!
//! Everything here is pure, but for reading the lists from their files.

mod causes;
mod filter;
mod id_set;
mod id_source;
mod list;
mod lookalikes;
mod undecided;

pub use causes::{added_text, likely_cause};
pub use filter::Filter;
pub use id_set::IdSet;
pub use id_source::IdSource;
pub use list::{ListFormat, MAX_ID_BYTES, list_line};
pub use lookalikes::{Forms, Lookalikes};
pub use undecided::Undecided;

/// An id, or another piece of a user's text, in quotes and short enough for a message.
pub fn shown(bytes: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 80;
    let bytes = bytes.as_ref();
    let (head, more) = if bytes.len() > SHOWN_BYTES { (&bytes[..SHOWN_BYTES], "...") } else { (bytes, "") };
    match str::from_utf8(bytes) {
        Ok(text) => format!("{:?}{more}", &text[..text.floor_char_boundary(SHOWN_BYTES)]),
        Err(_) => format!("\"{}\"{more}", head.escape_ascii()),
    }
}

/// Runs `test` on a record at partition 3, offset 0.
#[cfg(test)]
fn with_record<T>(
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: &[crate::record::Header<'_>],
    test: impl FnOnce(&crate::Record<'_>) -> T,
) -> T {
    let mut batch = crate::record::BatchBuilder::default();
    batch.push(1_777_384_980_000, key, value, headers);
    let mut record = batch.records().next_record().unwrap().unwrap();
    record.partition = 3;
    test(&record)
}

#[test]
fn may_be_shared_between_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    let filter = Filter::compile("offset == 0").unwrap();
    shared(&(IdSet::default(), IdSource::Key, ListFormat::Plain, Undecided::Because("")));
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| with_record(None, None, &[], |record| filter.matches(record))).join()
    });
    assert_eq!(outcome.unwrap(), Ok(true));
}
