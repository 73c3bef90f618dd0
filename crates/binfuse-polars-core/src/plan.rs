//! A fused program, run on Polars' chunked columns.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt64Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{cast, filter, take};
use arrow::datatypes::{DataType, Field};
use binfuse::expression::Node;
use binfuse::{Error, Evaluator, Expression, Input, Placement, Result, Storage, lists, threads};

use crate::guard::Test;
use crate::{Column, layout};

/// Wide values and lists per row take several passes, so they go in pieces that stay in the cache.
const WIDE_PIECE: usize = 1 << 16;

/// Where one of the program's inputs comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Source {
    pub node: usize,
    /// Whether the whole column is one list.
    pub is_whole: bool,
    /// The Enum whose codes replace its text.
    pub encoding: Option<Field>,
}

impl Source {
    /// Whether all rows share this column as their list. Among groups, each row has a view instead.
    fn is_one_list(&self, column: &Column) -> bool {
        self.is_whole && !matches!(column.chunks[0].data_type(), DataType::LargeListView(_))
    }

    pub(crate) fn new(node: usize) -> Self {
        Self {
            node,
            is_whole: false,
            encoding: None,
        }
    }
}

/// A program with the state that it keeps between calls.
#[derive(Debug)]
pub struct Plan {
    pub(crate) expression: Expression,
    pub(crate) sources: Vec<Source>,
    pub(crate) field: Field,
    pub(crate) evaluator: Evaluator,
    pub(crate) can_fail: bool,
    /// It runs only on the rows that pass these.
    pub(crate) guard: Vec<Test>,
    /// The name of each call's function, and the Enum in whose order it searches.
    pub(crate) enums: Vec<(&'static str, Option<Field>)>,
}

impl Plan {
    /// The nodes that Polars computes and passes to [`Plan::run`], and whether each is taken as
    /// one list rather than row by row.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, bool)> {
        self.sources
            .iter()
            .map(|source| (source.node, source.is_whole))
            .chain(self.guard.iter().map(|test| (test.condition, false)))
    }

    /// Whether it fails on some rows and not on others, so that it must stay behind any filter.
    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// The type of the result.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// Makes the plan give an Enum's codes, and returns its categories. Polars would otherwise
    /// look up every category again for every chunk.
    pub fn take_categories(&mut self) -> Option<Vec<String>> {
        let categories = layout::categories(&self.field)?
            .into_iter()
            .map(str::to_owned)
            .collect();
        self.field = layout::plain(layout::program_type(&self.field));
        Some(categories)
    }

    /// The program, with its inputs called `$1`, `$2` and so on.
    pub fn describe(&self) -> String {
        self.expression.describe(
            &(1..=self.sources.len())
                .map(|number| format!("${number}"))
                .collect::<Vec<_>>(),
        )
    }

    /// The chunks of the result. A column of one row stands for every row, so if all are such,
    /// the result is too.
    pub fn run(
        &self,
        columns: &[Column],
        placement: &Placement,
        most_threads: usize,
    ) -> Result<Vec<ArrayRef>> {
        let run = |columns: &[Column]| {
            self.run_all(columns, placement, most_threads)
                .map_err(|error| self.with_names(error))
        };
        if self.guard.is_empty() {
            return run(columns);
        }
        let (columns, conditions) = columns.split_at(self.sources.len());
        let by_row = columns.iter().zip(&self.sources);
        let by_row =
            by_row.filter_map(|(column, source)| (!source.is_one_list(column)).then_some(column));
        let rows = common_length(
            by_row
                .chain(&conditions[..self.guard.len()])
                .map(Column::rows),
        )?;
        let mut chosen = BooleanBuffer::new_set(rows);
        for (test, condition) in self.guard.iter().zip(conditions) {
            let holds = true_rows(condition, rows)?;
            chosen = &chosen & &if test.holds { holds } else { !&holds };
        }
        match chosen.count_set_bits() {
            count if count == rows => return run(columns),
            0 => {
                placement.device.open()?;
                return Ok(vec![new_null_array(
                    &layout::program_type(&self.field),
                    rows,
                )]);
            }
            _ => {}
        }

        let mask = BooleanArray::from(chosen.clone());
        let mut kept = columns.to_vec();
        for (column, source) in kept.iter_mut().zip(&self.sources) {
            if !source.is_one_list(column) && column.rows() == rows {
                column.chunks = vec![filter(&column.joined()?, &mask)?];
            }
        }
        let found = Column {
            field: self.field.clone(),
            chunks: run(&kept)?,
        }
        .joined()?;
        let (mut next, last) = (0, found.len() as u64 - 1);
        let positions = chosen.iter().map(|is_chosen| {
            let position = last.min(next);
            next += u64::from(is_chosen);
            position
        });
        let positions = UInt64Array::new(positions.collect(), Some(NullBuffer::new(chosen)));
        Ok(vec![take(&found, &positions, None)?])
    }

    /// An error names only its function, so it keeps an Enum's codes if calls of that one differ.
    fn with_names(&self, error: Error) -> Error {
        let text = error.to_string();
        let mut suspects = self.enums.iter().filter(|(name, _)| text.starts_with(name));
        match suspects.next() {
            Some(first @ (_, Some(edges))) if suspects.all(|other| other == first) => {
                layout::with_names(error, edges)
            }
            _ => error,
        }
    }

    fn run_all(
        &self,
        columns: &[Column],
        placement: &Placement,
        most_threads: usize,
    ) -> Result<Vec<ArrayRef>> {
        let mut inputs: Vec<Vec<ArrayRef>> = Vec::new();
        for (source, column) in self.sources.iter().zip(columns) {
            let chunks = match (source.is_one_list(column), column.rows()) {
                (true, _) => vec![lists::of(column.copied()?)?],
                (false, 0 | 1) => vec![column.copied()?],
                // A launch on a GPU costs more than joining small chunks does.
                (false, rows)
                    if placement.wants_large_batches()
                        && column.chunks[0].data_type().is_primitive()
                        && rows / column.chunks.len() < Placement::GPU_BATCH_ROWS / 4 =>
                {
                    vec![column.joined()?]
                }
                _ => column.chunks.clone(),
            };
            inputs.push(match &source.encoding {
                Some(enumeration) => chunks
                    .iter()
                    .map(|text| layout::encode(text, enumeration))
                    .collect::<Result<_>>()?,
                None => chunks,
            });
        }
        // Polars' schema can name a wider float than it then computes.
        for (id, node) in self.expression.nodes() {
            if let (Node::Input(number), wanted @ DataType::Float64) =
                (node, self.expression.data_type(id))
            {
                for chunk in inputs[*number]
                    .iter_mut()
                    .filter(|chunk| chunk.data_type() != wanted)
                {
                    *chunk = cast(chunk, wanted)?;
                }
            }
        }
        let inputs: Vec<_> = inputs.into_iter().map(Chunked::new).collect();
        let rows = common_length(inputs.iter().map(Chunked::len))?;

        // Each piece lies within one chunk of every input.
        let threads = threads::count_for(rows).min(most_threads).max(1);
        let mut pieces = threads;
        if inputs.iter().any(Chunked::is_wide) {
            pieces = rows.div_ceil(WIDE_PIECE).max(1).next_multiple_of(threads);
        }
        let mut starts: Vec<usize> = (0..pieces).map(|piece| rows * piece / pieces).collect();
        let chunked = inputs.iter().filter(|input| input.len() > 1);
        starts.extend(
            chunked
                .flat_map(|input| &input.ends)
                .filter(|end| **end < rows),
        );
        starts.sort_unstable();
        starts.dedup();
        threads::run(starts.len(), threads, |piece| {
            let (start, end) = (
                starts[piece],
                starts.get(piece + 1).copied().unwrap_or(rows),
            );
            let pieces: Vec<_> = inputs
                .iter()
                .map(|input| input.piece(start, end - start))
                .collect();
            Ok(self
                .evaluator
                .evaluate(&self.expression, &pieces, end - start, placement)?
                .swap_remove(0))
        })
    }
}

/// The rows of some columns, among which one of a single row stands for any number.
pub(crate) fn common_length(lengths: impl Iterator<Item = usize>) -> Result<usize> {
    let mut lengths = lengths.filter(|len| *len != 1);
    let rows = lengths.next().unwrap_or(1);
    match lengths.find(|len| *len != rows) {
        Some(other) => Err(Error::Invalid(format!(
            "operands have {rows} and {other} rows; they must be equally long"
        ))),
        None => Ok(rows),
    }
}

/// The rows on which a condition is neither false nor null.
fn true_rows(condition: &Column, rows: usize) -> Result<BooleanBuffer> {
    let flags = cast(&condition.joined()?, &DataType::Boolean)?;
    let values = flags.as_boolean().values();
    let holds = flags
        .nulls()
        .map_or_else(|| values.clone(), |nulls| values & nulls.inner());
    Ok(match holds.len() {
        1 => BooleanBuffer::collect_bool(rows, |_| holds.value(0)),
        _ => holds,
    })
}

struct Chunked {
    chunks: Vec<ArrayRef>,
    /// The row after each chunk.
    ends: Vec<usize>,
}

impl Chunked {
    fn new(chunks: Vec<ArrayRef>) -> Self {
        let ends = chunks.iter().scan(0, |end, chunk| {
            *end += chunk.len();
            Some(*end)
        });
        Self {
            ends: ends.collect(),
            chunks,
        }
    }

    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn is_wide(&self) -> bool {
        self.len() > 1 && Storage::of(self.chunks[0].data_type()).is_none()
    }

    fn piece(&self, start: usize, len: usize) -> Input {
        match self.len() {
            0 => Input::Column(self.chunks[0].clone()),
            1 => Input::Scalar(self.chunks[0].clone()),
            _ => {
                let at = self.ends.partition_point(|end| *end <= start);
                let chunk = &self.chunks[at];
                Input::Column(chunk.slice(start + chunk.len() - self.ends[at], len))
            }
        }
    }
}
