//! Tables in memory, on their way in from Python and out to it.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, make_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use binfuse_polars_core::ffi;
use binfuse_sql::streams::slices;
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionConfig;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::raise;
use crate::stream::{ArrowStream, STREAM_CAPSULE};

/// The batches of a table that Python streams.
pub(super) struct Batches {
    stream: ArrowStream,
    pub schema: SchemaRef,
}

impl Batches {
    pub(super) fn open(name: &str, source: &Bound<PyAny>) -> PyResult<Self> {
        let mut stream = ArrowStream::open(source)?;
        let unsupported = |error| {
            PyTypeError::new_err(format!(
                "{name} has a type that SQL lacks, such as a 128-bit integer: {error}"
            ))
        };
        match DataType::try_from(&stream.schema(source.py())?).map_err(unsupported)? {
            DataType::Struct(fields) => Ok(Self {
                stream,
                schema: Arc::new(Schema::new(fields)),
            }),
            _ => Err(PyTypeError::new_err(format!(
                "{name} is one column; put it in a frame"
            ))),
        }
    }

    pub(super) fn next(&mut self, py: Python) -> PyResult<Option<RecordBatch>> {
        let Some(array) = self.stream.next(py)? else {
            return Ok(None);
        };
        let data_type = DataType::Struct(self.schema.fields().clone());
        // SAFETY: a stream's arrays are of its schema's type.
        let rows = make_array(unsafe { ffi::import_array(array, &data_type) }.map_err(raise)?);
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let columns = rows.as_struct().columns().to_vec();
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
            .map(Some)
            .map_err(raise)
    }
}

/// Batches that Polars, pandas and PyArrow read without a copy.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Rows {
    pub(super) schema: SchemaRef,
    pub(super) batches: Vec<RecordBatch>,
}

#[pymethods]
impl Rows {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let _ = requested_schema;
        let batches = RecordBatchIterator::new(
            self.batches.clone().into_iter().map(Ok),
            self.schema.clone(),
        );
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(batches)),
            STREAM_CAPSULE,
        )
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// The name and type of each column.
    fn columns(&self) -> Vec<(String, String)> {
        let fields = self.schema.fields().iter();
        fields
            .map(|field| (field.name().clone(), field.data_type().to_string()))
            .collect()
    }

    /// The first rows, as text.
    fn head(&self, count: usize) -> PyResult<Vec<Vec<String>>> {
        let (options, mut rows) = (FormatOptions::default().with_null("NULL"), Vec::new());
        for batch in &self.batches {
            let columns = batch
                .columns()
                .iter()
                .map(|column| ArrayFormatter::try_new(column, &options));
            let columns = columns.collect::<Result<Vec<_>, _>>().map_err(raise)?;
            for row in 0..batch.num_rows().min(count - rows.len()) {
                rows.push(
                    columns
                        .iter()
                        .map(|column| column.value(row).to_string())
                        .collect(),
                );
            }
        }
        Ok(rows)
    }

    /// The same rows under other names.
    fn renamed(&self, names: Vec<String>) -> PyResult<Self> {
        let fields = self.schema.fields().iter().zip(names);
        let fields = fields.map(|(field, name)| field.as_ref().clone().with_name(name));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let batches = self
            .batches
            .iter()
            .map(|batch| RecordBatch::try_new(schema.clone(), batch.columns().to_vec()));
        Ok(Self {
            batches: batches.collect::<Result<_, _>>().map_err(raise)?,
            schema,
        })
    }
}

impl Rows {
    pub(super) fn read(name: &str, source: &Bound<PyAny>) -> PyResult<Self> {
        let (mut stream, mut batches) = (Batches::open(name, source)?, Vec::new());
        while let Some(batch) = stream.next(source.py())? {
            batches.push(batch);
        }
        Ok(Self {
            schema: stream.schema,
            batches,
        })
    }

    /// Each thread gets one stretch of rows, so that a plain query keeps their order.
    pub(super) fn partitioned(self, config: &SessionConfig) -> datafusion::error::Result<MemTable> {
        let (size, rows) = (config.batch_size(), self.__len__());
        let count = if rows > size {
            config.target_partitions()
        } else {
            1
        };
        let (mut partitions, mut seen) = (vec![Vec::new(); count], 0);
        for piece in self
            .batches
            .into_iter()
            .flat_map(|batch| slices(batch, size))
        {
            seen += piece.num_rows();
            partitions[(seen - 1) * count / rows].push(piece);
        }
        MemTable::try_new(self.schema, partitions)
    }
}
