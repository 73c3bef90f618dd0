//! The accumulators of exact sums.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::sum;
use datafusion::arrow::datatypes::{ArrowNativeType, ArrowNativeTypeOp, DataType, UInt64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::NullState;

use super::total::{Summand, Total, narrow, overflow, read, total_type};

/// One sum or mean, of a table or a frame.
#[derive(Debug)]
pub(super) struct Single<T: Summand> {
    result: DataType,
    is_mean: bool,
    total: Total<T>,
    count: u64,
}

impl<T: Summand> Single<T> {
    pub(super) fn new(result: DataType, is_mean: bool) -> Self {
        Self {
            result,
            is_mean,
            total: Total::<T>::ZERO,
            count: 0,
        }
    }

    fn add(&mut self, more: Option<Total<T>>) -> Result<()> {
        let total = more.and_then(|more| self.total.add_checked(more).ok());
        self.total = total.ok_or_else(|| overflow(&self.result))?;
        Ok(())
    }
}

fn present(values: &dyn Array) -> u64 {
    (values.len() - values.null_count()) as u64
}

impl<T: Summand> Accumulator for Single<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count += present(&values[0]);
        self.add(T::total(&read(&values[0])?))
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count -= present(&values[0]);
        self.add(T::total(&read(&values[0])?).and_then(|total| total.neg_checked().ok()))
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let total = (self.count > 0).then_some(self.total);
        let total = ScalarValue::new_primitive::<T::Wide>(total, &total_type(&self.result))?;
        Ok([total]
            .into_iter()
            .chain(self.is_mean.then(|| self.count.into()))
            .collect())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.count += match states.get(1) {
            Some(counts) => sum(counts.as_primitive::<UInt64Type>()).unwrap_or(0),
            None => present(&states[0]),
        };
        self.add(T::Wide::total(states[0].as_primitive()))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let divisor = if self.is_mean { self.count } else { 1 };
        let value = (self.count > 0).then(|| {
            self.total
                .div_wrapping(Total::<T>::usize_as(divisor as usize))
        });
        ScalarValue::try_from_array(
            &narrow(PrimitiveArray::<T::Wide>::from_iter([value]), &self.result)?,
            0,
        )
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// A sum for each group.
pub(super) struct Grouped<T: Summand> {
    result: DataType,
    totals: Vec<Total<T>>,
    seen: NullState,
}

impl<T: Summand> Grouped<T> {
    pub(super) fn new(result: DataType) -> Self {
        Self {
            result,
            totals: Vec::new(),
            seen: NullState::new(),
        }
    }

    fn add<S: Summand<Wide = T::Wide>>(
        &mut self,
        values: &PrimitiveArray<S>,
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.totals.resize(group_count, Total::<T>::ZERO);
        let (totals, mut has_overflowed) = (&mut self.totals[..], false);
        self.seen.accumulate(
            groups,
            values,
            filter,
            group_count,
            |group, value| match totals[group].add_checked(S::widen(value)) {
                Ok(total) => totals[group] = total,
                Err(_) => has_overflowed = true,
            },
        );
        match has_overflowed {
            true => Err(overflow(&self.result)),
            false => Ok(()),
        }
    }

    fn emit(&mut self, groups: EmitTo) -> PrimitiveArray<T::Wide> {
        PrimitiveArray::new(
            groups.take_needed(&mut self.totals).into(),
            self.seen.build(groups),
        )
    }

    fn as_state(&self, totals: PrimitiveArray<T::Wide>) -> Vec<ArrayRef> {
        vec![Arc::new(totals.with_data_type(total_type(&self.result)))]
    }
}

impl<T: Summand> GroupsAccumulator for Grouped<T> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.add(&read::<T>(&values[0])?, groups, filter, group_count)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.add(
            states[0].as_primitive::<T::Wide>(),
            groups,
            None,
            group_count,
        )
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        let totals = self.emit(groups);
        Ok(self.as_state(totals))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (_, totals, mut nulls) = read::<T>(&values[0])?
            .unary::<_, T::Wide>(T::widen)
            .into_parts();
        if let Some(filter) = filter {
            let kept = NullBuffer::union(Some(&filter.values().clone().into()), filter.nulls());
            nulls = NullBuffer::union(nulls.as_ref(), kept.as_ref());
        }
        Ok(self.as_state(PrimitiveArray::new(totals, nulls)))
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        narrow(self.emit(groups), &self.result)
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<Total<T>>() + self.seen.size()
    }
}

/// The sum of the values that another accumulator has found distinct.
pub(super) struct Distinct {
    /// Its state is one list of them.
    pub values: Box<dyn Accumulator>,
    pub new_sum: Box<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

impl fmt::Debug for Distinct {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(formatter)
    }
}

impl Accumulator for Distinct {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.values.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.values.supports_retract_batch()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.values.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.values.merge_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut sum = (self.new_sum)();
        sum.update_batch(&[self.values.state()?[0]
            .to_array()?
            .as_list::<i32>()
            .value(0)])?;
        sum.evaluate()
    }

    fn size(&self) -> usize {
        self.values.size()
    }
}
