//! `binfuse scheduler` and `binfuse executor`. The flags have Ballista's names.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use ballista_scheduler::scheduler_server::SchedulerServer;
use binfuse::Device;
use binfuse_datafusion::Settings;
use binfuse_sql::parse_bytes;
use datafusion::execution::SessionState;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use log::{LevelFilter, Log, Metadata, Record};
use tokio::net::{TcpListener, TcpStream};

use super::codec::Codec;
use super::{ANY_MESSAGE, SCHEDULER_PORT};

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

#[derive(clap::Args)]
struct Server {
    /// The address to listen on. There is no authentication, so keep it to a network you trust
    #[arg(long, default_value = "127.0.0.1")]
    bind_host: IpAddr,

    /// The name or address by which the other processes reach this one [default: --bind-host]
    #[arg(long)]
    external_host: Option<String>,

    /// off, error, warn, info or debug
    #[arg(long, default_value = "warn", value_parser = parse_level)]
    log_level_setting: LevelFilter,
}

/// The options of `binfuse scheduler`.
#[derive(clap::Args)]
pub struct Scheduler {
    #[command(flatten)]
    server: Server,

    /// The port for clients and executors
    #[arg(long, default_value_t = SCHEDULER_PORT)]
    bind_port: u16,

    /// The largest query to accept, with its subqueries' answers and tables in memory
    #[arg(long, value_name = "SIZE", default_value = "128m", value_parser = parse_bytes)]
    grpc_server_max_decoding_message_size: usize,

    /// How long an executor may be silent before its work goes to the others
    #[arg(long, default_value_t = 30)]
    executor_timeout_seconds: u64,

    /// How long a query waits while there is no executor
    #[arg(long, default_value_t = 180)]
    no_executors_grace_period_seconds: u64,

    /// How often to look for silent executors
    #[arg(long, default_value_t = 5)]
    expire_dead_executor_interval_seconds: u64,

    /// How long executors keep the results of a finished job for its client
    #[arg(long, default_value_t = 3600)]
    finished_job_data_clean_up_interval_seconds: u64,
}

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

impl Server {
    /// Starts logging, and gives the host that the others are told.
    fn start(&self) -> Result<String> {
        log::set_logger(&StandardError).map_err(|error| error.to_string())?;
        log::set_max_level(self.log_level_setting);
        match &self.external_host {
            Some(host) => Ok(host.clone()),
            None if self.bind_host.is_unspecified() => Err(format!(
                "--bind-host {} needs --external-host, the name by which the others reach this machine",
                self.bind_host
            )
            .into()),
            None => Ok(self.host_in_urls()),
        }
    }

    fn host_in_urls(&self) -> String {
        match self.bind_host {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        }
    }

    async fn listen(&self, port: u16) -> Result<TcpListener> {
        let address = SocketAddr::new(self.bind_host, port);
        let listener = TcpListener::bind(address).await;
        Ok(listener.map_err(|error| format!("cannot listen on {address}: {error}"))?)
    }
}

impl Scheduler {
    /// Serves until the process is stopped.
    pub async fn serve(&self) -> Result<()> {
        let external_host = self.server.start()?;
        let listener = self.server.listen(self.bind_port).await?;
        let address = listener.local_addr()?;
        let limit = self.grpc_server_max_decoding_message_size;
        let config = Arc::new(SchedulerConfig {
            bind_host: self.server.host_in_urls(),
            bind_port: address.port(),
            external_host,
            task_distribution: TaskDistributionPolicy::RoundRobin,
            grpc_server_max_decoding_message_size: limit.min(ANY_MESSAGE as usize) as u32,
            grpc_server_max_encoding_message_size: ANY_MESSAGE,
            executor_timeout_seconds: self.executor_timeout_seconds,
            no_executors_grace_period_seconds: self.no_executors_grace_period_seconds,
            expire_dead_executor_interval_seconds: self.expire_dead_executor_interval_seconds,
            finished_job_data_clean_up_interval_seconds: self
                .finished_job_data_clean_up_interval_seconds,
            override_config_producer: Some(Arc::new(config)),
            override_session_builder: Some(Arc::new(session)),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..SchedulerConfig::default()
        });
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config);
        let scheduler = scheduler.await?;
        tokio::spawn(cancel_stranded_jobs(
            scheduler.clone(),
            self.no_executors_grace_period_seconds,
        ));
        eprintln!("The scheduler listens on df://{address}");
        Ok(start_grpc_service_with_listener(listener, scheduler).await?)
    }
}

/// Ballista limits the wait only for jobs that have lost their executors, not for those that had none.
async fn cancel_stranded_jobs(
    scheduler: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    most_seconds: u64,
) {
    let mut waited = HashMap::<_, u64>::new();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let jobs = scheduler.state.task_manager.get_running_job_cache();
        let stranded = jobs.keys().filter(|_| !scheduler.is_ready());
        waited = stranded
            .map(|job| {
                (
                    job.clone(),
                    waited.get(job).map_or(0, |seconds| seconds + 1),
                )
            })
            .collect();
        for (job, _) in waited
            .iter()
            .filter(|(_, seconds)| **seconds >= most_seconds)
        {
            if let Err(error) = scheduler.cancel_job(job.clone()).await {
                log::warn!("cannot cancel job {job}: {error}");
            }
        }
    }
}

impl Executor {
    /// Serves until the process is stopped.
    pub async fn serve(&self) -> Result<()> {
        let external_host = self.server.start()?;
        // Ballista takes a busy port for a normal end.
        let ports = [self.bind_port, self.bind_grpc_port];
        let (results, tasks) = (
            self.server.listen(ports[0]).await?,
            self.server.listen(ports[1]).await?,
        );
        let (port, grpc_port) = (results.local_addr()?.port(), tasks.local_addr()?.port());
        let scheduler = self.wait_for_scheduler().await?;

        let parent = self.work_dir.clone().unwrap_or_else(std::env::temp_dir);
        let work_dir = private_folder(&parent)
            .map_err(|error| format!("cannot work in {}: {error}", parent.display()))?;
        let spill_dir = work_dir.path().to_owned();
        let config = ExecutorProcessConfig {
            bind_host: self.server.host_in_urls(),
            external_host: Some(external_host),
            port,
            grpc_port,
            scheduler_host: self.scheduler_host.clone(),
            scheduler_port: self.scheduler_port,
            vcores: self.vcores,
            memory_pool_size: self.memory_pool_size.map(|bytes| bytes as u64),
            work_dir: Some(work_dir.path().display().to_string()),
            executor_heartbeat_interval_seconds: self.executor_heartbeat_interval_seconds,
            grpc_max_decoding_message_size: ANY_MESSAGE,
            grpc_max_encoding_message_size: ANY_MESSAGE,
            override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(&session(
                config(),
            )?))),
            override_config_producer: Some(Arc::new(config)),
            override_runtime_producer: Some(Arc::new(move |_| {
                binfuse_sql::runtime()
                    .with_temp_file_path(&spill_dir)
                    .build_arc()
            })),
            override_physical_codec: Some(Arc::new(Codec::default())),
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

/// Each job's settings, `binfuse.*` among them, are written over this.
fn config() -> SessionConfig {
    SessionConfig::new_with_ballista()
        .with_ballista_grpc_client_max_message_size(ANY_MESSAGE as usize)
        .with_option_extension(Settings::new(Device::Auto))
}

fn session(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let mut ctx = SessionContext::new_with_config_rt(config, binfuse_sql::runtime().build_arc()?);
    binfuse_datafusion::register(&mut ctx)?;
    Ok(ctx.state())
}

/// Intermediate results hold the users' data. The folder goes when the executor stops.
fn private_folder(parent: &std::path::Path) -> std::io::Result<tempfile::TempDir> {
    std::fs::create_dir_all(parent)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("binfuse-executor-").tempdir_in(parent)
}

fn parse_level(text: &str) -> Result<LevelFilter, &'static str> {
    text.parse()
        .or(Err("expected off, error, warn, info or debug"))
}

struct StandardError;

impl Log for StandardError {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "{}: {}", record.level(), record.args());
    }

    fn flush(&self) {}
}
