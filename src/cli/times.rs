//! Times in flags, which may be counted back from the clock.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::time::{parse_date_time, parse_duration};

/// One reading of the clock for all flags, so that `-2h` and `-1h` lie exactly an hour apart.
static NOW_MS: LazyLock<i64> =
    LazyLock::new(|| SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub epoch_ms: i64,
    /// It was given from the clock, so the same words mean another time when they are typed again.
    pub is_relative: bool,
}

pub fn parse_moment(text: &str) -> Result<Moment, String> {
    let text = text.trim();
    let (epoch_ms, is_relative) = if text.eq_ignore_ascii_case("now") {
        (*NOW_MS, true)
    } else if let Some(ago) = text.strip_prefix('-') {
        if ago.parse::<u64>().is_ok() {
            return Err("a time ago needs a unit, as in -90m".into());
        }
        (*NOW_MS - parse_duration(ago)?.as_millis() as i64, true)
    } else {
        let forms = "write a time as 2026-04-28T14:03:00Z, 2026-04-28, epoch milliseconds, now, or -90m";
        (text.parse().ok().or_else(|| parse_date_time(text)).ok_or(forms)?, false)
    };
    match epoch_ms {
        ..0 => Err("Kafka has no times before 1970".into()),
        // Microseconds or nanoseconds would silently name a time that no record has.
        100_000_000_000_000.. => Err("that is too large for epoch milliseconds, which have 13 digits".into()),
        _ => Ok(Moment { epoch_ms, is_relative }),
    }
}

/// A bare number is milliseconds, as in Kafka's own tools.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = text.trim().parse().map(Duration::from_millis).or_else(|_| parse_duration(text))?;
    if timeout.is_zero() { Err("a timeout must be longer than zero".into()) } else { Ok(timeout) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absolute_times_in_every_form() {
        let at_14_03 = 1_777_384_980_000;
        for (text, expected) in [
            ("2026-04-28T14:03:00.000Z", at_14_03),
            ("2026-04-28 14:03", at_14_03),
            ("2026-04-28t14:03z", at_14_03),
            ("2026-04-28T14:03:00.5", at_14_03 + 500),
            ("2026-04-28T14:03:00.0001Z", at_14_03 + 1),
            ("2026-04-28T19:33:00+05:30", at_14_03),
            ("2026-04-28 19:33:00 +0530", at_14_03),
            ("2026-04-28T09:03:00.000-05", at_14_03),
            ("2026-04-28", at_14_03 - (14 * 60 + 3) * 60_000),
            ("1777384980000", at_14_03),
        ] {
            assert_eq!(parse_moment(text), Ok(Moment { epoch_ms: expected, is_relative: false }), "{text}");
        }
    }

    #[test]
    fn relative_times_share_one_now() {
        let [now, ago] = ["now", "-90m"].map(|text| parse_moment(text).unwrap());
        assert_eq!(now.epoch_ms - ago.epoch_ms, 90 * 60_000);
        assert!(now.is_relative && ago.is_relative);
    }

    #[test]
    fn doubtful_times_are_refused() {
        for text in ["", "-1", "28/04/2026", "26-04-28", "2026-02-30", "1969-12-31", "1777384980000000", "-99y", "90m"]
        {
            assert!(parse_moment(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations() {
        for (text, seconds) in [("90s", 90), ("2h", 7200), ("7d", 604_800), ("PT15M", 900), ("P1DT1H", 90_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["15", "15M", "P1M", "PT", "PT15Mx", "-5m", "999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert_eq!(parse_timeout("1500"), Ok(Duration::from_millis(1500)));
    }
}
