//! The leaf that stands for an earlier stage.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;

use super::fetch;
use crate::Plan;
use crate::protocol::StageOutput;

/// The outputs of earlier stages, by their numbers. It is an extension of a task's `SessionConfig`.
pub struct Inputs(pub HashMap<u32, StageOutput>);

#[derive(Debug)]
pub struct ShuffleReadExec {
    pub stage: u32,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ShuffleReadExec {
    pub fn new(stage: u32, properties: PlanProperties) -> Self {
        Self {
            stage,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl DisplayAs for ShuffleReadExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ShuffleReadExec: stage={}", self.stage)
    }
}

impl ExecutionPlan for ShuffleReadExec {
    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let inputs = task.session_config().get_extension::<Inputs>();
        let Some(output) = inputs.as_ref().and_then(|inputs| inputs.0.get(&self.stage)) else {
            return internal_err!("stage {} has not run", self.stage);
        };
        let rows = MetricBuilder::new(&self.metrics).output_rows(partition);
        let batches = fetch(output, partition..partition + 1, self.schema())
            .inspect_ok(move |batch| rows.add(batch.num_rows()));
        let batches = RecordBatchStreamAdapter::new(self.schema(), batches);
        Ok(make_cooperative(Box::pin(batches)))
    }

    fn name(&self) -> &str {
        "ShuffleReadExec"
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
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
}
