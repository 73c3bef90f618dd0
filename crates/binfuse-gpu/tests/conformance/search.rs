//! Searches of tables that reach every part of the index.

use binfuse_plan::program::{Builder, Column, NanOrder, Storage, Table};
use rand::Rng;
use rand::rngs::StdRng;

use super::harness::*;
use super::interpreter::float_bits;

/// Edges as bits, in any order.
fn tables(storage: Storage, random: &mut StdRng) -> Vec<Vec<u64>> {
    let (lane, ends) = (storage.lane(), awkward(storage));
    let number = |number: f64| {
        if lane.is_float() {
            float_bits(number, lane)
        } else {
            number as i64 as u64
        }
    };
    let even = |count: usize| {
        (0..count)
            .map(|edge| number((edge as f64 - 20.0) * 3.0))
            .collect::<Vec<_>>()
    };
    let centres = noise(random, 12);
    let mut clusters = |count: usize, spread: u64| -> Vec<_> {
        (0..count)
            .map(|edge| centres[edge % 12].wrapping_add(random.random_range(0..spread)))
            .collect()
    };
    let (ties, tight, loose) = (
        clusters(600, 2),
        clusters(3000, 700),
        clusters(3000, 1 << 22),
    );
    let powers = (0..storage.bits()).flat_map(|bit| (0..12).map(move |step| (1 << bit) + step));
    vec![
        vec![number(5.0)],
        vec![number(0.0); 40],
        even(2),
        even(32),
        even(33),
        even(100),
        even(9000),
        [even(3000), ends.clone()].concat(),
        vec![u64::MAX; 30].into_iter().chain([0]).collect(),
        ends,
        ties,
        tight,
        loose,
        powers.collect(),
        noise(random, 300),
        noise(random, 6000),
    ]
}

fn check_tables(storage: Storage, orders: &[NanOrder]) {
    let mut random = seeded();
    for edges in tables(storage, &mut random) {
        let near = edges.iter().step_by(edges.len().div_ceil(1500));
        let near = near.flat_map(|edge| [edge.wrapping_sub(1), *edge, edge.wrapping_add(1)]);
        let values: Vec<_> = near
            .chain(awkward(storage))
            .chain(noise(&mut random, 300))
            .collect();
        let (mut builder, table) = (Builder::default(), sorted_table(storage, &edges));
        let x = builder.load(column(storage, &values));
        let slots: Vec<_> = orders
            .iter()
            .map(|order| builder.search(&table, x, *order))
            .collect();
        check(&finish(&builder, &slots), Wgpu::Exact);
    }
}

#[test]
fn integers() {
    for storage in STORAGES
        .into_iter()
        .filter(|storage| !storage.lane().is_float())
    {
        check_tables(storage, &[NanOrder::Unordered]);
    }
}

#[test]
fn floats_in_every_nan_order() {
    check_tables(Storage::F32, &ORDERS);
    check_tables(Storage::F64, &ORDERS);
}

#[test]
fn a_dozen_columns_tables_and_outputs_fit() {
    let (mut builder, mut random) = (Builder::default(), seeded());
    let mut slots = Vec::new();
    for _ in 0..6 {
        let [x, y] = [(); 2].map(|()| builder.load(column(Storage::I32, &noise(&mut random, 500))));
        let [edges, labels] = [(); 2].map(|()| sorted_table(Storage::I32, &noise(&mut random, 50)));
        let bin = builder.search(&edges, x, NanOrder::Unordered);
        let (label, edge) = (builder.gather(&labels, bin), builder.gather(&edges, bin));
        slots.extend([builder.add(label, y), builder.less(edge, y)]);
    }
    check(&finish(&builder, &slots), Wgpu::Exact);
}

/// Searches each edge and its neighbours, and holds the counts to a binary search.
fn check_large(mut edges: Vec<u64>, is_sorted: bool) {
    let near = edges
        .iter()
        .flat_map(|edge| [edge.wrapping_sub(1), *edge, edge.wrapping_add(1)]);
    let values: Vec<_> = near.chain([0, u64::MAX]).collect();
    if is_sorted {
        edges.sort_unstable();
    }
    let mut builder = Builder::default();
    let x = builder.load(Column::from_values(Storage::U64, values.clone()));
    let table = Table::new(Column::from_values(Storage::U64, edges.clone()));
    let slot = builder.search(&table, x, NanOrder::Unordered);
    for (runtime, gpu) in devices() {
        let outputs = gpu.run(&finish(&builder, &[slot]), values.len()).unwrap();
        for (x, &count) in values.iter().zip(outputs[0].typed_data::<u32>()) {
            assert!(count as usize <= edges.len());
            let expected = edges.partition_point(|edge| edge < x);
            assert!(
                !is_sorted || count as usize == expected,
                "{runtime}: {x} is at {expected}, not {count}"
            );
        }
    }
}

#[test]
fn edges_that_the_sample_misses_are_found() {
    let mut random = seeded();
    let centres = noise(&mut random, 3000);
    for (clusters, spread) in [
        (1, 5000),
        (1, 1 << 40),
        (7, 30),
        (40, 1 << 14),
        (3000, 1),
        (3000, 99),
    ] {
        let edge = |edge: usize| {
            let tail = random.random_range(0..spread) >> random.random_range(0..4);
            centres[edge % clusters].wrapping_add(tail << (7 * u32::from(edge.is_multiple_of(97))))
        };
        check_large((0..20_001).map(edge).collect(), true);
    }
    check_large(noise(&mut random, 20_000), true);
}

#[test]
fn edges_out_of_order_give_counts_in_range() {
    for count in [300, 9000] {
        check_large(noise(&mut seeded(), count), false);
    }
}
