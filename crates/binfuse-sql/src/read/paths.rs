//! Makes a table of a quoted file, folder or glob, and of `CREATE EXTERNAL TABLE`.
//!
//! DataFusion's own version turns every failure, such as a wrong password, into "table not found",
//! takes a folder's format from whichever file it lists first, and has no globs for S3.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::catalog::{
    DynamicFileCatalog, Session, TableProvider, TableProviderFactory, UrlTableFactory,
};
use datafusion::common::{GetExt, Result, internal_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::execution::SessionState;
use datafusion::logical_expr::CreateExternalTable;
use datafusion::prelude::SessionContext;
use object_store::ObjectMeta;

use super::keys::find_name;
use super::location::{Kind, Location, compression_of, expand_home, name_of};
use super::pipes::Pipes;
use super::source::Source;
use super::statement;
use super::table::Files;
use super::text::{OWN_OPTIONS, TextOptions};

/// An option with the positions of the columns that are declared `TIMESTAMPTZ`, between spaces.
/// DataFusion gives them no zone unless the session has one.
pub const ZONED_COLUMNS: &str = "binfuse.zoned_columns";

pub fn read_paths_as_tables(ctx: &SessionContext) {
    let state = ctx.state_weak_ref();
    let paths = Arc::new(Paths {
        state: Box::new(move || Some(state.upgrade()?.read().clone())),
        pipes: Pipes::default(),
    });
    for factory in ctx.state_ref().write().table_factories_mut().values_mut() {
        *factory = paths.clone();
    }
    let catalogs = ctx.state().catalog_list().clone();
    ctx.register_catalog_list(Arc::new(DynamicFileCatalog::new(catalogs, paths)));
}

struct Paths {
    /// The way to the session's state, which in turn holds this.
    state: Box<dyn Fn() -> Option<SessionState> + Send + Sync>,
    pipes: Pipes,
}

impl fmt::Debug for Paths {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Paths")
    }
}

#[async_trait]
impl UrlTableFactory for Paths {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = statement::path_table(name) {
            return Ok(Some(table));
        }
        match self.open(name).await {
            Ok(table) => Ok(Some(statement::keep_path_table(name, table))),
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
            let mut command = command.clone();
            command.options.remove(ZONED_COLUMNS);
            return DefaultTableFactory::new().create(state, &command).await;
        }
        let name = command.locations.join("', '");
        match self.declare(&name, command).await {
            Ok(table) => Ok(Arc::new(table.with_clauses(command))),
            Err(error) => Err(error.context(format!("cannot read '{name}'"))),
        }
    }
}

impl Paths {
    fn state(&self) -> Result<SessionState> {
        (self.state)().ok_or_else(|| internal_datafusion_err!("the session has ended"))
    }

    async fn locate(&self, path: &str, state: &SessionState) -> Result<Location> {
        match self.pipes.read(&expand_home(path)?, state).await? {
            Some(pipe) => Location::of_pipe(pipe),
            None => Location::parse(path),
        }
    }

    async fn open(&self, path: &str) -> Result<Files> {
        let state = &self.state()?;
        let location = self.locate(path, state).await?;
        let kind = match &location.pipe {
            Some(pipe) => Kind::of(path).unwrap_or(Kind {
                format: pipe.format,
                compression: compression_of(path),
            }),
            None => kind_of(&location.list(state).await?)?,
        };
        let mut options = HashMap::new();
        if kind.compression.is_compressed() {
            let compression = kind.compression.get_ext().replace('.', "");
            options.insert("format.compression".to_owned(), compression);
        }
        let format = format_for(kind.format, &options, state)?;
        let text = TextOptions::of(&*format, &options, state)?;
        let kind = location.pipe.is_none().then_some(kind);
        let source = Source::new(path, vec![location], kind, format, text)?;
        Files::infer(source, &[], state).await
    }

    async fn declare(&self, name: &str, command: &CreateExternalTable) -> Result<Files> {
        let state = &self.state()?;
        let format = format_for(&command.file_type, &command.options, state)?;
        let text = TextOptions::of(&*format, &command.options, state)?;
        let mut locations = Vec::new();
        for path in &command.locations {
            locations.push(self.locate(path, state).await?);
        }
        let (columns, keys) = (command.schema.fields(), &command.table_partition_cols);
        let is_folder = |at: &Location| at.glob.is_none() && at.url.is_collection();
        let is_by_ending = columns.is_empty() && locations.iter().all(is_folder);
        let kind = kind_for(&*format).filter(|_| is_by_ending);
        let columns = match command.options.get(ZONED_COLUMNS) {
            Some(positions) if text.is_some() => with_zones(columns, positions),
            _ => columns.clone(),
        };
        let source = Source::new(name, locations, kind, format, text)?;
        if columns.is_empty() {
            return Files::infer(source, keys, state).await;
        }
        let mut key_columns = Vec::new();
        for key in keys {
            let name = find_name(columns.iter().map(|it| it.name().as_str()), key);
            match name.and_then(|name| columns.find(name)) {
                Some((_, column)) => key_columns.push(column.clone()),
                None => return plan_err!("the partition key {key} is not among the columns"),
            }
        }
        let in_files = columns
            .iter()
            .filter(|it| !key_columns.contains(it))
            .cloned();
        let schema = Schema::new(Fields::from_iter(in_files));
        Ok(Files::declared(source, schema.into(), &key_columns))
    }
}

fn format_for(
    name: &str,
    options: &HashMap<String, String>,
    state: &SessionState,
) -> Result<Arc<dyn FileFormat>> {
    let mut options = options.clone();
    options.retain(|key, _| key != ZONED_COLUMNS && !OWN_OPTIONS.contains(&key.as_str()));
    if let Some(key) = options.keys().find(|key| key.starts_with("binfuse.")) {
        return plan_err!(
            "unknown option {key}; a table has {}",
            OWN_OPTIONS.join(", ")
        );
    }
    let factory = state.get_file_format_factory(name);
    (factory.ok_or_else(|| plan_datafusion_err!("unknown format {name}"))?).create(state, &options)
}

fn with_zones(columns: &Fields, positions: &str) -> Fields {
    let is_zoned = |at: usize| positions.split(' ').any(|it| it.parse() == Ok(at));
    let columns = columns
        .iter()
        .enumerate()
        .map(|(at, it)| match it.data_type() {
            &DataType::Timestamp(unit, None) if is_zoned(at) => {
                Field::clone(it).with_data_type(DataType::Timestamp(unit, Some("UTC".into())))
            }
            _ => Field::clone(it),
        });
    columns.collect()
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
