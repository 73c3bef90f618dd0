use std::fmt::Debug;

use binfuse_kernels::{
    BLOCK, Block, Comparison, InstructionSet, Number, Operand, Upcoming, compare, i64_to_f64,
    polynomial, select,
};
use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::{Shape, draw};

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
        polynomial(set, &coefficients, &[x], &mut out, &mut Upcoming::default());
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
