//! Heeds the parts of `COPY` and `CREATE EXTERNAL TABLE` that DataFusion would pass over.

use datafusion::common::{GetExt, Result, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToStatement, CreateExternalTable, Statement};
use datafusion::sql::sqlparser::ast::{DataType, TimezoneInfo, Value};

use crate::read::ZONED_COLUMNS;
use crate::read::location::{Kind, compression_of, expand_home};

pub fn amend(statement: &mut Statement, state: &SessionState) -> Result<()> {
    match statement {
        Statement::Explain(explain) => amend(&mut explain.statement, state)?,
        Statement::CreateExternalTable(table) => {
            unquote(&mut table.table_partition_cols);
            note_zoned_columns(table);
        }
        Statement::CopyTo(copy) => {
            unquote(&mut copy.partitioned_by);
            copy.target = expand_home(&copy.target)?;
            let named = Kind::of(&copy.target).map(|kind| kind.format.to_owned());
            copy.stored_as = copy.stored_as.take().or(named);
            if let Some(format) = copy.stored_as.clone() {
                if state.get_file_format_factory(&format).is_none() {
                    return plan_err!("unknown format {format}; use PARQUET, CSV, JSON or ARROW");
                }
                compress_as_named(copy, &format.to_lowercase())?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn note_zoned_columns(table: &mut CreateExternalTable) {
    use TimezoneInfo::{Tz, WithTimeZone};
    let columns = table.columns.iter().enumerate();
    let zoned =
        columns.filter(|(_, it)| matches!(it.data_type, DataType::Timestamp(_, Tz | WithTimeZone)));
    let positions = Vec::from_iter(zoned.map(|(at, _)| at.to_string()));
    if !positions.is_empty() && table.options.iter().all(|(key, _)| key != ZONED_COLUMNS) {
        let positions = Value::SingleQuotedString(positions.join(" "));
        table.options.push((ZONED_COLUMNS.to_owned(), positions));
    }
}

/// The parser leaves the quotes in these names.
fn unquote(names: &mut [String]) {
    for name in names {
        if let Some(within) = name.strip_prefix('"').and_then(|end| end.strip_suffix('"')) {
            *name = within.replace("\"\"", "\"");
        }
    }
}

fn compress_as_named(copy: &mut CopyToStatement, format: &str) -> Result<()> {
    let (name, named) = (&copy.target, compression_of(&copy.target));
    if !named.is_compressed() {
        return Ok(());
    }
    if !matches!(format, "csv" | "json") {
        return plan_err!("only CSV and JSON can be compressed as the name '{name}' says");
    }
    let is_compression = |key: &str| {
        let key = key.to_lowercase();
        key == "compression" || key == "format.compression"
    };
    for (_, value) in copy.options.iter().filter(|(key, _)| is_compression(key)) {
        let given: FileCompressionType = value.clone().into_string().unwrap_or_default().parse()?;
        if given != named {
            return plan_err!("the name '{name}' does not fit the compression {value}");
        }
    }
    let value = Value::SingleQuotedString(named.get_ext().replace('.', ""));
    copy.options.push(("format.compression".to_owned(), value));
    Ok(())
}
