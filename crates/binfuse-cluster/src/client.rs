//! The side of a cluster that `--cluster` is.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use ballista_core::optimizer::with_ballista_optimizer_rules;
use binfuse_sql::failure;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_err};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use super::codec::Codec;
use super::{ANY_MESSAGE, SCHEDULER_PORT, sendable, subqueries, windows};

type Plan = Arc<dyn ExecutionPlan>;

/// As in Ballista. The client's own number of cores says nothing about the cluster.
const PARTITIONS: usize = 16;

const ATTEMPTS: usize = 3;

/// A scheduler's address, and the planner that sends queries there.
#[derive(Clone, Debug)]
pub struct Cluster {
    address: String,
}

impl FromStr for Cluster {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "df");
        let address = url.and_then(|url| {
            let port = url.port().unwrap_or(SCHEDULER_PORT);
            Some(format!("{}:{port}", url.host()?))
        });
        Ok(Self {
            address: address.ok_or("expected df://HOST:PORT")?,
        })
    }
}

impl Cluster {
    /// Makes a session run its queries here.
    pub fn attach(&self, ctx: &SessionContext) {
        let state = ctx.state();
        let mut config = (state.config().clone().upgrade_for_ballista())
            .with_ballista_grpc_client_max_message_size(ANY_MESSAGE as usize);
        let options = config.options_mut();
        (options.optimizer).enable_physical_uncorrelated_scalar_subquery = true;
        if std::env::var_os("DATAFUSION_EXECUTION_TARGET_PARTITIONS").is_none() {
            options.execution.target_partitions = PARTITIONS;
        }
        let rules = with_ballista_optimizer_rules(state.optimizers());
        *ctx.state_ref().write() = SessionStateBuilder::new_from_existing(state)
            .with_config(config)
            .with_optimizer_rules(rules)
            // Only DataFusion's own plan nodes can be sent.
            .with_physical_optimizer_rules(PhysicalOptimizer::new().rules)
            .with_query_planner(Arc::new(self.clone()))
            .build();
    }

    /// A plan that reads the results of `plan` from the cluster.
    async fn remote(&self, mut plan: Plan, session: &dyn Session) -> Result<Plan> {
        if sendable::stays_with_client(&plan)? {
            return Ok(plan);
        }
        // The client merges the partitions anyway.
        if let Some(merge) = plan.downcast_ref::<CoalescePartitionsExec>()
            && merge.fetch().is_none()
        {
            plan = merge.input().clone();
        }
        let schema = plan.schema();
        let job = Job {
            address: self.address.clone(),
            plan: sendable::prepare(plan, session).await?,
            schema: schema.clone(),
        };
        let job = StreamingTableExec::try_new(schema, vec![Arc::new(job)], None, [], false, None);
        Ok(Arc::new(job?))
    }
}

#[async_trait]
impl QueryPlanner for Cluster {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Plan> {
        let local = DefaultPhysicalPlanner::default();
        match plan {
            LogicalPlan::Explain(_) => return local.create_physical_plan(plan, session).await,
            LogicalPlan::Analyze(_) => return plan_err!("EXPLAIN ANALYZE cannot use a cluster"),
            _ => {}
        }
        let plan = windows::pin_all(plan.clone())?;
        let plan = subqueries::answer_all(plan, self, session).await?;
        let plan = local.create_physical_plan(&plan, session).await?;
        let Some(writer) = plan.downcast_ref::<DataSinkExec>() else {
            return self.remote(plan, session).await;
        };
        let rows = self.remote(writer.input().clone(), session).await?;
        Ok(plan
            .map_children(|_| Ok(Transformed::yes(rows.clone())))?
            .data)
    }
}

/// A plan that is submitted when its rows are asked for.
#[derive(Debug)]
struct Job {
    address: String,
    plan: Plan,
    schema: SchemaRef,
}

impl PartitionStream for Job {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (address, plan) = (self.address.clone(), self.plan.clone());
        let results = async move {
            // The client has split the files that can be. The scheduler cannot tell which those are.
            let config = (task.session_config().clone()).with_repartition_file_scans(false);
            let results = execute_physical_plan::<PhysicalPlanNode>(
                format!("http://{address}"),
                &config.ballista_config(),
                plan,
                &Codec::default(),
                task.session_id(),
                config.clone(),
            )
            .await
            .map_err(|error| explain(&address, &error))?;
            Ok::<_, DataFusionError>(
                results.map_err(|error| DataFusionError::External(Box::new(LostResults(error)))),
            )
        };
        let schema = self.schema.clone();
        let rows =
            (stream::once(results).try_flatten()).map(move |batch| conform(&batch?, &schema));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows))
    }
}

/// Batches come back with other types than were planned, such as text for a dictionary.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast(column, field.data_type()));
    let columns = columns.collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}

/// Ballista hands over only the text of gRPC's errors.
fn explain(address: &str, error: &DataFusionError) -> DataFusionError {
    let message = error.message();
    if let Some((_, sizes)) = message.split_once("message length too large: ") {
        let sizes = sizes.split('"').next().unwrap_or_default();
        exec_datafusion_err!(
            "the query, with its subqueries' answers and tables in memory, is past the cluster's \
             message limit ({sizes}); raise the scheduler's --grpc-server-max-decoding-message-size"
        )
    } else if message.ends_with("Cancelled") {
        exec_datafusion_err!("the scheduler at {address} cancelled the query: it has no executor")
    } else if message.contains("ConnectError") {
        exec_datafusion_err!("cannot reach a scheduler at {address}: {message}")
    } else {
        exec_datafusion_err!("on the cluster at {address}: {message}")
    }
}

/// A job has finished, but an executor that holds its results does not answer.
#[derive(Debug)]
struct LostResults(DataFusionError);

impl fmt::Display for LostResults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "cannot fetch results from an executor: {}",
            self.0
        )
    }
}

impl Error for LostResults {}

/// Ballista repeats lost work only until a job has finished. A failed `attempt` must leave no trace.
pub async fn repeat_if_results_are_lost<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if failure::chain(&error).any(|cause| cause.is::<LostResults>()) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
