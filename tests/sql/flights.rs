//! The main job, on the real flights and on every device.

use std::f64::consts::PI;

use arrow::array::AsArray;
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};
use binfuse::Device;
use rstest::rstest;

use crate::session::{Mode, Session, gpu};

const QUERY: &str = "
    SELECT searchsorted([0, 15, 60, 180], arr_delay) AS band,
           where(arr_delay > 0, arr_delay * window_at('hann', distance, 5000), 0) AS weighted,
           arr_delay, distance
    FROM 'examples/data/flights.parquet'";

const FLIGHTS: usize = 336_776;

#[rstest]
#[tokio::test]
async fn bands_and_weights(#[values(Mode::Fused, Mode::Unfused, Mode::Gpu)] mode: Mode) {
    let session = Session::new(mode).single_threaded();
    let found = session.query(QUERY).await;
    assert_eq!(found.num_rows(), FLIGHTS);
    let bands = found.column(0).as_primitive::<Int64Type>();
    let [weights, delays] = [1, 2].map(|column| found.column(column).as_primitive::<Float64Type>());
    let distances = found.column(3).as_primitive::<Int32Type>().values();
    for (((band, weight), delay), distance) in bands.iter().zip(weights).zip(delays).zip(distances)
    {
        let below = |delay: f64| {
            [0.0, 15.0, 60.0, 180.0]
                .iter()
                .filter(|edge| **edge < delay)
                .count() as i64
        };
        assert_eq!(band, delay.map(below));
        let expected =
            delay.unwrap_or(0.0).max(0.0) * (PI * f64::from(*distance) / 4999.0).sin().powi(2);
        assert!(
            (weight.unwrap() - expected).abs() < 1e-11,
            "{weight:?}, not {expected}"
        );
    }
    if mode == Mode::Gpu {
        assert_eq!(
            [session.gpu_rows(), session.program_rows()],
            [2 * FLIGHTS as u64; 2]
        );
    }
    if mode != Mode::Gpu || gpu() != Device::Wgpu {
        assert!(
            found
                == Session::new(Mode::Fused)
                    .single_threaded()
                    .query(QUERY)
                    .await,
            "the bits differ"
        );
    }
}
