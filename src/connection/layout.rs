//! Checks that a response holds all that its counts claim, before `kafka-protocol` decodes it.
//!
//! That crate allocates each array by its count on the wire, and a failed allocation aborts the process.

/// Decoded elements are up to 250 bytes each, however small they are on the wire.
const MAX_ELEMENTS: usize = 1_000_000;
/// What an unknown tagged field costs to keep, in elements.
const TAG_COST: usize = 2;

/// One field of a response, or a run of fixed-size ones.
pub enum Field {
    Fixed(usize),
    Text,
    Blob,
    Int32s,
    Texts,
    /// An array of structs.
    List(&'static [Field]),
    Struct(&'static [Field]),
    Since(i16, &'static Field),
    Until(i16, &'static Field),
    /// A tagged field that the decoder knows, and so reads by its type and not by its stated size.
    Tagged(usize, &'static Field),
}

/// Whether `bytes` begin with a whole struct of these `fields`.
pub fn holds(bytes: &[u8], fields: &[Field], version: i16, flexible: bool) -> bool {
    Walk { bytes, version, flexible, elements_left: MAX_ELEMENTS }.fields(fields).is_some()
}

struct Walk<'a> {
    bytes: &'a [u8],
    version: i16,
    flexible: bool,
    elements_left: usize,
}

impl Walk<'_> {
    fn fields(&mut self, fields: &[Field]) -> Option<()> {
        fields.iter().try_for_each(|field| self.field(field))?;
        if !self.flexible {
            return Some(());
        }
        for _ in 0..self.varint()? {
            self.spend(TAG_COST)?;
            let (tag, size) = (self.varint()?, self.varint()?);
            let after = self.bytes.get(size..)?;
            for field in fields {
                if let Field::Tagged(known, inner) = field
                    && *known == tag
                {
                    self.field(inner).filter(|()| self.bytes.len() == after.len())?;
                }
            }
            self.bytes = after;
        }
        Some(())
    }

    fn field(&mut self, field: &Field) -> Option<()> {
        match field {
            Field::Fixed(size) => self.skip(*size),
            Field::Text => self.length::<2>().and_then(|size| self.skip(size)),
            Field::Blob => self.length::<4>().and_then(|size| self.skip(size)),
            Field::Int32s => self.length::<4>().and_then(|count| self.skip(count.checked_mul(4)?)),
            Field::Texts => (0..self.count()?).try_for_each(|_| self.field(&Field::Text)),
            Field::List(fields) => (0..self.count()?).try_for_each(|_| self.fields(fields)),
            Field::Struct(fields) => self.fields(fields),
            Field::Since(version, inner) if self.version >= *version => self.field(inner),
            Field::Until(version, inner) if self.version <= *version => self.field(inner),
            Field::Since(..) | Field::Until(..) | Field::Tagged(..) => Some(()),
        }
    }

    fn count(&mut self) -> Option<usize> {
        let count = self.length::<4>()?;
        self.spend(count).map(|()| count)
    }

    fn spend(&mut self, elements: usize) -> Option<()> {
        self.elements_left = self.elements_left.checked_sub(elements)?;
        Some(())
    }

    fn skip(&mut self, size: usize) -> Option<()> {
        self.bytes.split_off(..size).map(|_| ())
    }

    /// A null counts as empty.
    fn length<const WIDTH: usize>(&mut self) -> Option<usize> {
        if self.flexible {
            return Some(self.varint()?.saturating_sub(1));
        }
        let bytes = self.bytes.split_off(..WIDTH)?;
        Some(if bytes[0] >= 0x80 { 0 } else { bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)) })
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
