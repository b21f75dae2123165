//! The kreplay binary against real Apache Kafka, judged by librdkafka. A module for each area.
//!
//! A test or module that needs a feature which old brokers lack has `since_kafka_3` or `since_kafka_4` in its name.
//! `scripts/test` filters those out on older versions, so they never count as passed there.
//! One that starts a cluster of its own has `own_cluster` in its name, which `scripts/test --short` leaves out.

mod chains_own_cluster;
mod chaos_own_cluster;
mod choose;
mod client;
mod command_line;
mod creation_own_cluster;
mod dead_letters;
mod examples;
mod group;
mod jobs;
mod limits_own_cluster;
mod mending;
mod offsets;
mod reference;
mod registry;
mod replay;
mod resume;
mod rig;
mod runbooks;
mod save;
mod schemas;
mod screens;
mod secure_own_cluster;
mod send_window_own_cluster;
mod tiered_own_cluster;
mod topics;
mod verify;
