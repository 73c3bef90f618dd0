//! The plan node that computes calls for many batches at once.

use std::fmt;
use std::sync::Arc;

use binfuse::Placement;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, FilterDescription, FilterPushdownPhase,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::merging::Merging;
use super::{Expression, Plan};

pub(super) fn column_name(number: usize) -> String {
    format!("__binfuse_{}", number + 1)
}

/// Passes on each batch of its input, in order, with one more column for each call.
#[derive(Debug)]
pub(crate) struct GpuExec {
    pub calls: Vec<Expression>,
    pub placement: Placement,
    pub metrics: ExecutionPlanMetricsSet,
    /// Gives the same rows, and so has the same schema, order and statistics. It is never run.
    projection: ProjectionExec,
}

impl GpuExec {
    pub(crate) fn new(input: Plan, calls: Vec<Expression>, placement: Placement) -> Result<Self> {
        let schema = input.schema();
        let names = schema.fields().iter().map(|field| field.name().clone());
        let kept = (names.enumerate())
            .map(|(position, name)| (Arc::new(Column::new(&name, position)) as Expression, name));
        let added = calls.iter().cloned().zip((0..).map(column_name));
        Ok(Self {
            projection: ProjectionExec::try_new(kept.chain(added), input)?,
            calls,
            placement,
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }
}

impl DisplayAs for GpuExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let named = |(number, call)| format!("{call} as {}", column_name(number));
        let calls: Vec<_> = self.calls.iter().enumerate().map(named).collect();
        let device = self.placement.device;
        match format {
            DisplayFormatType::TreeRender => write!(f, "device={device}\n{}", calls.join("\n")),
            _ => write!(f, "GpuExec: device={device}, expr=[{}]", calls.join(", ")),
        }
    }
}

impl ExecutionPlan for GpuExec {
    fn name(&self) -> &str {
        "GpuExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.projection.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.projection.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let Ok([input]) = <[Plan; 1]>::try_from(children) else {
            return internal_err!("GpuExec has one input");
        };
        let node = Self::new(input, self.calls.clone(), self.placement.clone())?;
        Ok(Arc::new(node))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.projection.apply_expressions(visit)
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let input = self.projection.input().execute(partition, task.clone())?;
        Ok(Merging::new(self, input, partition, &task)?.into_stream())
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }

    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::Equal
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.projection.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.projection.statistics_from_inputs(inputs, args)
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Expression>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        // DataFusion finds a filter's columns in the input by name, so a repeated name must stop it.
        let input = self.projection.input();
        let schema = input.schema();
        let is_first_of_its_name =
            |at: &usize| schema.index_of(schema.field(*at).name()).ok() == Some(*at);
        let found = (0..schema.fields().len())
            .filter(is_first_of_its_name)
            .collect();
        let filters =
            ChildFilterDescription::from_child_with_allowed_indices(&filters, found, input)?;
        Ok(FilterDescription::new().with_child(filters))
    }
}
