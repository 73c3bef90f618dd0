//! binfuse's gRPC service, which shares the scheduler's port with Ballista's.

use std::collections::HashMap;
use std::time::Duration;

use prost::Message;
use prost::bytes::Bytes;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::MAX_MESSAGE_BYTES;

pub const SERVICE: &str = "binfuse.Cluster";

/// Takes a [`Stage`], and streams one [`Outcome`]. The stream then stays open. Closing it cancels
/// the stage and deletes its files, so a client that is killed leaves nothing behind.
pub const RUN_STAGE: &str = "/binfuse.Cluster/RunStage";

/// Takes a running task's [`Report`], and gives a [`Reply`].
pub const REPORT: &str = "/binfuse.Cluster/Report";

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How often a client and the scheduler check that the other is still there.
pub const PING_INTERVAL: Duration = Duration::from_secs(5);
pub const PING_TIMEOUT: Duration = Duration::from_secs(30);

/// A part of a plan whose partitions can be computed apart.
#[derive(Clone, Message)]
pub struct Stage {
    #[prost(string, tag = 1)]
    pub version: String,
    /// If its root is a repartition, that is how the output is divided.
    #[prost(bytes = "bytes", tag = 2)]
    pub plan: Bytes,
    /// Those that are computed, before any repartition.
    #[prost(uint32, tag = 3)]
    pub partitions: u32,
    /// Whether the partitions share state, and so must all run in one process.
    #[prost(bool, tag = 4)]
    pub is_single_task: bool,
    #[prost(bool, tag = 5)]
    pub is_last: bool,
    #[prost(map = "string, string", tag = 6)]
    pub settings: HashMap<String, String>,
    /// The earlier stages that the plan reads, by their numbers.
    #[prost(map = "uint32, message", tag = 7)]
    pub inputs: HashMap<u32, StageOutput>,
}

/// Where the rows of a finished stage are.
#[derive(Clone, PartialEq, Message)]
pub struct StageOutput {
    #[prost(string, tag = 1)]
    pub job_id: String,
    /// Exactly one for each partition that was computed, in their order.
    #[prost(message, repeated, tag = 2)]
    pub files: Vec<ShuffleFile>,
    /// Whether each file has a section for each output partition, or is one whole partition.
    #[prost(bool, tag = 3)]
    pub is_repartitioned: bool,
    /// How long an executor may be silent.
    #[prost(uint64, tag = 4)]
    pub timeout_seconds: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct ShuffleFile {
    #[prost(string, tag = 1)]
    pub host: String,
    #[prost(uint32, tag = 2)]
    pub port: u32,
    #[prost(uint64, tag = 3)]
    pub id: u64,
    /// The rows in each section. Empty sections may be left out.
    #[prost(map = "uint32, uint64", tag = 4)]
    pub rows: HashMap<u32, u64>,
}

/// Has one of its fields.
#[derive(Clone, Message)]
pub struct Outcome {
    #[prost(message, optional, tag = 1)]
    pub output: Option<StageOutput>,
    #[prost(message, optional, tag = 2)]
    pub failure: Option<Failure>,
}

#[derive(Clone, Message)]
pub struct Failure {
    #[prost(string, tag = 1)]
    pub message: String,
    /// Whether an executor or a file was lost, so that another attempt may succeed.
    #[prost(bool, tag = 2)]
    pub is_loss: bool,
}

impl Failure {
    pub fn error(message: String) -> Self {
        Self {
            message,
            is_loss: false,
        }
    }

    pub fn loss(message: String) -> Self {
        Self {
            message,
            is_loss: true,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for datafusion::error::DataFusionError {
    fn from(failure: Failure) -> Self {
        Self::External(Box::new(failure))
    }
}

/// Whether an error came from a [`Failure::loss`].
pub fn is_loss(error: &(dyn std::error::Error + 'static)) -> bool {
    binfuse_sql::failure::chain(error)
        .filter_map(|cause| cause.downcast_ref::<Failure>())
        .any(|failure| failure.is_loss)
}

#[derive(Clone, Message)]
pub struct Report {
    #[prost(string, tag = 1)]
    pub job_id: String,
    #[prost(bool, tag = 2)]
    pub has_advanced: bool,
    /// Ballista passes on a task's error only as its `Debug` text.
    #[prost(message, optional, tag = 3)]
    pub failure: Option<Failure>,
}

#[derive(Clone, Message)]
pub struct Reply {
    /// Whether anyone still waits for the task.
    #[prost(bool, tag = 1)]
    pub is_wanted: bool,
}

/// A connection to the scheduler. Its calls fail once the scheduler stops answering pings.
#[derive(Clone)]
pub struct Connection(Grpc<Channel>);

impl Connection {
    /// It connects when it is first used.
    pub fn new(address: &str) -> Result<Self, tonic::transport::Error> {
        let channel = Endpoint::new(format!("http://{address}"))?
            .connect_timeout(PING_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .connect_lazy();
        let grpc = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Self(grpc))
    }

    pub async fn run_stage(&self, stage: Stage) -> Result<Streaming<Outcome>, Status> {
        let path = PathAndQuery::from_static(RUN_STAGE);
        let mut grpc = self.ready().await?;
        let response = grpc.server_streaming(Request::new(stage), path, ProstCodec::default());
        Ok(response.await?.into_inner())
    }

    pub async fn report(&self, report: Report) -> Result<Reply, Status> {
        let path = PathAndQuery::from_static(REPORT);
        let mut grpc = self.ready().await?;
        let response = grpc.unary(Request::new(report), path, ProstCodec::default());
        Ok(response.await?.into_inner())
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Status> {
        let mut grpc = self.0.clone();
        match grpc.ready().await {
            Ok(()) => Ok(grpc),
            Err(error) => Err(Status::from_error(Box::new(error))),
        }
    }
}
