//! `binfuse scheduler`.

mod job;
mod service;
mod watchdog;

use std::sync::Arc;

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use binfuse_sql::parse_bytes;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tonic::transport::server::TcpIncoming;

use crate::protocol::{PING_INTERVAL, PING_TIMEOUT};
use crate::server::{Result, Server, ballista_config};
use crate::stage_exec::TaskCodec;
use crate::{MAX_MESSAGE_BYTES, SCHEDULER_PORT};
use job::Jobs;
use service::ClusterService;

type Ballista = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// The options of `binfuse scheduler`.
#[derive(Clone, clap::Args)]
pub struct Scheduler {
    #[command(flatten)]
    server: Server,

    /// The port for clients and executors
    #[arg(long, default_value_t = SCHEDULER_PORT)]
    bind_port: u16,

    /// The largest stage of a query to accept, with its subqueries' answers and tables in memory
    #[arg(long, value_name = "SIZE", default_value = "128m", value_parser = parse_bytes)]
    grpc_server_max_decoding_message_size: usize,

    /// How long an executor may be silent before its work goes to the others
    #[arg(long, default_value_t = 30)]
    executor_timeout_seconds: u64,

    /// How long a query waits while there is no executor
    #[arg(long, default_value_t = 180)]
    no_executors_grace_period_seconds: u64,

    /// How long a query may run without reading or computing anything
    #[arg(long, default_value_t = 600)]
    no_progress_timeout_seconds: u64,

    /// How often to look for silent executors
    #[arg(long, default_value_t = 5)]
    expire_dead_executor_interval_seconds: u64,

    /// How long a client has to fetch the rows of a finished query, or 0 for no limit
    #[arg(long, default_value_t = 3600)]
    finished_job_data_clean_up_interval_seconds: u64,
}

impl Scheduler {
    /// Serves until the process is stopped.
    pub async fn serve(&self) -> Result<()> {
        let external_host = self.server.start()?;
        let listener = self.server.listen(self.bind_port).await?;
        let address = listener.local_addr()?;
        let config = Arc::new(self.config(external_host, address.port()));
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let ballista: Ballista = create_scheduler(cluster, config).await?;

        let for_executors =
            SchedulerGrpcServer::new(ballista.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let for_clients = ClusterService {
            jobs: Arc::new(Jobs::new(ballista, self.clone())),
            max_message_bytes: self.grpc_server_max_decoding_message_size,
        };
        eprintln!("The scheduler listens on df://{address}");
        let server = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
            .add_service(for_executors)
            .add_service(for_clients);
        let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
        Ok(server.serve_with_incoming(connections).await?)
    }

    fn config(&self, external_host: String, port: u16) -> SchedulerConfig {
        SchedulerConfig {
            bind_host: self.server.host_in_urls(),
            bind_port: port,
            external_host,
            task_distribution: TaskDistributionPolicy::RoundRobin,
            executor_timeout_seconds: self.executor_timeout_seconds,
            expire_dead_executor_interval_seconds: self.expire_dead_executor_interval_seconds,
            // An executor that is stopping takes its files with it, so there is nothing to wait for.
            executor_termination_grace_period: 0,
            // Ballista would limit the wait only for jobs that once had an executor.
            no_executors_grace_period_seconds: u32::MAX.into(),
            // A stage's files go when its client lets go of them, and not after a time.
            finished_job_data_clean_up_interval_seconds: 0,
            finished_job_state_clean_up_interval_seconds: 1,
            override_config_producer: Some(Arc::new(ballista_config)),
            override_physical_codec: Some(Arc::new(TaskCodec::default())),
            ..SchedulerConfig::default()
        }
    }
}
