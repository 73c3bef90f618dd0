//! The bounds in a Parquet file leave out NaN and null, and DataFusion forgets that. It reads the
//! floats 1 and NaN as 1 and 1, skips row groups whose NaN would pass a filter, and chains sorted
//! files so that one file's nulls come before the next file's values.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfig, FileScanConfigBuilder, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{LexOrdering, PhysicalExpr, ScalarFunctionExpr};

use super::wrapper::Plan;
use crate::compat::functions::opaque::Opaque;

/// Makes the bounds of floats mere estimates, and drops any order that rests on untrue bounds.
pub fn distrust(node: Plan) -> Result<Transformed<Plan>> {
    let Some((scan, _)) = parquet_scan(&node) else {
        return Ok(Transformed::no(node));
    };
    let schema = scan.file_source.table_schema().table_schema();
    let mut groups = Vec::new();
    for group in &scan.file_groups {
        let mut files = group.files().to_vec();
        for file in &mut files {
            file.statistics = file
                .statistics
                .as_deref()
                .map(|own| Arc::new(loosen(own, schema)));
        }
        groups.push(match group.file_statistics(None) {
            Some(all) => FileGroup::new(files).with_statistics(Arc::new(loosen(all, schema))),
            None => FileGroup::new(files),
        });
    }
    let mut mended = FileScanConfigBuilder::from(scan.clone())
        .with_file_groups(groups)
        .with_statistics(loosen(&scan.statistics(), schema))
        .build();
    mended.output_ordering.retain(|order| {
        scan.file_groups
            .iter()
            .all(|group| can_chain(group, order, schema))
    });
    Ok(Transformed::yes(DataSourceExec::from_data_source(mended)))
}

fn loosen(statistics: &Statistics, schema: &Schema) -> Statistics {
    let mut statistics = statistics.clone();
    for (column, field) in statistics.column_statistics.iter_mut().zip(schema.fields()) {
        if is_float(field.data_type()) {
            column.min_value = column.min_value.clone().to_inexact();
            column.max_value = column.max_value.clone().to_inexact();
        }
    }
    statistics
}

/// Whether bounds can tell that these sorted files are in order when read one after another.
fn can_chain(group: &FileGroup, order: &LexOrdering, schema: &Schema) -> bool {
    let mut keys = order.iter().flat_map(|key| collect_columns(&key.expr));
    group.len() <= 1
        || keys.all(|key| {
            !is_float(schema.field(key.index()).data_type()) && has_no_nulls(group, &key)
        })
}

fn has_no_nulls(group: &FileGroup, key: &Column) -> bool {
    group.iter().all(|file| {
        let column = file
            .statistics
            .as_ref()
            .and_then(|all| all.column_statistics.get(key.index()));
        column.is_some_and(|column| column.null_count == Precision::Exact(0))
    })
}

/// Keeps a scan's filter from skipping row groups and pages by the bounds of floats.
pub fn hide_floats(node: Plan) -> Result<Transformed<Plan>> {
    let Some((scan, source)) = parquet_scan(&node) else {
        return Ok(Transformed::no(node));
    };
    let Some(filter) = scan.file_source.filter() else {
        return Ok(Transformed::no(node));
    };
    let schema = scan.file_source.table_schema().table_schema();
    let filter = filter.transform_down(|part| hide_float(part, schema))?;
    if !filter.transformed {
        return Ok(Transformed::no(node));
    }
    let mut mended = scan.clone();
    mended.file_source = Arc::new(source.with_predicate(filter.data));
    Ok(Transformed::yes(DataSourceExec::from_data_source(mended)))
}

fn hide_float(
    expr: Arc<dyn PhysicalExpr>,
    schema: &Schema,
) -> Result<Transformed<Arc<dyn PhysicalExpr>>> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>();
    if call.is_some_and(|call| Opaque::Unbounded.is(call.fun())) {
        return Ok(Transformed::new(expr, false, TreeNodeRecursion::Jump));
    }
    if !expr.is::<Column>() || !is_float(&expr.data_type(schema)?) {
        return Ok(Transformed::no(expr));
    }
    let hidden = ScalarFunctionExpr::try_new(
        Arc::new(Opaque::Unbounded.function()),
        vec![expr],
        schema,
        Arc::default(),
    )?;
    Ok(Transformed::new(
        Arc::new(hidden),
        true,
        TreeNodeRecursion::Jump,
    ))
}

pub fn parquet_scan(node: &Plan) -> Option<(&FileScanConfig, &ParquetSource)> {
    node.downcast_ref::<DataSourceExec>()?
        .downcast_to_file_source()
}

fn is_float(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => values.is_floating(),
        _ => data_type.is_floating(),
    }
}
