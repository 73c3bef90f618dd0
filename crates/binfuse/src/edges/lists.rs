//! A list operand: one list for all rows, or one for each.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, UInt32Type};
use binfuse_plan::exact::Ordered;
use foldhash::HashMap;

use super::{Cache, Recipe, Source};
use crate::{Error, Input, Result, lists};

const MAX_ITEMS: usize = i32::MAX as usize;

/// From this length, remembering what was done with a list is cheaper than doing it again.
pub(super) const WORTH_REMEMBERING: usize = 32;

/// Where each row's list lies in the source. Null rows are empty.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub starts: ScalarBuffer<u32>,
    pub lengths: ScalarBuffer<u32>,
    pub nulls: Option<NullBuffer>,
}

#[derive(Clone, Debug)]
pub(crate) struct Lists {
    /// What error messages call it.
    pub name: &'static str,
    pub source: Arc<Source>,
    /// `None` when all rows share the whole source.
    pub rows: Option<Rows>,
}

pub(super) fn check_size(name: &str, items: usize) -> Result<()> {
    if items <= MAX_ITEMS {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name} has {items} values, and the limit is 2^31 - 1"
    )))
}

impl Lists {
    /// `None` if the list is null on every row.
    pub(crate) fn new(name: &'static str, input: &Input, cache: &Cache) -> Result<Option<Self>> {
        let array = input.array();
        if let Input::Scalar(_) = input {
            return lists::row(array, 0)
                .map(|items| Self::shared(name, items, cache))
                .transpose();
        }
        let Some((values, spans)) = lists::parts(array) else {
            return Ok(None);
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let sizes = spans.starts.iter().zip(&spans.ends);
        let mut lengths: Vec<_> = sizes.map(|(start, end)| (end - start) as u32).collect();
        if let Some(nulls) = nulls {
            let absent = !nulls.inner();
            absent.set_indices().for_each(|row| lengths[row] = 0);
        }
        // A slice of a long column still holds the items of all of it.
        let Range { start: first, end } = spans.extent(nulls);
        check_size(name, end - first)?;
        let within = |start: &i64| ((start - first as i64) as u32).min((end - first) as u32);
        let rows = Rows {
            starts: spans.starts.iter().map(within).collect(),
            lengths: lengths.into(),
            nulls: nulls.cloned(),
        };
        Ok(Some(Self {
            name,
            source: Source::new(values.slice(first, end - first)),
            rows: Some(rows),
        }))
    }

    pub(crate) fn shared(name: &'static str, items: ArrayRef, cache: &Cache) -> Result<Self> {
        check_size(name, items.len())?;
        Ok(Self {
            name,
            source: cache.source(items),
            rows: None,
        })
    }

    /// The items of all rows.
    pub(crate) fn values(&self) -> &ArrayRef {
        &self.source.values
    }

    #[inline]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        match &self.rows {
            Some(rows) => {
                rows.starts[row] as usize..(rows.starts[row] + rows.lengths[row]) as usize
            }
            None => 0..self.values().len(),
        }
    }

    pub(crate) fn nulls(&self) -> Option<&NullBuffer> {
        self.rows.as_ref()?.nulls.as_ref()
    }

    /// The result of a recipe on the items of all rows.
    pub(crate) fn derive<T: Any + Send + Sync>(
        &self,
        recipe: Recipe,
        build: impl FnOnce(&ArrayRef) -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        self.source
            .derive(recipe, &self.source, || build(self.values()))
    }

    /// The items, ready to be compared with values of `target`.
    pub(crate) fn ordered_for(&self, target: &DataType) -> Result<Arc<Ordered>> {
        self.derive(Recipe::Ordered(target.clone()), |values| {
            Ok(Arc::new(Ordered::in_type(values, target)?))
        })
    }

    /// Lists of the same shape, with each item replaced.
    pub(crate) fn map(
        &self,
        recipe: Recipe,
        replace: impl FnOnce(&ArrayRef) -> Result<ArrayRef>,
    ) -> Result<Self> {
        Ok(Self {
            source: self.derive(recipe, |values| replace(values).map(Source::new))?,
            ..self.clone()
        })
    }

    /// Each list back to front.
    pub(crate) fn reversed(&self) -> Result<Self> {
        let total = self.values().len() as u32;
        let mut reversed = self.map(Recipe::Reversed, |values| {
            Ok(take(
                values,
                &UInt32Array::from_iter_values((0..total).rev()),
                None,
            )?)
        })?;
        if let Some(rows) = &mut reversed.rows {
            rows.starts = rows
                .starts
                .iter()
                .zip(&rows.lengths)
                .map(|(start, len)| total - start - len)
                .collect();
        }
        Ok(reversed)
    }

    /// Each list in the order of its sorter, or empty on the rows that are not `usable`. On the
    /// others, the sorter is a permutation.
    pub(crate) fn permuted(&self, sorter: &Self, usable: Option<&BooleanBuffer>) -> Result<Self> {
        let rows_taken = |count: usize| -> Result<(Arc<Source>, Rows)> {
            let order = cast(sorter.values(), &DataType::UInt32)?;
            let order = order.as_primitive::<UInt32Type>().values();
            let (mut picks, mut starts, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
            // Views may repeat a long list on many rows.
            let mut copied = HashMap::default();
            for row in 0..count {
                let is_usable = usable.is_none_or(|usable| usable.value(row));
                let (first, span) = (self.span(row).start as u32, sorter.span(row));
                let order = if is_usable { &order[span.clone()] } else { &[] };
                let mut start = picks.len();
                if order.len() >= WORTH_REMEMBERING {
                    start = *copied.entry((first, span)).or_insert(start);
                }
                if start == picks.len() {
                    check_size(self.name, start + order.len())?;
                    picks.extend(order.iter().map(|position| first + position));
                }
                starts.push(start as u32);
                lengths.push(order.len() as u32);
            }
            let rows = Rows {
                starts: starts.into(),
                lengths: lengths.into(),
                nulls: None,
            };
            Ok((
                Source::new(take(self.values(), &UInt32Array::from(picks), None)?),
                rows,
            ))
        };
        let (source, rows) = match usable {
            Some(usable) => rows_taken(usable.len()).map(|(source, rows)| (source, Some(rows)))?,
            None => (
                self.source
                    .derive(Recipe::Permuted, &sorter.source, || Ok(rows_taken(1)?.0))?,
                None,
            ),
        };
        Ok(Self {
            name: "edges[sorter]",
            source,
            rows,
        })
    }
}
