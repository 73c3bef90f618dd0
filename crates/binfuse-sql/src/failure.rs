//! Words the failure of a statement: what went wrong, where, and how its files were read.

use std::any::Any;
use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::path::Path;

use binfuse_datafusion::sql::Statement;
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::parser::ParserError;
use futures::FutureExt;

use crate::{read, wording};

const MEMORY_ADVICE: &str = "To allow more memory, raise --memory-limit, or memory_limit in \
    binfuse.connect, or SET datafusion.runtime.memory_limit = '8G'.";

/// File readers panic on some corrupt files. That is reported as the statement's error.
pub fn silence_panics() {
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wish| wish == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
}

/// The outcome of some work, with a panic as an error.
pub async fn catch_panic<T, E: From<DataFusionError>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(from_panic(&*panic).into()))
}

pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> DataFusionError {
    let message = (panic.downcast_ref::<String>().map(String::as_str))
        .or_else(|| panic.downcast_ref().copied())
        .unwrap_or_default();
    let message = format!("an input file is corrupt, or binfuse has a bug: {message}");
    DataFusionError::External(message.into())
}

/// An error, and those that led to it.
pub fn chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// An error's message, without the names of the planner's stages that it passed through.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref() {
        Some(DataFusionError::Context(stage, inner))
            if stage.starts_with("Optimizer rule")
                || stage.starts_with("Invalid (non-executable)")
                || stage.starts_with("Not enough memory")
                || !stage.contains(' ') =>
        {
            cause(&**inner)
        }
        Some(DataFusionError::Context(context, inner)) => match &**inner {
            DataFusionError::Plan(why)
            | DataFusionError::Execution(why)
            | DataFusionError::Internal(why) => {
                format!("{context}: {}", wording::for_users(why))
            }
            other => format!("{context}: {}", cause(other)),
        },
        Some(DataFusionError::Diagnostic(_, inner)) => cause(&**inner),
        Some(DataFusionError::Shared(inner)) => cause(&**inner),
        Some(DataFusionError::Collection(all)) if !all.is_empty() => cause(&all[0]),
        Some(DataFusionError::SQL(inner, _)) => match &**inner {
            ParserError::ParserError(why) | ParserError::TokenizerError(why) => {
                format!("Syntax error: {why}")
            }
            ParserError::RecursionLimitExceeded => {
                "the statement is nested too deeply; raise datafusion.sql_parser.recursion_limit"
                    .to_owned()
            }
        },
        Some(DataFusionError::External(inner)) => inner.to_string(),
        Some(other) => wording::for_users(&other.strip_backtrace()),
        None => error.to_string(),
    }
}

/// The cause, and the place in the script if it is one of syntax.
pub fn cause_in(error: &(dyn Error + 'static), script: &str) -> String {
    let cause = cause(error);
    let is_syntax =
        chain(error).any(|error| matches!(error.downcast_ref(), Some(DataFusionError::SQL(..))));
    match wording::place(&cause, script).filter(|_| is_syntax) {
        Some(place) => format!("{cause}\n  {place}"),
        None => cause,
    }
}

/// The cause, the statement, and what may be done about it.
pub async fn describe(
    error: &(dyn Error + Send + Sync + 'static),
    statement: &Statement,
    ctx: &SessionContext,
) -> String {
    let mut lines = vec![
        cause_in(error, statement.script()),
        format!("in: {}", statement.summary()),
    ];
    let advice = AssertUnwindSafe(advice(error, statement, ctx)).catch_unwind();
    lines.extend(advice.await.unwrap_or_default());
    lines.join("\n  ")
}

async fn advice(
    error: &(dyn Error + Send + Sync + 'static),
    statement: &Statement,
    ctx: &SessionContext,
) -> Vec<String> {
    if chain(error).any(|error| {
        matches!(
            error.downcast_ref(),
            Some(DataFusionError::ResourcesExhausted(_))
        )
    }) {
        return vec![MEMORY_ADVICE.to_owned()];
    }
    let mut lines = Vec::new();
    for name in statement.tables(ctx).unwrap_or_default() {
        if !ctx.table_exist(name.clone()).unwrap_or(false) {
            lines.extend(why_not_a_table(name.table(), ctx).await);
        }
    }
    lines.extend(read::advice(error));
    lines
}

/// A plain word that cannot be read as a path is reported as a missing table, even if it is one.
async fn why_not_a_table(name: &str, ctx: &SessionContext) -> Option<String> {
    if name.contains(['/', '.', '*']) || !(Path::new(name).is_dir() || Path::new(name).is_file()) {
        return None;
    }
    let path = TableReference::bare(format!("./{name}"));
    ctx.table(path).await.err().map(|error| cause(&error))
}
