//! The flags of a replay, which `verify` takes too.

use std::num::NonZeroU64;

use kreplay::replay::job::Job;
use kreplay::replay::slice::{Bounds, Shard};
use kreplay::replay::{Observer, Partitioner};
use kreplay::{Client, Code, Compression, Config, Error, Result};

use super::{ChoosingFlags, SliceFlags, one_of};
use crate::cli::Context;
use crate::cli::connect::DestinationFlags;

const HEADING: &str = "Writing";

#[derive(clap::Args)]
pub struct JobFlags {
    #[command(flatten)]
    slice: SliceFlags,

    /// The topic to write
    #[arg(long, value_name = "TOPIC", required = true, display_order = 2)]
    destination: Option<String>,

    /// Names the job, which never writes a record twice, however often it is run [default: a new id]
    #[arg(long, value_name = "ID", display_order = 8)]
    pub job_id: Option<String>,

    /// Run every check and print the records, but write nothing
    #[arg(long, display_order = 9)]
    pub dry_run: bool,

    /// Write at most this many records a second
    #[arg(long, value_name = "N", value_parser = parse_positive, allow_negative_numbers = true, display_order = 10)]
    messages_per_second: Option<NonZeroU64>,

    /// Log a line every N replayed records, in place of the progress bar
    #[arg(long, value_name = "N", value_parser = parse_positive, allow_negative_numbers = true, display_order = 11)]
    pub progress_every: Option<NonZeroU64>,

    /// In a dry run, print only the first N records and count the rest
    #[arg(long, value_name = "N", requires = "dry_run", help_heading = HEADING)]
    pub preview: Option<u64>,

    /// Create the destination if it is absent, with the source's partition count
    #[arg(long, help_heading = HEADING)]
    create_destination: bool,

    /// The group that will consume the replay. Where it has no commit, it gets one at the replay's first record
    #[arg(long, value_name = "GROUP", help_heading = HEADING)]
    destination_group: Option<String>,

    /// Write at most this many bytes a second
    #[arg(long, value_name = "N", value_parser = parse_positive, allow_negative_numbers = true, help_heading = HEADING)]
    bytes_per_second: Option<NonZeroU64>,

    /// Keep the records' timestamps, or give them the time of the replay
    #[arg(
        long = "timestamps", id = "timestamps", value_name = "WHICH", default_value = "keep", help_heading = HEADING,
        action = clap::ArgAction::Set, value_parser = one_of([("keep", false), ("now", true)]),
    )]
    fresh_timestamps: bool,

    /// How to compress what is written; `same` follows the source
    #[arg(
        long, value_name = "CODEC", default_value = "same", help_heading = HEADING,
        value_parser = one_of([
            ("same", None),
            ("none", Some(Compression::None)),
            ("gzip", Some(Compression::Gzip)),
            ("snappy", Some(Compression::Snappy)),
            ("lz4", Some(Compression::Lz4)),
            ("zstd", Some(Compression::Zstd)),
        ].map(|(name, codec)| (name, Codec(codec)))),
    )]
    compression: Codec,

    /// Keep the partition number, or hash the key as Java (murmur2) or librdkafka (crc32) does
    #[arg(
        long, value_name = "HOW", default_value = "same", help_heading = HEADING,
        value_parser = one_of([("same", Partitioner::Same), ("murmur2", Partitioner::Murmur2), ("crc32", Partitioner::Crc32)]),
    )]
    partitioner: Partitioner,

    /// Take the partitions P where P mod N = I, so that N processes share one job
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = HEADING)]
    shard: Option<Shard>,

    #[command(flatten)]
    pub other_cluster: DestinationFlags,

    #[command(flatten)]
    choosing: ChoosingFlags,
}

#[derive(Clone, Copy)]
struct Codec(Option<Compression>);

/// A job, and the clusters that it runs between.
pub struct Connected {
    pub job: Job,
    pub config: Config,
    pub source: Client,
    pub destination: Client,
}

impl JobFlags {
    /// Whatever is wrong with the flags or their files is found before a cluster is asked.
    pub async fn connect(&self, context: &Context, observer: Observer) -> Result<Connected> {
        let mut job = self.job(context, observer)?;
        let (config, other_config) = (context.connect.config()?, self.other_cluster.config(&context.connect)?);
        job.selection = self.choosing.selection(&job.observer).await?;
        let source = context.connect_to(config.clone()).await?;
        let destination = match other_config {
            Some(config) => {
                context.connect_to(config).await.map_err(|error| error.within("the destination's cluster"))?
            }
            None => source.clone(),
        };
        Ok(Connected { job, config, source, destination })
    }

    fn job(&self, context: &Context, observer: Observer) -> Result<Job> {
        let mut slice = self.slice.slice()?;
        slice.shard = self.shard;
        slice.is_frozen = self.choosing.is_pinned() && matches!(slice.bounds, Bounds::Ranges(_));
        let job = Job {
            id: self.job_id.clone(),
            partitioner: self.partitioner,
            compression: self.compression.0,
            fresh_timestamps: self.fresh_timestamps,
            messages_per_second: self.messages_per_second,
            bytes_per_second: self.bytes_per_second,
            create_destination: self.create_destination,
            destination_group: self.destination_group.clone(),
            dry_run: self.dry_run,
            allowed: context.allowed(),
            observer,
            ..Job::new(slice, self.destination.clone().expect("the flag is required"))
        };
        job.validate()?;
        let needs_id = [
            (self.choosing.has_lists(), "a list of ids needs --job-id, so that a second run writes no record again"),
            (self.shard.is_some(), "--shard needs --job-id, which all the shards share"),
        ];
        match needs_id.iter().find(|(needs, _)| *needs && job.id.is_none()) {
            Some((_, message)) => {
                Err(Error::invalid(Code::Usage, *message).with_hint("add one, as in --job-id incident-42"))
            }
            None => Ok(job),
        }
    }
}

fn parse_positive(text: &str) -> Result<NonZeroU64, &'static str> {
    text.parse().map_err(|_| "write a whole number of 1 or more")
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    match numbers {
        Some((index, count)) if (0..count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N with I from 0 to N-1, as in 0/4"),
    }
}
