//! Parquet and Arrow, whose files have their own names and types.
//!
//! DataFusion reads Arrow by position. In Parquet it gives null for a column in another letter case,
//! and cuts 1.9 down to a declared integer. So files that differ from the table in those ways are
//! scanned as they are, and then renamed and cast with a check.

use std::collections::HashSet;
use std::slice;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Column, DFSchema, Result, plan_err};
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::functions::string::expr_fn::concat;
use datafusion::logical_expr::{Expr, cast, lit, when};
use datafusion::parquet::file::metadata::ParquetMetaData;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion_datasource::compute_all_files_statistics;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;

use super::keys::find_name;
use super::location::shown_name;
use super::scan::Scan;
use super::source::Source;
use super::statement;
use crate::compat::missing_bounds;

type Plan = Arc<dyn ExecutionPlan>;

/// The columns of all these files.
pub async fn infer(
    source: &Source,
    files: &[PartitionedFile],
    state: &dyn Session,
) -> Result<SchemaRef> {
    if source.format.is::<ArrowFormat>() {
        let schemas = schemas(source, files, state).await?;
        for (file, schema) in files.iter().zip(&schemas) {
            check_positions(file, schema.fields(), schemas[0].fields())?;
        }
        let schemas = schemas.into_iter().map(Arc::unwrap_or_clone);
        return Ok(Schema::try_merge(schemas)?.into());
    }
    let files = Vec::from_iter(files.iter().map(|file| file.object_meta.clone()));
    let store = source.store(state)?;
    let schema = source.format.infer_schema(state, &store, &files).await?;
    // A column that one file requires may be missing in another.
    let fields = schema
        .fields()
        .iter()
        .map(|field| Field::clone(field).with_nullable(field.is_nullable() || files.len() > 1));
    Ok(Schema::new_with_metadata(Vec::from_iter(fields), schema.metadata().clone()).into())
}

/// Does one job for each file, some at a time.
fn in_order<'a, T: Send + 'a>(
    jobs: Vec<BoxFuture<'a, Result<T>>>,
    state: &dyn Session,
) -> stream::BoxStream<'a, Result<T>> {
    let at_once = state.config_options().execution.meta_fetch_concurrency;
    stream::iter(jobs).buffered(at_once.get()).boxed()
}

async fn schemas(
    source: &Source,
    files: &[PartitionedFile],
    state: &dyn Session,
) -> Result<Vec<SchemaRef>> {
    let store = &source.store(state)?;
    let jobs = files.iter().map(|file| {
        let schema = (source.format).infer_schema(state, store, slice::from_ref(&file.object_meta));
        schema
            .map(|it| it.map_err(|error| error.context(format!("in {}", shown_name(file)))))
            .boxed()
    });
    in_order(jobs.collect(), state).try_collect().await
}

fn check_positions(file: &PartitionedFile, found: &Fields, table: &Fields) -> Result<()> {
    let [found, table] = [found, table].map(|it| Vec::from_iter(it.iter().map(|it| it.name())));
    let agree = |(one, other): (&&String, &&String)| one.to_lowercase() == other.to_lowercase();
    if found.len() == table.len() && found.iter().zip(&table).all(agree) {
        return Ok(());
    }
    plan_err!(
        "{} has the columns {found:?}, but the table {table:?}",
        shown_name(file)
    )
}

pub async fn plan(scan: &Scan<'_>, files: Vec<PartitionedFile>) -> Result<Plan> {
    let (source, columns) = (&scan.table.source, scan.table.file_schema());
    if statement::has_opened(scan.table) {
        return read_as(scan, columns.clone(), files).await;
    }
    let mut groups = IndexMap::<Fields, Vec<PartitionedFile>>::new();
    for (schema, file) in schemas(source, &files, scan.state).await?.iter().zip(files) {
        let mut fields = columns.fields().clone();
        match source.format.is::<ArrowFormat>() {
            true => check_positions(&file, schema.fields(), &fields)?,
            false => fields = as_in_file(&fields, schema.fields()),
        }
        groups.entry(fields).or_default().push(file);
    }
    let mut plans = Vec::new();
    for (fields, files) in groups {
        plans.push(match fields == *columns.fields() {
            true => read_as(scan, columns.clone(), files).await?,
            false => {
                let schema = Schema::new_with_metadata(fields, columns.metadata().clone());
                conform(scan, read_as(scan, schema.into(), files).await?)?
            }
        });
    }
    UnionExec::try_new(plans)
}

/// The table's columns, with a file's names, and with its types where a cast could change a value.
fn as_in_file(table: &Fields, in_file: &Fields) -> Fields {
    if table == in_file {
        return table.clone();
    }
    let unclaimed = in_file.iter().filter(|it| table.find(it.name()).is_none());
    let unclaimed = Vec::from_iter(unclaimed.map(|it| it.name().as_str()));
    let adapt = |column: &FieldRef| {
        let name = find_name(unclaimed.iter().copied(), column.name());
        let Some((_, found)) = in_file.find(column.name()).or_else(|| in_file.find(name?)) else {
            return Field::clone(column);
        };
        let data_type = read_type(found.data_type(), column.data_type());
        Field::clone(column)
            .with_name(found.name())
            .with_data_type(data_type.clone())
    };
    table.iter().map(adapt).collect()
}

/// The stored type, if a cast to the wanted one would cut values short.
fn read_type<'a>(stored: &'a DataType, wanted: &'a DataType) -> &'a DataType {
    let may_cut = match (stored, wanted) {
        (DataType::Timestamp(unit, _), DataType::Timestamp(coarser, _)) => coarser < unit,
        (DataType::Timestamp(..), DataType::Date32 | DataType::Date64) => true,
        _ if !stored.is_numeric() || stored == wanted => false,
        (_, DataType::Boolean) => true,
        _ => !stored.is_integer() && (wanted.is_integer() || wanted.is_decimal()),
    };
    if may_cut { stored } else { wanted }
}

/// Gives a scan's columns the names and types of the table.
fn conform(scan: &Scan<'_>, plan: Plan) -> Result<Plan> {
    let wanted = scan.table.schema().project(&scan.projection)?;
    let found = DFSchema::try_from(plan.schema())?;
    let mut columns = Vec::new();
    for (stored, wanted) in found.fields().iter().zip(wanted.fields()) {
        let mut value = Expr::Column(Column::new_unqualified(stored.name()));
        if stored.data_type() != wanted.data_type() {
            value = cast_exactly(value, stored, wanted, &scan.table.source.name)?;
        }
        let value = scan.state.create_physical_expr(value, &found)?;
        columns.push((value, wanted.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}

/// A value that the cast changes becomes a sentence, whose own cast fails and so quotes it. Only
/// DataFusion's expressions are used, which a cluster can carry.
fn cast_exactly(value: Expr, stored: &Field, wanted: &Field, table: &str) -> Result<Expr> {
    let converted = cast(value.clone(), wanted.data_type().clone());
    let is_changed = cast(converted.clone(), stored.data_type().clone()).not_eq(value.clone());
    let fault = format!(
        " in the column {:?} of {table}, which would be changed",
        stored.name()
    );
    let sentence = concat(vec![cast(value, DataType::Utf8), lit(fault)]);
    when(is_changed, cast(sentence, wanted.data_type().clone())).otherwise(converted)
}

async fn read_as(scan: &Scan<'_>, schema: SchemaRef, files: Vec<PartitionedFile>) -> Result<Plan> {
    let (table, state) = (scan.table, scan.state);
    let collects = state.config().collect_statistics();
    let files = match collects {
        true => with_statistics(scan, &schema, files).await?,
        false => files,
    };
    let order = match table.order.is_empty() || schema != *table.file_schema() {
        true => Vec::from_iter(common_order(&files)),
        false => scan.declared_order()?,
    };
    let schema = scan.with_keys(schema);
    let all_columns = schema.table_schema().clone();
    let (groups, statistics) =
        compute_all_files_statistics(scan.groups(files), all_columns, collects, false)?;
    let config = scan.config(table.source.format.file_source(schema), groups)?;
    let config = config
        .with_statistics(statistics)
        .with_output_ordering(order);
    (table
        .source
        .format
        .create_physical_plan(state, config.build()))
    .await
}

/// It leaves out the files past the scan's limit.
async fn with_statistics(
    scan: &Scan<'_>,
    schema: &SchemaRef,
    files: Vec<PartitionedFile>,
) -> Result<Vec<PartitionedFile>> {
    let (source, state) = (&scan.table.source, scan.state);
    let store = &source.store(state)?;
    let jobs = files.into_iter().map(|file| {
        let job = async move {
            let (format, meta) = (&source.format, &file.object_meta);
            let found = format.infer_stats_and_ordering(state, store, schema.clone(), meta);
            let mut found = found.await?;
            if format.is::<ParquetFormat>() {
                // The statistics have just put it into the cache.
                let cache = state.runtime_env().cache_manager.get_file_metadata_cache();
                let footer =
                    DFParquetMetadata::new(store, meta).with_file_metadata_cache(Some(cache));
                let footer = footer.fetch_metadata().await?;
                check_unique_names(&file, &footer)?;
                missing_bounds::forget(&mut found.statistics, schema, &footer);
            }
            Ok((file.with_statistics(found.statistics.into())).with_ordering(found.ordering))
        };
        job.boxed()
    });
    let (mut outcomes, mut files, mut rows) = (in_order(jobs.collect(), state), Vec::new(), 0);
    while scan.limit.is_none_or(|limit| rows <= limit)
        && let Some(file) = outcomes.try_next().await?
    {
        if let Some(Precision::Exact(more)) = file.statistics.as_ref().map(|it| it.num_rows) {
            rows += more;
        }
        files.push(file);
    }
    Ok(files)
}

/// DataFusion would read only the first of two such columns.
fn check_unique_names(file: &PartitionedFile, footer: &ParquetMetaData) -> Result<()> {
    let mut seen = HashSet::new();
    let mut columns = footer.file_metadata().schema().get_fields().iter();
    match columns.find(|column| !seen.insert(column.name())) {
        Some(column) => plan_err!(
            "{} has two columns named {:?}",
            shown_name(file),
            column.name()
        ),
        None => Ok(()),
    }
}

/// The order that every file says it has.
fn common_order(files: &[PartitionedFile]) -> Option<LexOrdering> {
    let first = files.first()?.ordering.clone()?;
    (files
        .iter()
        .all(|file| file.ordering.as_ref() == Some(&first)))
    .then_some(first)
}
