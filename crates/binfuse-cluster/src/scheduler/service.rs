//! The scheduler's side of [`crate::protocol`].

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, future};
use tokio::sync::mpsc;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, NamedService, ServerStreamingService, UnaryService};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use super::job::Jobs;
use crate::protocol::{Outcome, REPORT, RUN_STAGE, Reply, Report, SERVICE, Stage};

#[derive(Clone)]
pub struct ClusterService {
    pub jobs: Arc<Jobs>,
    pub max_message_bytes: usize,
}

impl NamedService for ClusterService {
    const NAME: &str = SERVICE;
}

impl ClusterService {
    async fn route(self, request: http::Request<Body>) -> http::Response<Body> {
        match request.uri().path() {
            RUN_STAGE => {
                let mut grpc = Grpc::new(ProstCodec::default())
                    .max_decoding_message_size(self.max_message_bytes);
                grpc.server_streaming(RunStage(self.jobs), request).await
            }
            REPORT => {
                let mut grpc = Grpc::new(ProstCodec::default());
                grpc.unary(TakeReport(self.jobs), request).await
            }
            path => Status::unimplemented(path).into_http(),
        }
    }
}

impl Service<http::Request<Body>> for ClusterService {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(service.route(request).await) })
    }
}

struct RunStage(Arc<Jobs>);

impl ServerStreamingService<Stage> for RunStage {
    type Response = Outcome;
    type ResponseStream = BoxStream<'static, Result<Outcome, Status>>;
    type Future = future::Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Stage>) -> Self::Future {
        let (client, mut outcomes) = mpsc::channel(1);
        tokio::spawn(self.0.clone().run(request.into_inner(), client));
        let outcomes = stream::poll_fn(move |context| outcomes.poll_recv(context));
        future::ok(Response::new(outcomes.map(Ok).boxed()))
    }
}

struct TakeReport(Arc<Jobs>);

impl UnaryService<Report> for TakeReport {
    type Response = Reply;
    type Future = BoxFuture<Response<Reply>, Status>;

    fn call(&mut self, request: Request<Report>) -> Self::Future {
        let jobs = self.0.clone();
        Box::pin(async move { Ok(Response::new(jobs.take_report(request.into_inner()).await)) })
    }
}
