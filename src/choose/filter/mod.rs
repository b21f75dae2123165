//! A CEL expression over one record.

mod budget;
mod check;
mod compare;
mod rewrite;
#[cfg(test)]
mod tests;
mod times;
mod variables;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cel::common::types::CelBool;
use cel::common::value::CowVal;
use cel::{Context, Env, ExecutionError, FunctionContext, IdedExpr, Value};

pub(super) use self::compare::COMPARISON;
use self::variables::{Variable, Wanted};
use super::{Undecided, shown};
use crate::{Code, Error, Record, Result};

const MAX_BYTES: usize = 16 << 10;
/// Evaluation recurses, on threads with ordinary stacks.
const MAX_DEPTH: u16 = 32;
/// The generated parser needs far more stack than evaluation does.
const PARSER_STACK_BYTES: usize = 64 << 20;

type Outcome<'a, 'v> = Result<CowVal<'a, 'v>, ExecutionError>;

/// Adds a function that takes its arguments as they are. The evaluator's typed arguments are copies.
fn add_function(
    root: &mut Context<'_, '_>,
    name: &str,
    function: impl for<'a, 'v> Fn(&mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> + Send + Sync + 'static,
) {
    type Function = Box<dyn for<'a, 'v> Fn(&mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> + Send + Sync>;
    root.add_function(name, Box::new(function) as Function).expect("the name is new");
}

fn truth<'a, 'v>(is: bool) -> CowVal<'a, 'v> {
    CowVal::Borrowed(if is { &CelBool::TRUE } else { &CelBool::FALSE })
}

pub struct Filter {
    expression: IdedExpr,
    /// The functions. Setting them up costs as much as fifty records do.
    root: Context<'static, 'static>,
    /// Only what the expression reads is decoded.
    variables: Vec<Variable>,
    wanted: Wanted,
}

impl Filter {
    pub fn compile(expression: &str) -> Result<Self> {
        if expression.len() > MAX_BYTES {
            return Err(Error::invalid(Code::Filter, "the filter is over the limit of 16 KiB")
                .with_hint("put a long list of ids in a file, for --only-ids or --skip-ids"));
        }
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
            let parsed =
                parser.spawn_scoped(scope, || Self::parse(expression)).ok().and_then(|thread| thread.join().ok());
            parsed.unwrap_or_else(|| Err(Error::invalid(Code::Filter, "the filter could not be parsed")))
        })
    }

    fn parse(source: &str) -> Result<Self> {
        let mut env = Env::stdlib();
        env.add_extension(cel::extensions::strings).expect("its names are not in the standard library");
        let parsed = env.parser().max_recursion_depth(MAX_DEPTH).parse_with_source_info(source);
        let (mut expression, places) = parsed.map_err(|errors| syntax_error(source, &errors))?;
        let (mut root, variables, wanted) = (Context::with_env(Arc::new(env)), Vec::new(), Wanted::default());
        times::add_to(&mut root);
        let mut filter = Self { expression: IdedExpr::default(), root, variables, wanted };
        check::prepare(&mut filter, &mut expression, &places)?;
        budget::add_to(&mut filter.root);
        compare::add_to(&mut filter.root);
        rewrite::guard(&mut expression, false);
        Ok(Self { expression, ..filter })
    }

    pub fn matches(&self, record: &Record<'_>) -> Result<bool, Undecided> {
        let root: &Context<'_, '_> = &self.root;
        let mut scope = root.new_inner_scope();
        budget::begin(record);
        // A value that is not JSON stays unbound, which matters only if the outcome depends on it.
        let mut not_json = None;
        for variable in &self.variables {
            match variable.of(record, &self.wanted) {
                Ok(value) => scope.add_variable_as_val(variable.name(), value),
                Err(reason) => not_json = Some(reason),
            }
        }
        let evaluate = || {
            Value::resolve_val(&self.expression, &scope)
                .map(|outcome| outcome.downcast_ref::<CelBool>().map(|is| *is.inner()))
        };
        match (catch_unwind(AssertUnwindSafe(evaluate)), not_json) {
            _ if budget::is_spent() => Err(Undecided::TooCostly),
            (Ok(Ok(Some(matches))), _) => Ok(matches),
            (Ok(Ok(None)), _) => Err(Undecided::Because("the filter gives neither true nor false")),
            (Ok(Err(ExecutionError::UndeclaredReference(_))), Some(reason)) => Err(reason),
            (Ok(Err(error)), _) => Err(Undecided::Filter(error.into())),
            (Err(_), _) => Err(Undecided::Because("the filter's evaluator failed on it")),
        }
    }
}

impl std::fmt::Debug for Filter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Filter").finish_non_exhaustive()
    }
}

fn too_deep() -> Error {
    Error::invalid(Code::Filter, format!("the filter is nested more than {MAX_DEPTH} levels deep"))
}

/// An error at the byte `at` of `source`.
fn wrong_at(source: &str, at: usize, what: &str) -> Error {
    let (before, rest) = source.split_at(source.floor_char_boundary(at));
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    let line =
        if source.contains('\n') { format!("line {}, ", before.matches('\n').count() + 1) } else { String::new() };
    let place = if rest.trim().is_empty() { "its end".into() } else { shown(rest) };
    Error::invalid(Code::Filter, format!("the filter is wrong at {line}column {column}, at {place}: {what}"))
}

fn syntax_error(source: &str, errors: &cel::ParseErrors) -> Error {
    if errors.errors.iter().any(|error| error.msg.to_lowercase().contains("recursion")) {
        return too_deep();
    }
    let Some(error) = errors.errors.iter().find(|error| error.pos.0 > 0).or(errors.errors.first()) else {
        return wrong_at(source, 0, "it is not CEL");
    };
    let [line, column] = [error.pos.0, error.pos.1].map(|from_one| from_one.max(1) as usize - 1);
    let line_start: usize = source.split_inclusive('\n').take(line).map(str::len).sum();
    let at = source[line_start..].char_indices().nth(column).map_or(source.len(), |(at, _)| line_start + at);
    // The parser goes on to list every token that it would have taken.
    let what = error.msg.trim_start_matches("Syntax error: ").split(" expecting {").next().unwrap_or_default();
    wrong_at(source, at, &format!("{what:.120}"))
        .with_hint("a filter is CEL, such as: value.status == \"FAILED\" && (value.amount > 100 || key == \"a\")")
}
