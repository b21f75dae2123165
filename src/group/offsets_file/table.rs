//! Kafka's CSV and rpk's columns, with any separator and with or without a header.

use std::io::Cursor;

use super::{CODE, Cells, OffsetsFile, bad_line, shown};
use crate::{Error, Result};

/// A space stands for any run of white space.
const SEPARATORS: [u8; 5] = *b",;\t| ";
const SAMPLED_LINES: usize = 100;
/// Past the longest name of a group.
const LONGEST_LINE: usize = 64 << 10;
/// Titles for the column of offsets, the likeliest first. The last two are those of Kafka's own tables.
const OFFSET_TITLES: [&str; 3] = ["offset", "newoffset", "currentoffset"];

pub fn read(text: &str, file: &mut OffsetsFile) -> Result<()> {
    let lines = || {
        let all = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
        (1..).zip(all).filter(|(_, line)| !is_remark(line))
    };
    for (number, line) in lines() {
        if line.len() > LONGEST_LINE {
            return Err(bad_line(number, format!("it is over the limit of {LONGEST_LINE} bytes")));
        }
        if starts_with(line, "error:") {
            return Err(Error::invalid(CODE, format!("line {number}: the export failed with {}", shown(line)))
                .with_hint("the file may lack partitions: export it again"));
        }
    }
    let sample: Vec<_> = lines().take(SAMPLED_LINES).map(|(_, line)| line).collect();
    let mut splitter = Splitter::for_lines(&sample);
    // Only a header shows that what stands above it is a title, and not a damaged row.
    let first_known = sample.iter().map(|line| splitter.cells(line)).enumerate().find(|(_, cells)| is_known(cells));
    let titles = first_known.filter(|(_, cells)| Columns::of(cells).is_some()).map_or(0, |(index, _)| index);

    let (mut columns, has_decimal_point) = (None, splitter.separator == b',');
    for (number, line) in lines().skip(titles) {
        let cells = splitter.cells(line);
        if let header @ Some(_) = Columns::of(&cells) {
            columns = header;
        } else if !cells.is_empty() {
            let row = columns.as_ref().map_or_else(|| by_position(&cells), |columns| columns.pick(&cells));
            let row = row.ok_or_else(|| {
                bad_line(number, format!("{} is not a row with a topic, a partition and an offset", shown(line)))
            })?;
            file.add(number, &row, has_decimal_point)?;
        }
    }
    Ok(())
}

/// Blank lines, comments, Excel's note of the separator, and the warnings that Kafka's tool mixes into an export.
fn is_remark(line: &str) -> bool {
    let is_logged = line.starts_with('[') && line.contains("] WARN ");
    let is_marked = ["warn:", "warning:", "sep="].iter().any(|start| starts_with(line, start));
    line.trim().is_empty() || line.trim_start().starts_with('#') || is_logged || is_marked
}

/// A spreadsheet may have put the line in quotes.
fn starts_with(line: &str, start: &str) -> bool {
    let line = line.trim_start_matches(['"', ' ']);
    line.get(..start.len()).is_some_and(|front| front.eq_ignore_ascii_case(start))
}

/// Whether these cells look like a header or a row.
fn is_known(cells: &[String]) -> bool {
    let is_number = |cell: &str| cell.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
    let is_row = |row: Cells<'_>| row.partition.parse::<f64>().is_ok() && is_number(row.offset);
    Columns::of(cells).is_some() || by_position(cells).is_some_and(is_row)
}

fn by_position(cells: &[String]) -> Option<Cells<'_>> {
    match &cells[cells.iter().take_while(|cell| cell.is_empty()).count()..] {
        [topic, partition, offset] => Some(Cells { group: None, topic, partition, offset }),
        [group, topic, partition, offset] => Some(Cells { group: Some(group), topic, partition, offset }),
        _ => None,
    }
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
        let letters = |cell: &'_ String| cell.to_ascii_lowercase().replace([' ', '-', '_', '.', '\u{a0}'], "");
        let find =
            |titles: &[&str]| titles.iter().find_map(|title| cells.iter().position(|cell| letters(cell) == *title));
        Some(Self {
            partition: find(&["partition"])?,
            topic: find(&["topic"])?,
            offset: find(&OFFSET_TITLES)?,
            group: find(&["group", "groupid", "consumergroup"]),
            count: cells.len(),
        })
    }

    /// A row that is wider than its header may hold a number that was split at its thousands.
    fn pick<'a>(&self, cells: &'a [String]) -> Option<Cells<'a>> {
        let cell = |index: usize| cells.get(index).map_or("", String::as_str);
        (cells.len() <= self.count).then(|| Cells {
            group: self.group.map(cell),
            topic: cell(self.topic),
            partition: cell(self.partition),
            offset: cell(self.offset),
        })
    }
}

struct Splitter {
    separator: u8,
    /// Building one takes far longer than reading a line.
    reader: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    fn new(separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(Cursor::default());
        Self { separator, reader }
    }

    /// With the separator under which most of `lines` make sense, or else the first that they hold.
    fn for_lines(lines: &[&str]) -> Self {
        let merit = |&separator: &u8| {
            let mut splitter = Self::new(separator);
            let known = lines.iter().filter(|line| is_known(&splitter.cells(line))).count();
            (known, lines.iter().any(|line| line.contains(char::from(separator))))
        };
        Self::new(SEPARATORS.into_iter().rev().max_by_key(merit).unwrap_or(b','))
    }

    /// Each line is read alone, so that a stray quote cannot swallow the next. Empty cells at the end are dropped.
    fn cells(&mut self, line: &str) -> Vec<String> {
        let mut cells = if self.separator == b' ' { words(line) } else { self.split(line) };
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A spreadsheet that did not know the separator has kept each line in one cell.
        match &cells[..] {
            [whole] if self.separator != b' ' && whole.contains([',', ';', '\t', ' ']) && line.starts_with('"') => {
                let separator = [',', ';', '\t'].into_iter().find(|separator| whole.contains(*separator));
                whole.split(separator.unwrap_or(' ')).map(plain).collect()
            }
            _ => cells,
        }
    }

    fn split(&mut self, line: &str) -> Vec<String> {
        *self.reader.get_mut() = Cursor::new(line.into());
        let mut record = csv::StringRecord::new();
        let rewound = self.reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new());
        match rewound.and_then(|()| self.reader.read_record(&mut record)) {
            Ok(_) => record.iter().map(plain).collect(),
            Err(_) => vec![line.into()],
        }
    }
}

/// A spreadsheet may have put the whole line in quotes, or empty cells behind it.
fn words(line: &str) -> Vec<String> {
    let line = line.trim().trim_end_matches([',', ';']);
    let inside = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.contains('"')).unwrap_or(line).split_whitespace().map(plain).collect()
}

/// Without padding, and without the marks that tell a spreadsheet to keep a cell as text.
fn plain(cell: &str) -> String {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'));
    let quoted = |open: &str, close: char| cell.strip_prefix(open)?.strip_suffix(close);
    let inner = quoted("=\"", '"').or(quoted("\"", '"')).or(quoted("'", '\'')).or(cell.strip_prefix('\''));
    inner.unwrap_or(cell).into()
}
