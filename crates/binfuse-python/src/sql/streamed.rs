//! Tables that Python gives a batch at a time.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use binfuse_sql::streams::{BatchSource, Reading};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::rows::Batches;
use super::runtime::Caller;

/// A LazyFrame or a dataset, which is run for each scan.
#[derive(Debug)]
pub(super) struct Lazy {
    pub schema: SchemaRef,
    /// Takes the positions of columns and a limit, and gives their stream.
    pub open: Arc<Py<PyAny>>,
    pub caller: Caller,
}

impl BatchSource for Lazy {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn plan(&self, columns: Vec<usize>, limit: Option<usize>) -> Reading {
        let (open, caller, all) = (self.open.clone(), self.caller.clone(), self.schema.clone());
        Box::new(move || {
            let (open, caller, all, columns) =
                (open.clone(), caller.clone(), all.clone(), columns.clone());
            let batches = async move {
                let schema = Arc::new(all.project(&columns)?);
                // Without a column, Polars has no rows to count.
                let read = if columns.is_empty() { vec![0] } else { columns };
                let batches = caller
                    .ask(move |py| Batches::open("a table", &open.bind(py).call1((read, limit))?));
                Result::<_>::Ok(
                    pull(batches.await?, caller).map(move |batch| conform(&batch?, &schema)),
                )
            };
            stream::once(batches).try_flatten().boxed()
        })
    }
}

fn pull(batches: Batches, caller: Caller) -> impl futures::Stream<Item = Result<RecordBatch>> {
    stream::try_unfold((batches, caller), |(mut batches, caller)| async move {
        let (batch, batches) = caller
            .ask(move |py| Ok((batches.next(py)?, batches)))
            .await?;
        Ok(batch.map(|batch| (batch, (batches, caller))))
    })
}

/// A stream may lay its text and lists out in another way than its empty frame did.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast(column, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_, _>>()?,
        &options,
    )?)
}

/// A stream that can be read only once. Its batches are kept if a second scan is known to come.
#[derive(Clone)]
pub(super) struct Reader {
    schema: SchemaRef,
    caller: Caller,
    shared: Arc<Shared>,
}

struct Shared {
    name: String,
    scans: AtomicUsize,
    /// Whether later statements of the script that is running read tables.
    more_may_come: Arc<AtomicBool>,
    progress: Mutex<Progress>,
}

struct Progress {
    /// `None` after the last, which it need not give twice.
    rest: Option<Batches>,
    has_failed: bool,
    read: usize,
    kept: Vec<RecordBatch>,
}

impl Reader {
    pub(super) fn new(
        name: &str,
        batches: Batches,
        caller: Caller,
        more_may_come: Arc<AtomicBool>,
    ) -> Self {
        let schema = batches.schema.clone();
        let progress = Progress {
            rest: Some(batches),
            has_failed: false,
            read: 0,
            kept: Vec::new(),
        };
        let shared = Shared {
            name: name.to_owned(),
            scans: AtomicUsize::new(0),
            more_may_come,
            progress: Mutex::new(progress),
        };
        Self {
            schema,
            caller,
            shared: Arc::new(shared),
        }
    }
}

impl Shared {
    fn batch(&self, py: Python, number: usize) -> PyResult<Option<RecordBatch>> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = progress.kept.get(number) {
            return Ok(Some(kept.clone()));
        }
        if number < progress.read || progress.has_failed {
            return Err(PyValueError::new_err(format!(
                "{} is a reader, which an earlier query has used; to keep its rows, read it with CREATE TABLE ... AS",
                self.name
            )));
        }
        let next = progress
            .rest
            .as_mut()
            .map_or(Ok(None), |rest| rest.next(py));
        let Some(batch) = next.inspect_err(|_| progress.has_failed = true)? else {
            progress.rest = None;
            return Ok(None);
        };
        let is_read_again =
            self.scans.load(Ordering::Relaxed) > 1 || self.more_may_come.load(Ordering::Relaxed);
        if is_read_again && progress.kept.len() == number {
            progress.kept.push(batch.clone());
        }
        progress.read += 1;
        Ok(Some(batch))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shared.name)
    }
}

impl BatchSource for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn plan(&self, columns: Vec<usize>, _: Option<usize>) -> Reading {
        self.shared.scans.fetch_add(1, Ordering::Relaxed);
        let reader = self.clone();
        Box::new(move || {
            let batches = stream::try_unfold((reader.clone(), 0), |(reader, number)| async move {
                let shared = reader.shared.clone();
                let batch = reader
                    .caller
                    .ask(move |py| shared.batch(py, number))
                    .await?;
                Result::<_>::Ok(batch.map(|batch| (batch, (reader, number + 1))))
            });
            let columns = columns.clone();
            batches
                .map(move |batch| Ok(batch?.project(&columns)?))
                .boxed()
        })
    }
}
