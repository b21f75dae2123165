//! The real engine against the scripted cluster, on paused time unless a module says otherwise.

mod capped;
mod changes;
mod checker;
mod consumer;
mod creation;
mod distance;
mod faults;
mod jobs;
mod letters;
mod pipelining;
mod plain;
mod producers;
mod redrives;
mod rig;
mod rivals;
mod simulation;
mod vendors;
mod worker_threads;
