//! The `binfuse` command: a SQL shell and batch runner.

mod arguments;
mod output;
mod session;
mod shell;

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;

use arguments::{Arguments, Command};
use session::Session;

/// Batches are freed and made again at once. This keeps their pages, where the system's allocator
/// would return them and fault them back in.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// DataFusion recurses over expressions, and generated SQL can be deep.
const STACK_BYTES: usize = 256 << 20;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let handle = runtime.handle().clone();
            runtime.block_on(runtime.spawn_blocking(move || handle.block_on(run(arguments))))?
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants, as with `| head`.
        Err(error) if is_broken_pipe(&*error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &(dyn Error + 'static)) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

async fn run(arguments: Arguments) -> Result<()> {
    if let Some(Command::Devices) = arguments.subcommand {
        for (device, status) in binfuse::devices() {
            let status = status.unwrap_or_else(|reason| format!("unavailable: {reason}"));
            writeln!(io::stdout(), "{:8}{status}", device.to_string())?;
        }
        return Ok(());
    }
    let session = Session::new(&arguments)?;
    // Every file is read first, so that a wrong name is found before anything has run.
    let mut scripts = Vec::new();
    for path in &arguments.file {
        let text = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        scripts.push((Some(path.display().to_string()), text));
    }
    scripts.extend(arguments.command.iter().map(|text| (None, text.clone())));
    if scripts.is_empty() {
        if io::stdin().is_terminal() {
            return shell::run(&session).await;
        }
        let text = io::read_to_string(io::stdin())
            .map_err(|error| format!("cannot read standard input: {error}"))?;
        scripts.push((Some("standard input".to_owned()), text));
    }
    for (origin, text) in &scripts {
        session.run_script(origin.as_deref(), text).await?;
    }
    Ok(())
}
