//! A job and the cluster that it runs on, drawn from a seed.

use std::ops::Range;

use fastrand::Rng;
use futures_util::FutureExt;
use kreplay::Risk;
use kreplay::replay::{IdList, IdSource, IfOvertaken, Partitioner, Replay, Rules, Shard, Slice, Window};
use proto_tests::batch::Record;
use proto_tests::cluster::{Cluster, Flavor, Log, ProducerPolicy, State, TopicConfig};

use super::traffic::Traffic;
use crate::checker::{Expected, committed};
use crate::rig::{DESTINATION, JOB, SOURCE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Everything,
    SkipList,
    KeepList,
    Filter,
}

#[derive(Debug)]
pub struct Scenario {
    pub traffic: Traffic,
    ranges: Vec<(i32, Range<i64>)>,
    rule: Rule,
    /// The partition count of a destination whose records are placed by key.
    repartitioned: Option<i32>,
    /// `None` has the job create it.
    destination: Option<TopicConfig>,
    fresh_timestamps: bool,
    pub shards: i32,
}

impl Scenario {
    pub fn draw(rng: &mut Rng) -> (Self, Cluster) {
        let flavor = rng.choice([Flavor::Kafka, Flavor::Kafka, Flavor::Redpanda]).unwrap();
        let cluster = Cluster::new(flavor, rng.i32(1..=3), rng.u64(..));
        let (traffic, partitions) = (Traffic::draw(rng), rng.i32(1..=3));
        let (mut state, mut ranges) = (cluster.state(), Vec::new());
        let config = TopicConfig { compacted: traffic.compacted, ..TopicConfig::default() };
        for (partition, log) in (0..).zip(&mut state.create_topic(SOURCE, partitions, config).partitions) {
            traffic.fill(rng, log);
            ranges.extend(draw_ranges(rng, log).into_iter().map(|range| (partition, range)));
        }
        let destination = (rng.u8(0..8) > 0).then(|| draw_destination(rng));
        let repartitioned = (destination.is_some() && rng.u8(0..3) == 0).then(|| rng.i32(1..=4));
        if let Some(config) = &destination {
            state.create_topic(DESTINATION, repartitioned.unwrap_or(partitions), config.clone());
        }
        if rng.u8(0..8) == 0 {
            state.producer_policy = ProducerPolicy::IssuedIds;
        }
        drop(state);
        let scenario = Self {
            traffic,
            ranges,
            rule: rng
                .choice([Rule::Everything, Rule::Everything, Rule::SkipList, Rule::KeepList, Rule::Filter])
                .unwrap(),
            repartitioned,
            destination,
            fresh_timestamps: rng.u8(0..8) == 0,
            shards: if rng.u8(0..3) == 0 { partitions.min(2) } else { 1 },
        };
        (scenario, cluster)
    }

    pub fn expected(&self, state: &State) -> Expected {
        Expected::of(state, |partition, offset, record| {
            let is_in_range = self.ranges.iter().any(|(named, range)| *named == partition && range.contains(&offset));
            let is_chosen = match self.rule {
                Rule::Everything => true,
                Rule::SkipList => listed_id(record).is_none(),
                Rule::KeepList => listed_id(record).is_some(),
                Rule::Filter => offset % 3 != 0,
            };
            let destination = self.repartitioned.map_or(partition, |count| by_crc32(record, partition, count));
            (is_in_range && is_chosen).then_some(destination)
        })
    }

    /// One shard of the job, or all of it.
    pub fn replay(&self, state: &State, index: Option<i32>) -> Replay {
        let mut slice = Slice::ranges(SOURCE, self.ranges.clone(), Window::default());
        if let Some(index) = index.filter(|_| self.shards > 1) {
            slice = slice.shard(Shard { index, count: self.shards });
        }
        let mut rules =
            Rules { id: Some(IdSource::Header("id".into())), overtaken: IfOvertaken::Warn, ..Rules::default() };
        match self.rule {
            Rule::Everything => {}
            Rule::SkipList => rules.skip_ids.push(list(state)),
            Rule::KeepList => rules.only_ids.push(list(state)),
            Rule::Filter => rules.filter = Some("offset % 3 != 0".into()),
        }
        let rules = rules.load().now_or_never().expect("there is no file to wait for").unwrap();
        // A small source may hold none of a list's ids.
        let mut replay = Replay::new(slice, DESTINATION).job_id(JOB).rules(rules).allow(Risk::Unmatched);
        if self.destination.is_none() {
            replay = replay.create_destination();
        }
        if self.fresh_timestamps {
            replay = replay.fresh_timestamps();
        }
        replay.partitioner(self.repartitioned.map_or(Partitioner::Same, |_| Partitioner::Crc32))
    }
}

/// The whole log, a part of it, or two parts.
fn draw_ranges(rng: &mut Rng, log: &Log) -> Vec<Range<i64>> {
    let (start, end) = (log.start_offset(), log.end_offset());
    let mut cuts: Vec<_> = (0..rng.choice([0, 0, 2, 4]).unwrap()).map(|_| rng.i64(start..=end)).collect();
    if cuts.is_empty() {
        cuts.extend([start, end]);
    }
    cuts.sort_unstable();
    cuts.chunks(2).map(|pair| pair[0]..pair[1]).collect()
}

fn draw_destination(rng: &mut Rng) -> TopicConfig {
    let log_append_time = rng.u8(0..5) == 0;
    TopicConfig {
        log_append_time,
        max_message_bytes: rng.choice([1000, 1 << 20]).unwrap(),
        // A run that cannot see that timestamps are overwritten loses them, which `verify` then reports.
        may_describe_configs: log_append_time || rng.u8(0..4) > 0,
        ..TopicConfig::default()
    }
}

/// The lists name about half of the records.
fn listed_id(record: &Record) -> Option<&str> {
    record.header("id").filter(|id| *id < "8")
}

fn list(state: &State) -> IdList {
    let records = state.topics[SOURCE].partitions.iter().flat_map(committed);
    IdList::Ids(records.filter_map(|(_, record)| listed_id(&record).map(Vec::from)).collect())
}

fn by_crc32(record: &Record, source: i32, count: i32) -> i32 {
    let Some(key) = record.key.as_ref().filter(|key| !key.is_empty()) else { return source % count };
    let mut crc = flate2::Crc::new();
    crc.update(key);
    (crc.sum() % count as u32) as i32
}
