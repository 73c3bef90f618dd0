//! Cuts a plan wherever rows move between partitions.
//!
//! ```text
//! AggregateExec: FinalPartitioned        stage 1:  AggregateExec: FinalPartitioned
//!   RepartitionExec: Hash                            ShuffleReadExec: stage=0
//!     AggregateExec: Partial             stage 0:  RepartitionExec: Hash
//!       DataSourceExec                               AggregateExec: Partial
//!                                                      DataSourceExec
//! ```
//!
//! A task decodes its whole stage and executes some partitions of it, as a local session would.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{
    Distribution, ExecutionPlan, Partitioning, PlanProperties, replace_children_if_necessary,
};

use super::{joins, partitions, round_trip, serializable, settings};
use crate::protocol::{Stage, VERSION};
use crate::shuffle::ShuffleReadExec;
use crate::{Plan, registry};

/// A stage that lacks only the places of its inputs' files.
#[derive(Debug)]
pub struct PlannedStage {
    pub stage: Stage,
    /// The numbers of the stages that it reads. No other stage reads them.
    pub inputs: Vec<u32>,
}

/// The last stage gives the plan's rows. A plan that cannot be carried is refused.
pub async fn cut_into_stages(plan: Plan, task: Arc<TaskContext>) -> Result<Vec<PlannedStage>> {
    let plan = serializable::prepare(plan, &task).await?;
    let settings = settings::encode(task.session_config().options());
    let mut cutter = Cutter {
        executor: registry::task_context(settings::decode(&settings)?, task.runtime_env())?,
        template: Stage {
            version: VERSION.to_owned(),
            settings,
            ..Stage::default()
        },
        stages: Vec::new(),
    };
    // The client reads the partitions one after another, so it needs no merge.
    let root = cutter.cut(input_of_plain_merge(&plan).unwrap_or(&plan).clone())?;
    let last = cutter.add_stage(&root)?;
    cutter.stages[last as usize].stage.is_last = true;
    Ok(cutter.stages)
}

struct Cutter {
    /// As an executor will have it.
    executor: TaskContext,
    template: Stage,
    stages: Vec<PlannedStage>,
}

impl Cutter {
    /// The plan, with everything that must run earlier replaced by a read of its output.
    fn cut(&mut self, node: Plan) -> Result<Plan> {
        let children = node
            .children()
            .into_iter()
            .map(|child| self.cut(child.clone()));
        let children = children.collect::<Result<_>>()?;
        let planned = node.properties().clone();
        let node = replace_children_if_necessary(node, children)?;
        if let Some(repartition) = node.downcast_ref::<RepartitionExec>() {
            return self.cut_repartition(&node, repartition, &planned);
        }
        let mut children = Vec::new();
        for (number, child) in node.children().into_iter().enumerate() {
            children.push(match needs_own_stage(&node, number) {
                true => self.materialize(child)?,
                false => child.clone(),
            });
        }
        let node = replace_children_if_necessary(node, children)?;
        match is_single_task(&node) {
            true => self.materialize(&node),
            false => Ok(node),
        }
    }

    /// What follows sees the `planned` properties, and so runs as it would in one process.
    fn cut_repartition(
        &mut self,
        node: &Plan,
        repartition: &RepartitionExec,
        planned: &PlanProperties,
    ) -> Result<Plan> {
        let input = repartition.input();
        match repartition.partitioning() {
            Partitioning::Hash(..) => {}
            // It only spreads work over cores, which is not worth a shuffle.
            Partitioning::RoundRobinBatch(_) => return Ok(input.clone()),
            other => return plan_err!("a cluster cannot repartition as {other}"),
        }
        let stage = self.add_stage(node)?;
        let mut properties = planned.clone();
        let Some(ordering) = planned.output_ordering().filter(|_| partitions(input) > 1) else {
            return Ok(Arc::new(ShuffleReadExec::new(stage, properties)));
        };
        // A repartition merges sorted inputs, but a shuffle only appends them.
        let mut unordered = properties.eq_properties.clone();
        unordered.clear_orderings();
        properties = properties.with_eq_properties(unordered);
        let read = Arc::new(ShuffleReadExec::new(stage, properties));
        let sort = SortExec::new(ordering.clone(), read).with_preserve_partitioning(true);
        Ok(Arc::new(sort))
    }

    /// Makes a stage of a plan, unless it only reads one.
    fn materialize(&mut self, plan: &Plan) -> Result<Plan> {
        let source = input_of_plain_merge(plan).unwrap_or(plan);
        if source.is::<ShuffleReadExec>() {
            return Ok(plan.clone());
        }
        let stage = self.add_stage(plan)?;
        let properties = plan.properties().as_ref().clone();
        Ok(Arc::new(ShuffleReadExec::new(stage, properties)))
    }

    fn add_stage(&mut self, plan: &Plan) -> Result<u32> {
        let mut inputs = Vec::new();
        plan.apply(|node| {
            inputs.extend(
                node.downcast_ref::<ShuffleReadExec>()
                    .map(|read| read.stage),
            );
            Ok(TreeNodeRecursion::Continue)
        })?;
        let computed = plan.downcast_ref().map_or(plan, RepartitionExec::input);
        let stage = Stage {
            plan: round_trip::encode_checked(plan, &self.executor)?.into(),
            partitions: partitions(computed) as u32,
            is_single_task: is_single_task(plan),
            ..self.template.clone()
        };
        self.stages.push(PlannedStage { stage, inputs });
        Ok(self.stages.len() as u32 - 1)
    }
}

fn needs_own_stage(node: &Plan, child: usize) -> bool {
    if node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>() {
        return partitions(node.children()[child]) > 1;
    }
    // Every task reads the whole of a join's shared side. If each computed it, they could differ,
    // as they do under `LIMIT` or `random()`.
    let requirements = node.input_distribution_requirements();
    let distribution = requirements.per_child_distributions().nth(child);
    let is_shared = matches!(distribution, Some(Distribution::SinglePartition));
    (is_shared && partitions(node) > 1) || is_single_task(node)
}

fn is_single_task(node: &Plan) -> bool {
    joins::shares_state(node) && partitions(node) > 1
}

fn input_of_plain_merge(plan: &Plan) -> Option<&Plan> {
    let merge = plan.downcast_ref::<CoalescePartitionsExec>()?;
    merge.fetch().is_none().then(|| merge.input())
}
