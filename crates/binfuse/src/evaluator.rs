//! Arrow in, Arrow out.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use binfuse_plan::expression::Node;

use crate::edges::Cache;
use crate::lower::{Lowering, Reusable};
use crate::types::element;
use crate::{Edges, Error, Expression, Placement, Result, Room, lists};

/// Rows that share their lists are worth a program of their own from about this many.
const SHORTEST_RUN: usize = 128;

/// Batches with and without nulls lower differently, so a few lowerings are kept.
const RECENT_LOWERINGS: usize = 4;

/// The values of one of an expression's inputs.
#[derive(Clone, Debug)]
pub enum Input {
    /// A value for each row.
    Column(ArrayRef),
    /// An array of one value, which stands for every row.
    Scalar(ArrayRef),
}

impl Input {
    /// The array inside.
    pub fn array(&self) -> &ArrayRef {
        let (Self::Column(array) | Self::Scalar(array)) = self;
        array
    }

    /// A value for each of `rows` rows.
    pub fn to_column(&self, rows: usize) -> Result<ArrayRef> {
        match self {
            Self::Scalar(value) if rows != 1 => {
                Ok(take(value, &UInt32Array::from_value(0, rows), None)?)
            }
            _ => Ok(self.array().clone()),
        }
    }

    /// The same kind of input, around another array.
    pub(crate) fn with_array(&self, array: ArrayRef) -> Self {
        match self {
            Self::Column(_) => Self::Column(array),
            Self::Scalar(_) => Self::Scalar(array),
        }
    }
}

/// Evaluates expressions, and keeps their edges checked and indexed from one batch to the next.
///
/// Use one for each expression of a query, from any number of threads.
#[derive(Default)]
pub struct Evaluator {
    pub(crate) cache: Cache,
    pub(crate) assumes_sorted: bool,
    recent: RwLock<Arc<[Arc<Reusable>]>>,
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator").finish_non_exhaustive()
    }
}

impl Evaluator {
    /// One that does not check the order of edges. If they are out of order, its results are
    /// meaningless but in range.
    pub fn assuming_sorted() -> Self {
        Self {
            assumes_sorted: true,
            ..Self::default()
        }
    }

    /// Uses the indexes of these edges, and adds to them, whenever it meets their values.
    pub fn adopt(&self, edges: &Edges) {
        self.cache.adopt(&edges.source);
    }

    /// An array of `rows` values for each output of the expression.
    pub fn evaluate(
        &self,
        expression: &Expression,
        inputs: &[Input],
        rows: usize,
        placement: &Placement,
    ) -> Result<Vec<ArrayRef>> {
        self.evaluate_in(expression, inputs, rows, placement, None)
    }

    /// As [`Evaluator::evaluate`], but the values of the first result may lie in `room`. It stays
    /// untouched until one batch has succeeded, so bad edges leave no trace there.
    pub fn evaluate_in(
        &self,
        expression: &Expression,
        inputs: &[Input],
        rows: usize,
        placement: &Placement,
        room: Option<Room>,
    ) -> Result<Vec<ArrayRef>> {
        placement.device.open()?;
        check_inputs(expression, inputs, rows)?;
        let Some((list_inputs, runs)) = runs_sharing_lists(expression, inputs, rows) else {
            return self.evaluate_batch(expression, inputs, rows, placement, room);
        };
        let evaluate_run = |run: Range<usize>| {
            let sliced = inputs
                .iter()
                .enumerate()
                .map(|(number, input)| match input {
                    Input::Scalar(_) => input.clone(),
                    Input::Column(lists) if list_inputs.contains(&number) => {
                        Input::Scalar(lists.slice(run.start, 1))
                    }
                    Input::Column(values) => Input::Column(values.slice(run.start, run.len())),
                });
            self.evaluate_batch(
                expression,
                &sliced.collect::<Vec<_>>(),
                run.len(),
                placement,
                None,
            )
        };
        let parts = runs
            .into_iter()
            .map(evaluate_run)
            .collect::<Result<Vec<_>>>()?;
        let join = |output: usize| {
            let pieces: Vec<_> = parts.iter().map(|part| part[output].as_ref()).collect();
            Ok(concat(&pieces)?)
        };
        (0..expression.outputs().len()).map(join).collect()
    }

    fn evaluate_batch(
        &self,
        expression: &Expression,
        inputs: &[Input],
        rows: usize,
        placement: &Placement,
        room: Option<Room>,
    ) -> Result<Vec<ArrayRef>> {
        let reusable = self
            .recent
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let suited = reusable
            .iter()
            .find_map(|known| Some((known, known.columns(expression, inputs)?)));
        // Only a fresh lowering can put a fault into words.
        if let Some((known, columns)) = suited
            && let Ok(results) = known.lowered.run(columns, rows, placement, room)?
        {
            return Ok(results);
        }
        let started = self.cache.now();
        let mut lowering = Lowering::new(self, expression, inputs, rows, placement);
        let (lowered, columns) = lowering.finish();
        self.cache.trim(started);
        let results = lowered
            .run(columns, rows, placement, None)?
            .map_err(|fault| lowering.error(fault))?;
        if let Some(newest) = lowering.into_reusable(lowered) {
            let kept = [Arc::new(newest)]
                .into_iter()
                .chain(reusable.iter().cloned())
                .take(RECENT_LOWERINGS);
            *self.recent.write().unwrap_or_else(PoisonError::into_inner) = kept.collect();
        }
        Ok(results)
    }
}

fn check_inputs(expression: &Expression, inputs: &[Input], rows: usize) -> Result<()> {
    for (id, node) in expression.nodes() {
        let Node::Input(number) = *node else { continue };
        let data_type = expression.data_type(id);
        let fits = inputs.get(number).is_some_and(|input| {
            let len = if matches!(input, Input::Scalar(_)) {
                1
            } else {
                rows
            };
            // A list that is only searched or gathered from may come in any layout.
            let given = input.array().data_type();
            let is_list_operand = || {
                element(given).is_some_and(|item| element(data_type) == Some(item))
                    && expression
                        .nodes()
                        .any(|(_, node)| node.lists().contains(&id))
            };
            input.array().len() == len && (given == data_type || is_list_operand())
        });
        if !fits {
            return Err(Error::Type(format!(
                "input {number} must be a scalar or {rows} rows of type {data_type}"
            )));
        }
    }
    Ok(())
}

/// The inputs that hold a list per row, and the runs of rows over which they all stay the same,
/// if those are long. A join gives such runs, when the lists are views.
fn runs_sharing_lists(
    expression: &Expression,
    inputs: &[Input],
    rows: usize,
) -> Option<(Vec<usize>, Vec<Range<usize>>)> {
    let operands = expression.nodes().flat_map(|(_, node)| node.lists());
    let numbers = operands.filter_map(|id| match *expression.node(*id) {
        Node::Input(number) if matches!(inputs[number], Input::Column(_)) => Some(number),
        _ => None,
    });
    let numbers: Vec<usize> = numbers.collect();
    let views = numbers.iter().map(|number| {
        let array = inputs[*number].array();
        let is_view = matches!(
            array.data_type(),
            DataType::ListView(_) | DataType::LargeListView(_)
        );
        Some((array.nulls(), lists::parts(array).filter(|_| is_view)?.1))
    });
    let views: Vec<_> = views
        .collect::<Option<_>>()
        .filter(|_| rows > 0 && !numbers.is_empty())?;
    let changes_at = |row: &usize| {
        views.iter().any(|(nulls, spans)| {
            spans.of(*row) != spans.of(row - 1)
                || nulls.is_some_and(|nulls| nulls.is_null(*row) != nulls.is_null(row - 1))
        })
    };
    let most = rows / SHORTEST_RUN + 2;
    let bounds: Vec<usize> = [0]
        .into_iter()
        .chain((1..rows).filter(changes_at))
        .chain([rows])
        .take(most + 2)
        .collect();
    let runs: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
    (runs.len() <= most).then_some((numbers, runs))
}
