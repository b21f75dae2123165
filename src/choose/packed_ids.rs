//! Ids back to back, with each UUID in 16 bytes.

use std::borrow::Cow;

use uuid::Uuid;
use uuid::fmt::Hyphenated;

const UUID_BYTES: usize = 16;

/// An id as it is compared and hashed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PackedId<'a> {
    pub bytes: &'a [u8],
    is_uuid: bool,
}

impl<'a> PackedId<'a> {
    /// Only the usual spelling of a UUID is packed, in lower case and with hyphens, since it must read back the same.
    #[inline]
    pub fn of(id: &'a [u8], buffer: &'a mut [u8; UUID_BYTES]) -> Self {
        // The fold has no early exit, so the compiler checks many bytes at a time.
        if id.len() == Hyphenated::LENGTH
            && !id.iter().fold(false, |any, byte| any | byte.is_ascii_uppercase())
            && let Ok(uuid) = Uuid::try_parse_ascii(id)
        {
            *buffer = uuid.into_bytes();
            return Self { bytes: buffer, is_uuid: true };
        }
        Self { bytes: id, is_uuid: false }
    }

    pub fn unpacked(self) -> Cow<'a, [u8]> {
        if self.is_uuid { self.with_unpacked(<[u8]>::to_vec).into() } else { self.bytes.into() }
    }

    /// Shows `take` the id as it was given, without allocating.
    #[inline]
    pub fn with_unpacked<T>(self, take: impl FnOnce(&[u8]) -> T) -> T {
        match Uuid::from_slice(self.bytes).ok().filter(|_| self.is_uuid) {
            Some(uuid) => take(uuid.hyphenated().encode_lower(&mut [0; Hyphenated::LENGTH]).as_bytes()),
            None => take(self.bytes),
        }
    }

    /// A UUID is told by its size. So any other id of that size or more is stored with one byte after it.
    pub fn stored_bytes(self) -> usize {
        self.bytes.len() + usize::from(!self.is_uuid && self.bytes.len() >= UUID_BYTES)
    }
}

#[derive(Default)]
pub struct PackedIds {
    bytes: Vec<u8>,
    /// Where each id ends in `bytes`.
    ends: Vec<u32>,
}

impl PackedIds {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// All of them together must stay within 4 GiB.
    #[inline]
    pub fn push(&mut self, id: PackedId<'_>) {
        self.bytes.extend_from_slice(id.bytes);
        self.bytes.extend((id.stored_bytes() > id.bytes.len()).then_some(0));
        self.ends.push(self.bytes.len() as u32);
    }

    #[inline]
    pub fn get(&self, index: u32) -> PackedId<'_> {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        let stored = &self.bytes[start as usize..self.ends[index as usize] as usize];
        PackedId {
            bytes: &stored[..stored.len() - usize::from(stored.len() > UUID_BYTES)],
            is_uuid: stored.len() == UUID_BYTES,
        }
    }

    pub fn has_room_for(&self, id: PackedId<'_>) -> bool {
        self.ends.len() < self.ends.capacity() && self.bytes.len() + id.stored_bytes() <= self.bytes.capacity()
    }

    /// `None` if the system refuses the memory.
    pub fn make_room_for(&mut self, id: PackedId<'_>) -> Option<()> {
        reserve(&mut self.bytes, id.stored_bytes())?;
        reserve(&mut self.ends, 1)
    }
}

/// Grows by a quarter. Doubling would ask for far more than a list that nearly fills the memory needs.
fn reserve<T>(items: &mut Vec<T>, more: usize) -> Option<()> {
    if items.capacity() - items.len() >= more {
        return Some(());
    }
    items.try_reserve_exact(more.max(items.len() / 4).max(1024)).ok()
}
