//! Scans of CSV and JSON as bytes, for a cluster.

use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::{
    parse_protobuf_file_scan_config, parse_table_schema_from_proto,
};
use datafusion_proto::physical_plan::to_proto::serialize_file_scan_config;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::FileScanExecConf;
use prost::Message;

use super::pipes::Pipe;
use super::text::TextSource;

#[derive(Message)]
struct TextScan {
    #[prost(message, required, tag = 1)]
    files: FileScanExecConf,
    /// Every option, as JSON.
    #[prost(bytes, tag = 2)]
    reading: Vec<u8>,
}

/// Refuses a scan that only this process can run.
pub fn check(scan: &FileScanConfig) -> Result<()> {
    let mut files = scan.file_groups.iter().flat_map(|group| group.iter());
    match files.find_map(|file| file.extension::<Pipe>()) {
        Some(pipe) => plan_err!(
            "a cluster cannot read the pipe {}; save it to a file",
            pipe.name
        ),
        None => Ok(()),
    }
}

/// The bytes of a scan of CSV or JSON. Any other node has none.
pub fn encode(
    node: &dyn ExecutionPlan,
    codec: &dyn PhysicalExtensionCodec,
    converter: &dyn PhysicalProtoConverterExtension,
) -> Result<Option<Vec<u8>>> {
    let node = node.downcast_ref::<DataSourceExec>();
    let Some((files, source)) = node.and_then(|it| it.downcast_to_file_source::<TextSource>())
    else {
        return Ok(None);
    };
    let scan = TextScan {
        files: serialize_file_scan_config(files, codec, converter)?,
        reading: serde_json::to_vec(&source.reading).map_err(|it| exec_datafusion_err!("{it}"))?,
    };
    Ok(Some(scan.encode_to_vec()))
}

/// The scan that [`encode`] gave these bytes for.
pub fn decode(
    bytes: &[u8],
    task: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
    converter: &dyn PhysicalProtoConverterExtension,
) -> Result<Arc<dyn ExecutionPlan>> {
    let scan = TextScan::decode(bytes).map_err(|it| exec_datafusion_err!("{it}"))?;
    let reading =
        serde_json::from_slice(&scan.reading).map_err(|it| exec_datafusion_err!("{it}"))?;
    let source = TextSource::new(reading, parse_table_schema_from_proto(&scan.files)?);
    let context = PhysicalPlanDecodeContext::new(task, codec);
    let files =
        parse_protobuf_file_scan_config(&scan.files, &context, converter, Arc::new(source))?;
    Ok(DataSourceExec::from_data_source(files))
}
