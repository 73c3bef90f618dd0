//! What all the search functions share: checking lists and placing `x` in them.

use arrow::array::Array;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use binfuse_plan::exact::{self, Ordered};
use binfuse_plan::expression::NodeId;
use binfuse_plan::program::{Builder, Column, NanOrder, Slot};

use super::position;
use crate::edges::{Lists, Rule, Ties};
use crate::lower::{Data, Faults, Lowering, Value};
use crate::types::{contains_float, decoded};
use crate::{Function, Result};

/// A call being lowered.
pub(super) struct Search<'l, 'a> {
    pub lowering: &'l mut Lowering<'a>,
    name: &'static str,
    pub x: NodeId,
    /// Where neither `x` nor a list is null.
    valid: Slot,
    faults: Faults,
}

impl<'l, 'a> Search<'l, 'a> {
    /// The call and its lists, or `None` if one is null on every row.
    pub(super) fn begin(
        lowering: &'l mut Lowering<'a>,
        function: &Function,
        operands: &[NodeId],
    ) -> Result<Option<(Self, Vec<Lists>)>> {
        let named = function.operands().iter().zip(operands).skip(1);
        let lists = named.map(|(name, id)| lowering.lists(name, *id));
        let Some(lists) = lists.collect::<Result<Option<Vec<_>>>>()? else {
            return Ok(None);
        };
        let x = operands[0];
        let Value {
            mut valid, faults, ..
        } = lowering.value(x);
        if let DataType::Struct(_) = decoded(lowering.expression.data_type(x)) {
            let nulls = exact::nulls(lowering.array(x)?.array())?;
            valid = lowering.validity(nulls.as_ref());
        }
        for lists in &lists {
            let is_present = lowering.validity(lists.nulls());
            valid = lowering.code.and(valid, is_present);
        }
        let name = function.name();
        Ok(Some((
            Self {
                lowering,
                name,
                x,
                valid,
                faults,
            },
            lists,
        )))
    }

    pub(super) fn finish(self, result: Value) -> Value {
        Value {
            data: result.data,
            valid: self.lowering.code.and(self.valid, result.valid),
            faults: self.faults,
        }
    }

    pub(super) fn code(&mut self) -> &mut Builder {
        &mut self.lowering.code
    }

    /// Fails the rows whose lists break a rule. If rows have lists of their own, gives those
    /// that are present and sound.
    pub(super) fn require_of_pair(
        &mut self,
        rule: Rule,
        first: &Lists,
        second: &Lists,
    ) -> Result<Option<BooleanBuffer>> {
        if first.rows.is_none() && second.rows.is_none() {
            return rule.check_shared(first, second).map(|()| None);
        }
        let rows = self.lowering.rows;
        let present = NullBuffer::union(first.nulls(), second.nulls());
        let present = present.map_or_else(|| BooleanBuffer::new_set(rows), NullBuffer::into_inner);
        let Some(flawed) = rule.check_rows(first, second, &present)? else {
            return Ok(Some(present));
        };
        let (name, first, second) = (self.name, first.clone(), second.clone());
        let slot = self.code().load(Column::from_bits(&flawed));
        let describe = move |row, _: &[i128]| rule.error(&first, &second, row).in_function(name);
        let fault = self.lowering.fault(slot, Vec::new(), describe);
        self.faults.add(&mut self.lowering.code, &fault);
        Ok(Some(&present ^ &flawed))
    }

    /// Fails the rows whose list breaks one of the rules.
    pub(super) fn require(
        &mut self,
        rules: impl IntoIterator<Item = Rule>,
        lists: &Lists,
    ) -> Result<()> {
        let trusts_order = self.lowering.evaluator.assumes_sorted;
        let is_needed =
            |rule: &Rule| !(trusts_order && matches!(rule, Rule::Ascending | Rule::Descending));
        rules
            .into_iter()
            .filter(is_needed)
            .try_for_each(|rule| self.require_of_pair(rule, lists, lists).map(drop))
    }

    /// Requires edges that bound ranges: sorted, with no null or NaN.
    pub(super) fn require_bounds(&mut self, edges: &Lists) -> Result<()> {
        self.require([Rule::NoNulls, Rule::NoNan, Rule::Ascending], edges)
    }

    pub(super) fn position(&mut self, edges: &Lists, ties: Ties) -> Result<Slot> {
        position(self.lowering, self.x, edges, &ties, NanOrder::Greatest)
    }

    /// Where `x` is not NaN.
    pub(super) fn is_ordinary(&mut self) -> Result<Slot> {
        if !contains_float(self.lowering.expression.data_type(self.x)) {
            return Ok(self.code().constant(true));
        }
        if let Data::Lane(x) = self.lowering.value(self.x).data {
            return Ok(self.code().equal(x, x));
        }
        let x = self.lowering.column(self.x)?;
        let values = Ordered::new(&x)?;
        let flags =
            BooleanBuffer::collect_bool(x.len(), |row| values.first_nan(row..row + 1).is_none());
        Ok(self.code().load(Column::from_bits(&flags)))
    }

    /// The item at `position` on the rows that are `inside` and not NaN, and null elsewhere.
    pub(super) fn item_where(
        &mut self,
        inside: Slot,
        items: &Lists,
        position: Slot,
    ) -> Result<Value> {
        let (item, is_ordinary) = (self.lowering.gather(items, position)?, self.is_ordinary()?);
        let found = self.code().and(inside, is_ordinary);
        Ok(Value {
            valid: self.code().and(item.valid, found),
            ..item
        })
    }
}
