//! A session, and the steps from a statement to its rows.

use std::sync::Arc;

use binfuse::Device;
use binfuse_datafusion::{Settings, sql};
use datafusion::common::{Result, config_datafusion_err};
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Statement, memory, read, stores, write};

/// What is chosen when a session starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// By default, the one in `BINFUSE_DEVICE`, or `auto`.
    pub device: Option<Device>,
    /// In bytes. By default, three quarters of the machine's or container's memory.
    pub memory_limit: Option<usize>,
}

/// Tables, views and settings that last from one statement to the next. Clones share them.
#[derive(Clone)]
pub struct Session {
    ctx: SessionContext,
}

impl Session {
    /// A session without tables.
    pub fn new(options: Options) -> Result<Self> {
        let device = (options.device.map_or_else(Device::from_environment, Ok))
            .map_err(|error| config_datafusion_err!("{error}"))?;
        let limit = options.memory_limit.unwrap_or_else(memory::default_limit);
        let mut config = sql::session_config()?.with_option_extension(Settings::new(device));
        // Otherwise a CSV file is cut into parts at line breaks, even those within quotes.
        config.options_mut().catalog.newlines_in_values |=
            std::env::var_os("DATAFUSION_CATALOG_NEWLINES_IN_VALUES").is_none();
        memory::fit_to_limit(&mut config, limit)?;
        let runtime = stores::runtime().with_memory_pool(Arc::new(GreedyMemoryPool::new(limit)));
        let mut ctx = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        binfuse_datafusion::register(&mut ctx)?;
        read::read_paths_as_tables(&ctx);
        Ok(Self { ctx })
    }

    /// DataFusion's side of the session.
    pub fn context(&self) -> &SessionContext {
        &self.ctx
    }

    /// The logical plan of a statement, with nothing run.
    pub async fn plan(&self, statement: &Statement) -> Result<LogicalPlan> {
        stores::forget_listings(&self.ctx);
        statement.plan_amended(&self.ctx, write::amend).await
    }

    /// Carries out a statement such as `CREATE` or `SET`, and makes any other ready to start.
    pub async fn prepare(&self, plan: LogicalPlan) -> Result<Execution> {
        let (mut state, plan) = self.ctx.execute_logical_plan(plan).await?.into_parts();
        memory::fit_to_plan(&mut state, &plan)?;
        let (plan, output) = write::Output::stage(plan, &state).await?;
        let plan = state.create_physical_plan(&plan).await?;
        Ok(Execution {
            plan,
            output,
            state,
        })
    }
}

/// A statement that is ready to start. Dropping it discards any output.
pub struct Execution {
    plan: Arc<dyn ExecutionPlan>,
    output: Option<write::Output>,
    state: SessionState,
}

impl Execution {
    /// The plan, whose metrics tell how far it has come.
    pub fn plan(&self) -> &Arc<dyn ExecutionPlan> {
        &self.plan
    }

    /// Runs up to the first rows. Any files that it writes are in place by then.
    pub async fn start(self) -> Result<SendableRecordBatchStream> {
        let schema = self.plan.schema();
        let (first, rest) = match self.output {
            Some(output) => {
                let count = output.write(self.plan, &self.state).await?;
                (count, stream::empty().boxed())
            }
            None => {
                let mut rows = execute_stream(self.plan, self.state.task_ctx())?.fuse();
                (Vec::from_iter(rows.try_next().await?), rows.boxed())
            }
        };
        let rows = stream::iter(first).map(Ok).chain(rest);
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }
}
