//! The accuracy of the signal windows.

mod precise;

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Float32Type, Float64Type};
use binfuse_datafusion::functions::{window_at, window_weight};
use datafusion::logical_expr::ExprFunctionExt;
use datafusion::prelude::{col, lit};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

use crate::session::{Mode, Session, seed};

fn floats(batch: &RecordBatch, column: usize) -> &[f64] {
    batch.column(column).as_primitive::<Float64Type>().values()
}

#[rstest]
#[tokio::test]
async fn samples_are_within_the_stated_accuracy(
    #[values(
        "hann",
        "hamming",
        "blackman",
        "bartlett",
        "blackmanharris",
        "nuttall",
        "flattop",
        "boxcar",
        "triang",
        "cosine",
        "bohman",
        "parzen",
        "barthann",
        "lanczos",
        "tukey 0",
        "tukey 0.001",
        "tukey 0.3",
        "tukey 1",
        "general_hamming 0",
        "general_hamming 0.7",
        "gaussian 0.4",
        "gaussian 30",
        "gaussian 1e14",
        "kaiser 0",
        "kaiser -3",
        "kaiser 8.6",
        "kaiser 19.9",
        "kaiser 20.1",
        "kaiser 45",
        "kaiser 712",
        "kaiser 800"
    )]
    window: &str,
) {
    let (kind, param) = window
        .split_once(' ')
        .map_or((window, None), |(kind, param)| {
            (kind, param.parse::<f64>().ok())
        });
    let rng = &mut StdRng::seed_from_u64(seed());
    let mut places: Vec<(i64, i64)> = Vec::new();
    for n in [
        2,
        3,
        4,
        5,
        50,
        101,
        2300,
        65_537,
        1_000_000_007,
        (1 << 53) - 1,
        1 << 53,
    ] {
        let near_centre = (0..4)
            .map(|power| n / 2 - rng.random_range(0..=n >> (2 * power + 2)))
            .collect::<Vec<_>>();
        let anywhere = [
            0,
            1,
            n / 2,
            n - 1,
            rng.random_range(0..n),
            rng.random_range(0..=n / 100),
        ];
        places.extend(anywhere.into_iter().chain(near_centre).map(|i| (i, n)));
    }
    let session = Session::new(Mode::Fused).single_threaded();
    let (i, n): (Vec<_>, Vec<_>) = places.iter().copied().unzip();
    session.set_table(
        &[
            ("i", Arc::new(Int64Array::from(i))),
            ("n", Arc::new(Int64Array::from(n))),
        ],
        &[0],
    );
    let call = |suffix, i| {
        format!(
            "window_at('{kind}{suffix}', {i}, n{})",
            param.map(|param| format!(", {param}")).unwrap_or_default()
        )
    };
    let (plain, mirrored, periodic) =
        (call("", "i"), call("", "n - 1 - i"), call("_periodic", "i"));
    let found = session
        .query(&format!(
            "SELECT {plain}, {periodic}, {mirrored}, {plain}::REAL AS single FROM t"
        ))
        .await;

    assert_eq!(found.column(0), found.column(2), "the halves differ");
    let singles = found.column(3).as_primitive::<Float32Type>();
    for (row, &(i, n)) in places.iter().enumerate() {
        for (column, length) in [n, n + 1].into_iter().enumerate() {
            let (found, truth) = (
                floats(&found, column)[row],
                precise::sample(kind, i.into(), length.into(), param.unwrap_or(0.0)),
            );
            let (error, context) = (
                (found - truth).abs(),
                format!("sample {i} of {length} is {found:e}, not {truth:e}"),
            );
            assert!(error <= 4e-15, "{context}");
            assert!(
                column == 1 || (f64::from(singles.value(row)) - truth).abs() <= 2e-7,
                "{context}"
            );
            assert!(
                i > 0
                    || truth != 0.0
                    || found.to_bits() == 0
                    || matches!(kind, "kaiser" | "gaussian"),
                "{context}"
            );
            if matches!(kind, "hann" | "kaiser" | "gaussian") && truth >= f64::MIN_POSITIVE {
                assert!(error <= 5e-7 * truth, "{context}");
            }
        }
    }
}

#[tokio::test]
async fn samples_agree_with_scipy() {
    let session = Session::new(Mode::Fused);
    let lines: Vec<_> = include_str!("scipy_samples.txt").lines().collect();
    assert_eq!(lines.len(), 18 * 2 * 4);
    for line in lines {
        let (arguments, expected) = line.split_once(": ").unwrap();
        let expected: Vec<f64> = expected
            .split(' ')
            .map(|sample| sample.parse().unwrap())
            .collect();
        let found = session
            .query(&format!(
                "SELECT weight FROM window_series({arguments}) ORDER BY i"
            ))
            .await;
        assert_eq!(found.num_rows(), expected.len());
        for (found, expected) in floats(&found, 0).iter().zip(expected) {
            assert!(
                (found - expected).abs() <= 4e-15,
                "{arguments}: {found}, not {expected}"
            );
        }
    }
}

#[tokio::test]
async fn every_form_gives_the_same_bits() {
    let session = Session::new(Mode::Fused).single_threaded();
    let (kind, param) = ("kaiser_periodic", Some(30.0));
    let over = window_weight(kind, param)
        .order_by(vec![col("i").sort(true, true)])
        .build()
        .unwrap();
    let length_per_row = lit(9001_i64) + col("i") / lit(10_000_i64);
    let forms = [
        col("weight"),
        over,
        window_at(kind, col("i"), length_per_row, param),
    ];
    let series = session
        .ctx
        .sql("SELECT * FROM window_series('kaiser_periodic', 9001, 30)")
        .await
        .unwrap();
    let batches = series.select(forms).unwrap().collect().await.unwrap();
    assert_eq!(
        batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
        9001
    );
    for batch in batches {
        assert_eq!(
            [floats(&batch, 1), floats(&batch, 2)],
            [floats(&batch, 0); 2]
        );
    }
}
