//! Ballista's encoding of plans, with binfuse's functions added.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::functions::datetime;
use datafusion::logical_expr::{ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::subqueries::Answer;
use super::windows::Pinned;

const ZONE: &[u8] = b"time zone ";

#[derive(Debug, Default)]
pub(super) struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        match binfuse_sql::codec::encode(&*node, self, converter)? {
            Some(scan) => bytes.extend(scan),
            None => self.0.try_encode(node, bytes, converter)?,
        }
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match binfuse_sql::codec::decode(bytes, task, self, converter)? {
            Some(scan) => Ok(scan),
            None => self.0.try_decode(bytes, inputs, task, converter),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if let Some(zone) = time_zone(function) {
            bytes.extend([ZONE, zone.as_bytes()].concat());
            return Ok(());
        }
        match function.inner().downcast_ref::<Answer>() {
            Some(answer) => answer.encode(bytes),
            None => binfuse_datafusion::codec::encode(function, bytes),
        }
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        if let Some(zone) = bytes.strip_prefix(ZONE) {
            return in_time_zone(name, zone).map(Arc::new);
        }
        Ok(Arc::new(match name {
            Answer::NAME => Answer::decode(bytes)?.into(),
            _ => binfuse_datafusion::codec::decode(name, bytes)?,
        }))
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if let Some(pinned) = function.inner().downcast_ref::<Pinned>() {
            pinned.encode(bytes);
        }
        Ok(())
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        Ok(Arc::new(Pinned::decode(name, bytes)?.into()))
    }
}

/// `to_timestamp` and its kin hold the session's zone, which an executor's own copy lacks.
fn time_zone(function: &ScalarUDF) -> Option<Arc<str>> {
    if !function.name().starts_with("to_timestamp") {
        return None;
    }
    match function.return_type(&[DataType::Null]) {
        Ok(DataType::Timestamp(_, zone)) => zone,
        _ => None,
    }
}

fn in_time_zone(name: &str, zone: &[u8]) -> Result<ScalarUDF> {
    let mut options = ConfigOptions::default();
    options.execution.time_zone = Some(String::from_utf8_lossy(zone).into_owned());
    (datetime::functions().iter())
        .find(|function| function.name() == name)
        .and_then(|function| function.inner().with_updated_config(&options))
        .ok_or_else(|| exec_datafusion_err!("{name} takes no time zone"))
}
