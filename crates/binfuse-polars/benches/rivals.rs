//! binfuse beside Rust Polars' own expressions: `cargo bench -p binfuse-polars`.

use std::time::Instant;

use binfuse_polars::{
    Closed, SearchOptions, Window, bucketize, fuse, if_else, lookup, searchsorted, window,
};
use polars::prelude::*;
use rand::{Rng, SeedableRng, rngs::StdRng};

/// Polars advises an allocator that keeps its pages, and both sides get it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 10_000_000;
const RUNS: usize = 5;

/// The least time in milliseconds, building the expression included, and the result.
fn time(frame: &DataFrame, make: impl Fn() -> PolarsResult<Expr>) -> PolarsResult<(f64, Column)> {
    let mut best = (f64::INFINITY, Column::default());
    for _ in 0..RUNS {
        let started = Instant::now();
        let result = frame.clone().lazy().select([make()?]).collect()?;
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;
        best = (
            best.0.min(milliseconds),
            result.columns()[0].cast(&DataType::Float64)?,
        );
        if milliseconds > 500.0 {
            break;
        }
    }
    Ok(best)
}

fn compare(
    name: &str,
    frame: &DataFrame,
    ours: impl Fn() -> PolarsResult<Expr>,
    native: Expr,
) -> PolarsResult<()> {
    let ((ours, found), (theirs, expected)) =
        (time(frame, ours)?, time(frame, || Ok(native.clone()))?);
    let mut pairs = found.f64()?.iter().zip(expected.f64()?.iter());
    let agree = pairs.all(|(a, b)| a.zip(b).map_or(a == b, |(a, b)| (a - b).abs() < 1e-12));
    polars_ensure!(agree && found.len() == expected.len(), ComputeError: "{name}: the answers differ");
    println!(
        "| {name} | {ours:.3} | {theirs:.3} | {:.1} |",
        theirs / ours
    );
    Ok(())
}

fn main() -> PolarsResult<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut draw = |count: usize| {
        Series::new(
            "x".into(),
            Vec::from_iter((0..count).map(|_| rng.random::<f64>())),
        )
    };
    let frame = df!("x" => draw(ROWS), "y" => draw(ROWS))?;
    let (x, y) = (|| col("x"), || col("y"));
    let native = |edges: &Series, side| lit(edges.clone()).search_sorted(x(), side, false);
    println!("| Rust Polars | binfuse | Polars | Times faster |\n|---|--:|--:|--:|");
    for (rows, count) in [
        (100, 8),
        (10_000, 8),
        (ROWS, 8),
        (ROWS, 256),
        (ROWS, 1 << 20),
    ] {
        let edges = draw(count).sort(SortOptions::default())?;
        compare(
            &format!("`searchsorted`, {rows} rows, {count} edges"),
            &frame.head(Some(rows)),
            || Ok(searchsorted(edges.clone(), x(), SearchOptions::default())),
            native(&edges, SearchSortedSide::Left),
        )?;
    }

    let (starts, rates) = (draw(256).sort(SortOptions::default())?, draw(256));
    let begun = native(&starts, SearchSortedSide::Right);
    let ours = || Ok(bucketize(x(), starts.clone(), Closed::Left));
    compare("`bucketize`, 256 edges", &frame, ours, begun.clone())?;
    let mut padded = Series::full_null("x".into(), 1, &DataType::Float64);
    padded.append(&rates)?;
    let ours = || Ok(lookup(x(), starts.clone(), rates.clone(), None));
    compare(
        "`lookup`, 256 edges",
        &frame,
        ours,
        lit(padded).gather(begun, false),
    )?;

    let limits = starts
        .f64()?
        .into_no_null_iter()
        .enumerate()
        .step_by(8)
        .collect::<Vec<_>>();
    let ladder = limits.into_iter().rfold(lit(-1), |rest, (rung, limit)| {
        when(x().lt(limit)).then(rung as i32).otherwise(rest)
    });
    compare(
        "`when` ladder of 32",
        &frame,
        || fuse(ladder.clone(), frame.schema()),
        ladder.clone(),
    )?;
    let choice = when(x().gt(0.5)).then(x()).otherwise(y());
    compare(
        "`where`",
        &frame,
        || Ok(if_else(x().gt(0.5), x(), y())),
        choice,
    )?;

    let samples = Series::new("i".into(), Vec::from_iter((0..ROWS).map(|i| i as f64)));
    let phase = lit(samples) / lit((ROWS - 1) as f64);
    let triangle = when(phase.clone().lt(0.5))
        .then(phase.clone())
        .otherwise(lit(1.0) - phase)
        * lit(2.0);
    let bartlett =
        Window::new("bartlett", None).map_err(|error| polars_err!(ComputeError: "{error}"))?;
    compare("Bartlett window", &frame, || Ok(window(bartlett)), triangle)
}
