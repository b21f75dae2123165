//! The real engine against the scripted cluster, on paused time.

mod changes;
mod checker;
mod faults;
mod plain;
mod rig;
mod rivals;
mod simulation;
