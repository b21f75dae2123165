//! Aligned tables. One that is wider than the terminal is cut into several, since wrapped rows cannot be read.

use console::{Alignment, Term, measure_text_width, pad_str};

use super::text::escaped;

const GAP: &str = "  ";

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let terminal = Term::stdout();
    let width = terminal.size_checked().filter(|_| terminal.is_term()).map_or(usize::MAX, |(_, width)| width.into());
    fitted(header, rows, width)
}

fn fitted(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, max_width: usize) -> String {
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(ToString::to_string).collect()];
    for mut row in rows {
        row.resize(header.len(), String::new());
        lines.push(row.iter().map(|cell| escaped(cell).into_owned()).collect());
    }
    let widest = |column: usize| lines.iter().map(|cells| measure_text_width(&cells[column])).max().unwrap_or(0);
    let widths: Vec<_> = (0..header.len()).map(widest).collect();
    let render_line = |cells: &[String], columns: &[usize]| {
        let padded = columns.iter().map(|&column| pad_str(&cells[column], widths[column], Alignment::Left, None));
        Vec::from_iter(padded).join(GAP).trim_end().to_owned()
    };
    let render = |columns: &[usize]| Vec::from_iter(lines.iter().map(|cells| render_line(cells, columns))).join("\n");

    // Every part repeats the key columns, which say what a row is about, and has at least one more.
    let key_columns = 1 + header.iter().position(|&title| title == "PARTITION").unwrap_or(0);
    let mut columns = Vec::from_iter(0..key_columns);
    let mut full_parts = String::new();
    for next in key_columns..header.len() {
        let used: usize = columns.iter().map(|&column| widths[column] + GAP.len()).sum();
        if columns.len() > key_columns && used + widths[next] > max_width {
            full_parts += &(render(&columns) + "\n\n");
            columns.truncate(key_columns);
        }
        columns.push(next);
    }
    full_parts + &render(&columns)
}

#[cfg(test)]
mod tests {
    use super::fitted;

    #[test]
    fn a_wide_table_is_cut_between_columns_and_repeats_its_keys() {
        let header = ["TOPIC", "PARTITION", "LAG", "MEMBER"];
        let rows = || [["orders", "0", "12", "billing-1"].map(String::from).to_vec()];

        assert_eq!(fitted(&header, rows(), 33), "TOPIC   PARTITION  LAG  MEMBER\norders  0          12   billing-1");
        let cut =
            "TOPIC   PARTITION  LAG\norders  0          12\n\nTOPIC   PARTITION  MEMBER\norders  0          billing-1";
        assert_eq!(fitted(&header, rows(), 32), cut);
    }
}
