//! The words that a launch passes to the kernel: everything that may change without a new kernel.
//!
//! They are two signs, then each step's own words, then each output's offset. The kernel takes
//! them in that order as it is written.

use std::hint::black_box;

use binfuse_plan::program::{Op, Program, Step};

use super::width;
use crate::index::{Header, split};
use crate::rows::Layout;
use crate::tables::{DeviceTable, Use};

const SIGN: u32 = 1 << 31;

/// The arguments of one launch.
pub fn arguments(program: &Program, layout: &Layout, tables: &[(Use, DeviceTable)]) -> Vec<u32> {
    let in_words = |offset: &usize| (offset / size_of::<u32>()) as u32;
    // x86 makes a negative NaN and Arm a positive one. The compiler must not fold the division.
    let host_nan = black_box(0_f32) / black_box(0_f32);
    let mut words = vec![SIGN, host_nan.to_bits() & SIGN];
    let mut column_offsets = layout.columns.offsets.iter().map(in_words);
    for &Step { op, lane } in &program.steps {
        let number = |bits, lane| split(bits).into_iter().take(width(lane) as usize / 32);
        match op {
            Op::Load(_) => words.extend(column_offsets.next()),
            Op::Constant(constant) => words.extend(number(program.constants[constant], lane)),
            Op::Polynomial { first, terms, .. } => {
                words.extend(
                    program.constants[first..][..terms]
                        .iter()
                        .copied()
                        .flat_map(split),
                );
            }
            Op::Gather { table, .. } => {
                let last = program.tables[table].column.len.saturating_sub(1);
                words.push(u32::try_from(last).unwrap_or(u32::MAX));
            }
            Op::Search { table, .. } => {
                let copy = tables.iter().find(|(used, _)| *used == Use::Search(table));
                let header: Header = copy.and_then(|(_, copy)| copy.header).unwrap_or_default();
                let lane = program.tables[table].column.storage.lane();
                words.extend(number(header.lowest, lane).chain(number(header.highest, lane)));
                words.extend([header.shift, header.has_leaves.into(), header.first_key]);
            }
            _ => {}
        }
    }
    words.extend(layout.outputs.offsets.iter().map(in_words));
    words
}

/// The number of words, which depends on neither the rows nor the tables' contents.
pub fn argument_count(program: &Program) -> usize {
    arguments(program, &Layout::of(program, 0), &[]).len()
}
