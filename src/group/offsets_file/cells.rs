//! Splitting a line into cells.

use std::io::Cursor;

/// Stands for any run of white space.
const SPACE: u8 = b' ';
/// The likeliest first. The colon is that of `kafka-get-offsets`.
pub const SEPARATORS: [u8; 6] = *b",;\t| :";

pub struct Splitter {
    pub separator: u8,
    /// Building one takes far longer than reading a line.
    reader: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(Cursor::default());
        Self { separator, reader }
    }

    /// Each line is read alone, so that a stray quote cannot swallow the next. Empty cells at the end are dropped.
    pub fn cells(&mut self, line: &str) -> Vec<String> {
        let mut cells = if self.separator == SPACE { words(line) } else { self.split(line) };
        while cells.pop_if(|cell| bare(cell).is_empty()).is_some() {}
        // A spreadsheet that did not know the separator has kept each line in one cell.
        match &cells[..] {
            [whole] if self.separator != SPACE && line.starts_with('"') => {
                let separator = [',', ';', '\t'].into_iter().find(|separator| whole.contains(*separator));
                whole.trim().split(separator.unwrap_or(' ')).map(String::from).collect()
            }
            _ => cells,
        }
    }

    fn split(&mut self, line: &str) -> Vec<String> {
        *self.reader.get_mut() = Cursor::new(line.into());
        let mut record = csv::StringRecord::new();
        let rewound = self.reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new());
        match rewound.and_then(|()| self.reader.read_record(&mut record)) {
            Ok(_) => record.iter().map(String::from).collect(),
            Err(_) => vec![line.into()],
        }
    }
}

/// A spreadsheet may have put the whole line in quotes, or empty cells behind it.
fn words(line: &str) -> Vec<String> {
    let line = line.trim().trim_end_matches([',', ';']);
    let inside = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.contains('"')).unwrap_or(line).split_whitespace().map(String::from).collect()
}

/// Without padding, and without the marks that tell a spreadsheet to keep a cell as text.
pub fn bare(cell: &str) -> &str {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'));
    let quoted = |open: &str, close: char| cell.strip_prefix(open)?.strip_suffix(close);
    quoted("=\"", '"').or(quoted("\"", '"')).or(quoted("'", '\'')).or(cell.strip_prefix('\'')).unwrap_or(cell)
}
