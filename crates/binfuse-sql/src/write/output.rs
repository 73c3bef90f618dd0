//! Makes `COPY` and `INSERT` all or nothing.
//!
//! DataFusion writes under the final name, finishes files even when the query fails, and adds to a
//! folder on every run. So it is pointed at a staging folder, which is published on success.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    DFSchema, DataFusionError, GetExt, Result, exec_datafusion_err, exec_err,
};
use datafusion::datasource::file_format::file_type_to_format;
use datafusion::datasource::listing::{ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::{CopyTo, DmlStatement, WriteOp};
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, collect};
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore};

use super::null_keys::{self, HIVE_NULL, Keys};
use super::staging::{self, Staging};
use super::upload::{self, UNFINISHED};
use crate::read::table::Files;

/// Starts the name of each file that is written into a folder, so that a later run knows which
/// files it may replace.
const OURS: &str = "part-binfuse-";

/// Notes that other programs leave, and that go with the files they describe.
const DISPOSABLE: [&str; 3] = ["_SUCCESS", ".DS_Store", UNFINISHED];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    ReplaceFile,
    ReplaceFolder,
    AddToFolder,
}

/// Files on their way to a final name. Dropping this discards them.
pub struct Output {
    url: ListingTableUrl,
    store: Arc<dyn ObjectStore>,
    change: Change,
    staging: Staging,
    keys: Keys,
    /// The ending for compression, where DataFusion leaves it out.
    missing_ending: String,
    /// Writes a file with only the columns, for a folder that gets no rows.
    if_empty: Option<LogicalPlan>,
}

impl Output {
    /// Redirects the plan's write, if it has one.
    pub async fn stage(
        plan: LogicalPlan,
        state: &SessionState,
    ) -> Result<(LogicalPlan, Option<Self>)> {
        match plan {
            LogicalPlan::Copy(mut copy) => {
                let url = ListingTableUrl::parse(&copy.output_url)?;
                let is_file = copy.partition_by.is_empty()
                    && !url.is_collection()
                    && url.file_extension().is_some();
                let change = match is_file {
                    true => Change::ReplaceFile,
                    false => Change::ReplaceFolder,
                };
                let mut output = Self::new(url, change, state).await?;
                let kept = copy.options.get("execution.keep_partition_by_columns");
                output.keys = Keys::new(copy.partition_by.clone(), kept, state);
                if !is_file {
                    output.if_empty = Some(output.without_rows(&copy, state)?);
                }
                copy.output_url = output.staged_url()?.to_string();
                (copy.options).insert("single_file_output".to_owned(), is_file.to_string());
                Ok((LogicalPlan::Copy(copy), Some(output)))
            }
            LogicalPlan::Dml(insert) if matches!(insert.op, WriteOp::Insert(_)) => {
                Self::stage_insert(insert, state).await
            }
            // EXPLAIN ANALYZE runs what it explains.
            LogicalPlan::Analyze(analyze) => {
                let inner = LogicalPlan::clone(&analyze.input);
                let (inner, output) = Box::pin(Self::stage(inner, state)).await?;
                let plan = LogicalPlan::Analyze(analyze);
                let plan = plan.map_children(|_| Ok(Transformed::yes(inner.clone())))?;
                Ok((plan.data, output))
            }
            other => Ok((other, None)),
        }
    }

    async fn stage_insert(
        mut insert: DmlStatement,
        state: &SessionState,
    ) -> Result<(LogicalPlan, Option<Self>)> {
        let provider = source_as_provider(&insert.target)?;
        let table = provider.downcast_ref::<Files>().map(|files| &files.table);
        // DataFusion refuses to insert into a single file.
        let Some(table) = table.filter(|table| table.table_paths()[0].is_collection()) else {
            return Ok((LogicalPlan::Dml(insert), None));
        };
        let mut output =
            Self::new(table.table_paths()[0].clone(), Change::AddToFolder, state).await?;
        let keys = table.options().table_partition_cols.iter();
        output.keys = Keys::new(keys.map(|(key, _)| key.clone()).collect(), None, state);
        let compression = table.options().format.compression_type();
        output.missing_ending = compression.map(|kind| kind.get_ext()).unwrap_or_default();
        let schema = table.schema();
        let in_files = schema.fields().len() - table.options().table_partition_cols.len();
        let staged = ListingTableConfig::new(output.staged_url()?)
            .with_listing_options(table.options().clone())
            .with_schema(Arc::new(schema.project(&Vec::from_iter(0..in_files))?));
        insert.target = provider_as_source(Arc::new(ListingTable::try_new(staged)?));
        Ok((LogicalPlan::Dml(insert), Some(output)))
    }

    async fn new(url: ListingTableUrl, change: Change, state: &SessionState) -> Result<Self> {
        let output = async {
            if url.get_glob().is_some() {
                return exec_err!("the name of an output cannot hold *, ? or [");
            }
            let staging = match (url.scheme(), url.get_url().to_file_path()) {
                ("file", Ok(target)) => Staging::open(&target, change != Change::ReplaceFile)?,
                _ => Staging::open(&stand_in(&url), change != Change::ReplaceFile)?,
            };
            let output = Self {
                url: url.clone(),
                store: state.runtime_env().object_store(&url)?,
                change,
                staging,
                keys: Keys::default(),
                missing_ending: String::new(),
                if_empty: None,
            };
            // Refuse before the work is done.
            output.replaced_files().await?;
            Ok(output)
        };
        output.await.map_err(|error| cannot_write(&url, error))
    }

    fn staged_url(&self) -> Result<ListingTableUrl> {
        let path = self.staging.new_output();
        let url = match self.change {
            Change::ReplaceFile => url::Url::from_file_path(path),
            _ => url::Url::from_directory_path(path),
        };
        let url = url.map_err(|()| exec_datafusion_err!("cannot write {}", path.display()))?;
        ListingTableUrl::try_new(url, None)
    }

    fn without_rows(&self, copy: &CopyTo, state: &SessionState) -> Result<LogicalPlan> {
        let (keys, columns) = (&self.keys, copy.input.schema().iter());
        let columns = columns
            .filter(|(_, field)| keys.are_kept_in_files || !keys.names.contains(field.name()))
            .map(|(table, field)| (table.cloned(), field.clone()));
        let no_rows = LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema: DFSchema::new_with_metadata(columns.collect(), Default::default())?.into(),
        });
        let mut options = copy.options.clone();
        options.remove("single_file_output");
        let format = file_type_to_format(&copy.file_type)?.create(state, &options)?;
        let compression = format.compression_type().map(|kind| kind.get_ext());
        let name = format!(
            "empty.{}{}",
            format.get_ext(),
            compression.unwrap_or_default()
        );
        let mut url = self.staged_url()?.get_url().clone();
        if let Ok(mut names) = url.path_segments_mut() {
            let folders = keys.names.iter().map(|key| format!("{key}={HIVE_NULL}"));
            names.pop_if_empty().extend(folders).push(&name);
        }
        let kind = copy.file_type.clone();
        let copy = CopyTo::new(no_rows.into(), url.into(), Vec::new(), kind, options);
        Ok(LogicalPlan::Copy(copy))
    }

    /// What publishing will delete from S3. It fails if that, or the same on disk, would include
    /// anything but the output of an earlier run.
    async fn replaced_files(&self) -> Result<Vec<ObjectMeta>> {
        if self.change != Change::ReplaceFolder {
            return Ok(Vec::new());
        }
        if self.url.scheme() == "file" {
            for file in staging::published_files_in(self.staging.target())? {
                let names = file.iter().map(|name| name.to_string_lossy());
                check_replaceable(&names.collect::<Vec<_>>().join("/"))?;
            }
            return Ok(Vec::new());
        }
        let files: Vec<_> = self
            .store
            .list(Some(self.url.prefix()))
            .try_collect()
            .await?;
        // Some programs mark a folder with an empty object.
        for file in files.iter().filter(|file| file.size > 0) {
            let names = self.url.strip_prefix(&file.location).into_iter().flatten();
            check_replaceable(&names.collect::<Vec<_>>().join("/"))?;
        }
        Ok(files)
    }

    /// Runs the plan that [`Self::stage`] gave, and publishes its files.
    pub async fn write(
        mut self,
        plan: Arc<dyn ExecutionPlan>,
        state: &SessionState,
    ) -> Result<Vec<RecordBatch>> {
        let count = collect(self.keys.guard(plan)?, state.task_ctx()).await;
        let count = count.map_err(|error| self.explain(error))?;
        if let Some(plan) = self.if_empty.take()
            && staging::files_in(self.staging.new_output())?.is_empty()
        {
            collect(state.create_physical_plan(&plan).await?, state.task_ctx()).await?;
        }
        self.publish().await?;
        Ok(count)
    }

    /// DataFusion drops the system's error if it cannot finish a text file, and blames itself.
    fn explain(&self, error: DataFusionError) -> DataFusionError {
        match error.find_root() {
            DataFusionError::Internal(message) if message.contains("finalizing writes") => {
                let why = "the end of a file was refused: the disk is full, or the file too large";
                cannot_write(&self.url, exec_datafusion_err!("{why}"))
            }
            _ => error,
        }
    }

    /// Gives the files their final names.
    async fn publish(self) -> Result<()> {
        let outcome = async {
            let (replaced, staged) = (self.replaced_files().await?, self.staging.new_output());
            if self.change != Change::ReplaceFile {
                null_keys::rename_folders(staged)?;
                mark_as_ours(staged, &self.missing_ending)?;
            }
            let (store, target) = (&*self.store, self.url.prefix());
            match (self.url.scheme(), self.change) {
                ("file", Change::AddToFolder) => Ok(self.staging.add_to_target()?),
                ("file", _) => Ok(self.staging.replace_target()?),
                (_, Change::ReplaceFile) => upload::file(store, staged, target).await,
                (_, Change::AddToFolder) => upload::add(store, staged, target).await,
                (_, Change::ReplaceFolder) => {
                    upload::replace(store, staged, target, replaced).await
                }
            }
        };
        outcome
            .await
            .map_err(|error| cannot_write(&self.url, error))
    }
}

fn cannot_write(url: &ListingTableUrl, error: DataFusionError) -> DataFusionError {
    error.context(format!("cannot write '{url}'"))
}

/// The local name for a remote output. It is the same on every run, so that a rerun clears up after
/// one that was killed.
fn stand_in(url: &ListingTableUrl) -> std::path::PathBuf {
    let mut hasher = DefaultHasher::new();
    url.as_str().trim_end_matches('/').hash(&mut hasher);
    let cache = dirs::cache_dir().unwrap_or_else(std::env::temp_dir);
    cache.join(format!("binfuse/uploads/{:016x}", hasher.finish()))
}

fn check_replaceable(path: &str) -> Result<()> {
    let mut names = path.rsplit('/');
    let file = names.next().unwrap_or_default();
    let is_partition = |folder: &str| folder.contains('=');
    match (file.starts_with(OURS) || DISPOSABLE.contains(&file)) && names.all(is_partition) {
        true => Ok(()),
        false => exec_err!(
            "COPY replaces a whole folder, and this one holds {path}, which is not from an \
             earlier COPY to it; move that away, or choose another folder"
        ),
    }
}

fn mark_as_ours(folder: &Path, ending: &str) -> Result<()> {
    for file in staging::files_in(folder)? {
        let file = folder.join(file);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        fs::rename(&file, file.with_file_name(format!("{OURS}{name}{ending}")))?;
    }
    Ok(())
}
