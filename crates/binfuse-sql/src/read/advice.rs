//! What the files that a failed statement read may have to do with its error.

use std::error::Error;

use datafusion::arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::listing::ListingTable;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;

use super::scanned;
use crate::failure::chain;

const CSV_ADVICE: &str = "A CSV file must be UTF-8, with one header line, commas between fields and \
    a point in numbers, unless CREATE EXTERNAL TABLE says otherwise. For a file with semicolons, \
    decimal commas, a title line or empty rows, see \"Spreadsheets\" in docs/etl.md.";

/// Lines to add to the error of a statement that names these tables and views.
pub(crate) fn advice(error: &(dyn Error + 'static), tables: &[LogicalPlan]) -> Vec<String> {
    let is_csv_error = |error: &(dyn Error + 'static)| {
        matches!(error.downcast_ref(), Some(ArrowError::CsvError(_)))
            || matches!(error.downcast_ref(), Some(DataFusionError::ArrowError(inner, _))
                if matches!(**inner, ArrowError::CsvError(_)))
    };
    let mut involves_csv = chain(error).any(is_csv_error);
    let mut lines = Vec::new();
    for (name, table) in tables
        .iter()
        .flat_map(|table| scanned(table).unwrap_or_default())
    {
        let columns = csv_columns(&table);
        involves_csv |= columns.is_some();
        let line = format!("reading: {}{}", name.table(), columns.unwrap_or_default());
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.extend(involves_csv.then(|| CSV_ADVICE.to_owned()));
    lines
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
