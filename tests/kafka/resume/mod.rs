//! A job never writes a record twice, however often it runs and however it ends.

mod disruptions;
mod forwarded;
mod growth;
mod placement;
mod refusals;
mod released;
mod reruns;
mod rivals;
mod shards;

const JOB: &str = "--start earliest --end latest --job-id job";
