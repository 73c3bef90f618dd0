//! Makes awkward data, and holds each device to the interpreter.

use std::sync::Arc;

use arrow::buffer::{BooleanBuffer, Buffer};
use binfuse_gpu::{Gpu, Runtime};
use binfuse_plan::program::{
    Builder, Column, Lane, NanOrder, Output, Program, Slot, Storage, Table,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::interpreter::{evaluate, float, float_bits, is_nan, low_bits, ordering, stored, widen};

pub const NUMBERS: [Lane; 6] = [
    Lane::I32,
    Lane::U32,
    Lane::I64,
    Lane::U64,
    Lane::F32,
    Lane::F64,
];
pub const ORDERS: [NanOrder; 3] = [NanOrder::Unordered, NanOrder::Greatest, NanOrder::BySign];
pub const STORAGES: [Storage; 11] = {
    use Storage::*;
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64]
};

/// wgpu, and CUDA too when `BINFUSE_TEST_CUDA=1`. A missing one fails the test.
pub fn devices() -> Vec<(Runtime, Arc<Gpu>)> {
    let cuda = std::env::var("BINFUSE_TEST_CUDA").is_ok_and(|setting| setting == "1");
    let runtimes = cuda
        .then_some(Runtime::Cuda(0))
        .into_iter()
        .chain([Runtime::Wgpu]);
    runtimes
        .map(|runtime| (runtime, Gpu::open(runtime).unwrap()))
        .collect()
}

pub fn seeded() -> StdRng {
    StdRng::seed_from_u64(2027)
}

pub fn column(storage: Storage, values: &[u64]) -> Column {
    if storage == Storage::Bool {
        let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row] & 1 == 1);
        return Column::from_bits(&bits);
    }
    let bytes = values
        .iter()
        .flat_map(|value| value.to_le_bytes().into_iter().take(storage.bits() / 8));
    Column {
        storage,
        bytes: Buffer::from_slice_ref(bytes.collect::<Vec<_>>()),
        len: values.len(),
    }
}

/// The values in order, without their NaNs.
pub fn sorted_table(storage: Storage, values: &[u64]) -> Arc<Table> {
    let lane = storage.lane();
    let values = values
        .iter()
        .map(|value| widen(low_bits(*value, storage.bits()), storage));
    let mut values: Vec<_> = values.filter(|value| !is_nan(*value, lane)).collect();
    values.sort_by(|a, b| ordering(*a, *b, lane, NanOrder::Unordered).unwrap());
    Table::new(column(storage, &values))
}

/// The ends of a type and their neighbours: for floats, zeros, denormals, infinities and NaNs.
pub fn awkward(storage: Storage) -> Vec<u64> {
    let sign = 1_u64 << (storage.bits() - 1);
    let mut values = vec![0, 1, 2, sign - 1];
    if storage.lane().is_float() {
        let bits = |number| float_bits(number, storage.lane());
        let (infinity, least_normal) = (bits(f64::INFINITY), bits(2.0) - bits(1.0));
        values.extend([1.0, 0.1, 3.0, 1e-40, 1e-20, 1e30].map(bits));
        values.extend([least_normal - 1, least_normal, infinity - 1, infinity]);
        values.extend([infinity + 1, bits(f64::NAN) & (sign - 1)]);
        return values
            .iter()
            .flat_map(|value| [*value, value | sign])
            .collect();
    }
    // The last two lie just past a tie when they are rounded to `f32` and `f64`.
    values.extend([sign, 7, 31, 32, 33, 63, 64, 65, 1 << 32, (1 << 24) + 1]);
    values.extend([(1 << 60) + (1 << 36) + 1, (1 << 60) + (1 << 7) + 1]);
    let both_signs = values
        .iter()
        .flat_map(|value| [*value, value.wrapping_neg()]);
    both_signs
        .map(|value| low_bits(value, storage.bits()))
        .collect()
}

/// Random bits, at every magnitude.
pub fn noise(random: &mut StdRng, rows: usize) -> Vec<u64> {
    let value = |_| {
        (random.random::<i64>() >> [0, random.random_range(0..64)][random.random_range(0..2)])
            as u64
    };
    (0..rows).map(value).collect()
}

/// Floats of a modest size, of which wgpu's arithmetic can be asked a tolerance.
pub fn modest(random: &mut StdRng, lane: Lane, rows: usize) -> Vec<u64> {
    (0..rows)
        .map(|_| float_bits(random.random_range(0.5..8.0), lane))
        .collect()
}

/// Loads two columns that hold every pair of awkward values, and then noise.
pub fn load_pairs(builder: &mut Builder, lane: Lane) -> [Slot; 2] {
    let (values, mut random) = (awkward(lane.into()), seeded());
    [1, values.len()].map(|stride| {
        let pairs = (0..values.len().pow(2)).map(|pair| values[pair / stride % values.len()]);
        let rows: Vec<_> = pairs.chain(noise(&mut random, 777)).collect();
        builder.load(column(lane.into(), &rows))
    })
}

/// A program that writes each slot in its lane's storage.
pub fn finish(builder: &Builder, slots: &[Slot]) -> Program {
    let output = |&slot: &Slot| Output {
        slot,
        storage: builder.lane(slot).into(),
    };
    builder.finish(&slots.iter().map(output).collect::<Vec<_>>())
}

/// What wgpu owes a program's float outputs. CUDA always owes the same bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Wgpu {
    Exact,
    /// Close, where every float of the row is far from overflow and underflow. An operand's NaN
    /// still comes through exactly.
    Rounded,
}

/// Runs all rows of the first column on every device.
pub fn check(program: &Program, wgpu: Wgpu) {
    let rows = program.columns[0].len;
    for (runtime, gpu) in devices() {
        let outputs = gpu.run(program, rows).unwrap();
        let is_exact = runtime != Runtime::Wgpu || wgpu == Wgpu::Exact;
        verify(runtime, program, &outputs, rows, 0..rows, is_exact);
    }
}

pub fn verify(
    runtime: Runtime,
    program: &Program,
    outputs: &[Buffer],
    rows: usize,
    sample: impl Iterator<Item = usize>,
    is_exact: bool,
) {
    assert_eq!(outputs.len(), program.outputs.len());
    for (buffer, output) in outputs.iter().zip(&program.outputs) {
        let bits = output.storage.bits();
        assert_eq!(buffer.len(), (rows * bits).div_ceil(8));
        assert_eq!(buffer.as_ptr().addr() % bits.div_ceil(8), 0);
    }
    for row in sample {
        let results = evaluate(program, row);
        let number = |slot: Slot| {
            let lane = program.steps[slot.0].lane;
            if lane.is_float() {
                float(results[slot.0], lane)
            } else {
                1.0
            }
        };
        for (buffer, &Output { slot, storage }) in outputs.iter().zip(&program.outputs) {
            let step = program.steps[slot.0];
            let (found, expected) = (
                stored(buffer, storage, row),
                low_bits(results[slot.0], storage.bits()),
            );
            let is_excused = || {
                let operands = || step.op.operands().map(number);
                let is_ordinary = |number: f64| (1e-30..1e30).contains(&number.abs());
                let tolerance = if step.lane == Lane::F32 { 1e-6 } else { 1e-14 };
                let is_close = (float(found, step.lane) / number(slot) - 1.0).abs() < tolerance;
                !operands().any(f64::is_nan)
                    && (is_close || !operands().chain([number(slot)]).all(is_ordinary))
            };
            assert!(
                found == expected || !is_exact && step.lane.is_float() && is_excused(),
                "{runtime}, row {row}, {step:?} of {:x?}: {found:x} is not {expected:x}",
                step.op
                    .operands()
                    .map(|slot| results[slot.0])
                    .collect::<Vec<_>>(),
            );
        }
    }
}
