//! Ends a job in good order on SIGTERM or Ctrl-C.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use std::{fmt, fs};

use tokio::sync::oneshot;

use crate::Result;
use crate::session::Session;

/// How long a job has to let go. One that is planning, or writing to a full pipe, cannot.
const GRACE: Duration = Duration::from_secs(3);

/// How long the job's other tasks get to see that it is gone, and to tell a cluster.
const SETTLING: Duration = Duration::from_millis(200);

/// The signal that ended a job.
#[derive(Clone, Copy, Debug)]
pub struct Stopped {
    name: &'static str,
    number: u8,
}

impl Stopped {
    /// As a shell reports a process that the signal has killed.
    pub fn exit_code(&self) -> ExitCode {
        (128 + self.number).into()
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "stopped by {}; output that was not finished is discarded",
            self.name
        )
    }
}

impl std::error::Error for Stopped {}

/// Runs a job, and drops it on a signal. Dropping removes its spill files and staged output.
pub async fn until_stopped(
    session: &Session,
    heeds_ctrl_c: bool,
    job: impl Future<Output = Result<()>>,
) -> Result<()> {
    let (signal, ctx) = (listen(heeds_ctrl_c)?, session.ctx.clone());
    let (stop, stopped) = oneshot::channel();
    let watcher = tokio::spawn(async move {
        let signal = signal.await;
        let _ = stop.send(signal);
        tokio::time::sleep(GRACE).await;
        for folder in ctx.runtime_env().disk_manager.temp_dir_paths() {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = writeln!(io::stderr(), "Error: {signal}");
        std::process::exit((128 + signal.number).into());
    });
    let signal = tokio::select! {
        outcome = job => {
            watcher.abort();
            return outcome;
        }
        signal = stopped => signal?,
    };
    tokio::time::sleep(SETTLING).await;
    Err(signal.into())
}

#[cfg(unix)]
fn listen(heeds_ctrl_c: bool) -> io::Result<impl Future<Output = Stopped> + Send> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => Stopped { name: "SIGTERM", number: 15 },
            _ = interrupt.recv(), if heeds_ctrl_c => Stopped { name: "SIGINT", number: 2 },
        }
    })
}

#[cfg(not(unix))]
fn listen(heeds_ctrl_c: bool) -> io::Result<impl Future<Output = Stopped> + Send> {
    Ok(async move {
        if !heeds_ctrl_c || tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        Stopped {
            name: "Ctrl-C",
            number: 2,
        }
    })
}
