//! Makes `COPY` and `INSERT` all or nothing.
//!
//! DataFusion writes under the final name, finishes files even when the query fails, and adds to a
//! folder on every run. So it is pointed at a staging folder, which is published on success.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    DFSchema, DataFusionError, GetExt, Result, exec_datafusion_err, exec_err,
};
use datafusion::datasource::file_format::file_type_to_format;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::dml::{CopyTo, DmlStatement, WriteOp};
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, collect};
use object_store::ObjectStore;
use object_store::path::PathPart;

use super::replacement::{self, OURS, Replace, WITHOUT_ROWS};
use super::sink::{self, Keys};
use super::staging::{self, Staging};
use super::upload;
use crate::read::keys::HIVE_NULL;
use crate::read::table::Files;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    ReplaceFile,
    ReplaceFolder(Replace),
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
                let replace = Replace::take(&mut copy.options, !copy.partition_by.is_empty())?;
                let change = match is_file {
                    true => Change::ReplaceFile,
                    false => Change::ReplaceFolder(replace),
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
            LogicalPlan::Explain(mut explain) => {
                if let LogicalPlan::Copy(copy) = Arc::make_mut(&mut explain.plan) {
                    Replace::take(&mut copy.options, !copy.partition_by.is_empty())?;
                }
                Ok((LogicalPlan::Explain(explain), None))
            }
            other => Ok((other, None)),
        }
    }

    async fn stage_insert(
        mut insert: DmlStatement,
        state: &SessionState,
    ) -> Result<(LogicalPlan, Option<Self>)> {
        let table = Files::of(source_as_provider(&insert.target)?);
        // DataFusion refuses to insert into a single file.
        let Some(table) = table.filter(|table| table.url().is_collection()) else {
            return Ok((LogicalPlan::Dml(insert), None));
        };
        let mut output = Self::new(table.url().clone(), Change::AddToFolder, state).await?;
        let keys = table.keys.iter().map(|key| key.name().clone());
        output.keys = Keys::new(keys.collect(), None, state);
        let compression = table.source.format.compression_type();
        output.missing_ending = compression.map(|kind| kind.get_ext()).unwrap_or_default();
        insert.target = provider_as_source(Arc::new(table.writer(output.staged_url()?)?));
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
            if let Change::ReplaceFolder(replace) = change {
                replace.check_early(&output.existing_files().await?)?;
            }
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
            "{WITHOUT_ROWS}{}{}",
            format.get_ext(),
            compression.unwrap_or_default()
        );
        let mut url = self.staged_url()?.get_url().clone();
        if let Ok(mut names) = url.path_segments_mut() {
            let folders = keys.names.iter().map(|key| PathPart::from(key.as_str()));
            let folders = folders.map(|key| format!("{}={HIVE_NULL}", key.as_ref()));
            names.pop_if_empty().extend(folders).push(&name);
        }
        let kind = copy.file_type.clone();
        let copy = CopyTo::new(no_rows.into(), url.into(), Vec::new(), kind, options);
        Ok(LogicalPlan::Copy(copy))
    }

    /// The paths of the files that are in the output's folder now.
    async fn existing_files(&self) -> Result<Vec<String>> {
        match self.url.scheme() {
            "file" => Ok(as_paths(staging::published_files_in(
                self.staging.target(),
            )?)),
            _ => upload::objects_in(&*self.store, self.url.prefix()).await,
        }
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
            let plan = Keys::default().guard(state.create_physical_plan(&plan).await?)?;
            collect(plan, state.task_ctx()).await?;
        }
        (self.publish().await).map_err(|error| cannot_write(&self.url, error))?;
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
    async fn publish(&self) -> Result<()> {
        let staged = self.staging.new_output();
        if self.change != Change::ReplaceFile {
            sink::rename_folders(staged, &self.keys.names)?;
            mark_as_ours(staged, &self.missing_ending)?;
        }
        let (store, target) = (&*self.store, self.url.prefix());
        match (self.url.scheme(), self.change) {
            (_, Change::ReplaceFolder(replace)) => self.replace_folder(replace).await,
            ("file", Change::ReplaceFile) => Ok(self.staging.replace_target(&[])?),
            ("file", Change::AddToFolder) => Ok(self.staging.add_to_target()?),
            (_, Change::ReplaceFile) => upload::file(store, staged, target).await,
            (_, Change::AddToFolder) => {
                upload::add(store, staged, &as_paths(staging::files_in(staged)?), target).await
            }
        }
    }

    async fn replace_folder(&self, replace: Replace) -> Result<()> {
        let staged = self.staging.new_output();
        let written = as_paths(staging::files_in(staged)?);
        let outcome = replace.decide(self.existing_files().await?, &written)?;
        if !outcome.kept.is_empty() && written.iter().all(|it| replacement::is_without_rows(it)) {
            return Ok(());
        }
        match self.url.scheme() {
            "file" => Ok(self.staging.replace_target(&outcome.kept)?),
            _ => upload::replace(&*self.store, staged, &written, self.url.prefix(), outcome).await,
        }
    }
}

/// With `/` between their names, on any system.
fn as_paths(files: Vec<PathBuf>) -> Vec<String> {
    let names =
        |file: &PathBuf| Vec::from_iter(file.iter().map(|it| it.to_string_lossy())).join("/");
    files.iter().map(names).collect()
}

fn cannot_write(url: &ListingTableUrl, error: DataFusionError) -> DataFusionError {
    error.context(format!("cannot write '{url}'"))
}

/// The local name for a remote output. It is the same on every run, so that a rerun clears up after
/// one that was killed.
fn stand_in(url: &ListingTableUrl) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    url.as_str().trim_end_matches('/').hash(&mut hasher);
    let cache = dirs::cache_dir().unwrap_or_else(std::env::temp_dir);
    cache.join(format!("binfuse/uploads/{:016x}", hasher.finish()))
}

fn mark_as_ours(folder: &Path, ending: &str) -> Result<()> {
    for file in staging::files_in(folder)? {
        let file = folder.join(file);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        fs::rename(&file, file.with_file_name(format!("{OURS}{name}{ending}")))?;
    }
    Ok(())
}
