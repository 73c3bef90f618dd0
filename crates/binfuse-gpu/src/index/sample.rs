//! The edges that an index is planned from, as ordered keys.

use arrow::buffer::Buffer;
use binfuse_plan::program::{Column, Storage};

use crate::Error;
use crate::kernel::width;

/// Tables of up to this many edges are looked at whole.
const MOST_WHOLE: usize = 4096;

/// Planning takes the host some tens of nanoseconds for each.
const MOST_SAMPLES: usize = 8192;

/// Across fewer edges, the gap between two samples would say little of their density.
const LEAST_STEP: usize = 16;

/// Every `step`th edge, from the first.
pub struct Sample {
    /// In order, even if the edges are not.
    pub keys: Vec<u64>,
    pub step: usize,
}

impl Sample {
    /// `fetch` gives every so manyth value of a table that is not on the host.
    pub fn new(
        table: &Column,
        fetch: impl FnOnce(usize) -> Result<Option<Buffer>, Error>,
    ) -> Result<Self, Error> {
        // The device turns values into keys in place, so they must be as wide.
        let step = match table.len <= MOST_WHOLE || table.storage.bits() < 32 {
            true => 1,
            false => table.len.div_ceil(MOST_SAMPLES).max(LEAST_STEP),
        };
        let count = table.len.div_ceil(step);
        let mut keys = match fetch(step)? {
            Some(bytes) => ordered_keys(table.storage, &bytes, 0..count),
            None => ordered_keys(table.storage, &table.bytes, (0..table.len).step_by(step)),
        };
        keys.sort_unstable();
        Ok(Self { keys, step })
    }

    /// The keys, if they are those of all edges.
    pub fn whole(&self) -> Option<&[u64]> {
        (self.step == 1).then_some(&self.keys)
    }

    /// About how many edges are below a key, given how many samples are.
    pub fn rank(&self, key: u64, samples_below: usize) -> usize {
        let Some(last) = samples_below.checked_sub(1).filter(|_| self.step > 1) else {
            return samples_below;
        };
        let share = match self.keys[last..] {
            [low, high, ..] => (key.clamp(low, high) - low) as f64 / (high - low).max(1) as f64,
            _ => 1.0,
        };
        last * self.step + (share * self.step as f64) as usize
    }
}

/// The host's half of `kernel::order::key`, with NaN greatest.
fn ordered_keys(storage: Storage, bytes: &[u8], rows: impl Iterator<Item = usize>) -> Vec<u64> {
    fn value<T: bytemuck::Pod>(bytes: &[u8], row: usize) -> T {
        bytemuck::pod_read_unaligned(&bytes[row * size_of::<T>()..][..size_of::<T>()])
    }
    let sign = 1_u64 << (width(storage.lane()) - 1);
    let signed = |value: i64| sign.wrapping_add_signed(value);
    let float = |bits: u64, is_nan: bool| match bits < sign {
        _ if is_nan => sign | (sign - 1),
        true => sign + bits,
        false => sign - (bits - sign),
    };
    let key = |row: usize| match storage {
        Storage::Bool => u64::from(bytes[row / 8] >> (row % 8) & 1),
        Storage::I8 => signed(value::<i8>(bytes, row).into()),
        Storage::U8 => signed(bytes[row].into()),
        Storage::I16 => signed(value::<i16>(bytes, row).into()),
        Storage::U16 => signed(value::<u16>(bytes, row).into()),
        Storage::I32 => signed(value::<i32>(bytes, row).into()),
        Storage::I64 => signed(value(bytes, row)),
        Storage::U32 => value::<u32>(bytes, row).into(),
        Storage::U64 => value(bytes, row),
        Storage::F32 => float(
            value::<u32>(bytes, row).into(),
            value::<f32>(bytes, row).is_nan(),
        ),
        Storage::F64 => float(value(bytes, row), value::<f64>(bytes, row).is_nan()),
    };
    rows.map(key).collect()
}
