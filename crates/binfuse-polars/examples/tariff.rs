//! Prices parcels by weight: `cargo run --example tariff`.

use binfuse_polars::{Closed, cut, fuse, if_else, lookup};
use polars::prelude::*;

fn main() -> PolarsResult<()> {
    let parcels = df!("kg" => [0.4, 2.0, 7.5, 31.0])?;
    let starts = Series::new("starts".into(), [0.0, 2.0, 10.0]);
    let rates = Series::new("rates".into(), [4.0, 3.0, 2.5]);
    let sizes = Series::new("sizes".into(), ["small", "large"]);

    let size = cut(
        col("kg"),
        Series::new("limit".into(), [5]),
        sizes,
        Closed::Right,
    );
    let price = if_else(
        col("kg").lt(30),
        lookup(col("kg"), starts, rates, None) * col("kg"),
        lit(99),
    );
    let price = fuse(price, parcels.schema())?;
    let priced = parcels
        .lazy()
        .with_columns([size.alias("size"), price.alias("price")])
        .collect()?;
    for row in 0..priced.height() {
        let cells = priced.get(row).unwrap_or_default();
        println!("{} kg is {} and costs {}", cells[0], cells[1], cells[2]);
    }
    Ok(())
}
