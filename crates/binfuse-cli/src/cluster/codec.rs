//! Ballista's encoding of plans, with binfuse's functions added.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::scans;
use super::subqueries::Answer;

#[derive(Debug, Default)]
pub(super) struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        self.0.try_encode(node, bytes, converter)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // The top of every task is one of Ballista's nodes, so all of its scans come through here.
        let inputs = inputs.iter().map(scans::restore_compression);
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        self.0.try_decode(bytes, &inputs, task, converter)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        match function.inner().downcast_ref::<Answer>() {
            Some(answer) => answer.encode(bytes),
            None => binfuse_datafusion::codec::encode(function, bytes),
        }
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(Arc::new(match name {
            Answer::NAME => Answer::decode(bytes)?.into(),
            _ => binfuse_datafusion::codec::decode(name, bytes)?,
        }))
    }
}
