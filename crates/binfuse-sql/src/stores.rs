//! The local disk, and a client for each S3 bucket when it is first named.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::{Result, plan_err};
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStore, RetryConfig};
use url::Url;

use crate::slow_links::PatientConnector;

/// A runtime that reads and writes `s3://`, as the `AWS_*` variables say.
pub fn runtime() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Stores::default()))
}

#[derive(Debug, Default)]
struct Stores(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for Stores {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if let Ok(known) = self.0.get_store(url) {
            return Ok(known);
        }
        let ("s3", Some(bucket)) = (url.scheme(), url.host_str()) else {
            return plan_err!("cannot use {url}: give a local path or s3://BUCKET/PATH");
        };
        // A download that breaks is resumed however long it has run, up to ten times.
        let retry = RetryConfig {
            retry_timeout: Duration::MAX,
            ..RetryConfig::default()
        };
        let store = (AmazonS3Builder::from_env().with_bucket_name(bucket))
            .with_http_connector(PatientConnector)
            .with_retry(retry);
        let store = Arc::new(store.build()?);
        self.0.register_store(url, store.clone());
        Ok(store)
    }
}
