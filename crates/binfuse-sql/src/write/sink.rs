//! Stands before DataFusion's writer, and gives it only rows that it writes rightly.
//!
//! DataFusion writes the rows whose partition key is null under whatever value lies beneath the null.
//! It also refuses Hive's name for null, which readers know, so they are written under a stand-in and
//! their folders renamed.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io, iter};

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::compute::{filter_record_batch, is_not_null, is_null};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, exec_err};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::PathPart;

use super::parquet_types;
use crate::read::keys::HIVE_NULL;

type Plan = Arc<dyn ExecutionPlan>;

const STAND_IN: &str = "null-0f6c1d52e9b74a38-binfuse";

/// The columns by which an output is partitioned.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys {
    pub names: Vec<String>,
    /// Then the files would hold the stand-in too.
    pub are_kept_in_files: bool,
}

impl Keys {
    /// `kept` is the statement's own `keep_partition_by_columns`.
    pub fn new(names: Vec<String>, kept: Option<&String>, state: &SessionState) -> Self {
        let by_default = state.config_options().execution.keep_partition_by_columns;
        Self {
            names,
            are_kept_in_files: kept.map_or(by_default, |kept| kept.trim() == "true"),
        }
    }

    /// The same plan, with its writer given no null keys, and no types that Parquet lacks.
    pub fn guard(&self, plan: Plan) -> Result<Plan> {
        let guard = |node: Plan| {
            let Some(writer) = node.downcast_ref::<DataSinkExec>() else {
                return Ok(Transformed::no(node));
            };
            let sink = Arc::new(Sink {
                planned: writer.clone(),
                converting: parquet_types::sink_for(writer.sink()),
                keys: self.clone(),
            });
            let (rows, order) = (writer.input().clone(), writer.sort_order().clone());
            let writer: Plan = Arc::new(DataSinkExec::new(rows, sink, order));
            Ok(Transformed::yes(writer))
        };
        plan.transform_up(guard).data()
    }

    /// The rows of each partition stay in one batch, in their order.
    fn split(&self, batch: RecordBatch) -> Result<Vec<RecordBatch>> {
        let mut batches = vec![batch];
        for key in &self.names {
            for at in 0..batches.len() {
                let batch = batches[at].clone();
                let index = batch.schema().index_of(key)?;
                let values = batch.column(index);
                if values.logical_null_count() == 0 {
                    continue;
                }
                if self.are_kept_in_files {
                    return exec_err!(
                        "the partition key {key} is null in a row, which cannot be written with \
                         keep_partition_by_columns"
                    );
                }
                batches[at] = filter_record_batch(&batch, &is_not_null(values)?)?;
                let nulls = filter_record_batch(&batch, &is_null(values)?)?;
                let (schema, mut columns, rows) = nulls.into_parts();
                let mut fields = schema.fields().to_vec();
                fields[index] = Arc::new(Field::new(key, DataType::Utf8, false));
                let stand_ins = StringArray::from_iter_values(iter::repeat_n(STAND_IN, rows));
                columns[index] = Arc::new(stand_ins);
                batches.push(RecordBatch::try_new(Schema::new(fields).into(), columns)?);
            }
        }
        Ok(batches)
    }
}

/// Gives the folders that DataFusion made for `keys` the names that other engines read.
pub(super) fn rename_folders(folder: &Path, keys: &[String]) -> io::Result<()> {
    let Some((key, later_keys)) = keys.split_first() else {
        return Ok(());
    };
    let key = PathPart::from(key.as_str());
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        rename_folders(&entry.path(), later_keys)?;
        let old = entry.file_name().to_string_lossy().into_owned();
        let value = old.get(key.as_ref().len() + 1..).unwrap_or_default();
        let new = format!("{}={}", escape(key.as_ref()), spell(value));
        if new != old {
            fs::rename(entry.path(), folder.join(new))?;
        }
    }
    Ok(())
}

fn spell(value: &str) -> String {
    match value {
        STAND_IN => HIVE_NULL.to_owned(),
        // DuckDB takes the word for null, unless a letter of it is escaped.
        _ if value.eq_ignore_ascii_case("null") => {
            format!("%{:02X}{}", value.as_bytes()[0], &value[1..])
        }
        _ => escape(value),
    }
}

/// DataFusion has escaped all other symbols.
fn escape(name: &str) -> String {
    name.replace('=', "%3D")
}

#[derive(Debug)]
struct Sink {
    planned: DataSinkExec,
    /// Takes the place of the planned writer, for other types.
    converting: Option<Arc<dyn DataSink>>,
    keys: Keys,
}

impl Sink {
    fn writer(&self) -> &dyn DataSink {
        self.converting.as_deref().unwrap_or(self.planned.sink())
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, how: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.writer().fmt_as(how, formatter)
    }
}

#[async_trait]
impl DataSink for Sink {
    fn metrics(&self) -> Option<MetricsSet> {
        self.writer().metrics()
    }

    fn schema(&self) -> &SchemaRef {
        self.planned.sink().schema()
    }

    async fn write_all(
        &self,
        rows: SendableRecordBatchStream,
        task: &Arc<TaskContext>,
    ) -> Result<u64> {
        let (mut schema, keys) = (rows.schema(), self.keys.clone());
        let mut rows = rows.boxed();
        if let Some(writer) = &self.converting {
            schema = writer.schema().clone();
            rows = rows.map(|batch| parquet_types::convert(&batch?)).boxed();
        }
        let rows = (rows.map(move |batch| keys.split(batch?)))
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten();
        let rows = Box::pin(RecordBatchStreamAdapter::new(schema, rows));
        self.writer().write_all(rows, task).await
    }
}
