//! Reuse of large byte buffers.
//!
//! The allocator returns a large buffer to the system when it is freed. A fresh one then costs a page fault for every
//! 4 KB, which takes longer than filling it does.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

/// Below this the allocator is as good as a pool.
const MIN_POOLED_BYTES: usize = 64 << 10;
const MAX_IDLE_BYTES: usize = 5 << 20;
/// For [`BufferPool::deepen`], where about this much is in use at a time.
pub const DEEP_POOL_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct BufferPool(Arc<Mutex<IdleBuffers>>);

#[derive(Default)]
struct IdleBuffers {
    buffers: VecDeque<Vec<u8>>,
    deep_bytes: usize,
}

impl BufferPool {
    /// Keeps up to this many idle bytes from now on, for large chunks. Those have few sizes and come in waves,
    /// so freeing them would not lower the peak of memory. With buffers of many sizes, this would raise it.
    pub fn deepen(&self, bytes: usize) {
        let mut pool = self.0.lock();
        pool.deep_bytes = pool.deep_bytes.max(bytes);
    }

    /// An empty buffer with room for `bytes`, and not much more.
    pub fn take(&self, bytes: usize) -> Vec<u8> {
        if bytes < MIN_POOLED_BYTES {
            return Vec::with_capacity(bytes);
        }
        // Rounding up lets buffers of nearly equal size stand in for each other.
        let rounded = bytes.next_multiple_of(bytes.next_power_of_two() / 8);
        let idle = &mut self.0.lock().buffers;
        // The newest is the likeliest to be in the CPU's cache.
        let fitting = idle.iter().rposition(|buffer| (bytes..=rounded + rounded / 4).contains(&buffer.capacity()));
        fitting.and_then(|index| idle.remove(index)).unwrap_or_else(|| Vec::with_capacity(rounded))
    }

    pub fn give_back(&self, mut buffer: Vec<u8>) {
        let mut pool = self.0.lock();
        let max_bytes = MAX_IDLE_BYTES.max(pool.deep_bytes);
        if !(MIN_POOLED_BYTES..=max_bytes).contains(&buffer.capacity()) {
            return;
        }
        buffer.clear();
        pool.buffers.push_back(buffer);
        while pool.buffers.iter().map(Vec::capacity).sum::<usize>() > max_bytes {
            pool.buffers.pop_front();
        }
    }

    /// Shares `buffer`, which returns to the pool when its last reader is done.
    pub fn share(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < MIN_POOLED_BYTES {
            return buffer.into();
        }
        Bytes::from_owner(SharedBuffer { buffer, pool: self.clone() })
    }
}

struct SharedBuffer {
    buffer: Vec<u8>,
    pool: BufferPool,
}

impl AsRef<[u8]> for SharedBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        self.pool.give_back(std::mem::take(&mut self.buffer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn pool_of(count: usize, bytes: usize) -> BufferPool {
        let pool = BufferPool::default();
        (0..count).for_each(|_| pool.give_back(Vec::with_capacity(bytes)));
        pool
    }

    fn idle_bytes(pool: &BufferPool) -> usize {
        pool.0.lock().buffers.iter().map(Vec::capacity).sum()
    }

    #[test]
    fn a_buffer_serves_only_for_about_its_size() {
        let pool = pool_of(1, 2 * MIB);
        assert_eq!(pool.take(MIB).capacity(), MIB);
        assert_eq!(pool.take(2 * MIB - 300_000).capacity(), 2 * MIB);
        assert_eq!(idle_bytes(&pool), 0);
    }

    #[test]
    fn what_is_kept_is_bounded() {
        assert_eq!(idle_bytes(&pool_of(1, MAX_IDLE_BYTES + 1)), 0);
        let pool = pool_of(100, MIB);
        assert_eq!(idle_bytes(&pool), MAX_IDLE_BYTES);
        pool.deepen(DEEP_POOL_BYTES);
        (0..100).for_each(|_| pool.give_back(Vec::with_capacity(MIB)));
        assert_eq!(idle_bytes(&pool), DEEP_POOL_BYTES);
    }
}
