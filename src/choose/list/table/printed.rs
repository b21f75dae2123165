//! The rows of a table as psql, mysql, sqlcmd or ksqlDB prints it. It pads its cells, and quotes nothing.

use std::io::BufRead;

use csv::StringRecord;

use super::header::{Header, Layout};
use super::rows::{Row, Rows};
use crate::choose::list::lines::{Lines, is_rule, trim};
use crate::choose::list::wrong;
use crate::choose::shown;
use crate::{Error, Result};

/// How the notes start that ksqlDB and SQL Server's tools print under a whole table.
const NOTES: [&str; 4] = ["Query terminated", "Query Completed", "Press CTRL-C", "Completion time:"];

/// `rule` is the line of dashes under the header.
pub fn read(lines: &mut Lines<impl BufRead>, mut rule: String, rows: &mut Rows<'_, '_>) -> Result<()> {
    let mut above = String::new();
    let mut cells = StringRecord::new();
    while let Some((number, line)) = lines.next()? {
        if trim(line).is_empty() {
            continue;
        }
        if line == rule || (is_rule(line) && line.contains("---")) {
            if line != rule && matches!(rows.header.layout, Layout::Fixed(_)) {
                // A further result has the same header over columns of other widths.
                let layout = Layout::of_rule(line).filter(|layout| layout.names(&above) == rows.header.names);
                rows.header.layout = layout.ok_or_else(|| misaligned(number, line))?;
                rule = line.into();
            }
        } else if NOTES.iter().any(|note| line.starts_with(note)) {
            rows.pass_over(number, line);
        } else if !is_header_again(line, &rows.header) && !rows.take_row_count(number, line)? {
            let is_one_cell = rows.header.names.len() == 1;
            let padded = if is_one_cell { vec![line] } else { rows.header.layout.split(line) };
            if starts_a_row(number, line, &padded, &above, &rows.header)? {
                cells.clear();
                cells.extend(padded.into_iter().map(trim));
                rows.take(&Row { number, text: line, cells: &cells, is_unterminated: false })?;
            }
        }
        line.clone_into(&mut above);
    }
    Ok(())
}

fn is_header_again(line: &str, header: &Header) -> bool {
    header.names.len() > 1
        && matches!(header.layout, Layout::Fixed(_))
        && line.split_whitespace().eq(header.line.split_whitespace())
}

/// False for a line that only goes on with other cells of the row above. An id that overflows its cell is an error.
fn starts_a_row(number: u64, line: &str, cells: &[&str], above: &str, header: &Header) -> Result<bool> {
    if matches!(header.layout, Layout::Fixed(_)) {
        let is_apart = |column: usize| column + 1 == cells.len() || is_gap(cells[column], cells[column + 1]);
        let is_aligned = |column: &usize| is_apart(*column) && column.checked_sub(1).is_none_or(is_apart);
        let fits = !line.contains('\t') && header.columns.iter().all(is_aligned);
        return if fits { Ok(true) } else { Err(misaligned(number, line)) };
    }
    let cells_above = header.layout.split(above);
    let may_continue = cells.len() == header.names.len() && cells_above.len() == cells.len() && !is_rule(above);
    if !may_continue || !(continues_in_ksqldb(cells, &cells_above, header) || continues_in_psql(cells, &cells_above)) {
        return Ok(true);
    }
    let Some(&column) = header.columns.iter().find(|column| !trim(cells[**column]).is_empty()) else {
        return Ok(false);
    };
    let [start, rest] = [cells_above[column], cells[column]].map(|cell| shown(trim(cell)));
    Err(wrong(number, format!("{rest} may be the rest of {start} above it, wrapped to fit the column"))
        .with_hint("export the ids as CSV or JSON, or print wider columns; in ksqlDB, run `SET CLI COLUMN-WIDTH 100`"))
}

/// Whether a space, or the end of the line, parts two cells of fixed width.
fn is_gap(left: &str, right: &str) -> bool {
    right.is_empty() || left.ends_with(' ')
}

/// ksqlDB fills a cell to its edge and goes on in the next line, with no mark. Its columns are equally wide. Spark
/// fills cells too but fits each column to its values, so with unequal widths only a blank cell is a sign.
fn continues_in_ksqldb(cells: &[&str], above: &[&str], header: &Header) -> bool {
    let (["", cells @ .., ""], ["", above @ .., ""]) = (cells, above) else { return false };
    let is_blank = |cell: &str| trim(cell).is_empty();
    let is_full = |cell: &str| !cell.starts_with(' ') && !cell.ends_with(' ');
    let is_equally_wide = || cells.windows(2).all(|pair| pair[0].chars().count() == pair[1].chars().count());
    // Markdown may have no padding at all, and then no cell has a width to fill.
    let has_widths =
        header.line.split('|').skip(1).zip(above).all(|(name, cell)| name.chars().count() == cell.chars().count());
    has_widths
        && cells.iter().zip(above).all(|(cell, above)| is_blank(cell) || is_full(above))
        && (is_equally_wide() || cells.iter().any(|cell| is_blank(cell)))
}

/// psql ends a cell with `+` at a line break in its value, and puts `.` on both sides of a cut that it made itself.
fn continues_in_psql(cells: &[&str], above: &[&str]) -> bool {
    let goes_on = |(cell, above): (&&str, &&str)| {
        (above.starts_with([' ', '.']) && above.ends_with('+') && cells.len() > 1)
            || (above.ends_with('.') && cell.starts_with('.'))
    };
    cells.iter().zip(above).all(|pair| trim(pair.0).is_empty() || goes_on(pair))
}

fn misaligned(number: u64, line: &str) -> Error {
    wrong(number, format!("{} does not fit the columns that the line of dashes marks", shown(line)))
        .with_hint("export the table as CSV, or with the column of ids alone, and delete lines that are not rows")
}
