//! A sort-merge join with a condition besides its keys can panic, or put nulls into a column that
//! has none. So such a join hashes, even with `prefer_hash_join` off.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};

use super::wrapper::Plan;

/// It goes first, before any sort or repartition is added for the join.
#[derive(Debug)]
pub(super) struct HashInstead;

impl PhysicalOptimizerRule for HashInstead {
    fn name(&self) -> &str {
        "binfuse_merge_join_filters"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| match node.downcast_ref::<SortMergeJoinExec>() {
            Some(join) if join.filter().is_some() => {
                let hashed = HashJoinExec::try_new(
                    join.left().clone(),
                    join.right().clone(),
                    join.on().to_vec(),
                    join.filter().clone(),
                    &join.join_type(),
                    None,
                    PartitionMode::Partitioned,
                    join.null_equality(),
                    false,
                )?;
                Ok(Transformed::yes(Arc::new(hashed) as Plan))
            }
            _ => Ok(Transformed::no(node)),
        })
        .data()
    }
}
