//! Words the failure of a statement: what went wrong, where, and how its files were read.

use std::any::Any;
use std::error::Error;
use std::path::Path;

use binfuse_datafusion::sql::Statement;
use datafusion::arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::listing::ListingTable;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;

use crate::read;

const CSV_ADVICE: &str = "A CSV file must be UTF-8, with one header line, commas between fields and \
    a point in numbers, unless CREATE EXTERNAL TABLE says otherwise. For a file with semicolons, \
    decimal commas, a title line or empty rows, see \"Spreadsheets\" in docs/etl.md.";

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
    let is_csv_error = |error: &(dyn Error + 'static)| {
        matches!(error.downcast_ref(), Some(ArrowError::CsvError(_)))
            || matches!(error.downcast_ref(), Some(DataFusionError::ArrowError(inner, _))
                if matches!(**inner, ArrowError::CsvError(_)))
    };
    let mut involves_csv = chain(error).any(is_csv_error);
    for name in statement.tables(ctx).unwrap_or_default() {
        let Ok(table) = ctx.table(name.clone()).await else {
            lines.extend(why_not_a_table(name.table(), ctx).await);
            continue;
        };
        for (name, table) in read::scanned(table.logical_plan()).unwrap_or_default() {
            let columns = csv_columns(&table);
            involves_csv |= columns.is_some();
            let line = format!("reading: {}{}", name.table(), columns.unwrap_or_default());
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines.extend(involves_csv.then(|| CSV_ADVICE.to_owned()));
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

/// A wrong delimiter, a title line and numbers that were read as text all show in the columns.
fn csv_columns(table: &ListingTable) -> Option<String> {
    const MOST: usize = 20;
    let format = table.options().format.downcast_ref::<CsvFormat>()?;
    let schema = table.schema();
    let columns = schema.fields().iter().take(MOST).map(|field| {
        let kind = field.data_type();
        match kind.is_string() {
            true => format!("{:?} text", field.name()),
            false => format!("{:?} {kind}", field.name()),
        }
    });
    let more = (schema.fields().len() > MOST).then(|| "...".to_owned());
    Some(format!(
        ", as CSV split at {:?} into the columns {}",
        char::from(format.delimiter()),
        columns.chain(more).collect::<Vec<_>>().join(", ")
    ))
}
