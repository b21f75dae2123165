//! Comparing distinguished names.
//!
//! Java compares them after folding case, blanks and Unicode forms. Only ASCII is folded here, so there are two
//! questions: whether names surely match, for what a match allows, and whether they may, for what a match forbids.

use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::{AttributeTypeAndValue, RelativeDistinguishedName, X509Name};

/// The last numbers of CN, C, L, ST, STREET, O and OU, under 2.5.4. Java compares most others byte for byte.
const FOLDED_ATTRIBUTES: [u8; 7] = [3, 6, 7, 8, 9, 10, 11];

pub fn is_same(one: &X509Name<'_>, other: &X509Name<'_>) -> bool {
    one.iter().count() == other.iter().count() && is_within(one, other)
}

/// Whether `name` surely begins with `base`.
pub fn is_within(name: &X509Name<'_>, base: &X509Name<'_>) -> bool {
    begins_with(name, base, |one, other| {
        one.iter().count() == other.iter().count() && one.iter().zip(other.iter()).all(|(a, b)| is_equal(a, b))
    })
}

/// Whether `name` may begin with `base`.
pub fn may_be_within(name: &X509Name<'_>, base: &X509Name<'_>) -> bool {
    begins_with(name, base, |one, other| one.iter().all(|a| other.iter().any(|b| may_be_equal(a, b))))
}

fn begins_with(
    name: &X509Name<'_>,
    base: &X509Name<'_>,
    matches: impl Fn(&RelativeDistinguishedName<'_>, &RelativeDistinguishedName<'_>) -> bool,
) -> bool {
    name.iter().count() >= base.iter().count() && name.iter().zip(base.iter()).all(|(one, other)| matches(one, other))
}

fn is_equal(one: &AttributeTypeAndValue<'_>, other: &AttributeTypeAndValue<'_>) -> bool {
    let is_foldable = |attribute: &AttributeTypeAndValue<'_>| {
        matches!(attribute.attr_type().as_bytes(), [0x55, 4, last] if FOLDED_ATTRIBUTES.contains(last))
            && matches!(attribute.attr_value().tag(), Tag::PrintableString | Tag::Utf8String)
    };
    let is_identical = one.attr_value().tag() == other.attr_value().tag() && one.as_slice() == other.as_slice();
    let folds_alike = || folded(one).is_some_and(|text| Some(text) == folded(other));
    one.attr_type() == other.attr_type() && (is_identical || (is_foldable(one) && is_foldable(other) && folds_alike()))
}

fn may_be_equal(one: &AttributeTypeAndValue<'_>, other: &AttributeTypeAndValue<'_>) -> bool {
    one.attr_type() == other.attr_type() && folded(one).zip(folded(other)).is_none_or(|(one, other)| one == other)
}

/// In lower case and with single blanks, or `None` unless it is printable ASCII.
fn folded(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let text = str::from_utf8(attribute.as_slice()).ok()?;
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    is_printable.then(|| Vec::from_iter(text.split_whitespace()).join(" ").to_ascii_lowercase())
}
