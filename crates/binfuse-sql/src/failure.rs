//! Words the failure of a statement: what went wrong, where, and how its files were read.

use std::any::Any;
use std::error::Error;
use std::path::Path;

use binfuse_datafusion::sql::Statement;
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;

use crate::read;

/// File readers panic on some corrupt files. That is reported as the statement's error.
pub fn silence_panics() {
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wish| wish == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
}

/// A panic, as an error.
pub fn from_panic(panic: &(dyn Any + Send)) -> DataFusionError {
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
            if stage.starts_with("Optimizer rule") || !stage.contains(' ') =>
        {
            cause(&**inner)
        }
        Some(DataFusionError::Context(context, inner)) => match &**inner {
            DataFusionError::Plan(why)
            | DataFusionError::Execution(why)
            | DataFusionError::Internal(why) => {
                format!("{context}: {why}")
            }
            other => format!("{context}: {}", cause(other)),
        },
        Some(DataFusionError::External(inner)) => inner.to_string(),
        Some(other) => other.strip_backtrace(),
        None => error.to_string(),
    }
}

/// The cause and the statement.
pub fn heading(error: &(dyn Error + 'static), statement: &Statement) -> String {
    format!("{}\n  in: {}", cause(error), statement.summary())
}

/// The heading, and the files that may be to blame.
pub async fn describe(
    error: &(dyn Error + Send + Sync + 'static),
    statement: &Statement,
    ctx: &SessionContext,
) -> String {
    let mut lines = vec![heading(error, statement)];
    let mut tables = Vec::new();
    for name in statement.tables(ctx).unwrap_or_default() {
        match ctx.table(name.clone()).await {
            Ok(table) => tables.push(table.into_unoptimized_plan()),
            Err(_) => lines.extend(why_not_a_table(name.table(), ctx).await),
        }
    }
    lines.extend(read::advice(error, &tables));
    lines.join("\n  ")
}

/// A plain word that cannot be read as a path is reported as a missing table, even if it is one.
async fn why_not_a_table(name: &str, ctx: &SessionContext) -> Option<String> {
    if name.contains(['/', '.', '*']) || !Path::new(name).exists() {
        return None;
    }
    let path = TableReference::bare(format!("./{name}"));
    ctx.table(path).await.err().map(|error| cause(&error))
}
