//! What lists must satisfy, and what to say when they do not.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt32Type};
use binfuse_plan::exact;
use binfuse_plan::expression::show;
use foldhash::HashMap;

use super::lists::WORTH_REMEMBERING;
use super::{Lists, Recipe, screening};
use crate::types::{contains_float, integer_range};
use crate::{Error, RangeEnd, Result};

/// A demand on a list, or on a first and a second one. Those on a single list get it twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    NoNulls,
    NoNan,
    Ascending,
    Descending,
    /// Every count of the edges fits this type.
    IndexFits(DataType),
    SameLength,
    /// The second has one item more or fewer.
    LabelCount,
    /// The second lists each position of its own once.
    Permutation,
    /// No end in the second is before its start in the first.
    EndsFollowStarts,
    NoOverlap(RangeEnd),
}

/// From the spans of both lists, the position of the first flaw.
trait Finder: Fn(Range<usize>, Range<usize>) -> Option<usize> {
    fn flawed_rows(&self, first: &Lists, second: &Lists, rows: usize) -> BooleanBuffer {
        let mut known = HashMap::default();
        BooleanBuffer::collect_bool(rows, |row| {
            let (a, b) = (first.span(row), second.span(row));
            if a.len() < WORTH_REMEMBERING {
                return self(a, b).is_some();
            }
            *known
                .entry((a.clone(), b.clone()))
                .or_insert_with(|| self(a, b).is_some())
        })
    }
}

impl<F: Fn(Range<usize>, Range<usize>) -> Option<usize>> Finder for F {}

fn finder(
    find: impl Fn(Range<usize>, Range<usize>) -> Option<usize> + 'static,
) -> Result<Option<Box<dyn Finder>>> {
    Ok(Some(Box::new(find)))
}

impl Rule {
    /// `None` where nothing can be wrong.
    fn finder(&self, first: &Lists, second: &Lists) -> Result<Option<Box<dyn Finder>>> {
        let own_type = first.values().data_type();
        match *self {
            Self::NoNulls => match exact::nulls(first.values())? {
                Some(nulls) => finder(move |mut span, _| span.position(|at| nulls.is_null(at))),
                None => Ok(None),
            },
            Self::NoNan if !contains_float(own_type) => Ok(None),
            Self::NoNan => {
                let values = first.ordered_for(own_type)?;
                finder(move |span, _| values.first_nan(span.clone()).map(|at| at - span.start))
            }
            Self::Ascending | Self::Descending => {
                let wrong = if *self == Self::Ascending {
                    Ordering::Greater
                } else {
                    Ordering::Less
                };
                let (rule, values) = (self.clone(), first.ordered_for(own_type)?);
                finder(move |span, _| {
                    if screening::passes_within(&rule, &values, span.clone()) {
                        return None;
                    }
                    values
                        .first_out_of_order(span.clone(), wrong)
                        .map(|at| at + 1 - span.start)
                })
            }
            Self::IndexFits(ref index_type) => {
                let most = integer_range(index_type).map_or(i128::MAX, |(_, most)| most);
                finder(move |span, _| (span.len() as i128 > most).then_some(0))
            }
            Self::SameLength => finder(|a, b| (a.len() != b.len()).then_some(0)),
            Self::LabelCount => finder(|a, b| (a.len().abs_diff(b.len()) != 1).then_some(0)),
            Self::Permutation => {
                // What does not fit becomes null, so no index wraps.
                let order = cast(second.values(), &DataType::UInt32)?
                    .as_primitive::<UInt32Type>()
                    .clone();
                finder(move |_, mut span| {
                    let mut seen = vec![false; span.len()];
                    span.position(|at| {
                        let slot = seen
                            .get_mut(order.value(at) as usize)
                            .filter(|_| order.is_valid(at));
                        slot.is_none_or(|seen| std::mem::replace(seen, true))
                    })
                })
            }
            Self::EndsFollowStarts | Self::NoOverlap(_) => {
                let (starts, ends) = (first.ordered_for(own_type)?, second.ordered_for(own_type)?);
                let (ahead, is_wrong): (usize, fn(Ordering) -> bool) = match self {
                    Self::NoOverlap(RangeEnd::Included) => (1, Ordering::is_ge),
                    Self::NoOverlap(RangeEnd::Excluded) => (1, Ordering::is_gt),
                    _ => (0, Ordering::is_lt),
                };
                finder(move |of_starts, of_ends| {
                    let mut pairs = of_starts.skip(ahead).zip(of_ends);
                    pairs.position(|(start, end)| is_wrong(ends.compare(end, &starts, start)))
                })
            }
        }
    }

    /// Checks lists that all rows share, once for as long as they are kept.
    pub(crate) fn check_shared(&self, first: &Lists, second: &Lists) -> Result<()> {
        if screening::passes(self, first)? {
            return Ok(());
        }
        let find = || Ok(Arc::new(self.flaw(first, second, 0)?));
        match *first
            .source
            .derive(Recipe::Flaw(self.clone()), &second.source, find)?
        {
            Some(position) => Err(self.describe(first, second, 0, position)),
            None => Ok(()),
        }
    }

    /// Those of the `present` rows whose lists break the rule, if any do.
    pub(crate) fn check_rows(
        &self,
        first: &Lists,
        second: &Lists,
        present: &BooleanBuffer,
    ) -> Result<Option<BooleanBuffer>> {
        if screening::passes(self, first)? {
            return Ok(None);
        }
        let Some(find) = self.finder(first, second)? else {
            return Ok(None);
        };
        let flawed = &find.flawed_rows(first, second, present.len()) & present;
        Ok((flawed.count_set_bits() > 0).then_some(flawed))
    }

    /// The error for a row that [`Rule::check_rows`] found.
    pub(crate) fn error(&self, first: &Lists, second: &Lists, row: usize) -> Error {
        match self.flaw(first, second, row) {
            Ok(position) => self.describe(first, second, row, position.unwrap_or(0)),
            Err(error) => error,
        }
    }

    fn flaw(&self, first: &Lists, second: &Lists, row: usize) -> Result<Option<usize>> {
        Ok(self
            .finder(first, second)?
            .and_then(|find| find(first.span(row), second.span(row))))
    }

    fn describe(&self, first: &Lists, second: &Lists, row: usize, at: usize) -> Error {
        let item = |lists: &Lists, at: usize| show(lists.values(), lists.span(row).start + at);
        let (name, other) = (first.name, second.name);
        let (len, other_len) = (first.span(row).len(), second.span(row).len());
        Error::Invalid(match self {
            Self::NoNulls => {
                format!("{name} has a null at position {at} (from 0); filter the nulls out")
            }
            Self::NoNan => {
                format!("{name} has a NaN at position {at} (from 0); filter the NaNs out")
            }
            Self::Ascending | Self::Descending => format!(
                "{name} must be sorted in {} order, but {} at position {at} (from 0) follows {}",
                if *self == Self::Ascending {
                    "ascending"
                } else {
                    "descending"
                },
                item(first, at),
                item(first, at - 1),
            ),
            Self::IndexFits(index_type) => {
                format!("{index_type} is too small an index type for {len} edges; use a wider one")
            }
            Self::SameLength => {
                format!(
                    "{name} has {len} values and {other} has {other_len}; they must be equally long"
                )
            }
            Self::LabelCount => format!(
                "{len} edges take {} labels{}, not {other_len}",
                len + 1,
                (len.checked_sub(1)
                    .map(|inner| format!(", or {inner} without the outer bins")))
                .unwrap_or_default(),
            ),
            Self::Permutation => format!(
                "sorter must hold each of 0 to {} once, but has {} at position {at} (from 0)",
                other_len - 1,
                item(second, at),
            ),
            Self::EndsFollowStarts => format!(
                "the range at position {at} (from 0) starts at {} but ends at {}",
                item(first, at),
                item(second, at),
            ),
            Self::NoOverlap(end) => format!(
                "ranges overlap: the one at position {at} (from 0) ends at {} and the next starts at {}{}",
                item(second, at),
                item(first, at + 1),
                if *end == RangeEnd::Included {
                    "; if ends are excluded, use closed 'left'"
                } else {
                    ""
                },
            ),
        })
    }
}
