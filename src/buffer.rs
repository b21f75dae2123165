//! Reuse of large byte buffers.
//!
//! A fresh megabyte from the allocator costs a page fault for every 4 KB, which is dearer than filling it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::sync::Lock;

/// Below this the allocator is as good as a pool.
const SMALLEST_POOLED_BYTES: usize = 64 << 10;
const MOST_IDLE_BYTES: usize = 5 << 20;

#[derive(Clone, Default)]
pub struct BufferPool(Arc<Mutex<VecDeque<Vec<u8>>>>);

impl BufferPool {
    /// An empty buffer with room for at least `bytes`.
    pub fn take(&self, bytes: usize) -> Vec<u8> {
        if bytes < SMALLEST_POOLED_BYTES {
            return Vec::with_capacity(bytes);
        }
        // Rounding up lets buffers of nearly equal size stand in for each other.
        let rounded = bytes.next_multiple_of(bytes.next_power_of_two() / 8);
        let mut idle = self.0.locked();
        // The newest is the likeliest to be in the CPU's cache.
        let fitting = idle.iter().rposition(|buffer| (bytes..=2 * rounded).contains(&buffer.capacity()));
        fitting.and_then(|index| idle.remove(index)).unwrap_or_else(|| Vec::with_capacity(rounded))
    }

    pub fn give_back(&self, mut buffer: Vec<u8>) {
        if !(SMALLEST_POOLED_BYTES..=MOST_IDLE_BYTES).contains(&buffer.capacity()) {
            return;
        }
        buffer.clear();
        let mut idle = self.0.locked();
        idle.push_back(buffer);
        while idle.iter().map(Vec::capacity).sum::<usize>() > MOST_IDLE_BYTES {
            idle.pop_front();
        }
    }

    /// Shares `buffer`, which returns to the pool when its last reader is done.
    pub fn share(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < SMALLEST_POOLED_BYTES {
            return buffer.into();
        }
        Bytes::from_owner(Lent { buffer, pool: self.clone() })
    }

    pub fn copy(&self, bytes: &[u8]) -> Bytes {
        let mut buffer = self.take(bytes.len());
        buffer.extend_from_slice(bytes);
        self.share(buffer)
    }
}

struct Lent {
    buffer: Vec<u8>,
    pool: BufferPool,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.pool.give_back(std::mem::take(&mut self.buffer));
    }
}
