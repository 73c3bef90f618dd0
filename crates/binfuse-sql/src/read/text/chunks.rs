//! Cuts a text file into chunks of whole rows.
//!
//! One thread reads a file and finds where a row ends, which takes little more than a copy. All
//! cores then parse the chunks. So rows keep their order and errors know their line, whether the
//! file is compressed, is in S3, or has line breaks within its fields.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::PartitionedFile;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use memchr::memrchr2;
use object_store::{GetResultPayload, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;

use super::csv::Layout;
use super::json::Boundaries;
use super::options::TextOptions;
use super::place::{Malformed, Text, count_lines};
use crate::read::location::shown_name;

pub const CHUNK_BYTES: usize = 1 << 20;

/// Past this, a quote that is never closed is likelier than a row, and would fill the memory.
const MAX_ROW_BYTES: usize = 256 << 20;

/// Whole rows of a file.
pub struct Chunk {
    bytes: Vec<u8>,
    file: Arc<str>,
    first_line: usize,
    /// There is none for JSON.
    pub layout: Option<Arc<Layout>>,
}

impl Chunk {
    pub fn text(&self) -> Result<Text<'_>> {
        Text::new(&self.bytes, &self.file, self.first_line)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// What is needed to read the files of one table.
#[derive(Clone)]
pub struct Opener {
    pub store: Arc<dyn ObjectStore>,
    pub options: Arc<TextOptions>,
    /// The table's columns, if they are known.
    pub names: Arc<[String]>,
}

impl Opener {
    /// A file's chunks. There is at least one.
    pub async fn open(self, file: PartitionedFile) -> Result<BoxStream<'static, Result<Chunk>>> {
        let bytes: Box<dyn Read + Send> = match self.store.get(file.path()).await?.payload {
            GetResultPayload::File(file, _) => Box::new(file),
            GetResultPayload::Stream(pieces) => Box::new(Download {
                pieces: pieces.map_ok(Vec::from).fuse().boxed(),
                piece: Cursor::default(),
            }),
        };
        let start = move || Cutter::start(bytes, shown_name(&file).into(), &self)?.next();
        let (first, cutter) = blocking(start).await?;
        let later = stream::try_unfold(cutter, |cutter| async move {
            match cutter {
                Some(cutter) => blocking(move || cutter.next()).await.map(Some),
                None => Ok(None),
            }
        });
        Ok(stream::iter([Ok(first)]).chain(later).boxed())
    }
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    finished(SpawnedTask::spawn_blocking(job)).await
}

async fn finished<T: 'static>(task: SpawnedTask<Result<T>>) -> Result<T> {
    (task.join_unwind().await).map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}

/// Does a job on each chunk, on all cores, and gives the outcomes in order. `streams` such calls
/// share the cores.
pub fn in_parallel<T: Send + 'static>(
    chunks: BoxStream<'static, Result<Chunk>>,
    streams: usize,
    job: impl Fn(Chunk) -> Result<T> + Send + Sync + 'static,
) -> BoxStream<'static, Result<T>> {
    let job = Arc::new(job);
    let tasks = chunks.map(move |chunk| {
        let job = job.clone();
        finished(SpawnedTask::spawn(async move { job(chunk?) }))
    });
    let cores = Handle::current().metrics().num_workers();
    tasks.buffered((2 * cores / streams.max(1)).max(2)).boxed()
}

enum Syntax {
    Csv(Arc<Layout>),
    Json(Boundaries),
}

/// The rest of a file, from the start of a row.
struct Cutter {
    input: Input,
    line: usize,
    syntax: Syntax,
}

impl Cutter {
    /// Reads past any byte-order mark, title and header.
    fn start(bytes: Box<dyn Read + Send>, file: Arc<str>, opener: &Opener) -> Result<Self> {
        let compression: FileCompressionType = opener.options.compression.parse()?;
        let mut input = Input {
            bytes: compression.convert_read(bytes)?,
            file,
            buffer: Vec::new(),
            has_ended: false,
        };
        input.read(CHUNK_BYTES)?;
        if input.buffer.starts_with("\u{feff}".as_bytes()) {
            input.buffer.drain(..3);
        }
        let (syntax, skipped) = match &opener.options.csv {
            None => (Syntax::Json(Boundaries::of(&input.buffer)), 0),
            Some(csv) => {
                let [one, other] = csv.dialect.line_ends();
                let end = input.read_until(1, |it| memrchr2(one, other, it).map(|at| at + 1))?;
                let head = Text::new(&input.buffer[..end], &input.file, 1)?;
                let layout = Layout::find(&head, csv, &opener.names)?;
                let skipped = layout.rows_start;
                (Syntax::Csv(Arc::new(layout)), skipped)
            }
        };
        let line = 1 + count_lines(&input.buffer[..skipped]);
        input.buffer.drain(..skipped);
        Ok(Self {
            input,
            line,
            syntax,
        })
    }

    /// The next chunk, and what is left unless it was the last.
    fn next(mut self) -> Result<(Chunk, Option<Self>)> {
        let input = &mut self.input;
        input.read(CHUNK_BYTES.saturating_sub(input.buffer.len()))?;
        let end = match &mut self.syntax {
            Syntax::Csv(layout) => {
                input.read_until(self.line, |it| layout.dialect.last_row_end(it))
            }
            Syntax::Json(boundaries) => input.read_until(self.line, |it| boundaries.last(it)),
        }?;
        if let (Syntax::Json(boundaries), true) = (&mut self.syntax, input.has_ended) {
            boundaries.finish(&mut input.buffer, &input.file)?;
        }
        let mut rest = Vec::with_capacity(if input.has_ended { 0 } else { CHUNK_BYTES });
        rest.extend_from_slice(&input.buffer[end..]);
        let mut bytes = std::mem::replace(&mut input.buffer, rest);
        bytes.truncate(end);
        let first_line = self.line;
        self.line += count_lines(&bytes);
        let chunk = Chunk {
            bytes,
            file: input.file.clone(),
            first_line,
            layout: match &self.syntax {
                Syntax::Csv(layout) => Some(layout.clone()),
                Syntax::Json(_) => None,
            },
        };
        Ok((chunk, (!self.input.has_ended).then_some(self)))
    }
}

/// A file, and what has been read of it but not yet cut off.
struct Input {
    bytes: Box<dyn Read + Send>,
    file: Arc<str>,
    buffer: Vec<u8>,
    has_ended: bool,
}

impl Input {
    fn read(&mut self, wanted: usize) -> Result<()> {
        if !self.has_ended {
            self.buffer.reserve_exact(wanted);
            let read = (self.bytes.by_ref().take(wanted as u64)).read_to_end(&mut self.buffer);
            let read =
                read.map_err(|error| Malformed(format!("cannot read {}: {error}", self.file)));
            self.has_ended = read? < wanted;
        }
        Ok(())
    }

    /// Reads until `find` gives an end within the buffer, or the file ends.
    fn read_until(
        &mut self,
        line: usize,
        mut find: impl FnMut(&mut [u8]) -> Option<usize>,
    ) -> Result<usize> {
        while !self.has_ended {
            if let Some(end) = find(&mut self.buffer) {
                return Ok(end);
            }
            if self.buffer.len() > MAX_ROW_BYTES {
                let (file, mib) = (&self.file, MAX_ROW_BYTES >> 20);
                let why = "a quote is not closed";
                let message =
                    format!("the row in line {line} of {file} is over {mib} MiB, or {why}");
                return Err(Malformed(message).into());
            }
            self.read(self.buffer.len())?;
        }
        Ok(self.buffer.len())
    }
}

/// An object in S3, for a thread that may block.
struct Download {
    pieces: BoxStream<'static, object_store::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            match Handle::current().block_on(self.pieces.try_next())? {
                Some(piece) => self.piece = Cursor::new(piece),
                None => break,
            }
        }
        self.piece.read(buffer)
    }
}
