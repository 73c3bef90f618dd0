//! What the files that a failed statement read have to do with its error.

use std::error::Error;
use std::sync::Arc;

use datafusion::common::{Column, DataFusionError, Diagnostic, Result, SchemaError, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;

use super::meaning::needs_meaning;
use super::table::Files;
use super::text::{Doubt, Inferred, Malformed, unnamed};
use crate::failure::chain;

/// The message of the diagnostic whose notes are the advice.
const ADVICE: &str = "advice on files";

/// Lines to add to an error that [`run_statement`](super::run_statement) gave.
pub(crate) fn advice(error: &(dyn Error + 'static)) -> Vec<String> {
    let diagnostics = chain(error).filter_map(|error| match error.downcast_ref() {
        Some(DataFusionError::Diagnostic(diagnostic, _)) => Some(diagnostic),
        _ => None,
    });
    let notes = diagnostics
        .filter(|it| it.message == ADVICE)
        .flat_map(|it| &it.notes);
    notes.map(|note| note.message.clone()).collect()
}

/// The tables of files that a statement reads.
#[derive(Clone, Default)]
pub struct Inputs {
    pub tables: Vec<Arc<Files>>,
    /// The statement and its views, in lower case, which tell what columns it uses.
    words: String,
}

impl Inputs {
    pub fn add(&mut self, tables: impl Iterator<Item = Arc<Files>>, view: Option<&LogicalPlan>) {
        for table in tables {
            if !self.tables.iter().any(|known| Arc::ptr_eq(known, &table)) {
                self.tables.push(table);
            }
        }
        if let Some(view) = view.filter(|_| self.inferred().next().is_some()) {
            self.words += &format!("{} ", view.display_indent()).to_lowercase();
        }
    }

    pub fn add_words(&mut self, statement: &Statement) {
        if self.inferred().next().is_some() {
            self.words += &statement.to_string().to_lowercase();
        }
    }

    fn inferred(&self) -> impl Iterator<Item = (&str, &Inferred)> {
        (self.tables.iter()).filter_map(|it| Some((it.source.name.as_str(), it.inferred()?)))
    }

    fn uses(&self, column: &str) -> bool {
        let is_letter = |symbol: char| symbol.is_alphanumeric() || symbol == '_';
        self.words
            .match_indices(&column.to_lowercase())
            .any(|(at, name)| {
                !self.words[..at].ends_with(is_letter)
                    && !self.words[at + name.len()..].starts_with(is_letter)
            })
    }

    pub fn advise(&self, error: DataFusionError) -> DataFusionError {
        let lines = match missing_column(&error) {
            Some(column) => self.on_headers(column),
            None if is_of_reading(&error) => self.binary_files(),
            None => self.on_text_columns(&error),
        };
        if lines.is_empty() {
            return error;
        }
        let mut diagnostic = Diagnostic::new_error(ADVICE, None);
        lines
            .into_iter()
            .for_each(|line| diagnostic.add_note(line, None));
        error.with_diagnostic(diagnostic)
    }

    /// The readers of Parquet and Arrow do not say which file they failed in.
    fn binary_files(&self) -> Vec<String> {
        let binary = self.tables.iter().filter(|it| it.source.text.is_none());
        binary
            .map(|it| format!("reading: {}", it.source.name))
            .collect()
    }

    fn on_headers(&self, column: &Column) -> Vec<String> {
        let advice = self
            .inferred()
            .map(|(name, it)| on_header(name, it, &column.name));
        advice.flatten().collect()
    }

    fn on_text_columns(&self, error: &DataFusionError) -> Vec<String> {
        const MAX_COLUMNS: usize = 3;
        let message = error.find_root().message().to_lowercase();
        if is_malformed(error)
            || !["utf8", "text", "string", "parsing"]
                .iter()
                .any(|it| message.contains(it))
        {
            return Vec::new();
        }
        let mut lines = Vec::new();
        for (_, table) in self.inferred() {
            let used = table.doubts.iter().filter(|(column, _)| self.uses(column));
            lines.extend(used.map(|(column, doubt)| why_text(column, doubt, table)));
        }
        lines.truncate(MAX_COLUMNS);
        lines
    }

    /// A column that is text because it has two meanings would still be cast, with `1.000` as one, or
    /// be compared as text, with `10` below `2,5`.
    pub fn refuse_guesses(&self, plan: &LogicalPlan, state: &SessionState) -> Result<()> {
        for (_, table) in self.inferred() {
            for (column, doubt) in &table.doubts {
                if doubt.obstacle.is_of_spelling()
                    && self.uses(column)
                    && needs_meaning(plan, column, state)?
                {
                    return plan_err!("{}", why_text(column, doubt, table));
                }
            }
        }
        Ok(())
    }
}

fn why_text(column: &str, doubt: &Doubt, table: &Inferred) -> String {
    let (place, cell) = (&doubt.place, &doubt.place.cell);
    let why = doubt.obstacle.explain(cell, table.delimiter.is_some());
    format!("the column {column:?} was kept as written, since {place} has '{cell}', which {why}")
}

/// Why a CSV file may lack a column.
fn on_header(name: &str, table: &Inferred, missing: &str) -> Option<String> {
    let delimiter = char::from(table.delimiter?);
    let is_name = |cell: &str| cell.trim().to_lowercase() == missing.to_lowercase();
    if let Some(place) = table.first_words.iter().find(|it| is_name(&it.cell)) {
        return Some(format!(
            "{place} has {missing:?}; if that is its header, use CREATE EXTERNAL TABLE ... \
             OPTIONS ('binfuse.skip_rows' '{}')",
            place.line - 1
        ));
    }
    let columns = table.schema.fields();
    let is_unsplit = columns.len() == 1 && columns[0].name().to_lowercase().contains(missing);
    if is_unsplit {
        return Some(format!(
            "'{name}' has no {delimiter:?} in its header; give another delimiter with \
             CREATE EXTERNAL TABLE ... OPTIONS ('format.delimiter' ...)"
        ));
    }
    let mut later = columns.iter().enumerate().skip(1);
    (later.all(|(at, column)| *column.name() == unnamed(at)) && !table.first_words.is_empty()).then(
        || {
            format!(
                "the header of '{name}' is {:?}; if that is a title, use CREATE EXTERNAL TABLE ... \
             OPTIONS ('binfuse.skip_rows' '1')",
                columns[0].name()
            )
        },
    )
}

fn missing_column(error: &DataFusionError) -> Option<&Column> {
    match error.find_root() {
        DataFusionError::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, .. } => Some(field),
            _ => None,
        },
        _ => None,
    }
}

fn is_malformed(error: &DataFusionError) -> bool {
    chain(error).any(|cause| cause.is::<Malformed>())
}

/// Whether it may come from decoding a damaged file.
fn is_of_reading(error: &DataFusionError) -> bool {
    use datafusion::arrow::error::ArrowError::{CastError, DivideByZero, ParseError};
    match error.find_root() {
        DataFusionError::ArrowError(error, _) => match &**error {
            ParseError(message) => !message.contains("Error parsing"),
            other => !matches!(other, CastError(_) | DivideByZero),
        },
        DataFusionError::ParquetError(_) | DataFusionError::IoError(_) => true,
        other => other.message().contains("corrupt"),
    }
}

/// Whether types from all rows might mend it, which is worth a pass over the files.
pub fn may_be_about_types(error: &DataFusionError, inputs: &Inputs) -> bool {
    use DataFusionError::*;
    if missing_column(error).is_some() {
        // Only JSON gains columns.
        return inputs
            .inferred()
            .any(|(_, table)| table.delimiter.is_none());
    }
    let is_of_output = matches!(error, Context(context, _) if context.starts_with("cannot write"));
    let is_of_system = matches!(
        error.find_root(),
        SQL(..) | Configuration(_) | IoError(_) | ObjectStore(_) | ResourcesExhausted(_)
    );
    !is_of_output && !is_of_system && !is_malformed(error)
}
