//! Prints results.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::json::writer::{JsonArray, JsonFormat, LineDelimited};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use datafusion::arrow::{csv, json};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::Result;
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table on a terminal, and CSV elsewhere
    Automatic,
    Table,
    Csv,
    Tsv,
    /// One array of objects
    Json,
    /// One object a line
    #[value(alias = "ndjson")]
    NdJson,
}

type Print<'a> = &'a dyn Fn(&[u8]) -> io::Result<()>;

pub struct Printer {
    format: Format,
    max_table_rows: usize,
}

impl Printer {
    pub fn new(format: Format, max_table_rows: usize) -> Self {
        Self {
            format,
            max_table_rows,
        }
    }

    /// Writes to standard output as the rows arrive, and counts them.
    pub async fn print(
        &self,
        mut results: SendableRecordBatchStream,
        progress: &Progress,
    ) -> Result<usize> {
        // Statements such as SET have nothing to show.
        if results.schema().fields().is_empty() {
            return count(results).await;
        }
        let print = &|bytes: &[u8]| progress.aside(|| io::stdout().write_all(bytes));
        match self.format {
            Format::Automatic if io::stdout().is_terminal() => {
                self.table(&mut results, print).await
            }
            Format::Table => self.table(&mut results, print).await,
            Format::Automatic | Format::Csv => delimited(&mut results, b',', print).await,
            Format::Tsv => delimited(&mut results, b'\t', print).await,
            Format::Json => objects::<JsonArray>(&mut results, "\n", print).await,
            Format::NdJson => objects::<LineDelimited>(&mut results, "", print).await,
        }
    }

    async fn table(
        &self,
        results: &mut SendableRecordBatchStream,
        print: Print<'_>,
    ) -> Result<usize> {
        let (mut shown, mut rows) = (vec![RecordBatch::new_empty(results.schema())], 0);
        while let Some(batch) = results.try_next().await? {
            if rows < self.max_table_rows {
                shown.push(batch.slice(0, batch.num_rows().min(self.max_table_rows - rows)));
            }
            rows += batch.num_rows();
        }
        let table = pretty_format_batches_with_options(
            &shown,
            &FormatOptions::default().with_null("NULL"),
        )?;
        print(format!("{table}\n").as_bytes())?;
        if rows > self.max_table_rows {
            let first = self.max_table_rows;
            print(
                format!("The first {first} of {rows} rows. Use --maxrows for more.\n").as_bytes(),
            )?;
        }
        Ok(rows)
    }
}

/// Runs a statement to its end, and shows nothing.
pub async fn count(results: SendableRecordBatchStream) -> Result<usize> {
    Ok(results
        .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
        .await?)
}

async fn delimited(
    results: &mut SendableRecordBatchStream,
    delimiter: u8,
    print: Print<'_>,
) -> Result<usize> {
    let write = |batch: &RecordBatch, with_header: bool| -> Result<()> {
        let mut writer = csv::WriterBuilder::new()
            .with_delimiter(delimiter)
            .with_header(with_header)
            .build(Vec::new());
        writer.write(&with_nested_as_text(batch)?)?;
        Ok(print(&writer.into_inner())?)
    };
    // The header waits for the first rows, so that a query which fails at once prints nothing.
    let first = results
        .try_next()
        .await?
        .unwrap_or_else(|| RecordBatch::new_empty(results.schema()));
    write(&first, true)?;
    let mut rows = first.num_rows();
    while let Some(batch) = results.try_next().await? {
        write(&batch, false)?;
        rows += batch.num_rows();
    }
    Ok(rows)
}

/// CSV has no lists or structs.
fn with_nested_as_text(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let mut column = column.clone();
        if field.data_type().is_nested() {
            let options = FormatOptions::default().with_null("NULL");
            let formatter = ArrayFormatter::try_new(&column, &options)?;
            let text = (0..column.len()).map(|row| {
                column
                    .is_valid(row)
                    .then(|| formatter.value(row).to_string())
            });
            let text: ArrayRef = Arc::new(text.collect::<StringArray>());
            drop(formatter);
            column = text;
        }
        columns.push((field.name().clone(), column));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}

async fn objects<F: JsonFormat>(
    results: &mut SendableRecordBatchStream,
    ending: &str,
    print: Print<'_>,
) -> Result<usize> {
    let mut writer = json::WriterBuilder::new()
        .with_explicit_nulls(true)
        .build::<_, F>(Vec::new());
    let mut rows = 0;
    while let Some(batch) = results.try_next().await? {
        writer.write(&batch)?;
        print(&std::mem::take(writer.get_mut()))?;
        rows += batch.num_rows();
    }
    writer.finish()?;
    print(&[&writer.into_inner(), ending.as_bytes()].concat())?;
    Ok(rows)
}
