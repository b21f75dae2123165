//! Asking the CPU to load memory before it is needed.
//!
//! The CPU does that by itself, but only within a page. Batches are far larger, and mostly come from another core.

const LINE_BYTES: usize = 64;
/// How far ahead of the work the memory is asked for.
const LEAD_BYTES: usize = 2 << 10;

/// For work that is at `position`, and moves on by about `bytes` before the next call. No address can fault.
#[inline(always)]
pub fn ahead_of(position: *const u8, bytes: usize) {
    for lines in (LEAD_BYTES..LEAD_BYTES + bytes.min(LEAD_BYTES)).step_by(2 * LINE_BYTES) {
        line(position.wrapping_add(lines));
        line(position.wrapping_add(lines + LINE_BYTES));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn line(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline(always)]
        fn prefetch(sse2: Sse2, address: *const u8) {
            _mm_prefetch::<_MM_HINT_T0>(address.cast());
        }
    );
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        prefetch(sse2, address);
    }
}

/// Stable Rust has no such instruction for other processors.
#[cfg(not(target_arch = "x86_64"))]
pub fn line(_: *const u8) {}
