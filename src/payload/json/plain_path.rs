//! Finding a field in JSON that is known to be sound, without parsing what follows the field.

use std::ops::Range;

use memchr::memmem::Finder;

use super::{Cursor, members};

/// A dotted path through objects.
pub struct PlainPath(Vec<Finder<'static>>);

impl PlainPath {
    /// `None` for the empty path.
    pub fn new(path: &str) -> Option<Self> {
        (!path.is_empty()).then(|| Self(path.split('.').map(|step| Finder::new(step).into_owned()).collect()))
    }

    /// Where the field's value lies. `None` unless it is there, and plainly the only one that the path can mean.
    #[inline]
    pub fn only_match(&self, document: &[u8]) -> Option<Range<usize>> {
        let span = self.first_match(document)?;
        // A later member may repeat a name, perhaps written with escapes.
        let rest = &document[span.end..];
        let may_repeat = memchr::memchr(b'\\', rest).is_some() || self.0.iter().any(|step| step.find(rest).is_some());
        (!may_repeat).then_some(span)
    }

    /// The same, for a document that has passed [`Self::is_plainly_in`].
    #[inline(always)]
    pub fn first_match(&self, document: &[u8]) -> Option<Range<usize>> {
        let mut cursor = Cursor::new(document);
        for step in &self.0 {
            enter(&mut cursor, step.needle())?;
        }
        let length = cursor.skip().ok()?.len();
        let end = document.len() - cursor.rest.len();
        Some(end - length..end)
    }

    /// For a document of unknown soundness: whether it is plainly sound, and has the field once.
    #[inline]
    pub fn is_plainly_in(&self, document: &[u8]) -> bool {
        let step = self.0[0].needle();
        let Some(&initial) = step.first() else { return false };
        let mut count = 0;
        let outlined = members(document, initial, |member| {
            count += usize::from(Cursor::new(member).escaped_string().ok()?.0.iter().eq(step));
            Some(())
        });
        outlined.is_some() && count == 1 && (self.0.len() == 1 || self.only_match(document).is_some())
    }
}

/// Moves from an object's start to the value of its member `step`.
#[inline(always)]
fn enter(cursor: &mut Cursor<'_>, step: &[u8]) -> Option<()> {
    let mut separator = b'{';
    while cursor.eat(separator) {
        let (name, false) = cursor.escaped_string().ok()? else { return None };
        cursor.eat(b':');
        match name.split_at_checked(step.len()) {
            Some((head, [])) if head.iter().eq(step) => return Some(()),
            // The path may mean this name, dots and all.
            Some((head, [b'.', ..])) if head == step => return None,
            _ => cursor.skip().ok()?,
        };
        separator = b',';
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(random: &mut fastrand::Rng, depth: usize) -> String {
        let names = ["a", "b", "a.b", "ab", "c", r"\u0061", "0"];
        let members = random.usize(..4);
        match random.u8(..if depth == 0 { 3 } else { 12 }) {
            0 => "1".into(),
            1 => r#""a""#.into(),
            2 => r#""{\"b\":2}""#.into(),
            3 => format!("[{}]", document(random, depth - 1)),
            _ => {
                let member = |_| format!(r#""{}" : {}"#, random.choice(names).unwrap(), document(random, depth - 1));
                format!("{{{}}}", Vec::from_iter((0..members).map(member)).join(", "))
            }
        }
    }

    #[test]
    fn a_match_is_all_that_a_full_edit_replaces() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut matches = 0;
        for _ in 0..30_000 {
            let mut document = document(&mut random, 3);
            let path = random.choice(["a", "a.b", "a.b.c", "a.0"]).unwrap();
            let (plain, bytes) = (PlainPath::new(path).unwrap(), document.as_bytes());
            let first = plain.is_plainly_in(bytes).then(|| plain.first_match(bytes)).flatten();
            let Some(span) = first.or_else(|| plain.only_match(bytes)) else { continue };
            let mut edited = Vec::new();
            super::super::edit(document.as_bytes(), path, Some(b"7"), &mut edited).unwrap();
            document.replace_range(span, "7");
            assert_eq!(String::from_utf8(edited).unwrap(), document, "{path}");
            matches += 1;
        }
        assert!(matches > 500, "{matches}");
    }
}
