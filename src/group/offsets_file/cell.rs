//! One cell of a row, as a spreadsheet may have formatted it.

use std::sync::LazyLock;

use regex::Regex;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Without padding, and without the marks that tell a spreadsheet to keep a cell as text.
pub fn bare(cell: &str) -> &str {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'));
    let quoted = |open: &str, close: char| cell.strip_prefix(open)?.strip_suffix(close);
    quoted("=\"", '"').or(quoted("\"", '"')).or(quoted("'", '\'')).or(cell.strip_prefix('\'')).unwrap_or(cell)
}

/// Any column or field that speaks of a group is taken for it. Ignoring one would move the wrong group.
pub fn is_group_title(title: &str) -> bool {
    title.to_ascii_lowercase().contains("group")
}

/// `has_decimal_point` says that a comma cannot be the decimal mark. An error completes "the offset X ...".
pub fn whole_number(cell: &str, has_decimal_point: bool) -> Result<i64, &'static str> {
    static TWO_READINGS: LazyLock<Regex> = LazyLock::new(|| regex("^[0-9]{1,3}[.,][0-9]{3}$"));
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x)^(?: ([0-9]{1,3} (?:,[0-9]{3})+) (?:\.0*)?                                  # 1,234,567.00
                     | ([0-9]{1,3} (?:\.[0-9]{3})+) (?:,0*)?                                  # 1.234.567,00
                     | ([0-9]+ | [0-9]{1,3} (?:[\s'_\u2019][0-9]{3})+) (?:[.,]0*)?  )$        # 1234567.0, 1 234 567",
        )
    });

    if let Ok(number) = cell.parse() {
        return Ok(number);
    }
    if cell.contains(['e', 'E']) && cell.replace(',', ".").parse::<f64>().is_ok() {
        return Err("has an exponent, and may have lost digits: format the column as a number or as text");
    }
    if TWO_READINGS.is_match(cell) && !(has_decimal_point && cell.contains(',')) {
        return Err("could have a decimal mark or a thousands mark: write it as plain digits");
    }
    let (_, [whole]) = WHOLE.captures(cell).ok_or("is not a whole number")?.extract();
    whole.replace(|letter: char| !letter.is_ascii_digit(), "").parse().map_err(|_| "is too large")
}
