//! The headers of a replayed record that give its original offset. Users' topics hold them, so they never change.

pub const REPLAYED: &[u8] = b"x-replayed";
pub const ORIGINAL_PARTITION: &[u8] = b"x-original-partition";
pub const ORIGINAL_OFFSET: &[u8] = b"x-original-offset";
