//! What one statement has listed and opened, and its second run.
//!
//! The types of CSV and JSON are those of all their rows, but a pass to find them would double the
//! reading. So a statement is planned with the types of a sample, and every cell is checked as it is
//! read. If one does not fit, the types are taken from all rows and the statement runs again. Until
//! that is ruled out, no row is handed on.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::{DataFusionError, Result, TableReference};
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use super::advice::{Inputs, may_be_about_types};
use super::letter_case;
use super::table::{Files, providers};
use crate::failure;

/// A result that is larger waits for a pass over its files, so that it can be streamed.
const MAX_HELD_BYTES: usize = 16 << 20;

/// How far a statement has run when it gives its rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// Up to the first of them.
    Streamed,
    /// To its end.
    Whole,
}

tokio::task_local! {
    static READS: Arc<Mutex<Reads>>;
}

#[derive(Default)]
struct Reads {
    listings: HashMap<String, Arc<[ObjectMeta]>>,
    paths: HashMap<String, Arc<Files>>,
    inputs: Inputs,
}

fn lock(reads: &Mutex<Reads>) -> MutexGuard<'_, Reads> {
    reads.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Outside a statement nothing is kept.
fn with_reads<T>(job: impl FnOnce(&mut Reads) -> T) -> Option<T> {
    READS.try_with(|reads| job(&mut lock(reads))).ok()
}

pub fn listing(name: &str) -> Option<Arc<[ObjectMeta]>> {
    with_reads(|reads| reads.listings.get(name).cloned())?
}

pub fn keep_listing(name: String, files: Arc<[ObjectMeta]>) {
    with_reads(|reads| reads.listings.insert(name, files));
}

pub fn path_table(path: &str) -> Option<Arc<Files>> {
    with_reads(|reads| reads.paths.get(path).cloned())?
}

pub fn keep_path_table(path: &str, table: Files) -> Arc<Files> {
    let table = Arc::new(table);
    with_reads(|reads| reads.paths.insert(path.to_owned(), table.clone()));
    table
}

/// Whether a table's columns come from the very files that this statement lists.
pub fn has_opened(table: &Files) -> bool {
    path_table(&table.source.name).is_some_and(|opened| std::ptr::eq(&*opened, table))
}

/// Opens the tables that a statement names, and matches its names to their columns.
pub async fn open_tables(statement: &mut Statement, state: &SessionState) -> Result<()> {
    let Some(mut can_run_again) = can_run_again(statement) else {
        return Ok(());
    };
    let mut tables = HashMap::<TableReference, Arc<dyn TableProvider>>::new();
    let mut inputs = Inputs::default();
    for name in state.resolve_table_references(statement)? {
        if let Ok(schema) = state.schema_for_ref(name.clone())
            && let Some(table) = schema.table(name.table()).await?
        {
            let view = table.get_logical_plan();
            let read = view
                .as_deref()
                .map_or_else(|| Ok(vec![table.clone()]), providers)?;
            // Any other table may be a stream, whose rows would be gone the second time.
            can_run_again &= read
                .iter()
                .all(|it| it.is::<Files>() || it.is::<MemTable>());
            inputs.add(read.into_iter().filter_map(Files::of), view.as_deref());
            drop(view);
            tables.insert(name, table);
        }
    }
    inputs.add_words(statement);
    with_reads(|reads| reads.inputs = inputs.clone());
    if !can_run_again {
        settle(&inputs, state).await?;
    }
    letter_case::match_names(statement, &tables, state).await;
    Ok(())
}

/// Whether a failed run leaves no trace, and a run that succeeds keeps no plan. There is no answer
/// for a statement that reads no table.
fn can_run_again(statement: &Statement) -> Option<bool> {
    match statement {
        Statement::CopyTo(_) => Some(true),
        Statement::Explain(explain) => can_run_again(&explain.statement),
        Statement::Statement(statement) => match &**statement {
            ast::Statement::Query(_) => Some(true),
            ast::Statement::CreateTable(table) => Some(!table.or_replace),
            ast::Statement::Drop { .. } => None,
            _ => Some(false),
        },
        _ => None,
    }
}

/// Refuses a plan that would guess at a column's meaning.
pub fn check_plan(plan: &LogicalPlan, state: &SessionState) -> Result<()> {
    let inputs = with_reads(|reads| reads.inputs.clone());
    inputs.map_or(Ok(()), |inputs| inputs.refuse_guesses(plan, state))
}

/// Tells whether any table is now read in another way.
async fn settle(inputs: &Inputs, state: &SessionState) -> Result<bool> {
    let mut has_changed = false;
    for table in &inputs.tables {
        has_changed |= table.settle(state).await?;
    }
    Ok(has_changed)
}

/// Runs `attempt`, which plans and starts one statement, once or twice. An error comes with what the
/// statement's files have to do with it, for [`advice`](super::advice).
pub async fn run_statement<F>(
    ctx: &SessionContext,
    delivery: Delivery,
    attempt: impl Fn() -> F,
) -> Result<SendableRecordBatchStream>
where
    F: Future<Output = Result<SendableRecordBatchStream>>,
{
    let reads = Arc::<Mutex<Reads>>::default();
    let run = READS.scope(reads.clone(), with_right_types(ctx, delivery, attempt));
    let outcome = failure::catch_panic(run).await;
    let inputs = std::mem::take(&mut lock(&reads).inputs);
    let rows = outcome.map_err(|error| inputs.advise(error))?;
    let schema = rows.schema();
    let rows = AssertUnwindSafe(rows).catch_unwind().map(move |batch| {
        let batch = batch.unwrap_or_else(|panic| Err(failure::from_panic(&*panic)));
        batch.map_err(|error| inputs.advise(error))
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
}

async fn with_right_types<F>(
    ctx: &SessionContext,
    delivery: Delivery,
    attempt: impl Fn() -> F,
) -> Result<SendableRecordBatchStream>
where
    F: Future<Output = Result<SendableRecordBatchStream>>,
{
    let outcome = attempt().await;
    let inputs = with_reads(|reads| reads.inputs.clone()).unwrap_or_default();
    if !inputs.tables.iter().any(|table| table.is_sampled()) {
        return outcome;
    }
    let outcome = match outcome {
        Ok(rows) if delivery == Delivery::Whole => return Ok(rows),
        Ok(rows) => hold_back(rows).await,
        Err(error) => Err(error),
    };
    let is_final = match &outcome {
        Ok(held) => held.is_all,
        Err(error) => !may_be_about_types(error, &inputs),
    };
    if is_final || !settle(&inputs, &ctx.state()).await? {
        return outcome.map(|held| held.rows);
    }
    drop(outcome);
    attempt().await
}

/// All the rows of a result, of which the first have been computed.
struct Held {
    rows: SendableRecordBatchStream,
    is_all: bool,
}

async fn hold_back(rows: SendableRecordBatchStream) -> Result<Held> {
    let (schema, mut rest) = (rows.schema(), rows.fuse());
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while bytes < MAX_HELD_BYTES
        && let Some(batch) = rest.try_next().await?
    {
        bytes += size_of_rows(&batch)?;
        batches.push(batch);
    }
    let is_all = rest.is_done();
    let rows = stream::iter(batches).map(Ok).chain(rest);
    let rows = Box::pin(RecordBatchStreamAdapter::new(schema, rows));
    Ok(Held { rows, is_all })
}

/// A few rows may be a slice of large arrays, which do not count.
fn size_of_rows(batch: &RecordBatch) -> Result<usize> {
    let sizes = batch
        .columns()
        .iter()
        .map(|it| it.to_data().get_slice_memory_size());
    let size = sizes.sum::<Result<usize, _>>();
    Ok(size.map_err(DataFusionError::from)? + batch.num_rows())
}
