//! Reads from lists inside a program.

use std::sync::Arc;

use arrow::array::{Array, new_null_array};
use binfuse_plan::program::{Binary, Column, Slot, Storage, Table};

use super::{Data, Faults, Lowering, Value};
use crate::edges::{Lists, Recipe};
use crate::{Input, Result};

impl Lowering<'_> {
    /// The length of each row's list, as `U32`.
    pub(crate) fn length(&mut self, lists: &Lists) -> Slot {
        match &lists.rows {
            Some(rows) => self
                .code
                .load(Column::from_values(Storage::U32, rows.lengths.clone())),
            None => self.code.constant(lists.values().len() as u32),
        }
    }

    /// The item at a `U32` position of each row's list. Beyond the list it means nothing.
    pub(crate) fn gather(&mut self, lists: &Lists, mut position: Slot) -> Result<Value> {
        let values = lists.values();
        if values.is_empty() {
            return Ok(self.read(&Input::Scalar(new_null_array(values.data_type(), 1))));
        }
        if let Some(rows) = &lists.rows {
            let start = self
                .code
                .load(Column::from_values(Storage::U32, rows.starts.clone()));
            position = self.code.add(start, position);
        }
        let table = lists.derive(Recipe::Table, |values| {
            Ok(Arc::new(Column::of(values).map(Table::new)))
        })?;
        let data = match &*table {
            Some(table) => Data::Lane(self.code.gather(table, position)),
            None => {
                let within = self
                    .code
                    .with(Binary::Minimum, position, values.len() as u32 - 1);
                self.wide(Input::Scalar(values.clone()), within)
            }
        };
        let validity = lists.derive(Recipe::Validity, |values| {
            let nulls = values
                .logical_nulls()
                .filter(|nulls| nulls.null_count() > 0);
            Ok(Arc::new(
                nulls.map(|nulls| Table::new(Column::from_bits(nulls.inner()))),
            ))
        })?;
        let valid = match &*validity {
            Some(table) => self.code.gather(table, position),
            None => self.code.constant(true),
        };
        Ok(Value {
            data,
            valid,
            faults: Faults::default(),
        })
    }
}
