//! The fields inside a record's key or value, found by their paths.

pub mod json;
