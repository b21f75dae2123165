//! The rows of a table as psql, mysql, sqlcmd or ksqlDB prints it. It pads its cells, and quotes nothing.

use csv::StringRecord;

use super::header::{Layout, TableHeader};
use super::rows::{RowReader, TableRow};
use crate::choose::list::signs::{is_rule, trim};
use crate::choose::list::{Lines, wrong};
use crate::choose::shown;
use crate::{Error, Result};

/// How the notes start that ksqlDB and SQL Server's tools print under a whole table.
const NOTES: [&str; 4] = ["Query terminated", "Query Completed", "Press CTRL-C", "Completion time:"];

/// `rule` is the line of dashes under the header.
pub fn read(lines: &mut Lines, mut rule: String, rows: &mut RowReader<'_, '_>) -> Result<()> {
    let mut above = String::new();
    let mut cells = StringRecord::new();
    while let Some((number, line)) = lines.next()? {
        let is_fixed = matches!(rows.header.layout, Layout::Fixed(_));
        let is_header_again = is_fixed && line.split_whitespace().eq(rows.header.line.split_whitespace());
        // Two dashes may be an id.
        if line == rule || (is_rule(line) && line.contains("---")) {
            if line != rule && is_fixed {
                // A further result has the same header over columns of other widths.
                let layout = Layout::of_rule(line).filter(|layout| layout.names(&above) == rows.header.names);
                rows.header.layout = layout.ok_or_else(|| misaligned(number, line))?;
                rule = line.into();
            }
        } else if NOTES.iter().any(|note| line.starts_with(note)) {
            rows.pass_over(number, line);
        } else if !is_header_again && !rows.take_row_count(number, line)? {
            let padded = if rows.header.names.len() == 1 { vec![line] } else { rows.header.layout.split(line) };
            if is_fixed && (line.contains('\t') || !are_ids_aligned(&padded, &rows.header)) {
                return Err(misaligned(number, line));
            }
            if is_fixed || !continues_row_above(number, &padded, &above, &rows.header)? {
                cells.clear();
                cells.extend(padded.into_iter().map(trim));
                rows.take(&TableRow { number, text: line, cells: &cells, is_unterminated: false })?;
            }
        }
        line.clone_into(&mut above);
    }
    Ok(())
}

/// Whether no text runs across the borders of the ids' columns, in a table of fixed widths.
fn are_ids_aligned(cells: &[&str], header: &TableHeader) -> bool {
    let ends_cleanly =
        |column: usize| cells[column].ends_with(' ') || cells.get(column + 1).is_none_or(|next| next.is_empty());
    header.columns.iter().all(|&column| ends_cleanly(column) && (column == 0 || ends_cleanly(column - 1)))
}

/// Whether a line only holds the rest of cells that were too long for the row above. It is an error if the id is one.
fn continues_row_above(number: u64, cells: &[&str], above: &str, header: &TableHeader) -> Result<bool> {
    let cells_above = header.layout.split(above);
    let are_both_rows = cells.len() == header.names.len() && cells_above.len() == cells.len() && !is_rule(above);
    if !are_both_rows || !(continues_in_ksqldb(cells, &cells_above, header) || continues_in_psql(cells, &cells_above)) {
        return Ok(false);
    }
    let Some(&column) = header.columns.iter().find(|column| !trim(cells[**column]).is_empty()) else { return Ok(true) };
    let start = shown(trim(cells_above[column]));
    let rest = shown(trim(cells[column]));
    Err(wrong(number, format!("{rest} may be the rest of {start} above it, wrapped to fit the column"))
        .with_hint("export the ids as CSV or JSON, or print wider columns; in ksqlDB, run `SET CLI COLUMN-WIDTH 100`"))
}

/// ksqlDB fills a cell to its edge and goes on in the next line, with no mark. Its columns are equally wide. Spark
/// fills cells too but fits each column to its values, so with unequal widths only a blank cell is a sign.
fn continues_in_ksqldb(cells: &[&str], above: &[&str], header: &TableHeader) -> bool {
    // Its lines start and end with `|`.
    let ["", cells @ .., ""] = cells else { return false };
    let ["", above @ .., ""] = above else { return false };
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
    cells.iter().zip(above).all(|(cell, above)| {
        let follows_line_break = above.starts_with([' ', '.']) && above.ends_with('+') && cells.len() > 1;
        let follows_cut = above.ends_with('.') && cell.starts_with('.');
        trim(cell).is_empty() || follows_line_break || follows_cut
    })
}

fn misaligned(number: u64, line: &str) -> Error {
    wrong(number, format!("{} does not fit the columns that the line of dashes marks", shown(line)))
        .with_hint("export the table as CSV, or with the column of ids alone, and delete lines that are not rows")
}
