//! A job never writes a record twice, however often it runs and however it ends.

mod disruptions;
mod refusals;
mod reruns;
mod shards;

const JOB: &str = "--start earliest --end latest --job-id job";
