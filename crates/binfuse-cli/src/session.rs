//! Runs statements and reports on them.

use std::cell::Cell;
use std::io::{self, Write};
use std::time::Instant;

use binfuse_datafusion::{Settings, sql};
use binfuse_sql::{Options, Parameters, failure};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;

use crate::Result;
use crate::arguments::Arguments;
use crate::printer::{self, Printer};
use crate::progress::Progress;

pub struct Session {
    pub ctx: SessionContext,
    engine: binfuse_sql::Session,
    parameters: Parameters,
    printer: Printer,
    pub quiet: bool,
    is_local: bool,
}

impl Session {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let engine = binfuse_sql::Session::new(Options {
            device: arguments.device,
            memory_limit: arguments.memory_limit,
        })?;
        let ctx = engine.context().clone();
        #[cfg(feature = "cluster")]
        let is_local = (arguments
            .cluster
            .as_ref()
            .map(|cluster| cluster.attach(&ctx)))
        .is_none();
        #[cfg(not(feature = "cluster"))]
        let is_local = true;
        if is_local {
            Settings::of(ctx.state().config_options())?
                .placement
                .device
                .open()?;
        }
        Ok(Self {
            ctx,
            engine,
            parameters: arguments.parameters.iter().cloned().collect(),
            printer: Printer::new(arguments.format, arguments.maxrows),
            quiet: arguments.quiet,
            is_local,
        })
    }

    /// Stops at the first statement that fails, and says where in `origin` it is.
    pub async fn run_script(&self, origin: Option<&str>, script: &str) -> Result<()> {
        let place = |line: String| {
            origin
                .map(|origin| format!("{origin}{line}: "))
                .unwrap_or_default()
        };
        let statements = (self.engine.split(script))
            .map_err(|error| place(String::new()) + &failure::cause_in(&error, script))?;
        for statement in statements {
            let error = match failure::catch_panic(self.run_statement(&statement)).await {
                Ok(()) => continue,
                // The reader has all that it wants, as with `| head`. Files are still to be written.
                Err(error) if is_broken_pipe(error.downcast_ref()) => continue,
                Err(error) => error,
            };
            let description = failure::describe(&*error, &statement, &self.ctx).await;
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
        let writes = Cell::new(false);
        let start = async || {
            let plan = self.engine.plan(statement, &self.parameters).await?;
            writes.set(matches!(plan, LogicalPlan::Copy(_) | LogicalPlan::Dml(_)));
            let execution = self.engine.prepare(plan).await?;
            progress.watch(execution.plan());
            execution.start().await
        };
        #[cfg(feature = "cluster")]
        let start = async || binfuse_cluster::repeat_if_results_are_lost(start).await;
        let results = self.engine.run(start).await?;
        let rows = match writes.get() && self.quiet {
            true => printer::count(results).await?,
            false => self.printer.print(results, &progress).await?,
        };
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
}

fn is_broken_pipe(error: Option<&io::Error>) -> bool {
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
