//! `timestamp()` and `duration()`, which give milliseconds, as a record's own timestamp is.
//!
//! CEL's types for time could not be compared with that number, and bring 1.2 MB of time zones.

use cel::common::ast::{CallExpr, Expr};
use cel::{Context, ExecutionError, IdedExpr, Value};

use crate::time::{parse_date_time, parse_duration};

type Parse = fn(&str) -> Result<i64, String>;

pub const NEEDS_TEXT: &str = "it takes text; a number of milliseconds can be used as it is";

const FUNCTIONS: [(&str, Parse); 2] = [
    ("timestamp", |text| parse_date_time(text).ok_or_else(|| "write a time as 2026-04-28T14:03:00Z".into())),
    ("duration", |text| parse_duration(text).map(|duration| duration.as_millis() as i64)),
];

pub fn add_to(root: &mut Context<'_, '_>) {
    for (name, parse) in FUNCTIONS {
        let function = move |argument: Value| {
            let time = if let Value::String(text) = argument { parse(&text) } else { Err(NEEDS_TEXT.into()) };
            time.map_err(|reason| ExecutionError::function_error(name, reason))
        };
        root.add_function(name, function).expect("the name is new");
    }
}

/// If `expression` calls one of them: what it does, and its argument.
pub fn as_call(expression: &Expr) -> Option<(Parse, &IdedExpr)> {
    let Expr::Call(CallExpr { func_name, target: None, args }) = expression else { return None };
    let [argument] = &args[..] else { return None };
    FUNCTIONS.iter().find(|(name, _)| name == func_name).map(|(_, parse)| (*parse, argument))
}
