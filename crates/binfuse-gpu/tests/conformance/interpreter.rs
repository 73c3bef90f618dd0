//! What each operation means, one row at a time, in plain Rust. Values are zero-extended bits.

use std::cmp::Ordering;
use std::hint::black_box;

use binfuse_plan::program::{
    Binary, Column, Lane, NanOrder, Op, Program, Relation, Storage, Unary,
};

/// The low `bits` bits.
pub fn low_bits(value: u64, bits: usize) -> u64 {
    value & (u64::MAX >> (64 - bits))
}

/// The stored bits of one value.
pub fn stored(bytes: &[u8], storage: Storage, row: usize) -> u64 {
    let (start, bits) = (row * storage.bits(), storage.bits());
    let own = bytes[start / 8..][..bits.div_ceil(8)].iter().rev();
    low_bits(
        own.fold(0, |all, byte| all << 8 | u64::from(*byte)) >> (start % 8),
        bits,
    )
}

/// Stored bits, in their lane.
pub fn widen(bits: u64, storage: Storage) -> u64 {
    match storage {
        Storage::I8 => u64::from(bits as i8 as u32),
        Storage::I16 => u64::from(bits as i16 as u32),
        _ => bits,
    }
}

fn read(column: &Column, row: usize) -> u64 {
    widen(stored(&column.bytes, column.storage, row), column.storage)
}

fn width(lane: Lane) -> usize {
    Storage::from(lane).bits()
}

fn integer(bits: u64, lane: Lane) -> i128 {
    match lane {
        Lane::I32 => (bits as i32).into(),
        Lane::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

pub fn float(bits: u64, lane: Lane) -> f64 {
    match lane {
        Lane::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounding twice is harmless here: for one sum, product, quotient or root, `f64` has more than
/// twice the digits of `f32`.
pub fn float_bits(number: f64, lane: Lane) -> u64 {
    match lane {
        Lane::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

pub fn is_nan(bits: u64, lane: Lane) -> bool {
    lane.is_float() && float(bits, lane).is_nan()
}

pub fn ordering(left: u64, right: u64, lane: Lane, order: NanOrder) -> Option<Ordering> {
    if !lane.is_float() {
        return Some(integer(left, lane).cmp(&integer(right, lane)));
    }
    float(left, lane)
        .partial_cmp(&float(right, lane))
        .or_else(|| match (order, lane) {
            (NanOrder::Unordered, _) => None,
            (NanOrder::Greatest, _) => Some(is_nan(left, lane).cmp(&is_nan(right, lane))),
            (NanOrder::BySign, Lane::F32) => {
                Some(f32::from_bits(left as u32).total_cmp(&f32::from_bits(right as u32)))
            }
            (NanOrder::BySign, _) => Some(f64::from_bits(left).total_cmp(&f64::from_bits(right))),
        })
}

/// A float result's bits. Rust leaves the choice of NaN open, so it is made here.
fn rounded(result: f64, lane: Lane, operands: &[u64]) -> u64 {
    let quiet = if lane == Lane::F32 { 1 << 22 } else { 1 << 51 };
    match operands.iter().find(|operand| is_nan(**operand, lane)) {
        Some(nan) => nan | quiet,
        None if result.is_nan() => float_bits(black_box(0.0) / black_box(0.0), lane),
        None => float_bits(result, lane),
    }
}

fn binary(op: Binary, lane: Lane, left: u64, right: u64) -> u64 {
    let order = ordering(left, right, lane, NanOrder::Unordered);
    let round = |compute: fn(f64, f64) -> f64| {
        rounded(
            compute(float(left, lane), float(right, lane)),
            lane,
            &[left, right],
        )
    };
    let (a, b) = (integer(left, lane), integer(right, lane));
    match op {
        Binary::Minimum if order == Some(Ordering::Less) => left,
        Binary::Maximum if order == Some(Ordering::Greater) => left,
        Binary::Minimum | Binary::Maximum => right,
        Binary::Add if lane.is_float() => round(|a, b| a + b),
        Binary::Subtract if lane.is_float() => round(|a, b| a - b),
        Binary::Multiply if lane.is_float() => round(|a, b| a * b),
        Binary::Divide if lane.is_float() => round(|a, b| a / b),
        Binary::Add => (a + b) as u64,
        Binary::Subtract => (a - b) as u64,
        Binary::Multiply => a.wrapping_mul(b) as u64,
        Binary::Divide => a.checked_div(b).unwrap_or(0) as u64,
        Binary::Remainder => a.checked_rem(b).unwrap_or(0) as u64,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::ShiftLeft => left << (right % width(lane) as u64),
    }
}

fn convert(x: u64, from: Lane, to: Lane) -> u64 {
    match to {
        _ if from.is_float() => float_bits(float(x, from), to),
        Lane::F32 => (integer(x, from) as f32).to_bits().into(),
        Lane::F64 => (integer(x, from) as f64).to_bits(),
        _ => integer(x, from) as u64,
    }
}

fn search(table: &Column, x: u64, order: NanOrder) -> u64 {
    let lane = table.storage.lane();
    let (mut low, mut high) = (0, table.len);
    while low < high {
        let middle = (low + high) / 2;
        match ordering(read(table, middle), x, lane, order) {
            None | Some(Ordering::Less) => low = middle + 1,
            Some(_) => high = middle,
        }
    }
    low as u64
}

/// The result of every step for one row.
pub fn evaluate(program: &Program, row: usize) -> Vec<u64> {
    let mut results: Vec<u64> = Vec::with_capacity(program.steps.len());
    for step in &program.steps {
        let lane = step.lane;
        let result = match step.op {
            Op::Load(column) => read(&program.columns[column], row),
            Op::Constant(constant) => program.constants[constant],
            Op::Search { table, x, order } => {
                search(&program.tables[table].column, results[x.0], order)
            }
            Op::Gather { table, position } => {
                let table = &program.tables[table].column;
                read(table, (results[position.0] as usize).min(table.len - 1))
            }
            Op::Select {
                condition,
                then,
                otherwise,
            } => {
                results[if results[condition.0] == 1 {
                    then.0
                } else {
                    otherwise.0
                }]
            }
            Op::Compare {
                relation,
                order,
                left,
                right,
            } => {
                let lane = program.steps[left.0].lane;
                let holds = match relation {
                    Relation::Equal => Ordering::is_eq,
                    Relation::Less => Ordering::is_lt,
                    Relation::LessOrEqual => Ordering::is_le,
                };
                ordering(results[left.0], results[right.0], lane, order)
                    .is_some_and(holds)
                    .into()
            }
            Op::Unary(Unary::Not, x) => results[x.0] ^ 1,
            Op::Unary(Unary::Negate, x) if lane.is_float() => results[x.0] ^ 1 << (width(lane) - 1),
            Op::Unary(Unary::Negate, x) => results[x.0].wrapping_neg(),
            Op::Unary(Unary::SquareRoot, x) => {
                rounded(float(results[x.0], lane).sqrt(), lane, &[results[x.0]])
            }
            Op::Binary(op, left, right) => binary(op, lane, results[left.0], results[right.0]),
            Op::Polynomial { x, first, terms } => {
                let (x, coefficients) = (results[x.0], &program.constants[first..][..terms]);
                coefficients[1..]
                    .iter()
                    .fold(coefficients[0], |sum, &term| {
                        let result = float(sum, lane).mul_add(float(x, lane), float(term, lane));
                        rounded(result, lane, &[sum, x])
                    })
            }
            Op::Convert(x) => convert(results[x.0], program.steps[x.0].lane, lane),
            Op::Reinterpret(x) => results[x.0],
        };
        results.push(low_bits(result, width(lane)));
    }
    results
}
