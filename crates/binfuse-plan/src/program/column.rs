//! The memory that a program reads.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{Array, AsArray};
use arrow::buffer::{BooleanBuffer, Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};

use super::Lane;

/// How values lie in memory. `Bool` is one bit a row, lowest bit first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Storage {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl Storage {
    /// The storage of an Arrow type, or `None` for a wide type: one that fits no lane.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Boolean => Self::Bool,
            Int8 => Self::I8,
            UInt8 => Self::U8,
            Int16 => Self::I16,
            UInt16 => Self::U16,
            Int32 | Date32 | Time32(_) | Decimal32(..) => Self::I32,
            UInt32 => Self::U32,
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => Self::I64,
            UInt64 => Self::U64,
            Float32 => Self::F32,
            Float64 => Self::F64,
            _ => return None,
        })
    }

    /// The lane that these values are read into and written from.
    pub fn lane(self) -> Lane {
        match self {
            Self::Bool => Lane::Bool,
            Self::I8 | Self::U8 | Self::I16 | Self::U16 | Self::I32 => Lane::I32,
            Self::U32 => Lane::U32,
            Self::I64 => Lane::I64,
            Self::U64 => Lane::U64,
            Self::F32 => Lane::F32,
            Self::F64 => Lane::F64,
        }
    }

    /// The size of this many values.
    #[inline]
    pub fn bytes(self, rows: usize) -> usize {
        (rows * self.bits()).div_ceil(8)
    }

    /// The width of one value.
    #[inline]
    pub fn bits(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }
}

impl From<Lane> for Storage {
    fn from(lane: Lane) -> Self {
        match lane {
            Lane::Bool => Self::Bool,
            Lane::I32 => Self::I32,
            Lane::U32 => Self::U32,
            Lane::I64 => Self::I64,
            Lane::U64 => Self::U64,
            Lane::F32 => Self::F32,
            Lane::F64 => Self::F64,
        }
    }
}

/// Values of one storage, with no nulls and no offset.
#[derive(Clone, Debug)]
pub struct Column {
    /// How the values lie.
    pub storage: Storage,
    /// The values, aligned for their type. A bitmap may have spare bits and bytes at its end.
    pub bytes: Buffer,
    /// The number of values.
    pub len: usize,
}

impl Column {
    /// The values of an array, whatever lies under its nulls included. `None` for a wide type.
    pub fn of(array: &dyn Array) -> Option<Self> {
        let storage = Storage::of(array.data_type())?;
        if let Some(flags) = array.as_boolean_opt() {
            return Some(Self::from_bits(flags.values()));
        }
        let (data, width) = (array.to_data(), storage.bits() / 8);
        let values = data.buffers().first()?;
        Some(Self {
            storage,
            bytes: values.slice_with_length(data.offset() * width, data.len() * width),
            len: data.len(),
        })
    }

    /// A `Bool` column.
    pub fn from_bits(bits: &BooleanBuffer) -> Self {
        Self {
            storage: Storage::Bool,
            bytes: bits.sliced(),
            len: bits.len(),
        }
    }

    /// A column of numbers. `storage` describes `T`.
    pub fn from_values<T: ArrowNativeType>(
        storage: Storage,
        values: impl Into<ScalarBuffer<T>>,
    ) -> Self {
        let values = values.into();
        Self {
            storage,
            len: values.len(),
            bytes: values.into_inner(),
        }
    }
}

type Derived = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

/// A column that is searched or gathered from. It outlives a batch, and carries whatever the
/// back ends have made of it: an index, or a copy on a device.
#[derive(Debug)]
pub struct Table {
    /// The values.
    pub column: Column,
    derived: Mutex<Vec<((std::any::TypeId, usize), Derived)>>,
}

impl Table {
    /// A table from which nothing is derived yet.
    pub fn new(column: Column) -> Arc<Self> {
        Arc::new(Self {
            column,
            derived: Mutex::default(),
        })
    }

    /// The `T` that belongs to this table and `owner`, built once however many threads ask.
    pub fn derived<T: Any + Send + Sync>(&self, owner: usize, build: impl FnOnce() -> T) -> Arc<T> {
        let key = (std::any::TypeId::of::<T>(), owner);
        let cell = {
            let mut all = self.derived.lock().unwrap_or_else(PoisonError::into_inner);
            let found = all.iter().position(|(other, _)| *other == key);
            let position = found.unwrap_or_else(|| {
                all.push((key, Derived::default()));
                all.len() - 1
            });
            Arc::clone(&all[position].1)
        };
        Arc::clone(cell.get_or_init(|| Arc::new(build())))
            .downcast()
            .unwrap_or_else(|_| unreachable!("the key holds the type"))
    }
}
