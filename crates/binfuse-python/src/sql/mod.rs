//! `binfuse.sql`, and the functions for the `datafusion` package.

mod files;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, make_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use binfuse_datafusion::foreign;
use binfuse_polars_core::ffi;
use datafusion::common::{DataFusionError, TableReference};
use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_ffi::udf::FFI_ScalarUDF;
use datafusion_ffi::udwf::FFI_WindowUDF;
use pyo3::exceptions::{
    PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tokio::runtime::Runtime;

use crate::column::{STREAM_CAPSULE, read_stream};
use crate::raise;

/// DataFusion recurses over expressions, and generated SQL can be deep.
const STACK_BYTES: usize = 256 << 20;

/// How often a waiting query looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The rows that a query gave. Polars, pandas and PyArrow read them without a copy.
#[pyclass(frozen, module = "binfuse")]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

#[pymethods]
impl Table {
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

    fn __repr__(&self) -> String {
        let columns: Vec<_> = self
            .schema
            .fields()
            .iter()
            .map(|field| format!("{}: {}", field.name(), field.data_type()))
            .collect();
        format!(
            "<binfuse.Table of {} rows: {}>",
            self.__len__(),
            columns.join(", ")
        )
    }
}

impl Table {
    fn read(name: &str, source: &Bound<PyAny>) -> PyResult<Self> {
        if !source.hasattr("__arrow_c_stream__")? {
            let found = source.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "table {name} is a {found}, which has no __arrow_c_stream__"
            )));
        }
        let (schema, arrays) = read_stream(source)?;
        let unsupported = |error| {
            PyTypeError::new_err(format!(
                "table {name} has a type that SQL lacks, such as a 128-bit integer: {error}"
            ))
        };
        let DataType::Struct(fields) = DataType::try_from(&schema).map_err(unsupported)? else {
            return Err(PyTypeError::new_err(format!(
                "table {name} is one column; put it in a frame"
            )));
        };
        let (data_type, schema) = (
            DataType::Struct(fields.clone()),
            Arc::new(Schema::new(fields)),
        );
        let batches = arrays.into_iter().map(|array| {
            // SAFETY: a stream's arrays are of its schema's type.
            let rows = make_array(unsafe { ffi::import_array(array, &data_type) }?);
            let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            Ok(RecordBatch::try_new_with_options(
                schema.clone(),
                rows.as_struct().columns().to_vec(),
                &options,
            )?)
        });
        Ok(Self {
            batches: batches.collect::<binfuse::Result<_>>().map_err(raise)?,
            schema,
        })
    }

    /// Each thread gets one stretch of rows, so that a plain query keeps their order.
    fn partitioned(&self, config: &SessionConfig) -> datafusion::error::Result<MemTable> {
        let (size, rows) = (config.batch_size(), self.__len__());
        let count = if rows > size {
            config.target_partitions()
        } else {
            1
        };
        let (mut partitions, mut seen) = (vec![Vec::new(); count], 0);
        for batch in &self.batches {
            for start in (0..batch.num_rows()).step_by(size) {
                let piece = batch.slice(start, size.min(batch.num_rows() - start));
                seen += piece.num_rows();
                partitions[(seen - 1) * count / rows].push(piece);
            }
        }
        MemTable::try_new(self.schema.clone(), partitions)
    }
}

async fn run(script: String, tables: HashMap<String, Table>) -> datafusion::error::Result<Table> {
    let mut ctx = SessionContext::new_with_config(SessionConfig::new()).enable_url_table();
    binfuse_datafusion::register(&mut ctx)?;
    files::read_exactly(&ctx);
    for (name, table) in &tables {
        let provider = Arc::new(table.partitioned(&ctx.copied_config())?);
        // SQL folds a bare name to lower case.
        if !tables.contains_key(&name.to_lowercase())
            && !ctx.table_exist(TableReference::bare(name.to_lowercase()))?
        {
            ctx.register_table(TableReference::bare(name.to_lowercase()), provider.clone())?;
        }
        ctx.register_table(TableReference::bare(name.as_str()), provider)?;
    }
    let mut last = None;
    for statement in binfuse_datafusion::sql::split(&ctx, &script)? {
        let plan = files::refuse_null_keys(statement.plan(&ctx).await?)?;
        let frame = ctx.execute_logical_plan(plan).await?;
        let declared = frame.schema().inner().clone();
        let batches = frame.collect_partitioned().await?.concat();
        last = Some(Table {
            schema: batches.first().map_or(declared, RecordBatch::schema),
            batches,
        });
    }
    last.ok_or_else(|| DataFusionError::Plan("there is no statement to run".to_owned()))
}

/// Threads do not survive a fork, so each process starts its own.
fn runtime() -> std::io::Result<&'static Runtime> {
    static STARTED: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = started.filter(|(process, _)| *process == std::process::id()) {
        return Ok(runtime);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    Ok(started
        .insert((std::process::id(), Box::leak(Box::new(runtime))))
        .1)
}

fn exception(error: &DataFusionError) -> PyErr {
    let root = error.find_root();
    let message = root.strip_backtrace();
    match root {
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::DivideByZero) => {
            PyZeroDivisionError::new_err(message)
        }
        DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => {
            PyOSError::new_err(message)
        }
        DataFusionError::ResourcesExhausted(_) => PyMemoryError::new_err(message),
        DataFusionError::Internal(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

#[pyfunction]
pub fn sql(py: Python, script: String, tables: HashMap<String, Bound<PyAny>>) -> PyResult<Table> {
    let tables = tables
        .iter()
        .map(|(name, source)| Ok((name.clone(), Table::read(name, source)?)));
    let runtime = runtime()?;
    let mut query = runtime.spawn(run(script, tables.collect::<PyResult<_>>()?));
    loop {
        match py.detach(|| {
            runtime.block_on(async { tokio::time::timeout(SIGNAL_INTERVAL, &mut query).await })
        }) {
            Ok(Ok(result)) => return result.map_err(|error| exception(&error)),
            Ok(Err(failure)) => return Err(PyRuntimeError::new_err(failure.to_string())),
            Err(_) => py.check_signals().inspect_err(|_| query.abort())?,
        }
    }
}

/// Capsules for the scalar functions, and one for `window_weight`.
#[pyfunction]
pub fn datafusion_functions(
    py: Python<'_>,
) -> PyResult<(Vec<Bound<'_, PyCapsule>>, Bound<'_, PyCapsule>)> {
    let scalars = foreign::scalar_functions().into_iter().map(|function| {
        PyCapsule::new_with_value(
            py,
            FFI_ScalarUDF::from(Arc::new(function)),
            c"datafusion_scalar_udf",
        )
    });
    let window = FFI_WindowUDF::from(Arc::new(foreign::window_function()));
    Ok((
        scalars.collect::<PyResult<_>>()?,
        PyCapsule::new_with_value(py, window, c"datafusion_window_udf")?,
    ))
}
