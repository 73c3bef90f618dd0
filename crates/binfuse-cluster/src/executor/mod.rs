//! `binfuse executor`.

mod engine;
mod task;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use binfuse_sql::parse_bytes;
use tokio::net::TcpStream;

use crate::server::{Result, Server, ballista_config};
use crate::stage_exec::TaskCodec;
use crate::{MAX_MESSAGE_BYTES, SCHEDULER_PORT};
use engine::Engine;

/// The options of `binfuse executor`.
#[derive(clap::Args)]
pub struct Executor {
    #[command(flatten)]
    server: Server,

    /// The port from which results are fetched
    #[arg(long, default_value_t = 50051)]
    bind_port: u16,

    /// The port on which tasks arrive
    #[arg(long, default_value_t = 50052)]
    bind_grpc_port: u16,

    /// The scheduler's name or address
    #[arg(long, default_value = "127.0.0.1")]
    scheduler_host: String,

    /// The scheduler's port
    #[arg(long, default_value_t = SCHEDULER_PORT)]
    scheduler_port: u16,

    /// How long to wait for the scheduler to start
    #[arg(long, default_value_t = 60)]
    scheduler_connect_timeout_seconds: u64,

    /// The cores to use, or 0 for all
    #[arg(long, alias = "concurrent-tasks", default_value_t = 0)]
    vcores: usize,

    /// The memory for sorts, joins and aggregates, such as 10g [default: 70% of what there is]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    memory_pool_size: Option<usize>,

    /// Where to keep intermediate results [default: the temporary folder]
    #[arg(long)]
    work_dir: Option<PathBuf>,

    /// How often to tell the scheduler that this is alive
    #[arg(long, default_value_t = 5)]
    executor_heartbeat_interval_seconds: u64,
}

impl Executor {
    /// Serves until the process is stopped.
    pub async fn serve(&self) -> Result<()> {
        let external_host = self.server.start()?;
        binfuse_sql::failure::silence_panics();
        // Ballista takes a busy port for a normal end.
        let results = self.server.listen(self.bind_port).await?;
        let tasks = self.server.listen(self.bind_grpc_port).await?;
        let port = results.local_addr()?.port();
        let grpc_port = tasks.local_addr()?.port();
        let scheduler = self.wait_for_scheduler().await?;

        let parent = self.work_dir.clone().unwrap_or_else(std::env::temp_dir);
        let work_dir = private_folder(&parent)
            .map_err(|error| format!("cannot work in {}: {error}", parent.display()))?;
        // A footer that was cached for one query may be stale in the next.
        let runtime = (binfuse_sql::runtime().with_metadata_cache_limit(0))
            .with_temp_file_path(work_dir.path())
            .build_arc()?;
        let vcores = match self.vcores {
            0 => std::thread::available_parallelism()?.get(),
            vcores => vcores,
        };
        let config = ExecutorProcessConfig {
            bind_host: self.server.host_in_urls(),
            external_host: Some(external_host),
            port,
            grpc_port,
            scheduler_host: self.scheduler_host.clone(),
            scheduler_port: self.scheduler_port,
            vcores,
            memory_pool_size: self.memory_pool_size.map(|bytes| bytes as u64),
            work_dir: Some(work_dir.path().display().to_string()),
            executor_heartbeat_interval_seconds: self.executor_heartbeat_interval_seconds,
            grpc_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
            grpc_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
            override_execution_engine: Some(Arc::new(Engine::new(&scheduler, vcores)?)),
            override_config_producer: Some(Arc::new(ballista_config)),
            override_runtime_producer: Some(Arc::new(move |_| Ok(runtime.clone()))),
            override_physical_codec: Some(Arc::new(TaskCodec::default())),
            ..ExecutorProcessConfig::default()
        };
        let host = &config.bind_host;
        eprintln!(
            "The executor listens on {host}:{port} and {host}:{grpc_port}, for df://{scheduler}"
        );
        drop((results, tasks));
        Ok(start_executor_process(Arc::new(config)).await?)
    }

    /// Ballista either gives up at once or waits for ever.
    async fn wait_for_scheduler(&self) -> Result<String> {
        let address = format!("{}:{}", self.scheduler_host, self.scheduler_port);
        let started = Instant::now();
        while let Err(error) = TcpStream::connect(&address).await {
            if started.elapsed().as_secs() >= self.scheduler_connect_timeout_seconds {
                return Err(format!("cannot reach a scheduler at {address}: {error}").into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(address)
    }
}

/// Intermediate results hold the users' data. The folder goes when the executor stops.
fn private_folder(parent: &std::path::Path) -> std::io::Result<tempfile::TempDir> {
    std::fs::create_dir_all(parent)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("binfuse-executor-").tempdir_in(parent)
}
