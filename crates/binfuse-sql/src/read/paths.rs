//! Makes a table of a quoted file, folder or glob, and of `CREATE EXTERNAL TABLE`.
//!
//! DataFusion's own version turns every failure, such as a wrong password, into "table not found",
//! takes a folder's format from whichever file it lists first, and has no globs for S3.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::catalog::{
    DynamicFileCatalog, Session, TableProvider, TableProviderFactory, UrlTableFactory,
};
use datafusion::common::{GetExt, Result, internal_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::ListingOptions;
use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::execution::SessionState;
use datafusion::logical_expr::CreateExternalTable;
use datafusion::prelude::SessionContext;
use object_store::ObjectMeta;

use super::columns::Reader;
use super::location::{Kind, Location, name_of};
use super::table::{Files, Source};

pub fn read_paths_as_tables(ctx: &SessionContext) {
    let state = ctx.state_weak_ref();
    let paths = Arc::new(Paths(Box::new(move || {
        Some(state.upgrade()?.read().clone())
    })));
    for factory in ctx.state_ref().write().table_factories_mut().values_mut() {
        *factory = paths.clone();
    }
    let catalogs = ctx.state().catalog_list().clone();
    ctx.register_catalog_list(Arc::new(DynamicFileCatalog::new(catalogs, paths)));
}

/// Holds the way to the session's state, which in turn holds this.
struct Paths(Box<dyn Fn() -> Option<SessionState> + Send + Sync>);

impl Paths {
    fn state(&self) -> Result<SessionState> {
        self.0().ok_or_else(|| internal_datafusion_err!("the session has ended"))
    }
}

impl fmt::Debug for Paths {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Paths")
    }
}

#[async_trait]
impl UrlTableFactory for Paths {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match open(name, &self.state()?).await {
            Ok(table) => Ok(Some(Arc::new(table))),
            // A plain word is more likely a table that is misspelt, or about to be created.
            Err(_) if !name.contains(['/', '.', '*']) => Ok(None),
            Err(error) => Err(error.context(format!("cannot read '{name}'"))),
        }
    }
}

#[async_trait]
impl TableProviderFactory for Paths {
    async fn create(
        &self,
        state: &dyn Session,
        command: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        if command.unbounded {
            return DefaultTableFactory::new().create(state, command).await;
        }
        let name = command.locations.join("', '");
        match declare(&name, command, &self.state()?).await {
            Ok(table) => Ok(Arc::new(table.with_clauses(command))),
            Err(error) => Err(error.context(format!("cannot read '{name}'"))),
        }
    }
}

async fn open(path: &str, state: &SessionState) -> Result<Files> {
    let location = Location::parse(path)?;
    let files = location.list(state).await?;
    let kind = kind_of(&files)?;
    let factory = (state.get_file_format_factory(kind.format))
        .ok_or_else(|| internal_datafusion_err!("no reader for {}", kind.format))?;
    let compression = kind.compression.get_ext().replace('.', "");
    let options = (kind.compression.is_compressed())
        .then_some(("format.compression".to_owned(), compression));
    let format = factory.create(state, &options.into_iter().collect())?;
    let files = location.data(files, Some(kind))?;
    let source = Source::new(path, vec![location], Some(kind))?;
    infer(source, ListingOptions::new(format), &[], files, state).await
}

async fn declare(name: &str, command: &CreateExternalTable, state: &SessionState) -> Result<Files> {
    let format = (state.get_file_format_factory(&command.file_type))
        .ok_or_else(|| plan_datafusion_err!("unknown format {}", command.file_type))?
        .create(state, &command.options)?;
    let locations = command.locations.iter().map(|path| Location::parse(path));
    let mut source = Source::new(name, locations.collect::<Result<_>>()?, None)?;
    let options = ListingOptions::new(format).with_file_sort_order(command.order_exprs.clone());
    let (columns, keys) = (command.schema.as_arrow(), &command.table_partition_cols);
    if columns.fields().is_empty() {
        let is_folder = |at: &Location| at.glob.is_none() && at.url.is_collection();
        if source.locations.iter().all(is_folder) {
            source.kind = kind_for(&*options.format);
        }
        let files = source.files(state).await?.concat();
        return infer(source, options, keys, files, state).await;
    }
    let typed = |key: &String| {
        Ok((
            key.clone(),
            columns.field_with_name(key)?.data_type().clone(),
        ))
    };
    let options = options.with_table_partition_cols(keys.iter().map(typed).collect::<Result<_>>()?);
    let in_files = (columns.fields().iter()).filter(|field| !keys.contains(field.name()));
    let schema = Schema::new(Vec::from_iter(in_files.cloned()));
    Files::new(source, options, Arc::new(schema), None)
}

/// A table with the columns of its files, and those of `keys` or else of its folders.
async fn infer(
    source: Source,
    options: ListingOptions,
    keys: &[String],
    files: Vec<ObjectMeta>,
    state: &SessionState,
) -> Result<Files> {
    if files.is_empty() {
        return plan_err!("it is empty, so its columns are unknown");
    }
    let location = &source.locations[0];
    let reader = Reader::new(options.format.clone(), &location.url, state)?;
    let schema = reader.infer(&files, state).await?;
    let mut keys = Vec::from_iter(keys.iter().map(String::as_str));
    if keys.is_empty() && location.glob.is_none() {
        let of_files = files.iter().map(|file| location.keys(file));
        keys = of_files.max_by_key(Vec::len).unwrap_or_default();
    }
    // Polars keeps the keys in the files as well, where they have their types.
    let is_in_files = |key: &&str| schema.column_with_name(key).is_some();
    while keys.pop_if(|key| is_in_files(key)).is_some() {}
    if let Some(key) = keys.iter().copied().find(is_in_files) {
        return plan_err!("{key} names both folders and a column; read the files with a glob");
    }
    let text = DataType::Dictionary(DataType::UInt16.into(), DataType::Utf8.into());
    let keys = keys.into_iter().map(|key| (key.to_owned(), text.clone()));
    let options = options.with_table_partition_cols(keys.collect());
    Files::new(source, options, schema, Some(files))
}

fn kind_for(format: &dyn FileFormat) -> Option<Kind> {
    Some(Kind {
        compression: (format.compression_type()).unwrap_or(FileCompressionType::UNCOMPRESSED),
        ..Kind::of(&format!(".{}", format.get_ext()))?
    })
}

/// The one known kind among the files.
fn kind_of(files: &[ObjectMeta]) -> Result<Kind> {
    let mut kinds = files.iter().map(name_of).filter_map(Kind::of);
    match kinds
        .next()
        .map(|one| (one, kinds.find(|&kind| kind != one)))
    {
        Some((only, None)) => Ok(only),
        Some((one, Some(other))) => {
            let (one, other) = (one.ending(), other.ending());
            plan_err!("it has both {one} and {other} files; choose with a glob such as *{one}")
        }
        None if files.is_empty() => plan_err!("no such files"),
        None => plan_err!(
            "no name ends in .parquet, .csv, .json or .arrow; \
             give the format with CREATE EXTERNAL TABLE ... STORED AS"
        ),
    }
}
