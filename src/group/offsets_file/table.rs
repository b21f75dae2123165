//! Kafka's CSV and the tables of its tools and of rpk, with any separator and with or without a header.

use super::cells::{SEPARATORS, Splitter, bare};
use super::remarks::{Remark, group_heading, remark};
use super::{Cells, OffsetsFile, Unused, bad_line, is_group_title, is_topic_name, not_utf_8, shown};
use crate::text_file::is_garbled;
use crate::{Code, Error, Result};

const SAMPLED_LINES: usize = 100;
/// Past the longest name of a group, even where each of its bytes is escaped.
const MAX_LINE_BYTES: usize = 128 << 10;
/// Titles for the column of offsets, the likeliest first. The last two are those of Kafka's own tables.
const OFFSET_TITLES: [&str; 3] = ["offset", "newoffset", "currentoffset"];

pub fn read(text: &str, file: &mut OffsetsFile) -> Result<()> {
    if let Some((number, _)) = lines(text).find(|(_, line)| line.len() > MAX_LINE_BYTES) {
        return Err(bad_line(number, format!("it is over the limit of {MAX_LINE_BYTES} bytes")));
    }
    let sample = lines(text).filter(|(_, line)| comment(line).is_none() && remark(line).is_none());
    let mut reader = Reader::for_sample(&Vec::from_iter(sample.take(SAMPLED_LINES)));
    lines(text).try_for_each(|(number, line)| reader.read_line(number, line, file))
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(all).filter(|(_, line)| !line.trim().is_empty())
}

fn comment(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')
}

struct Reader<'a> {
    splitter: Splitter,
    /// The line of a header that precedes all rows, or 0. Only a header shows that what stands above it is a title,
    /// and not a damaged row.
    first_header: usize,
    columns: Option<Columns>,
    /// The group that was last named on a line of its own.
    heading: Option<&'a str>,
}

impl<'a> Reader<'a> {
    /// Takes the separator under which most of `sample` makes sense, or else the first that it holds.
    fn for_sample(sample: &[(usize, &str)]) -> Self {
        let merit = |&separator: &u8| {
            let mut splitter = Splitter::new(separator);
            let known = sample.iter().filter(|(_, line)| is_header_or_row(&splitter.cells(line))).count();
            (known, sample.iter().any(|(_, line)| line.contains(char::from(separator))))
        };
        let mut splitter = Splitter::new(SEPARATORS.into_iter().rev().max_by_key(merit).unwrap_or(b','));
        let mut split = sample.iter().map(|(number, line)| (*number, splitter.cells(line)));
        let first_known = split.find(|(_, cells)| is_header_or_row(cells));
        let first_header = first_known.filter(|(_, cells)| Columns::of(cells).is_some());
        Self { splitter, first_header: first_header.map_or(0, |(number, _)| number), columns: None, heading: None }
    }

    fn read_line(&mut self, number: usize, line: &'a str, file: &mut OffsetsFile) -> Result<()> {
        let cells = self.splitter.cells(comment(line).unwrap_or(line));
        let row = match &self.columns {
            Some(columns) => columns.pick(&cells),
            None => by_position(&cells),
        };
        let is_row = row.as_ref().is_some_and(looks_like_row);
        if comment(line).is_some() {
            if is_row {
                file.note_unused(Unused::Comment, number, line);
            }
            return Ok(());
        }
        if !is_row && self.read_other_line(number, line, &cells, file)? {
            return Ok(());
        }
        match row {
            // Kafka lists a member that holds no partition so.
            Some(Cells { topic: "-", partition: "-", .. }) => Ok(()),
            Some(row) => {
                let has_decimal_point = self.splitter.separator == b',';
                file.add(number, &Cells { group: row.group.or(self.heading), ..row }, has_decimal_point)
            }
            None if is_garbled(line) => Err(not_utf_8(number, &shown(line))),
            None => {
                Err(bad_line(number, format!("{} is not a row with a topic, a partition and an offset", shown(line))))
            }
        }
    }

    /// Takes a line that is no sound row. False if it is nothing else either, and so a damaged row.
    fn read_other_line(
        &mut self,
        number: usize,
        line: &'a str,
        cells: &[String],
        file: &mut OffsetsFile,
    ) -> Result<bool> {
        match remark(line) {
            Some(Remark::Note) => {}
            Some(Remark::Warning) => file.note_unused(Unused::ToolWarning, number, line),
            Some(Remark::Failure) => {
                return Err(Error::invalid(
                    Code::OffsetsFile,
                    format!("line {number}: the export failed with {}", shown(line)),
                )
                .with_hint("the file may lack partitions: export it again"));
            }
            None if cells.is_empty() => {}
            None => match (Columns::of(cells), group_heading(line)) {
                (Some(columns), _) => self.columns = Some(columns),
                (None, Some(group)) => self.heading = Some(group),
                (None, None) if number < self.first_header => file.note_unused(Unused::Title, number, line),
                (None, None) => return Ok(false),
            },
        }
        Ok(true)
    }
}

fn is_header_or_row(cells: &[String]) -> bool {
    Columns::of(cells).is_some() || by_position(cells).as_ref().is_some_and(looks_like_row)
}

/// Its numbers may yet be wrong.
fn looks_like_row(row: &Cells<'_>) -> bool {
    let has_offset = row.offset.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
    is_topic_name(row.topic) && row.partition.replace(',', ".").parse::<f64>().is_ok() && has_offset
}

fn by_position(cells: &[String]) -> Option<Cells<'_>> {
    let margin = cells.iter().take_while(|cell| cell.is_empty()).count();
    let (group, [topic, partition, offset]) = cells[margin..].split_last_chunk()?;
    let group = match group {
        [] => None,
        [group] => Some(group.as_str()),
        _ => return None,
    };
    Some(Cells { group, topic: bare(topic), partition: bare(partition), offset: bare(offset) })
}

/// Where a header puts each column.
struct Columns {
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
    count: usize,
}

impl Columns {
    fn of(cells: &[String]) -> Option<Self> {
        let letters = |cell: &String| cell.to_ascii_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let titles: Vec<_> = cells.iter().map(letters).collect();
        let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| titles.iter().position(|title| title == wanted));
        Some(Self {
            partition: find(&["partition"])?,
            topic: find(&["topic"])?,
            offset: find(&OFFSET_TITLES)?,
            group: find(&["group", "groupid", "consumergroup"])
                .or(titles.iter().position(|title| is_group_title(title))),
            count: cells.len(),
        })
    }

    /// A row that is wider than its header may hold a number that was split at its thousands.
    fn pick<'a>(&self, cells: &'a [String]) -> Option<Cells<'a>> {
        let cell = |index: usize| cells.get(index).map_or("", String::as_str);
        (cells.len() <= self.count).then(|| Cells {
            group: self.group.map(cell),
            topic: bare(cell(self.topic)),
            partition: bare(cell(self.partition)),
            offset: bare(cell(self.offset)),
        })
    }
}
