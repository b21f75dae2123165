//! What decides about one record: its id, the lists of ids, and the filter.
//!
//! Nothing here knows of a cluster. The only I/O is reading the lists from their files.

mod causes;
mod filter;
mod hash_filter;
pub(crate) mod headers;
mod id_form;
mod id_set;
mod id_source;
mod identity;
mod index_table;
mod list;
mod lookalikes;
mod packed_ids;
mod plain_id;
mod undecided;

pub use causes::{added_text, likely_cause};
pub use filter::Filter;
pub use hash_filter::HashFilter;
pub use id_form::IdForm;
pub use id_set::IdSet;
pub use id_source::IdSource;
pub use identity::Identity;
pub use list::{ListFormat, MAX_ID_BYTES, list_line};
pub use lookalikes::{Forms, Lookalikes};
pub use plain_id::PlainId;
pub use undecided::Undecided;

/// An id, or another piece of a user's text, in quotes and short enough for a message.
pub fn shown(bytes: impl AsRef<[u8]>) -> String {
    const MAX_SHOWN_BYTES: usize = 80;
    let bytes = bytes.as_ref();
    let ellipsis = if bytes.len() > MAX_SHOWN_BYTES { "..." } else { "" };
    match str::from_utf8(bytes) {
        Ok(text) => format!("{:?}{ellipsis}", &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)]),
        Err(_) => format!("\"{}\"{ellipsis}", bytes[..bytes.len().min(MAX_SHOWN_BYTES)].escape_ascii()),
    }
}

/// Why a pattern does not compile, in one line. The lines before it in the error only draw the pattern.
fn regex_problem(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").into()
}
