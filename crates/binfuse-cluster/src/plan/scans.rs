//! The scans that an executor cannot run.

use datafusion::common::{Result, plan_err};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;

use crate::Plan;

pub fn of_files(plan: &Plan) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?
        .data_source()
        .downcast_ref()
}

/// Refuses a scan that an executor would read in another way.
pub fn check(scan: &FileScanConfig) -> Result<()> {
    if scan.expr_adapter_factory.is_some() {
        return plan_err!("a cluster cannot read a table that adapts its files' columns");
    }
    if scan.file_source.file_type() == "arrow_stream" {
        return plan_err!("a cluster can read Arrow's file format, but not its stream format");
    }
    binfuse_sql::codec::check(scan)
}
