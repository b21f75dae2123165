//! The chosen offsets of one partition, as lines of a plan file. Both forms are stored by users, and must not change.
//!
//! - *Readable*, for a few runs of offsets: `10-25,40,47-48`, with both ends included.
//! - *Packed*, for many. Each run is written as its distance from the end of the run before it, then `+` and how many
//!   more offsets it has if it has several, then a comma. So the example is `10+15,14,6+1,`. That text is compressed
//!   with zlib, and encoded in Base64. A scattered record takes a little over a byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use twox_hash::XxHash3_64;

use super::format::damaged;
use crate::offset_set::OffsetSet;
use crate::{Code, Error, Result};

/// A reviewer does not read more runs than this.
const MAX_READABLE_RUNS: usize = 200;
const READABLE_RUNS_PER_LINE: usize = 8;
/// Short enough that mail does not wrap it.
const PACKED_LINE_LENGTH: usize = 64;
/// Two numbers of 19 digits, and their punctuation.
const MAX_PACKED_RUN_BYTES: u64 = 40;

pub fn checksum(partition: i32, offsets: &OffsetSet) -> String {
    let add_run = |hash, run: Range<i64>| {
        XxHash3_64::oneshot_with_seed(hash, [run.start, run.end].map(i64::to_le_bytes).as_flattened())
    };
    format!("{:016x}", offsets.runs().fold(partition as u64, add_run))
}

/// `None` if there are too many runs.
pub fn to_readable(offsets: &OffsetSet) -> Option<Vec<String>> {
    let show = |run: Range<i64>| match run.end - 1 {
        last if last == run.start => last.to_string(),
        last => format!("{}-{last}", run.start),
    };
    let runs: Vec<_> = offsets.runs().take(MAX_READABLE_RUNS + 1).map(show).collect();
    (runs.len() <= MAX_READABLE_RUNS).then(|| runs.chunks(READABLE_RUNS_PER_LINE).map(|line| line.join(",")).collect())
}

pub fn from_readable(lines: &[String], max_span: u64) -> Result<OffsetSet> {
    let parse = |run: &str| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        Some(first.trim().parse().ok()?..last.trim().parse::<i64>().ok()?.checked_add(1)?)
    };
    let mut offsets = RisingRuns::new(max_span);
    for run in lines.iter().flat_map(|line| line.split(',')) {
        offsets.push(parse(run))?;
    }
    Ok(offsets.finish())
}

pub fn to_packed(offsets: &OffsetSet) -> Vec<String> {
    let mut text = std::io::BufWriter::new(ZlibEncoder::new(Vec::new(), flate2::Compression::default()));
    let mut end = 0;
    for run in offsets.runs() {
        let written = match run.end - run.start - 1 {
            0 => write!(text, "{},", run.start - end),
            more => write!(text, "{}+{more},", run.start - end),
        };
        written.expect("it is written to memory");
        end = run.end;
    }
    let packed = text.into_inner().ok().and_then(|encoder| encoder.finish().ok()).expect("it is written to memory");
    packed.chunks(PACKED_LINE_LENGTH / 4 * 3).map(|line| STANDARD.encode(line)).collect()
}

/// It unpacks no more than `records` can take, however far the lines would unpack.
pub fn from_packed(lines: &[String], max_span: u64, records: u64) -> Result<OffsetSet> {
    let packed = STANDARD.decode(lines.concat()).map_err(|_| unreadable())?;
    let mut text = BufReader::new(ZlibDecoder::new(&packed[..]));
    let mut offsets = RisingRuns::new(max_span);
    let mut run = Vec::new();
    for _ in 0..=records {
        run.clear();
        if text.by_ref().take(MAX_PACKED_RUN_BYTES).read_until(b',', &mut run).map_err(|_| unreadable())? == 0 {
            return Ok(offsets.finish());
        }
        offsets.push(parse_packed_run(&run, offsets.end))?;
    }
    Err(unreadable())
}

fn parse_packed_run(run: &[u8], previous_end: i64) -> Option<Range<i64>> {
    let run = str::from_utf8(run).ok()?.strip_suffix(',')?;
    let (distance, more) = run.split_once('+').unwrap_or((run, "0"));
    let start = previous_end.checked_add(distance.parse().ok()?)?;
    Some(start..start.checked_add(more.parse().ok()?)?.checked_add(1)?)
}

fn unreadable() -> Error {
    damaged("its offsets cannot be read")
}

/// Collects runs that come from a file, and so may be anything.
struct RisingRuns {
    offsets: OffsetSet,
    start: Option<i64>,
    end: i64,
    max_span: u64,
}

impl RisingRuns {
    fn new(max_span: u64) -> Self {
        Self { offsets: OffsetSet::default(), start: None, end: 0, max_span }
    }

    /// `None` stands for a run that could not be parsed.
    fn push(&mut self, run: Option<Range<i64>>) -> Result<()> {
        let run = run.filter(|run| self.end <= run.start && !run.is_empty()).ok_or_else(unreadable)?;
        let start = *self.start.get_or_insert(run.start);
        if (run.end - start) as u64 > self.max_span {
            return Err(Error::invalid(Code::PlanFile, "the plan spans more offsets than the limit of 10 billion")
                .with_hint("make a plan for each part of the slice"));
        }
        self.offsets.insert(&run);
        self.end = run.end;
        Ok(())
    }

    fn finish(mut self) -> OffsetSet {
        self.offsets.compact();
        self.offsets
    }
}
