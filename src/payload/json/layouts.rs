//! Recognising a document that differs from a sound one only in its digits and in the text of its string values.
//!
//! Events made of ids, times, amounts and states have few such *layouts*. A layout gives each byte a range, and testing
//! those takes a fraction of the time that finding the document's [shape](super::shape) does.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64};

use super::shape::BLOCK_BYTES;

/// With these limits, the layouts take 300 kB at most.
const MAX_BYTES: usize = 1 << 10;
const PLACES: usize = 128;
/// Learning a layout takes long, so a place goes only to one that has asked for it this often in a row.
const ASKS_BEFORE_LEARNING: u8 = 8;

pub struct Layouts {
    places: Box<[Place; PLACES]>,
    /// By a document's length, the place of the last known layout that was as long. That mostly spares the [`Key`].
    last_places: [u8; MAX_BYTES + 1],
}

/// Of a document's layout.
#[derive(Clone, Copy)]
pub enum Recognition {
    /// It is at this place, so the document is sound.
    Known(usize),
    New(Key),
    /// The document is too short or too long to have one.
    Impossible,
}

#[derive(Default)]
struct Place {
    layout: Layout,
    /// The key of the last document that has led here, and how many in a row have had it without being known.
    asking_key: u64,
    asks: u8,
}

#[derive(Default)]
struct Layout {
    key: u64,
    initial: u8,
    /// For each byte of the document, the lowest that may stand there, and how much higher it may be.
    lowest: Vec<u8>,
    leeway: Vec<u8>,
    /// Where the object's own members start whose names have the initial.
    members: Vec<usize>,
    found: Found,
}

/// Where the last search has found its text, which is the same in every document of a layout.
#[derive(Default)]
pub struct Found {
    /// Empty until there has been one.
    pub path: Vec<u8>,
    pub span: Range<usize>,
}

impl Default for Layouts {
    fn default() -> Self {
        Self { places: Box::new(std::array::from_fn(|_| Place::default())), last_places: [0; _] }
    }
}

/// Where a document's layout is looked for: a hash of its length and of the positions of its quotes.
#[derive(Clone, Copy)]
pub struct Key(u64);

impl Key {
    /// `None` for a document that is too short to have a layout.
    #[inline(always)]
    fn of(simd: impl Simd, document: &[u8]) -> Option<Self> {
        let last = document.last_chunk()?;
        let quotes = |block: &[u8; BLOCK_BYTES]| u8x64::from_slice(simd, block).simd_eq(b'"').to_bitmask();
        let mut hash = document.len() as u64 ^ quotes(last);
        for block in document.as_chunks().0 {
            hash = hash.rotate_left(7).wrapping_add(quotes(block));
        }
        Some(Self((hash ^ hash >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)))
    }

    #[inline(always)]
    fn place(self) -> usize {
        (self.0 >> (u64::BITS - PLACES.ilog2())) as usize
    }
}

impl Layouts {
    /// A layout is known only for the `initial` with which it was learnt.
    #[inline(always)]
    pub fn recognise(&mut self, simd: impl Simd, document: &[u8], initial: u8) -> Recognition {
        let Some(last_place) = self.last_places.get_mut(document.len()) else { return Recognition::Impossible };
        let mut place = usize::from(*last_place) % PLACES;
        if !self.places[place].fits(simd, document, initial) {
            let Some(key) = Key::of(simd, document) else { return Recognition::Impossible };
            place = key.place();
            if self.places[place].layout.key != key.0 || !self.places[place].fits(simd, document, initial) {
                return Recognition::New(key);
            }
            *last_place = place as u8;
        }
        Recognition::Known(place)
    }

    /// For a document whose layout has just been found at `place`: where its own members start whose names have the
    /// initial.
    #[inline(always)]
    pub fn members(&mut self, place: usize) -> (&[usize], &mut Found) {
        let Layout { members, found, .. } = &mut self.places[place].layout;
        (members, found)
    }

    /// Takes note of a sound object whose layout was not known. `members` are its own with the `initial`.
    #[inline(always)]
    pub fn note(&mut self, key: Key, document: &[u8], initial: u8, members: &[usize]) {
        let place = &mut self.places[key.place()];
        place.asks = if place.asking_key == key.0 { place.asks + 1 } else { 1 };
        place.asking_key = key.0;
        if place.asks == ASKS_BEFORE_LEARNING {
            place.asks = 0;
            place.layout.learn(key, document, initial, members);
        }
    }
}

impl Place {
    /// Whether the document has this place's layout. One of the same length keeps the layout from being replaced.
    #[inline(always)]
    fn fits(&mut self, simd: impl Simd, document: &[u8], initial: u8) -> bool {
        let layout = &self.layout;
        if layout.initial != initial || layout.lowest.len() != document.len() {
            return false;
        }
        self.asks = 0;
        let (lowest, leeway) = (&layout.lowest[..], &layout.leeway[..document.len()]);
        let [Some(last), Some(last_lowest), Some(last_leeway)] = [document, lowest, leeway].map(<[u8]>::last_chunk)
        else {
            return false;
        };
        let mut strays = strays_in(simd, last, last_lowest, last_leeway);
        for ((bytes, lowest), leeway) in
            document.as_chunks().0.iter().zip(lowest.as_chunks().0).zip(leeway.as_chunks().0)
        {
            strays |= strays_in(simd, bytes, lowest, leeway);
        }
        strays.all_false()
    }
}

/// The bytes that are out of their range. A backslash always is.
#[inline(always)]
fn strays_in<S: Simd>(
    simd: S,
    bytes: &[u8; BLOCK_BYTES],
    lowest: &[u8; BLOCK_BYTES],
    leeway: &[u8; BLOCK_BYTES],
) -> mask8x64<S> {
    let bytes = u8x64::from_slice(simd, bytes);
    (bytes - u8x64::from_slice(simd, lowest)).simd_gt(u8x64::from_slice(simd, leeway)) | bytes.simd_eq(b'\\')
}

impl Layout {
    #[cold]
    fn learn(&mut self, key: Key, document: &[u8], initial: u8, members: &[usize]) {
        (self.key, self.initial) = (key.0, initial);
        members.clone_into(&mut self.members);
        self.found.path.clear();
        document.clone_into(&mut self.lowest);
        self.leeway.clear();
        self.leeway.resize(document.len(), 0);
        // A document with escapes gets a layout that fits nothing. Having one keeps it from being learnt again and again.
        if document.contains(&b'\\') {
            self.lowest.fill(b'\\');
            return;
        }
        // What stands between the strings, and the insides of the strings, take turns.
        let mut start = 0;
        let mut pieces = document.split(|&byte| byte == b'"');
        let mut string = 0..0;
        while let Some(between) = pieces.next() {
            let is_name = between.trim_ascii_start().starts_with(b":");
            // A range cannot leave out the quote, so a space, which is lower, has to stay as it is.
            for at in string.filter(|&at| !is_name && document[at] > b'"') {
                self.allow(at, b'"' + 1, u8::MAX);
            }
            for at in (start..start + between.len()).filter(|&at| document[at].is_ascii_digit()) {
                let leads_digits = !matches!(document[at - 1], b'0'..=b'9' | b'.') && document[at + 1].is_ascii_digit();
                self.allow(at, b'0' + u8::from(leads_digits), b'9');
            }
            start += between.len() + 1;
            string = start..start + pieces.next().map_or(0, <[u8]>::len);
            start = string.end + 1;
        }
    }

    fn allow(&mut self, at: usize, lowest: u8, highest: u8) {
        (self.lowest[at], self.leeway[at]) = (lowest, highest - lowest);
    }
}
