//! Aligned tables. One that is wider than the terminal is cut into several, since wrapped rows cannot be read.

use console::{Alignment, Term, measure_text_width, pad_str};

use super::text::escaped;

const GAP: &str = "  ";

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let terminal = Term::stdout();
    let width = terminal.size_checked().filter(|_| terminal.is_term()).map_or(usize::MAX, |(_, width)| width.into());
    fitted(header, rows, width)
}

fn fitted(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, most_width: usize) -> String {
    let escaped_cells = |row: Vec<String>| row.iter().map(|cell| escaped(cell).into_owned()).collect();
    let header: Vec<_> = header.iter().map(ToString::to_string).collect();
    let lines: Vec<Vec<String>> = [header.clone()].into_iter().chain(rows.into_iter().map(escaped_cells)).collect();
    let cell = |line: &'_ Vec<String>, column: usize| line.get(column).cloned().unwrap_or_default();
    let widest = |column| lines.iter().map(|line| measure_text_width(&cell(line, column))).max().unwrap_or(0);
    let widths: Vec<_> = (0..header.len()).map(widest).collect();

    // Every part repeats the columns that say what a row is about.
    let keys = 1 + header.iter().position(|title| title == "PARTITION").unwrap_or(0);
    let mut parts = vec![Vec::from_iter(0..keys)];
    for column in keys..header.len() {
        let part = parts.last_mut().expect("there is a first part");
        let used: usize = part.iter().map(|&column| widths[column] + GAP.len()).sum();
        if part.len() > keys && used + widths[column] > most_width {
            parts.push((0..keys).chain([column]).collect());
        } else {
            part.push(column);
        }
    }
    let render = |columns: &Vec<usize>| {
        let padded = |line, column: usize| pad_str(&cell(line, column), widths[column], Alignment::Left, None).into();
        let text = |line| columns.iter().map(|&column| padded(line, column)).collect::<Vec<String>>().join(GAP);
        lines.iter().map(|line| text(line).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    };
    parts.iter().map(render).collect::<Vec<_>>().join("\n\n")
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
