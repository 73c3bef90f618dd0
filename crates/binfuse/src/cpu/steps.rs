//! Maps each operation and lane to its loop.

use std::any::Any;
use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use binfuse_kernels::{
    self as kernels, BLOCK, Block, Comparison, Float, InstructionSet, Integer, Number, Operand,
    Upcoming,
};
use binfuse_plan::program::{
    Binary, Column, Lane, NanOrder, Op, Program, Relation, Slot, Step, Storage, Table, Unary,
};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::tile::{Reader, Tile};
use super::{Machine, TILE};

type Index<T> = kernels::Index<T, ScalarBuffer<T>>;

/// Runs the body with `$T` as a lane's Rust type, for the kinds of lane that are listed.
macro_rules! with_lane {
    ($lane:expr, $($kinds:ident)|+, $T:ident => $body:expr) => {
        loop { $(with_lane!(@$kinds $lane, $T, $body);)+ unreachable!("no such step on {:?}", $lane) }
    };
    (@integers $($rest:tt)*) => { with_lane!(@each [I32 i32, U32 u32, I64 i64, U64 u64] $($rest)*) };
    (@floats $($rest:tt)*) => { with_lane!(@each [F32 f32, F64 f64] $($rest)*) };
    (@each [$($variant:ident $type:ty),*] $lane:expr, $T:ident, $body:expr) => {
        $(if $lane == Lane::$variant { type $T = $type; break $body; })*
    };
}

/// For each table that the program searches, its `Index`.
pub(super) fn indexes(program: &Program) -> Vec<Option<Arc<dyn Any + Send + Sync>>> {
    fn index<T: Number + ArrowNativeType>(table: &Table) -> Arc<dyn Any + Send + Sync> {
        table.derived(0, || Index::<T>::new(table.column.bytes.clone().into()))
    }
    let mut indexes = vec![None; program.tables.len()];
    for step in &program.steps {
        if let Op::Search { table, x, .. } = step.op {
            let lane = program.steps[x.0].lane;
            indexes[table] =
                Some(with_lane!(lane, integers | floats, T => index::<T>(&program.tables[table])));
        }
    }
    indexes
}

impl Machine {
    pub(super) fn execute(&self, tile: &mut Tile, slot: Slot, upcoming: &mut Upcoming) {
        let (program, columns) = (tile.program, tile.columns);
        let Step { op, lane } = program.steps[slot.0];
        let lane_of = |operand: Slot| program.steps[operand.0].lane;
        let (read, out) = tile.split(slot);
        let (set, read) = (self.set, &read);
        match op {
            Op::Load(_) if read.in_place(slot).is_some() => {}
            Op::Load(column) => load(&columns[column], read, out),
            Op::Constant(constant) => fill(lane, program.constants[constant], out),
            Op::Search { table, x, order } => {
                let out = cast_slice_mut(out);
                with_lane!(lane_of(x), integers | floats, T => self.search::<T>(table, read.blocks(x), out, upcoming));
                if lane_of(x).is_float() {
                    let len = program.tables[table].column.len as u32;
                    with_lane!(lane_of(x), floats, T => place_nans::<T>(set, order, len, read.blocks(x), out));
                }
            }
            Op::Gather { table, position } => {
                gather(&program.tables[table].column, read.blocks(position), out);
            }
            Op::Select {
                condition,
                then,
                otherwise,
            } => {
                let masks = read.operand(condition);
                match Storage::from(lane).bits() {
                    1 => {
                        let (then, otherwise) =
                            (read.operand::<u64>(then), read.operand::<u64>(otherwise));
                        words(out, |at| {
                            (masks.get(at) & then.get(at)) | (!masks.get(at) & otherwise.get(at))
                        });
                    }
                    32 => kernels::select::<u32>(
                        set,
                        masks,
                        read.operand(then),
                        read.operand(otherwise),
                        cast_slice_mut(out),
                    ),
                    _ => kernels::select::<u64>(
                        set,
                        masks,
                        read.operand(then),
                        read.operand(otherwise),
                        cast_slice_mut(out),
                    ),
                }
            }
            Op::Compare {
                relation,
                order,
                left,
                right,
            } => {
                let comparison = match relation {
                    Relation::Equal => Comparison::Equal,
                    Relation::Less => Comparison::Less,
                    Relation::LessOrEqual => Comparison::LessOrEqual,
                };
                let out = cast_slice_mut(out);
                with_lane!(lane_of(left), integers | floats, T => {
                    kernels::compare::<T>(set, comparison, read.operand(left), read.operand(right), out)
                });
                if order != NanOrder::Unordered {
                    with_lane!(lane_of(left), floats, T => {
                        compare_nans::<T>(set, relation, order, [read.blocks(left), read.blocks(right)], out)
                    });
                }
            }
            Op::Unary(Unary::Not, x) => {
                let x = read.blocks::<u64>(x);
                words(out, |at| !x[at]);
            }
            Op::Unary(Unary::Negate, x) => {
                with_lane!(lane, integers | floats, T => self.map(read, x, out, T::negated))
            }
            Op::Unary(Unary::SquareRoot, x) => {
                with_lane!(lane, floats, T => self.map(read, x, out, T::square_root))
            }
            Op::Binary(op, left, right) => self.binary(op, lane, read, [left, right], out),
            Op::Polynomial { x, first, terms } => {
                let coefficients = cast_slice(&program.constants[first..first + terms]);
                kernels::polynomial(
                    set,
                    coefficients,
                    read.blocks(x),
                    cast_slice_mut(out),
                    upcoming,
                );
            }
            Op::Convert(x) if (lane_of(x), lane) == (Lane::I64, Lane::F64) => {
                self.map(read, x, out, kernels::i64_to_f64);
            }
            #[allow(clippy::unnecessary_cast)]
            Op::Convert(x) => with_lane!(lane_of(x), integers | floats, From => {
                with_lane!(lane, integers | floats, To => self.map(read, x, out, |value: From| value as To))
            }),
            Op::Reinterpret(_) => {}
        }
    }

    fn map<T: Pod, U: Pod>(&self, read: &Reader, x: Slot, out: &mut [u8], op: impl Fn(T) -> U) {
        kernels::map(self.set, read.blocks(x), cast_slice_mut(out), op);
    }

    fn binary(
        &self,
        op: Binary,
        lane: Lane,
        read: &Reader,
        [left, right]: [Slot; 2],
        out: &mut [u8],
    ) {
        macro_rules! zip {
            ($($kinds:ident)|+, $T:ident => $op:expr) => {
                with_lane!(lane, $($kinds)|+, $T => {
                    kernels::zip::<$T>(self.set, read.operand(left), read.operand(right), cast_slice_mut(out), $op)
                })
            };
        }
        macro_rules! bitwise {
            ($op:tt) => {
                if lane == Lane::Bool {
                    let (left, right) = (read.operand::<u64>(left), read.operand::<u64>(right));
                    words(out, |at| left.get(at) $op right.get(at));
                } else {
                    zip!(integers, T => |left, right| left $op right)
                }
            };
        }
        match op {
            Binary::Add => zip!(integers | floats, T => T::plus),
            Binary::Subtract => zip!(integers | floats, T => T::minus),
            Binary::Multiply => zip!(integers | floats, T => T::times),
            Binary::Divide => zip!(integers | floats, T => T::over),
            Binary::Minimum => zip!(integers | floats, T => T::lesser),
            Binary::Maximum => zip!(integers | floats, T => T::greater),
            Binary::Remainder => zip!(integers, T => T::remainder),
            Binary::ShiftLeft => zip!(integers, T => T::shifted_left),
            Binary::And => bitwise!(&),
            Binary::Or => bitwise!(|),
            Binary::Xor => bitwise!(^),
        }
    }

    fn search<T: Number + ArrowNativeType>(
        &self,
        table: usize,
        x: &[Block<T>],
        out: &mut [Block<u32>],
        upcoming: &mut Upcoming,
    ) {
        match self.indexes[table]
            .as_ref()
            .and_then(|index| index.downcast_ref::<Index<T>>())
        {
            Some(index) => index.count_below(self.set, x, out, upcoming),
            None => unreachable!("a table is searched in one lane"),
        }
    }
}

fn words(out: &mut [u8], word: impl Fn(usize) -> u64) {
    for (at, out) in cast_slice_mut(out).iter_mut().enumerate() {
        *out = word(at);
    }
}

fn fill(lane: Lane, bits: u64, out: &mut [u8]) {
    match Storage::from(lane).bits() {
        1 => cast_slice_mut(out).fill(bits.wrapping_neg()),
        32 => cast_slice_mut(out).fill(bits as u32),
        _ => cast_slice_mut(out).fill(bits),
    }
}

/// Copies the tile's rows. The rest of the last block keeps whatever it held.
fn load(column: &Column, read: &Reader, out: &mut [u8]) {
    fn widen<T: Pod + Into<i32>>(values: &[u8], out: &mut [u8]) {
        for (out, value) in cast_slice_mut::<u8, i32>(out)
            .iter_mut()
            .zip(cast_slice::<u8, T>(values))
        {
            *out = (*value).into();
        }
    }
    let bits = column.storage.bits();
    let values = &column.bytes[read.rows.start * bits / 8..(read.rows.end * bits).div_ceil(8)];
    match column.storage {
        Storage::I8 => widen::<i8>(values, out),
        Storage::U8 => widen::<u8>(values, out),
        Storage::I16 => widen::<i16>(values, out),
        Storage::U16 => widen::<u16>(values, out),
        _ => out[..values.len()].copy_from_slice(values),
    }
}

fn gather(table: &Column, positions: &[Block<u32>], out: &mut [u8]) {
    fn from<T: Pod, U: Pod + From<T>>(table: &Column, positions: &[Block<u32>], out: &mut [u8]) {
        kernels::gather::<T, U>(cast_slice(&table.bytes), positions, cast_slice_mut(out));
    }
    match table.storage {
        Storage::Bool => words(out, |block| {
            positions[block]
                .iter()
                .enumerate()
                .fold(0, |word, (row, position)| {
                    let bit = (*position as usize).min(table.len - 1);
                    word | u64::from(table.bytes[bit / 8] >> (bit % 8) & 1) << row
                })
        }),
        Storage::I8 => from::<i8, i32>(table, positions, out),
        Storage::U8 => from::<u8, i32>(table, positions, out),
        Storage::I16 => from::<i16, i32>(table, positions, out),
        Storage::U16 => from::<u16, i32>(table, positions, out),
        Storage::I32 | Storage::U32 | Storage::F32 => from::<u32, u32>(table, positions, out),
        Storage::I64 | Storage::U64 | Storage::F64 => from::<u64, u64>(table, positions, out),
    }
}

/// Visits the block and row of each pair with a NaN. They are rare, so the loops leave them out.
fn for_each_nan<T: Float>(
    set: InstructionSet,
    operands: &[&[Block<T>]],
    mut visit: impl FnMut(usize, usize),
) {
    if !operands.iter().any(|blocks| kernels::has_nan(set, blocks)) {
        return;
    }
    let (left, right) = (operands[0], operands[operands.len() - 1]);
    let masks = &mut [0; TILE / BLOCK][..left.len().max(right.len())];
    kernels::compare(
        set,
        Comparison::EitherIsNan,
        Operand::new(left),
        Operand::new(right),
        masks,
    );
    for (block, mask) in masks.iter_mut().enumerate() {
        while *mask != 0 {
            visit(block, mask.trailing_zeros() as usize);
            *mask &= *mask - 1;
        }
    }
}

fn place_nans<T: Float>(
    set: InstructionSet,
    order: NanOrder,
    len: u32,
    x: &[Block<T>],
    out: &mut [Block<u32>],
) {
    for_each_nan(set, &[x], |block, row| {
        let is_lowest = order == NanOrder::BySign && x[block][row].is_sign_negative();
        out[block][row] = if is_lowest { 0 } else { len };
    });
}

fn compare_nans<T: Float>(
    set: InstructionSet,
    relation: Relation,
    order: NanOrder,
    operands: [&[Block<T>]; 2],
    out: &mut [u64],
) {
    for_each_nan(set, &operands, |block, row| {
        let [left, right] = operands.map(|blocks| Operand::new(blocks).get(block)[row]);
        let ordering = match order {
            NanOrder::BySign => left.total_cmp(right),
            _ => left.is_nan().cmp(&right.is_nan()),
        };
        let holds = match relation {
            Relation::Equal => ordering.is_eq(),
            Relation::Less => ordering.is_lt(),
            Relation::LessOrEqual => ordering.is_le(),
        };
        out[block] |= u64::from(holds) << row;
    });
}
