//! Runs an expression over every element of an output array.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Int64Array, LargeListViewArray, StructArray};
use arrow::datatypes::{DataType, Field};
use binfuse::card::{Card, CardInput};
use binfuse::{Device, Error, Evaluator, Expression, Input, Placement, Result, lists, threads};
use pyo3::prelude::*;

use super::Operand;
use super::strided::View;
use crate::raise;

/// Rows whose results are still in the second cache when they are copied out.
const CPU_CHUNK: usize = 1 << 14;
/// Rows that a thread takes at once: whole huge pages, so that two threads do not fault the same one.
const CPU_SHARE: usize = 1 << 18;
/// Less work than this ends sooner than another thread could use the interpreter.
const SHORT: usize = 1 << 12;

/// Where an expression's input comes from.
pub enum Source {
    /// One array, or the fields of a key that is compared field by field.
    Arrays(Vec<View>),
    Scalar(ArrayRef),
    /// Consecutive integers.
    Numbers {
        first: i64,
    },
    /// Row `r` has the list of `len` items that starts at `len * (r / repeats)`.
    Batches {
        items: ArrayRef,
        len: usize,
        repeats: usize,
    },
}

/// One array, or a struct of several.
pub fn key(mut fields: Vec<ArrayRef>) -> ArrayRef {
    if fields.len() == 1 {
        return fields.swap_remove(0);
    }
    let named = (0..).zip(fields).map(|(at, field): (usize, ArrayRef)| {
        (
            Arc::new(Field::new(at.to_string(), field.data_type().clone(), true)),
            field,
        )
    });
    Arc::new(StructArray::from(named.collect::<Vec<_>>()))
}

impl Source {
    /// # Safety
    /// The arrays' memory is on the host and outlives the result, and `rows` is within it.
    unsafe fn read(&self, rows: Range<usize>) -> Result<Input> {
        Ok(match self {
            // SAFETY: as the caller promises.
            Self::Arrays(views) => Input::Column(key(views
                .iter()
                .map(|view| unsafe { view.read(rows.clone()) })
                .collect::<Result<_>>()?)),
            Self::Scalar(value) => Input::Scalar(value.clone()),
            Self::Numbers { first } => Input::Column(Arc::new(Int64Array::from_iter_values(
                first + rows.start as i64..first + rows.end as i64,
            ))),
            Self::Batches {
                items,
                len: len @ 1..=SHORT,
                repeats: 1,
            } => {
                let lists = items.slice(rows.start * len, rows.len() * len);
                Input::Column(Arc::new(FixedSizeListArray::try_new(
                    lists::item_of(items),
                    *len as i32,
                    lists,
                    None,
                )?))
            }
            Self::Batches {
                items,
                len,
                repeats,
            } => {
                let (first, end) = (
                    rows.start / repeats.max(&1),
                    rows.end.div_ceil(*repeats.max(&1)),
                );
                if end == first + 1 {
                    return lists::of(items.slice(first * len, *len)).map(Input::Scalar);
                }
                let mut starts = Vec::with_capacity(rows.len());
                for batch in first..end {
                    starts.resize(
                        rows.end.min((batch + 1) * repeats) - rows.start,
                        (batch * len) as i64,
                    );
                }
                let lengths = vec![*len as i64; rows.len()].into();
                // SAFETY: the rows are within the array, so each has a batch among the items.
                Input::Column(Arc::new(unsafe {
                    LargeListViewArray::new_unchecked(
                        lists::item_of(items),
                        starts.into(),
                        lengths,
                        items.clone(),
                        None,
                    )
                }))
            }
        })
    }

    /// Where a chunk from `start` should end at the latest. Long batches are searched one by one.
    fn limit(&self, start: usize) -> usize {
        match *self {
            Self::Batches { repeats, .. } if repeats >= CPU_CHUNK / 8 => {
                (start + 1).next_multiple_of(repeats)
            }
            _ => usize::MAX,
        }
    }

    pub fn data_type(&self) -> Result<DataType> {
        Ok(match self {
            Self::Arrays(views) if views.len() == 1 => views[0].data_type.clone(),
            Self::Scalar(value) => value.data_type().clone(),
            Self::Numbers { .. } => DataType::Int64,
            // SAFETY: no rows are read.
            _ => unsafe { self.read(0..0) }?.array().data_type().clone(),
        })
    }
}

/// An output, and the order in which its axes are visited.
pub struct Job {
    pub out: Operand,
    order: Vec<usize>,
    device: Device,
}

impl Job {
    /// Follows the output through memory, unless the rows must be `in_c_order`.
    pub fn new(out: &Bound<PyAny>, device: Option<&str>, in_c_order: bool) -> PyResult<Self> {
        let out = Operand::new(out)?;
        let order = out.axis_order(in_c_order);
        Ok(Self {
            device: crate::device(device)?,
            out,
            order,
        })
    }

    /// The operands, which the package has checked can be broadcast to the output, as one input.
    pub fn source(&self, fields: &[Operand]) -> Result<Source> {
        if fields[0].card.is_none() && fields[0].len() == 1 {
            return Ok(Source::Scalar(key(fields
                .iter()
                .map(Operand::copied)
                .collect::<Result<_>>()?)));
        }
        if fields[0].card != self.out.card {
            return Err(Error::Invalid(
                "the arrays are on different devices".to_owned(),
            ));
        }
        Ok(Source::Arrays(
            fields
                .iter()
                .map(|field| field.view(&self.out.shape, &self.order))
                .collect(),
        ))
    }

    /// Fills the output, and `mirror` too. `reads` is how much else the work has to read.
    ///
    /// # Safety
    /// The memory behind the sources and the mirror is in place, and they have the output's shape.
    pub unsafe fn run(
        &self,
        py: Python,
        evaluator: &Evaluator,
        expression: &Expression,
        sources: &[Source],
        mirror: Option<&Operand>,
        reads: usize,
    ) -> PyResult<()> {
        let (rows, out) = (self.out.len(), self.out.view(&self.out.shape, &self.order));
        let (card, mirror, device) = (self.out.card, mirror.map(Operand::flat), self.device);
        let work = || match card {
            _ if rows == 0 => Ok(()),
            // SAFETY: `source` took only arrays on the output's card, and the package had their
            // producers order their work before the default stream.
            Some(number) => unsafe {
                Card::open(number)?.evaluate(
                    evaluator,
                    expression,
                    &on_card(sources)?,
                    &out.on_card(),
                )
            },
            None => {
                let placement = Placement::from(device);
                let threads = threads::count_for(rows);
                let share = CPU_SHARE.min(rows.div_ceil(threads));
                let fill = |start: usize, end: usize| {
                    // SAFETY: the rows are within every array, no other thread has them, and the
                    // package saw to it that the output overlaps no input.
                    unsafe {
                        let inputs = sources
                            .iter()
                            .map(|source| source.read(start..end))
                            .collect::<Result<Vec<_>>>()?;
                        let room = out.room(start..end);
                        let results = evaluator.evaluate_in(
                            expression,
                            &inputs,
                            end - start,
                            &placement,
                            room,
                        )?;
                        mirror
                            .iter()
                            .chain([&out])
                            .for_each(|view| view.write(start, &results[0]));
                    }
                    Ok(())
                };
                let fill_share = |number: usize| {
                    let end = rows.min((number + 1) * share);
                    if placement.wants_large_batches() {
                        return fill(number * share, end);
                    }
                    let mut start = number * share;
                    while start < end {
                        let limits = sources.iter().map(|source| source.limit(start));
                        let limit = limits.fold(end.min(start + CPU_CHUNK), usize::min);
                        fill(start, limit)?;
                        start = limit;
                    }
                    Ok(())
                };
                threads::run(rows.div_ceil(share), threads, fill_share).map(drop)
            }
        };
        if rows + reads < SHORT && card.is_none() && !device.is_gpu() {
            work()
        } else {
            py.detach(work)
        }
        .map_err(raise)
    }
}

fn on_card(sources: &[Source]) -> Result<Vec<CardInput>> {
    let inputs = sources.iter().map(|source| match source {
        Source::Arrays(views) if views.len() == 1 => Ok(CardInput::Column(
            views[0].on_card(),
            views[0].data_type.clone(),
        )),
        Source::Scalar(value) => Ok(CardInput::Scalar(value.clone())),
        Source::Numbers { first: 0 } => Ok(CardInput::RowNumbers),
        _ => Err(Error::Type("a card searches only plain numbers".to_owned())),
    });
    inputs.collect()
}
