//! Makes a quoted file, folder or glob a table.
//!
//! DataFusion's own version turns every failure, such as a wrong password, into "table not found",
//! takes a folder's format from whichever file it lists first, and has no globs for S3.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::common::{Result, internal_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::execution::SessionState;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use object_store::{ObjectMeta, ObjectStore};

use super::checks::{check_files, check_headers};

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub fn read_paths_as_tables(ctx: &SessionContext) {
    let state = ctx.state_weak_ref();
    let paths = Paths(Box::new(move || Some(state.upgrade()?.read().clone())));
    let catalogs = ctx.state().catalog_list().clone();
    ctx.register_catalog_list(Arc::new(DynamicFileCatalog::new(catalogs, Arc::new(paths))));
}

/// Holds the way to the session's state, which in turn holds this.
struct Paths(Box<dyn Fn() -> Option<SessionState> + Send + Sync>);

impl fmt::Debug for Paths {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Paths")
    }
}

#[async_trait]
impl UrlTableFactory for Paths {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let state = self.0().ok_or_else(|| internal_datafusion_err!("the session has ended"))?;
        match open(name, &state).await {
            Ok(table) => Ok(Some(Arc::new(table))),
            // A plain word is more likely a table that is misspelt, or about to be created.
            Err(_) if !name.contains(['/', '.', '*']) => Ok(None),
            Err(error) => Err(error.context(format!("cannot read '{name}'"))),
        }
    }
}

async fn open(path: &str, state: &SessionState) -> Result<ListingTable> {
    let (place, pattern) = match path.find(WILDCARDS) {
        Some(wildcard) => path.split_at(path[..wildcard].rfind('/').map_or(0, |slash| slash + 1)),
        None => (path, ""),
    };
    let url = ListingTableUrl::parse(if place.is_empty() { "./" } else { place })?;
    let store = state.runtime_env().object_store(&url)?;
    let mut files: Vec<_> = match pattern {
        "" => (url.list_all_files(state, &*store, "").await?.try_collect()).await?,
        _ => matching(&url, pattern, &*store).await?,
    };
    files.sort_by(|a, b| a.location.cmp(&b.location));
    check_files(&url, &files, &*store).await?;

    let (ending, format) = format_of(&files, state)?;
    files.retain(|file| file.location.as_ref().ends_with(&ending) && file.size > 0);
    if files.is_empty() {
        return plan_err!("it is empty, so its columns are unknown");
    }
    check_headers(&*format, &files, &store, state).await?;
    let schema = format.infer_schema(state, &store, &files).await?;
    let options = ListingOptions::new(format).with_file_extension(ending);
    let config = match pattern {
        "" => {
            let config = ListingTableConfig::new(url).with_listing_options(options);
            config.infer_partitions_from_path(state).await?
        }
        _ => {
            let urls = files.iter().map(|file| url_of(file, &url));
            ListingTableConfig::new_with_multi_paths(urls.collect::<Result<_>>()?)
                .with_listing_options(options)
        }
    };
    ListingTable::try_new(config.with_schema(schema))
}

/// As in a shell, `*` stays within one name and skips hidden ones, and `**` crosses folders.
async fn matching(
    folder: &ListingTableUrl,
    pattern: &str,
    store: &dyn ObjectStore,
) -> Result<Vec<ObjectMeta>> {
    let prefix = Some(folder.prefix());
    let mut files = match pattern.contains('/') || pattern == "**" {
        true => store.list(prefix).try_collect().await?,
        false => store.list_with_delimiter(prefix).await?.objects,
    };
    let pattern = Pattern::new(pattern).map_err(|error| plan_datafusion_err!("{error}"))?;
    let options = MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    files.retain(|file| {
        let names = folder.strip_prefix(&file.location).into_iter().flatten();
        pattern.matches_with(&names.collect::<Vec<_>>().join("/"), options)
    });
    Ok(files)
}

fn url_of(file: &ObjectMeta, beside: &ListingTableUrl) -> Result<ListingTableUrl> {
    let mut url = beside.get_url().clone();
    if let Ok(mut names) = url.path_segments_mut() {
        names.clear().extend(file.location.parts());
    }
    ListingTableUrl::try_new(url, None)
}

/// The one known ending among the files, such as `.csv.gz`, and its format.
fn format_of(files: &[ObjectMeta], state: &SessionState) -> Result<(String, Arc<dyn FileFormat>)> {
    let mut endings = BTreeSet::new();
    for name in files.iter().filter_map(|file| file.location.filename()) {
        // Other programs leave notes such as `_metadata.json` beside the data.
        if files.len() == 1 || !name.starts_with(['.', '_']) {
            endings.insert(ListingTableConfig::infer_file_extension_and_compression_type(name)?);
        }
    }
    let mut known = Vec::new();
    for (extension, compression) in endings {
        if let Some(factory) = state.get_file_format_factory(&extension) {
            let ending =
                (compression.iter()).fold(format!(".{extension}"), |to, end| to + "." + end);
            let options = compression.map(|kind| ("format.compression".to_owned(), kind));
            known.push((
                ending,
                factory.create(state, &options.into_iter().collect())?,
            ));
        }
    }
    match &known[..] {
        [only] => Ok(only.clone()),
        [] => plan_err!(
            "no name ends in .parquet, .csv, .json or .arrow; \
             give the format with CREATE EXTERNAL TABLE ... STORED AS"
        ),
        [(one, _), (other, _), ..] => {
            plan_err!("it has both {one} and {other} files; choose with a glob such as *{one}")
        }
    }
}
