//! The words that a launch passes to a program's kernel: all that may change without a new one.
//!
//! They are the offsets of the columns and outputs if those share buffers, two signs, and then each
//! step's own words. The kernel takes them in that order as it is written.

use std::hint::black_box;

use binfuse_plan::program::{Op, Program, Step};

use super::Steps;
use crate::device::Memory;
use crate::index::{Header, words_of};
use crate::rows::is_row_numbers;
use crate::tables::{DeviceTable, Use};

const SIGN: u32 = 1 << 31;

/// The arguments of one launch. `runs` are its columns and then its outputs.
pub fn arguments(
    program: &Program,
    kernel: &Steps,
    tables: &[DeviceTable],
    runs: &[Memory],
    first_row: usize,
) -> Vec<u32> {
    let offsets = runs.iter().filter(|_| !kernel.dialect.has_addresses);
    let offsets = offsets.map(|run| (run.start / size_of::<u32>() as u64) as u32);
    // x86 makes a negative NaN and Arm a positive one. The compiler must not fold the division.
    let host_nan = black_box(0_f32) / black_box(0_f32);
    let mut words: Vec<_> = offsets.chain([SIGN, host_nan.to_bits() & SIGN]).collect();
    for &Step { op, lane } in &program.steps {
        match op {
            Op::Load(column) if is_row_numbers(&program.columns[column]) => {
                words.extend(words_of(first_row as u64, lane));
            }
            Op::Constant(constant) => words.extend(words_of(program.constants[constant], lane)),
            Op::Polynomial { first, terms, .. } => {
                let coefficients = program.constants[first..][..terms].iter();
                words.extend(coefficients.flat_map(|bits| words_of(*bits, lane)));
            }
            Op::Gather { table, .. } => {
                let last = program.tables[table].column.len.saturating_sub(1);
                words.push(u32::try_from(last).unwrap_or(u32::MAX));
            }
            Op::Search { table, .. } => {
                let mut copies = kernel.tables.iter().zip(tables);
                let copy = copies.find(|(used, _)| **used == Use::Search(table));
                let header: Header = copy.and_then(|(_, copy)| copy.header).unwrap_or_default();
                words.extend(header.words(program.tables[table].column.storage.lane()));
            }
            _ => {}
        }
    }
    words
}

/// The number of words, which depends on neither the rows nor the tables' contents.
pub fn argument_count(program: &Program, kernel: &Steps) -> usize {
    let runs = vec![Memory::borrowed(0); kernel.loaded().count() + kernel.outputs.len()];
    arguments(program, kernel, &[], &runs, 0).len()
}
