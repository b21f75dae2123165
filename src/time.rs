//! Times and durations, as messages show them.

use chrono::{DateTime, SecondsFormat};

/// As epoch milliseconds these are in 1970; as seconds they are from 2001 to 2286.
pub const PROBABLY_SECONDS: std::ops::Range<i64> = 1_000_000_000..10_000_000_000;

/// RFC 3339 in UTC, or the bare number if it is beyond year 9999.
pub fn show(epoch_ms: i64) -> String {
    const END_OF_YEAR_9999_MS: i64 = 253_402_300_800_000;
    match DateTime::from_timestamp_millis(epoch_ms).filter(|_| epoch_ms < END_OF_YEAR_9999_MS) {
        Some(time) => time.to_rfc3339_opts(SecondsFormat::Millis, true),
        None => epoch_ms.to_string(),
    }
}

/// The two largest units, such as `7d` or `1h 30m`.
pub fn show_span(ms: i64) -> String {
    let mut rest = ms.max(0);
    let units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    let counts = units.map(|(unit, size)| {
        let count = rest / size;
        rest %= size;
        (count, unit)
    });
    let leading = counts.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
    let parts: Vec<_> = leading.map(|(count, unit)| format!("{count}{unit}")).collect();
    if parts.is_empty() { "0s".into() } else { parts.join(" ") }
}
