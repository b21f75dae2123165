//! Guesses why a list matches nothing, where its ids are not just other spellings of the topic's.

use super::list::is_scientific;
use super::shown;

/// Longer ids are left out of the search for one id inside another, which compares every pair.
const COMPARED_BYTES: usize = 512;

fn is_number(id: &[u8]) -> bool {
    id.iter().all(u8::is_ascii_digit)
}

fn as_text(id: &[u8]) -> Option<&str> {
    str::from_utf8(id).ok().filter(|text| !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace()))
}

fn texts<'a>(ids: &[&'a [u8]]) -> Vec<&'a str> {
    ids.iter().filter_map(|id| as_text(id)).collect()
}

/// The likely cause, given samples of the list's ids and of the topic's.
pub fn likely_cause(listed: &[&[u8]], found: &[&[u8]]) -> Option<String> {
    if let Some(id) = listed.iter().find(|id| is_scientific(id)) {
        return Some(format!(
            "a spreadsheet has turned the list's ids into numbers such as {}, and their digits are lost: export it again",
            shown(id)
        ));
    }
    let (listed_text, found_text) = (texts(listed), texts(found));
    if found_text.len() * 2 < found.len() && !listed_text.is_empty() {
        return Some(binary_kind(found).into());
    }
    added_text(listed, found).or_else(|| shapes(&listed_text, &found_text))
}

fn binary_kind(found: &[&[u8]]) -> &'static str {
    let all = |test: fn(&[u8]) -> bool| found.iter().all(|id| test(id));
    if all(|id| id.len() == 4) || all(|id| id.len() == 8) {
        "the topic's ids are binary, and look like 4-byte or 8-byte integers, while the list holds text"
    } else if all(|id| id.len() > 5 && id[0] == 0) {
        "the topic's ids are binary, and look like Confluent Avro or Protobuf framing, while the list holds text"
    } else if all(|id| id.len() == 16) {
        "the topic's ids are binary, and look like 16-byte UUIDs, while the list holds text"
    } else {
        "the topic's ids are binary, perhaps Avro or Protobuf, while the list holds text"
    }
}

fn example(cause: &str, listed: &str, found: &str) -> String {
    format!("{cause}: {} in the list, {} in the topic", shown(listed), shown(found))
}

/// Whether `part` stands in `whole` with no digit running on at either end, as 12 would in 123.
fn holds(whole: &str, part: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    (3..whole.len()).contains(&part.len())
        && whole.len() <= COMPARED_BYTES
        && whole
            .split_once(part)
            .is_some_and(|(before, after)| !before.ends_with(is_digit) && !after.starts_with(is_digit))
}

/// The cause, if an id on one side is an id of the other with text around it.
pub fn added_text(listed: &[&[u8]], found: &[&[u8]]) -> Option<String> {
    let (listed, found) = (texts(listed), texts(found));
    listed.iter().flat_map(|listed| found.iter().map(move |found| (listed, found))).find_map(|(listed, found)| {
        let cause = match (holds(listed, found), holds(found, listed)) {
            (true, _) => "the list has a prefix or other text around each id, which --ids-pattern can take off",
            (_, true) => "the topic's ids have a prefix or other text around them, which the list lacks",
            _ => return None,
        };
        Some(example(cause, listed, found))
    })
}

fn shapes(listed: &[&str], found: &[&str]) -> Option<String> {
    let (one_listed, one_found) = (listed.first()?, found.first()?);
    let numbers = |ids: &[&str]| ids.iter().all(|id| is_number(id.as_bytes()));
    let lengths =
        |ids: &[&str]| ids.iter().fold((usize::MAX, 0), |(min, max), id| (id.len().min(min), id.len().max(max)));
    let ((listed_min, listed_max), (found_min, found_max)) = (lengths(listed), lengths(found));
    if numbers(listed) != numbers(found) || listed_max < found_min || found_max < listed_min {
        let cause = "the ids are of different kinds, so --id or the list's column may be the wrong one";
        return Some(example(cause, one_listed, one_found));
    }
    Some("the ids look alike, so the list may be for another time, topic or environment".into())
}

#[cfg(test)]
mod tests {
    use super::likely_cause;

    #[test]
    fn names_the_one_cause() {
        for (listed, found, cause) in [
            ("1.23457E+17", &b"123456789012345678"[..], "spreadsheet"),
            ("order-123", b"123", "the list has a prefix"),
            ("123", br#"{"id":123}"#, "the topic's ids have a prefix"),
            ("ab", b"\0\0\0\0\x07\x04ab1", "Confluent Avro"),
            ("42", b"\0\0\0\0\0\0\0\x2a", "integers"),
            ("42", b"customer-7", "different kinds"),
            ("pay-123", b"pay-456", "another time"),
            ("123456789012345677", b"123456789012345678", "another time"),
            ("1:23", b"12:3", "another time"),
        ] {
            let guess = likely_cause(&[listed.as_bytes()], &[found]).unwrap();
            assert!(guess.contains(cause), "{listed}: {guess}");
        }
        assert_eq!(likely_cause(&[], &[]), None);
    }
}
