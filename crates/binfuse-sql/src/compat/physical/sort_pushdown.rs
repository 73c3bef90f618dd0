//! DataFusion moves sorts about in three ways that change the rows:
//!
//! - An outer `ORDER BY` sinks below an inner `LIMIT` or `OFFSET`, which then keeps other rows.
//! - A sort's `LIMIT` sinks below a node that merges or drops rows, such as an aggregate.
//! - A key that is constant in each branch of a union is left out of a sort, although with a
//!   `LIMIT` the branches share one threshold.
//!
//! While sorts are placed, a fence stands above each such node.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{AcrossPartitions, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    PlanProperties, StatisticsArgs,
};

use super::wrapper::Plan;

/// The rule that places sorts, run on a plan with fences.
#[derive(Debug)]
pub struct Fenced(pub super::PhysicalRule);

impl PhysicalOptimizerRule for Fenced {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let placed = self.0.optimize(add_fences(plan, false)?.data, options)?;
        placed.transform_up(remove_fence).data()
    }
}

/// `meets_fetch` tells whether the `LIMIT` of a sort above can sink as far as this node.
fn add_fences(node: Plan, meets_fetch: bool) -> Result<Transformed<Plan>> {
    let is_top_k = node.is::<SortExec>() && node.fetch().is_some();
    let passes_fetch = node.supports_limit_pushdown()
        && matches!(node.cardinality_effect(), CardinalityEffect::Equal);
    let needs_fence = is_top_k
        || node.is::<GlobalLimitExec>()
        || (meets_fetch && !passes_fetch && !node.children().is_empty())
        || is_labelled_union(&node);
    let node =
        node.map_children(|input| add_fences(input, is_top_k || (meets_fetch && passes_fetch)))?;
    Ok(match needs_fence {
        true => Transformed::yes(Fence::above(node.data)),
        false => node,
    })
}

fn is_labelled_union(node: &Plan) -> bool {
    node.is::<UnionExec>()
        && (node.equivalence_properties().constants().iter())
            .any(|constant| constant.across_partitions == AcrossPartitions::Heterogeneous)
}

fn remove_fence(node: Plan) -> Result<Transformed<Plan>> {
    Ok(match node.downcast_ref::<Fence>() {
        Some(fence) => Transformed::yes(fence.input.clone()),
        None => Transformed::no(node),
    })
}

/// Tells the order of its input, but lets no demand for an order through.
#[derive(Debug)]
struct Fence {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl Fence {
    fn above(input: Plan) -> Plan {
        let mut known = input.equivalence_properties().clone();
        if input.output_partitioning().partition_count() > 1 {
            known.clear_per_partition_constants();
        }
        let properties =
            Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(known));
        Arc::new(Self { input, properties })
    }
}

impl DisplayAs for Fence {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for Fence {
    fn name(&self) -> &str {
        "Fence"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        match <[Plan; 1]>::try_from(children) {
            Ok([input]) => Ok(Self::above(input)),
            Err(_) => internal_err!("a fence has one input"),
        }
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, task)
    }
}
