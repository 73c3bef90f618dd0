//! Reads a stage's output from the executors that hold it.
//!
//! Ballista's reader waits for ever on an executor that has stopped, and takes a file that was cut
//! short for a complete one. This one has a time limit, and counts the rows.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::ops::Range;
use std::pin::pin;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::serde::scheduler::{PartitionId, ShuffleLayout};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::{Stream, TryStreamExt, stream};

use super::STAGE_ID;
use crate::MAX_MESSAGE_BYTES;
use crate::protocol::{Failure, ShuffleFile, StageOutput};

/// The rows of these output partitions, one after another. Any failure to get them is a loss.
pub fn fetch(
    output: &StageOutput,
    partitions: Range<usize>,
    schema: SchemaRef,
) -> impl Stream<Item = Result<RecordBatch>> + Send + use<> {
    let sections = partitions.flat_map(|partition| sections(output, partition));
    let fetcher = Fetcher {
        job_id: output.job_id.clone(),
        is_repartitioned: output.is_repartitioned,
        timeout_seconds: output.timeout_seconds,
        sections: sections.collect(),
        clients: HashMap::new(),
        open: None,
    };
    stream::try_unfold(fetcher, Fetcher::next)
        .and_then(move |batch| std::future::ready(conform(&batch, &schema)))
}

/// The part of a file that belongs to one output partition.
struct Section {
    host: String,
    port: u16,
    file_id: u64,
    number: usize,
    rows_left: u64,
}

fn sections(output: &StageOutput, partition: usize) -> Vec<Section> {
    match output.is_repartitioned {
        true => Vec::from_iter((output.files.iter()).filter_map(|file| section(file, partition))),
        false => Vec::from_iter((output.files.get(partition)).and_then(|file| section(file, 0))),
    }
}

fn section(file: &ShuffleFile, number: usize) -> Option<Section> {
    let rows = file.rows.get(&(number as u32)).filter(|rows| **rows > 0)?;
    Some(Section {
        host: file.host.clone(),
        port: file.port as u16,
        file_id: file.id,
        number,
        rows_left: *rows,
    })
}

struct Fetcher {
    job_id: String,
    is_repartitioned: bool,
    timeout_seconds: u64,
    sections: VecDeque<Section>,
    /// They are not shared, since a stream that nobody reads holds up the others on its connection.
    clients: HashMap<(String, u16), BallistaClient>,
    /// The rest of the first section.
    open: Option<SendableRecordBatchStream>,
}

impl Fetcher {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        while let Some(mut section) = self.sections.pop_front() {
            let batch = within(self.timeout_seconds, self.read(&mut section)).await;
            match batch {
                Ok(Some(batch)) => {
                    self.sections.push_front(section);
                    return Ok(Some((batch, self)));
                }
                Ok(None) => {}
                Err(cause) => {
                    let Section { host, port, .. } = section;
                    let message =
                        format!("lost the rows on the executor at {host}:{port}: {cause}");
                    return Err(Failure::loss(message).into());
                }
            }
        }
        Ok(None)
    }

    async fn read(&mut self, section: &mut Section) -> Result<Option<RecordBatch>, String> {
        let mut batches = match self.open.take() {
            Some(batches) => batches,
            None => self.request(section).await?,
        };
        let Some(batch) = batches.try_next().await.map_err(text)? else {
            return match section.rows_left {
                0 => Ok(None),
                rows => Err(format!("a file lacks {rows} rows")),
            };
        };
        section.rows_left = (section.rows_left.checked_sub(batch.num_rows() as u64))
            .ok_or("a file has more rows than were written")?;
        self.open = Some(batches);
        Ok(Some(batch))
    }

    async fn request(&mut self, section: &Section) -> Result<SendableRecordBatchStream, String> {
        let client = match self.clients.entry((section.host.clone(), section.port)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(connect(&section.host, section.port).await?),
        };
        let partition = PartitionId::new(&self.job_id.as_str().into(), STAGE_ID, section.number);
        let layout = match self.is_repartitioned {
            true => ShuffleLayout::Sort,
            false => ShuffleLayout::Passthrough,
        };
        let file = Some(section.file_id);
        let batches = client.fetch_partition(&section.host, &partition, file, layout, false);
        batches.await.map_err(text)
    }
}

async fn connect(host: &str, port: u16) -> Result<BallistaClient, String> {
    // No TLS, one attempt, and gRPC's own window sizes.
    let client = BallistaClient::try_new(host, port, MAX_MESSAGE_BYTES, false, None, 1, 0, 0, 0);
    client.await.or(Err("cannot connect".to_owned()))
}

/// Counts seconds one by one, so that a pause of this process is not blamed on the other.
async fn within<T>(
    seconds: u64,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let mut work = pin!(work);
    for _ in 0..seconds.max(1) {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            return outcome;
        }
    }
    Err(format!("no answer in {seconds} seconds"))
}

fn text(error: impl Display) -> String {
    error.to_string()
}

/// Gives a batch the planned schema, whose metadata the encoding of a plan does not all keep.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast(column, field.data_type()));
    let columns = columns.collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}
