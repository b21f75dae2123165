//! A Bloom filter of hashes. Of those that it was not given, it takes about one in a hundred for its own.

const HASHES_PER_WORD: usize = 4;

#[derive(Default)]
pub struct HashFilter(Vec<u64>);

impl HashFilter {
    pub fn with_capacity(hashes: usize) -> Self {
        Self(vec![0; hashes.div_ceil(HASHES_PER_WORD)])
    }

    pub fn capacity(&self) -> usize {
        self.0.len() * HASHES_PER_WORD
    }

    /// The high half of the hash chooses a word, and the low half four bits in it.
    #[inline]
    fn position(&self, hash: u64) -> (usize, u64) {
        let word = ((hash >> 32) * self.0.len() as u64) >> 32;
        (word as usize, [0, 6, 12, 18].into_iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63)))
    }

    /// The capacity must not be 0. A filter that is filled past its capacity is wrong more often.
    pub fn extend(&mut self, hashes: &[u64]) {
        for &hash in hashes {
            self.insert(hash);
        }
    }

    /// Adds a hash, and says whether it may have had it before.
    #[inline]
    pub fn insert(&mut self, hash: u64) -> bool {
        let (word, bits) = self.position(hash);
        let before = self.0[word];
        self.0[word] |= bits;
        before & bits == bits
    }

    #[inline]
    pub fn may_have(&self, hash: u64) -> bool {
        let (word, bits) = self.position(hash);
        self.0.get(word).is_some_and(|found| found & bits == bits)
    }
}
