//! Refuses input that DataFusion would quietly read as fewer rows, or wrong ones.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::listing::{ListingTable, ListingTableUrl};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::upload::UNFINISHED;

/// The tables that a plan reads.
pub fn scanned(plan: &LogicalPlan) -> Result<Vec<(TableReference, Arc<dyn TableProvider>)>> {
    let mut tables = Vec::new();
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) => return Ok(TreeNodeRecursion::Jump),
            LogicalPlan::TableScan(scan) => {
                tables.push((scan.table_name.clone(), source_as_provider(&scan.source)?));
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

/// Checks the tables from `CREATE EXTERNAL TABLE`. A quoted path is checked as it is opened.
pub async fn check_inputs(plan: &LogicalPlan, state: &SessionState) -> Result<()> {
    for (_, provider) in scanned(plan)? {
        let Some(table) = provider.downcast_ref::<ListingTable>() else {
            continue;
        };
        let urls = table.table_paths().iter();
        for url in urls.filter(|url| url.get_table_ref().is_some()) {
            let store = state.runtime_env().object_store(url)?;
            let files = url.list_all_files(state, &*store, &table.options().file_extension);
            let files: Vec<_> = files.await?.try_collect().await?;
            let check = async {
                check_files(url, &files, &*store).await?;
                check_headers(&*table.options().format, &files, &store, state).await
            };
            // A table in a new folder is empty until the first INSERT.
            let is_new = files.is_empty()
                && url.get_glob().is_none()
                && (url.get_url().to_file_path())
                    .is_ok_and(|path| url.is_folder() && path.exists());
            if !is_new {
                (check.await).map_err(|error| error.context(format!("cannot read '{url}'")))?;
            }
        }
    }
    Ok(())
}

pub(super) async fn check_files(
    url: &ListingTableUrl,
    files: &[ObjectMeta],
    store: &dyn ObjectStore,
) -> Result<()> {
    let marker = url.prefix().clone().join(UNFINISHED);
    if url.scheme() != "file" && store.head(&marker).await.is_ok() {
        return plan_err!("a COPY is replacing it, or was stopped while it did; run that again");
    }
    let is_truncated = |file: &&ObjectMeta| {
        file.size == 0 && matches!(file.location.extension(), Some("parquet" | "arrow"))
    };
    match files.iter().find(is_truncated) {
        Some(file) => plan_err!("{} is truncated: it has no bytes", file.location),
        None if files.is_empty() => plan_err!("no such files"),
        None => Ok(()),
    }
}

/// CSV columns are read by position, whatever a file's header calls them.
pub(super) async fn check_headers(
    format: &dyn FileFormat,
    files: &[ObjectMeta],
    store: &Arc<dyn ObjectStore>,
    state: &SessionState,
) -> Result<()> {
    let options = state.config_options();
    let Some(csv) = format.downcast_ref::<CsvFormat>() else {
        return Ok(());
    };
    if files.len() < 2 || !csv.has_header().unwrap_or(options.catalog.has_header) {
        return Ok(());
    }
    let reader = &CsvFormat::default()
        .with_options(csv.options().clone())
        .with_schema_infer_max_rec(0);
    let header = |file: ObjectMeta| async move {
        let schema = reader
            .infer_schema(state, store, std::slice::from_ref(&file))
            .await?;
        let names = schema
            .fields()
            .iter()
            .map(|field| field.name().to_lowercase());
        Result::<_>::Ok((file.location, Vec::from_iter(names)))
    };
    let files = Vec::from_iter(files.iter().filter(|file| file.size > 0).cloned());
    let headers = stream::iter(files).map(header);
    let headers = headers.buffered(options.execution.meta_fetch_concurrency.get());
    let headers: Vec<_> = headers.try_collect().await?;
    match headers.windows(2).find(|pair| pair[0].1 != pair[1].1) {
        Some([(one, its), (other, others)]) => {
            plan_err!("{one} has the columns {its:?}, but {other} has {others:?}")
        }
        _ => Ok(()),
    }
}
