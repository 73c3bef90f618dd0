//! Reads the start of a table's files, or all of them, to learn its columns.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use futures::{StreamExt, TryStreamExt, stream};

use super::Basis;
use super::chunks::{CHUNK_BYTES, Chunk, Opener, in_parallel};
use super::convert::Spelling;
use super::csv::Layout;
use super::decoder::Reading;
use super::evidence::{Evidence, Form};
use super::options::TextOptions;
use super::place::Place;
use super::shape::{self, Columns, Shape};
use super::verdict::{Case, Doubt, has_decimal_commas, has_decimal_points};

/// A sample ends with the chunk that passes this, or with this many files.
const SAMPLE_BYTES: usize = CHUNK_BYTES / 2;
const SAMPLE_FILES: usize = 32;
const FILES_AT_ONCE: usize = 4;

/// A table's columns, and what an error may want to say of them.
#[derive(Debug)]
pub struct Inferred {
    pub schema: SchemaRef,
    pub reading: Reading,
    /// The columns that look like numbers or dates, but are text.
    pub doubts: Vec<(String, Doubt)>,
    /// The first word in each column of CSV, which is its name if the header was missed.
    pub first_words: Vec<Place>,
    /// Of the first CSV file.
    pub delimiter: Option<u8>,
}

/// What one chunk has shown.
enum Findings {
    Csv(Arc<Layout>, Vec<Evidence>),
    Json(Columns),
}

pub struct Survey {
    opener: Opener,
    /// The types of the columns, if they are declared.
    declared: Option<SchemaRef>,
    columns: Columns,
    delimiter: Option<u8>,
    is_complete: bool,
}

impl Survey {
    pub fn new(opener: Opener, declared: Option<SchemaRef>) -> Self {
        let names = opener.names.iter().filter(|_| opener.options.csv.is_some());
        Self {
            columns: names.map(|it| (it.clone(), Shape::default())).collect(),
            opener,
            declared,
            delimiter: None,
            is_complete: false,
        }
    }

    /// Reads all rows, or only enough of them to give each value so far one meaning.
    pub async fn read(mut self, files: &[PartitionedFile], basis: Basis) -> Result<Self> {
        let opener = self.opener.clone();
        let opened = stream::iter(files.to_vec()).map(move |file| opener.clone().open(file));
        let chunks = opened.buffered(FILES_AT_ONCE).try_flatten().boxed();
        let options = self.opener.options.clone();
        let job = move |chunk: Chunk| Ok((chunk.size(), examine(&chunk, &options)?));
        let mut all_findings = match basis {
            Basis::AllRows => in_parallel(chunks, 1, job),
            // No chunk is read ahead, since the first is usually enough.
            _ => chunks.map(move |chunk| job(chunk?)).boxed(),
        };
        let (mut bytes, mut chunks) = (0, 0);
        while let Some((size, findings)) = all_findings.try_next().await? {
            self.add(findings)?;
            (bytes, chunks) = (bytes + size, chunks + 1);
            let is_enough = bytes > SAMPLE_BYTES || chunks > SAMPLE_FILES;
            if basis != Basis::AllRows && is_enough && !self.is_open() {
                return Ok(self);
            }
        }
        self.is_complete = true;
        Ok(self)
    }

    fn add(&mut self, findings: Findings) -> Result<()> {
        let (layout, mut found) = match findings {
            Findings::Json(columns) => return shape::merge(&mut self.columns, columns),
            Findings::Csv(layout, _) if layout.names.is_empty() => return Ok(()),
            Findings::Csv(layout, found) => (layout, found),
        };
        self.delimiter.get_or_insert(layout.dialect.delimiter);
        let names = match self.columns.is_empty() {
            true => layout.names.clone(),
            false => self.columns.keys().cloned().collect(),
        };
        let positions = layout.positions(&names, self.declared.is_some())?;
        let found = positions.iter().map(|&at| std::mem::take(&mut found[at]));
        let later = names.into_iter().zip(found.map(Shape::Scalars));
        shape::merge(&mut self.columns, later.collect())
    }

    fn scalars(&self) -> impl Iterator<Item = &Evidence> {
        self.columns.values().filter_map(|shape| match shape {
            Shape::Scalars(evidence) => Some(evidence),
            _ => None,
        })
    }

    fn case<'a>(&'a self, evidence: &'a Evidence, suspects_thousands: bool) -> Case<'a> {
        Case {
            evidence,
            options: &self.opener.options,
            suspects_thousands,
            may_have_commas: self.delimiter == Some(b';'),
            is_split_at_commas: self.delimiter == Some(b','),
        }
    }

    /// Spreadsheets use semicolons where the comma is the decimal mark.
    fn suggests_decimal_commas(&self) -> bool {
        self.scalars().any(has_decimal_commas)
            || self.delimiter == Some(b';') && !self.scalars().any(has_decimal_points)
    }

    /// Each column that is not nested, with its declared type.
    fn cases(&self) -> impl Iterator<Item = (Case<'_>, Option<&DataType>)> {
        let has_commas = self.suggests_decimal_commas();
        self.scalars().enumerate().map(move |(at, evidence)| {
            let declared = self.declared.as_ref().map(|it| it.field(at).data_type());
            let is_whole = declared.is_some_and(DataType::is_integer);
            (self.case(evidence, has_commas || is_whole), declared)
        })
    }

    fn is_open(&self) -> bool {
        let mut cases = self.cases();
        self.columns.is_empty()
            || cases.any(|(case, declared)| {
                !declared.is_some_and(DataType::is_string) && case.is_open()
            })
    }

    /// How the declared columns are spelled.
    pub fn spellings(&self) -> Vec<Spelling> {
        self.cases().map(|(case, _)| case.spelling()).collect()
    }

    pub fn infer(&self) -> Result<Inferred> {
        if self.columns.is_empty() {
            return plan_err!("it is empty, so its columns are unknown");
        }
        let options = &self.opener.options;
        let mut typing = Typing {
            survey: self,
            has_commas: self.suggests_decimal_commas(),
            spellings: Vec::new(),
            doubts: Vec::new(),
        };
        let fields = typing.fields(&self.columns);
        let words = self.scalars().filter_map(|it| it.first(&[Form::Text]));
        let words = words.filter(|_| options.csv.is_some());
        Ok(Inferred {
            schema: Schema::new(fields).into(),
            reading: Reading {
                options: TextOptions::clone(options),
                basis: if self.is_complete {
                    Basis::AllRows
                } else {
                    Basis::Sample
                },
                spellings: typing.spellings,
            },
            doubts: typing.doubts,
            first_words: words.map(|(_, place)| place.clone()).collect(),
            delimiter: self.delimiter,
        })
    }
}

fn examine(chunk: &Chunk, options: &TextOptions) -> Result<Findings> {
    let text = chunk.text()?;
    Ok(match (&chunk.layout, &options.csv) {
        (Some(layout), Some(csv)) => {
            Findings::Csv(layout.clone(), shape::of_csv(&text, layout, csv)?)
        }
        _ => Findings::Json(shape::of_json(&text)?),
    })
}

/// Gives shapes their types, and gathers what else it learns.
struct Typing<'a> {
    survey: &'a Survey,
    has_commas: bool,
    spellings: Vec<Spelling>,
    doubts: Vec<(String, Doubt)>,
}

impl Typing<'_> {
    fn fields(&mut self, columns: &Columns) -> Fields {
        let fields = columns
            .iter()
            .map(|(name, shape)| Field::new(name, self.data_type(name, shape), true));
        fields.collect()
    }

    fn data_type(&mut self, name: &str, shape: &Shape) -> DataType {
        let evidence = match shape {
            Shape::Object(columns, _) => return DataType::Struct(self.fields(columns)),
            Shape::List(item, _) => return DataType::new_list(self.data_type(name, item), true),
            Shape::Scalars(evidence) => evidence,
        };
        let csv = self.survey.opener.options.csv.as_ref();
        let text = (DataType::Utf8, Spelling::default());
        let (data_type, spelling) = match self.survey.case(evidence, self.has_commas).infer() {
            _ if csv.is_some_and(|csv| csv.is_all_text) => text,
            Ok(inferred) => inferred,
            Err(doubt) => {
                self.doubts.push((name.to_owned(), doubt));
                text
            }
        };
        self.spellings.push(spelling);
        data_type
    }
}
