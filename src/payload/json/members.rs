//! The quick way to check a JSON object and find its members.
//!
//! The events of a topic are much alike, so the syntax is checked for few of them. Most are recognised: by their
//! [layout](super::layouts) if their fields have the usual widths, and else by their [shape](super::shape).
//!
//! It accepts only sound JSON, but not all of it: no tabs, line breaks, escapes in names, very deep nesting or great size.
//! The [`Cursor`](super::Cursor) decides on whatever it does not accept.

use std::cell::RefCell;

use fearless_simd::{Level, Simd, dispatch};

use super::layouts::{Found, Layouts, Recognition};
use super::shapes::Shapes;

/// A thread keeps buffers for the largest document that it has taken.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

thread_local! {
    static MEMORY: RefCell<Memory> = RefCell::default();
}

/// Calls `member` for each of the object's own members whose name starts with `initial`, in their order, with the text
/// from the name's opening quote on. `member` must not call into this module.
///
/// `None` if it does not accept the document, or if `member` has given `None`.
#[inline(always)]
pub fn members<'a>(document: &'a [u8], initial: u8, mut member: impl FnMut(&'a [u8]) -> Option<()>) -> Option<()> {
    let document = object_in(document)?;
    MEMORY.with_borrow_mut(|memory| {
        let level = Level::new();
        let recognition = dispatch!(level, simd => memory.layouts.recognise(simd, document, initial));
        let (members, _) = memory.members(level, recognition, document, initial)?;
        members.iter().try_for_each(|&at| member(&document[at..]))
    })
}

/// Replaces each document with the text that `search` finds in it under `path`, or with `None`.
///
/// `search` is told where those of the object's own members start whose names have the path's initial. What it finds is
/// remembered with the layout, so it must go by nothing but names, kinds and positions.
#[inline(always)]
pub fn narrow_to_text<'a>(
    documents: &mut [Option<&'a [u8]>],
    path: &[u8],
    search: impl Fn(&'a [u8], &[usize]) -> Option<&'a [u8]>,
) {
    MEMORY.with_borrow_mut(|memory| {
        let level = Level::new();
        dispatch!(level, simd => for place in documents {
            if let Some(document) = *place {
                *place = memory.text_under(simd, level, document, path, &search);
            }
        });
    });
}

/// `None` if it is plainly not accepted.
#[inline(always)]
fn object_in(document: &[u8]) -> Option<&[u8]> {
    let document = document.strip_suffix(b"\n").unwrap_or(document);
    (document.starts_with(b"{") && document.len() <= MAX_DOCUMENT_BYTES).then_some(document)
}

#[derive(Default)]
struct Memory {
    layouts: Layouts,
    shapes: Shapes,
}

impl Memory {
    /// Where the members start and, with a known layout, what was last found in it.
    #[inline(always)]
    fn members(
        &mut self,
        level: Level,
        recognition: Recognition,
        document: &[u8],
        initial: u8,
    ) -> Option<(&[usize], Option<&mut Found>)> {
        if let Recognition::Known(place) = recognition {
            let (members, found) = self.layouts.members(place);
            return Some((members, Some(found)));
        }
        let members = self.shapes.members(level, document, initial)?;
        if let Recognition::New(key) = recognition {
            self.layouts.note(key, document, initial, members);
        }
        Some((members, None))
    }

    #[inline(always)]
    fn text_under<'a>(
        &mut self,
        simd: impl Simd,
        level: Level,
        document: &'a [u8],
        path: &[u8],
        search: impl Fn(&'a [u8], &[usize]) -> Option<&'a [u8]>,
    ) -> Option<&'a [u8]> {
        let (document, initial) = (object_in(document)?, *path.first()?);
        let recognition = self.layouts.recognise(simd, document, initial);
        let (members, found) = self.members(level, recognition, document, initial)?;
        let Some(found) = found else { return search(document, members) };
        if !found.path.iter().eq(path) {
            std::hint::cold_path();
            let text = search(document, members)?;
            let start = document.element_offset(text.first()?)?;
            found.span = start..start + text.len();
            path.clone_into(&mut found.path);
        }
        document.get(found.span.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::super::Cursor;
    use super::*;

    fn value(random: &mut fastrand::Rng, depth: usize) -> String {
        let scalars = [
            "0",
            "10",
            "-0.5e+3",
            "100.005",
            "1e007",
            r#""a00""#,
            "true",
            "null",
            "1234567",
            r#""""#,
            r#""\\""#,
            r#""a\"},[:\u00e9\\\"""#,
            r#""é 0""#,
        ];
        match random.u8(..if depth == 0 { 1 } else { 5 }) {
            0..3 => random.choice(scalars).unwrap().into(),
            3 => format!("[{}]", Vec::from_iter((0..random.usize(..4)).map(|_| value(random, depth - 1))).join(", ")),
            _ => object(random, depth - 1),
        }
    }

    fn object(random: &mut fastrand::Rng, depth: usize) -> String {
        let count = random.usize(..6);
        let member = |_| {
            let name = random.choice(["a", "ab", "b", "", "a long name: {with, signs]"]).unwrap();
            let gap = " ".repeat(random.choice([0, 0, 0, 1, 70]).unwrap());
            format!(r#""{name}"{gap}:{gap}{}{gap}"#, value(random, depth))
        };
        format!("{{{}}}", Vec::from_iter((0..count).map(member)).join(","))
    }

    /// The names that start with `a`, if it accepts the document.
    fn names(document: &[u8]) -> Option<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        members(document, b'a', |member| Cursor::new(member).string().ok().map(|name| names.push(name.into())))?;
        Some(names)
    }

    /// Whether it is accepted. If so, it must be sound, and have just the names that were found.
    fn is_rightly_accepted(document: &[u8]) -> bool {
        let Some(found) = names(document) else { return false };
        let shown = document.escape_ascii();
        assert!(serde_json::from_slice::<IgnoredAny>(document).is_ok(), "{shown}");
        let mut expected = Vec::new();
        let walked = Cursor::new(document).object(|cursor, name| {
            expected.extend(name.starts_with(b"a").then(|| name.to_vec()));
            cursor.skip().map(drop)
        });
        assert_eq!((walked, found), (Ok(()), expected), "{shown}");
        true
    }

    #[test]
    fn it_accepts_only_sound_documents_and_finds_their_own_members() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut damaged_but_sound = 0;
        for round in 0..40_000 {
            let mut document = object(&mut random, 2).into_bytes();
            for _ in 0..round % 3 {
                let at = random.usize(..document.len());
                let byte = *random.choice(b"{}[]\",:\\ \t\x010-.eu1a").unwrap();
                match random.u8(..3) {
                    0 => document[at] = byte,
                    1 if document.len() > 2 => drop(document.remove(at)),
                    _ => document.insert(at, byte),
                }
            }
            // The second time, its shape is known.
            let [is_accepted, again] = [(); 2].map(|()| is_rightly_accepted(&document));
            assert!(is_accepted == again && (is_accepted || round % 3 > 0), "{}", document.escape_ascii());
            damaged_but_sound += usize::from(is_accepted && round % 3 > 0);
        }
        assert!(damaged_but_sound > 1_000, "{damaged_but_sound}");
    }

    #[test]
    fn a_fault_is_found_in_what_a_known_shape_leaves_out() {
        for padding in 0..140 {
            let with = |value: &str| format!(r#"{{"b":"{}","a":{value}}}"#, "x".repeat(padding));
            for (sound, unsound) in [
                ("10", "01"),
                ("-10", "-00"),
                (r#""\n""#, r#""\x""#),
                (r#""x""#, "\"\t\""),
                (r#""\u00e9""#, r#""\u00g9""#),
            ] {
                assert_eq!(names(with(sound).as_bytes()), Some(vec![b"a".into()]), "{padding}");
                assert_eq!(names(with(unsound).as_bytes()), None, "{padding}: {unsound}");
            }
        }
    }

    #[test]
    fn a_known_layout_lets_no_damage_through() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut damaged_but_sound = 0;
        for _ in 0..300 {
            let sound = object(&mut random, 2).into_bytes();
            (0..20).for_each(|_| assert!(names(&sound).is_some()));
            for _ in 0..300 {
                let mut document = sound.clone();
                document[random.usize(..sound.len())] = *random.choice(b"{}[]\",:\\ \t\x01\x7f\xc3019-.eua#").unwrap();
                damaged_but_sound += usize::from(is_rightly_accepted(&document));
            }
        }
        assert!(damaged_but_sound > 5_000, "{damaged_but_sound}");
    }

    #[test]
    fn an_id_is_found_anew_for_another_path_or_layout() {
        for number in 1000..1100_usize {
            let padding = "x".repeat(number / 50 % 2 + 60);
            let document =
                format!(r#"{{"b":"{padding}","a":{{"a":{number},"b":"b{number}","c":null}},"ab":-{number}}}"#);
            let paths = [("a.a", ""), ("a.b", "b"), ("ab", "-")];
            let (path, prefix) = paths[number / 12 % 3];
            let find = |path| super::super::tests::plain_id(document.as_bytes(), path);
            assert_eq!((find(path), find("a.c")), (Some(format!("{prefix}{number}").as_bytes()), None), "{document}");
        }
    }

    #[test]
    fn any_initial_finds_its_own_names() {
        let document = r#"{"0":0,"7a":{"7":7},"":"7","{":[",",{"{":1}],", ":2,"é":3}"#.as_bytes();
        for (initial, expected) in [(b'0', "0"), (b'7', "7a"), (b'{', "{"), (b',', ", "), (0xc3, "é")] {
            let mut found = Vec::new();
            let accepted =
                members(document, initial, |member| Cursor::new(member).string().ok().map(|name| found.push(name)));
            assert_eq!((accepted, found), (Some(()), vec![expected.as_bytes().into()]));
        }
    }

    #[test]
    fn deep_nesting_is_left_to_the_cursor() {
        let nested = |levels: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
        assert!(names(nested(62).as_bytes()).is_some());
        assert!((64..200).all(|levels| names(nested(levels).as_bytes()).is_none()));
    }
}
