//! Runs a plan on all the groups of a frame at once.
//!
//! Polars calls a function that reads whole columns once for each group, which for small groups
//! takes thirty times as long as the work. A function of lists it calls only once.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, LargeListArray, LargeListViewArray, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use binfuse::lists::{self, Spans};
use binfuse::{Error, Placement, Result};

use crate::layout::{items, plain};
use crate::plan::common_length;
use crate::{Column, Plan};

/// A column with a list for each group, or one that stands for all.
struct Grouped {
    field: Field,
    values: ArrayRef,
    spans: Spans,
    is_whole: bool,
}

impl Grouped {
    fn new(column: &Column, is_whole: bool) -> Result<Self> {
        // `Plan::run` copies a list that all rows share.
        let lists = if is_whole && column.rows() > 1 {
            column.copied()
        } else {
            column.joined()
        }?;
        let no_list = || Error::Type(format!("expected lists, not {}", lists.data_type()));
        let (values, spans) = lists::parts(&lists).ok_or_else(no_list)?;
        Ok(Self {
            field: items(&column.field, 1).clone(),
            values: values.clone(),
            spans,
            is_whole,
        })
    }

    fn len(&self) -> usize {
        self.spans.starts.len()
    }

    fn span(&self, group: usize) -> std::ops::Range<usize> {
        self.spans.of(if self.len() == 1 { 0 } else { group })
    }

    /// The column for groups of these sizes, laid end to end.
    fn spread(&self, sizes: &[usize]) -> Result<Column> {
        let groups = || (0..sizes.len()).map(|group| (self.span(group), sizes[group]));
        let extent = self.spans.extent(None);
        let is_constant = self.len() == 1 && (self.is_whole || extent.len() == 1);
        let is_end_to_end = || {
            extent.len() == sizes.iter().sum::<usize>()
                && groups().all(|(span, size)| span.len() == size)
        };
        let values = if is_constant || (!self.is_whole && is_end_to_end()) {
            self.values.slice(extent.start, extent.len())
        } else if self.is_whole {
            let (mut starts, mut lengths) = (Vec::new(), Vec::new());
            for (span, size) in groups() {
                starts.extend(repeat_n(span.start as i64, size));
                lengths.extend(repeat_n(span.len() as i64, size));
            }
            let (item, values) = (lists::item_of(&self.values), self.values.clone());
            Arc::new(LargeListViewArray::try_new(
                item,
                starts.into(),
                lengths.into(),
                values,
                None,
            )?)
        } else {
            let positions = groups().flat_map(|(span, size)| span.cycle().take(size));
            let positions = UInt64Array::from_iter_values(positions.map(|at| at as u64));
            take(&self.values, &positions, None)?
        };
        Ok(Column {
            field: self.field.clone(),
            chunks: vec![values],
        })
    }
}

impl Plan {
    /// The type that [`Plan::run_groups`] gives.
    pub fn field_of_groups(&self) -> Field {
        let item = self.field().clone().with_name("item");
        plain(DataType::LargeList(Arc::new(item)))
    }

    /// As [`Plan::run`], but each column and the result hold a list for each group.
    pub fn run_groups(
        &self,
        columns: &[Column],
        placement: &Placement,
        most_threads: usize,
    ) -> Result<ArrayRef> {
        let columns = columns.iter().zip(self.inputs());
        let columns = columns.map(|(column, (_, is_whole))| Grouped::new(column, is_whole));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let by_row = || columns.iter().filter(|column| !column.is_whole);
        let size = |group| common_length(by_row().map(|column| column.span(group).len()));
        let groups = common_length(columns.iter().map(Grouped::len))?;
        let sizes = (0..groups).map(size).collect::<Result<Vec<_>>>()?;

        let spread = columns.iter().map(|column| column.spread(&sizes));
        let chunks = self.run(
            &spread.collect::<Result<Vec<_>>>()?,
            placement,
            most_threads,
        )?;
        let field = self.field().clone();
        let mut values = Column { field, chunks }.joined()?;
        if values.len() == 1 {
            values = binfuse::Input::Scalar(values).to_column(sizes.iter().sum())?;
        }
        let offsets = OffsetBuffer::from_lengths(sizes);
        Ok(Arc::new(LargeListArray::try_new(
            lists::item_of(&values),
            offsets,
            values,
            None,
        )?))
    }
}
