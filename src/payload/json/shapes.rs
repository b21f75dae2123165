//! Remembering the [shapes](super::shape) that have proved sound.

use std::hash::BuildHasher;

use fearless_simd::{Level, dispatch};
use foldhash::fast::FixedState;

use super::outline;
use super::shape::Shape;

/// With these limits, the shapes and their members take 500 kB at most.
const MAX_REMEMBERED_BYTES: usize = 1 << 10;
const PLACES: usize = 256;

#[derive(Default)]
pub struct Shapes {
    last: Shape,
    sound: SoundShapes,
    members: Vec<usize>,
}

impl Shapes {
    /// Where those of the object's own members start whose names have this `initial`. `None` if it is not accepted.
    #[inline(never)]
    pub fn members(&mut self, level: Level, document: &[u8], initial: u8) -> Option<&[usize]> {
        dispatch!(level, simd => {
            self.last.take(simd, document, initial)?;
            self.members.clear();
            for at in self.last.positions(self.sound.named_members(self.last.text())?) {
                self.members.push(at);
            }
            Some(())
        })?;
        Some(&self.members)
    }
}

struct SoundShapes {
    /// Each shape has a place by its hash, and gives it up to the next shape with that place.
    places: Box<[SoundShape; PLACES]>,
    /// By a shape's length, the place of the last shape that was as long. That mostly spares the hash.
    last_places: [u8; PLACES],
    unremembered_members: Vec<u32>,
}

/// A free place has no text.
#[derive(Default)]
struct SoundShape {
    text: Vec<u8>,
    named_members: Vec<u32>,
}

impl Default for SoundShapes {
    fn default() -> Self {
        let places = Box::new(std::array::from_fn(|_| SoundShape::default()));
        Self { places, last_places: [0; _], unremembered_members: Vec::new() }
    }
}

impl SoundShapes {
    /// What [`outline::named_members`] says of `shape`, which is not empty.
    #[inline(always)]
    fn named_members(&mut self, shape: &[u8]) -> Option<&[u32]> {
        let place = usize::from(self.last_places[shape.len() % PLACES]);
        if self.places[place].text == shape {
            Some(&self.places[place].named_members)
        } else {
            self.find_or_learn(shape)
        }
    }

    #[inline(never)]
    fn find_or_learn(&mut self, shape: &[u8]) -> Option<&[u32]> {
        if shape.len() > MAX_REMEMBERED_BYTES {
            outline::named_members(shape, &mut self.unremembered_members)?;
            return Some(&self.unremembered_members);
        }
        let place = FixedState::default().hash_one(shape) as u8;
        self.last_places[shape.len() % PLACES] = place;
        let SoundShape { text, named_members } = &mut self.places[usize::from(place)];
        if text != shape {
            text.clear();
            outline::named_members(shape, named_members)?;
            text.extend_from_slice(shape);
        }
        Some(named_members)
    }
}
