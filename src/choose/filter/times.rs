//! `timestamp()` and `duration()`, which give milliseconds, as a record's own timestamp is.
//!
//! CEL's types for time could not be compared with that number, and bring 1.2 MB of time zones.

use std::sync::Arc;

use cel::{Context, ExecutionError};

use crate::time::{parse_date_time, parse_duration};

type Parse = fn(&str) -> Result<i64, String>;

pub const FUNCTIONS: [(&str, Parse); 2] = [
    ("timestamp", |text| parse_date_time(text).ok_or_else(|| "write a time as 2026-04-28T14:03:00Z".into())),
    ("duration", |text| parse_duration(text).map(|duration| duration.as_millis() as i64)),
];

pub fn add_to(root: &mut Context<'_, '_>) {
    for (name, parse) in FUNCTIONS {
        let function = move |text: Arc<String>| parse(&text).map_err(|why| ExecutionError::function_error(name, why));
        root.add_function(name, function).expect("the name is new");
    }
}
