//! An HTTP client that gives up on a silent server, but not on a slow one.
//!
//! object_store's timeout is for a whole request, which a large file on a slow link cannot meet.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_trait::async_trait;
use http_body::{Body, Frame, SizeHint};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService, ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use tokio::time::{Sleep, sleep, timeout};

/// The progress of an upload cannot be seen, so it is allowed the time that it takes at this rate.
/// Twelve parts are sent at once, which makes a link of 48 kB/s.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 4000;

#[derive(Debug)]
pub struct PatientConnector;

impl HttpConnector for PatientConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let given = options.get_config_value(&ClientConfigKey::Timeout);
        let Some(Ok(patience)) = given.as_deref().map(humantime::parse_duration) else {
            // That client has no timeout, or says what is wrong with it.
            return ReqwestConnector::default().connect(options);
        };
        let client =
            ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        Ok(HttpClient::new(PatientClient { client, patience }))
    }
}

#[derive(Debug)]
struct PatientClient {
    client: HttpClient,
    /// How long a server may be silent.
    patience: Duration,
}

#[async_trait]
impl HttpService for PatientClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending = request.body().content_length() as u64 / MIN_UPLOAD_BYTES_PER_SECOND;
        let limit = self.patience.saturating_add(Duration::from_secs(sending));
        let response = timeout(limit, self.client.execute(request)).await;
        Ok(response.map_err(|_| silent_for(limit))??.map(|body| {
            HttpResponseBody::new(WatchedBody {
                body,
                patience: self.patience,
                silence: None,
            })
        }))
    }
}

fn silent_for(time: Duration) -> HttpError {
    let message = format!("the server sent nothing for {time:?}; AWS_TIMEOUT sets that limit");
    HttpError::new(HttpErrorKind::Timeout, std::io::Error::other(message))
}

struct WatchedBody {
    body: HttpResponseBody,
    patience: Duration,
    /// It starts when bytes are waited for, so a slow reader is not counted against the server.
    silence: Option<Pin<Box<Sleep>>>,
}

impl Body for WatchedBody {
    type Data = <HttpResponseBody as Body>::Data;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, HttpError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.silence = None;
            return Poll::Ready(frame);
        }
        let patience = self.patience;
        let silence = self
            .silence
            .get_or_insert_with(|| Box::pin(sleep(patience)));
        ready!(silence.as_mut().poll(context));
        Poll::Ready(Some(Err(silent_for(patience))))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
