//! CSV and JSON as a source of DataFusion's scan of files.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::projection::SplitProjection;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::projection::{ProjectionExprs, Projector};
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr_adapter::replace_columns_with_literals;
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{PhysicalExpr, apply_expression_roots};
use futures::{FutureExt, StreamExt, TryStreamExt, future};
use object_store::ObjectStore;

use super::chunks::{Opener, in_parallel};
use super::decoder::{Decoder, Reading};
use crate::read::location::shown_name;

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
        Ok(Arc::new(BatchOpener {
            opener: Opener {
                store,
                options: Arc::new(self.reading.options.clone()),
                names: decoder.names.clone().into(),
            },
            decoder: Arc::new(decoder),
            projection: self.projection.source.clone(),
            keys: self.schema.table_partition_cols().clone(),
            partitions: scan.file_groups.len(),
        }))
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
    projection: ProjectionExprs,
    keys: Fields,
    partitions: usize,
}

impl BatchOpener {
    /// Computes the scan's columns from those of one file. DataFusion's own would do that after the
    /// cores have handed in their batches, and so on one core.
    fn projector(&self, file: &PartitionedFile) -> Result<Projector> {
        let names = self.keys.iter().map(|key| key.name().as_str());
        let keys = HashMap::<_, _>::from_iter(names.zip(&file.partition_values));
        let columns = &self.decoder.output;
        let projection = self.projection.clone().try_map_exprs(|expr| {
            reassign_expr_columns(replace_columns_with_literals(expr, &keys)?, columns)
        })?;
        rewrite_input_file_name_in_projection(projection, &shown_name(file))?
            .make_projector(columns)
    }
}

impl FileOpener for BatchOpener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let (decoder, projector) = (self.decoder.clone(), self.projector(&file)?);
        let job = move |chunk| projector.project_batch(&decoder.decode(&chunk)?);
        let (chunks, partitions) = (self.opener.clone().open(file), self.partitions);
        let batches = async move {
            let batches = in_parallel(chunks.await?, partitions, job);
            Ok(batches
                .try_filter(|it| future::ready(it.num_rows() > 0))
                .boxed())
        };
        Ok(batches.boxed())
    }
}
