//! Runs statements and reports on them.

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use binfuse::Device;
use binfuse_datafusion::{Settings, sql};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::arguments::Arguments;
use crate::printer::Printer;
use crate::progress::Progress;
use crate::{Result, failure, files, memory};

pub struct Session {
    pub ctx: SessionContext,
    printer: Printer,
    pub quiet: bool,
    is_local: bool,
}

impl Session {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let device = arguments.device.map_or_else(Device::from_environment, Ok)?;
        let limit = arguments.memory_limit.unwrap_or_else(memory::default_limit);
        let mut config = sql::session_config()?.with_option_extension(Settings::new(device));
        // Otherwise a CSV file is cut into parts at line breaks, even those within quotes.
        config.options_mut().catalog.newlines_in_values |=
            std::env::var_os("DATAFUSION_CATALOG_NEWLINES_IN_VALUES").is_none();
        memory::fit_to_limit(&mut config, limit)?;
        let runtime = files::runtime().with_memory_pool(Arc::new(GreedyMemoryPool::new(limit)));
        let mut ctx = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        binfuse_datafusion::register(&mut ctx)?;
        #[cfg(feature = "cluster")]
        let (ctx, is_local) = match &arguments.cluster {
            Some(cluster) => (cluster.attach(ctx), false),
            None => (ctx, true),
        };
        #[cfg(not(feature = "cluster"))]
        let is_local = true;
        if is_local {
            device.open()?;
        }
        files::read_paths_as_tables(&ctx);
        Ok(Self {
            ctx,
            printer: Printer::new(arguments.format, arguments.maxrows),
            quiet: arguments.quiet,
            is_local,
        })
    }

    /// Stops at the first statement that fails, and says where in `origin` it is.
    pub async fn run_script(&self, origin: Option<&str>, script: &str) -> Result<()> {
        let script = script.strip_prefix('\u{feff}').unwrap_or(script);
        let place = |line: String| {
            origin
                .map(|origin| format!("{origin}{line}: "))
                .unwrap_or_default()
        };
        let statements = sql::split(&self.ctx, script)
            .map_err(|error| place(String::new()) + &failure::cause(&error))?;
        for statement in statements {
            let outcome = AssertUnwindSafe(self.run_statement(&statement)).catch_unwind();
            let error = match outcome.await {
                Ok(Ok(())) => continue,
                // The reader has all that it wants, as with `| head`. Files are still to be written.
                Ok(Err(error)) if is_broken_pipe(error.downcast_ref()) => continue,
                Ok(Err(error)) => error,
                Err(panic) => failure::from_panic(&*panic).into(),
            };
            let description = AssertUnwindSafe(failure::describe(&*error, &statement, &self.ctx));
            let description = (description.catch_unwind().await)
                .unwrap_or_else(|_| failure::heading(&*error, &statement));
            return Err((place(format!(", line {}", statement.line())) + &description).into());
        }
        Ok(())
    }

    async fn run_statement(&self, statement: &sql::Statement) -> Result<()> {
        let started = Instant::now();
        let placement = Settings::of(self.ctx.state().config_options())?
            .placement
            .clone();
        let (cpu_before, gpu_before) = (placement.cpu_rows(), placement.gpu_rows());

        let progress = Progress::start(statement.summary(), !self.quiet)?;
        files::forget_listings(&self.ctx);
        let plan = statement.plan_amended(&self.ctx, files::amend).await?;
        let start = async || self.start(plan.clone(), &progress).await;
        #[cfg(feature = "cluster")]
        let start = async || crate::cluster::repeat_if_results_are_lost(start).await;
        let rows = self.printer.print(start().await?, &progress).await?;
        drop(progress);

        if self.quiet {
            return Ok(());
        }
        let mut report = format!("{rows} row(s) in {:.4} s.", started.elapsed().as_secs_f64());
        let device = placement.device;
        if device.is_gpu() && self.is_local {
            let (cpu, gpu) = (
                placement.cpu_rows() - cpu_before,
                placement.gpu_rows() - gpu_before,
            );
            report += &format!(" Programs ran on {gpu} rows on {device} and {cpu} on cpu.");
        }
        Ok(writeln!(io::stderr(), "{report}")?)
    }

    /// Runs a plan up to its first rows. Any files that it writes are in place by then.
    async fn start(
        &self,
        plan: LogicalPlan,
        progress: &Progress,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let (mut state, plan) = self.ctx.execute_logical_plan(plan).await?.into_parts();
        memory::fit_to_plan(&mut state, &plan)?;
        let (plan, output) = files::Output::stage(plan, &state).await?;
        let plan = state.create_physical_plan(&plan).await?;
        progress.watch(&plan);
        let schema = plan.schema();
        let (first, rest) = match output {
            Some(output) => (output.write(plan, &state).await?, stream::empty().boxed()),
            None => {
                let mut rows = execute_stream(plan, state.task_ctx())?.fuse();
                (Vec::from_iter(rows.try_next().await?), rows.boxed())
            }
        };
        let rows = stream::iter(first).map(Ok).chain(rest);
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }
}

fn is_broken_pipe(error: Option<&io::Error>) -> bool {
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
