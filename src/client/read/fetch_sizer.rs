//! How many bytes to ask for, from what earlier fetches brought.
//!
//! Asking for too much wastes budget and a cut-off batch. Asking for less than a batch brings nothing at all.

const MAX_FETCH_BYTES: usize = 1 << 20;
const MIN_FETCH_BYTES: usize = 4 << 10;
/// What the work on one chunk should yield: one batch that is nearly as large as brokers take by default.
const IDEAL_OUTPUT_BYTES: f64 = 0.92 * (1 << 20) as f64;
/// One source batch then yields a full batch and a sliver, and two yield three batches in place of four.
const OUTPUT_WITH_A_SLIVER: std::ops::Range<f64> = (1 << 20) as f64..(3 << 19) as f64;

#[derive(Clone, Copy)]
pub struct FetchSizer {
    bytes_per_offset: f64,
    batch_bytes: usize,
    /// The size of a chunk's output over that of the chunk.
    pub expansion: f64,
}

impl Default for FetchSizer {
    fn default() -> Self {
        Self { bytes_per_offset: 1024.0, batch_bytes: 0, expansion: 1.0 }
    }
}

impl FetchSizer {
    pub fn saw_batches(&mut self, bytes: usize, offsets: i64, largest: usize) {
        self.bytes_per_offset = bytes as f64 / offsets.max(1) as f64;
        self.batch_bytes = largest;
    }

    /// Enough for the `offsets` that are left, up to a full chunk.
    pub fn fetch_bytes(&self, offsets: i64) -> usize {
        let full = ((IDEAL_OUTPUT_BYTES / self.expansion) as usize).clamp(MAX_FETCH_BYTES / 4, MAX_FETCH_BYTES);
        // A producer's batches are much alike, so a whole number of them leaves little to be cut off.
        let batch = self.batch_bytes + self.batch_bytes / 64 + 1;
        let overflows = OUTPUT_WITH_A_SLIVER.contains(&(self.batch_bytes as f64 * self.expansion));
        let full = (full / batch).max(if overflows { 2 } else { 1 }) * batch;
        let rest = (offsets as f64 * self.bytes_per_offset * 1.05) as usize;
        rest.saturating_add(batch).min(full).max(MIN_FETCH_BYTES)
    }
}
