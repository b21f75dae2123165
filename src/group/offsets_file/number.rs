//! Whole numbers, as spreadsheets format them.

const NOT_WHOLE: &str = "is not a whole number";

/// `has_decimal_point` says that a comma cannot be the decimal mark. An error completes "the offset X ...".
pub fn parse(cell: &str, has_decimal_point: bool) -> Result<i64, &'static str> {
    if let Ok(number) = cell.parse() {
        return Ok(number);
    }
    if cell.contains(['e', 'E']) && cell.replace(',', ".").parse::<f64>().is_ok() {
        return Err("has an exponent, and may have lost digits: format the column as a number or as text");
    }
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let whole = match cell.rsplit_once(['.', ',']) {
        Some((front, back)) if is_digits(front) && is_digits(back) && back.len() == 3 && front.len() <= 3 => {
            if !(has_decimal_point && cell.contains(',')) {
                return Err("could have a decimal mark or a thousands mark: write it as plain digits");
            }
            cell
        }
        Some((front, zeros))
            if zeros.bytes().all(|byte| byte == b'0') && !front.contains(&cell[front.len()..][..1]) =>
        {
            front
        }
        _ => cell,
    };
    let mark = whole.chars().find(|letter| !letter.is_ascii_digit());
    let groups: Vec<_> = match mark {
        None => vec![whole],
        Some(mark @ (',' | '.' | ' ' | '\'' | '_' | '\u{a0}' | '\u{202f}' | '\u{2019}')) => whole.split(mark).collect(),
        Some(_) => return Err(NOT_WHOLE),
    };
    let in_threes = groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3));
    if !in_threes || !groups.iter().all(|group| is_digits(group)) {
        return Err(NOT_WHOLE);
    }
    groups.concat().parse().map_err(|_| "is too large")
}
