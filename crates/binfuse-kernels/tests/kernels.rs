//! Every loop, on every instruction set of this machine, against a naive version.

#![allow(clippy::unwrap_used)]

use std::fmt::Debug;

use binfuse_kernels::{
    BLOCK, Block, Comparison, Index, InstructionSet, Number, Operand, Strategy, compare,
    i64_to_f64, polynomial, select,
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

#[derive(Clone, Copy, Debug)]
enum Shape {
    Uniform,
    HeavyTail,
    TwoHeavyTails,
    Clusters,
    Ties,
    Extremes,
}

fn draw(shape: Shape, rng: &mut StdRng) -> f64 {
    let uniform: f64 = rng.random();
    match shape {
        Shape::Uniform => uniform * 2e6 - 1e5,
        Shape::HeavyTail => (uniform * 20.0).exp(),
        Shape::TwoHeavyTails => ((uniform - 0.5) * std::f64::consts::PI).tan() * 1e4,
        Shape::Clusters => f64::from(rng.random_range(0..5)) * 1e8 + uniform * 900.0,
        Shape::Ties => (uniform * 4.0).floor(),
        Shape::Extremes => {
            let sizes = [0.0, 5e-324, 1.0, 3e38, 1e19, f64::MAX, f64::INFINITY];
            sizes[rng.random_range(0..sizes.len())].copysign(uniform - 0.5)
        }
    }
}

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
            index.count_below(set, &x, &mut out);
            assert_eq!(out.as_flattened(), expected, "{len} keys on {set:?}");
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
        Shape::Ties,
        Shape::Extremes
    )]
    shape: Shape,
    #[values(Strategy::Count, Strategy::Binary, Strategy::Cells, Strategy::Tree)]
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
    let mut keys: Vec<i64> = (0..140_000)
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
            index.count_below(set, &x[..blocks], &mut out);
            assert_eq!(out[..blocks], expected[..blocks], "{set:?}");
        }
    }
}

#[rstest]
#[case(Shape::Uniform, Strategy::Cells)]
#[case(Shape::HeavyTail, Strategy::Cells)]
#[case(Shape::TwoHeavyTails, Strategy::Tree)]
#[case(Shape::Clusters, Strategy::Tree)]
#[case(Shape::Ties, Strategy::Tree)]
fn an_index_is_built_once_rows_pay_for_it(#[case] shape: Shape, #[case] expected: Strategy) {
    let mut rng = StdRng::seed_from_u64(1);
    let mut keys: Vec<f64> = (0..20_000).map(|_| draw(shape, &mut rng)).collect();
    keys.sort_by(f64::total_cmp);
    let index = Index::new(keys);
    let (x, mut out) = ([[1.0; BLOCK]; 32], [[0; BLOCK]; 32]);
    index.count_below(InstructionSet::best(), &x[..1], &mut out[..1]);
    assert_eq!(index.strategy(), Strategy::Binary);
    index.count_below(InstructionSet::best(), &x, &mut out);
    assert_eq!(index.strategy(), expected);
}

fn check_masks<T: Number + Debug>(convert: fn(f64) -> T) {
    let mut rng = StdRng::seed_from_u64(3);
    let mut block = || -> Block<T> {
        std::array::from_fn(|row| match row % 9 {
            4 if rng.random() => convert(f64::NAN),
            _ => convert(draw(Shape::Extremes, &mut rng)),
        })
    };
    let (left, right) = ([block(), block()], [block()]);
    let (lefts, repeated) = (Operand::new(&left), Operand::new(&right));
    for set in InstructionSet::all() {
        use Comparison::*;
        for comparison in [Equal, Less, LessOrEqual, EitherIsNan] {
            let (mut words, mut chosen) = ([0; 2], left);
            compare(set, comparison, lefts, repeated, &mut words);
            select(set, Operand::new(&words), lefts, repeated, &mut chosen);
            for row in 0..2 * BLOCK {
                let (a, b) = (left.as_flattened()[row], right[0][row % BLOCK]);
                let holds = match comparison {
                    Equal => a == b,
                    Less => a < b,
                    LessOrEqual => a <= b,
                    EitherIsNan => a.partial_cmp(&b).is_none(),
                };
                let context = format!("{a:?} {comparison:?} {b:?} on {set:?}");
                assert_eq!(
                    words[row / BLOCK] >> (row % BLOCK) & 1 == 1,
                    holds,
                    "{context}"
                );
                let expected = if holds { a } else { b };
                let found = bytemuck::bytes_of(&chosen.as_flattened()[row]);
                assert_eq!(found, bytemuck::bytes_of(&expected), "{context}");
            }
        }
    }
}

#[test]
fn compare_and_select_agree_with_scalars() {
    check_masks(|value| value as i32);
    check_masks(|value| value as u32);
    check_masks(|value| value as i64);
    check_masks(|value| value as u64);
    check_masks(|value| value as f32);
    check_masks(|value| value);
}

#[test]
fn polynomials_round_once_a_term() {
    let mut rng = StdRng::seed_from_u64(5);
    let coefficients: [f64; 7] = std::array::from_fn(|_| rng.random_range(-9.0..9.0));
    let x: Block<f64> = std::array::from_fn(|_| rng.random());
    let expected = x.map(|x| {
        coefficients
            .iter()
            .fold(0.0_f64, |sum, c| sum.mul_add(x, *c))
    });
    for set in InstructionSet::all() {
        let mut out = [[0.0; BLOCK]];
        polynomial(set, &coefficients, &[x], &mut out);
        assert_eq!(out[0], expected, "{set:?}");
    }
}

#[test]
fn integers_convert_as_the_language_does() {
    let mut rng = StdRng::seed_from_u64(9);
    let random = (0..10_000).map(|_| rng.random::<i64>() >> rng.random_range(0..64));
    for value in random.chain([0, -1, i64::MIN, i64::MAX, (1 << 53) + 1]) {
        assert_eq!(
            i64_to_f64(value).to_bits(),
            (value as f64).to_bits(),
            "{value}"
        );
    }
}
