//! Parquet has no unit of seconds, and no dates in milliseconds. Arrow's writer stores those as plain
//! integers, which is what other engines then show.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use datafusion::common::Result;
use datafusion::datasource::file_format::parquet::ParquetSink;
use datafusion::datasource::physical_plan::FileSink;
use datafusion::datasource::sink::DataSink;

/// A writer like this one for types that Parquet has, if it is one of Parquet that has others.
pub fn sink_for(sink: &dyn DataSink) -> Option<Arc<dyn DataSink>> {
    let sink = sink.downcast_ref::<ParquetSink>()?;
    let mut config = sink.config().clone();
    let schema = stored_schema(&config.output_schema);
    (schema != *config.output_schema).then(|| {
        config.output_schema = schema.into();
        Arc::new(ParquetSink::new(config, sink.parquet_options().clone())) as _
    })
}

/// A batch for the writer of [`sink_for`].
pub fn convert(batch: &RecordBatch) -> Result<RecordBatch> {
    let schema = stored_schema(batch.schema_ref());
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(it, field)| cast_with_options(it, field.data_type(), &options));
    let columns = columns.collect::<Result<_, _>>()?;
    Ok(RecordBatch::try_new(schema.into(), columns)?)
}

fn stored_schema(schema: &Schema) -> Schema {
    Schema::new_with_metadata(stored_fields(schema.fields()), schema.metadata().clone())
}

fn stored_fields(fields: &Fields) -> Fields {
    fields.iter().map(stored_field).collect()
}

fn stored_field(field: &FieldRef) -> FieldRef {
    Field::clone(field)
        .with_data_type(stored_type(field.data_type()))
        .into()
}

fn stored_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        List(item) => List(stored_field(item)),
        LargeList(item) => LargeList(stored_field(item)),
        FixedSizeList(item, length) => FixedSizeList(stored_field(item), *length),
        Struct(fields) => Struct(stored_fields(fields)),
        Map(entry, is_sorted) => Map(stored_field(entry), *is_sorted),
        Dictionary(key, value) => Dictionary(key.clone(), stored_type(value).into()),
        other => other.clone(),
    }
}
