//! Sets of offsets: next to nothing for unbroken runs, and about a bit per offset at worst.

use std::ops::Range;

use roaring::RoaringTreemap;

pub fn length(offsets: &Range<i64>) -> u64 {
    (offsets.end - offsets.start).max(0) as u64
}

pub fn length_of_all(ranges: &[Range<i64>]) -> u64 {
    ranges.iter().map(length).sum()
}

/// The offsets that lie in both ranges.
pub fn overlap(one: &Range<i64>, other: &Range<i64>) -> Range<i64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// The offsets of `ranges` that lie in none of `others`. In both, the ranges are sorted and do not overlap.
pub fn difference(ranges: &[Range<i64>], others: &[Range<i64>]) -> Vec<Range<i64>> {
    let mut rest = Vec::new();
    for range in ranges {
        let mut start = range.start;
        let ahead = &others[others.partition_point(|other| other.end <= start)..];
        for other in ahead.iter().take_while(|other| other.start < range.end).filter(|other| !other.is_empty()) {
            rest.push(start..other.start);
            start = other.end;
        }
        rest.push(start..range.end);
    }
    rest.retain(|range| !range.is_empty());
    rest
}

fn unsigned(offsets: &Range<i64>) -> Range<u64> {
    offsets.start as u64..offsets.end.max(offsets.start) as u64
}

#[derive(Clone, Debug, Default)]
pub struct OffsetSet(RoaringTreemap);

impl OffsetSet {
    pub fn insert(&mut self, offsets: &Range<i64>) {
        self.insert_counting(offsets);
    }

    pub fn insert_one(&mut self, offset: i64) {
        self.0.insert(offset as u64);
    }

    pub fn insert_runs(&mut self, runs: &Runs) {
        runs.0.iter().for_each(|run| self.insert(run));
    }

    /// Returns how many of `offsets` were new.
    pub fn insert_counting(&mut self, offsets: &Range<i64>) -> u64 {
        if length(offsets) == 1 {
            self.0.insert(offsets.start as u64).into()
        } else {
            self.0.insert_range(unsigned(offsets))
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.0 |= &other.0;
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub fn shared_with(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub fn count_shared(&self, other: &Self) -> u64 {
        self.0.intersection_len(&other.0)
    }

    pub fn remove(&mut self, offset: i64) {
        self.0.remove(offset as u64);
    }

    /// Turns stretches of many short runs into bits, which are smaller and are tested without a search.
    pub fn compact(&mut self) {
        self.0.optimize();
    }

    #[inline]
    pub fn contains(&self, offset: i64) -> bool {
        self.0.contains(offset as u64)
    }

    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// From the lowest offset to after the highest.
    pub fn span(&self) -> Range<i64> {
        self.0.min().zip(self.0.max()).map_or(0..0, |(first, last)| first as i64..last as i64 + 1)
    }

    pub fn count_in(&self, offsets: &Range<i64>) -> u64 {
        self.0.range_cardinality(unsigned(offsets))
    }

    pub fn first_in(&self, offsets: &Range<i64>) -> Option<i64> {
        if self.count_in(offsets) == 0 {
            return None;
        }
        offsets.clone().find(|&offset| self.contains(offset))
    }

    /// The first of `offsets` that is not in the set, or their end.
    pub fn first_gap(&self, offsets: &Range<i64>) -> i64 {
        // A binary search for the longest front of `offsets` that the set holds whole.
        let mut whole_until = offsets.start;
        let mut broken_at = offsets.end + 1;
        while broken_at - whole_until > 1 {
            let middle = whole_until.midpoint(broken_at);
            if self.0.contains_range(unsigned(&(offsets.start..middle))) {
                whole_until = middle;
            } else {
                broken_at = middle;
            }
        }
        whole_until
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|offset| offset as i64)
    }

    /// The offsets in order, with neighbours joined.
    pub fn runs(&self) -> impl Iterator<Item = Range<i64>> {
        self.runs_in(0..i64::MAX)
    }

    fn runs_in(&self, wanted: Range<i64>) -> impl Iterator<Item = Range<i64>> {
        // The set keeps each span of 2^32 offsets in a bitmap of its own, so a run may go on in the next.
        let spans = self.0.bitmaps().filter_map(move |(high, bitmap)| {
            let base = i64::from(high) << 32;
            let part = overlap(&wanted, &(base..base.saturating_add(1 << 32)));
            (!part.is_empty()).then(|| (base, bitmap.range(part.start as u32..=(part.end - 1) as u32)))
        });
        let pieces = spans.flat_map(|(base, mut offsets)| {
            std::iter::from_fn(move || offsets.next_range())
                .map(move |run| base + i64::from(*run.start())..base + i64::from(*run.end()) + 1)
        });
        let mut pieces = pieces.peekable();
        std::iter::from_fn(move || {
            let mut run = pieces.next()?;
            while let Some(next) = pieces.next_if(|next| next.start == run.end) {
                run.end = next.end;
            }
            Some(run)
        })
    }
}

/// Answers for offsets that are asked in rising order, without a search for each.
#[derive(Default)]
pub struct RisingLookup {
    /// The lowest last.
    runs: Vec<Range<i64>>,
}

impl RisingLookup {
    pub fn new(set: &OffsetSet, within: Range<i64>) -> Self {
        let mut runs = Vec::from_iter(set.runs_in(within));
        runs.reverse();
        Self { runs }
    }

    #[inline]
    pub fn contains(&mut self, offset: i64) -> bool {
        self.first_missing_from(offset) > offset
    }

    #[inline]
    pub fn first_missing_from(&mut self, offset: i64) -> i64 {
        while self.runs.pop_if(|run| run.end <= offset).is_some() {}
        self.runs.last().filter(|run| run.start <= offset).map_or(offset, |run| run.end)
    }
}

/// Offsets in the order in which they came, with neighbours joined.
#[derive(Clone, Debug, Default)]
pub struct Runs(pub Vec<Range<i64>>);

impl Runs {
    #[inline]
    pub fn push(&mut self, offset: i64) {
        self.push_run(offset..offset + 1);
    }

    /// `offsets` is not empty.
    #[inline]
    pub fn push_run(&mut self, offsets: Range<i64>) {
        match self.0.last_mut() {
            Some(run) if run.end == offsets.start => run.end = offsets.end,
            _ => self.0.push(offsets),
        }
    }

    /// -1 if there is none.
    pub fn highest(&self) -> i64 {
        self.0.iter().map(|run| run.end - 1).max().unwrap_or(-1)
    }

    pub fn offsets(&self) -> impl Iterator<Item = i64> {
        self.0.iter().cloned().flatten()
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Range<i64>>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_gaps_and_members_across_word_boundaries() {
        let edge = 1 << 32;
        let mut set = OffsetSet::default();
        set.insert(&(edge - 5..edge + 5));
        set.insert(&(edge + 6..edge + 7));
        assert_eq!(set.first_gap(&(edge - 5..edge + 9)), edge + 5);
        assert_eq!(set.first_gap(&(edge - 6..edge)), edge - 6);
        assert_eq!(set.first_gap(&(edge - 2..edge + 2)), edge + 2);
        assert_eq!(set.first_in(&(edge + 5..edge + 9)), Some(edge + 6));
        assert_eq!(set.first_in(&(0..edge - 5)), None);
        assert_eq!(set.count_in(&(edge..edge + 9)), 6);
        assert_eq!(Vec::from_iter(set.runs()), [edge - 5..edge + 5, edge + 6..edge + 7]);
    }

    #[test]
    fn a_rising_lookup_agrees_with_the_set() {
        let mut random = fastrand::Rng::with_seed(4);
        for longest_run in [2, 5, 40, 100_000] {
            let all = (1 << 32) - 70_000..(1 << 32) + 70_000;
            let mut set = OffsetSet::default();
            let mut end = all.start;
            while end < all.end {
                let start = end + random.i64(1..5);
                end = start + random.i64(1..longest_run);
                set.insert(&(start..end));
            }
            set.compact();
            for _ in 0..20 {
                let start = random.i64(all.clone());
                let within = start..start + random.i64(0..20_000);
                let mut lookup = RisingLookup::new(&set, within.clone());
                assert!(within.step_by(random.usize(1..4)).all(|at| lookup.contains(at) == set.contains(at)));
            }
        }
    }
}
