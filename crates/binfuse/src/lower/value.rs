//! What a node is once lowered.

use arrow::array::Array;
use arrow::buffer::NullBuffer;
use binfuse_plan::program::{Column, Slot, Storage};

use super::{Faults, Lowering};
use crate::{Error, Input, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Data {
    Lane(Slot),
    /// A value that fits no lane stays in its array until the end, and the program works out where.
    Wide {
        /// Which of the wide sources, as `U32`.
        source: Slot,
        /// Where in it, as `U32`. A column is read at the row itself.
        position: Slot,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub data: Data,
    pub valid: Slot,
    pub faults: Faults,
}

impl Value {
    pub(crate) fn new(data: Slot, valid: Slot, faults: Faults) -> Self {
        Self {
            data: Data::Lane(data),
            valid,
            faults,
        }
    }

    /// The slot of a value that typing has shown to fit a lane.
    pub(crate) fn slot(&self) -> Result<Slot> {
        match self.data {
            Data::Lane(slot) => Ok(slot),
            Data::Wide { .. } => Err(Error::Type("a number was expected".to_owned())),
        }
    }
}

impl Lowering<'_> {
    /// An array as a value.
    pub(crate) fn read(&mut self, input: &Input) -> Value {
        let array = input.array();
        let data = match (Column::of(array), input) {
            (Some(column), Input::Column(_)) => Data::Lane(self.code.load(column)),
            (Some(column), Input::Scalar(_)) => Data::Lane(
                self.code
                    .constant_from_bits(column.storage.lane(), first_bits(&column)),
            ),
            (None, _) => {
                let first = self.code.constant(0_u32);
                self.wide(input.clone(), first)
            }
        };
        Value {
            data,
            valid: self.validity(array.logical_nulls().as_ref()),
            faults: Faults::default(),
        }
    }

    /// The validity of a column, or of a scalar.
    pub(crate) fn validity(&mut self, nulls: Option<&NullBuffer>) -> Slot {
        match nulls.filter(|nulls| nulls.null_count() > 0) {
            None => self.code.constant(true),
            Some(nulls) if nulls.null_count() == nulls.len() => self.code.constant(false),
            Some(nulls) => self.code.load(Column::from_bits(nulls.inner())),
        }
    }

    /// A pointer into an array. Any but a column is read at `position`, which is within it.
    pub(super) fn wide(&mut self, source: Input, position: Slot) -> Data {
        self.wide_sources.push(source);
        Data::Wide {
            source: self.code.constant(self.wide_sources.len() as u32 - 1),
            position,
        }
    }
}

/// A column's first value as a program's constant.
fn first_bits(column: &Column) -> u64 {
    let bytes = &column.bytes;
    let widened = |value: i32| u64::from(value.cast_unsigned());
    match column.storage {
        Storage::Bool => u64::from(bytes[0] & 1),
        Storage::I8 => widened(bytes.typed_data::<i8>()[0].into()),
        Storage::U8 => bytes[0].into(),
        Storage::I16 => widened(bytes.typed_data::<i16>()[0].into()),
        Storage::U16 => bytes.typed_data::<u16>()[0].into(),
        Storage::I32 | Storage::U32 | Storage::F32 => bytes.typed_data::<u32>()[0].into(),
        Storage::I64 | Storage::U64 | Storage::F64 => bytes.typed_data::<u64>()[0],
    }
}
