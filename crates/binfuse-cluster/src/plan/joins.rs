//! Joins whose partitions depend on each other.
//!
//! A join that shares its left side among its partitions, and gives left rows that matched or did
//! not, must see all partitions to know which. Split among tasks, each would give its own answer.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};

use crate::Plan;

pub fn shares_state(node: &Plan) -> bool {
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        let shares_left = *join.partition_mode() == PartitionMode::CollectLeft;
        return join.null_aware || (shares_left && tracks_left_rows(join.join_type()));
    }
    let join = node.downcast_ref::<NestedLoopJoinExec>();
    join.is_some_and(|join| tracks_left_rows(join.join_type()))
}

fn tracks_left_rows(join_type: &JoinType) -> bool {
    use JoinType::*;
    matches!(join_type, Left | Full | LeftSemi | LeftAnti | LeftMark)
}

/// Makes such a hash join partition both sides by its keys, so that it need not run as one task.
#[derive(Debug)]
pub struct PartitionJoins;

impl PhysicalOptimizerRule for PartitionJoins {
    fn name(&self) -> &str {
        "binfuse_partition_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        match options.optimizer.repartition_joins && options.execution.target_partitions > 1 {
            true => plan.transform_up(partition).data(),
            false => Ok(plan),
        }
    }
}

fn partition(node: Plan) -> Result<Transformed<Plan>> {
    match node.downcast_ref::<HashJoinExec>() {
        // One null among the keys of `NOT IN` decides the rows of every partition.
        Some(join) if shares_state(&node) && !join.null_aware => {
            let builder = join
                .builder()
                .with_partition_mode(PartitionMode::Partitioned);
            Ok(Transformed::yes(builder.build_exec()?))
        }
        _ => Ok(Transformed::no(node)),
    }
}
