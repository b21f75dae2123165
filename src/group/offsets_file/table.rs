//! Kafka's CSV and the tables of its tools and of rpk, with any separator and with or without a header.

use std::cmp::Reverse;
use std::io::Cursor;
use std::sync::LazyLock;

use regex::Regex;

use super::cell::{bare, is_group_title, regex};
use super::{OffsetsFile, RowText, WhyUnused, bad_line, check_topic_name, is_garbled, not_utf_8, shown};
use crate::Result;

pub const SHAPE: &str = "a row is topic,partition,offset or group,topic,partition,offset";
/// As a separator it stands for any run of white space.
const SPACE: u8 = b' ';
/// The likeliest first. The colon is that of `kafka-get-offsets`.
const SEPARATORS: [u8; 6] = *b",;\t| :";
/// Enough to get past any titles, and few enough to try every separator on.
const MAX_SAMPLE_LINES: usize = 100;
/// Past the longest name of a group, even where each of its bytes is escaped.
const MAX_LINE_BYTES: usize = 128 << 10;

// The lines that tools print around their rows. A group may be named like any of these, so a row is looked for first.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x)^( (?i:sep)=.?                                         # Excel's note of the separator
                | ```[a-z]*                                           # The fence of a snippet from a ticket
                | Consumer\ group\ '.*'\ has\ no\ active\ members\.   # kafka-consumer-groups --describe
                | (COORDINATOR(-NODE|-PARTITION)?|STATE|BALANCER|MEMBERS|TOTAL-LAG)   # rpk's labels
                  ([\s,;"]+[A-Za-z0-9_/-]+)?  )$"#,
    )
});
static TOOL_WARNING: LazyLock<Regex> = LazyLock::new(|| regex(r"^((?i:warn|warning):|SLF4J|\[.*\] WARN )"));
static TOOL_FAILURE: LazyLock<Regex> = LazyLock::new(|| regex(r"^((?i:error):|ERROR\s|\[.*\] ERROR )"));
/// What stands before the name of the group that the next rows are for, as in rpk's `GROUP  audit`.
static GROUP_LABEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(GROUP"?[\s,;]|(?i:(consumer[ _-]?)?group([ ._-]?(id|name))?)"?\s*[:=,;\t])"#));

pub fn read(text: &str, file: &mut OffsetsFile) -> Result<()> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(index) = text.lines().position(|line| line.len() > MAX_LINE_BYTES) {
        return Err(bad_line(index + 1, format!("it is over the limit of {MAX_LINE_BYTES} bytes")));
    }
    let lines = (1..).zip(text.lines()).filter_map(|(number, written)| Line::new(number, written));
    let mut reader = TableReader::new(lines.clone());
    split(lines, reader.separator).try_for_each(|(line, cells)| reader.read_line(&line, &cells, file))
}

#[derive(Clone)]
struct Line<'a> {
    number: usize,
    written: &'a str,
    is_comment: bool,
    /// The part that holds the cells.
    content: String,
}

impl<'a> Line<'a> {
    /// `None` for a blank line.
    fn new(number: usize, written: &'a str) -> Option<Self> {
        let comment = written.trim_start().strip_prefix('#');
        let trimmed = written.trim_end().trim_end_matches([',', ';']);
        let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let content = match (comment, quoted) {
            // A comment is split only to see if it is a row, and must not open a quote.
            (Some(comment), _) => comment.replace('"', ""),
            // A spreadsheet that did not know the separator has saved the whole line as one cell.
            (None, Some(cell)) if !cell.replace("\"\"", "").contains('"') => cell.replace("\"\"", "\""),
            _ => trimmed.into(),
        };
        (!bare(&content).is_empty()).then_some(Self { number, written, is_comment: comment.is_some(), content })
    }
}

/// Without the quotes and the empty cells that a spreadsheet may have put around it.
fn unwrapped(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '"' | ',' | ';' | '\u{feff}'))
}

/// Each line with its cells, less the empty ones at the end.
///
/// The CSV reader accepts a quote that is left open, and takes the lines that follow into that cell. So the caller must
/// stop at a cell that holds a line break.
fn split<'a>(
    lines: impl Iterator<Item = Line<'a>> + Clone,
    separator: u8,
) -> impl Iterator<Item = (Line<'a>, Vec<String>)> {
    let mut table = String::new();
    for line in lines.clone() {
        match separator {
            SPACE => table += &Vec::from_iter(line.content.split_whitespace()).join(" "),
            _ => table += &line.content,
        }
        table.push('\n');
    }
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).quoting(separator != SPACE).has_headers(false).flexible(true);
    let records = builder.from_reader(Cursor::new(table)).into_records().map(|record| {
        let mut cells: Vec<_> = record.expect("it is text, and in memory").iter().map(String::from).collect();
        while cells.pop_if(|cell| bare(cell).is_empty() && !cell.contains('\n')).is_some() {}
        cells
    });
    lines.zip(records)
}

struct TableReader<'a> {
    separator: u8,
    /// The line of a header that precedes all rows, or 0. Only a header shows that what stands above it is a title,
    /// and not a damaged row.
    first_header: usize,
    columns: Option<Columns>,
    /// The group that was last named on a line of its own.
    group: Option<&'a str>,
}

impl<'a> TableReader<'a> {
    /// Takes the separator under which most of the first lines are headers or rows.
    fn new(lines: impl Iterator<Item = Line<'a>>) -> Self {
        let is_remark = |text: &str| [&HARMLESS, &TOOL_WARNING, &TOOL_FAILURE].iter().any(|kind| kind.is_match(text));
        let sample = lines.filter(|line| !line.is_comment && !is_remark(unwrapped(line.written)));
        let sample: Vec<_> = sample.take(MAX_SAMPLE_LINES).collect();
        let headers_and_rows = |separator| {
            split(sample.iter().cloned(), separator).filter(|(_, cells)| {
                Columns::of_header(cells).is_some() || row_by_position(cells).as_ref().is_some_and(looks_like_row)
            })
        };
        let best = SEPARATORS.into_iter().min_by_key(|&separator| Reverse(headers_and_rows(separator).count()));
        let separator = best.expect("there are separators");
        let header = headers_and_rows(separator).next().filter(|(_, cells)| Columns::of_header(cells).is_some());
        Self { separator, first_header: header.map_or(0, |(line, _)| line.number), columns: None, group: None }
    }

    fn read_line(&mut self, line: &Line<'a>, cells: &[String], file: &mut OffsetsFile) -> Result<()> {
        let Line { number, written, is_comment, .. } = *line;
        if cells.iter().any(|cell| cell.contains('\n')) {
            return Err(bad_line(number, "a quote opens here, and is not closed on the same line"));
        }
        let row = match &self.columns {
            Some(columns) => columns.row(cells),
            None => row_by_position(cells),
        };
        let is_row = row.as_ref().is_some_and(looks_like_row);
        if is_comment && is_row {
            file.note_unused(WhyUnused::Comment, number, written);
        }
        if is_comment || (!is_row && self.read_other_line(line, cells, file)?) {
            return Ok(());
        }
        match row {
            // This is how Kafka lists a member that holds no partition.
            Some(RowText { topic: "-", partition: "-", .. }) => Ok(()),
            Some(row) => file.add(number, &RowText { group: row.group.or(self.group), ..row }, self.separator == b','),
            None if is_garbled(written) => Err(not_utf_8(number, &shown(written))),
            None => Err(bad_line(number, shown(written) + " is not a row with a topic, a partition and an offset")),
        }
    }

    /// Takes a line that does not look like a row. False if it is nothing else either, and so is a damaged row.
    fn read_other_line(&mut self, line: &Line<'a>, cells: &[String], file: &mut OffsetsFile) -> Result<bool> {
        let text = unwrapped(line.written);
        if cells.is_empty() || HARMLESS.is_match(text) {
            return Ok(true);
        }
        if TOOL_WARNING.is_match(text) {
            file.note_unused(WhyUnused::ToolWarning, line.number, line.written);
        } else if TOOL_FAILURE.is_match(text) {
            let error = bad_line(line.number, format!("the export failed with {}", shown(line.written)));
            return Err(error.with_hint("the file may lack partitions: export it again"));
        } else if let Some(columns) = Columns::of_header(cells) {
            self.columns = Some(columns);
        } else if let Some(label) = GROUP_LABEL.find(text) {
            self.group = Some(unwrapped(&text[label.end()..]));
        } else if line.number < self.first_header {
            file.note_unused(WhyUnused::Title, line.number, line.written);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Its numbers may yet turn out to be wrong.
fn looks_like_row(row: &RowText<'_>) -> bool {
    let has_partition = row.partition.replace(',', ".").parse::<f64>().is_ok();
    let has_offset = row.offset.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
    check_topic_name(row.topic).is_ok() && has_partition && has_offset
}

/// Without a header, a row is three or four cells, after any empty ones.
fn row_by_position(cells: &[String]) -> Option<RowText<'_>> {
    let margin = cells.iter().take_while(|cell| cell.is_empty()).count();
    let (front, [topic, partition, offset]) = cells[margin..].split_last_chunk()?;
    let group = front.first().map(String::as_str);
    (front.len() <= 1).then(|| RowText { group, topic: bare(topic), partition: bare(partition), offset: bare(offset) })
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
    fn of_header(cells: &[String]) -> Option<Self> {
        let letters = |cell: &String| cell.to_ascii_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let titles: Vec<_> = cells.iter().map(letters).collect();
        let find = |wanted: &[&str]| wanted.iter().find_map(|wanted| titles.iter().position(|title| title == wanted));
        let other_group_title = titles.iter().position(|title| is_group_title(title));
        Some(Self {
            group: find(&["group", "groupid", "consumergroup"]).or(other_group_title),
            topic: find(&["topic"])?,
            partition: find(&["partition"])?,
            // The last two are the titles in Kafka's own tables.
            offset: find(&["offset", "newoffset", "currentoffset"])?,
            count: cells.len(),
        })
    }

    /// `None` for a line that is wider than its header, since it may hold a number that was split at its thousands.
    fn row<'a>(&self, cells: &'a [String]) -> Option<RowText<'a>> {
        let cell = |index: usize| cells.get(index).map_or("", String::as_str);
        (cells.len() <= self.count).then(|| RowText {
            group: self.group.map(cell),
            topic: bare(cell(self.topic)),
            partition: bare(cell(self.partition)),
            offset: bare(cell(self.offset)),
        })
    }
}
