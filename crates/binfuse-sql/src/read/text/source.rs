//! CSV and JSON as a source of DataFusion's scan of files.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{PhysicalExpr, apply_expression_roots};
use futures::{FutureExt, StreamExt, TryStreamExt, future};
use object_store::ObjectStore;

use super::chunks::{Opener, in_parallel};
use super::decoder::{Decoder, Reading};

#[derive(Clone)]
pub struct TextSource {
    pub reading: Reading,
    schema: TableSchema,
    projection: SplitProjection,
    metrics: ExecutionPlanMetricsSet,
}

impl TextSource {
    pub fn new(reading: Reading, schema: TableSchema) -> Self {
        Self {
            reading,
            projection: SplitProjection::unprojected(&schema),
            schema,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl FileSource for TextSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        _partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let (schema, wanted) = (self.schema.file_schema(), &self.projection.file_indices);
        let decoder = Decoder::new(self.reading.clone(), schema.clone(), wanted)?;
        let opener = BatchOpener {
            opener: Opener {
                store,
                options: Arc::new(self.reading.options.clone()),
                names: decoder.names.clone().into(),
            },
            decoder: Arc::new(decoder),
            partitions: scan.file_groups.len(),
        };
        ProjectionOpener::try_new(self.projection.clone(), Arc::new(opener), schema)
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    /// The scan cuts up a chunk that has more rows.
    fn with_batch_size(&self, _rows: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let merged = self.projection.source.try_merge(projection)?;
        Ok(Some(Arc::new(Self {
            projection: SplitProjection::new(self.schema.file_schema(), &merged),
            ..self.clone()
        })))
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        match self.reading.options.csv {
            Some(_) => "csv",
            None => "json",
        }
    }

    /// The cores share a file within one partition.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.source.iter(), visit)
    }
}

struct BatchOpener {
    opener: Opener,
    decoder: Arc<Decoder>,
    partitions: usize,
}

impl FileOpener for BatchOpener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let chunks = self.opener.clone().open(file);
        let (decoder, partitions) = (self.decoder.clone(), self.partitions);
        let batches = async move {
            let batches = in_parallel(chunks.await?, partitions, move |it| decoder.decode(&it));
            Ok(batches
                .try_filter(|it| future::ready(it.num_rows() > 0))
                .boxed())
        };
        Ok(batches.boxed())
    }
}
