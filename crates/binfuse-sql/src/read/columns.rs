//! Finds the columns of files, and refuses files that would be read as fewer rows or wrong ones.
//!
//! DataFusion takes the types of text from its first 1,000 rows, and then drops or rounds some of
//! the values that do not fit. It reads CSV and Arrow by position, whatever the columns are called.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::slice;
use std::sync::Arc;

use datafusion::arrow::csv::reader::Format;
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use datafusion::arrow::json::reader::{ValueIter, infer_json_schema_from_iterator};
use datafusion::catalog::Session;
use datafusion::common::config::CsvOptions;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::listing::ListingTableUrl;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;

use super::quotes;

const SAMPLE_ROWS: usize = 1000;

pub(super) struct Reader {
    format: Arc<dyn FileFormat>,
    store: Arc<dyn ObjectStore>,
    csv: Option<CsvOptions>,
    files_at_once: usize,
}

impl Reader {
    pub fn new(
        format: Arc<dyn FileFormat>,
        url: &ListingTableUrl,
        state: &dyn Session,
    ) -> Result<Self> {
        let options = state.config_options();
        let mut csv = (format.downcast_ref::<CsvFormat>()).map(|csv| csv.options().clone());
        if let Some(csv) = &mut csv {
            csv.has_header.get_or_insert(options.catalog.has_header);
            if csv.null_regex.is_some() {
                return plan_err!("DataFusion's reader ignores format.null_regex; use nullif");
            }
        }
        Ok(Self {
            format,
            store: state.runtime_env().object_store(url)?,
            csv,
            files_at_once: options.execution.meta_fetch_concurrency.get(),
        })
    }

    fn is_by_position(&self) -> bool {
        self.csv.is_some() || self.format.is::<ArrowFormat>()
    }

    /// The columns that hold the values of all these files.
    pub async fn infer(&self, files: &[ObjectMeta], state: &dyn Session) -> Result<SchemaRef> {
        if !self.is_by_position() && !self.format.is::<JsonFormat>() {
            return self.format.infer_schema(state, &self.store, files).await;
        }
        let of_each = files.iter().map(|file| self.columns(file, None, state));
        let of_each = self.for_files(files, of_each.collect()).await?;
        let mut all = Fields::empty();
        for (file, columns) in files.iter().zip(&of_each) {
            let (its, others) = (names(&of_each[0]), names(columns));
            let (one, other) = (&files[0].location, &file.location);
            if self.is_by_position() && its != others {
                return plan_err!("{one} has the columns {its:?}, but {other} has {others:?}");
            }
            all = merge(&all, columns, self.csv.is_some())
                .map_err(|error| error.context(format!("in {other}")))?;
        }
        match self.format.is::<ArrowFormat>() {
            true => self.format.infer_schema(state, &self.store, files).await,
            false => Ok(Arc::new(Schema::new(all))),
        }
    }

    /// Fails unless each file reads rightly into `table`. `inferred_from` is in order.
    pub async fn check(
        &self,
        files: &[ObjectMeta],
        table: &Schema,
        inferred_from: Option<&[ObjectMeta]>,
        state: &dyn Session,
    ) -> Result<()> {
        let table = table.fields();
        let check = async |file: &ObjectMeta| {
            if let Some(csv) = self.csv.clone() {
                (self.read(file, move |text| quotes::check(text, &csv))).await?;
            }
            let is_known = inferred_from.is_some_and(|known| {
                let found = known.binary_search_by(|other| other.location.cmp(&file.location));
                found.is_ok_and(|at| known[at] == *file)
            });
            if is_known {
                return Ok(());
            }
            self.check_names(file, table, state).await?;
            // Text that does not parse as a declared type is an error, but JSON's 1.7 becomes 1.
            if inferred_from.is_some() || self.format.is::<JsonFormat>() {
                let found = self.columns(file, Some(names(table)), state).await?;
                check_types(table, &found)?;
            }
            Ok(())
        };
        let checks = files.iter().map(check);
        self.for_files(files, checks.collect()).await.map(drop)
    }

    async fn check_names(
        &self,
        file: &ObjectMeta,
        table: &Fields,
        state: &dyn Session,
    ) -> Result<()> {
        let (found, advice) = match &self.csv {
            Some(csv) if csv.has_header == Some(true) => (
                self.csv_columns(file, csv, Some(0)).await?,
                ". If it has no header, set 'format.has_header' 'false'",
            ),
            None if self.is_by_position() => (self.columns(file, None, state).await?, ""),
            _ => return Ok(()),
        };
        let (found, wanted) = (names(&found), names(table));
        let agree = |(at, (found, wanted)): (usize, (&String, &String))| {
            found.to_lowercase() == wanted.to_lowercase() || *found == unnamed(at)
        };
        match found.len() == wanted.len() && found.iter().zip(&wanted).enumerate().all(agree) {
            true => Ok(()),
            false => plan_err!("its columns are {found:?}, but the table's {wanted:?}{advice}"),
        }
    }

    /// Does one job for each file, and names the file that fails.
    async fn for_files<T>(
        &self,
        files: &[ObjectMeta],
        jobs: Vec<impl Future<Output = Result<T>>>,
    ) -> Result<Vec<T>> {
        let mut outcomes = stream::iter(jobs).buffered(self.files_at_once);
        let mut done = Vec::new();
        while let Some(outcome) = outcomes.next().await {
            let file = &files[done.len()].location;
            done.push(outcome.map_err(|error| error.context(format!("in {file}")))?);
        }
        Ok(done)
    }

    /// One file's columns. Of JSON, only `keys` need be looked at.
    async fn columns(
        &self,
        file: &ObjectMeta,
        keys: Option<Vec<String>>,
        state: &dyn Session,
    ) -> Result<Fields> {
        if let Some(csv) = &self.csv {
            let rows = csv.schema_infer_max_rec.unwrap_or(SAMPLE_ROWS);
            let sampled = self.csv_columns(file, csv, Some(rows)).await?;
            // Into other types, a later value fits or is an error.
            let finest = DataType::Timestamp(TimeUnit::Nanosecond, None);
            return match sampled
                .iter()
                .any(|field| loses(field.data_type(), &finest))
            {
                true => self.csv_columns(file, csv, None).await,
                false => Ok(sampled),
            };
        }
        let files = slice::from_ref(file);
        let schema = match self.format.downcast_ref::<JsonFormat>() {
            Some(json) if json.is_newline_delimited() => {
                let infer = move |text| {
                    let rows = ValueIter::new(text, None).map(|mut row| {
                        if let (Some(keys), Ok(Some(row))) =
                            (&keys, row.as_mut().map(|row| row.as_object_mut()))
                        {
                            row.retain(|key, _| keys.contains(key));
                        }
                        row
                    });
                    Ok(infer_json_schema_from_iterator(rows)?)
                };
                Arc::new(self.read(file, infer).await?)
            }
            Some(json) => {
                let json = JsonFormat::default().with_options(json.options().clone());
                let json = json.with_schema_infer_max_rec(usize::MAX);
                json.infer_schema(state, &self.store, files).await?
            }
            None => self.format.infer_schema(state, &self.store, files).await?,
        };
        Ok(schema.fields().clone())
    }

    async fn csv_columns(
        &self,
        file: &ObjectMeta,
        csv: &CsvOptions,
        rows: Option<usize>,
    ) -> Result<Fields> {
        let mut format = Format::default()
            .with_header(csv.has_header == Some(true))
            .with_delimiter(csv.delimiter)
            .with_quote(csv.quote)
            .with_truncated_rows(csv.truncated_rows == Some(true));
        format = csv.escape.into_iter().fold(format, Format::with_escape);
        format = csv.comment.into_iter().fold(format, Format::with_comment);
        format = (csv.terminator.into_iter()).fold(format, Format::with_terminator);
        let infer = move |text| Ok(format.infer_schema(text, rows)?.0);
        let mut columns = Vec::<Field>::new();
        for (at, field) in self.read(file, infer).await?.fields().iter().enumerate() {
            let name = match field.name().as_str() {
                "" => unnamed(at),
                name => name.to_owned(),
            };
            if columns.iter().any(|earlier| *earlier.name() == name) {
                return plan_err!("the header has two columns called {name:?}");
            }
            columns.push(match csv.schema_infer_max_rec {
                Some(0) => Field::new(name, DataType::Utf8, true),
                _ => Field::new(name, field.data_type().clone(), true),
            });
        }
        Ok(columns.into())
    }

    /// Streams a file's text to a function that blocks.
    async fn read<T: Send + 'static>(
        &self,
        file: &ObjectMeta,
        job: impl FnOnce(Box<dyn BufRead>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let compression = self.format.compression_type();
        let compression = compression.unwrap_or(FileCompressionType::UNCOMPRESSED);
        let bytes: Box<dyn Read + Send> = match self.store.get(&file.location).await?.payload {
            GetResultPayload::File(file, _) => Box::new(file),
            GetResultPayload::Stream(chunks) => Box::new(Download {
                chunks: chunks.map_ok(Vec::from).fuse().boxed(),
                chunk: Cursor::default(),
            }),
        };
        // Dropping this, as Ctrl-C does, ends the reading.
        let wanted = Arc::new(());
        let bytes = WhileWanted(bytes, Arc::downgrade(&wanted));
        let job = tokio::task::spawn_blocking(move || {
            let text = compression.convert_read(bytes)?;
            job(Box::new(BufReader::with_capacity(64 << 10, text)))
        });
        job.await.map_err(|error| exec_datafusion_err!("{error}"))?
    }
}

struct WhileWanted(Box<dyn Read + Send>, std::sync::Weak<()>);

impl Read for WhileWanted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.strong_count() {
            0 => Err(io::Error::other("the statement has ended")),
            _ => self.0.read(buffer),
        }
    }
}

struct Download {
    chunks: BoxStream<'static, object_store::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            match Handle::current().block_on(self.chunks.try_next())? {
                Some(chunk) => self.chunk = Cursor::new(chunk),
                None => break,
            }
        }
        self.chunk.read(buffer)
    }
}

fn names(columns: &Fields) -> Vec<String> {
    columns.iter().map(|field| field.name().clone()).collect()
}

fn unnamed(at: usize) -> String {
    format!("column_{}", at + 1)
}

/// The columns of both, in types that hold the values of both. In CSV, text holds anything.
fn merge(earlier: &Fields, later: &Fields, is_csv: bool) -> Result<Fields> {
    let mut all = earlier.to_vec();
    for field in later {
        let Some((at, known)) = earlier.find(field.name()) else {
            all.push(field.clone());
            continue;
        };
        let (name, old, new) = (field.name(), known.data_type(), field.data_type());
        let both = match (old, new) {
            (DataType::Struct(old), DataType::Struct(new)) => {
                DataType::Struct(merge(old, new, is_csv)?)
            }
            (DataType::List(old), DataType::List(new)) if old.name() == new.name() => {
                let items = merge(&[old.clone()].into(), &[new.clone()].into(), is_csv)?;
                DataType::List(items[0].clone())
            }
            _ if old == new || loses(old, new) => new.clone(),
            _ if loses(new, old) => old.clone(),
            _ if is_csv => DataType::Utf8,
            _ => return plan_err!("{name:?} is {new}, but {old} in an earlier file"),
        };
        all[at] = Arc::new(Field::new(name, both, true));
    }
    Ok(all.into())
}

/// Whether values that need the type `found` lose something in a column of the type `column`.
fn loses(column: &DataType, found: &DataType) -> bool {
    use DataType::*;
    match (column, found) {
        (Null, _) => *found != Null,
        // JSON's integers past 2^63 are found as floats.
        (_, Float64) => column.is_integer() && *column != UInt64,
        (Date32, Timestamp(..)) => true,
        (Timestamp(unit, _), Timestamp(finer, _)) => unit < finer,
        (List(column), List(found)) => loses(column.data_type(), found.data_type()),
        (Struct(columns), Struct(found)) => check_types(columns, found).is_err(),
        _ => false,
    }
}

fn check_types(table: &Fields, found: &Fields) -> Result<()> {
    for field in found {
        let (name, needed) = (field.name(), field.data_type());
        if let Some((_, column)) = table.find(name)
            && loses(column.data_type(), needed)
        {
            let column = column.data_type();
            return plan_err!("{name:?} holds {needed} values, but the table's column is {column}");
        }
    }
    Ok(())
}
