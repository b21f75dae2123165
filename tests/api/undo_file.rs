//! Reading undo files.

use kreplay::group::UndoFile;

const VERSION_1: &str = include_str!("../kafka/group/undo-v1.json");

#[test]
fn only_a_name_that_lost_its_bytes_is_an_error() {
    let parse = |from: &str, to: &str| UndoFile::parse(&VERSION_1.replacen(from, to, 1));

    let error = parse("undo-v1-billing", "a \\\"quoted\\\" caf\u{fffd}").unwrap_err();

    assert!(error.to_string().starts_with("line 11: the name of a group"), "{error}");
    assert_eq!(parse("undo-v1-billing", "caf\\ufffd").unwrap().saved_at(), "2026-12-25T09:48:45.198Z");
    parse("checkpoint-7", "\\\"group\\\": \\\"caf\u{fffd}").unwrap();
}
