//! A stage as Ballista sees it: one leaf, which it can neither plan again nor prune.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use prost::Message;

use crate::Plan;
use crate::protocol::Stage;

#[derive(Debug)]
pub struct StageExec {
    pub stage: Stage,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    pub fn new(stage: Stage) -> Self {
        let partitions = match stage.is_single_task {
            true => 1,
            false => stage.partitions as usize,
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(Schema::empty())),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self {
            stage,
            properties: Arc::new(properties),
        }
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "StageExec: partitions={}", self.stage.partitions)
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("only binfuse's executor can run a stage")
    }
}

/// Encodes a task's plan, which is one of Ballista's writers over a [`StageExec`].
#[derive(Debug, Default)]
pub struct TaskCodec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for TaskCodec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        match node.downcast_ref::<StageExec>() {
            Some(leaf) => bytes.extend(leaf.stage.encode_to_vec()),
            None => self.0.try_encode(node, bytes, converter)?,
        }
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        if !inputs.is_empty() {
            return self.0.try_decode(bytes, inputs, task, converter);
        }
        let stage = Stage::decode(bytes)
            .map_err(|error| exec_datafusion_err!("cannot decode a stage: {error}"))?;
        Ok(Arc::new(StageExec::new(stage)))
    }
}
