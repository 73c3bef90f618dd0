//! The `binfuse` command: a SQL shell and batch runner.

mod allocator;
mod arguments;
mod completion;
mod printer;
mod progress;
mod session;
mod shell;
mod signals;

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};
use session::Session;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(binfuse_sql::STACK_BYTES)
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let handle = runtime.handle().clone();
            runtime.block_on(runtime.spawn_blocking(move || handle.block_on(run(arguments))))?
        });
    binfuse_sql::remove_leftovers();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "Error: {error}");
            error
                .downcast_ref()
                .map_or(ExitCode::FAILURE, signals::Stopped::exit_code)
        }
    }
}

async fn run(arguments: Arguments) -> Result<()> {
    match &arguments.subcommand {
        Some(Command::Devices) => list_devices(),
        #[cfg(feature = "cluster")]
        Some(Command::Scheduler(scheduler)) => scheduler.serve().await,
        #[cfg(feature = "cluster")]
        Some(Command::Executor(executor)) => executor.serve().await,
        None => run_sql(&arguments).await,
    }
}

fn list_devices() -> Result<()> {
    let lines = binfuse::devices().into_iter().map(|(device, status)| {
        let status = status.unwrap_or_else(|reason| format!("unavailable: {reason}"));
        format!("{:8}{status}\n", device.to_string())
    });
    Ok(io::stdout().write_all(lines.collect::<String>().as_bytes())?)
}

async fn run_sql(arguments: &Arguments) -> Result<()> {
    binfuse_sql::failure::silence_panics();
    let session = Session::new(arguments)?;
    let is_shell =
        arguments.file.is_empty() && arguments.command.is_empty() && io::stdin().is_terminal();
    if is_shell {
        return signals::until_stopped(&session, false, shell::run(&session)).await;
    }
    // Every file is read first, so that a wrong name is found before anything has run.
    let mut scripts = Vec::new();
    for path in &arguments.file {
        let text = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        scripts.push((Some(path.display().to_string()), text));
    }
    scripts.extend(arguments.command.iter().map(|text| (None, text.clone())));
    if scripts.is_empty() {
        let text = io::read_to_string(io::stdin())
            .map_err(|error| format!("cannot read standard input: {error}"))?;
        scripts.push((Some("standard input".to_owned()), text));
    }
    let job = async {
        for (origin, text) in &scripts {
            session.run_script(origin.as_deref(), text).await?;
        }
        Ok(())
    };
    signals::until_stopped(&session, true, job).await
}
