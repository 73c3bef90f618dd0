//! Changes or refuses the plan nodes that Ballista cannot carry, or would answer wrongly.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};
use futures::TryStreamExt;

use super::{ANY_MESSAGE, scans};

type Plan = Arc<dyn ExecutionPlan>;

/// Whether a plan reads no files and needs something that only the client has, as `SHOW TABLES` does.
pub(super) fn stays_with_client(plan: &Plan) -> Result<bool> {
    let is_only_here = |node: &Plan| {
        node.children().is_empty()
            && !(node.is::<DataSourceExec>()
                || node.is::<LazyMemoryExec>()
                || node.is::<PlaceholderRowExec>())
    };
    Ok(!plan.exists(|node| Ok(scans::of_files(node).is_some()))?
        && plan.exists(|node| Ok(is_only_here(node)))?)
}

pub(super) async fn prepare(plan: Plan, session: &dyn Session) -> Result<Plan> {
    if plan.is::<RecursiveQueryExec>() {
        return plan_err!("a recursive query cannot read files on a cluster");
    }
    // Most nodes are encoded with their limit cut to 32 bits.
    let skip = plan.downcast_ref().map_or(0, GlobalLimitExec::skip);
    if skip.saturating_add(plan.fetch().unwrap_or(0)) > u32::MAX as usize {
        return plan_err!("on a cluster, LIMIT and OFFSET together must be below 2^32");
    }
    scans::of_files(&plan).map_or(Ok(()), scans::check)?;
    if plan.is::<StreamingTableExec>() {
        return read_into_memory(&plan, session).await;
    }
    // The scheduler forgets the limit of a table in memory when it cuts the table into tasks.
    if let Some(limit) = plan.fetch().filter(|_| scans_memory(&plan)) {
        return Ok(Arc::new(LocalLimitExec::new(plan, limit)));
    }
    let mut children = Vec::new();
    for child in plan.children() {
        children.push(Box::pin(prepare(child.clone(), session)).await?);
    }
    if tracks_matches_across_partitions(&plan) {
        // A limit of nothing keeps the scheduler from taking the merge out again.
        let merged = Arc::new(CoalescePartitionsExec::new(children[1].clone()));
        children[1] = Arc::new(GlobalLimitExec::new(merged, 0, None));
    }
    replace_children_if_necessary(plan, children)
}

fn scans_memory(plan: &Plan) -> bool {
    let scan = plan.downcast_ref::<DataSourceExec>();
    scan.is_some_and(|scan| scan.data_source().is::<MemorySourceConfig>())
}

/// Such a join has to be one task. Otherwise each reports the left rows that it alone did not match.
fn tracks_matches_across_partitions(plan: &Plan) -> bool {
    use JoinType::*;
    plan.downcast_ref::<NestedLoopJoinExec>()
        .is_some_and(|join| {
            matches!(
                join.join_type(),
                Left | Full | LeftSemi | LeftAnti | LeftMark
            ) && join.right().output_partitioning().partition_count() > 1
        })
}

/// `window_series` and `information_schema` cannot be sent, but their rows can.
async fn read_into_memory(plan: &Plan, session: &dyn Session) -> Result<Plan> {
    let (mut partitions, mut bytes) = (Vec::new(), 0);
    for partition in 0..plan.output_partitioning().partition_count() {
        let (mut rows, mut batches) = (plan.execute(partition, session.task_ctx())?, Vec::new());
        while let Some(batch) = rows.try_next().await? {
            bytes += batch.get_array_memory_size();
            if bytes > ANY_MESSAGE as usize {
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
