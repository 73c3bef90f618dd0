//! Sizes, threads, resident data and refusals.

use std::thread;

use binfuse_gpu::{Error, Gpu, Runtime, discover, row_numbers};
use binfuse_plan::program::{
    Binary, Builder, Lane, NanOrder, Output, Program, Storage, Table, Unary,
};

use super::harness::*;

/// Reads and writes bitmaps, bytes and 64-bit values, whose chunks all start at different bytes.
fn mixed_program(rows: usize, addend: i64) -> Program {
    let (mut builder, mut random) = (Builder::default(), seeded());
    let values: Vec<_> = (0..rows as u64)
        .map(|row| row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 7)
        .collect();
    let [x, flag] =
        [Storage::I64, Storage::Bool].map(|storage| builder.load(column(storage, &values)));
    let bin = builder.search(
        &sorted_table(Storage::I64, &noise(&mut random, 200)),
        x,
        NanOrder::Unordered,
    );
    let (sum, flipped) = (builder.with(Binary::Add, x, addend), builder.not(flag));
    let outputs = [
        (flipped, Storage::Bool),
        (bin, Storage::U8),
        (sum, Storage::I64),
    ];
    builder.finish(&outputs.map(|(slot, storage)| Output { slot, storage }))
}

#[test]
fn any_number_of_rows() {
    let program = mixed_program(1_200_003, 5);
    for (runtime, gpu) in devices() {
        for rows in [0, 1, 7, 1023, 1024, 1025, 8192, 1_200_003] {
            let outputs = gpu.run(&program, rows).unwrap();
            let sample = (0..rows).rev().step_by(rows / 20_000 * 2 + 1);
            verify(runtime, &program, &outputs, rows, sample, true);
            let spare_bits = outputs[0]
                .get(rows / 8)
                .map_or(0, |last| last >> (rows % 8));
            assert_eq!(spare_bits, 0);
        }
    }
}

#[test]
fn threads_share_a_kernel_and_a_table_but_not_constants() {
    let shared = mixed_program(8192, 0);
    thread::scope(|scope| {
        for addend in 1..=8 {
            let mut program = mixed_program(8192, addend);
            program.tables = shared.tables.clone();
            scope.spawn(move || (0..3).for_each(|_| check(&program, Wgpu::Exact)));
        }
    });
}

#[test]
fn resident_rows_match_streamed_ones() {
    let program = mixed_program(600_001, 9);
    for (_, gpu) in devices() {
        for rows in [0, 600_001] {
            let mut resident = gpu.upload(&program, rows).unwrap();
            assert!(matches!(resident.download(), Err(Error::Failed(_))));
            resident.launch().unwrap();
            resident.launch().unwrap();
            assert!(resident.download().unwrap() == gpu.run(&program, rows).unwrap());
        }
    }
}

#[test]
fn a_program_may_load_nothing() {
    let mut builder = Builder::default();
    let constant = builder.constant(-2.5_f64);
    for (_, gpu) in devices() {
        let outputs = gpu.run(&finish(&builder, &[constant]), 3).unwrap();
        assert_eq!(outputs[0].typed_data::<f64>(), [-2.5; 3]);
    }
}

#[test]
fn programs_beyond_the_device_are_unsupported() {
    let mut builder = Builder::default();
    let x = builder.load(column(Storage::U32, &[1]));
    let long = (0..5000).fold(x, |sum, _| builder.add(sum, x));
    let tables = (0..900).map(|value| Table::new(column(Storage::U32, &[value])));
    let gathers = tables.fold(x, |position, table| builder.gather(&table, position));
    for (_, gpu) in devices() {
        for slot in [long, gathers] {
            let result = gpu.run(&finish(&builder, &[slot]), 1);
            assert!(matches!(result, Err(Error::Unsupported(_))), "{result:?}");
        }
    }
}

#[test]
fn a_kernel_that_does_not_compile_fails_and_the_device_lives_on() {
    let mut builder = Builder::default();
    let [x, y] = [Storage::Bool, Storage::U64].map(|storage| builder.load(column(storage, &[1])));
    let ill_typed = builder.unary(Unary::SquareRoot, x);
    for (runtime, gpu) in devices() {
        for _ in 0..2 {
            let result = gpu.run(&finish(&builder, &[ill_typed]), 1);
            assert!(
                matches!(result, Err(Error::Failed(_))),
                "{runtime}: {result:?}"
            );
        }
    }
    check(&finish(&builder, &[x, y]), Wgpu::Exact);
}

#[test]
fn a_short_column_is_an_error() {
    for (_, gpu) in devices() {
        let result = gpu.run(&mixed_program(10, 1), 11);
        assert_eq!(
            result,
            Err(Error::Failed("a column ends after 10 rows".into()))
        );
    }
}

#[test]
fn a_missing_card_is_unavailable() {
    assert!(matches!(
        Gpu::open(Runtime::Cuda(999)),
        Err(Error::Unavailable(_))
    ));
}

#[test]
fn discovery_agrees_with_opening() {
    let found = discover();
    assert_eq!(found[0].runtime.to_string(), "cuda:0");
    assert_eq!(found[found.len() - 1].runtime.to_string(), "wgpu");
    for device in found {
        assert_eq!(device.status.err(), Gpu::open(device.runtime).err());
    }
}

#[test]
fn row_numbers_and_wide_counts_stream_past_one_buffer() {
    // The first output is larger than any of lavapipe's buffers.
    let rows = (1 << 24) + 5;
    let mut builder = Builder::default();
    let row = builder.load(row_numbers());
    let count = builder.convert(row, Lane::U32);
    let widened = builder.convert(count, Lane::I64);
    for (_, gpu) in devices() {
        for (slot, rows) in [(row, rows), (widened, 1_100_001)] {
            let outputs = gpu.run(&finish(&builder, &[slot]), rows).unwrap();
            let numbers = outputs[0].typed_data::<i64>();
            assert_eq!(numbers.len(), rows);
            assert!(
                (0..rows)
                    .rev()
                    .step_by(101)
                    .all(|row| numbers[row] == row as i64)
            );
        }
    }
}

#[test]
fn threads_compile_different_kernels_at_once() {
    thread::scope(|scope| {
        for storage in STORAGES {
            scope.spawn(move || {
                let mut builder = Builder::default();
                let values = noise(&mut seeded(), 2500);
                let mut slots = vec![builder.load(column(Storage::U64, &values))];
                for _ in 0..3 {
                    slots.push(builder.load(column(storage, &values)));
                    let mut program = finish(&builder, &slots);
                    program.outputs[1].storage = storage;
                    check(&program, Wgpu::Exact);
                }
            });
        }
    });
}
