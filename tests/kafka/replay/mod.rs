//! `kreplay replay` of a plain slice.

mod compaction;
mod events;
mod exact;
mod interruptions;
mod old_broker_own_cluster;
mod pacing;
mod refusals;
mod sizes;
mod slices;
mod transactions;
mod windows;
