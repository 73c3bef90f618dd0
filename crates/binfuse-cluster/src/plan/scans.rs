//! DataFusion's encoding of a scan leaves out some of its options.

use datafusion::common::{Result, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{CsvSource, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;

use crate::Plan;

pub fn of_files(plan: &Plan) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?
        .data_source()
        .downcast_ref()
}

/// Refuses a scan that an executor would read in another way.
pub fn check(scan: &FileScanConfig) -> Result<()> {
    let csv = scan.file_source.downcast_ref::<CsvSource>();
    if csv.is_some_and(|csv| csv.terminator().is_some()) {
        return plan_err!("a cluster cannot read CSV with format.terminator");
    }
    if scan.expr_adapter_factory.is_some() {
        return plan_err!("a cluster cannot read a table that adapts its files' columns");
    }
    if scan.file_source.file_type() == "arrow_stream" {
        return plan_err!("a cluster can read Arrow's file format, but not its stream format");
    }
    match text_files(scan).find(|file| compression_of(file) != scan.file_compression_type) {
        Some(file) => plan_err!(
            "on a cluster, the name of {} must end in its compression, such as .gz",
            file.path()
        ),
        None => Ok(()),
    }
}

/// Gives a decoded scan its compression again, from the names that [`check`] has vouched for.
pub fn restore_compression(node: Plan) -> Plan {
    let restored = of_files(&node).and_then(|scan| {
        let compression = compression_of(text_files(scan).next()?);
        let scan = FileScanConfigBuilder::from(scan.clone());
        Some(scan.with_file_compression_type(compression).build())
    });
    match restored {
        Some(scan) => DataSourceExec::from_data_source(scan),
        None => node,
    }
}

fn text_files(scan: &FileScanConfig) -> impl Iterator<Item = &PartitionedFile> {
    let is_text = matches!(scan.file_source.file_type(), "csv" | "json");
    let groups = scan.file_groups.iter().filter(move |_| is_text);
    groups.flat_map(|group| group.iter())
}

fn compression_of(file: &PartitionedFile) -> FileCompressionType {
    let compression = file
        .path()
        .extension()
        .and_then(|ending| ending.parse().ok());
    compression.unwrap_or(FileCompressionType::UNCOMPRESSED)
}
