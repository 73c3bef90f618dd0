//! With `parquet.pushdown_filters`, a scan promises to apply a filter, and then drops it for a file
//! in which it turns out to read a list or a struct.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::PhysicalRule;
use super::parquet_bounds::parquet_scan;
use super::wrapper::Plan;

/// The rule that pushes filters down, without that setting if a file has nested columns.
#[derive(Debug)]
pub struct Kept(pub PhysicalRule);

impl PhysicalOptimizerRule for Kept {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let is_set = options.execution.parquet.pushdown_filters;
        let plan = plan.transform_up(|node| Ok(turn_off(node, is_set)))?;
        if !plan.transformed {
            return self.0.optimize(plan.data, options);
        }
        let mut options = options.clone();
        options.execution.parquet.pushdown_filters = false;
        self.0.optimize(plan.data, &options)
    }
}

fn turn_off(node: Plan, is_set: bool) -> Transformed<Plan> {
    if let Some((scan, source)) = parquet_scan(&node)
        && (is_set || source.table_parquet_options().global.pushdown_filters)
        && (scan.file_schema().fields().iter()).any(|field| field.data_type().is_nested())
    {
        let mut mended = scan.clone();
        mended.file_source = Arc::new(source.clone().with_pushdown_filters(false));
        return Transformed::yes(DataSourceExec::from_data_source(mended));
    }
    Transformed::no(node)
}
