//! Each search strategy on its own, on one core. The thresholds between them come from here.

use binfuse_kernels::{BLOCK, Index, InstructionSet, Number, Strategy, Upcoming};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rand::{Rng, SeedableRng, rngs::StdRng};

/// As in the command. It also puts large indexes on huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 1 << 20;
const TILE_BLOCKS: usize = 16;

fn strategies<T: Number>(criterion: &mut Criterion, name: &str, from_uniform: fn(f64) -> T) {
    let mut rng = StdRng::seed_from_u64(1);
    let mut draw = |count| -> Vec<T> { (0..count).map(|_| from_uniform(rng.random())).collect() };
    let x = draw(ROWS);
    let mut group = criterion.benchmark_group(name);
    group
        .throughput(Throughput::Elements(ROWS as u64))
        .sample_size(10);
    for edges in [8, 16, 40, 256, 4096, 65_536, 1 << 20, 1 << 24] {
        let mut keys = draw(edges);
        keys.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let candidates: &[Strategy] = match edges {
            ..=16 => &[Strategy::Count],
            17..=64 => &[Strategy::Count, Strategy::Cells],
            _ => &[Strategy::Cells, Strategy::Tree, Strategy::Binary],
        };
        for &strategy in candidates {
            let index = Index::with_strategy(&keys, strategy);
            let mut counts = [[0; BLOCK]; TILE_BLOCKS];
            group.bench_function(
                BenchmarkId::new(format!("{strategy:?}"), edges),
                |bencher| {
                    bencher.iter(|| {
                        for tile in x.as_chunks().0.chunks(TILE_BLOCKS) {
                            index.count_below(
                                InstructionSet::best(),
                                tile,
                                &mut counts,
                                &mut Upcoming::default(),
                            );
                            std::hint::black_box(&counts);
                        }
                    });
                },
            );
        }
    }
}

fn all(criterion: &mut Criterion) {
    strategies(criterion, "f64 uniform", |uniform| uniform);
    strategies(criterion, "f64 heavy-tailed", |uniform| {
        (30.0 * uniform).exp()
    });
    strategies(criterion, "f32 uniform", |uniform| uniform as f32);
    strategies(criterion, "i64 uniform", |uniform| (uniform * 1e15) as i64);
}

criterion_group!(benches, all);
criterion_main!(benches);
