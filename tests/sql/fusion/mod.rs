//! Fusion changes no value, type, name or error.

mod checked;
mod generator;
mod plans;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

use crate::session::{Mode, Session, seed};
use generator::{Generator, Kind};

/// Floats keep every digit and their sign, which leaves only a NaN's payload free.
fn cells(column: &ArrayRef) -> Vec<Option<String>> {
    if column.data_type().is_floating() {
        let floats = cast(column, &DataType::Float64).unwrap();
        let floats: &arrow::array::Float64Array = arrow::array::AsArray::as_primitive(&floats);
        return floats
            .iter()
            .map(|value| value.map(|value| format!("{value:?} {}", value.is_sign_positive())))
            .collect();
    }
    let nulls = column.logical_nulls();
    let cell = |row| {
        nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
            .then(|| array_value_to_string(column, row).unwrap())
    };
    (0..column.len()).map(cell).collect()
}

fn assert_same(query: &str, found: &Result<RecordBatch>, expected: &Result<RecordBatch>) {
    match (found, expected) {
        (Ok(found), Ok(expected)) => {
            assert_eq!(found.schema(), expected.schema(), "{query}");
            assert_eq!(found.num_rows(), expected.num_rows(), "{query}");
            for (found, expected) in found.columns().iter().zip(expected.columns()) {
                for (row, (found, expected)) in
                    cells(found).into_iter().zip(cells(expected)).enumerate()
                {
                    assert_eq!(found, expected, "row {row} of {query}");
                }
            }
        }
        (Err(found), Err(expected)) => {
            let [found, expected] =
                [found, expected].map(|error| error.find_root().strip_backtrace());
            // Where rows fail in several ways, which comes first is nowhere promised.
            let failing_parts =
                ["/", "%", "abs", "window_at", "CAST"].map(|part| query.matches(part).count());
            assert!(
                found == expected || failing_parts.iter().sum::<usize>() > 1,
                "{query}: {found}, not {expected}"
            );
        }
        _ => panic!(
            "{query}: {:?}, not {:?}",
            found.as_ref().map(drop),
            expected.as_ref().map(drop)
        ),
    }
}

fn query(generator: &mut Generator) -> String {
    let (a, b) = (generator.any(3), generator.any(2));
    match generator.rng.random_range(0..8) {
        0 => format!(
            "SELECT positive, small FROM t WHERE {}",
            generator.of(Kind::Boolean, 3)
        ),
        1 => format!("SELECT {a} AS a, count({b}) AS b FROM t GROUP BY 1 ORDER BY 1, 2"),
        2 => format!(
            "SELECT i64 FROM t ORDER BY {a} IS NULL, {} DESC, i64",
            generator.of(Kind::Integer, 3)
        ),
        3 => format!("SELECT {a} AS a, {b} AS b, CASE WHEN flag THEN {a} END AS c FROM t"),
        _ => format!("SELECT {a} FROM t"),
    }
}

#[rstest]
#[case::against_stock_datafusion(Mode::Stock, Mode::Fused, 500)]
#[case::against_unfused_calls(Mode::Unfused, Mode::Fused, 200)]
#[tokio::test]
async fn random_queries_keep_their_answers(
    #[case] reference: Mode,
    #[case] mode: Mode,
    #[case] queries: usize,
) {
    let rng = &mut StdRng::seed_from_u64(seed());
    let table = generator::table(rng);
    let [reference_session, session] = [reference, mode].map(|mode| {
        let session = Session::new(mode).single_threaded();
        session.set_batch(table.clone(), &[0, 70]);
        session
    });
    let mut generator = Generator {
        rng,
        with_calls: reference != Mode::Stock,
    };
    let (mut fused, mut failed) = (0, 0);
    for _ in 0..queries {
        let query = query(&mut generator);
        let before = session.program_rows();
        let expected = reference_session.try_query(&query).await;
        assert_same(&query, &session.try_query(&query).await, &expected);
        if session.program_rows() > before {
            fused += 1;
            failed += usize::from(expected.is_err());
        }
    }
    assert!(
        fused > queries / 3 && (1..fused / 2).contains(&failed),
        "{fused} were fused, of which {failed} failed"
    );
}

/// wgpu promises exact results except from float arithmetic, so that is left out there.
#[tokio::test]
async fn random_queries_keep_their_answers_on_a_gpu() {
    let rng = &mut StdRng::seed_from_u64(seed());
    let table = generator::table(rng);
    let [cpu, gpu] = [Mode::Fused, Mode::Gpu].map(|mode| {
        let session = Session::new(mode).single_threaded();
        session.set_batch(table.clone(), &[0]);
        session
    });
    let is_wgpu = crate::session::gpu() == binfuse::Device::Wgpu;
    let mut generator = Generator {
        rng,
        with_calls: true,
    };
    let mut compared = 0;
    while compared < if is_wgpu { 25 } else { 150 } {
        let query = format!(
            "SELECT {} FROM t",
            generator.any(if is_wgpu { 2 } else { 3 })
        );
        let rounds = ["interp", "window_at"]
            .iter()
            .any(|part| query.contains(part))
            || (query.contains(['.', 'f'])
                && [" + ", " - ", " * ", " / "]
                    .iter()
                    .any(|op| query.contains(op)))
            || query.contains("plain");
        if !(is_wgpu && rounds) {
            let before = gpu.gpu_rows();
            assert_same(
                &query,
                &gpu.try_query(&query).await,
                &cpu.try_query(&query).await,
            );
            compared += usize::from(gpu.gpu_rows() > before);
        }
    }
}
