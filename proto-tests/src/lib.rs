//! What the protocol tests share: a record-batch codec that owes nothing to kreplay's, and a scripted cluster.

pub mod batch;
pub mod cluster;
pub mod connect;
pub mod decoders;
pub mod random;
