//! A fused program, run on Polars' chunked columns.

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use binfuse::expression::Node;
use binfuse::{Error, Evaluator, Expression, Input, Placement, Result, lists, threads};

use crate::{Column, layout};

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
    expression: Expression,
    sources: Vec<Source>,
    field: Field,
    evaluator: Evaluator,
}

impl Plan {
    pub(crate) fn new(
        expression: Expression,
        sources: Vec<Source>,
        field: Field,
        evaluator: Evaluator,
    ) -> Self {
        Self {
            expression,
            sources,
            field,
            evaluator,
        }
    }

    /// The nodes that Polars computes and passes to [`Plan::run`], and whether each is taken as
    /// one list rather than row by row.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, bool)> {
        self.sources
            .iter()
            .map(|source| (source.node, source.is_whole))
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
        let mut inputs: Vec<Vec<ArrayRef>> = Vec::new();
        for (source, column) in self.sources.iter().zip(columns) {
            let chunks = match (source.is_whole, column.rows()) {
                (true, _) => vec![lists::of(column.copied()?)?],
                (false, 0 | 1) => vec![column.copied()?],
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
        let mut lengths = inputs.iter().map(Chunked::len).filter(|len| *len != 1);
        let rows = lengths.next().unwrap_or(1);
        if let Some(other) = lengths.find(|len| *len != rows) {
            return Err(Error::Invalid(format!(
                "operands have {rows} and {other} rows; they must be equally long"
            )));
        }

        // Each piece lies within one chunk of every input.
        let threads = threads::count_for(rows).min(most_threads).max(1);
        let mut starts: Vec<usize> = (0..threads).map(|thread| rows / threads * thread).collect();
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
