//! What one record becomes in the destination.

mod partitioner;
pub mod provenance;

pub use partitioner::Partitioner;
