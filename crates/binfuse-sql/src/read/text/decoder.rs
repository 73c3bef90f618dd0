//! Makes a batch of a chunk, and checks every cell that it reads.

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::{DataFusionError, Result, exec_err};
use serde::{Deserialize, Serialize};

use super::chunks::Chunk;
use super::convert::{Converter, Misfit, Spelling};
use super::csv::{Cells, Layout};
use super::options::{CsvOptions, TextOptions};
use super::place::Text;
use super::{Basis, json};

/// All that is needed to read a table's files, besides its schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub options: TextOptions,
    pub basis: Basis,
    /// One for each column of CSV.
    pub spellings: Vec<Spelling>,
}

pub struct Decoder {
    reading: Reading,
    schema: SchemaRef,
    pub names: Vec<String>,
    /// The wanted columns, and then those that are only checked.
    read: Vec<usize>,
    pub output: SchemaRef,
}

impl Decoder {
    pub fn new(reading: Reading, schema: SchemaRef, wanted: &[usize]) -> Result<Self> {
        // A plan may do without a column that seems empty, so its late values would go unnoticed.
        let seems_empty = |at: &usize| {
            reading.basis == Basis::Sample
                && schema.field(*at).data_type().is_null()
                && wanted.binary_search(at).is_err()
        };
        let checked = (0..schema.fields().len()).filter(seems_empty);
        Ok(Self {
            read: wanted.iter().copied().chain(checked).collect(),
            names: schema.fields().iter().map(|it| it.name().clone()).collect(),
            output: schema.project(wanted)?.into(),
            reading,
            schema,
        })
    }

    pub fn decode(&self, chunk: &Chunk) -> Result<RecordBatch> {
        let text = chunk.text()?;
        let (rows, mut arrays) = match (&chunk.layout, &self.reading.options.csv) {
            (Some(layout), Some(options)) => self.csv(&text, layout, options)?,
            _ => self.json(&text)?,
        };
        arrays.truncate(self.output.fields().len());
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            self.output.clone(),
            arrays,
            &options,
        )?)
    }

    fn converter(&self, spelling: Spelling) -> Converter {
        Converter {
            spelling,
            is_declared: self.reading.basis == Basis::Declared,
        }
    }

    fn csv(
        &self,
        text: &Text<'_>,
        layout: &Layout,
        options: &CsvOptions,
    ) -> Result<(usize, Vec<ArrayRef>)> {
        let positions = layout.positions(&self.names, self.reading.basis == Basis::Declared)?;
        let positions = Vec::from_iter(self.read.iter().map(|&at| positions[at]));
        let is_text = (self.schema.fields().iter()).all(|field| field.data_type().is_string());
        let cells = Cells::split(text, layout, options, &positions, is_text)?;
        let mut arrays = Vec::new();
        for (&at, column) in self.read.iter().zip(&cells.columns) {
            let (field, converter) = (
                self.schema.field(at),
                self.converter(self.reading.spellings[at]),
            );
            let values = column.iter().map(|cell| cells.value(cell));
            let array = (converter.convert(values, field.data_type())).map_err(|Misfit(row)| {
                misfit(
                    column.get(row).unwrap_or(&text.text),
                    field,
                    &converter,
                    text,
                )
            })?;
            check_nulls(&array, field, column, text)?;
            arrays.push(array);
        }
        Ok((cells.rows, arrays))
    }

    fn json(&self, text: &Text<'_>) -> Result<(usize, Vec<ArrayRef>)> {
        let reader = json::Reader {
            text,
            converter: self.converter(Spelling {
                order: self.reading.options.date_order,
                ..Spelling::PLAIN
            }),
            basis: self.reading.basis,
        };
        reader.columns(self.schema.fields(), &self.read)
    }
}

/// The error for a cell that does not fit its column.
pub fn misfit(
    cell: &str,
    field: &Field,
    converter: &Converter,
    text: &Text<'_>,
) -> DataFusionError {
    let (place, name) = (text.place(cell), field.name());
    let fault = match field.data_type() {
        DataType::Null => "was empty".to_owned(),
        data_type => format!("is {data_type}"),
    };
    let remedy = match converter.is_declared {
        true => converter.remedy(&place.cell, field.data_type()),
        false => Some("a table or view keeps the types that it was made with, so make it again"),
    };
    let remedy = remedy.map(|it| format!("; {it}")).unwrap_or_default();
    let cell = &place.cell;
    let message = format!("{place} has '{cell}' in the column {name:?}, which {fault}{remedy}");
    DataFusionError::External(message.into())
}

pub fn check_nulls(array: &ArrayRef, field: &Field, cells: &[&str], text: &Text<'_>) -> Result<()> {
    let nulls = array.nulls().filter(|_| !field.is_nullable());
    match nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        Some(row) => {
            let (place, name) = (text.place(cells[row]), field.name());
            exec_err!("{place} has no value in the column {name:?}, which is NOT NULL")
        }
        None => Ok(()),
    }
}
