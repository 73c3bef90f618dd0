//! A session, and the steps from a statement to its rows.

use std::sync::Arc;

use binfuse::Device;
use binfuse_datafusion::{Settings, sql};
use datafusion::common::{DFSchema, Result, config_datafusion_err};
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::{DdlStatement, EmptyRelation, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, collect_partitioned, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser;
use futures::{StreamExt, TryStreamExt, stream};

use crate::compat::logical::decimal_literals::Spellings;
use crate::compat::syntax::expression_names;
use crate::prepared::PreparedStatements;
use crate::read::Delivery;
use crate::views::{self, Bound, Views};
use crate::{Parameters, Statement, compat, memory, parameters, read, stores, streams, write};

/// The stack that a thread needs to run a session. DataFusion recurses over expressions, and
/// generated SQL can be deep.
pub const STACK_BYTES: usize = 256 << 20;

/// Each batch costs DataFusion some microseconds, which at its default of 8,192 rows is a quarter
/// of a simple fused query's time.
const BATCH_ROWS: usize = 32_768;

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
    prepared: Arc<PreparedStatements>,
    views: Arc<Views>,
}

impl Session {
    /// A session without tables.
    pub fn new(options: Options) -> Result<Self> {
        let device = (options.device.map_or_else(Device::from_environment, Ok))
            .map_err(|error| config_datafusion_err!("{error}"))?;
        let mut config = (SessionConfig::from_env()?.with_information_schema(true))
            .with_option_extension(Settings::new(device));
        if std::env::var_os("DATAFUSION_EXECUTION_BATCH_SIZE").is_none() {
            config = config.with_batch_size(BATCH_ROWS);
        }
        compat::configure(config.options_mut());
        let mut runtime = stores::runtime();
        if let Some(limit) = options.memory_limit {
            runtime = runtime.with_memory_limit(limit, 1.0);
        }
        let mut ctx = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        binfuse_datafusion::register(&mut ctx)?;
        let mut state = compat::install(ctx.state())?;
        memory::apply_limit(&mut state)?;
        let ctx = SessionContext::from(state);
        read::read_paths_as_tables(&ctx);
        Ok(Self {
            ctx,
            prepared: Arc::default(),
            views: Arc::default(),
        })
    }

    /// DataFusion's side of the session.
    pub fn context(&self) -> &SessionContext {
        &self.ctx
    }

    /// The statements of a script.
    pub fn split(&self, script: &str) -> Result<Vec<Statement>> {
        sql::split(&self.ctx, script.strip_prefix('\u{feff}').unwrap_or(script))
    }

    /// Runs a statement up to its first rows. Any files that it writes are in place by then.
    pub async fn execute(
        &self,
        statement: &Statement,
        parameters: &Parameters,
    ) -> Result<SendableRecordBatchStream> {
        self.run(|| async { self.ready(statement, parameters).await?.start().await })
            .await
    }

    /// Runs `attempt`, which plans, prepares and starts one statement. It runs again if a late row of
    /// a file needs a wider type.
    pub async fn run<F>(&self, attempt: impl Fn() -> F) -> Result<SendableRecordBatchStream>
    where
        F: Future<Output = Result<SendableRecordBatchStream>>,
    {
        read::run_statement(&self.ctx, Delivery::Streamed, attempt).await
    }

    /// Runs a statement to its end, and gives the rows of each partition in turn. So a query that
    /// only selects and filters a table in memory keeps the order of its rows.
    pub async fn execute_in_order(
        &self,
        statement: &Statement,
        parameters: &Parameters,
    ) -> Result<SendableRecordBatchStream> {
        let attempt = || async { self.ready(statement, parameters).await?.finish().await };
        read::run_statement(&self.ctx, Delivery::Whole, attempt).await
    }

    async fn ready(&self, statement: &Statement, parameters: &Parameters) -> Result<Execution> {
        self.prepare(self.plan(statement, parameters).await?).await
    }

    /// The logical plan of a statement. `PREPARE` and `DEALLOCATE` take effect here.
    pub async fn plan(
        &self,
        statement: &Statement,
        parameters: &Parameters,
    ) -> Result<LogicalPlan> {
        let statement = parameters::mark(statement);
        // DataFusion's own reading comes first, so whatever it accepts keeps its meaning.
        match self.plan_reading(&statement, parameters).await {
            Ok(plan) => Ok(plan),
            Err(error) => {
                self.plan_reading(&statement.with_calls_quoted().ok_or(error)?, parameters)
                    .await
            }
        }
    }

    async fn plan_reading(
        &self,
        statement: &Statement,
        parameters: &Parameters,
    ) -> Result<LogicalPlan> {
        let state = self.ctx.state();
        let Some(mut syntax) = self.prepared.resolve(statement.parse(&state)?, &state)? else {
            let schema = Arc::new(DFSchema::empty());
            return Ok(LogicalPlan::EmptyRelation(EmptyRelation {
                produce_one_row: false,
                schema,
            }));
        };
        let definition = view_definition(&syntax);
        parameters.bind(&mut syntax)?;
        for name in self.views.read_by(&syntax, &state)? {
            if let Some(view) = self.views.if_stale(&name, &state).await? {
                let plan = self.plan_bound(view, state.clone()).await;
                let plan =
                    plan.map_err(|error| error.context(format!("in the view {}", name.table)))?;
                self.carry_out(plan).await?;
            }
        }
        let statement = Bound {
            syntax,
            parameters: parameters.clone(),
            definition,
        };
        self.plan_bound(statement, state).await
    }

    async fn plan_bound(&self, statement: Bound, mut state: SessionState) -> Result<LogicalPlan> {
        if statement.definition.is_some() {
            self.views.note_planned(statement.clone());
        }
        let Bound {
            mut syntax,
            parameters,
            definition,
        } = statement;
        if !parameters.is_empty() {
            state.register_expr_planner(Arc::new(parameters.clone()))?;
        }
        write::amend(&mut syntax, &state)?;
        read::open_tables(&mut syntax, &state).await?;
        compat::syntax::mend(&mut syntax, state.config_options())?;
        let spellings = Arc::new(Spellings::of(&mut syntax));
        state.register_expr_planner(spellings.clone())?;
        let plan = match plan_syntax(&state, syntax.clone()).await {
            planned if expression_names::has_clash(&planned) => {
                state.register_expr_planner(expression_names::mark(&mut syntax))?;
                expression_names::unmark(plan_syntax(&state, syntax).await?)?
            }
            plan => plan?,
        };
        let mut plan = compat::logical::mend(parameters.settle(plan)?, &spellings)?;
        if let LogicalPlan::Ddl(DdlStatement::CreateView(view)) = &mut plan {
            view.definition = definition;
        }
        read::check_plan(&plan, &state)?;
        Ok(plan)
    }

    /// Carries out a statement such as `CREATE` or `SET`, and makes any other ready to start.
    pub async fn prepare(&self, plan: LogicalPlan) -> Result<Execution> {
        let (mut state, plan) = self.carry_out(plan).await?;
        memory::apply_limit(&mut self.ctx.state_ref().write())?;
        streams::keep_order(&mut state, &plan)?;
        memory::fit_to_plan(&mut state, &plan)?;
        let (plan, output) = write::Output::stage(plan, &state).await?;
        let plan = state.create_physical_plan(&plan).await?;
        Ok(Execution {
            plan,
            output,
            state,
        })
    }

    /// Gives what is left to run.
    async fn carry_out(&self, plan: LogicalPlan) -> Result<(SessionState, LogicalPlan)> {
        let view = match &plan {
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => Some(view.name.clone()),
            _ => None,
        };
        let (state, rest) = self.ctx.execute_logical_plan(plan).await?.into_parts();
        if let Some(name) = view {
            (self
                .views
                .note_created(views::resolve(name, &state), &state))
            .await?;
        }
        Ok((state, rest))
    }
}

/// `grouping(x)` finds its key by comparing expressions, so it does so before any is rewritten.
async fn plan_syntax(state: &SessionState, syntax: parser::Statement) -> Result<LogicalPlan> {
    let plan = state.statement_to_plan(syntax).await?;
    ResolveGroupingFunction::new().analyze(plan, state.config_options())
}

/// The text of `CREATE VIEW`, before it is changed for planning.
fn view_definition(syntax: &parser::Statement) -> Option<String> {
    use datafusion::sql::sqlparser::ast::Statement::CreateView;
    matches!(syntax, parser::Statement::Statement(inner) if matches!(**inner, CreateView(_)))
        .then(|| parameters::as_written(&syntax.to_string()))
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

    async fn finish(self) -> Result<SendableRecordBatchStream> {
        if self.output.is_some() {
            return self.start().await;
        }
        let schema = self.plan.schema();
        let partitions = collect_partitioned(self.plan, self.state.task_ctx()).await?;
        let rows = stream::iter(partitions.into_iter().flatten()).map(Ok);
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }
}
