use std::fmt::Debug;

use binfuse_kernels::{BLOCK, Block, Index, InstructionSet, Lists, Number, Strategy, Upcoming};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

use crate::{Shape, draw};

fn check_search<T: Number + Debug>(shape: Shape, strategy: Strategy, convert: fn(f64) -> T) {
    let mut rng = StdRng::seed_from_u64(7);
    for len in [0, 1, 2, 24, 25, 49, 72, 73, 272, 273, 649, 5000] {
        let mut keys: Vec<T> = (0..len).map(|_| convert(draw(shape, &mut rng))).collect();
        keys.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let mut x = [[convert(f64::NAN); BLOCK]; 3];
        for value in &mut x.as_flattened_mut()[1..] {
            *value = match rng.random_range(0..4) {
                0 if len > 0 => keys[rng.random_range(0..len)],
                1 => convert(draw(Shape::Extremes, &mut rng)),
                _ => convert(draw(shape, &mut rng)),
            };
        }
        let below = |x: &T| keys.iter().filter(|key| *key < x).count() as u32;
        let expected: Vec<u32> = x.as_flattened().iter().map(below).collect();
        let index = Index::with_strategy(&keys, strategy);
        for set in InstructionSet::all() {
            let mut out = [[u32::MAX; BLOCK]; 3];
            index.count_below(set, &x, &mut out, &mut Upcoming::default());
            let (of_nan, counts) = out.as_flattened().split_at(1);
            assert!(of_nan[0] as usize <= len);
            assert_eq!(counts, &expected[1..], "{len} keys on {set:?}");
        }
    }
}

#[rstest]
fn search_counts_the_keys_below(
    #[values(
        Shape::Uniform,
        Shape::HeavyTail,
        Shape::TwoHeavyTails,
        Shape::Clusters,
        Shape::NestedClusters,
        Shape::Ties,
        Shape::Extremes
    )]
    shape: Shape,
    #[values(
        Strategy::Count,
        Strategy::Binary,
        Strategy::Cells,
        Strategy::Distinct,
        Strategy::Tree
    )]
    strategy: Strategy,
) {
    check_search(shape, strategy, |value| value as i32);
    check_search(shape, strategy, |value| value as u32);
    check_search(shape, strategy, |value| value as i64);
    check_search(shape, strategy, |value| value as u64);
    check_search(shape, strategy, |value| value as f32);
    check_search(shape, strategy, |value| value);
}

#[rstest]
fn search_counts_among_keys_beyond_the_cache(
    #[values(Strategy::Cells, Strategy::Tree)] strategy: Strategy,
) {
    let mut rng = StdRng::seed_from_u64(2);
    let mut keys: Vec<i64> = (0..270_000)
        .map(|_| rng.random_range(0..1_000_000))
        .collect();
    keys.sort_unstable();
    let x: [Block<i64>; 5] =
        std::array::from_fn(|_| std::array::from_fn(|_| rng.random_range(-99_999..1_099_999)));
    let expected = x.map(|block| block.map(|x| keys.partition_point(|key| *key < x) as u32));
    let index = Index::with_strategy(&keys, strategy);
    for set in InstructionSet::all() {
        for blocks in [1, 5] {
            let mut out = [[0; BLOCK]; 5];
            index.count_below(set, &x[..blocks], &mut out, &mut Upcoming::default());
            assert_eq!(out[..blocks], expected[..blocks], "{set:?}");
        }
    }
}

#[rstest]
#[case(Shape::Uniform, Strategy::Cells)]
#[case(Shape::HeavyTail, Strategy::Cells)]
#[case(Shape::TwoHeavyTails, Strategy::Cells)]
#[case(Shape::Clusters, Strategy::Cells)]
#[case(Shape::NestedClusters, Strategy::Tree)]
#[case(Shape::Ties, Strategy::Distinct)]
fn an_index_is_built_once_rows_pay_for_it(#[case] shape: Shape, #[case] expected: Strategy) {
    let mut rng = StdRng::seed_from_u64(1);
    let mut keys: Vec<f64> = (0..20_000).map(|_| draw(shape, &mut rng)).collect();
    keys.sort_by(f64::total_cmp);
    let in_order = [std::array::from_fn(|row| keys[7000 + row / 2]); 32];
    let x = [std::array::from_fn(|_| draw(shape, &mut rng)); 32];
    let (index, mut out) = (Index::new(keys), [[0; BLOCK]; 32]);
    index.count_below(
        InstructionSet::best(),
        &in_order,
        &mut out,
        &mut Upcoming::default(),
    );
    index.count_below(
        InstructionSet::best(),
        &x[..1],
        &mut out[..1],
        &mut Upcoming::default(),
    );
    assert_eq!(index.strategy(), Strategy::Binary);
    index.count_below(
        InstructionSet::best(),
        &x,
        &mut out,
        &mut Upcoming::default(),
    );
    assert_eq!(index.strategy(), expected);
}

#[rstest]
fn values_in_order_or_nearly_find_their_places(
    #[values(7, 300, 300_000)] len: usize,
    #[values(0.0, 0.3, 2.0, -1.0)] step: f64,
    #[values(0.0, 9.0, 400.0)] jitter: f64,
) {
    let mut rng = StdRng::seed_from_u64(4);
    let keys: Vec<f64> = (0..len).map(|at| (at - at % 3 / 2) as f64).collect();
    let mut x = [[f64::NAN; BLOCK]; 9];
    for start in [-100.0, len as f64 / 2.0, len as f64 - 150.0] {
        for (row, x) in x.as_flattened_mut().iter_mut().enumerate().skip(BLOCK + 1) {
            *x = (start + step * row as f64 + jitter * rng.random::<f64>()).floor();
        }
        let values = &x.as_flattened()[BLOCK + 1..];
        let expected = values
            .iter()
            .map(|x| keys.partition_point(|key| key < x) as u32);
        for (set, first) in InstructionSet::all()
            .into_iter()
            .flat_map(|set| [(set, 0), (set, 1)])
        {
            let mut out = [[u32::MAX; BLOCK]; 9];
            Index::new(&keys).count_below(
                set,
                &x[first..],
                &mut out[first..],
                &mut Upcoming::default(),
            );
            let found = out.as_flattened()[BLOCK + 1..].iter().copied();
            assert!(found.eq(expected.clone()), "from {start} on {set:?}");
        }
    }
}

#[rstest]
fn keys_out_of_order_give_counts_in_range(
    #[values(Strategy::Binary, Strategy::Cells, Strategy::Distinct, Strategy::Tree)]
    strategy: Strategy,
    #[values(Shape::Uniform, Shape::HeavyTail, Shape::Clusters, Shape::Extremes)] shape: Shape,
) {
    let mut rng = StdRng::seed_from_u64(6);
    let keys: Vec<f64> = (0..20_000).map(|_| draw(shape, &mut rng)).collect();
    let x = [
        [keys[5]; BLOCK],
        std::array::from_fn(|_| draw(shape, &mut rng)),
    ];
    let mut out = [[u32::MAX; BLOCK]; 2];
    Index::with_strategy(&keys, strategy).count_below(
        InstructionSet::best(),
        &x,
        &mut out,
        &mut Upcoming::default(),
    );
    assert!(out.as_flattened().iter().all(|count| *count <= 20_000));
}

#[test]
fn threads_fill_one_table_together() {
    let keys: Vec<u32> = (0..100_000).map(|at| 3 * at).collect();
    let index = Index::with_strategy(&keys, Strategy::Cells);
    let x: [Block<u32>; 1] = [std::array::from_fn(|row| 4681 * row as u32)];
    let search = || {
        let mut out = [[0; BLOCK]];
        index.count_below(
            InstructionSet::best(),
            &x,
            &mut out,
            &mut Upcoming::default(),
        );
        assert_eq!(out[0], x[0].map(|x| x.div_ceil(3)));
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(search))));
}

fn check_lists<T: Number + Debug>(convert: fn(f64) -> T) {
    let mut rng = StdRng::seed_from_u64(8);
    for (rows, longest) in [(0, 0), (3, 2), (150, 4), (150, 8), (150, 17), (70, 200)] {
        let mut draw = || convert(f64::from(rng.random_range(0..=longest)));
        let (mut keys, mut starts, mut lengths, mut x) = (vec![], vec![], vec![], vec![]);
        for row in 0..rows {
            let mut list: Vec<T> = (0..row * 7 % (longest + 1)).map(|_| draw()).collect();
            list.sort_by(|a, b| a.partial_cmp(b).unwrap());
            starts.push(keys.len() as u32);
            lengths.push(list.len() as u32);
            keys.extend(list);
            x.push(draw());
        }
        let expected = |holds: fn(&T, &T) -> bool| -> Vec<u32> {
            let list = |row: usize| &keys[starts[row] as usize..][..lengths[row] as usize];
            (0..x.len())
                .map(|row| list(row).iter().filter(|key| holds(key, &x[row])).count() as u32)
                .collect()
        };
        let lists = Lists {
            keys: &keys,
            starts: &starts,
            lengths: &lengths,
        };
        for set in InstructionSet::all() {
            assert_eq!(
                lists.count_below::<false>(set, &x),
                expected(T::lt),
                "{set:?}"
            );
            assert_eq!(
                lists.count_below::<true>(set, &x),
                expected(T::le),
                "{set:?}"
            );
        }
    }
}

#[test]
fn each_row_is_counted_in_its_own_list() {
    check_lists(|value| value as i32);
    check_lists(|value| value as u32);
    check_lists(|value| value as i64);
    check_lists(|value| value as u64);
    check_lists(|value| value as f32);
    check_lists(|value| value);
}
