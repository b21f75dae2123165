//! Guesses why no id of a list matched an id of the topic.

use std::collections::HashMap;

use super::list::{SPREADSHEET_DIGITS, is_scientific};
use super::shown;

/// Longer ids are left out of the search for one id inside another, which compares every pair.
const COMPARED_BYTES: usize = 512;

/// Takes away one kind of difference between two spellings of an id.
type Levelling = fn(&str) -> String;

const DIFFERENCES: &[(Levelling, &str)] = &[
    (|id| id.trim().into(), "the ids differ in the spaces around them"),
    (str::to_lowercase, "the ids differ in letter case"),
    (|id| id.trim_matches(['"', '\'']).into(), "the ids differ in the quotes around them"),
    (|id| id.trim_start_matches('0').into(), "the ids differ in leading zeros, which a spreadsheet drops"),
    (without_zero_fraction, "the ids were written as decimal numbers on one side"),
    (|id| id.replace(|letter: char| !letter.is_ascii(), ""), "the ids differ in accents or in their encoding"),
    (without_punctuation, "the ids differ in punctuation"),
];

fn without_zero_fraction(id: &str) -> String {
    id.split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        .map_or(id, |parts| parts.0)
        .into()
}

/// Colons stay, since the positions 1:23 and 12:3 are not two spellings of one.
fn without_punctuation(id: &str) -> String {
    id.to_lowercase().replace(|letter: char| !letter.is_alphanumeric() && letter != ':', "")
}

/// Long numbers that are merely close share their first digits too, so most of the list must end in zeros.
fn rounding(listed: &[&str], found: &[&str]) -> Option<String> {
    let is_long = |id: &&&str| id.len() > SPREADSHEET_DIGITS && is_number(id.as_bytes());
    let is_rounded = |id: &&&str| id[SPREADSHEET_DIGITS..].bytes().all(|digit| digit == b'0');
    let rounded: Vec<_> = listed.iter().filter(is_long).filter(is_rounded).collect();
    let exact = found.iter().filter(is_long).find(|id| !is_rounded(id))?;
    let cause = "the list's ids have only zeros after the 15th digit, where a spreadsheet rounds numbers";
    (rounded.len() * 2 > listed.len()).then(|| example(cause, rounded[0], exact))
}

fn is_number(id: &[u8]) -> bool {
    id.iter().all(u8::is_ascii_digit)
}

fn as_text(id: &[u8]) -> Option<&str> {
    str::from_utf8(id).ok().filter(|text| !text.contains(|letter: char| letter.is_control() && !letter.is_whitespace()))
}

/// The likely causes, given samples of the list's ids and of the topic's, and whether other ids of the list matched.
pub fn likely_causes(listed: &[&[u8]], found: &[&[u8]], others_matched: bool) -> Vec<String> {
    let [listed_text, found_text] =
        [listed, found].map(|ids| ids.iter().filter_map(|id| as_text(id)).collect::<Vec<_>>());
    let mut causes = Vec::new();
    if let Some(id) = listed.iter().find(|id| is_scientific(id)) {
        causes.push(format!(
            "a spreadsheet has turned the list's ids into numbers such as {}, and their digits are lost: export it again",
            shown(id)
        ));
    }
    if found_text.len() * 2 < found.len() && !listed_text.is_empty() {
        causes.push(binary_kind(found).into());
    }
    causes.extend([rounding, difference, containment].iter().find_map(|guess| guess(&listed_text, &found_text)));
    if causes.is_empty() {
        causes.extend(shapes(&listed_text, &found_text, others_matched));
    }
    causes
}

/// What an export or a spreadsheet may have made of a topic's id. A rounded number is not among them, since among
/// serial numbers it is simply an earlier one.
pub fn respellings(id: &[u8]) -> Vec<String> {
    let Some(id) = as_text(id) else { return Vec::new() };
    let mut spellings = vec![id.to_lowercase(), id.to_uppercase(), id.trim().into()];
    if is_number(id.as_bytes()) {
        spellings.extend([id.trim_start_matches('0').into(), format!("{id}.0")]);
    } else {
        spellings.push(id.replace('-', ""));
    }
    spellings.retain(|spelling| spelling != id);
    spellings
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

fn difference(listed: &[&str], found: &[&str]) -> Option<String> {
    DIFFERENCES.iter().find_map(|(level, cause)| {
        let levelled: HashMap<_, _> = found.iter().map(|id| (level(id), id)).filter(|(id, _)| !id.is_empty()).collect();
        listed.iter().find_map(|id| Some(example(cause, id, levelled.get(&level(id)).filter(|other| **other != id)?)))
    })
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

fn containment(listed: &[&str], found: &[&str]) -> Option<String> {
    listed.iter().take(200).flat_map(|listed| found.iter().map(move |found| (listed, found))).find_map(
        |(listed, found)| {
            let cause = match (holds(listed, found), holds(found, listed)) {
                (true, _) => "the list has a prefix or other text around each id, which --ids-pattern can take off",
                (_, true) => "the topic's ids have a prefix or other text around them, which the list lacks",
                _ => return None,
            };
            Some(example(cause, listed, found))
        },
    )
}

/// What can be said when the samples have no id in common under any spelling.
fn shapes(listed: &[&str], found: &[&str], others_matched: bool) -> Option<String> {
    let (one_listed, one_found) = (listed.first()?, found.first()?);
    let case = |ids: &[&str]| [char::is_lowercase, char::is_uppercase].map(|is| ids.iter().any(|id| id.contains(is)));
    let numbers = |ids: &[&str]| ids.iter().all(|id| is_number(id.as_bytes()));
    let zeros = |ids: &[&str]| ids.iter().any(|id| id.len() > 1 && id.starts_with('0'));
    let lengths =
        |ids: &[&str]| ids.iter().fold((usize::MAX, 0), |(min, max), id| (id.len().min(min), id.len().max(max)));
    let ((listed_min, listed_max), (found_min, found_max)) = (lengths(listed), lengths(found));
    let cause = match (case(listed), case(found)) {
        ([true, false], [false, true]) | ([false, true], [true, false]) => "the ids may differ in letter case",
        _ if numbers(listed) && numbers(found) && zeros(found) && !zeros(listed) => {
            "the list may have lost leading zeros"
        }
        // The rest blame the whole list, which would invite the reader to dismiss a record that really was missed.
        _ if others_matched => return None,
        _ if numbers(listed) != numbers(found) || listed_max < found_min || found_max < listed_min => {
            "the ids are of different kinds, so --id or the list's column may be the wrong one"
        }
        _ => return Some("the ids look alike, so the list may be for another time, topic or environment".into()),
    };
    Some(example(cause, one_listed, one_found))
}

#[cfg(test)]
mod tests {
    use super::likely_causes;

    #[test]
    fn names_the_one_cause() {
        for (listed, found, cause) in [
            ("1.23457E+17", &b"123456789012345678"[..], "spreadsheet"),
            ("123456789012345000", b"123456789012345678", "15th digit"),
            ("AB-12", b"ab-12", "differ in letter case"),
            ("AB-12", b"cd-34", "may differ in letter case"),
            ("42", b"00042", "leading zeros"),
            ("42.0", b"42", "decimal"),
            ("ab", b"\"ab\"", "quotes"),
            ("ab", b"ab  ", "spaces"),
            ("ab12cd", b"AB-12-CD", "punctuation"),
            ("cafÃ©-1", "café-1".as_bytes(), "encoding"),
            ("order-123", b"123", "the list has a prefix"),
            ("123", br#"{"id":123}"#, "the topic's ids have a prefix"),
            ("ab", b"\0\0\0\0\x07\x04ab1", "Confluent Avro"),
            ("42", b"\0\0\0\0\0\0\0\x2a", "integers"),
            ("42", b"customer-7", "different kinds"),
            ("pay-123", b"pay-456", "another time"),
            ("123456789012345677", b"123456789012345678", "another time"),
            ("1:23", b"12:3", "another time"),
        ] {
            let causes = likely_causes(&[listed.as_bytes()], &[found], false);
            assert!(causes.len() == 1 && causes[0].contains(cause), "{listed}: {causes:?}");
        }
        assert!(likely_causes(&[], &[], false).is_empty());
    }
}
