//! The session behind `binfuse.connect`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use binfuse_sql::streams::StreamedTable;
use binfuse_sql::{Options, Parameter, Parameters, failure};
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, ScalarValue, TableReference};
use datafusion::physical_plan::common::collect;
use pyo3::exceptions::{
    PyMemoryError, PyOSError, PyRuntimeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;

use super::rows::{Batches, Rows};
use super::runtime::Waiter;
use super::streamed::{Lazy, Reader};

type Table = Arc<dyn TableProvider>;

/// A table as the Python package describes it.
#[derive(FromPyObject)]
enum Source<'py> {
    Frame {
        #[pyo3(item)]
        frame: Bound<'py, PyAny>,
    },
    Reader {
        #[pyo3(item)]
        reader: Bound<'py, PyAny>,
    },
    Lazy {
        #[pyo3(item)]
        empty: Bound<'py, PyAny>,
        #[pyo3(item)]
        open: Py<PyAny>,
    },
}

/// One thread at a time may use it.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Session {
    engine: binfuse_sql::Session,
    waiter: Waiter,
    more_may_come: Arc<AtomicBool>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(device: Option<&str>, memory_limit: Option<&str>) -> PyResult<Self> {
        let memory_limit = memory_limit.map(binfuse_sql::parse_bytes).transpose();
        let options = Options {
            device: Some(crate::device(device)?),
            memory_limit: memory_limit
                .map_err(|why| PyValueError::new_err(format!("memory_limit: {why}")))?,
        };
        let engine = binfuse_sql::Session::new(options).map_err(raise)?;
        Ok(Self {
            engine,
            waiter: Waiter::new(),
            more_may_come: Arc::default(),
        })
    }

    /// Puts a table under each of its names.
    fn register(&self, names: Vec<String>, source: Source) -> PyResult<()> {
        let table = self.table(&names, source)?;
        names
            .iter()
            .try_for_each(|name| self.swap(name, Some(table.clone())).map(drop))
    }

    /// Runs a script, with some tables in place only while it does.
    fn run(
        &self,
        py: Python,
        script: String,
        parameters: HashMap<String, Bound<PyAny>>,
        tables: Vec<(Vec<String>, Source)>,
    ) -> PyResult<Rows> {
        let parameters = parameters
            .into_iter()
            .map(|(name, frame)| parameter(name, &frame));
        let parameters = parameters.collect::<PyResult<_>>()?;
        let mut lent = Vec::new();
        for (names, source) in tables {
            let table = self.table(&names, source)?;
            lent.extend(names.into_iter().map(|name| (name, table.clone())));
        }
        let hidden = lent
            .iter()
            .map(|(name, table)| self.swap(name, Some(table.clone())));
        let hidden = hidden.collect::<PyResult<Vec<_>>>()?;
        let query = run_script(
            self.engine.clone(),
            script,
            parameters,
            self.more_may_come.clone(),
        );
        let outcome = self.waiter.run(py, query);
        for ((name, table), hidden) in lent.iter().zip(hidden) {
            // The script may have made a table of its own under that name.
            if let Some(own) = self
                .swap(name, hidden)?
                .filter(|now| !Arc::ptr_eq(now, table))
            {
                self.swap(name, Some(own))?;
            }
        }
        outcome?.map_err(|failure| exception(&failure.error, failure.message))
    }
}

impl Session {
    fn table(&self, names: &[String], source: Source) -> PyResult<Table> {
        let name = format!("table {}", names.first().map_or("", String::as_str));
        let caller = self.waiter.caller.clone();
        Ok(match source {
            Source::Frame { frame } => {
                let config = self.engine.context().copied_config();
                Arc::new(
                    Rows::read(&name, &frame)?
                        .partitioned(&config)
                        .map_err(raise)?,
                )
            }
            Source::Reader { reader } => {
                let reader = Reader::new(
                    &name,
                    Batches::open(&name, &reader)?,
                    caller,
                    self.more_may_come.clone(),
                );
                Arc::new(StreamedTable(Arc::new(reader)))
            }
            Source::Lazy { empty, open } => {
                let schema = Batches::open(&name, &empty)?.schema;
                Arc::new(StreamedTable(Arc::new(Lazy {
                    schema,
                    open: Arc::new(open),
                    caller,
                })))
            }
        })
    }

    /// Gives the table that had the name.
    fn swap(&self, name: &str, table: Option<Table>) -> PyResult<Option<Table>> {
        let (ctx, name) = (self.engine.context(), TableReference::bare(name));
        let earlier = ctx.deregister_table(name.clone()).map_err(raise)?;
        if let Some(table) = table {
            ctx.register_table(name, table).map_err(raise)?;
        }
        Ok(earlier)
    }
}

/// The one value in a frame.
fn parameter(name: String, frame: &Bound<PyAny>) -> PyResult<(String, Parameter)> {
    let rows = Rows::read(&format!("the parameter ${name}"), frame)?;
    let batch = rows.batches.iter().find(|batch| batch.num_rows() > 0);
    let value = batch.map_or(Ok(ScalarValue::Null), |batch| {
        ScalarValue::try_from_array(batch.column(0), 0)
    });
    Ok((name, Parameter::Typed(value.map_err(raise)?)))
}

struct Failure {
    error: DataFusionError,
    message: String,
}

async fn run_script(
    engine: binfuse_sql::Session,
    script: String,
    parameters: Parameters,
    more_may_come: Arc<AtomicBool>,
) -> Result<Rows, Box<Failure>> {
    let fail = |error| {
        Box::new(Failure {
            message: failure::cause_in(&error, &script),
            error,
        })
    };
    let (statements, ctx, mut last) =
        (engine.split(&script).map_err(fail)?, engine.context(), None);
    let reads_tables = |statement: &binfuse_sql::Statement| {
        statement
            .tables(ctx)
            .map_or(true, |tables| !tables.is_empty())
    };
    let last_reader = statements.iter().skip(1).rposition(reads_tables);
    for (number, statement) in statements.iter().enumerate() {
        more_may_come.store(
            last_reader.is_some_and(|last| number <= last),
            Ordering::Relaxed,
        );
        let rows = async {
            let results = engine.execute_in_order(statement, &parameters).await?;
            let declared = results.schema();
            let batches = collect(results).await?;
            Ok(Rows {
                schema: batches.first().map_or(declared, RecordBatch::schema),
                batches,
            })
        };
        match failure::catch_panic(rows).await {
            Ok(rows) => last = Some(rows),
            Err(error) => {
                let message = failure::describe(&error, statement, ctx).await;
                return Err(Box::new(Failure { error, message }));
            }
        }
    }
    last.ok_or_else(|| {
        fail(DataFusionError::Plan(
            "there is no statement to run".to_owned(),
        ))
    })
}

fn raise(error: DataFusionError) -> PyErr {
    exception(&error, failure::cause(&error))
}

fn exception(error: &DataFusionError, message: String) -> PyErr {
    if let Some(own) = failure::chain(error).find_map(|cause| cause.downcast_ref::<PyErr>()) {
        return Python::attach(|py| own.clone_ref(py));
    }
    match error.find_root() {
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

/// Removes what the writers of failed statements have left beside their outputs.
#[pyfunction]
pub fn remove_leftovers() {
    binfuse_sql::remove_leftovers();
}
