//! Limits the memory and the work that a filter may spend on one record.
//!
//! A short expression can grow its input without bound, and the evaluator has no limit of its own. So every step that
//! builds or walks a value first pays for it here, through calls that [`super::rewrite`] puts into the expression.

use std::cell::Cell;

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext, IdedExpr, Value};

use super::{CallResult, add_function};
use crate::Record;

/// The budget is in bytes built. Twice the record's value comes on top, so that a large one can be copied.
const MAX_BUILT_BYTES: usize = 64 << 20;
/// About what a number, or a place in a list or a map, takes in memory.
const VALUE_BYTES: usize = 48;
/// Reading holds no memory and is fast, so this many bytes read cost as much as one built.
const READ_PER_BUILT: usize = 16;

/// These three pay for their argument and return it: it is about to be copied, read, or looped over.
pub const COPY: &str = "@copy";
pub const READ: &str = "@read";
pub const LOOP: &str = "@loop";
/// The methods whose result can be far larger than their operands. `@replace(a, b, c)` pays for `a.replace(b, c)`.
pub const EXPANDING: [&str; 4] = ["replace", "split", "join", "format"];

thread_local! {
    /// For the record that this thread is evaluating. `None` once it has cost too much.
    static BYTES_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn reset(record: &Record<'_>) {
    BYTES_LEFT.set(Some(MAX_BUILT_BYTES + 2 * record.value().map_or(0, <[u8]>::len)));
}

pub fn is_spent() -> bool {
    BYTES_LEFT.get().is_none()
}

fn charge(bytes: usize) -> Result<(), ExecutionError> {
    BYTES_LEFT.set(BYTES_LEFT.get().and_then(|left| left.checked_sub(bytes)));
    if is_spent() { Err(ExecutionError::function_error("budget", "it is spent")) } else { Ok(()) }
}

pub fn charge_values(count: usize) -> Result<(), ExecutionError> {
    charge(count * VALUE_BYTES)
}

pub fn charge_read(bytes: usize) -> Result<(), ExecutionError> {
    charge((VALUE_BYTES + bytes) / READ_PER_BUILT)
}

/// About the memory that a copy of `value` takes.
fn weight(value: &dyn Val) -> usize {
    let inside = if let Some(text) = value.downcast_ref::<CelString>() {
        text.len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|element| weight(&**element)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(&**value)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    };
    VALUE_BYTES + inside
}

/// A loop reads all the elements, but holds a copy of only one at a time.
fn loop_cost(range: &dyn Val) -> usize {
    let elements = range.downcast_ref::<CelList>().map_or(&[][..], CelList::inner);
    let largest = elements.iter().map(|element| weight(&**element)).max().unwrap_or(0);
    largest + weight(range) / READ_PER_BUILT
}

/// The most that an [`EXPANDING`] method adds to the size of its operands.
fn growth(method: &str, operands: &[CowVal<'_, '_>]) -> usize {
    let text = |at: usize| {
        operands.get(at).and_then(|operand| operand.downcast_ref::<CelString>()).map_or("", |text| text.inner())
    };
    let matches = || text(0).matches(text(1)).count();
    match method {
        "replace" => matches().saturating_mul(text(2).len()),
        // Each piece is a value and an allocation.
        "split" => matches().saturating_mul(2 * VALUE_BYTES),
        "join" => operands[0].downcast_ref::<CelList>().map_or(0, |list| list.len().saturating_mul(text(1).len())),
        // A double can be formatted with 400 digits.
        _ => operands.get(1).map_or(0, |values| weight(&**values).saturating_mul(8)),
    }
}

fn call_expanding<'a, 'v>(method: &str, call: &mut FunctionContext<'a, 'v>) -> CallResult<'a, 'v> {
    charge(call.args.iter().map(|operand| weight(&**operand)).sum())?;
    charge(growth(method, &call.args))?;
    // The evaluator's own methods can be reached only through an expression.
    let mut scope = call.ptx.new_inner_scope();
    let mut args = Vec::new();
    for (index, operand) in call.args.drain(..).enumerate() {
        let name = format!("@{index}");
        scope.add_variable_as_val(&name, operand.into_owned());
        args.push(IdedExpr { id: 0, expr: Expr::Ident(name) });
    }
    let target = Some(args.remove(0).into());
    let expression = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: method.into(), target, args }) };
    Value::resolve_val(&expression, &scope).map(|result| CowVal::Owned(result.into_owned()))
}

pub fn add_to(root: &mut Context<'_, '_>) {
    type Cost = fn(&dyn Val) -> usize;
    let costs: [(&str, Cost); 3] = [(COPY, weight), (READ, |value| weight(value) / READ_PER_BUILT), (LOOP, loop_cost)];
    for (name, cost) in costs {
        add_function(root, name, move |call| {
            let value = call.args.remove(0);
            // Weighing a value is work too, so it stops with the budget.
            charge(0)?;
            charge(cost(&*value)).map(|()| value)
        });
    }
    for method in EXPANDING {
        add_function(root, &format!("@{method}"), move |call| call_expanding(method, call));
    }
}
