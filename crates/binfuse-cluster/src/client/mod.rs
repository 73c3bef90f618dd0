//! The side of a cluster that `--cluster` is.

mod query;

use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::prelude::SessionContext;
use url::Url;

use crate::plan::{self, settings, subqueries, windows};
use crate::{Plan, SCHEDULER_PORT, protocol};
use query::Query;

/// As in Ballista. The client's own number of cores says nothing about the cluster.
const PARTITIONS: usize = 16;

const MAX_ATTEMPTS: usize = 4;

/// A scheduler's address.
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
    /// Makes a session run its queries here. It keeps its rules, functions and settings.
    ///
    /// Dropping a query's stream cancels its work.
    pub fn attach(&self, ctx: &SessionContext) {
        let mut state = ctx.state();
        if std::env::var_os("DATAFUSION_EXECUTION_TARGET_PARTITIONS").is_none() {
            state.config_mut().options_mut().execution.target_partitions = PARTITIONS;
        }
        let rules = plan::client_rules(state.physical_optimizers());
        let planner = ClusterPlanner {
            address: self.address.clone(),
            local: state.query_planner().clone(),
        };
        *ctx.state_ref().write() = SessionStateBuilder::new_from_existing(state)
            .with_physical_optimizer_rules(rules)
            .with_query_planner(Arc::new(planner))
            .build();
    }
}

/// Runs a statement again if an executor or one of its files is lost.
///
/// A failed `attempt` must leave no trace, so it should end before the first row is shown.
pub async fn repeat_if_results_are_lost<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_ATTEMPTS {
        match attempt().await {
            Err(error) if protocol::is_loss(&error) => {}
            outcome => return outcome,
        }
    }
    attempt()
        .await
        .map_err(|error| match protocol::is_loss(&error) {
            true => error.context(format!("gave up after {MAX_ATTEMPTS} attempts")),
            false => error,
        })
}

#[derive(Debug)]
struct ClusterPlanner {
    address: String,
    local: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for ClusterPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Plan> {
        let Some(mut state) = session.as_any().downcast_ref::<SessionState>().cloned() else {
            return internal_err!("a cluster needs DataFusion's own kind of session");
        };
        settings::separate_partitions(state.config_mut().options_mut())?;
        match plan {
            LogicalPlan::Explain(_) => return self.local.create_physical_plan(plan, &state).await,
            LogicalPlan::Analyze(_) => return plan_err!("EXPLAIN ANALYZE cannot use a cluster"),
            _ => {}
        }
        let plan = windows::pin_all(plan.clone())?;
        let plan = subqueries::answer_all(plan, self, &state).await?;
        let plan = self.local.create_physical_plan(&plan, &state).await?;
        let Some(writer) = plan.downcast_ref::<DataSinkExec>() else {
            return self.remote(plan, &state).await;
        };
        let rows = self.remote(writer.input().clone(), &state).await?;
        replace_children_if_necessary(plan, vec![rows])
    }
}

impl ClusterPlanner {
    /// A plan that reads the results of `plan` from the cluster.
    async fn remote(&self, plan: Plan, state: &SessionState) -> Result<Plan> {
        if plan::stays_with_client(&plan)? {
            return plan::wrap(plan, state.config_options());
        }
        let schema = plan.schema();
        let query = Arc::new(Query {
            address: self.address.clone(),
            stages: plan::cut_into_stages(plan, state.task_ctx()).await?.into(),
            schema: schema.clone(),
        });
        let rows = StreamingTableExec::try_new(schema, vec![query], None, [], false, None)?;
        Ok(Arc::new(rows))
    }
}
