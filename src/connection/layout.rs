//! Checks that a response holds all that its counts claim, before `kafka-protocol` decodes it.
//!
//! That crate allocates each array by its count on the wire, and a failed allocation aborts the process. So one
//! broken answer could end a run with no error.

use bytes::{Buf, Bytes};

/// Bounds the memory for one decoded response: an element takes up to 250 bytes, however small it is on the wire.
const MAX_ELEMENTS: usize = 1_000_000;
/// What the decoder needs to keep an unknown tagged field, in elements.
const TAG_COST: usize = 2;

/// One field of a response, or a run of fixed-size ones.
pub enum Field {
    Fixed(usize),
    Str,
    Blob,
    Int32s,
    Strs,
    /// An array of structs with these fields.
    Array(&'static [Field]),
    Struct(&'static [Field]),
    Since(i16, &'static Field),
    Until(i16, &'static Field),
    /// A tagged field that the decoder knows, and so reads by its type and not by its stated size.
    Tagged(usize, &'static Field),
}

/// Whether `bytes` begin with a whole struct of these `fields`. A flexible version has varint lengths and tags.
pub fn starts_with_struct(bytes: &[u8], fields: &[Field], version: i16, is_flexible: bool) -> bool {
    let mut cursor = LayoutCursor { bytes, version, is_flexible, elements_left: MAX_ELEMENTS, mended: None };
    cursor.skip_struct(fields).is_some()
}

/// A copy of such a struct in which every null string, blob and array is an empty one.
pub fn without_nulls(bytes: &[u8], fields: &[Field], version: i16, is_flexible: bool) -> Option<Bytes> {
    let mut cursor =
        LayoutCursor { bytes, version, is_flexible, elements_left: MAX_ELEMENTS, mended: Some(bytes.to_vec()) };
    cursor.skip_struct(fields)?;
    cursor.mended.map(Bytes::from)
}

/// Each method consumes one item, and gives `None` if the bytes or the allowance of elements run out.
struct LayoutCursor<'a> {
    bytes: &'a [u8],
    version: i16,
    is_flexible: bool,
    elements_left: usize,
    /// A copy of all the bytes, in which each null is overwritten as it is passed.
    mended: Option<Vec<u8>>,
}

impl LayoutCursor<'_> {
    fn skip_struct(&mut self, fields: &[Field]) -> Option<()> {
        fields.iter().try_for_each(|field| self.skip_field(field))?;
        let tags = if self.is_flexible { self.varint()? } else { 0 };
        for _ in 0..tags {
            self.elements_left = self.elements_left.checked_sub(TAG_COST)?;
            let tag = self.varint()?;
            let size = self.varint()?;
            let stated_rest = self.bytes.len().checked_sub(size)?;
            match fields.iter().find(|field| matches!(field, Field::Tagged(known, _) if *known == tag)) {
                Some(Field::Tagged(_, inner)) => self.skip_field(inner)?,
                _ => self.skip(size)?,
            }
            if self.bytes.len() != stated_rest {
                return None;
            }
        }
        Some(())
    }

    fn skip_field(&mut self, field: &Field) -> Option<()> {
        match field {
            Field::Fixed(size) => self.skip(*size),
            Field::Str => self.length(2).and_then(|size| self.skip(size)),
            Field::Blob => self.length(4).and_then(|size| self.skip(size)),
            Field::Int32s => self.length(4).and_then(|count| self.skip(count.checked_mul(4)?)),
            Field::Strs => (0..self.element_count()?).try_for_each(|_| self.skip_field(&Field::Str)),
            Field::Array(fields) => (0..self.element_count()?).try_for_each(|_| self.skip_struct(fields)),
            Field::Struct(fields) => self.skip_struct(fields),
            Field::Since(version, inner) if self.version >= *version => self.skip_field(inner),
            Field::Until(version, inner) if self.version <= *version => self.skip_field(inner),
            Field::Since(..) | Field::Until(..) | Field::Tagged(..) => Some(()),
        }
    }

    fn element_count(&mut self) -> Option<usize> {
        let count = self.length(4)?;
        self.elements_left = self.elements_left.checked_sub(count)?;
        Some(count)
    }

    fn skip(&mut self, size: usize) -> Option<()> {
        self.bytes.split_off(..size).map(drop)
    }

    /// A length that takes `width` bytes, unless the version is flexible. A null counts as empty.
    fn length(&mut self, width: usize) -> Option<usize> {
        let (null, empty): (&[u8], &[u8]) =
            if self.is_flexible { (&[0], &[1]) } else { (&[0xff; 4][..width], &[0; 4][..width]) };
        if let Some(mended) = &mut self.mended
            && self.bytes.starts_with(null)
        {
            let at = mended.len() - self.bytes.len();
            mended[at..at + empty.len()].copy_from_slice(empty);
        }
        if self.is_flexible {
            return Some(self.varint()?.saturating_sub(1));
        }
        let is_null = *self.bytes.first()? >= 0x80;
        let length = self.bytes.try_get_uint(width).ok()?;
        Some(if is_null { 0 } else { length as usize })
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = *self.bytes.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).ok().map(|value| value as usize);
            }
        }
        None
    }
}
