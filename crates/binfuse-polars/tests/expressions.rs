//! The functions in Rust Polars.

#![allow(clippy::unwrap_used)]

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use binfuse_polars::{self as bf, Closed, Outside, RangeEnd, SearchOptions, Side, Window};
use polars::prelude::*;
use rstest::rstest;

fn frame() -> DataFrame {
    df!("g" => [1, 1, 2, 2, 2], "x" => [Some(5.0), Some(20.0), Some(-1.0), None, Some(15.0)], "i" => [0_i64, 1, 2, 3, 9]).unwrap()
}

fn list<const N: usize>(items: [i64; N]) -> Series {
    Series::new("items".into(), items)
}

fn x() -> Expr {
    col("x")
}

fn hann() -> Window {
    Window::new("hann", None).unwrap()
}

fn select(expr: Expr) -> PolarsResult<Column> {
    Ok(frame()
        .lazy()
        .select([expr])
        .collect()?
        .into_columns()
        .swap_remove(0))
}

fn text(column: &Column) -> String {
    let cells = (0..column.len()).map(|row| column.get(row).unwrap().to_string());
    format!(
        "{} {}: {}",
        column.name(),
        column.dtype(),
        cells.collect::<Vec<_>>().join(" ")
    )
}

#[rstest]
#[case(bf::searchsorted(list([0, 15]), x(), SearchOptions { side: Side::Right, ..Default::default() }), "x u32: 1 2 0 null 2")]
#[case(
    bf::searchsorted(list([0, 15, 9]), x(), SearchOptions { sorter: Some(list([1, 2, 0]).into()), descending: true, dtype: DataType::Int8, ..Default::default() }),
    "x i8: 2 0 3 null 0"
)]
#[case(bf::bucketize(x(), col("i") * lit(2), Closed::Right), "x u32: 3 5 0 null 4")]
#[case(bf::bucketize(x(), col("i") * lit(2), Closed::Right).over([col("g")]).unwrap(), "x u32: 2 2 0 null 2")]
#[case(bf::bucketize(lit(20), list([0]), Closed::Right), "literal u32: 1")]
#[case(bf::cut(x(), list([9]), Series::new("labels".into(), ["b", "a"]), Closed::Left), r#"x enum: "b" "a" "b" null "a""#)]
#[case(bf::lookup(x(), list([0, 15]), list([1, 2]).cast(&DataType::UInt128).unwrap(), Some((list([5, 19]).into(), RangeEnd::Included))), "x u128: 1 null null null 2")]
#[case(bf::interp(x(), list([0, 20]), list([0, 1]), Outside::Null), "x f64: 0.25 1.0 null null 0.75")]
#[case(bf::if_else(col("i"), x(), lit(0)), "x f64: 0.0 20.0 -1.0 null 15.0")]
#[case(bf::if_else(col("i").lt(5), x() * bf::window_at(hann(), col("i"), lit(5)), lit(-1)), "x f64: 0.0 10.0 -1.0 null -1.0")]
#[case(bf::bucketize(bf::interp(x(), list([0, 20]), list([0, 20]), Outside::Clamp) / lit(5), list([1, 3]), Closed::Right), "x u32: 0 2 0 null 1")]
#[case(bf::window(hann()).over([col("g")]).unwrap(), "window f64: 0.0 0.0 0.0 1.0 0.0")]
#[case(bf::if_else(col("i").lt(5), bf::window_at(hann(), col("i"), lit(5)) / lit(2.0), lit(-1)), "i f64: 0.0 0.25 0.5 0.25 -1.0")]
fn gives(#[case] expr: Expr, #[case] expected: &str) {
    let found = select(expr.clone()).unwrap();
    assert_eq!(text(&found), expected);
    assert_eq!(expr.to_field(frame().schema()).unwrap(), *found.field());
    assert_eq!(
        text(&select(bf::fuse(expr, frame().schema()).unwrap()).unwrap()),
        expected
    );
}

#[test]
fn a_ladder_becomes_one_search() {
    let ladder = (0..50).rev().fold(lit(0.5), |rest, limit| {
        when(x().lt(limit))
            .then(lit(f64::from(limit)))
            .otherwise(rest)
    });
    let expr = col("g") * ladder;
    let fused = bf::fuse(expr.clone(), frame().schema()).unwrap();
    let plan = frame()
        .lazy()
        .select([fused.clone()])
        .explain(true)
        .unwrap();
    assert!(
        plan.contains("search($") && !plan.contains("when"),
        "{plan}"
    );
    assert_eq!(text(&select(fused).unwrap()), text(&select(expr).unwrap()));
}

#[test]
fn a_filter_guards_the_one_after_it() {
    let is_positive = bf::window_at(hann(), col("i"), lit(5)).gt(0);
    for test in [
        is_positive.clone(),
        bf::fuse(is_positive, frame().schema()).unwrap(),
    ] {
        let kept = frame().lazy().filter(col("i").lt(5)).filter(test);
        assert_eq!(kept.collect().unwrap().height(), 3);
    }
}

#[test]
fn a_function_with_state_runs_each_time_that_it_is_written() {
    let calls = AtomicI64::new(0);
    let counted = col("i").map(
        move |i| Ok(i + calls.fetch_add(1, Relaxed)),
        |_, field| Ok(field.clone()),
    );
    let differs = bf::if_else(
        counted.clone().eq(counted),
        lit(9),
        bf::bucketize(col("i"), list([]), Closed::Left),
    );
    let differs = bf::fuse(differs, frame().schema()).unwrap();
    let query = frame().lazy().without_optimizations().select([differs]);
    assert_eq!(
        text(&query.collect().unwrap()["literal"]),
        "literal u32: 0 0 0 0 0"
    );
}

#[test]
fn errors_name_their_cause() {
    let against_text = bf::bucketize(x(), Series::new("edges".into(), ["a"]), Closed::Left);
    let error = against_text
        .to_field(frame().schema())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("x of type Float64 with edges of type String"),
        "{error}"
    );
    let error = select(bf::bucketize(x(), list([2, 1]), Closed::Left))
        .unwrap_err()
        .to_string();
    assert!(error.contains("must be sorted"), "{error}");
}
