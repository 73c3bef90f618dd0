//! Jobs stay within `--memory-limit`, and what is past a limit ends in an error.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::ipc::writer::FileWriter;
use rstest::rstest;

use crate::place::{Place, Running};

const MIB: usize = 1 << 20;
const LIMIT: usize = 16 * MIB;

/// What two cores hold in batches and buffers, over what a job on a few rows does.
const OVERHEAD: usize = 224 * MIB;

fn write_csv(place: &Place, bytes: usize) -> usize {
    let mut file = BufWriter::new(File::create(place.path("in.csv")).unwrap());
    writeln!(file, "x,text").unwrap();
    let rows = bytes / 128;
    for row in 0..rows {
        writeln!(file, "{row:8},row {row:0>114}").unwrap();
    }
    rows
}

fn write_arrow(place: &Place, bytes: usize) -> usize {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1024));
    let names = "xabcdefghijklmno".chars();
    let batch = RecordBatch::try_from_iter(names.map(|name| (name.to_string(), column.clone())));
    let (batch, file) = (
        batch.unwrap(),
        File::create(place.path("in.arrow")).unwrap(),
    );
    let mut writer = FileWriter::try_new_buffered(file, &batch.schema()).unwrap();
    let batches = bytes / (128 * 1024);
    (0..batches).for_each(|_| writer.write(&batch).unwrap());
    writer.finish().unwrap();
    batches * 1024
}

/// The rows that a `COPY` wrote, and the most memory that it had.
fn copy_and_measure(place: &Place, copy: &str) -> (usize, usize) {
    // The second statement fills the pipe, and so keeps the process there to be looked at.
    let script = format!("{copy}; SELECT * FROM range(1000000)");
    let mut job = Running::start(
        place
            .command()
            .args(["-m", &LIMIT.to_string(), "-c", &script])
            .stderr(Stdio::null())
            .env("DATAFUSION_EXECUTION_TARGET_PARTITIONS", "2")
            .env("TOKIO_WORKER_THREADS", "2"),
    );
    let mut lines = BufReader::new(job.0.stdout.take().unwrap()).lines();
    let rows = lines.nth(1).unwrap().unwrap().parse().unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", job.0.id())).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    (rows, peak.unwrap().parse::<usize>().unwrap() * 1024)
}

#[rstest]
#[case::csv(
    write_csv,
    "COPY (SELECT *, bucketize(x % 24, range(23)) AS hour FROM 'in.csv') TO 'out/'
     STORED AS PARQUET PARTITIONED BY (hour) OPTIONS ('format.compression' 'uncompressed')"
)]
#[case::arrow(
    write_arrow,
    "COPY (SELECT bucketize(x, [9]) FROM 'in.arrow') TO 'out.parquet'"
)]
fn a_job_streams_twenty_times_its_limit(
    #[case] write: fn(&Place, usize) -> usize,
    #[case] copy: &str,
) {
    let place = Place::new();
    let [few, many] = [LIMIT / 128, 20 * LIMIT].map(|bytes| {
        let rows = write(&place, bytes);
        let (written, peak) = copy_and_measure(&place, copy);
        assert_eq!(written, rows);
        peak
    });
    assert!(
        many < few + LIMIT + OVERHEAD,
        "{} and {} MiB",
        few / MIB,
        many / MIB
    );
}

/// 8 GiB of addresses, which threads' stacks take a part of, and a minute of processor time.
const CAPS: &str = "ulimit -v 8388608; ulimit -t 60; export TOKIO_WORKER_THREADS=2";

#[test]
fn the_longest_window_and_ladder_work_under_caps() {
    let branches = (1..=20_000).map(|n| format!(" WHEN value < {n} THEN {n}"));
    let script = format!(
        "SELECT window_at('bartlett', 9007199254740991, 9007199254740992) AS last;
         SELECT count(*) AS n FROM (SELECT * FROM window_series('hann', 9007199254740992) LIMIT 2);
         SELECT sum(CASE{} END) AS total FROM range(30000)",
        branches.collect::<String>()
    );
    let found = Place::new().run_limited(CAPS, &script).rows();
    assert_eq!(found, "last\n0.0\nn\n2\ntotal\n200010000\n");
}

#[rstest]
#[case::window("SELECT * FROM window_series('hann', 9007199254740993)".to_owned(), "2^53")]
#[case::edges("SELECT searchsorted(range(2147483648), 1)".to_owned(), "out of memory")]
#[case::edges_past_the_pool(
    "SET datafusion.runtime.memory_limit = '8M';
     SELECT searchsorted((SELECT array_agg(value) FROM range(2147483648)), 1)".to_owned(),
    "Resources exhausted"
)]
#[case::nesting(
    format!("SELECT {}0{}", "where(true, 1, ".repeat(20_000), ")".repeat(20_000)),
    "nested too deeply"
)]
#[case::casts(format!("SELECT 1{}", "::BIGINT".repeat(300_000)), "at most 10000 operators")]
#[case::unions(format!("SELECT 1{}", " UNION SELECT 1".repeat(30_000)), "at most 10000 joins")]
fn past_a_limit_is_an_error(#[case] script: String, #[case] cause: &str) {
    Place::new().run_limited(CAPS, &script).fails_with(&[cause]);
}
