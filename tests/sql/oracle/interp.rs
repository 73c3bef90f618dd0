//! `interp` against exact fractions.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use binfuse_datafusion::functions::{Outside, interp};
use datafusion::common::ScalarValue;
use datafusion::prelude::{col, lit};
use num_rational::Ratio;
use num_traits::ToPrimitive;
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

use super::list_of;
use crate::session::{Mode, Session, seed};

fn expected(x: i128, points: &[(i128, i128)], outside: Outside) -> Option<f64> {
    let ((first, first_y), (last, last_y)) = (points[0], points[points.len() - 1]);
    let passed = points.iter().filter(|(at, _)| *at <= x).count();
    match outside {
        Outside::Null if x < first || x > last => None,
        Outside::Clamp if x < first => Some(first_y as f64),
        Outside::Clamp if x > last => Some(last_y as f64),
        _ => {
            let start = passed.clamp(1, points.len() - 1) - 1;
            let ((x0, y0), (x1, y1)) = (points[start], points[start + 1]);
            (Ratio::new((y1 - y0) * (x - x0), x1 - x0) + y0).to_f64()
        }
    }
}

/// `x` counts in units of `x_unit` and `xp` in units of `xp_unit`, from `origin`.
#[rstest]
#[case("Float64", 1, "Float64", 1, 0)]
#[case("Int32", 1, "Float32", 1, 0)]
#[case("Int8", 1, "Int64", 1, 0)]
#[case("Decimal64(12, 2)", 1, "Decimal128(30, 3)", 1, 0)]
#[case("Int64", 1, "UInt64", 1, 1 << 62)]
#[case("UInt64", 1, "Int64", 1, 1 << 62)]
#[case("Timestamp(µs)", 1000, "Timestamp(ns)", 1, 1_700_000_000_000_000_000)]
#[case("Duration(ns)", 1, "Duration(µs)", 1000, -1_700_000_000_000_000_000)]
#[tokio::test]
async fn interpolation_is_within_rounding(
    #[case] x_type: DataType,
    #[case] x_unit: i64,
    #[case] xp_type: DataType,
    #[case] xp_unit: i64,
    #[case] origin: i64,
) {
    let rng = &mut StdRng::seed_from_u64(seed());
    let coarser = x_unit.max(xp_unit);
    let mut draw = |count, reach: i64, unit| -> Vec<i64> {
        (0..count)
            .map(|_| (origin + rng.random_range(-reach * coarser..reach * coarser)) / unit)
            .collect()
    };
    let (x, mut xp) = (draw(300, 120, x_unit), draw(25, 100, xp_unit));
    xp.sort_unstable();
    xp.dedup();
    let points: Vec<(i128, i128)> = xp
        .iter()
        .map(|at| ((at * xp_unit).into(), rng.random_range(-99..99)))
        .collect();
    let fp = Float64Array::from_iter_values(points.iter().map(|(_, y)| *y as f64));
    let lists = [cast(&Int64Array::from(xp), &xp_type).unwrap(), Arc::new(fp)];
    let [xp, fp] = lists.map(|values| lit(ScalarValue::List(Arc::new(list_of(values)))));

    let session = Session::new(Mode::Fused).single_threaded();
    session.set_table(
        &[("x", cast(&Int64Array::from(x.clone()), &x_type).unwrap())],
        &[0],
    );
    for outside in [Outside::Clamp, Outside::Null, Outside::Extend] {
        let call = interp(col("x"), xp.clone(), fp.clone(), outside);
        let found = session
            .ctx
            .table("t")
            .await
            .unwrap()
            .select([call])
            .unwrap()
            .collect()
            .await
            .unwrap();
        for (x, found) in x
            .iter()
            .zip(found[0].column(0).as_primitive::<Float64Type>())
        {
            let expected = expected((x * x_unit).into(), &points, outside);
            let is_close = found
                .zip(expected)
                .map(|(a, b)| (a - b).abs() <= 1e-11 * b.abs().max(1.0));
            assert!(
                is_close.unwrap_or(found == expected),
                "{outside:?} at {x}: {found:?}, not {expected:?}"
            );
        }
    }
}
