//! A sort-merge join with a condition besides its keys can panic, or put nulls into a column that
//! has none. So such a join hashes, even with `prefer_hash_join` off.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};

use super::wrapper::Plan;

/// It goes before any sort or repartition is added for the join.
pub fn hash_instead(node: Plan) -> Result<Transformed<Plan>> {
    let join = node.downcast_ref::<SortMergeJoinExec>();
    let Some(join) = join.filter(|join| join.filter().is_some()) else {
        return Ok(Transformed::no(node));
    };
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
    Ok(Transformed::yes(Arc::new(hashed)))
}
