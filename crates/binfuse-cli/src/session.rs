//! Runs statements and reports on them.

use std::sync::Arc;
use std::time::Instant;

use binfuse::Device;
use binfuse_datafusion::{Settings, sql};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionContext;

use crate::Result;
use crate::arguments::Arguments;
use crate::output::Printer;

pub struct Session {
    pub ctx: SessionContext,
    printer: Printer,
    pub quiet: bool,
}

impl Session {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let device = arguments.device.map_or_else(Device::from_environment, Ok)?;
        device.open()?;
        let config = sql::session_config()?.with_option_extension(Settings::new(device));
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(bytes) = arguments.memory_limit {
            runtime = runtime.with_memory_pool(Arc::new(GreedyMemoryPool::new(bytes)));
        }
        let mut ctx =
            SessionContext::new_with_config_rt(config, runtime.build_arc()?).enable_url_table();
        binfuse_datafusion::register(&mut ctx)?;
        Ok(Self {
            ctx,
            printer: Printer::new(arguments.format, arguments.maxrows),
            quiet: arguments.quiet,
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
        let statements =
            sql::split(&self.ctx, script).map_err(|error| place(String::new()) + &cause(&error))?;
        for statement in statements {
            self.run_statement(&statement)
                .await
                .map_err(|error| match error.downcast_ref() {
                    Some(error) => {
                        (place(format!(", line {}", statement.line())) + &cause(error)).into()
                    }
                    None => error,
                })?;
        }
        Ok(())
    }

    async fn run_statement(&self, statement: &sql::Statement) -> Result<()> {
        let started = Instant::now();
        let placement = Settings::of(self.ctx.state().config_options())?
            .placement
            .clone();
        let (cpu_before, gpu_before) = (placement.cpu_rows(), placement.gpu_rows());
        let rows = self
            .printer
            .print(statement.run(&self.ctx).await?.execute_stream().await?)
            .await?;
        if self.quiet {
            return Ok(());
        }
        let mut report = format!("{rows} row(s) in {:.4} s.", started.elapsed().as_secs_f64());
        let device = placement.device;
        if device.is_gpu() {
            let (cpu, gpu) = (
                placement.cpu_rows() - cpu_before,
                placement.gpu_rows() - gpu_before,
            );
            report += &format!(" Programs ran on {gpu} rows on {device} and {cpu} on cpu.");
        }
        eprintln!("{report}");
        Ok(())
    }
}

/// An error's message, without the names of the planner's stages that it passed through.
fn cause(mut error: &DataFusionError) -> String {
    while let DataFusionError::Context(stage, inner) = error
        && (stage.starts_with("Optimizer rule") || !stage.contains(' '))
    {
        error = inner;
    }
    error.strip_backtrace()
}
