//! The plan nodes that a cluster is known to run rightly. Any other is refused.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::buffer::BufferExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};
use futures::TryStreamExt;

use super::{scans, series};
use crate::{MAX_MESSAGE_BYTES, Plan, codec};

/// Whether a plan reads no files and needs something that only the client has, as `SHOW TABLES` does.
pub fn stays_with_client(plan: &Plan) -> Result<bool> {
    Ok(!plan.exists(|node| Ok(scans::of_files(node).is_some()))? && plan.exists(is_local_leaf)?)
}

/// An `EmptyExec` is the plan of a statement such as `SET`, which needs no cluster.
fn is_local_leaf(node: &Plan) -> Result<bool> {
    Ok(node.children().is_empty() && (node.is::<EmptyExec>() || !is_known(node)?))
}

/// The same plan, of known nodes only.
pub async fn prepare(plan: Plan, task: &Arc<TaskContext>) -> Result<Plan> {
    if plan.is::<StreamingTableExec>() {
        return read_into_memory(&plan, task).await;
    }
    let plan = series::split_projection(plan)?;
    check(&plan)?;
    let mut children = Vec::new();
    for child in plan.children() {
        children.push(Box::pin(prepare(child.clone(), task)).await?);
    }
    replace_children_if_necessary(plan, children)
}

fn check(node: &Plan) -> Result<()> {
    if node.is::<RecursiveQueryExec>() {
        return plan_err!(
            "a recursive query cannot read files on a cluster, nor be joined with them; make it a table first"
        );
    }
    if !is_known(node)? {
        return plan_err!("a cluster cannot run {}", node.name());
    }
    // DataFusion encodes most nodes with their limit cut to 32 bits.
    let skip = node.downcast_ref().map_or(0, GlobalLimitExec::skip);
    if skip.saturating_add(node.fetch().unwrap_or(0)) > u32::MAX as usize {
        return plan_err!("on a cluster, LIMIT and OFFSET together must be below 2^32");
    }
    scans::of_files(node).map_or(Ok(()), scans::check)
}

/// Before adding a node, check that its encoding holds all that decides its rows, and that its
/// partitions share no state that `stages` does not know of.
fn is_known(node: &Plan) -> Result<bool> {
    Ok(node.is::<AggregateExec>()
        || node.is::<BoundedWindowAggExec>()
        || node.is::<BufferExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        || node.is::<CrossJoinExec>()
        || node.is::<DataSourceExec>()
        || node.is::<EmptyExec>()
        || node.is::<FilterExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<HashJoinExec>()
        || node.is::<InterleaveExec>()
        || node.is::<LazyMemoryExec>()
        || node.is::<LocalLimitExec>()
        || node.is::<NestedLoopJoinExec>()
        || node.is::<PlaceholderRowExec>()
        || node.is::<ProjectionExec>()
        || node.is::<RepartitionExec>()
        || node.is::<SortExec>()
        || node.is::<SortMergeJoinExec>()
        || node.is::<SortPreservingMergeExec>()
        || node.is::<UnionExec>()
        || node.is::<UnnestExec>()
        || node.is::<WindowAggExec>()
        || codec::is_own_node(node)?)
}

/// `window_series` and `information_schema` cannot be sent, but their rows can.
async fn read_into_memory(plan: &Plan, task: &Arc<TaskContext>) -> Result<Plan> {
    let mut partitions = Vec::new();
    let mut bytes = 0;
    for partition in 0..plan.output_partitioning().partition_count() {
        let mut rows = plan.execute(partition, task.clone())?;
        let mut batches = Vec::new();
        while let Some(batch) = rows.try_next().await? {
            bytes += batch.get_array_memory_size();
            if bytes > MAX_MESSAGE_BYTES {
                return plan_err!("a generated table is past the cluster's message limit");
            }
            batches.push(batch);
        }
        partitions.push(batches);
    }
    let table = MemorySourceConfig::try_new(&partitions, plan.schema(), None)?
        .try_with_sort_information(Vec::from_iter(plan.output_ordering().cloned()))?;
    Ok(DataSourceExec::from_data_source(table))
}
