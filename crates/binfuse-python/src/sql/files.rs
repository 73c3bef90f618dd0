//! Keeps DataFusion's own readers and writers from changing values.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, Result, ScalarValue, exec_err};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, create_udf, when,
};
use datafusion::prelude::SessionContext;

/// By default, types come from a sample and later values are cut to fit, and a CSV file is split
/// among threads even within a quoted field.
pub(super) fn read_exactly(ctx: &SessionContext) {
    let state = ctx.state_ref();
    let mut state = state.write();
    state.config_mut().options_mut().catalog.newlines_in_values = true;
    let formats = state.table_options_mut();
    formats.csv.schema_infer_max_rec = Some(usize::MAX);
    formats.json.schema_infer_max_rec = Some(usize::MAX);
}

/// Makes a statement fail on a null partition key, which would be written under another value.
pub(super) fn refuse_null_keys(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    let (keys, rows) = match &mut plan {
        LogicalPlan::Copy(copy) => (copy.partition_by.clone(), &mut copy.input),
        LogicalPlan::Dml(insert) => {
            let target = source_as_provider(&insert.target)?;
            let files = target.downcast_ref::<ListingTable>();
            let keys = files
                .iter()
                .flat_map(|files| &files.options().table_partition_cols);
            (
                keys.map(|(name, _)| name.clone()).collect(),
                &mut insert.input,
            )
        }
        _ => return Ok(plan),
    };
    if !keys.is_empty() {
        // A filter would be merged with the query's own, and see the rows that those drop.
        let checked = |column: Column| match keys.contains(&column.name) {
            true => Ok(when(is_present(&column), column.clone().into())
                .end()?
                .alias(column.name)),
            false => Ok(column.into()),
        };
        let columns = rows.schema().columns().into_iter().map(checked);
        let columns = columns.collect::<Result<Vec<Expr>>>()?;
        *rows = Arc::new(
            LogicalPlanBuilder::from(rows.clone())
                .project(columns)?
                .build()?,
        );
    }
    Ok(plan)
}

/// True, or an error.
fn is_present(column: &Column) -> Expr {
    let (key, is_null) = (column.name.clone(), Expr::from(column.clone()).is_null());
    let check = move |flags: &[ColumnarValue]| {
        let flags = ColumnarValue::values_to_arrays(flags)?;
        if datafusion::common::cast::as_boolean_array(&flags[0])?.true_count() > 0 {
            return exec_err!(
                "the partition key {key} is null in a row; give it a value with coalesce"
            );
        }
        Ok(ColumnarValue::Scalar(ScalarValue::from(true)))
    };
    let types = vec![DataType::Boolean];
    create_udf(
        "is_present",
        types,
        DataType::Boolean,
        Volatility::Volatile,
        Arc::new(check),
    )
    .call(vec![is_null])
}
